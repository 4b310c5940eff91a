//! Dialogs that no adapter knows: their live copies, and the record of the keys that settle them.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail};
use beckon_agents::{Command, RequestKey, live::Settled};
use beckon_web::ws_types::{
    Actor, Answer, InteractivePrompt, Key, Outcome, PromptContent, PromptType, RequestId,
    ScreenMirror, SessionId, terminal::Keystroke,
};
use tokio::time::Instant;

use super::{Announcement, Hub, State, log};
use crate::{
    now,
    prompts::{Attempt, Phase, PromptRecord, PromptRecords},
};

/// A dialog that goes this soon after a key was settled by it.
const KEY_EFFECT: Duration = Duration::from_secs(3);

/// A key that was sent with `SCREEN_KEY`, and the dialog that it may settle.
pub struct ScreenKey {
    settled: Settled,
    by: Actor,
    at: Instant,
}

fn content_of(screen: ScreenMirror) -> PromptContent {
    PromptContent {
        prompt_type: PromptType::Screen,
        title: "The terminal shows a dialog".into(),
        screen: Some(screen),
        ..PromptContent::default()
    }
}

impl Hub {
    /// Presses a key in a mirrored dialog, if its screen is still at this revision.
    pub async fn press(
        &self,
        request: &RequestId,
        revision: u64,
        key: Key,
        by: Actor,
    ) -> Result<()> {
        let id = self.0.lock().note_key(request, key, by)?;
        let command = |ticket| Command::ScreenKey {
            ticket,
            revision,
            key,
        };
        let pressed = self.order(&id, command).await;
        if pressed.is_err() {
            self.0.lock().live(&id)?.last_screen_key = None;
        }
        pressed
    }

    /// Puts a dialog that someone settled in the live terminal into the ledger.
    pub fn record_keys(&self, session: &SessionId, settled: Settled, by: Actor) {
        self.0.lock().record_keys(session, settled, by);
    }

    /// The requests that a session has open, but for unknown dialogs.
    pub fn open_requests(&self, session: &SessionId) -> Vec<RequestId> {
        let state = self.0.lock();
        let open = state.open_prompts.of(session);
        open.map(|it| it.prompt.request_id.clone()).collect()
    }
}

impl State {
    /// Gives the session that shows this dialog.
    fn note_key(&mut self, request: &RequestId, key: Key, by: Actor) -> Result<SessionId> {
        for (id, live) in &mut self.sessions {
            let mirror = live.mirror.as_ref().filter(|it| it.request_id == *request);
            let Some(screen) = mirror.and_then(|it| it.content.screen.as_ref()) else {
                continue;
            };
            let settled = Settled {
                screen: screen.text.clone(),
                keys: Keystroke::from(key).label(),
            };
            let at = Instant::now();
            live.last_screen_key = Some(ScreenKey { settled, by, at });
            return Ok(id.clone());
        }
        bail!("that screen has closed, so the key was not sent")
    }

    fn record_keys(&mut self, session: &SessionId, settled: Settled, by: Actor) {
        let request_id: RequestId = uuid::Uuid::new_v4().to_string().into();
        let key = RequestKey(format!("keys:{request_id}"));
        let screen = ScreenMirror {
            text: settled.screen,
            ..ScreenMirror::default()
        };
        let attempt = Attempt {
            response_id: request_id.as_str().into(),
            by: by.clone(),
            answer: Answer::text(settled.keys),
            proof: None,
        };
        let prompt = InteractivePrompt {
            request_id,
            session_id: session.clone(),
            content: PromptContent {
                title: "A dialog in the terminal".into(),
                ..content_of(screen)
            },
            asked_at: now(),
            ..InteractivePrompt::default()
        };
        let record = PromptRecord {
            phase: Phase::Closed {
                outcome: Outcome::Answered,
                by,
                at: now(),
                attempt: Some(attempt),
            },
            ..PromptRecord::new(prompt, key)
        };
        log(self.db.save(&record));
        if let Some(decision) = record.decision() {
            self.close(decision);
        }
    }

    /// Shows, updates or closes the live copy of a dialog that no adapter knows. It is never stored.
    pub(super) fn mirror(&mut self, session: &SessionId, screen: Option<ScreenMirror>) {
        let Some(live) = self.sessions.get_mut(session) else {
            return;
        };
        let before = live.mirror.take();
        let Some(screen) = screen else {
            if let Some(gone) = before {
                tracing::info!("the unknown dialog has gone");
                let key = live.last_screen_key.take();
                self.dismiss(&gone, Outcome::Unknown, Actor::default());
                if let Some(key) = key.filter(|key| key.at.elapsed() < KEY_EFFECT) {
                    self.record_keys(session, key.settled, key.by);
                }
            }
            return;
        };
        let alerts = before.is_none() && !screen.quiet;
        let mut prompt = before.unwrap_or_else(|| {
            tracing::info!("the terminal shows an unknown dialog");
            InteractivePrompt {
                request_id: uuid::Uuid::new_v4().to_string().into(),
                session_id: session.clone(),
                asked_at: now(),
                ..InteractivePrompt::default()
            }
        });
        prompt.content = content_of(screen);
        live.mirror = Some(prompt.clone());
        if alerts {
            self.announce(Announcement::Opened(Arc::new(prompt.clone())));
        }
        self.show(prompt);
    }
}
