//! Chromium, through WebDriver.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::client::Client;
use super::process::eventually;
use super::project::text;
use super::server::{PASSWORD, Server};

const QUIET: [&str; 7] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

pub struct Browser {
    driver: Client,
    session: String,
}

impl Browser {
    pub fn open() -> Self {
        let driver = Client::new(&std::env::var("BACKROOM_TEST_WEBDRIVER").unwrap());
        // Chromium has no sandbox for root.
        let flags: Vec<&str> =
            QUIET.into_iter().chain(nix::unistd::Uid::effective().is_root().then_some("--no-sandbox")).collect();
        let wanted = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let made =
            driver.send_json("POST", "/session", &json!({ "capabilities": { "alwaysMatch": wanted } })).is(200).json();
        let browser = Self { session: format!("/session/{}", text(&made["value"]["sessionId"])), driver };
        browser.ask("/timeouts", json!({ "implicit": 30_000 }));
        browser.resize(1280);
        browser
    }

    /// As a new user who is named after the role, from wherever this address leads them to sign in.
    pub fn signed_in(server: &Server<'_>, role: &str, url: &str) -> Self {
        let browser = Self::open();
        server.add_user(role);
        browser.visit(url);
        browser.type_into("[name=name]", role);
        browser.type_into("[name=password]", &format!("{PASSWORD}\n"));
        browser.wait_for(".account", role);
        browser
    }

    /// `light` or `dark`.
    pub fn prefer(&self, scheme: &str) {
        let params = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.ask("/goog/cdp/execute", json!({ "cmd": "Emulation.setEmulatedMedia", "params": params }));
    }

    /// Into the folder `BACKROOM_TEST_SCREENSHOTS`, if there is one.
    pub fn photograph(&self, name: &str) {
        let Some(folder) = std::env::var_os("BACKROOM_TEST_SCREENSHOTS") else { return };
        let encoded = self.driver.get(&format!("{}/screenshot", self.session)).is(200).json();
        let file = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-") + ".png";
        std::fs::write(Path::new(&folder).join(file), BASE64_STANDARD.decode(text(&encoded["value"])).unwrap())
            .unwrap();
    }

    /// Each rule of axe-core that the page breaks seriously, with where.
    pub fn barriers(&self) -> Vec<String> {
        if self.evaluate("return typeof axe") != "object" {
            let packages = std::env::var("BACKROOM_TEST_NODE_PACKAGES").unwrap();
            self.evaluate(&std::fs::read_to_string(format!("{packages}/axe-core/axe.min.js")).unwrap());
        }
        let found = self.evaluate(
            "return axe.run({ resultTypes: ['violations'], preload: false }).then(found => found.violations
                .filter(rule => ['serious', 'critical'].includes(rule.impact))
                .map(rule => `${rule.id} at ${rule.nodes[0].html.slice(0, 120)}`))",
        );
        serde_json::from_value(found).unwrap()
    }

    pub fn resize(&self, width: u32) {
        let params = json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.ask("/goog/cdp/execute", json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": params }));
    }

    pub fn move_to(&self, zone: &str) {
        self.ask(
            "/goog/cdp/execute",
            json!({ "cmd": "Emulation.setTimezoneOverride", "params": { "timezoneId": zone } }),
        );
    }

    pub fn visit(&self, url: &str) {
        self.ask("/url", json!({ "url": url }));
    }

    /// Tries again if a live part of the page was replaced in between.
    pub fn click(&self, selector: &str) {
        eventually(selector, || {
            let path = format!("{}{}/click", self.session, self.element(selector));
            (self.driver.send_json("POST", &path, &json!({})).status == 200).then_some(())
        });
    }

    /// With the mouse.
    pub fn drag(&self, from: &str, to: &str) {
        let over = |selector| {
            let origin = self.ask("/element", json!({ "using": "css selector", "value": selector }));
            json!({ "type": "pointerMove", "origin": origin, "x": 0, "y": 0 })
        };
        let [down, up] = ["pointerDown", "pointerUp"].map(|kind| json!({ "type": kind, "button": 0 }));
        self.ask(
            "/actions",
            json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": [over(from), down, over(to), up] }] }),
        );
    }

    /// A line break presses Enter.
    pub fn type_into(&self, selector: &str, keys: &str) {
        self.ask(&format!("{}/value", self.element(selector)), json!({ "text": keys }));
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str, part: &str) {
        let script =
            format!("return [...document.querySelectorAll({selector:?})].map(found => found.innerText).join(' ')");
        eventually(&format!("`{part}` in {selector}"), || text(&self.evaluate(&script)).contains(part).then_some(()));
    }

    pub fn evaluate(&self, script: &str) -> Value {
        self.ask("/execute/sync", json!({ "script": script, "args": [] }))
    }

    /// Such as a file that did not load, or a breach of the content security policy.
    pub fn complaints(&self) -> Value {
        self.ask("/se/log", json!({ "type": "browser" }))
    }

    fn element(&self, selector: &str) -> String {
        let found = self.ask("/element", json!({ "using": "css selector", "value": selector }));
        format!("/element/{}", text(found.as_object().unwrap().values().next().unwrap()))
    }

    fn ask(&self, path: &str, body: Value) -> Value {
        self.driver.send_json("POST", &format!("{}{path}", self.session), &body).is(200).json()["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.driver.send("DELETE", &self.session, "");
    }
}
