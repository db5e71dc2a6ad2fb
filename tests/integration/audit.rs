//! Every change is audited, and the log shows tampering.

use crate::support::assert_has;
use crate::support::project::{Project, each, text};
use crate::support::server::Server;

on_both_databases!(
    each_entry_holds_the_hash_of_the_one_before,
    writers_at_the_same_time_do_not_fork_the_chain,
    the_first_entry_that_was_tampered_with_is_named,
    a_checkpoint_shows_a_chain_that_was_recomputed,
    sign_ins_and_refusals_are_logged_and_can_be_filtered,
);

fn with_entries(project: &Project, count: usize) {
    project.shell("job", "params.v = 1", "true");
    (0..count).for_each(|value| drop(project.ok(&format!("param set v {value}"))));
}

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

fn the_first_entry_that_was_tampered_with_is_named(project: &Project) {
    with_entries(project, 5);
    let repository = project.repository();
    repository.rows("create table sound as select * from audit");
    let copy = |of: i64, id: i64| {
        format!(
            "insert into audit select {id}, at, 'forger', action, object, environment, detail, previous_hash, 'x' from sound where id = {of}"
        )
    };
    let renumber = |by: i64, from: i64| {
        format!("update audit set id = -id where id >= {from}; update audit set id = {by} - id where id < 0")
    };
    let mut cases = vec![
        ("update audit set detail = '{}' where id in (2, 4)".to_owned(), "2 has been changed"),
        ("update audit set hash = 'x' where id = 5".to_owned(), "5 has been changed"),
        ("delete from audit where id = 1".to_owned(), "1 has been removed"),
        ("delete from audit where id > 3".to_owned(), "4 has been removed"),
        (format!("delete from audit where id = 3; {}", renumber(-1, 4)), "3 has been removed"),
        (format!("{}; {}", renumber(1, 3), copy(3, 3)), "3 has been inserted"),
        (copy(5, 6), "6 has been inserted"),
    ];
    for spelling in ["replace(at, ' ', 'T')", "'never'"].into_iter().filter(|_| project.postgres.is_none()) {
        cases.push((format!("update audit set at = {spelling} where id = 3"), "3 has been changed"));
    }
    for (tampering, problem) in cases {
        tampering.split(';').for_each(|sql| drop(repository.rows(sql)));
        assert_has(text(&project.fails("audit verify")["problem"]), problem);
        project.call("audit checkpoint").refused(1, problem);
        repository.rows("delete from audit");
        repository.rows("insert into audit select * from sound");
    }
    assert_eq!(project.ok("audit verify")["entries"], 5);
}

fn a_checkpoint_shows_a_chain_that_was_recomputed(project: &Project) {
    with_entries(project, 4);
    let (repository, checkpoint) = (project.repository(), project.call("audit checkpoint").exited(0));
    project.write("kept.json", &checkpoint.stdout).ok("param set v 9");
    assert_eq!(project.ok("audit verify --checkpoint kept.json")["checkpoint"], checkpoint.json()["entries"]);

    repository.rows("delete from audit where id > 2");
    repository.rows("update audit_head set id = 2, hash = (select hash from audit where id = 2)");
    project.ok("audit verify");
    assert_has(text(&project.fails("audit verify --checkpoint kept.json")["problem"]), "entry 3 has been removed");
    with_entries(project, 6);
    assert_has(text(&project.fails("audit verify --checkpoint kept.json")["problem"]), "entry 3 is not the one");

    project.write("forged.json", checkpoint.stdout.replace(text(&checkpoint.json()["head"]), "0"));
    project.call("audit verify --checkpoint forged.json").refused(1, "altered since it was signed");
    project.sh("ssh-keygen -q -t ed25519 -N '' -f other");
    project.call("audit verify --checkpoint kept.json --signers other.pub").refused(1, "none of the keys");
}

fn sign_ins_and_refusals_are_logged_and_can_be_filtered(project: &Project) {
    with_entries(project, 1);
    let server = Server::start(project);
    let viewer = server.signed_in("viewer");
    server.anonymous().post_form("/sign-in", &[("name", "viewer"), ("password", "guess")]).is(401);
    viewer.get("/audit").is(403);
    let token = project.token("auditor");
    project.call_with("param set v 2", "", |call| call.env("BACKROOM_TOKEN", &token)).exited(1);

    let actions = |filter: &str| each(&project.ok(&format!("audit list {filter}")), "action");
    assert_eq!(actions("--action session"), "session.refuse session.start");
    assert_eq!(each(&project.ok("audit list --action refusal"), "object"), "param set GET /audit");
    assert_eq!(actions("--actor Auditor --from 2020-01-01"), "refusal");
    assert_eq!((actions("--object v"), actions("--to 2020-01-01")), ("param.set".into(), String::new()));
    let exported = server
        .anonymous()
        .with("authorization", &format!("Bearer {token}"))
        .get("/api/v1/audit?action=refusal&format=csv")
        .is(200)
        .body;
    assert_eq!(
        (exported.lines().count(), &exported),
        (3, &project.call("audit list --action refusal --format csv").exited(0).stdout)
    );
    project.ok("audit verify");
}
