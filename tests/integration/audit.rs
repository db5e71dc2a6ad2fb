//! Every change is audited, and the log shows tampering.

use crate::support::assert_has;
use crate::support::project::{Project, each, text};

on_both_databases!(each_entry_holds_the_hash_of_the_one_before, writers_at_the_same_time_do_not_fork_the_chain);

fn each_entry_holds_the_hash_of_the_one_before(project: &Project) {
    project.shell("job", "params.v = 1", "true").ok("run job");
    let token = project.token("operator");
    project.call_with("param set v 2", "", |call| call.env("BACKROOM_TOKEN", &token)).exited(0);
    project.call("param set v wrong").exited(2);
    let entries = project.ok("audit list");
    assert_eq!(each(&entries, "action"), "param.set token.create user.invite user.create run.start");
    assert_eq!((&entries[0]["actor"], &entries[0]["previous_hash"]), (&"operator".into(), &entries[1]["hash"]));
    assert_eq!(project.ok("audit verify")["entries"], 5);

    project.repository().rows("update audit set actor = 'somebody' where id = 3");
    assert_has(text(&project.fails("audit verify")["problem"]), "entry 3 has been changed");
    project.repository().rows("delete from audit where id = 2");
    assert_has(text(&project.fails("audit verify")["problem"]), "entry 2 has been removed");
}

fn writers_at_the_same_time_do_not_fork_the_chain(project: &Project) {
    project.shell("job", "params.v = 1", "true");
    let writers: Vec<_> = (0..12).map(|value| project.spawn(&format!("param set v {value}"))).collect();
    writers.into_iter().for_each(|writer| drop(writer.wait().exited(0)));
    assert_eq!(project.ok("audit verify")["entries"], 12);
}
