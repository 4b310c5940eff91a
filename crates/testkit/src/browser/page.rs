//! One tab: what a user sees and does in it.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use fantoccini::{
    Client,
    actions::{InputSource, KeyAction, KeyActions},
    elements::Element,
    error::CmdError,
    wd::WindowHandle,
};
use serde_json::{Value, json};

use super::{
    Browser, BrowserKey, Engine,
    target::{FIND, Target, css},
};
use crate::WAIT_TIMEOUT;

const RETRY: Duration = Duration::from_millis(100);
const ELEMENT_KEY: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Page {
    browser: Browser,
    window: WindowHandle,
}

impl Page {
    pub(super) fn new(browser: Browser, window: WindowHandle) -> Self {
        Self { browser, window }
    }

    pub fn engine(&self) -> Engine {
        self.browser.0.engine
    }

    /// Runs WebDriver commands in this tab, and lets no other tab's in between.
    pub async fn drive<T>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, CmdError>,
    ) -> Result<T, CmdError> {
        let driver = &self.browser.0;
        let mut current = driver.current.lock().await;
        if current.as_ref() != Some(&self.window) {
            driver.client.switch_to_window(self.window.clone()).await?;
            *current = Some(self.window.clone());
        }
        work(&driver.client).await
    }

    pub async fn goto(&self, url: &str) {
        self.drive(async |client| client.goto(url).await)
            .await
            .unwrap();
    }

    /// Loads a path under the app's root, such as `s/ID`.
    pub async fn open(&self, path: &str) {
        let root = self.eval("return document.baseURI").await;
        self.goto(&format!("{}{path}", root.as_str().unwrap()))
            .await;
    }

    pub async fn reload(&self) {
        self.drive(async |client| client.refresh().await)
            .await
            .unwrap();
    }

    /// Runs the body of a function in the page. A promise that it returns is awaited.
    pub async fn eval(&self, script: &str) -> Value {
        self.eval_with(script, Vec::new()).await
    }

    pub async fn eval_with(&self, script: &str, arguments: Vec<Value>) -> Value {
        match self
            .drive(async |client| client.execute(script, arguments).await)
            .await
        {
            Ok(value) => value,
            Err(error) => self.fail(&format!("a script failed: {error}")).await,
        }
    }

    /// Waits until a script returns something other than `null` or `false`.
    pub async fn until(&self, what: &str, script: &str) -> Value {
        self.until_with(what, script, Vec::new()).await
    }

    async fn until_with(&self, what: &str, script: &str, arguments: Vec<Value>) -> Value {
        let met = |value: &Value| !matches!(value, Value::Null | Value::Bool(false));
        self.retry(what, async |client| {
            Ok(Some(client.execute(script, arguments.clone()).await?).filter(met))
        })
        .await
    }

    /// Waits for an element, and gives its text.
    pub async fn find(&self, target: impl Into<Target>) -> String {
        let target = target.into();
        let script = format!("{FIND} return found[0]?.innerText");
        let text = self
            .until_with(&format!("{target:?} shows"), &script, vec![json!(target)])
            .await;
        text.as_str().unwrap().to_owned()
    }

    /// Waits for some text anywhere on the page.
    pub async fn shows(&self, text: &str) {
        self.find(css("body").with_text(text)).await;
    }

    /// Waits until no such element is visible.
    pub async fn lacks(&self, target: impl Into<Target>) {
        let target = target.into();
        let script = format!("{FIND} return found.length === 0");
        self.until_with(&format!("{target:?} is gone"), &script, vec![json!(target)])
            .await;
    }

    /// The text of each such element, right now.
    pub async fn texts(&self, target: impl Into<Target>) -> Vec<String> {
        let script = format!("{FIND} return found.map((e) => e.innerText)");
        serde_json::from_value(self.eval_with(&script, vec![json!(target.into())]).await).unwrap()
    }

    /// Waits for an input, and gives its value.
    pub async fn value(&self, target: impl Into<Target>) -> String {
        let target = target.into();
        let script = format!("{FIND} return found[0]?.value");
        let value = self
            .until_with(&format!("{target:?} shows"), &script, vec![json!(target)])
            .await;
        value.as_str().unwrap().to_owned()
    }

    /// Clicks with the mouse, once the element is enabled, still and not covered.
    pub async fn click(&self, target: impl Into<Target>) {
        self.act("be clicked", target.into(), async |element| {
            element.click().await
        })
        .await;
    }

    /// Types key by key at the end of an input.
    pub async fn type_text(&self, target: impl Into<Target>, text: &str) {
        self.act("be typed in", target.into(), async |element| {
            // Only Chromium's driver takes a line end for Enter.
            element
                .send_keys(&text.replace('\n', &BrowserKey::Enter))
                .await
        })
        .await;
    }

    /// Replaces an input's text in one edit, as a paste or a phone's keyboard does.
    pub async fn fill(&self, target: impl Into<Target>, text: &str) {
        self.click(target).await;
        self.eval("document.activeElement.select()").await;
        self.cdp("Input.insertText", json!({"text": text})).await;
    }

    /// Picks a file for a file input, visible or not.
    pub async fn choose_file(&self, selector: &str, file: &Path) {
        self.retry(&format!("{selector} takes a file"), async |client| {
            let input = client.find(fantoccini::Locator::Css(selector)).await?;
            input.send_keys(file.to_str().unwrap()).await.map(Some)
        })
        .await;
    }

    /// Holds these keys down in order, then lets them go.
    pub async fn press<Key: Copy + Into<char>>(&self, chord: &[Key]) {
        let keys = || chord.iter().map(|&key| key.into());
        let strokes = keys()
            .map(|value| KeyAction::Down { value })
            .chain(keys().rev().map(|value| KeyAction::Up { value }));
        let actions = strokes.fold(KeyActions::new("keyboard".into()), InputSource::then);
        self.drive(async |client| client.perform_actions(actions).await)
            .await
            .unwrap();
    }

    /// Types each character into whatever has the focus.
    pub async fn press_keys(&self, text: &str) {
        let stroke = |value| [KeyAction::Down { value }, KeyAction::Up { value }];
        let strokes = text.chars().flat_map(stroke);
        let actions = strokes.fold(KeyActions::new("keyboard".into()), InputSource::then);
        self.drive(async |client| client.perform_actions(actions).await)
            .await
            .unwrap();
    }

    pub async fn screenshot(&self, file: impl AsRef<Path>) {
        let settle = "const ending = (animation) => animation.effect.getComputedTiming().endTime < Infinity;
            return Promise.allSettled(document.getAnimations().filter(ending).map((a) => a.finished)).then(() => true)";
        self.eval(settle).await;
        let picture = self.drive(async |client| client.screenshot().await).await;
        std::fs::write(file, picture.unwrap()).unwrap();
    }

    async fn act(
        &self,
        verb: &str,
        target: Target,
        action: impl AsyncFn(Element) -> Result<(), CmdError>,
    ) {
        let script = format!(
            r#"{FIND}
            const moving = (e) => document.getAnimations().some((a) =>
                a.playState === "running" && a.effect.getComputedTiming().endTime < 1000 && a.effect.target.contains(e));
            return found.find((e) => !e.matches(":disabled") && !e.closest("[inert], [aria-disabled=true]") && !moving(e))"#
        );
        self.retry(&format!("{target:?} can {verb}"), async |client| {
            let found = client.execute(&script, vec![json!(target)]).await?;
            let Some(id) = found[ELEMENT_KEY].as_str() else {
                return Ok(None);
            };
            let element = Element::from_element_id(client.clone(), id.to_owned().into());
            let acted = action(element).await;
            if acted.is_err() {
                // WebDriver stops scrolling at the edge, where a pinned bar may cover it.
                let centre = "arguments[0].scrollIntoView({ block: 'center' })";
                client.execute(centre, vec![found]).await?;
            }
            acted.map(Some)
        })
        .await;
    }

    /// An error is tried again too: the element may have been replaced or covered, or the page may be loading.
    async fn retry<T>(
        &self,
        what: &str,
        attempt: impl AsyncFn(&Client) -> Result<Option<T>, CmdError>,
    ) -> T {
        let started = Instant::now();
        loop {
            match self.drive(&attempt).await {
                Ok(Some(value)) => return value,
                last if started.elapsed() > WAIT_TIMEOUT => {
                    let cause = last
                        .err()
                        .map(|error| format!(": {error}"))
                        .unwrap_or_default();
                    return self
                        .fail(&format!("gave up waiting until {what}{cause}"))
                        .await;
                }
                _ => tokio::time::sleep(RETRY).await,
            }
        }
    }

    async fn fail<T>(&self, why: &str) -> T {
        let text = self
            .drive(async |client| {
                client
                    .execute("return document.body.innerText", Vec::new())
                    .await
            })
            .await;
        let text = text
            .ok()
            .and_then(|text| text.as_str().map(str::to_owned))
            .unwrap_or_default();
        let file =
            std::env::temp_dir().join(format!("beckon-failure-{}.png", uuid::Uuid::new_v4()));
        if let Ok(png) = self.drive(async |client| client.screenshot().await).await {
            std::fs::write(&file, png).unwrap();
        }
        let console = self.console_errors().await.join("\n");
        panic!(
            "{why}\n--- page ({})\n{text:.4000}\n--- console\n{console}",
            file.display()
        );
    }
}
