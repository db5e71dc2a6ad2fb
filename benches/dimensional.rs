//! A type 2 dimension beside the same by hand in `psql`, and a fact load with three lookups beside the plain load.
//!
//! `BACKROOM_BENCH_WAREHOUSE` is the URL of an empty PostgreSQL database. `BACKROOM_BENCH_ROWS` gives other sizes.

mod support;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Command;
use std::time::Instant;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use support::{Result, Scratch, mebibytes, percentiles};

const ROWS: &str = "1000000,10000000";
const DIMENSIONS: [(&str, u32); 3] = [("store", 500), ("product", 20_000), ("customer", 100_000)];
const MEMBERS: &str = "[load.from.members]\nfile = 'members_{{ business_date }}.csv'\ncolumns = ['id int', 'name', 'city', 'segment', 'balance decimal(12,2)']
    [load.into]\ntable = 'dim_member'\nmode = 'dimension'\nkey = 'id'";
const SALES: &str = "[load.from.sales]\nfile = 'sales.csv'
    columns = ['line int', 'sold_on date', 'store int', 'product', 'customer int', 'quantity int', 'price decimal(8,2)', 'channel']";
const LOOKUPS: &str = "lookups = [{ dimension = 'dim_store', on = 'store' }, { dimension = 'dim_product', on = 'product', as_of = 'sold_on' }, { dimension = 'dim_customer', on = 'customer' }]";
const BY_HAND: &str = r"begin;
create temp table s (id bigint, name text, city text, segment text, balance numeric(12,2));
\copy s from 'members_2024-01-02.csv' (format csv, header)
analyze s;
create temp table c as select s.*, t.member_key from s left join by_hand t on t.id = s.id and t.is_current
  where t.member_key is null or (s.name, s.city, s.segment, s.balance) is distinct from (t.name, t.city, t.segment, t.balance);
update by_hand t set valid_to = '2024-01-02', is_current = false, updated_batch_id = 2 from c where t.member_key = c.member_key;
insert into by_hand select (select max(member_key) from by_hand) + row_number() over (), id, name, city, segment, balance, '2024-01-02', null, true, 2, null from c;
commit;";

struct Bench {
    project: Scratch,
    url: String,
    rounds: usize,
}

fn main() -> Result<()> {
    let url = std::env::var("BACKROOM_BENCH_WAREHOUSE").map_err(|_| "set BACKROOM_BENCH_WAREHOUSE")?;
    let project = Scratch::project(&format!("connections.warehouse = '{url}'"))?;
    let mut bench = Bench { project, url, rounds: 5 };
    for rows in std::env::var("BACKROOM_BENCH_ROWS").unwrap_or(ROWS.to_owned()).split(',') {
        bench.dimension(rows.parse()?)?;
        bench.facts(rows.parse()?)?;
        bench.rounds = 3;
    }
    Ok(())
}

impl Bench {
    fn sql(&self, script: &str) -> Result<String> {
        self.project.write("script.sql", script)?;
        let output = self.project.output_of(Command::new("psql").args([
            &self.url,
            "-qAt",
            "-v",
            "ON_ERROR_STOP=1",
            "-f",
            "script.sql",
        ]))?;
        Ok(String::from_utf8(output)?)
    }

    fn write(&self, name: &str, heading: &str, rows: u32, mut row: impl FnMut(u32) -> String) -> Result<()> {
        let mut file = BufWriter::new(File::create(self.project.path(name))?);
        writeln!(file, "{heading}")?;
        (0..rows).try_for_each(|number| writeln!(file, "{}", row(number)))?;
        Ok(file.into_inner()?.sync_all()?)
    }

    /// Its seconds, its peak memory and its batch ID.
    fn run(&self, arguments: &str, written: u32) -> Result<(f64, f64, String)> {
        self.sql("checkpoint")?;
        let began = Instant::now();
        let run = self.project.call(&format!("run {arguments}"))?;
        assert_eq!(run["rows_written"], written);
        Ok((began.elapsed().as_secs_f64(), mebibytes(&run), run["id"].to_string()))
    }

    /// Both start each round from the same table, vacuumed and analysed.
    fn dimension(&self, rows: u32) -> Result<()> {
        for day in [1, 2] {
            let city = |id: u32| (id + u32::from(day == 2 && id.is_multiple_of(100))) % 5000;
            self.write(&format!("members_2024-01-0{day}.csv"), "id,name,city,segment,balance", rows, |id| {
                format!("{id},Member number {id},City {},Segment {},{}.{:02}", city(id), id % 7, id % 9973, id % 100)
            })?;
        }
        self.project.write("jobs/members.toml", MEMBERS)?;
        let first = self.run("members --date 2024-01-01", rows)?.0;
        self.sql("create table by_hand (like dim_member including all); insert into by_hand select * from dim_member")?;
        let (mut ours, mut theirs, mut undoing, mut memory) = (Vec::new(), Vec::new(), Vec::new(), 0.0);
        for _ in 0..self.rounds {
            self.sql("vacuum analyze dim_member, by_hand; checkpoint")?;
            let began = Instant::now();
            self.sql(BY_HAND)?;
            theirs.push(began.elapsed().as_secs_f64());
            let (seconds, peak, id) = self.run("members --date 2024-01-02", rows / 100)?;
            assert_eq!(self.sql("select count(*) from by_hand")?, self.sql("select count(*) from dim_member")?);
            let began = Instant::now();
            self.project.call(&format!("backout {id} --yes"))?;
            undoing.push(began.elapsed().as_secs_f64());
            self.sql("delete from by_hand where batch_id = 2 and valid_from = '2024-01-02'; update by_hand set valid_to = null, is_current = true where not is_current")?;
            ours.push(seconds);
            memory = peak;
        }
        let [ours, theirs, undoing] = [ours, theirs, undoing].map(|mut times| percentiles(&mut times)[0]);
        println!(
            "{rows} members, 1% changed: {ours:.2} s in {memory:.0} MiB, by hand {theirs:.2} s ({:.2}); first load {first:.2} s, back-out {undoing:.2} s",
            ours / theirs
        );
        self.sql("drop table dim_member, by_hand").map(drop)
    }

    fn facts(&self, rows: u32) -> Result<()> {
        for (name, members) in DIMENSIONS {
            let (mark, kind) = if name == "product" { ("P", "text") } else { ("", "int") };
            self.write(&format!("{name}.csv"), &format!("{name},title"), members, |id| {
                format!("{mark}{id},Title {id}")
            })?;
            let source = format!("load.from.s = {{ file = '{name}.csv', columns = ['{name} {kind}', 'title'] }}");
            self.project.write(
                &format!("jobs/{name}.toml"),
                &format!("{source}\nload.into = {{ table = 'dim_{name}', mode = 'dimension', key = '{name}' }}"),
            )?;
            self.run(&format!("{name} --date 2020-01-01"), members)?;
        }
        let mut random = ChaCha8Rng::seed_from_u64(1);
        self.write("sales.csv", "line,sold_on,store,product,customer,quantity,price,channel", rows, |line| {
            let [month, day, quantity, cents] =
                [1..13, 1..29, 1..10, 50..20_000].map(|range| random.random_range(range));
            let [store, product, customer] = DIMENSIONS.map(|(_, members)| random.random_range(0..members));
            format!(
                "{line},2024-{month:02}-{day:02},{store},P{product},{customer},{quantity},{}.{:02},Channel {}",
                cents / 100,
                cents % 100,
                line % 4
            )
        })?;
        let targets = [
            "mode = 'append'".to_owned(),
            format!("mode = 'fact'\n{LOOKUPS}"),
            format!("mode = 'fact'\nkey = 'line'\n{LOOKUPS}"),
        ];
        let (mut seconds, mut memory) = ([const { Vec::new() }; 3], [0.0; 3]);
        for (index, target) in (0..self.rounds).flat_map(|_| targets.iter().enumerate()) {
            self.project.write("jobs/sales.toml", &format!("{SALES}\n[load.into]\ntable = 'sales'\n{target}"))?;
            let (time, peak, _) = self.run("sales --date 2024-12-31", rows)?;
            seconds[index].push(time);
            memory[index] = peak;
            self.sql("drop table sales")?;
        }
        let [plain, looked_up, keyed] = seconds.map(|mut times| percentiles(&mut times)[0]);
        println!(
            "{rows} facts: plain {plain:.2} s in {:.0} MiB; three lookups {looked_up:.2} s in {:.0} MiB ({:.2}); with a key too {keyed:.2} s in {:.0} MiB ({:.2})",
            memory[0],
            memory[1],
            looked_up / plain,
            memory[2],
            keyed / plain
        );
        self.sql("drop table dim_store, dim_product, dim_customer").map(drop)
    }
}
