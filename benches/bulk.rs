//! TPC-H's lineitem, from CSV into PostgreSQL, into SQLite, and summed into a file, each beside the usual tool.
//!
//! It needs `tpchgen-cli`, `psql`, `sqlite3`, and `python3` with `duckdb`. `BACKROOM_BENCH_WAREHOUSE` is the URL of an
//! empty PostgreSQL database. `BACKROOM_BENCH_SCALE` gives another scale factor than 0.5, and `BACKROOM_BENCH_ROUNDS`
//! another number of rounds than 5.

mod support;

use std::process::Command;
use std::time::Instant;

use support::{Result, Scratch, mebibytes, percentiles};

const COLUMNS: [&str; 16] = [
    "l_orderkey int",
    "l_partkey int",
    "l_suppkey int",
    "l_linenumber int",
    "l_quantity decimal(15,2)",
    "l_extendedprice decimal(15,2)",
    "l_discount decimal(15,2)",
    "l_tax decimal(15,2)",
    "l_returnflag text",
    "l_linestatus text",
    "l_shipdate date",
    "l_commitdate date",
    "l_receiptdate date",
    "l_shipinstruct text",
    "l_shipmode text",
    "l_comment text",
];
const SUMMARY: &str =
    "select l_partkey, l_returnflag, sum(l_quantity) as quantity, sum(l_extendedprice) as price from lineitem
    where l_shipdate <= date '1998-09-02' group by l_partkey, l_returnflag order by l_partkey, l_returnflag";

struct Bench {
    project: Scratch,
    rounds: usize,
}

fn main() -> Result<()> {
    let url = std::env::var("BACKROOM_BENCH_WAREHOUSE").map_err(|_| "set BACKROOM_BENCH_WAREHOUSE")?;
    let setting = |name: &str, usual: &str| std::env::var(format!("BACKROOM_BENCH_{name}")).unwrap_or(usual.to_owned());
    let project = Scratch::project(&format!("connections = {{ warehouse = '{url}', local = 'sqlite:ours.db' }}"))?;
    let bench = Bench { project, rounds: setting("ROUNDS", "5").parse()? };
    bench.run("tpchgen-cli", &["csv", "-s", &setting("SCALE", "0.5"), "--tables", "lineitem"])?;
    let table = format!("create table theirs ({})", COLUMNS.join(", ").replace(" int", " bigint"));
    let append = "table = 'ours'\nmode = 'append'";

    let psql = |statement: &str| bench.run("psql", &[&url, "-v", "ON_ERROR_STOP=1", "-c", statement]);
    let empty = || psql(&format!("drop table if exists ours, theirs; {table}")).and_then(|()| psql("checkpoint"));
    bench.compare("PostgreSQL", ("", append), &empty, &|| {
        psql("\\copy theirs from lineitem.csv (format csv, header)")
    })?;
    psql("drop table if exists ours, theirs")?;

    let empty = || bench.run("sh", &["-c", "rm -rf .backroom ours.db* theirs.db*; sync"]);
    let import = || bench.run("sqlite3", &["theirs.db", &table, ".import --csv --skip 1 lineitem.csv theirs"]);
    bench.compare("SQLite", ("", &format!("{append}\nconnection = 'local'")), &empty, &import)?;

    let types: String = COLUMNS
        .iter()
        .filter_map(|column| column.split_once(' '))
        .map(|(name, kind)| format!("{name}: '{}',", kind.replace("int", "bigint")))
        .collect();
    let copy = format!(
        "copy (with lineitem as (from read_csv('lineitem.csv', header = true, columns = {{{types}}})) {SUMMARY}) to 'theirs.csv'"
    );
    let duckdb = || bench.run("python3", &["-c", "import duckdb, sys; duckdb.execute(sys.argv[1])", &copy]);
    bench.compare(
        "A sorted summary",
        (&format!("query = \"\"\"{SUMMARY}\"\"\""), "file = 'ours.csv'"),
        &empty,
        &duckdb,
    )?;
    bench.run("cmp", &["ours.csv", "theirs.csv"])
}

impl Bench {
    fn run(&self, program: &str, arguments: &[&str]) -> Result<()> {
        self.project
            .output_of(Command::new(program).args(arguments))
            .map(drop)
            .map_err(|error| format!("{program}: {error}").into())
    }

    /// Whole commands, in turn, each after `empty`.
    fn compare(
        &self,
        title: &str,
        (query, target): (&str, &str),
        empty: &dyn Fn() -> Result<()>,
        baseline: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let source = format!("from.lineitem = {{ file = 'lineitem.csv', columns = {COLUMNS:?} }}");
        self.project.write("jobs/load.toml", &format!("[load]\n{query}\n{source}\n[load.into]\n{target}"))?;
        let (mut ours, mut theirs, mut run) = (Vec::new(), Vec::new(), serde_json::Value::Null);
        for _ in 0..self.rounds {
            let began = empty().map(|()| Instant::now())?;
            baseline()?;
            theirs.push(began.elapsed().as_secs_f64());
            let began = empty().map(|()| Instant::now())?;
            run = self.project.call("run load")?;
            ours.push(began.elapsed().as_secs_f64());
            assert!(run["rows_written"].as_i64() > Some(0));
        }
        let [ours, theirs] = [ours, theirs].map(|mut times| percentiles(&mut times)[0]);
        let (read, written, memory) = (&run["rows_read"], &run["rows_written"], mebibytes(&run));
        println!(
            "{title}, {read} rows into {written}: {ours:.2} s in {memory:.0} MiB, baseline {theirs:.2} s ({:.2})",
            ours / theirs
        );
        Ok(())
    }
}
