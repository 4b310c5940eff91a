//! What differs between the three browser engines: their drivers, and how those are asked for a browser.

use std::{net::TcpListener, path::Path, process::Stdio};

use fantoccini::wd::Capabilities;
use rustix::process::geteuid;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::until;

/// The flags that the wasm tests use too.
const CHROMIUM_SETTINGS: &str = include_str!("../../../../webdriver.json");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// The only one that can pass for a phone, and that [`super::Page::cdp`] works with.
    Chromium,
    Firefox,
    WebKit,
}

impl Engine {
    /// Starts the driver in a process group of its own, with `home` for all its files. Gives its port.
    pub(super) async fn start_driver(self, home: &Path) -> (Child, u16) {
        let spawn = |program: &str, args: &[&str]| {
            let folders = ["HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"];
            Command::new(program)
                .args(args)
                .envs(folders.map(|name| (name, home)))
                // It needs namespaces that a container, or the tests' own, may not allow.
                .env("WEBKIT_DISABLE_SANDBOX_THIS_IS_DANGEROUS", "1")
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .process_group(0)
                .kill_on_drop(true)
                .spawn()
                .unwrap_or_else(|error| panic!("browser tests need {program} on PATH: {error}"))
        };
        match self {
            Self::Chromium => {
                let driver = spawn("chromedriver", &["--port=0"]);
                with_announced_port(driver, "started successfully on port ").await
            }
            Self::Firefox => {
                let driver = spawn("geckodriver", &["--port=0", "--websocket-port=0"]);
                with_announced_port(driver, "Listening on 127.0.0.1:").await
            }
            Self::WebKit => {
                let free = TcpListener::bind("127.0.0.1:0")
                    .unwrap()
                    .local_addr()
                    .unwrap();
                let port = format!("--port={}", free.port());
                let screen = "--server-args=-screen 0 1400x1000x24";
                let driver = spawn("xvfb-run", &["-a", screen, "WebKitWebDriver", &port]);
                until("WebKit's driver listens", || {
                    std::net::TcpStream::connect(free).is_ok()
                })
                .await;
                (driver, free.port())
            }
        }
    }

    pub(super) fn capabilities(self) -> Capabilities {
        let mut settings = match self {
            Self::Chromium => chromium_settings(),
            Self::Firefox => {
                let binary = which::which("firefox-esr").expect("browser tests need firefox-esr");
                json!({"moz:firefoxOptions": {"binary": binary, "args": ["-headless"]}})
            }
            // The driver's own default is Debian's MiniBrowser, with `--automation`.
            Self::WebKit => json!({}),
        };
        settings["timeouts"] = json!({"script": 90_000});
        serde_json::from_value(settings).unwrap()
    }
}

async fn with_announced_port(mut driver: Child, words: &str) -> (Child, u16) {
    let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines();
    while let Some(line) = lines.next_line().await.unwrap() {
        if let Some((_, port)) = line.split_once(words) {
            tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
            return (driver, port.trim_end_matches('.').parse().unwrap());
        }
    }
    panic!("the browser's driver exited before it listened");
}

fn chromium_settings() -> Value {
    let mut settings: Value = serde_json::from_str(CHROMIUM_SETTINGS).unwrap();
    let flags = settings["goog:chromeOptions"]["args"]
        .as_array_mut()
        .unwrap();
    let more = [
        "--disable-dev-shm-usage",
        // The tests make their own certificates.
        "--ignore-certificate-errors",
        "--host-resolver-rules=MAP lan.test 127.0.0.1",
        "--window-size=1400,1000",
    ];
    flags.extend(more.map(Value::from));
    // Chromium refuses to start as root with its sandbox on.
    if geteuid().is_root() {
        flags.push("--no-sandbox".into());
    }
    settings["goog:loggingPrefs"] = json!({"browser": "ALL"});
    settings
}
