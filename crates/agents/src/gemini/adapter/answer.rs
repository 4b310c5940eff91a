//! Answering a request, and finding out what became of an answer in doubt.

use std::time::Duration;

use anyhow::{Result, bail};
use beckon_web::ws_types::{Answer, Outcome, PromptContent};
use tokio::time::Instant;

use super::{GeminiAdapter, dialog_on_screen};
use crate::{
    Committed, Decider, Delivery, Event, Prepared, Recovery, RequestKey, Resolution,
    gemini::{
        keys::{BoundKeys, DecidingKey},
        matching::{self, Match},
        requests::Sent,
        screen::{CallDialog, Kind, ScreenView, calls_after},
        tool::ToolCall,
    },
    support::{Dialogs, prompts::follow_up},
};

/// How long a dialog may take to close after its key, before the answer is in doubt.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(8);

/// Shorter than the lock on the terminal lasts.
const LOCK_RENEWAL: Duration = Duration::from_secs(1);

/// How long a dialog must outlive the reading of its key, before it is tried for whether the key was lost.
const PROBE_DELAY: Duration = Duration::from_secs(2);

/// The one test of whether an answer in doubt was lost. See [`BoundKeys::still_takes_keys`].
#[derive(Default)]
pub enum Probe {
    #[default]
    NotNeeded,
    /// The agent has yet to read its input. Nothing announces that it has, so it is looked at again then.
    Unread(Instant),
    Due(Instant),
    Inconclusive,
}

impl Probe {
    pub fn deadline(&self) -> Option<Instant> {
        match self {
            Self::Unread(at) | Self::Due(at) => Some(*at),
            Self::NotNeeded | Self::Inconclusive => None,
        }
    }
}

/// The message that carries a denial's reason.
fn reason(content: &PromptContent, answer: &Answer) -> Option<String> {
    match follow_up(content, answer)? {
        Event::FollowUp(text) => Some(text),
        _ => None,
    }
}

/// The answers to tool calls that an earlier link left in doubt.
pub fn in_doubt(recovery: &Recovery) -> Vec<(String, Sent)> {
    let sent = |(key, answer): &(RequestKey, Answer)| {
        let content = recovery.open.iter().find(|(open, _)| open == key);
        // A plan's feedback went in with the answer.
        let follow_up = content
            .filter(|(_, content)| content.tool_name.is_some())
            .and_then(|(_, content)| reason(content, answer));
        let answer = answer.clone();
        (key.0.clone(), Sent { answer, follow_up })
    };
    let answers = recovery.in_doubt.iter();
    let to_calls = answers.filter(|(key, _)| !Dialogs::owns(key));
    to_calls.map(sent).collect()
}

impl GeminiAdapter {
    pub(super) async fn prepare_screen_only<'a>(
        &'a mut self,
        key: &RequestKey,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Prepared<'a>> {
        let follow_up = follow_up(content, answer);
        let report = &self.report;
        let prepared = self.dialogs.prepare(key, answer, dialog_on_screen).await?;
        Ok(prepared.inspect(move |committed| {
            if *committed == Committed::Taken {
                report.send_all(follow_up);
            }
        }))
    }

    /// Locks the terminal, and goes on only if its dialog can be no other call's than this one.
    pub(super) async fn prepare_call<'a>(
        &'a mut self,
        id: &str,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Prepared<'a>> {
        if self.requests.open_in_doubt() == Some(id) {
            bail!("an earlier answer may still arrive");
        }
        let (mut keyboard, view) = BoundKeys::lock(&self.pane, &self.bindings).await?;
        self.read_chat();
        self.follow_calls(&view);
        if self.requests.open_call() != Some(id) {
            let unknown = Resolution::in_terminal(Outcome::Unknown);
            return Ok(Prepared::gone(self.ending_of(id).unwrap_or(unknown)));
        }
        let ScreenView::Call(dialog) = view else {
            bail!("the terminal shows something else");
        };
        let call = match self.find_call(&dialog) {
            Match::One(call) => call.clone(),
            Match::None => bail!("the terminal shows another dialog"),
            Match::Several => bail!("the terminal's dialog fits two requests, so answer it there"),
        };
        let key = keyboard.stage(&dialog, &call, content, answer).await?;
        let has_text_field = dialog.kind != Kind::Confirmation && !dialog.is_spoken;
        let sent = Sent {
            answer: answer.clone(),
            follow_up: reason(content, answer).filter(|_| !has_text_field),
        };
        Ok(Prepared::new(async move {
            self.requests.send(&call.id, sent);
            let committed = self.commit(keyboard, &key, &dialog, &call).await;
            self.remember();
            committed.unwrap_or_else(|error| Committed::InDoubt(format!("{error:#}")))
        }))
    }

    /// Presses the key, and keeps the terminal locked until the call ends or its dialog goes.
    async fn commit(
        &mut self,
        mut keyboard: BoundKeys,
        key: &DecidingKey,
        dialog: &CallDialog,
        call: &ToolCall,
    ) -> Result<Committed> {
        keyboard.decide(key).await?;
        let has_closed = |this: &Self, view: &ScreenView| {
            let is_gone = match view {
                ScreenView::Call(now) => {
                    let has_moved_on = calls_after(now.counter()) != calls_after(dialog.counter());
                    has_moved_on || !matching::fits(now, call, this.cwd())
                }
                ScreenView::Composer(composer) => composer.rules_out_dialog(),
                ScreenView::Dialog(_) => true,
                ScreenView::Blank | ScreenView::Unknown => false,
            };
            let has_ended = this.ending_of(&call.id).is_some();
            (has_ended || (is_gone && !this.pane.has_unread_input())).then_some(())
        };
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        while self.follow(LOCK_RENEWAL, has_closed).await?.is_none() {
            if Instant::now() >= deadline {
                let seen = if self.pane.has_unread_input() {
                    "Gemini CLI has not read the key."
                } else {
                    "Gemini CLI still shows the dialog."
                };
                return Ok(Committed::InDoubt(seen.into()));
            }
            keyboard.keep_locked().await?;
        }
        Ok(match self.ending_of(&call.id) {
            Some(resolution) if resolution.by == Decider::Beckon => Committed::Taken,
            Some(resolution) => Committed::Gone(resolution),
            None => {
                self.report.send_all(self.requests.confirm(&call.id));
                Committed::Taken
            }
        })
    }

    fn ending_of(&self, id: &str) -> Option<Resolution> {
        self.endings.get(id).copied()
    }

    /// Reopens a confirmation whose answer was never written, or that Gemini CLI read and dropped.
    pub(super) async fn look_for_lost_answer(&mut self, view: &ScreenView) -> Result<()> {
        let Some(id) = self.requests.open_in_doubt().map(str::to_owned) else {
            self.probe = Probe::NotNeeded;
            return Ok(());
        };
        let later = Instant::now() + PROBE_DELAY;
        match self.probe {
            Probe::Inconclusive => {}
            _ if self.confirmation_of(&id, view).is_none() => self.probe = Probe::NotNeeded,
            _ if self.pane.has_unread_input() => self.probe = Probe::Unread(later),
            Probe::NotNeeded | Probe::Unread(_) => self.probe = Probe::Due(later),
            Probe::Due(at) if at > Instant::now() => {}
            Probe::Due(_) => {
                self.probe = Probe::Inconclusive;
                self.run_probe(id).await?;
            }
        }
        Ok(())
    }

    async fn run_probe(&mut self, id: String) -> Result<()> {
        let (mut keyboard, view) = BoundKeys::lock(&self.pane, &self.bindings).await?;
        let Some(dialog) = self.confirmation_of(&id, &view) else {
            return Ok(());
        };
        if !keyboard.still_takes_keys(dialog).await? {
            return Ok(());
        }
        self.read_chat();
        if self.requests.open_in_doubt() == Some(&id) {
            self.requests.retract(&id);
            self.probe = Probe::NotNeeded;
            self.report.send(Event::Delivery {
                key: RequestKey(id),
                delivery: Delivery::Failed("Gemini CLI never took the answer".into()),
            });
        }
        Ok(())
    }

    fn confirmation_of<'a>(&self, id: &str, view: &'a ScreenView) -> Option<&'a CallDialog> {
        let ScreenView::Call(dialog) = view else {
            return None;
        };
        let is_its = matches!(self.find_call(dialog), Match::One(call) if call.id == id);
        (is_its && dialog.kind == Kind::Confirmation).then_some(dialog)
    }
}
