//! Notices by mail, through a real SMTP server.

use crate::support::assert_has;
use crate::support::mailpit::{MAIL_PASSWORD, Mailpit};
use crate::support::process::{eventually, free_port};
use crate::support::project::{Project, each, text};
use crate::support::server::Server;

fn mailing(port: u16, smtp: &str, email: &str) -> Project {
    let project = Project::new();
    project.certify();
    let server = format!(
        "host = 'localhost', port = {port}, from = 'Backroom <etl@example.com>', user = 'etl', password = '{{{{ secret.mail }}}}'"
    );
    project.environments(&format!("smtp = {{ {server}, {smtp} }}\nnotify = [{{ on = 'failed', email = {email} }}]"));
    project.call_with("secret set mail", MAIL_PASSWORD, |call| call).exited(0);
    project.shell("job", "recovery = \"Ring Zoë.\\n.\\nBcc: x@example.com\"", "echo 'disk full' >&2; false");
    project
}

#[test]
#[cfg_attr(not(has_mail_server), ignore = "needs BACKROOM_TEST_MAILPIT")]
fn a_mail_server_that_is_down_loses_nothing() {
    let port = free_port();
    let project = mailing(port, "ca_file = 'server.crt'", "'Ops <ops@example.com>'");
    project.call("run job --date 2024-05-29").refused(1, "cannot talk to the mail server");
    let server = Server::start(&project);
    project.fails("run job --date 2024-05-30");
    eventually("both tries", || {
        (each(&project.ok("notice list"), "id") == "2 1"
            && project.ok("notice show 2")["deliveries"][0]["remark"].is_string())
        .then_some(())
    });

    let mailpit = Mailpit::start(&project, port, "starttls");
    let mut messages = mailpit.wait_for(2);
    messages.sort_by_key(|message| message["Subject"].to_string());
    assert_eq!((messages.len(), text(&messages[0]["Subject"])), (2, "[trial dev] job failed for 2024-05-29"));
    assert_eq!(
        (each(&messages[0]["To"], "Address"), each(&messages[0]["Bcc"], "Address")),
        ("ops@example.com".into(), String::new())
    );
    let link = format!("Details: {}/runs/1", server.url);
    for part in [
        "Job: job (batch ID 1)",
        "Time: ",
        "Rows loaded: 0",
        "Rows rejected: 0",
        "disk full",
        "Recovery: Ring Zoë.\r\n.\r\nBcc",
        &link,
    ] {
        assert_has(text(&messages[0]["Text"]), part);
    }
}

#[test]
#[cfg_attr(not(has_mail_server), ignore = "needs BACKROOM_TEST_MAILPIT")]
fn one_refused_address_keeps_the_notice_from_nobody_else_and_repeats_it_to_nobody() {
    let port = free_port();
    let project = mailing(
        port,
        "ca_file = 'server.crt', tls = 'implicit'",
        "['{{ secret.a }}', 'gone@example.org', '{{ secret.b }}']",
    );
    for name in ["a", "b"] {
        project.call_with(&format!("secret set {name}"), &format!("{name}.oncall@example.com"), |call| call).exited(0);
    }
    let (mailpit, _server) = (Mailpit::start(&project, port, "tls"), Server::start(&project));
    project.fails("run job");
    let stuck = eventually("three tries", || {
        Some(project.ok("notice list")[0]["deliveries"][0].clone())
            .filter(|delivery| delivery["tries"].as_i64() > Some(2))
    });
    assert_has(text(&stuck["remark"]), "refused gone@example.org");
    assert_eq!(mailpit.messages().len(), 2);
    project.ok("override set route email1 standby@example.com");
    assert_eq!(each(&mailpit.wait_for(3)[2]["To"], "Address"), "standby@example.com");
}

#[test]
#[cfg_attr(not(has_mail_server), ignore = "needs BACKROOM_TEST_MAILPIT")]
fn an_unknown_certificate_and_a_wrong_password_are_named() {
    let port = free_port();
    let project = mailing(port, "tls = 'starttls'", "'ops@example.com'");
    let mailpit = Mailpit::start(&project, port, "starttls");
    assert_has(&project.call("notice test email1").exited(1).stdout, "certificate verify failed");

    project.write(
        "environments/dev.toml",
        project.read("environments/dev.toml").replace("tls = 'starttls'", "ca_file = 'server.crt'"),
    );
    project.call("notice test email1").exited(0);
    project.call_with("secret set mail", "another password", |call| call).exited(0);
    assert_has(&project.call("notice test email1").exited(1).stdout, "535");
    assert_eq!(mailpit.messages().len(), 1);
}

#[test]
#[cfg_attr(not(has_mail_server), ignore = "needs BACKROOM_TEST_MAILPIT")]
fn subscribers_get_plain_words() {
    let port = free_port();
    let project = mailing(port, "ca_file = 'server.crt'", "'ops@example.com'");
    let mailpit = Mailpit::start(&project, port, "starttls");
    project
        .shell("job", "writes = 't'", "echo 'disk full' >&2; [ -e ready ]")
        .write("marts/sales.toml", "title = 'Sales'\ntables = 't'");
    for (user, flags) in [("all", ""), ("delays", "--only-delays"), ("gone", "")] {
        project.ok(&format!("user create {user} --role viewer --email {user}@example.com"));
        project.ok(&format!("mart subscribe sales --user {user} {flags}"));
    }
    project.ok("mart unsubscribe sales --user gone");
    let date = text(&project.fails("run job")["business_date"]).to_owned();
    project.write("ready", "").ok("restart 1");
    project.ok("announcement post Maintenance");

    let messages = mailpit.wait_for(7);
    let to = |user: &str| {
        messages
            .iter()
            .filter(|message| each(&message["To"], "Address") == format!("{user}@example.com"))
            .cloned()
            .collect()
    };
    let subjects = format!(
        "[trial dev] Sales for {date} is held up [trial dev] Sales for {date} has arrived [trial dev] An announcement on the arrival board"
    );
    assert_eq!(["all", "delays", "gone"].map(|user| each(&to(user), "Subject")), [&subjects, &subjects, ""]);
    let bodies = each(&to("all"), "Text");
    assert!(
        bodies.contains("The load has failed") && bodies.contains("/marts/sales") && !bodies.contains("disk full"),
        "{bodies}"
    );
}
