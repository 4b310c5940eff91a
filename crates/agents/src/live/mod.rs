//! A terminal that someone watches and types into from afar.

mod render;
mod targets;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use beckon_web::ws_types::{
    RequestId,
    terminal::{KeyTarget, Keystroke, TerminalScreen, Typed},
};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep, sleep_until, timeout_at},
};

use self::targets::{KeyRole, Observation, Targets};
use crate::{
    Agent, Env,
    support::mask_secrets,
    tmux::{Input, PaneViewer, pasteable},
};

/// A flood of output is captured at most this often.
const PACE: Duration = Duration::from_millis(50);
/// After a key, every change is captured at once for this long, and may be that key's doing.
const KEY_EFFECT: Duration = Duration::from_millis(400);
/// How long a dialog is given to echo a character, or to go after a key that decides it.
const REACTION_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a key waits for the agent to read the last, or for Beckon to finish typing.
const TURN_TIMEOUT: Duration = Duration::from_secs(3);
/// Neither of those is announced.
const TURN_POLL: Duration = Duration::from_millis(2);

/// A half-drawn frame looks like another dialog, so what does is captured again this often, after this long.
const MAX_REDRAWS: usize = 2;
const REDRAW: Duration = Duration::from_millis(25);

/// Gives the requests that a session has open.
pub type OpenRequests<'a> = &'a (dyn Fn() -> Vec<RequestId> + Sync);

/// A dialog that Beckon does not know, and the keys that ended it.
#[derive(Clone, Debug, PartialEq)]
pub struct Settled {
    /// With secrets masked.
    pub screen: String,
    /// In words. Text that was typed into a field is not spelt out.
    pub keys: String,
}

/// One terminal, shared by all who watch it.
pub struct LiveTerminal {
    viewer: PaneViewer,
    /// `None` for a shell, which has no dialogs.
    agent: Option<Arc<dyn Agent>>,
    /// For hiding its secrets.
    env: Env,
    state: Mutex<State>,
    /// Held while one caller's keys go in.
    turn: Mutex<()>,
}

struct State {
    targets: Targets,
    screen: TerminalScreen,
    captured_at: Instant,
    last_key_at: Option<Instant>,
    /// The keys that went to this target.
    keys: (KeyTarget, Vec<String>),
}

impl State {
    fn is_just_after_key(&self) -> bool {
        self.last_key_at.is_some_and(|at| at.elapsed() < KEY_EFFECT)
    }

    fn note_key(&mut self, target: KeyTarget, name: String) {
        const MAX_NOTED: usize = 100;
        if self.keys.0 != target {
            self.keys = (target, Vec::new());
        }
        let names = &mut self.keys.1;
        let repeats_text = name == TEXT && names.last() == Some(&name);
        if !repeats_text {
            names.push(name);
        }
        names.drain(..names.len().saturating_sub(MAX_NOTED));
    }
}

/// How typed text is named in the record of a dialog's keys.
const TEXT: &str = "text";

impl LiveTerminal {
    pub(crate) fn new(viewer: PaneViewer, agent: Option<Arc<dyn Agent>>, env: Env) -> Self {
        let state = State {
            targets: Targets::new(rand::random()),
            screen: TerminalScreen {
                revision: rand::random(),
                ..TerminalScreen::default()
            },
            captured_at: Instant::now(),
            last_key_at: None,
            keys: Default::default(),
        };
        Self {
            viewer,
            agent,
            env,
            state: Mutex::new(state),
            turn: Mutex::new(()),
        }
    }

    /// Whether the link to the terminal is lost, so that it must be joined again.
    pub fn is_closed(&self) -> bool {
        self.viewer.changes().has_changed().is_err()
    }

    /// Gives the terminal this size, as far as its program can bear it, unless another is attached.
    pub async fn fit(&self, (columns, rows): (u16, u16)) -> Result<()> {
        let (fewest_columns, fewest_rows) = match self.agent {
            Some(_) => crate::tmux::SMALLEST_SIZE,
            None => (20, 5),
        };
        let size = (
            columns.clamp(fewest_columns, 250),
            rows.clamp(fewest_rows, 100),
        );
        self.viewer.resize(size).await
    }

    /// Gives an agent its usual room back.
    pub async fn leave(&self) {
        if self.agent.is_some()
            && let Err(error) = self.viewer.undo_resize().await
        {
            tracing::debug!("cannot resize the pane: {error:#}");
        }
    }

    /// The screen, as soon as it is not at revision `after` or `limit` has passed.
    pub async fn screen(
        &self,
        after: Option<u32>,
        limit: Duration,
        requests: OpenRequests<'_>,
    ) -> Result<TerminalScreen> {
        let is_newer = |state: &State| Some(state.screen.revision) != after;
        self.look_until(limit, requests, is_newer).await?;
        Ok(self.state.lock().await.screen.clone())
    }

    /// Captures now and after each change, and returns whether `is_done` came to hold in time.
    async fn look_until(
        &self,
        limit: Duration,
        requests: OpenRequests<'_>,
        is_done: impl Fn(&State) -> bool,
    ) -> Result<bool> {
        let deadline = Instant::now() + limit;
        let mut changes = self.viewer.changes();
        loop {
            self.pace().await;
            changes.mark_unchanged();
            let mut state = self.state.lock().await;
            self.look(&mut state, requests).await?;
            if is_done(&state) {
                return Ok(true);
            }
            drop(state);
            if timeout_at(deadline, changes.changed()).await.is_err() || Instant::now() > deadline {
                return Ok(false);
            }
        }
    }

    async fn pace(&self) {
        let state = self.state.lock().await;
        let next = (!state.is_just_after_key()).then(|| state.captured_at + PACE);
        drop(state);
        if let Some(next) = next {
            sleep_until(next).await;
        }
    }

    async fn look(&self, state: &mut State, requests: OpenRequests<'_>) -> Result<()> {
        if !state.is_just_after_key() {
            state.targets.stop_expecting_movement();
        }
        let mut redraws = 0;
        let (screen, styled) = loop {
            let (screen, styled) = self.viewer.capture().await?;
            let mut targets = state.targets.clone();
            if let Some(agent) = &self.agent {
                targets.see(Observation {
                    shows_composer: agent.shows_composer(&screen),
                    prompt: agent.detect(&screen.text),
                    text: screen.text.clone(),
                    requests: requests(),
                });
            }
            if targets.current() == state.targets.current() || redraws == MAX_REDRAWS {
                state.targets = targets;
                break (screen, styled);
            }
            redraws += 1;
            sleep(REDRAW).await;
        };
        state.captured_at = Instant::now();
        let mut now = TerminalScreen {
            revision: state.screen.revision,
            target: state.targets.current(),
            columns: screen.size.0,
            lines: render::lines(&screen, &styled, &self.env),
        };
        if now != state.screen {
            now.revision = now.revision.wrapping_add(1);
            state.screen = now;
        }
        Ok(())
    }

    /// Types keys in order, until the terminal no longer has this target.
    pub async fn type_keys(
        &self,
        target: KeyTarget,
        keys: &[Keystroke],
        requests: OpenRequests<'_>,
    ) -> (Typed, Option<Settled>) {
        let _turn = self.turn.lock().await;
        let mut typed = Typed::default();
        let mut settled = None;
        for key in keys {
            let sent = match self.send(target, key, requests).await {
                Ok(sent) => sent,
                Err(error) => {
                    typed.refusal = Some(format!("{error:#}"));
                    break;
                }
            };
            typed.count += 1;
            if let Some((role, before)) = sent {
                settled = self.follow(target, key, role, before, requests).await;
            }
        }
        (typed, settled)
    }

    /// For a key that went into a dialog, gives what it is taken for and the dialog as it was.
    async fn send(
        &self,
        target: KeyTarget,
        key: &Keystroke,
        requests: OpenRequests<'_>,
    ) -> Result<Option<(KeyRole, Observation)>> {
        ensure!(
            self.agent.is_none() || !matches!(key, Keystroke::Control('z' | 'Z')),
            "Ctrl+Z would suspend the agent, with no shell to bring it back."
        );
        let deadline = Instant::now() + TURN_TIMEOUT;
        loop {
            // An agent would act on unread keys first, and this one would meet a screen that nobody has seen.
            let is_behind = self.agent.is_some() && self.viewer.has_unread_input();
            if !is_behind {
                let mut state = self.state.lock().await;
                if self.agent.is_some() {
                    self.look(&mut state, requests).await?;
                }
                ensure!(
                    state.targets.current() == target,
                    "The terminal shows something else now."
                );
                if self.viewer.type_as_person(input_of(key)).await? {
                    state.last_key_at = Some(Instant::now());
                    if target == KeyTarget::INPUT {
                        return Ok(None);
                    }
                    let role = state.targets.press(key);
                    return Ok(Some((role, state.targets.last_observation().clone())));
                }
            }
            match Instant::now() < deadline {
                true => sleep(TURN_POLL).await,
                false if is_behind => bail!("The agent is not reading its terminal."),
                false => bail!("Beckon is typing into this terminal."),
            }
        }
    }

    /// Waits for a dialog to react to a key, and ends its target if that may have answered it.
    async fn follow(
        &self,
        target: KeyTarget,
        key: &Keystroke,
        role: KeyRole,
        before: Observation,
        requests: OpenRequests<'_>,
    ) -> Option<Settled> {
        let has_reacted = |state: &State| match role {
            KeyRole::Moves => true,
            KeyRole::Types => !state.targets.awaits_echo(),
            KeyRole::Decides => state.targets.last_observation().differs_from(&before),
        };
        // A terminal that can no longer be read has gone, and its dialog with it.
        let has_gone = role != KeyRole::Moves
            && self
                .look_until(REACTION_TIMEOUT, requests, has_reacted)
                .await
                .is_err();
        let mut state = self.state.lock().await;
        let is_same_target = state.targets.current() == target && !has_gone;
        let is_text = is_same_target && role != KeyRole::Decides && !state.targets.awaits_echo();
        let is_written = matches!(key, Keystroke::Char(_) | Keystroke::Paste(_));
        let name = if is_text && is_written {
            TEXT.into()
        } else {
            key.label()
        };
        state.note_key(target, name);
        if is_text || role == KeyRole::Moves {
            return None;
        }
        let has_changed = has_gone || state.targets.last_observation().differs_from(&before);
        if is_same_target {
            state.targets.end_dialog();
            self.viewer.wake_watchers();
        }
        let is_unknown = before.prompt.is_none() && before.requests.is_empty();
        (has_changed && is_unknown).then(|| Settled {
            screen: mask_secrets(before.text.trim_matches('\n'), &self.env),
            keys: state.keys.1.join(", "),
        })
    }
}

fn input_of(key: &Keystroke) -> Input {
    let name = match key {
        Keystroke::Up => "Up",
        Keystroke::Down => "Down",
        Keystroke::Left => "Left",
        Keystroke::Right => "Right",
        Keystroke::Home => "Home",
        Keystroke::End => "End",
        Keystroke::PageUp => "PPage",
        Keystroke::PageDown => "NPage",
        Keystroke::Tab => "Tab",
        Keystroke::BackTab => "BTab",
        Keystroke::Backspace => "BSpace",
        Keystroke::Delete => "DC",
        Keystroke::Enter => "Enter",
        Keystroke::Escape => "Escape",
        Keystroke::Char(character) => return Input::Char(*character),
        Keystroke::Control(letter) => {
            return Input::Named(format!("C-{}", letter.to_ascii_lowercase()));
        }
        Keystroke::Paste(text) => return Input::Paste(pasteable(text)),
    };
    Input::Named(name.into())
}
