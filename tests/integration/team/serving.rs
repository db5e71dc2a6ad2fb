//! TLS, and a reverse proxy with a base URL.

use super::{commit_all, settings};
use crate::support::assert_has;
use crate::support::browser::Browser;
use crate::support::file_servers::reverse_proxy;
use crate::support::process::free_port;
use crate::support::project::Project;
use crate::support::server::{PASSWORD, Server};

#[test]
fn it_speaks_https_with_a_certificate_of_its_own() {
    let project = Project::new();
    project.certify();
    project.call("serve --tls-cert server.crt --tls-key missing.key").refused(2, "cannot use missing.key");
    project.call("serve --tls-cert server.key --tls-key server.key").refused(2, "as a certificate");
    let server = Server::of(&project, "serve --tls-cert server.crt --tls-key server.key");
    server.add_user("viewer");
    let url = server.url.replace("https://127.0.0.1", "https://localhost");
    let answer = project.sh(&format!(
        "curl -si --noproxy '*' --cacert server.crt -d name=viewer --data-urlencode 'password={PASSWORD}' {url}/sign-in"
    ));
    assert_has(&answer, "303");
    assert_has(&answer, "; Secure");
}

#[test]
#[cfg_attr(
    not(all(has_browser, has_file_servers)),
    ignore = "needs BACKROOM_TEST_WEBDRIVER and BACKROOM_TEST_FILE_SERVERS"
)]
fn behind_nginx_every_address_is_under_the_base_url() {
    // With a slash at its end, nginx takes the base off the path.
    for end in ["", "/"] {
        let (project, port) = (Project::new(), free_port());
        let base = format!("http://127.0.0.1:{port}/etl/backroom");
        project.shell("job", "description = ' href=\"/text\"'", "echo done");
        settings(&project, &format!("url = '{base}/'"));
        commit_all(&project);
        let server = Server::start(&project);
        assert!(server.link.as_ref().unwrap().starts_with(&format!("{base}/welcome/")));
        server.add_user("developer");
        let _proxy = reverse_proxy(port, &format!("location /etl/backroom/ {{ proxy_pass {}{end}; }}", server.url));
        let browser = Browser::open();
        browser.visit(&format!("{base}/jobs/job"));
        browser.type_into("[name=name]", "developer");
        browser.type_into("[name=password]", &format!("{PASSWORD}\n"));
        browser.wait_for(".lead", "href=\"/text\"");
        browser.click("#edit");
        browser.type_into("[name='key.owner']", "Finance\n");
        browser.click("#home");
        browser.click("a.primary");
        browser.click("button.primary");
        browser.wait_for("h1", "succeeded");
        let outside =
            format!("return [...document.links].map(link => link.href).filter(href => !href.startsWith('{base}'))");
        assert_eq!((browser.evaluate(&outside), browser.complaints()), (serde_json::json!([]), serde_json::json!([])));
        assert_has(&project.read("jobs/job.toml"), "Finance");
    }
}
