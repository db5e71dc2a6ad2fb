//! What only PostgreSQL has: TLS, passwords, schemas and statements outside a transaction.

use crate::support::assert_has;
use crate::support::database::Backend;
use crate::support::project::{Project, text};

#[test]
#[cfg_attr(
    not(all(has_postgres, has_postgres_tls)),
    ignore = "needs BACKROOM_TEST_POSTGRES and BACKROOM_TEST_POSTGRES_CA"
)]
fn tls_is_used_and_verified_for_the_repository_and_the_warehouse() {
    let project = Project::on(Backend::Postgres);
    let authority = std::env::var("BACKROOM_TEST_POSTGRES_CA").unwrap();
    let by_address = format!("{}?sslmode=verify-full&sslrootcert={authority}", project.warehouse_address());
    let by_name = by_address.replace("127.0.0.1", "localhost");
    project
        .job("probe", "sql.script = 'create table seen as select ssl from pg_stat_ssl where pid = pg_backend_pid()'");
    let run = |repository: &str, warehouse: &str| {
        project.write("environments/dev.toml", format!("connections.warehouse = '{warehouse}'"));
        project.call_with("run probe", "", |call| call.env("BACKROOM_REPOSITORY", repository))
    };
    run(&by_address, &by_name).refused(1, "does not match host name");
    run(&by_name, &by_address).refused(1, "certificate verify failed");
    run(&by_name, &by_name).exited(0);
    assert_eq!(project.warehouse().value("select ssl from seen"), "1");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn a_password_can_be_a_secret() {
    let project = Project::on(Backend::Postgres);
    let password = url::Url::parse(project.warehouse_address()).unwrap().password().unwrap_or_default().to_owned();
    let address = project.warehouse_address().replace(&format!(":{password}@"), ":{{ secret.dw }}@");
    project
        .write("environments/dev.toml", format!("connections.warehouse = '{address}'"))
        .job("probe", "sql.script = 'select 1'");
    project.call_with("secret set dw", "wrong p@ss/word", |call| call).exited(0);
    assert_has(text(&project.fails("run probe")["error"]), "password authentication failed");
    project.call_with("secret set dw", &password, |call| call).exited(0);
    project.ok("restart 1");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn a_load_fits_the_types_of_a_table_in_another_schema() {
    let project = Project::on(Backend::Postgres);
    project
        .warehouse()
        .rows("create schema mart; create table mart.t (id uuid, doc jsonb, code varchar(2), x real, batch_id int)");
    project.job("load", "load.from.s.file = 'in.csv'\nload.into = { table = 'mart.t', mode = 'append' }");
    let id = "123e4567-e89b-12d3-a456-426614174000";
    project.write("in.csv", format!("id,doc,code,x\n{id},[1],ab,1.5\n")).ok("run load");
    assert_eq!(project.warehouse().value("select * from mart.t"), format!("{id}|[1]|ab|1.5|1"));
    project.write("in.csv", format!("id,doc,code,x\n{id},[1],abc,1.5\n"));
    assert_has(text(&project.fails("run load --reload")["error"]), "`abc` does not fit character varying(2)");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn a_narrow_column_does_not_round() {
    let project = Project::on(Backend::Postgres);
    for (declared, kind, fits, misfit) in [
        ("real", "float", "0.1", "16777217"),
        ("money", "decimal(9,3)", "1.25", "1.255"),
        ("timestamp(0)", "timestamp", "2024-01-01 10:00:00", "2024-01-01 10:00:00.7"),
        ("smallint", "int", "32767", "32768"),
    ] {
        project.warehouse().rows(&format!("drop table if exists t; create table t (x {declared}, batch_id int)"));
        let source = format!("load.from.s = {{ file = 'in.csv', columns = ['x {kind}'] }}");
        project.job("load", &format!("{source}\nload.into = {{ table = 't', mode = 'append' }}"));
        project.write("in.csv", format!("x\n{fits}\n")).ok("run load");
        let error = &project.write("in.csv", format!("x\n{misfit}\n")).fails("run load --reload")["error"];
        assert_has(text(error), &format!("`{misfit}` does not fit {declared}"));
    }
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn a_script_can_do_without_a_transaction_and_hold_functions() {
    let project = Project::on(Backend::Postgres);
    let script = "create table t as select :batch_id::int as n, '1:2'::text as s;
                  create function twice(n int) returns int as $$ begin return n * 2; end; $$ language plpgsql;
                  create index concurrently on t (n); vacuum t; set search_path = pg_catalog;";
    project.job("upkeep", &format!("[sql]\ntransaction = false\nscript = '''\n{script}\n'''")).ok("run upkeep");
    assert_eq!(project.warehouse().value("select twice(n), s from t"), "2|1:2");
}
