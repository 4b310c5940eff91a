//! Dialogs that exist only on the screen: trust, loop detection, quota and the like.

use std::time::Duration;

use anyhow::{Context, Result};
use beckon_web::ws_types::{Answer, Key, Outcome, PromptContent, PromptOption};
use tokio::time::{Instant, sleep_until};

use super::{Reporter, screen::squeeze};
use crate::{
    Committed, Launch, Link, Prepared, RequestKey, Resolution,
    tmux::{Guard, Pane, Screen},
};

const KEY_PREFIX: &str = "screen:";

/// After this many, the user is asked.
const MAX_TRIES: u32 = 3;

/// A dialog ignores keys for a moment after it opens.
const WARM_UP: Duration = Duration::from_millis(600);

/// How long a dialog may take to close after its key, before the answer is in doubt.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(8);

/// An agent that restarts after its trust dialog can uncover that dialog's text until it has drawn again.
const RESTART_TIMEOUT: Duration = Duration::from_secs(5);

/// A dialog as an adapter read it from the screen.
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
    /// For what may be only a frame on the way to another: how long it must stay before it counts.
    pub must_stay: Option<Duration>,
}

/// What chooses an option of a dialog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stroke {
    Key(Key),
    /// Move the cursor to this row and press Enter.
    Row(usize),
}

/// Whether a dialog goes to the user, or Beckon answers it.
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
pub enum DialogOnScreen {
    Shown(Box<Dialog>),
    /// The screen is something else that the adapter knows.
    Absent,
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
            must_stay: None,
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
    /// The requests whose key went in with no effect seen.
    in_doubt: Vec<RequestKey>,
    open: Option<Open>,
    /// The identity of the last trust dialog that was seen.
    last_trust: Option<String>,
    /// How often in a row it has tried to deal with one unasked.
    tries: u32,
}

#[derive(Clone)]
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
        let in_doubt = link
            .recovery
            .in_doubt
            .iter()
            .map(|(key, _)| key.clone())
            .collect();
        Self {
            in_doubt,
            pane: link.pane.clone(),
            launch: link.launch.clone(),
            remembered,
            open: None,
            last_trust: None,
            tries: 0,
        }
    }

    pub fn owns(key: &RequestKey) -> bool {
        key.0.starts_with(KEY_PREFIX)
    }

    /// Opens and closes prompts to match the screen. `read` must give `sight` for the same screen.
    pub async fn observe(
        &mut self,
        on_screen: DialogOnScreen,
        report: &Reporter,
        read: impl Fn(&str) -> DialogOnScreen + Send + Sync,
    ) -> Result<()> {
        let dialog = match on_screen {
            DialogOnScreen::Shown(dialog) => Some(dialog),
            DialogOnScreen::Absent => None,
            DialogOnScreen::Unclear => return Ok(()),
        };
        let identity = dialog.as_deref().map(Dialog::identity);
        if let Some(gone) = self
            .open
            .take_if(|open| Some(&open.identity) != identity.as_ref())
        {
            let resolution = if self.in_doubt.contains(&gone.key) {
                Resolution::UNCONFIRMED
            } else {
                Resolution::in_terminal(Outcome::Unknown)
            };
            report.resolve(&gone.key, resolution);
        }
        let remembered = std::mem::take(&mut self.remembered);
        let (Some(mut dialog), Some(identity), None) = (dialog, identity, &self.open) else {
            return Ok(());
        };
        if self.passes(&dialog, &identity, &read).await? {
            return Ok(());
        }
        if dialog.handling == Handling::Trust {
            self.last_trust = Some(identity.clone());
        }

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
            let taken = match self.find_key(&open, option, &read).await {
                Ok(Some((guard, key))) => {
                    self.press_key(guard, key, &open, &read).await == Committed::Taken
                }
                _ => false,
            };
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

    /// Whether a dialog that may be no real question goes by itself.
    async fn passes(
        &self,
        dialog: &Dialog,
        identity: &str,
        read: &(impl Fn(&str) -> DialogOnScreen + Sync),
    ) -> Result<bool> {
        let is_trust_again = self.last_trust.as_deref() == Some(identity);
        let Some(limit) = is_trust_again
            .then_some(RESTART_TIMEOUT)
            .or(dialog.must_stay)
        else {
            return Ok(false);
        };
        let has_gone = |screen: &Screen| match read(&screen.text) {
            DialogOnScreen::Shown(now) if now.identity() == identity => None,
            _ => Some(()),
        };
        Ok(self.pane.wait_for(limit, has_gone).await?.is_some())
    }

    /// Gets an option ready to be chosen. Text alone chooses Deny, and the caller sends the text on.
    pub async fn prepare<'a>(
        &'a mut self,
        key: &RequestKey,
        answer: &Answer,
        read: impl Fn(&str) -> DialogOnScreen + Send + Sync + 'a,
    ) -> Result<Prepared<'a>> {
        let Some(open) = self.open.clone().filter(|open| open.key == *key) else {
            return Ok(Prepared::gone(Resolution::UNKNOWN));
        };
        let option = answer
            .selected_option
            .as_deref()
            .unwrap_or(PromptOption::DENY);
        let Some((guard, stroke)) = self.find_key(&open, option, &read).await? else {
            self.open = None;
            return Ok(Prepared::gone(Resolution::in_terminal(Outcome::Unknown)));
        };
        Ok(Prepared::new(async move {
            let committed = self.press_key(guard, stroke, &open, &read).await;
            match committed {
                Committed::InDoubt(_) => self.in_doubt.push(open.key),
                Committed::Taken | Committed::Gone(_) => self.open = None,
            }
            committed
        }))
    }

    /// Locks the terminal, and gives the one key that now chooses the option. `None` if the dialog has gone.
    async fn find_key(
        &self,
        open: &Open,
        option: &str,
        read: &(impl Fn(&str) -> DialogOnScreen + Sync),
    ) -> Result<Option<(Guard, Key)>> {
        sleep_until(open.since + WARM_UP).await;
        let clear =
            |screen: &Screen| Some(read(&screen.text)).filter(|it| *it != DialogOnScreen::Unclear);
        let (mut guard, on_screen) = self
            .pane
            .guard(clear)
            .await?
            .context("the terminal shows something else")?;
        let Some(dialog) = open.dialog_in(on_screen) else {
            return Ok(None);
        };
        let (_, stroke) = dialog
            .strokes
            .iter()
            .find(|(value, _)| value == option)
            .context("the terminal's dialog does not show that option")?;
        let key = match *stroke {
            Stroke::Key(key) => key,
            Stroke::Row(row) => {
                let cursor = |screen: &str| Some(open.dialog_in(read(screen))?.cursor);
                guard.move_to(row, cursor).await?;
                Key::Enter
            }
        };
        Ok(Some((guard, key)))
    }

    /// Presses the key that decides, and watches for the dialog to close.
    async fn press_key(
        &self,
        mut guard: Guard,
        key: Key,
        open: &Open,
        read: &(impl Fn(&str) -> DialogOnScreen + Sync),
    ) -> Committed {
        let has_closed =
            |screen: &Screen| open.dialog_in(read(&screen.text)).is_none().then_some(());
        let closed = async {
            guard.press(key).await?;
            guard.wait_for(CLOSE_TIMEOUT, has_closed).await
        };
        match closed.await {
            Ok(Some(())) => Committed::Taken,
            Ok(None) => Committed::InDoubt("The terminal still shows the dialog.".into()),
            // Declining some dialogs ends the agent.
            Err(_) if self.pane.has_exited().await => Committed::Taken,
            Err(error) => Committed::InDoubt(format!("{error:#}")),
        }
    }
}

impl Open {
    /// This same dialog, if a screen still shows it.
    fn dialog_in(&self, on_screen: DialogOnScreen) -> Option<Box<Dialog>> {
        match on_screen {
            DialogOnScreen::Shown(dialog) if dialog.identity() == self.identity => Some(dialog),
            _ => None,
        }
    }
}
