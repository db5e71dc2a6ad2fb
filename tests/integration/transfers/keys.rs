//! Keys, and files that pass between us and the `age` command.

use super::{ORDERS, noise};
use crate::support::assert_has;
use crate::support::project::{Project, each, text};

on_both_databases!(old_files_and_secrets_open_after_a_rotation);

#[test]
#[cfg_attr(not(has_age), ignore = "needs BACKROOM_TEST_AGE")]
fn what_we_encrypt_opens_with_age_for_each_recipient() {
    let project = Project::new();
    project.sh("age-keygen -o native; age-keygen -y native > native.pub; ssh-keygen -q -N '' -t ed25519 -f ed; ssh-keygen -q -N '' -t rsa -f rsa");
    let partners = format!("# partners\r\n{}\r\n{}", project.read("ed.pub").trim(), project.read("rsa.pub"));
    for (name, bytes) in [("empty", 0), ("one", 1), ("chunk", 65_536), ("more", 200_001)] {
        project.write(&format!("clear/{name}.bin"), noise(bytes));
    }
    for (armor, compress, unpack) in [(false, "false", "cat"), (true, "'gzip'", "gunzip")] {
        let keys = format!(
            "recipients = ['{}', 'environment', '{{{{ partners }}}}']\narmor = {armor}\ncompress = {compress}\n[params]\npartners = {partners:?}",
            project.read("native.pub").trim()
        );
        project.transfer("encrypt", "clear/*", &format!("{armor}/"), &keys).ok("run encrypt");
        assert_eq!(project.last_transfer()["recipients"].as_array().unwrap().len(), 4);
        let compared = project.sh(&format!(
            "for key in native ed rsa .backroom/keys/dev.key; do for file in clear/*; do age -d -i $key {armor}/${{file#*/}}* | {unpack} | cmp - $file; echo; done; done"
        ));
        assert_eq!(compared.len(), 16);
    }
    assert!(project.read("true/one.bin.gz.age").starts_with("-----BEGIN AGE ENCRYPTED FILE-----\n"));
}

#[test]
#[cfg_attr(not(has_age), ignore = "needs BACKROOM_TEST_AGE")]
fn what_age_encrypts_loads() {
    let project = Project::new();
    let recipient = project.ok("key show")["recipient"].take();
    let rows: String = (0..20_000).map(|id| format!("{id},item {id}\n")).collect();
    project.write("orders.csv", format!("\u{feff}id,item\r\n{rows}")).load_of("load", "in/*.age").sh(&format!(
        "mkdir in; ssh-keygen -q -N '' -t ed25519 -f ed; ssh-keygen -q -N phrase -t ed25519 -f locked
        age -r {recipient} -o in/a.csv.age orders.csv
        (echo; gzip < orders.csv | age -a -R ed.pub -r {recipient} | sed 's/$/\\r/') > in/b.csv.gz.age
        age -R ed.pub -o in/c.csv.age orders.csv"
    ));
    assert_has(&project.error_of("load"), "c.csv.age: wrong key");
    project.call_with("key import", &project.read("locked"), |call| call).refused(2, "has a passphrase");
    project.call_with("key import", &project.read("ed"), |call| call).exited(0);
    assert_eq!(project.ok("run load")["rows_written"], 60_000);
}

fn old_files_and_secrets_open_after_a_rotation(project: &Project) {
    project.secret("api_key", "s3cr3t").write_encrypted("in/1.csv.age", ORDERS);
    let first = project.ok("key show")["recipient"].take();
    let rotation = project.ok("key rotate");
    assert!(
        rotation["previous"] == first
            && rotation["recipient"] == project.ok("key show")["recipient"]
            && rotation["recipient"] != first
    );
    project.write_encrypted("in/2.csv.age", ORDERS).ok("key rotate");
    assert_eq!(each(&project.ok("key list"), "state"), "current retired retired");
    assert_eq!(project.load_of("load", "in/*.age").ok("run load")["rows_written"], 4);
    assert_has(&each(&project.ok("audit list"), "action"), "key.rotate");

    // The secrets no longer need the old keys, so those can be given up.
    let current = project.read(".backroom/keys/dev.key").split("\n\n").next().unwrap().to_owned();
    project
        .write(".backroom/keys/dev.key", current)
        .shell("use", "shell.secrets = 'api_key'", "echo $api_key > seen")
        .ok("run use");
    assert_eq!(project.read("seen"), "s3cr3t\n");
    assert_has(text(&project.fails("run load")["error"]), "wrong key");
}
