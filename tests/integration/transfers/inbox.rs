//! Source systems push, with `backroom send` or with any HTTP client.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use super::{ORDERS, noise, sha256};
use crate::support::assert_has;
use crate::support::file_servers::names_in;
use crate::support::process::{Ended, eventually};
use crate::support::project::{Project, each, text};
use crate::support::server::Server;

on_both_databases!(what_is_sent_is_stored_encrypted_and_starts_a_batch, an_inbox_refuses_past_its_size_and_its_rate);

const ROUTE: &str = "/api/v1/inboxes/erp";

fn open<'a>(project: &'a Project, keys: &str) -> (Server<'a>, String) {
    project.environments(&format!("scheduled = true\ninboxes.other.to = 'other'\n[inboxes.erp]\nto = 'inbox'\n{keys}"));
    (Server::start(project), text(&project.ok("inbox token erp")["token"]).to_owned())
}

fn send(sender: &Project, token: &str, arguments: &str) -> Ended {
    sender.call_with(&format!("send {arguments} --json"), ORDERS, |call| call.env("BACKROOM_TOKEN", token))
}

/// Sends a request's head, and leaves its body to the caller.
fn begin(server: &Server<'_>, token: &str, name: &str, framing: &str) -> TcpStream {
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    write!(
        socket,
        "PUT {ROUTE}/{name} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n{framing}\r\n\r\n"
    )
    .unwrap();
    socket
}

fn status_of(socket: TcpStream) -> String {
    BufReader::new(socket).lines().next().unwrap().unwrap()
}

fn what_is_sent_is_stored_encrypted_and_starts_a_batch(project: &Project) {
    project.load_of("load", "{{ signal }}").batch(
        "on_arrival",
        "trigger = { file = 'inbox/*.csv.age', settle = '10ms' }",
        &["load"],
    );
    let ((server, token), sender) = (open(project, ""), Project::empty());
    let url = format!("{}{ROUTE}", server.url);
    let record = send(sender.write("a 1+1.csv", ORDERS), &token, &format!("- {url}/a%201%2B1.csv")).exited(0).json();
    assert!(record["from"]["sha256"] == sha256(ORDERS) && record["decrypted"] == true, "{record}");
    project.wait_for_run(1, |run| run["state"] == "succeeded");

    sender
        .write("b.csv", "id,item\n3,ZQMARKER\n")
        .sh(&format!("curl --silent --fail --noproxy '*' -H 'Authorization: Bearer {token}' -T b.csv {url}/"));
    project.wait_for_run(3, |run| run["state"] == "succeeded");
    assert_eq!(project.warehouse().value("select item from orders"), "ZQMARKER");
    assert_eq!(
        (names_in(&project.path("inbox")).join(" "), project.files_with("ZQMARKER")),
        ("a 1+1.csv.age b.csv.age".to_owned(), vec![])
    );
    assert_eq!(each(&project.ok("trace 4")["transfers"], "inbox"), "erp");
    assert_has(&each(&project.ok("audit list"), "action"), "inbox.receive");

    let before = project.bytes("inbox/b.csv.age");
    assert_has(
        text(&send(&sender, &token, &format!("b.csv {url}")).exited(0).json()["note"]),
        "this very file in transfer 2",
    );
    send(sender.write("b.csv", ORDERS), &token, &format!("b.csv {url}")).refused(1, "a different b.csv already");
    assert!(project.bytes("inbox/b.csv.age") == before && each(&project.ok("trace 4")["transfers"], "id") == "2");

    project.remove("inbox/a 1+1.csv.age");
    send(&sender, &token, &format!("- {url}/a%201%2B1.csv")).exited(0);
    assert_eq!(
        names_in(&project.path("inbox")),
        ["b.csv.age"],
        "a file that has been taken away is not delivered twice"
    );
}

#[test]
fn the_token_may_only_write_there_and_no_name_leaves_the_folder() {
    let project = Project::new();
    let (server, token) = open(&project, "replace = true");
    let client = server.anonymous().with("authorization", &format!("Bearer {token}"));
    for (path, methods) in client.get("/api/v1/openapi.json").json()["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let filled = path.replace("{name}", "other").replace(['{', '}'], "");
            client.send(&method.to_uppercase(), &filled, "").is(403);
        }
    }
    for name in
        ["..%2Fout.csv", "%2Ftmp%2Fout.csv", "..%5Cout.csv", "a%0Ab.csv", ".hidden", "*.csv", &"long".repeat(70), ""]
    {
        client.send("PUT", &format!("{ROUTE}/{name}"), ORDERS).is(400);
    }
    server.with_token("viewer").send("PUT", &format!("{ROUTE}/a.csv"), ORDERS).is(403);
    assert_has(
        &client.send("PUT", &format!("{ROUTE}/a.csv.age"), "id\nZQMARKER\n").is(400).body,
        "not encrypted with age",
    );
    assert_has(
        &client.send("PUT", &format!("{ROUTE}/a.csv?sha256=00"), ORDERS).is(400).body,
        "not the one that was given",
    );
    let stranger = Project::new();
    send(
        &stranger,
        &token,
        &format!("- {}{ROUTE}/a.csv -r {}", server.url, text(&stranger.ok("key show")["recipient"])),
    )
    .refused(1, "wrong key");
    assert!(names_in(&project.path("inbox")).is_empty() && project.files_with("ZQMARKER").is_empty());

    for content in ["first", "second"] {
        client.send("POST", &format!("{ROUTE}/a.csv?env=prod"), content).is(200);
    }
    assert_eq!(project.last_transfer()["to"]["sha256"], sha256(project.bytes("inbox/a.csv.age")));
    project.ok(&format!("token revoke {}", text(&project.ok("token list").as_array().unwrap().last().unwrap()["id"])));
    client.send("PUT", &format!("{ROUTE}/b.csv"), ORDERS).is(401);
}

fn an_inbox_refuses_past_its_size_and_its_rate(project: &Project) {
    let (server, token) = open(project, "max_size = '100 KiB'\nmax_per_minute = 2");
    assert_has(&status_of(begin(&server, &token, "announced.bin", "content-length: 5000000000")), "413");
    let mut endless = begin(&server, &token, "endless.bin", "transfer-encoding: chunked");
    endless.write_all(&[b"20000\r\n", &noise(0x20000)[..], b"\r\n"].concat()).unwrap();
    assert_has(&status_of(endless), "413");
    let url = format!("{}{ROUTE}", server.url);
    send(project.write("big.bin", noise(200_000)), &token, &format!("big.bin {url}"))
        .refused(1, "over the inbox's limit of 100.00 KiB");

    send(project, &token, &format!("- {url}/a.csv")).exited(0);
    assert_has(&status_of(begin(&server, &token, "b.csv", "content-length: 10")), "429");
    send(project, &token, &format!("- {url}/b.csv")).refused(1, "takes 2 files a minute; try again in");
    assert_eq!(names_in(&project.path("inbox")), ["a.csv.age"]);
}

#[test]
fn an_upload_is_encrypted_as_it_comes_and_one_that_breaks_off_leaves_nothing() {
    let project = Project::new();
    let (server, token) = open(&project, "");
    for framing in ["content-length: 9000000", "transfer-encoding: chunked"] {
        let mut socket = begin(&server, &token, "a.csv", framing);
        write!(socket, "{:x}\r\n{}\r\n", 400_000, "ZQMARKER".repeat(50_000)).unwrap();
        eventually("the first bytes", || {
            names_in(&project.path("inbox"))
                .pop()
                .filter(|name| project.bytes(&format!("inbox/{name}")).len() > 200_000)
        });
        assert_eq!(project.files_with("ZQMARKER"), [""; 0]);
        drop(socket);
        let transfer = eventually("the failure", || {
            Some(project.last_transfer()).filter(|transfer| transfer["state"] != "running")
        });
        assert_has(text(&transfer["error"]), "broke off");
        assert!(names_in(&project.path("inbox")).is_empty());
    }
}
