//! Loads into files of fixed width and Parquet, and queries that outgrow their memory.

use super::{fails_with, replacing};
use crate::support::project::Project;

const COLUMNS: &str =
    "['id int', 'name', 'amount decimal(20,2)', 'due date', 'seen timestamptz', 'is_paid bool', 'share float']";
const ROWS: &str = "id,name,amount,due,seen,is_paid,share
1,Zoë,-123456789012345678.91,2024-05-29,2024-05-29T14:30:00.000001Z,true,0.1
2,\"\",,,,,
";

fn export<'a>(project: &'a Project, query: &str, target: &str) -> &'a Project {
    project.job(
        "j",
        &format!("[load]\n{query}\nfrom.s = {{ file = 'in.csv', columns = {COLUMNS} }}\n[load.into]\n{target}"),
    )
}

#[test]
fn parquet_keeps_every_value_and_its_type_also_when_encrypted() {
    let project = Project::new();
    export(&project, "", "file = 'plain.csv'").write("in.csv", ROWS).ok("run j");
    for name in ["out.parquet", "out.parquet.age"] {
        export(&project, "", &format!("file = '{name}'")).ok("run j");
        project.job("j", &format!("load.from.s.file = '{name}'\nload.into.file = 'again.csv'")).ok("run j");
        assert_eq!(project.read("again.csv"), project.read("plain.csv"));
    }

    replacing(&project, "file = 'out.parquet'\ncolumns = ['ID', 'due timestamp']").ok("run j");
    assert_eq!(project.warehouse().rows("select id, due from t"), ["1|2024-05-29 00:00:00", "2|NULL"]);
    project.warehouse().rows("drop table t");
    fails_with(replacing(&project, "file = 'out.parquet'\ncolumns = ['id', 'due int']"), "row 1");
    project.sh("truncate -s -9 out.parquet");
    fails_with(&project, "out.parquet");
}

#[test]
fn a_file_of_fixed_width_is_written_whole_or_not_at_all() {
    let project = Project::new();
    let query = "query = 'select id, name, due from s'";
    let target = |width: u8| {
        format!(
            "file = 'out/o.txt'\ncolumns = [{{ name = 'id', width = 3, format = 'implied' }}, {{ name = 'name', width = {width} }}, {{ name = 'due', start = 10, width = 8, format = '%Y%m%d' }}]"
        )
    };
    export(&project, query, &target(4)).write("in.csv", ROWS).ok("run j");
    let written = "001Zoë   20240529\n002              \n";
    assert_eq!(project.read("out/o.txt"), written);

    fails_with(export(&project, query, &target(2)), "`Zoë` is longer than its `width` of 2");
    assert_eq!((project.read("out/o.txt").as_str(), project.sh("ls -A out").trim()), (written, "o.txt"));
}

#[test]
fn sorts_joins_and_groups_spill_under_the_cap_or_fail_naming_it() {
    let project = Project::new();
    project.sh("{ echo n,pad; seq -f '%.0f' 300000 | sed 's/.*/&,&-a-text-that-takes-up-much-room-in-memory-once-there-are-many-of-it/'; } > in.csv");
    let job = |query: &str| {
        project.job("j", &format!("[load]\nmemory_mb = 32\nquery = '''{query}'''\nfrom.s = {{ file = 'in.csv', columns = ['n int', 'pad'] }}\ninto.file = 'out.csv'"))
    };
    for query in [
        "select n, pad from s order by n desc",
        "select max(n) as n, pad from s group by pad order by 1 desc",
        "select a.n, b.pad from s a join s b on a.pad = b.pad order by 1 desc",
    ] {
        assert_eq!(job(query).ok("run j")["rows_written"], 300_000, "{query}");
        assert_eq!(project.sh("sed -n '2p;$p' out.csv | cut -d, -f1"), "300000\n1\n");
    }
    fails_with(
        job("select string_agg(pad, ',') as all_of_it from (select pad || pad as pad from s) as long"),
        "memory_mb",
    );
}
