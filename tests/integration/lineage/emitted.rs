//! Our own runs as OpenLineage events.

use serde_json::{Value, json};

use super::{PUBLIC_DATA, event, peer};
use crate::support::assert_has;
use crate::support::database::Backend;
use crate::support::process::free_port;
use crate::support::project::{Project, each};
use crate::support::server::Server;
use crate::support::shop::Shop;

fn emitted(project: &Project) -> String {
    project.call("lineage export --format openlineage").exited(0).stdout
}

#[test]
#[cfg_attr(
    not(all(has_python_peers, has_public_data)),
    ignore = "needs BACKROOM_TEST_PYTHON_PACKAGES and ../shared/data"
)]
fn they_fit_the_schemas_and_give_the_same_graph_elsewhere() {
    let (project, elsewhere) = (Project::new(), Project::new());
    Shop::sound(&project);
    project.shell("broken", "reads = 'totals'", "false").ok("run nightly");
    project.fails("run broken");
    let (events, counts) = (emitted(&project), project.counts());
    let validate =
        |lines: &str| peer("validate_events.py", lines, |python| python.arg(format!("{PUBLIC_DATA}/openlineage/spec")));
    assert_eq!(validate(&events).exited(0).stdout, "8\n");
    validate(&events.replace("inputFields", "others")).refused(1, "inputFields");

    for own in [&project, &elsewhere] {
        own.write("events.jsonl", &events).ok("lineage import events.jsonl");
        assert_eq!(own.counts(), counts);
    }
    assert_eq!(elsewhere.edges("totals --column total"), project.edges("totals --column total"));
    assert_eq!(each(&elsewhere.ok("lineage export")["runs"], "state"), "succeeded succeeded succeeded failed");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn another_tools_name_for_our_table_joins_the_two_graphs() {
    let project = Project::on(Backend::Postgres);
    let url = url::Url::parse(project.warehouse_address()).unwrap();
    let table = |name: &str| json!([{ "namespace": format!("postgres://127.0.0.1:{}", url.port().unwrap()), "name": format!("{}.public.{name}", &url.path()[1..]) }]);
    let mut theirs = event("COMPLETE", "2024-05-29T12:00:00Z", "stage", &["source"], &[]);
    theirs["outputs"] = table("staged");
    project.import(&[theirs]).warehouse().rows("create table staged (n int)");
    project.sql("sum", "create table totals as select sum(n) from staged").ok("run sum");
    assert_eq!(project.edges("totals"), "[stage]>staged [sum]>totals source>[stage] staged>[sum]");
    assert_has(&project.call("trace 1").exited(0).stdout, "stage in airflow");
    let last: Value = serde_json::from_str(emitted(&project).lines().last().unwrap()).unwrap();
    assert_eq!((&last["outputs"][0]["name"], &last["eventType"]), (&table("totals")[0]["name"], &json!("COMPLETE")));
}

#[test]
fn they_are_sent_to_a_server_once_it_is_there() {
    let (project, catalogue) = (Project::new(), Project::new());
    let point_at = |url: &str| {
        project.environments(&format!("openlineage = {{ url = '{url}', api_key = '{{{{ secret.key }}}}' }}"))
    };
    point_at(&format!("http://127.0.0.1:{}", free_port())).secret("key", &catalogue.token("operator"));
    project.sql("make", "create table if not exists t (n int)").ok("run make");
    let server = Server::start(&catalogue);
    point_at(&server.url).ok("run make");
    assert_eq!(catalogue.call("lineage export --format received").exited(0).stdout, emitted(&project));
    assert_eq!(catalogue.counts(), [1, 2, 1, 1, 0]);
}
