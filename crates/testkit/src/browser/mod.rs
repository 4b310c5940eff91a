//! Real Chromium, driven through chromedriver.
//!
//! A [`Browser`] is one device, and each [`Page`] is one of its tabs. Every method waits for what it needs, and
//! panics with the page's text, its console and the path of a screenshot if that never comes.

mod devtools;
mod page;
mod target;

use std::{process::Stdio, sync::Arc};

use beckon_web::ws_types::access::CreatePairing;
use fantoccini::{Client, ClientBuilder, wd::WindowHandle};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    sync::Mutex,
};

pub use self::{
    devtools::{DESKTOP, PHONE, SMALL_PHONE, Screen},
    page::Page,
    target::{Target, button, css, field},
};
use crate::World;

/// Keys for [`Page::press`].
pub use fantoccini::key::Key as BrowserKey;

/// The flags that the wasm tests use too.
const SETTINGS: &str = include_str!("../../../../webdriver.json");

/// Inter, where it is installed, is nearer to a phone's font than a server's default is.
const FONTS: &str = r#"<fontconfig><alias binding="strong">
<family>sans-serif</family><prefer><family>Inter</family></prefer></alias></fontconfig>"#;

#[derive(Clone)]
pub struct Browser(Arc<Driver>);

struct Driver {
    client: Client,
    /// The window that WebDriver's commands go to, or none before the first page.
    current: Mutex<Option<WindowHandle>>,
    process: Child,
    _profile: TempDir,
}

impl Drop for Driver {
    fn drop(&mut self) {
        // chromedriver leads a group of its own, which holds Chromium's processes.
        if let Some(group) = self.process.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Browser {
    pub async fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        std::fs::create_dir(profile.path().join("fontconfig")).unwrap();
        std::fs::write(profile.path().join("fontconfig/fonts.conf"), FONTS).unwrap();
        let mut process = Command::new("chromedriver")
            .arg("--port=0")
            .envs(
                ["HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"]
                    .map(|name| (name, profile.path())),
            )
            .stdout(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .expect("browser tests need chromedriver on PATH");
        let address = format!("http://127.0.0.1:{}", announced_port(&mut process).await);
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let client = builder
            .capabilities(capabilities())
            .connect(&address)
            .await
            .expect("Chromium did not start");
        Self(Arc::new(Driver {
            client,
            current: Mutex::default(),
            process,
            _profile: profile,
        }))
    }

    /// Pairs this browser with the world's server, and shows the app.
    pub async fn pair(&self, world: &World, screen: Screen) -> Page {
        let page = self
            .visit(&world.call(&CreatePairing {}).await.url, screen)
            .await;
        page.until(
            "the page is paired",
            "return !location.hash && localStorage.length > 0",
        )
        .await;
        page
    }

    /// Opens an address in a new tab. Each tab has a window to itself, so all of them are visible.
    pub async fn visit(&self, url: &str, screen: Screen) -> Page {
        let client = &self.0.client;
        let mut current = self.0.current.lock().await;
        let window = match *current {
            Some(_) => client.new_window(false).await.unwrap().handle,
            None => current.insert(client.window().await.unwrap()).clone(),
        };
        drop(current);
        let page = Page::new(self.clone(), window);
        page.set_screen(screen).await;
        page.goto(url).await;
        page
    }
}

async fn announced_port(driver: &mut Child) -> u16 {
    let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines();
    while let Some(line) = lines.next_line().await.unwrap() {
        if let Some((_, port)) = line.split_once("started successfully on port ") {
            tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
            return port.trim_end_matches('.').parse().unwrap();
        }
    }
    panic!("chromedriver exited before it listened");
}

fn capabilities() -> fantoccini::wd::Capabilities {
    let mut settings: Value = serde_json::from_str(SETTINGS).unwrap();
    let flags = settings["goog:chromeOptions"]["args"]
        .as_array_mut()
        .unwrap();
    flags.extend(
        [
            "--disable-dev-shm-usage",
            "--host-resolver-rules=MAP lan.test 127.0.0.1",
            "--window-size=1400,1000",
        ]
        .map(Value::from),
    );
    // Chromium refuses to start as root with its sandbox on.
    if geteuid().is_root() {
        flags.push("--no-sandbox".into());
    }
    settings["goog:loggingPrefs"] = json!({"browser": "ALL"});
    settings["timeouts"] = json!({"script": 90_000});
    serde_json::from_value(settings).unwrap()
}
