//! The same trips to every kind of server.

use super::{ORDERS, holds, noise, sha256};
use crate::support::assert_has;
use crate::support::file_servers::{FileServer, Kind, PASSWORD, names_in};
use crate::support::project::{Project, each, text};
use crate::support::server::Server;

const MIB: usize = 1 << 20;

macro_rules! on_servers {
    ($($name:ident: $kind:ident if $flag:ident, [$($trip:ident),*];)*) => {$(
        #[test]
        #[cfg_attr(not($flag), ignore = "needs BACKROOM_TEST_FILE_SERVERS, or for S3 BACKROOM_TEST_SEAWEEDFS")]
        fn $name() {
            let project = Project::new();
            let server = FileServer::start(&project, Kind::$kind);
            $($trip(&project, &server);)*
            a_wrong_password_is_named_and_the_right_one_stored_nowhere(&project, &server);
        }
    )*};
}

on_servers! {
    sftp: Sftp if has_file_servers, [push_and_load, pull_by_pattern, a_pull_resumes, a_push_resumes, signals];
    ftp: Ftp if has_file_servers, [push_and_load, pull_by_pattern, ftp_resumes_both_ways, signals];
    ftps: Ftps if has_file_servers, [push_and_load, pull_by_pattern, ftp_resumes_both_ways, a_strange_certificate_is_refused];
    implicit_ftps: ImplicitFtps if has_file_servers, [push_and_load];
    https: Https if has_file_servers, [push_and_load, a_pull_resumes, the_web, a_strange_certificate_is_refused];
    s3: S3 if has_s3_server, [push_and_load, pull_by_pattern, a_pull_resumes, a_push_resumes, signals];
}

fn push_and_load(project: &Project, server: &FileServer) {
    project.transfer(
        "push",
        "out/*.csv",
        "far:in/new/",
        "recipients = 'environment'\ncompress = true\nsentinel = 'READY'",
    );
    // The second time, each file is there already.
    for content in ["id,item\n", ORDERS] {
        project.write("out/größe 1+1 #%.csv", content).ok("run push");
    }
    assert_eq!(server.names("in/new"), ["READY", "größe 1+1 #%.csv.gz.age"]);
    let stored = server.get("in/new/größe 1+1 #%.csv.gz.age").unwrap();
    assert!(
        stored.starts_with(b"age-encryption.org/v1") && holds(&server.get("in/new/READY").unwrap(), &sha256(&stored))
    );

    let file = if server.kind == Kind::Https {
        "far:in/new/gr%C3%B6%C3%9Fe%201%2B1%20%23%25.csv.gz.age"
    } else {
        "far:in/*/gr*.age"
    };
    let trace = project.ok(&format!("trace {}", project.load_of("load", file).ok("run load")["id"]));
    assert_eq!(
        (project.warehouse().rows("select item from orders").len(), each(&trace["transfers"], "id")),
        (2, "2".to_owned())
    );

    project
        .job("export", "load.from.orders.file = 'out/*.csv'\nload.into.file = 'far:exports/orders.csv'")
        .ok("run export");
    assert_eq!(server.get("exports/orders.csv").unwrap(), ORDERS.as_bytes());
    assert_has(
        &project.transfer("lacking", "far:in/none.csv", "here/", "").error_of("lacking"),
        "in/none.csv does not exist",
    );
}

fn pull_by_pattern(project: &Project, server: &FileServer) {
    for name in ["a 1.csv", "b.csv", "empty.csv", "c.txt", ".d.csv", "sub.csv/e.csv"] {
        server.put(&format!("outgoing/{name}"), if name == "empty.csv" { "" } else { name });
    }
    project.transfer("pull", "far:outgoing/*.csv", "landing", "after_fetch = { move = 'done/today' }").ok("run pull");
    assert_eq!(names_in(&project.path("landing")), ["a 1.csv", "b.csv", "empty.csv"]);
    assert_eq!((project.read("landing/a 1.csv").as_str(), server.names("outgoing/done/today").len()), ("a 1.csv", 3));
    assert_has(&project.error_of("pull"), "no file matches");

    project
        .job(
            "across",
            "[transfer]\nfrom = { connection = 'far', path = 'outgoing' }\nto = 'far:other/'\nafter_fetch = 'delete'",
        )
        .ok("run across");
    assert_eq!([server.names("outgoing"), server.names("other")], [[".d.csv"], ["c.txt"]]);

    let twin = if server.kind == Kind::S3 { "far:/other/" } else { "far:./other/" };
    assert_has(&project.transfer("twin", "far:other/", twin, "").error_of("twin"), "onto itself");
    assert_eq!(server.names("other"), ["c.txt"]);

    // SeaweedFS takes a backslash for a slash.
    if server.kind != Kind::S3 {
        server.put("odd/..\\evil.csv", "");
        assert_has(
            &project.transfer("odd", "far:odd/.*.csv", "landing/", "").error_of("odd"),
            "cannot be a file's name",
        );
    }
}

fn a_pull_resumes(project: &Project, server: &FileServer) {
    let content = noise(16 * MIB);
    server.put("big.bin", &content);
    project.transfer("fetch", "far:big.bin", "resumed/", "sentinel = 'READY'");
    let interrupt = || {
        server.relay.allow(12 * MIB);
        project.error_of("fetch");
        server.relay.allow(usize::MAX);
        let left = names_in(&project.path("resumed"));
        assert!(left.iter().all(|name| name.starts_with('.') && name.ends_with(".part")), "{left:?}");
        format!("resumed/{}", left[0])
    };
    let finish = || {
        project.ok("run fetch");
        assert!(
            project.bytes("resumed/big.bin") == content && project.last_transfer()["to"]["sha256"] == sha256(&content)
        );
        assert_eq!(names_in(&project.path("resumed")), ["READY", "big.bin"]);
        project.remove("resumed/big.bin");
        project.last_transfer()["resumed_at_bytes"].as_u64().unwrap()
    };
    interrupt();
    // Too little for the whole file.
    server.relay.allow(14 * MIB);
    assert!(finish() > MIB as u64);

    let half = interrupt();
    project.write(&half, [b"damage", &project.bytes(&half)[6..]].concat());
    assert_eq!(finish(), 0);
}

fn a_push_resumes(project: &Project, server: &FileServer) {
    let content = noise(18 * MIB);
    project.write("big.bin", &content).transfer("send", "big.bin", "far:resumed/", "");
    for spoils in [false, true].into_iter().take(if server.kind == Kind::S3 { 1 } else { 2 }) {
        server.relay.allow(10 * MIB);
        project.error_of("send");
        server.relay.allow(usize::MAX);
        let half = server.names("resumed").remove(0);
        assert!(half.starts_with('.') && (spoils || server.get("resumed/big.bin").is_none()));
        if spoils {
            server.put(&format!("resumed/{half}"), "damage");
        }
        project.ok("run send");
        assert_eq!(project.last_transfer()["resumed_at_bytes"].as_u64() > Some(MIB as u64), !spoils);
        assert!(server.names("resumed") == ["big.bin"] && server.get("resumed/big.bin").unwrap() == content);
    }
}

/// Its data do not pass the relay. A folder in the target's place stops each copy, which is then cut to a half.
fn ftp_resumes_both_ways(project: &Project, server: &FileServer) {
    let content = noise(MIB);
    project.write("big.bin", &content).transfer("send", "big.bin", "far:resumed/", "").transfer(
        "fetch",
        "far:resumed/big.bin",
        "resumed/",
        "",
    );
    server.put("resumed/big.bin/obstacle", "");
    project.error_of("send");
    server.put(&format!("resumed/{}", server.names("resumed")[0]), &content[..MIB / 2]);
    std::fs::remove_dir_all(server.path("resumed/big.bin")).unwrap();
    project.ok("run send");
    assert!(
        project.last_transfer()["resumed_at_bytes"] == MIB / 2 && server.get("resumed/big.bin").unwrap() == content
    );

    project.write("resumed/big.bin/obstacle", "").error_of("fetch");
    let bookmark = [&(MIB as u64 / 2).to_be_bytes()[..], &crc32fast::hash(&content[..MIB / 2]).to_be_bytes()].concat();
    project.write(&format!("resumed/{}", names_in(&project.path("resumed"))[1]), bookmark).sh("rm -r resumed/big.bin");
    project.ok("run fetch");
    assert!(project.last_transfer()["resumed_at_bytes"] == MIB / 2 && project.bytes("resumed/big.bin") == content);
}

fn signals(project: &Project, server: &FileServer) {
    let pace = "every = '100ms'\nsettle = '100ms'";
    let keys = format!(
        "[trigger]\nfile = 'far:drop/orders_{{{{ business_date }}}}.csv'\n{pace}\n[wait]\nfile = 'far:drop/go*.csv'\n{pace}"
    );
    project.load_of("load", "{{ signal }}").batch("inner", "", &["load"]).batch("on_arrival", &keys, &["inner"]);
    let _service = Server::start(project);
    server.put("drop/orders_2024-05-29.csv", "");
    let is_ours = |run: &&serde_json::Value| run["name"] == "on_arrival";
    project.wait_for_runs(|runs| runs.iter().filter(is_ours).any(|run| run["state"] == "waiting"));
    server.put("drop/go.csv", "id,item\n9,bolt\n");
    let runs = project.wait_for_runs(|runs| runs.iter().filter(is_ours).any(|run| run["state"] == "succeeded"));
    assert_eq!(runs.iter().filter(is_ours).map(|run| text(&run["business_date"])).collect::<Vec<_>>(), ["2024-05-29"]);
    assert_eq!(project.warehouse().value("select item from orders"), "bolt");
}

fn the_web(project: &Project, server: &FileServer) {
    assert_has(&project.transfer("job", "far:*.csv", "here/", "").error_of("job"), "cannot list its files");
    assert_has(&project.transfer("job", "far:moved.csv", "here/", "").error_of("job"), "redirects to plain HTTP");
    server.put("daily/READY", "");
    project
        .shell("waits", "wait = { file = 'far:daily/READY?from=etl', settle = '100ms', every = '100ms' }", "true")
        .ok("run waits");

    project.write("big.bin", noise(4 * MIB)).transfer("job", "big.bin", "far:cut/", "recipients = 'environment'");
    server.relay.allow(MIB);
    project.error_of("job");
    server.relay.allow(usize::MAX);
    assert!(server.names("cut").is_empty());
}

fn a_strange_certificate_is_refused(project: &Project, server: &FileServer) {
    project.certify();
    assert_has(&project.error_of("push"), "certificate is not trusted (self-signed certificate)");
    std::fs::copy(server.path("../server.crt"), project.path("server.crt")).unwrap();
}

fn a_wrong_password_is_named_and_the_right_one_stored_nowhere(project: &Project, server: &FileServer) {
    let expected = match server.kind {
        Kind::Https => "401",
        Kind::S3 => "are `access_key`, `secret_key` and `region` right?",
        _ => "cannot sign in",
    };
    assert_has(&project.secret("password", "not the one").error_of("push"), expected);
    assert_eq!(project.files_with(PASSWORD), [""; 0]);
}
