//! Real browsers, driven through WebDriver.
//!
//! A [`Browser`] is one device, and each [`Page`] is one of its tabs. Every method waits for what it needs, and
//! panics with the page's text, its console and the path of a screenshot if that never comes.

mod devtools;
mod engine;
mod page;
mod target;

use std::sync::Arc;

use beckon_web::ws_types::{Rights, access::CreatePairing};
use fantoccini::{Client, ClientBuilder, wd::WindowHandle};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tokio::{process::Child, sync::Mutex};

pub use self::{
    devtools::{DESKTOP, PHONE, SMALL_PHONE, Screen},
    engine::Engine,
    page::Page,
    target::{Target, button, css, field},
};
use crate::World;

/// Keys for [`Page::press`].
pub use fantoccini::key::Key as BrowserKey;

/// Inter, where it is installed, is nearer to a phone's font than a server's default is.
const FONTS: &str = r#"<fontconfig><alias binding="strong">
<family>sans-serif</family><prefer><family>Inter</family></prefer></alias></fontconfig>"#;

#[derive(Clone)]
pub struct Browser(Arc<Driver>);

struct Driver {
    engine: Engine,
    client: Client,
    /// The window that WebDriver's commands go to, or none before the first page.
    current: Mutex<Option<WindowHandle>>,
    process: Child,
    _profile: TempDir,
}

impl Drop for Driver {
    fn drop(&mut self) {
        // The driver leads a group of its own, which holds the browser's processes.
        if let Some(group) = self.process.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Browser {
    /// Starts Chromium.
    pub async fn start() -> Self {
        Self::start_with(Engine::Chromium).await
    }

    pub async fn start_with(engine: Engine) -> Self {
        let profile = tempfile::tempdir().unwrap();
        std::fs::create_dir(profile.path().join("fontconfig")).unwrap();
        std::fs::write(profile.path().join("fontconfig/fonts.conf"), FONTS).unwrap();
        let (process, port) = engine.start_driver(profile.path()).await;
        let client = ClientBuilder::new(HttpConnector::new())
            .capabilities(engine.capabilities())
            .connect(&format!("http://127.0.0.1:{port}"))
            .await
            .unwrap_or_else(|error| panic!("{engine:?} did not start: {error}"));
        Self(Arc::new(Driver {
            engine,
            client,
            current: Mutex::default(),
            process,
            _profile: profile,
        }))
    }

    /// Pairs this browser with the world's server, and shows the app.
    pub async fn pair(&self, world: &World, screen: Screen) -> Page {
        self.pair_as(Rights::Full, world, screen).await
    }

    /// The same with these rights.
    pub async fn pair_as(&self, rights: Rights, world: &World, screen: Screen) -> Page {
        let link = world.call(&CreatePairing { rights }).await.url;
        let page = self.visit(&link, screen).await;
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
