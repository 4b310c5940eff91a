//! Dialogs that exist only on the screen: trust, loop detection, quota and the like.

use std::time::Duration;

use anyhow::{Context, Result};
use beckon_web::ws_types::{Answer, Key, Outcome, PromptContent, PromptOption};
use tokio::time::{Instant, sleep_until};

use super::{Reporter, screen::squeeze};
use crate::{Delivery, Launch, Link, RequestKey, Resolution, tmux::Pane};

const KEY_PREFIX: &str = "screen:";

/// After this many, the user is asked.
const MAX_TRIES: u32 = 3;

/// A dialog ignores keys for a moment after it opens.
const WARM_UP: Duration = Duration::from_millis(600);

#[derive(Clone, Debug, PartialEq)]
pub struct Dialog {
    pub content: PromptContent,
    /// How each option is chosen, by its value.
    pub strokes: Vec<(String, Stroke)>,
    /// The highlighted row, from zero.
    pub cursor: usize,
    pub handling: Handling,
    /// Tells it from an earlier dialog that looked the same.
    pub occasion: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stroke {
    Key(Key),
    /// Move the cursor to this row and press Enter.
    Row(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    Ask,
    /// Allowed without asking if the session was started with `--trust`.
    Trust,
    /// It grants nothing, so during start-up its Deny is chosen without asking.
    Decline,
}

/// What a screen shows, as far as these dialogs go.
#[derive(Clone, Debug, PartialEq)]
pub enum Sight {
    Dialog(Box<Dialog>),
    /// Something else that the adapter knows.
    Other,
    /// Perhaps a half-drawn frame, which proves nothing.
    Unclear,
}

impl Dialog {
    /// `strokes` are in the order of the content's options.
    pub fn new(
        content: PromptContent,
        strokes: impl IntoIterator<Item = Stroke>,
        handling: Handling,
    ) -> Self {
        let strokes = content
            .options
            .iter()
            .map(|option| option.value.clone())
            .zip(strokes)
            .collect();
        Self {
            content,
            strokes,
            cursor: 0,
            handling,
            occasion: String::new(),
        }
    }

    /// The same however the dialog is wrapped, and wherever its cursor is.
    fn identity(&self) -> String {
        let PromptContent {
            title,
            description,
            tool_input,
            folder,
            ..
        } = &self.content;
        let input = tool_input
            .as_ref()
            .and_then(|input| input["command"].as_str())
            .unwrap_or_default();
        let folder = folder.as_ref().map_or("", |folder| &folder.requested);
        let text = squeeze(&[title, description, input, folder, &self.occasion].concat());
        hex::encode(&<sha2::Sha256 as sha2::Digest>::digest(text)[..8])
    }
}

/// The one such dialog that a session can have open.
pub struct Dialogs {
    pane: Pane,
    launch: Launch,
    /// The keys that were open before a restart.
    remembered: Vec<RequestKey>,
    open: Option<Open>,
    /// How often in a row it has tried to deal with one unasked.
    tries: u32,
}

struct Open {
    key: RequestKey,
    identity: String,
    since: Instant,
}

impl Dialogs {
    pub fn new(link: &Link) -> Self {
        let remembered = link
            .recovery
            .open
            .iter()
            .map(|(key, _)| key.clone())
            .collect();
        Self {
            pane: link.pane.clone(),
            launch: link.launch.clone(),
            remembered,
            open: None,
            tries: 0,
        }
    }

    pub fn owns(key: &RequestKey) -> bool {
        key.0.starts_with(KEY_PREFIX)
    }

    /// Opens and closes prompts to match the screen. `read` must give `sight` for the same screen.
    pub async fn observe(
        &mut self,
        sight: Sight,
        report: &Reporter,
        read: impl Fn(&str) -> Sight + Send + Sync,
    ) -> Result<()> {
        let dialog = match sight {
            Sight::Dialog(dialog) => Some(dialog),
            Sight::Other => None,
            Sight::Unclear => return Ok(()),
        };
        let identity = dialog.as_deref().map(Dialog::identity);
        if let Some(gone) = self
            .open
            .take_if(|open| Some(&open.identity) != identity.as_ref())
        {
            report.resolve(&gone.key, Resolution::in_terminal(Outcome::Unknown));
        }
        let remembered = std::mem::take(&mut self.remembered);
        let (Some(mut dialog), Some(identity), None) = (dialog, identity, &self.open) else {
            return Ok(());
        };

        let prefix = format!("{KEY_PREFIX}{identity}:");
        let key = remembered
            .into_iter()
            .find(|key| key.0.starts_with(&prefix));
        let key = key.unwrap_or_else(|| RequestKey(format!("{prefix}{:x}", rand::random::<u64>())));
        let open = Open {
            key,
            identity,
            since: Instant::now(),
        };
        let unasked = match dialog.handling {
            Handling::Trust if self.launch.trust => Some(PromptOption::ALLOW),
            Handling::Decline if report.is(crate::Activity::Starting) => Some(PromptOption::DENY),
            _ => None,
        };
        if let Some(option) = unasked.filter(|_| self.tries < MAX_TRIES) {
            let taken = matches!(self.choose(&open, option, &read).await, Ok(Delivery::Taken));
            self.tries = if taken { 0 } else { self.tries + 1 };
            return Ok(());
        }
        if let Some(folder) = &mut dialog.content.folder {
            folder.root = self.launch.cwd.display().to_string();
            if folder.requested.is_empty() {
                folder.requested.clone_from(&folder.root);
            }
        }
        report.ask(&open.key, dialog.content);
        self.open = Some(open);
        Ok(())
    }

    /// Chooses an option. Text alone chooses Deny, and the caller sends the text on.
    pub async fn answer(
        &mut self,
        key: &RequestKey,
        answer: &Answer,
        read: impl Fn(&str) -> Sight + Send + Sync,
    ) -> Result<Delivery> {
        let Some(open) = self.open.as_ref().filter(|open| open.key == *key) else {
            return Ok(Delivery::Gone(Resolution::UNKNOWN));
        };
        let delivery = self
            .choose(
                open,
                answer
                    .selected_option
                    .as_deref()
                    .unwrap_or(PromptOption::DENY),
                &read,
            )
            .await?;
        self.open = None;
        Ok(delivery)
    }

    async fn choose(
        &self,
        open: &Open,
        option: &str,
        read: &(impl Fn(&str) -> Sight + Sync),
    ) -> Result<Delivery> {
        let same = |screen: &str| match read(screen) {
            Sight::Dialog(dialog) if dialog.identity() == open.identity => Some(dialog),
            _ => None,
        };
        sleep_until(open.since + WARM_UP).await;
        let clear = |screen: &crate::tmux::Screen| {
            (read(&screen.text) != Sight::Unclear).then(|| same(&screen.text))
        };
        let (mut guard, dialog) = self
            .pane
            .guard(clear)
            .await?
            .context("the terminal shows something else")?;
        let Some(dialog) = dialog else {
            return Ok(Delivery::Gone(Resolution::in_terminal(Outcome::Unknown)));
        };
        let stroke = dialog.strokes.iter().find(|(value, _)| value == option);
        match stroke
            .context("the terminal's dialog does not show that option")?
            .1
        {
            Stroke::Key(key) => guard.press(key).await?,
            Stroke::Row(row) => {
                guard
                    .move_to(row, |screen| Some(same(screen)?.cursor))
                    .await?;
                guard.press(Key::Enter).await?;
            }
        }
        let closed = guard
            .wait_for(Duration::from_secs(8), |screen| {
                same(&screen.text).is_none().then_some(())
            })
            .await;
        // Declining some dialogs ends the agent, which is an error here.
        Ok(if matches!(closed, Ok(None)) {
            Delivery::Gone(Resolution::UNCONFIRMED)
        } else {
            Delivery::Taken
        })
    }
}
