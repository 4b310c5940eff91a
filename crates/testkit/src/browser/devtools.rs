//! What only Chromium's own protocol can do: devices, networks, slow processors and audits.

use std::path::{Path, PathBuf};

use axum::http::Method;
use fantoccini::{error::CmdError, wd::WebDriverCompatibleCommand};
use serde_json::{Value, json};
use url::Url;

use super::{Engine, Page};

#[derive(Clone, Copy, Debug)]
pub struct Screen {
    pub width: u32,
    pub height: u32,
    /// Device pixels to a CSS pixel.
    pub scale: u32,
    pub touch: bool,
    pub dark: bool,
}

pub const PHONE: Screen = Screen {
    width: 390,
    height: 844,
    scale: 1,
    touch: true,
    dark: false,
};
/// What a small iPhone leaves of its screen between the browser's bars.
pub const SMALL_PHONE: Screen = Screen {
    width: 375,
    height: 553,
    ..PHONE
};
pub const DESKTOP: Screen = Screen {
    width: 1280,
    height: 800,
    scale: 1,
    touch: false,
    dark: false,
};

impl Screen {
    pub const fn dark(self) -> Self {
        Self { dark: true, ..self }
    }
}

impl Page {
    /// Sends one command of the Chrome DevTools Protocol.
    pub async fn cdp(&self, method: &str, params: Value) -> Value {
        let reply = self
            .vendor("goog/cdp/execute", json!({"cmd": method, "params": params}))
            .await;
        reply.unwrap_or_else(|error| panic!("{method} failed: {error}"))
    }

    /// Other engines than Chromium only get a window of that width, as far as they allow it.
    pub async fn set_screen(
        &self,
        Screen {
            width,
            height,
            scale,
            touch,
            dark,
        }: Screen,
    ) {
        if self.engine() != Engine::Chromium {
            let resize = async |client: &fantoccini::Client| {
                client.set_window_size(width, height + 100).await
            };
            return self.drive(resize).await.unwrap();
        }
        let metrics =
            json!({"width": width, "height": height, "deviceScaleFactor": scale, "mobile": touch});
        self.cdp("Emulation.setDeviceMetricsOverride", metrics)
            .await;
        self.cdp(
            "Emulation.setTouchEmulationEnabled",
            json!({"enabled": touch}),
        )
        .await;
        let scheme =
            json!({"name": "prefers-color-scheme", "value": if dark { "dark" } else { "light" }});
        self.cdp("Emulation.setEmulatedMedia", json!({"features": [scheme]}))
            .await;
    }

    /// With `BECKON_SHOTS` set to a folder, saves the page there at three sizes, light and dark. It ends at `usual`.
    pub async fn record(&self, name: &str, usual: Screen) {
        let Some(folder) = std::env::var_os("BECKON_SHOTS").map(std::path::PathBuf::from) else {
            return;
        };
        std::fs::create_dir_all(&folder).unwrap();
        if self.engine() != Engine::Chromium {
            let file = format!("{name}-{:?}.png", self.engine());
            return self.screenshot(folder.join(file)).await;
        }
        for light in [SMALL_PHONE, PHONE, DESKTOP] {
            for (theme, screen) in [("light", light), ("dark", light.dark())] {
                self.set_screen(screen).await;
                let file = format!("{name}-{}-{theme}.png", screen.width);
                self.screenshot(folder.join(file)).await;
            }
        }
        self.set_screen(usual).await;
    }

    /// Fails requests to addresses that match any of these patterns, in which `*` is a wildcard.
    pub async fn block(&self, patterns: &[&str]) {
        self.cdp("Network.enable", json!({})).await;
        self.cdp("Network.setBlockedURLs", json!({"urls": patterns}))
            .await;
    }

    pub async fn slow_cpu(&self, times: u32) {
        self.cdp("Emulation.setCPUThrottlingRate", json!({"rate": times}))
            .await;
    }

    /// Runs an expression in the page's service worker.
    pub async fn eval_in_worker(&self, expression: &str) {
        let targets = self.cdp("Target.getTargets", json!({})).await;
        let worker = targets["targetInfos"]
            .as_array()
            .unwrap()
            .iter()
            .find(|target| target["type"] == "service_worker")
            .unwrap();
        let session = self
            .cdp(
                "Target.attachToTarget",
                json!({"targetId": worker["targetId"]}),
            )
            .await;
        let message =
            json!({"id": 1, "method": "Runtime.evaluate", "params": {"expression": expression}})
                .to_string();
        self.cdp(
            "Target.sendMessageToTarget",
            json!({"sessionId": session["sessionId"], "message": message}),
        )
        .await;
    }

    /// The errors in the console since the last call: panics, refused content and failed requests.
    pub async fn console_errors(&self) -> Vec<String> {
        let log = self
            .vendor("se/log", json!({"type": "browser"}))
            .await
            .unwrap_or_default();
        let errors = log
            .as_array()
            .into_iter()
            .flatten()
            .filter(|entry| entry["level"] == "SEVERE");
        errors
            .filter_map(|entry| entry["message"].as_str().map(str::to_owned))
            .collect()
    }

    /// Panics if axe-core finds anything serious or critical on the page as it is now.
    pub async fn assert_accessible(&self) {
        if self.eval("return !window.axe").await == true {
            let source = std::fs::read_to_string(axe_core())
                .expect("axe-core is not installed: run scripts/test");
            self.cdp("Runtime.evaluate", json!({"expression": source}))
                .await;
        }
        let audit = r#"
            // A fade can begin during the audit, and its passing colours are not the page's.
            const still = new CSSStyleSheet();
            still.replaceSync("*, ::before, ::after { transition: none !important; }");
            document.adoptedStyleSheets = [still];
            const ending = (animation) => animation.effect.getComputedTiming().endTime < 1000;
            await Promise.allSettled(document.getAnimations().filter(ending).map((animation) => animation.finished));
            const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
            document.adoptedStyleSheets = [];
            return violations
                .filter(({ impact }) => impact === "serious" || impact === "critical")
                .flatMap(({ id, nodes }) => nodes.map((node) => `${id} at ${node.target}: ${node.failureSummary}`));"#;
        let findings = self
            .eval(&format!("return (async () => {{ {audit} }})()"))
            .await;
        assert!(findings == json!([]), "axe-core found: {findings:#}");
    }

    async fn vendor(&self, path: &'static str, body: Value) -> Result<Value, CmdError> {
        self.drive(async |client| client.issue_cmd(Vendor { path, body }).await)
            .await
    }
}

fn axe_core() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../.tools/checks/node_modules/axe-core/axe.min.js")
}

/// A command that chromedriver adds to WebDriver's.
#[derive(Debug)]
struct Vendor {
    path: &'static str,
    body: Value,
}

impl WebDriverCompatibleCommand for Vendor {
    fn endpoint(&self, base: &Url, session: Option<&str>) -> Result<Url, url::ParseError> {
        base.join(&format!(
            "session/{}/{}",
            session.unwrap_or_default(),
            self.path
        ))
    }

    fn method_and_body(&self, _: &Url) -> (Method, Option<String>) {
        (Method::POST, Some(self.body.to_string()))
    }
}
