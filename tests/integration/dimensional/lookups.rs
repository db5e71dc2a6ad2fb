//! Inferred members, outriggers, bridges, shrunken dimensions, and rows that go past the stage.

use super::{STAR, step};
use crate::support::assert_has;
use crate::support::project::{Project, text};

on_both_databases!(
    an_inferred_member_is_filled_in_place_and_has_a_history_from_then_on,
    outriggers_bridges_and_dates_are_looked_up,
    an_aggregate_computes_only_the_touched_groups_and_looks_up_a_shrunken_dimension,
    a_repeated_key_is_found_although_its_first_row_went_straight_to_the_table,
);

fn an_inferred_member_is_filled_in_place_and_has_a_history_from_then_on(project: &Project) {
    let members = || {
        project
            .warehouse()
            .rows("select item_key, sku, colour, valid_from, valid_to from dim_item where item_key > 1 order by 1")
    };
    project.with_a_star("", "infer").extracts("a,tools,red", "b,2024-01-01,1\nb,2024-01-01,2\n,2024-01-01,4");
    project.job("items", &super::ITEMS.replace("type1", "close_missing = true, type1"));
    assert_has(text(&project.ok("run night --date 2024-01-01")["children"][1]["note"]), "inferred 1 member");
    assert_eq!(project.warehouse().rows("select item_key from sales order by amount"), ["2", "2", "-1"]);
    project.ok("run items --date 2024-01-02");
    assert_eq!(members(), ["2|b|NULL|0001-01-01|NULL"]);

    project.extracts("a,tools,red\nb,toys,blue", "").ok("run night --date 2024-01-03");
    assert_eq!(members(), ["2|b|blue|0001-01-01|NULL"]);
    assert_eq!(project.totals(), ["2024-01-01|NULL|4|1", "2024-01-01|toys|3|2"]);
    let run = project.extracts("a,tools,red\nb,toys,green", "c,2024-01-04,1").ok("run items --date 2024-01-04");
    assert_eq!(
        (members(), &run["rows_written"]),
        (vec!["2|b|blue|0001-01-01|2024-01-04".to_owned(), "3|b|green|2024-01-04|NULL".to_owned()], &1.into())
    );

    project.ok("run totals --date 2024-01-04");
    let (before, run) = (project.dump(&STAR), project.ok("run night --date 2024-01-05"));
    project.ok(&format!("backout {} --yes", step(&run, "sales")));
    assert_eq!(project.dump(&STAR), before);
}

fn outriggers_bridges_and_dates_are_looked_up(project: &Project) {
    let load = |name: &str, columns: &str, into: &str| {
        project
            .job(name, &format!("load.from.s = {{ file = '{name}.csv', columns = [{columns}] }}\n[load.into]\n{into}"))
    };
    load(
        "towns",
        "'town', 'size'",
        "table = 'dim_town'\nmode = 'dimension'\nkey = 'town'\nown_columns = { is_current = 'now', yes = 'Y', no = 'N' }",
    );
    load(
        "people",
        "'person', 'town'",
        "table = 'dim_person'\nmode = 'dimension'\nkey = 'person'\nlookups = [{ dimension = 'dim_town', on = 'town' }]",
    );
    load(
        "holders",
        "'account', 'person'",
        "table = 'bridge_holder'\nmode = 'bridge'\nkey = 'account'\nmember = 'person_key'\nlookups = [{ dimension = 'dim_person', on = 'person' }]",
    );
    let lookups = "lookups = [{ dimension = 'bridge_holder', on = 'account', as_of = 'day' }, { dimension = 'dim_date', on = { day = 'date' } }]";
    load("fees", "'account', 'day date', 'fee int'", &format!("table = 'fees'\nmode = 'fact'\n{lookups}"));
    project.job("dates", "load.into = { table = 'dim_date', mode = 'dates', first = 2024-01-01, last = '{{ business_date }}', calendar = 'bank' }");
    project.write("calendars/bank.toml", "holidays = ['*-01-01']").batch(
        "all",
        "",
        &["fees", "holders", "people", "towns", "dates"],
    );
    project
        .write("towns.csv", "town,size\nA,small\nB,small\n")
        .write("people.csv", "person,town\np,A\nq,B\n")
        .write("holders.csv", "account,person\n1,p\n1,q\n");
    project.write("fees.csv", "account,day,fee\n1,2024-01-01,10\n").ok("run all --date 2024-01-01");
    project
        .write("towns.csv", "town,size\nA,large\nB,small\n")
        .write("fees.csv", format!("account,day,fee\n{}", "1,2024-01-02,100\n".repeat(9)));
    project.ok("run all --date 2024-01-02");
    let allocated = "select d.is_working_day, t.size, sum(f.fee * b.weight) from fees f join dim_date d using (date_key) join bridge_holder b using (holder_group_key)
        join dim_person p using (person_key) join dim_town t using (town_key) group by 1, 2 order by 1, 2";
    assert_eq!(project.warehouse().rows(allocated), ["0|small|10", "1|large|450", "1|small|450"]);
}

fn an_aggregate_computes_only_the_touched_groups_and_looks_up_a_shrunken_dimension(project: &Project) {
    project
        .with_a_star("", "reject")
        .extracts("a,tools,red\nb,toys,red", "a,2023-01-01,1\nb,2023-01-01,2\nb,2024-01-01,4");
    project.job(
        "items",
        "load.from.s.file = 'items.csv'\nload.into = [{ table = 'dim_item', mode = 'dimension', key = 'sku' }, \
        { table = 'dim_family', mode = 'dimension', key = 'family', query = 'select distinct family from rows' }]",
    );
    project
        .job("totals", &super::TOTALS.replace("by =", "lookups = [{ dimension = 'dim_family', on = 'family' }], by ="));
    let first = project.ok("run night --date 2024-01-01");
    let second = project.extracts("a,tools,blue\nb,toys,red", "b,2024-02-01,8").ok("run night --date 2024-01-02");
    let stage = &second["children"][2]["assay"]["stages"][4];
    assert_eq!((text(&stage["name"]), &stage["rows_in"], &stage["rows_out"]), ("aggregation", &1.into(), &1.into()));
    let [first, second] = [&first, &second].map(|run| step(run, "totals"));
    let found =
        project.warehouse().rows("select family_key, amount, batch_id, updated_batch_id from totals order by amount");
    assert_eq!(found, [format!("1|1|{first}|NULL"), format!("2|2|{first}|NULL"), format!("2|12|{first}|{second}")]);
}

fn a_repeated_key_is_found_although_its_first_row_went_straight_to_the_table(project: &Project) {
    let lines: String = (1..=20_000)
        .map(|id| {
            format!(
                "{id},{},2024-01-01,1\n",
                if id % 1000 == 0 {
                    "new"
                } else if id % 2 == 0 {
                    "a key that is too long to be kept inline"
                } else {
                    "a"
                }
            )
        })
        .collect();
    project
        .with_a_star("", "unknown")
        .extracts("a,tools,red\na key that is too long to be kept inline,toys,red", "")
        .ok("run items --date 2024-01-01");
    project.job(
        "sales",
        &project.read("jobs/sales.toml").replace("['sku'", "['id int', 'sku'").replace("mode =", "key = 'id'\nmode ="),
    );
    let with = |more: &str| project.write("sales.csv", format!("id,sku,sold_on,amount\n{lines}{more}\n"));
    assert_has(
        text(&with("7,a,2024-01-01,2").fails("run sales")["error"]),
        "duplicate keys: id = 7; their rows differ",
    );
    assert_eq!(with("7,a,2024-01-01,1").ok("run sales")["rows_written"], 20_000);
    assert_eq!(with("20001,a,2024-01-01,1\n0,a,2024-01-01,1").ok("run sales")["rows_written"], 2);
    assert_eq!(
        project.warehouse().rows("select item_key, count(*) from sales group by 1 order by 1"),
        ["-1|20", "1|10002", "2|9980"]
    );
}
