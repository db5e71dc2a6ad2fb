//! Host keys and the ways to sign in, against OpenSSH.

use crate::support::assert_has;
use crate::support::file_servers::{FileServer, Kind};
use crate::support::project::Project;

const PASSWORD: &str = "password = '{{ secret.password }}'";

#[test]
#[cfg_attr(not(has_file_servers), ignore = "needs BACKROOM_TEST_FILE_SERVERS")]
fn only_a_known_host_is_trusted() {
    let project = Project::new();
    let server = FileServer::start(&project, Kind::Sftp);
    project.write("a.csv", "").transfer("push", "a.csv", "far:", "");
    let fingerprint = |key: &str| project.sh(&format!("ssh-keygen -l -f {key}.pub | cut -d' ' -f2")).trim().to_owned();
    let known = |key: &str| format!("[127.0.0.1]:{} {}", server.relay.port, project.read(&format!("{key}.pub")));
    let with = |settings: &str| {
        server.declare(&project, &format!("{PASSWORD}\n{settings}"));
        project.call_with("run push", "", |call| call.env("HOME", project.path("")))
    };
    assert_has(&with("").exited(1).stdout, &format!("if its owner confirms {}", fingerprint("host_ed25519")));
    assert_has(
        &with(&format!("host_key = '{}'", fingerprint("user_ed25519"))).exited(1).stdout,
        "not the one expected",
    );
    project.write("hosts", known("user_ed25519"));
    assert_has(&with("known_hosts = 'hosts'").exited(1).stdout, "not the one expected");
    assert!(server.names("").is_empty());

    with(&format!("host_key = ['SHA256:old', '{}']", fingerprint("host_ecdsa"))).exited(0);
    project.write(".ssh/known_hosts", known("host_ecdsa")).sh("ssh-keygen -H -f .ssh/known_hosts");
    with("").exited(0);
    project.write("hosts", format!("@revoked {0}{0}", known("host_ed25519")));
    with("known_hosts = 'hosts'").exited(1);
}

#[test]
#[cfg_attr(not(has_file_servers), ignore = "needs BACKROOM_TEST_FILE_SERVERS")]
fn a_key_or_a_password_signs_in() {
    let project = Project::new();
    let server = FileServer::start(&project, Kind::Sftp);
    project
        .write("a.csv", "")
        .transfer("push", "a.csv", "far:", "")
        .sh("cp user_ed25519 locked; ssh-keygen -q -p -N phrase -f locked");
    project.secret("key", &project.read("user_ed25519").replace('\n', "\r\n")).secret("phrase", "phrase");
    for (settings, error) in [
        ("private_key = '{{ secret.key }}'", ""),
        ("key_file = 'locked'\npassphrase = '{{ secret.phrase }}'", ""),
        ("key_file = 'locked'", "is its `passphrase` right?"),
        ("key_file = 'host_ecdsa'", "the server has refused the key"),
    ] {
        server.declare(&project, &format!("{settings}\nhost_key = '{}'", project.read("host_ed25519.pub").trim()));
        assert_has(&project.call("run push").exited((!error.is_empty()).into()).stdout, error);
    }
    let url = server.url().replace('@', ":{{ secret.password }}@");
    project
        .write(".ssh/known_hosts", format!("[127.0.0.1]:{} {}", server.relay.port, project.read("host_ed25519.pub")));
    project
        .transfer("push", "a.csv", &format!("{url}/~/by_url/"), "")
        .call_with("run push", "", |call| call.env("HOME", project.path("")))
        .exited(0);
    assert_eq!(project.last_transfer()["to"]["name"], format!("sftp://127.0.0.1:{}/~/by_url/a.csv", server.relay.port));
    assert_eq!(server.names("by_url"), ["a.csv"]);
}
