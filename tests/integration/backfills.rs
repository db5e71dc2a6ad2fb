//! `backfill`.

use serde_json::json;

use crate::support::project::{Project, each};
use crate::support::server::Server;

on_both_databases!(a_backfill_stops_at_a_failure_and_its_restart_goes_on);

fn a_backfill_stops_at_a_failure_and_its_restart_goes_on(project: &Project) {
    project.shell(
        "day",
        "params.v = 'usual'",
        "test ! -e \"hold_$business_date\"; echo \"$business_date $v\" >> trail",
    );
    project.write("hold_2024-03-01", "").ok("run day --date 2024-02-29");
    let runs = project.fails("backfill day 2024-02-28 2024-03-02 --param v=given");
    assert_eq!(each(&runs, "state"), "succeeded failed");
    assert_eq!(runs[1]["later_dates"], json!(["2024-03-02"]));
    project.remove("hold_2024-03-01");
    project.ok("restart 3");
    assert_eq!(project.trail(), ["2024-02-29 usual", "2024-02-28 given", "2024-03-01 given", "2024-03-02 given"]);
    assert_eq!(project.ok("backfill day 2024-02-28 2024-03-02"), json!([]));
    assert_eq!(each(&project.ok("backfill day 2024-03-02 2024-03-02 --again"), "business_date"), "2024-03-02");
}

#[test]
fn a_server_runs_the_dates_of_the_schedule_with_their_windows() {
    let project = Project::new();
    project.shell("day", "", "echo \"$business_date $window_start\" >> trail");
    project.batch("weekdays", "schedule = { cron = '0 2 * * tue-sat', business_date_offset = -1 }", &["day"]);
    project.ok("backfill weekdays 2024-05-31 2024-06-04 --no-wait");
    project.call("backfill weekdays 2024-06-04 2024-06-05 --no-wait").refused(1, "2024-06-04 is under way in run 1");
    let _server = Server::start(&project);
    let expected =
        ["2024-05-31 2024-05-31 00:00:00", "2024-06-03 2024-06-01 00:00:00", "2024-06-04 2024-06-04 00:00:00"];
    assert_eq!(project.wait_for_lines("trail", 3), expected);

    project.call("backfill weekdays 2024-06-01 2024-06-02").refused(2, "has no business date");
    project.call("backfill day 2024-06-02 2024-06-01").refused(2, "is after the last");
    project.call("backfill day 1024-06-02 2024-06-01").refused(2, "at most 3660 days");
}
