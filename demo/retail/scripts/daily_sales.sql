create table if not exists daily_sales (
  sold_on date, region text, category text, lines bigint, amount numeric(14,2), batch_id bigint
);

delete from daily_sales where sold_on = :business_date;

insert into daily_sales (sold_on, region, category, lines, amount, batch_id)
select f.sold_on, s.region, p.category, count(*), round(sum(f.amount), 2), :batch_id
from fact_sales f
join dim_store s on s.store_key = f.store_key
join dim_product p on p.product_key = f.product_key
where f.sold_on = :business_date
group by f.sold_on, s.region, p.category;
