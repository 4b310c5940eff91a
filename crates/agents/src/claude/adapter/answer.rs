//! Delivers an answer: through the request's hook while that waits, and otherwise by keys.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result, bail};
use beckon_web::ws_types::{Answer, Effect, Key, Outcome, PromptContent};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::ClaudeAdapter;
use crate::{
    Committed, Decider, Prepared, Recovery, RequestKey, Resolution,
    claude::{
        hook::server::ReplyProgress,
        keys::{
            WARM_UP,
            bindings::{Bindings, ChatAction},
            dialog::DialogKeys,
        },
        prompts,
        requests::{AnswerRoute, EVIDENCE_DELAY, HOOK_DELAY, Owner, Request, Sent},
        screen::{self, ScreenView},
        status::State,
    },
    support,
    tmux::{Guard, Screen},
};

/// How long the agent may take to act on an answer, before that is in doubt.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(8);
/// How long the transcript gets to name the winner, when a person may have answered too.
const RACE_TIMEOUT: Duration = Duration::from_secs(3);

/// The request that is being answered. Evidence about it goes into the verdict, and is not reported apart.
pub(super) struct Answering {
    pub key: RequestKey,
    pub evidence: Option<Resolution>,
}

/// An answer that lacks only its last step.
enum Ready {
    Hook(HookReply),
    Keys(LastKey),
}

struct HookReply {
    hook_id: String,
    reply: Value,
    /// A person may have answered a moment ago, and a late reply is silently ignored.
    is_contested: bool,
    /// Keeps a person from answering meanwhile.
    lock: Option<Guard>,
}

struct LastKey {
    guard: Guard,
    key: Key,
    stashed_draft: bool,
    /// The dialog had no field for the reason, which then follows as a message.
    dropped_reason: bool,
}

/// The answers that were in doubt before a restart. `typed` says which of them went by keys.
pub(super) fn recover_sent(recovery: &Recovery, typed: &[RequestKey]) -> HashMap<RequestKey, Sent> {
    let mut sent = HashMap::new();
    for (key, answer) in &recovery.in_doubt {
        let route = if typed.contains(key) {
            AnswerRoute::Keys
        } else {
            AnswerRoute::Hook
        };
        let content = recovery.open.iter().find(|(open, _)| open == key);
        let outcome = content.map_or(Outcome::Unknown, |(_, it)| it.outcome_of(answer));
        sent.insert(key.clone(), Sent { route, outcome });
    }
    sent
}

impl ClaudeAdapter {
    pub(super) async fn prepare_answer<'a>(
        &'a mut self,
        key: &'a RequestKey,
        content: &'a PromptContent,
        answer: &'a Answer,
    ) -> Result<Prepared<'a>> {
        if self.requests.get(key).is_some() && self.requests.sent.contains_key(key) {
            bail!("an earlier answer is still on its way to Claude Code");
        }
        self.answering = Some(Answering {
            key: key.clone(),
            evidence: None,
        });
        let ready = self.get_ready(key, content, answer).await;
        let evidence = self.answering.take().and_then(|it| it.evidence);
        let ready = match ready {
            Ok(Some(ready)) if evidence.is_none() => ready,
            Err(error) if evidence.is_none() => return Err(error),
            _ => return Ok(Prepared::gone(beaten(evidence))),
        };
        // Stored before the key is pressed, so that a later server knows which way the answer went.
        self.sources.memo.typed.retain(|typed| typed != key);
        if matches!(ready, Ready::Keys(_)) {
            self.sources.memo.typed.push(key.clone());
        }
        self.remember();
        Ok(Prepared::new(self.commit(key, content, answer, ready)))
    }

    /// `None` if the request has closed.
    async fn get_ready(
        &mut self,
        key: &RequestKey,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Option<Ready>> {
        // After a restart the hook takes a moment to connect again, and a released one to give way to its dialog.
        let is_reachable = |this: &Self, screen: &Screen| {
            let request = this.requests.get(key);
            request.is_none_or(|it| this.is_hooked(it) || this.is_shown(it, screen))
        };
        self.follow(HOOK_DELAY, is_reachable).await?;
        let lock = self.pane.exclude_person().await?;
        let screen = self.pane.capture().await?;
        self.catch_up();
        let Some(request) = self.requests.get(key) else {
            return Ok(None);
        };
        if let Some(hook_id) = request.hook_id()
            && self.is_hooked(request)
            && hook_can_give(request, content, answer)
        {
            let may_have_answered = screen.typing() && !self.is_shown(request, &screen);
            return Ok(Some(Ready::Hook(HookReply {
                hook_id: hook_id.to_owned(),
                reply: prompts::reply(request, content, answer)?,
                is_contested: may_have_answered || request.missing_since.is_some(),
                lock,
            })));
        }
        drop(lock);
        let shown_since = request.shown_since.unwrap_or_else(Instant::now);
        sleep_until(shown_since + WARM_UP).await;
        Ok(self
            .type_answer(key, content, answer)
            .await?
            .map(Ready::Keys))
    }

    async fn type_answer(
        &mut self,
        key: &RequestKey,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Option<LastKey>> {
        let locked = self.pane.guard(|screen| Some(screen.clone())).await?;
        let (mut guard, screen) = locked.context("the terminal cannot be locked")?;
        // The dialog of an identical request looks the same, so the transcript has to have caught up with the screen.
        if screen.recent_key {
            let has_closed = |this: &Self, _: &Screen| this.requests.get(key).is_none();
            self.follow(EVIDENCE_DELAY, has_closed).await?;
        }
        self.catch_up();
        let Some(request) = self.requests.get(key) else {
            return Ok(None);
        };
        let shown = screen::dialog(&self.pane.capture().await?.text);
        let mut shown = shown.context("the terminal does not show the request's dialog")?;
        match self.requests.owner_of(&shown) {
            Owner::Only(owner) if owner == *key => {}
            Owner::Several(owners) if owners.contains(key) => {
                bail!("the terminal's dialog fits more than one request: answer it there");
            }
            _ => bail!("the terminal shows another dialog, which has to be answered first"),
        }
        let mut keys = DialogKeys {
            guard: &mut guard,
            requests: &self.requests,
            request,
        };
        let stashed_draft = shown.behind_draft;
        if stashed_draft {
            shown = keys.stash_draft(&Bindings::load(&self.launch)).await?;
        }
        let key = keys.enter(&shown, content, answer).await?;
        guard.wait_until_read().await?;
        Ok(Some(LastKey {
            guard,
            key,
            stashed_draft,
            dropped_reason: !shown.takes_reason,
        }))
    }

    async fn commit(
        &mut self,
        key: &RequestKey,
        content: &PromptContent,
        answer: &Answer,
        ready: Ready,
    ) -> Committed {
        let outcome = content.outcome_of(answer);
        let (route, follow_up) = match &ready {
            Ready::Hook(_) => (AnswerRoute::Hook, None),
            Ready::Keys(last) => {
                let follow_up = support::prompts::follow_up(content, answer);
                (AnswerRoute::Keys, follow_up.filter(|_| last.dropped_reason))
            }
        };
        self.requests
            .sent
            .insert(key.clone(), Sent { route, outcome });
        self.answering = Some(Answering {
            key: key.clone(),
            evidence: None,
        });
        let written = match ready {
            Ready::Hook(reply) => self.reply_to_hook(key, reply, outcome).await,
            Ready::Keys(last) => self.press_last_key(key, last).await,
        };
        let evidence = self.answering.take().and_then(|it| it.evidence);
        let committed = match (written, evidence) {
            (Ok(committed @ (Committed::Taken | Committed::Gone(_))), None) => committed,
            (Ok(Committed::Taken), Some(it)) if confirms(it, outcome) => Committed::Taken,
            (_, Some(evidence)) => Committed::after_race(evidence, outcome),
            (Ok(in_doubt), None) => return in_doubt,
            (Err(error), None) => return Committed::InDoubt(format!("{error:#}")),
        };
        self.close(key);
        if committed == Committed::Taken {
            self.report.send_all(follow_up);
        }
        committed
    }

    async fn reply_to_hook(
        &mut self,
        key: &RequestKey,
        ready: HookReply,
        outcome: Outcome,
    ) -> Result<Committed> {
        self.hook_server.reply(&ready.hook_id, &ready.reply);
        let progress = |this: &Self| this.hook_server.progress(&ready.hook_id);
        let has_stopped_waiting = |this: &Self, screen: &Screen| {
            this.requests.get(key).is_none_or(|request| {
                progress(this) == Some(ReplyProgress::Collected) && !this.is_shown(request, screen)
            })
        };
        if !self.follow(ANSWER_TIMEOUT, has_stopped_waiting).await? {
            let seen = match progress(self) {
                Some(ReplyProgress::Collected) => "Claude Code still shows the dialog.",
                _ => "Claude Code has not read the answer yet.",
            };
            return Ok(Committed::InDoubt(seen.into()));
        }
        drop(ready.lock);
        if !ready.is_contested {
            return Ok(Committed::Taken);
        }
        let evidence = |this: &Self| this.answering.as_ref()?.evidence;
        let names_winner =
            |this: &Self, _: &Screen| evidence(this).is_some_and(|it| it.by != Decider::Unknown);
        self.follow(RACE_TIMEOUT, names_winner).await?;
        let evidence = evidence(self).unwrap_or(Resolution::UNKNOWN);
        Ok(Committed::after_race(evidence, outcome))
    }

    async fn press_last_key(&mut self, key: &RequestKey, mut last: LastKey) -> Result<Committed> {
        last.guard.press(last.key).await?;
        let has_moved_on = |this: &Self, screen: &Screen| {
            let request = this.requests.get(key);
            request.is_none_or(|it| !this.pane.has_unread_input() && this.is_past(it, screen))
        };
        if !self.follow(ANSWER_TIMEOUT, has_moved_on).await? {
            return Ok(Committed::InDoubt(
                "Claude Code still shows the dialog.".into(),
            ));
        }
        if last.stashed_draft
            && let Err(error) = self.restore_draft(&mut last.guard).await
        {
            tracing::warn!("cannot put the draft back: {error:#}");
        }
        Ok(Committed::Taken)
    }

    async fn restore_draft(&self, guard: &mut Guard) -> Result<()> {
        let composer = |screen: &Screen| screen::composer(&screen.text);
        if guard.wait_for(WARM_UP, composer).await?.is_some() {
            let bindings = Bindings::load(&self.launch);
            bindings.press(guard, ChatAction::Stash).await?;
        }
        Ok(())
    }

    fn is_shown(&self, request: &Request, screen: &Screen) -> bool {
        screen::dialog(&screen.text).is_some_and(|it| self.requests.could_be(&it, request))
    }

    /// Whether the screen has gone on from a request's dialog. A half-drawn one has not.
    fn is_past(&self, request: &Request, screen: &Screen) -> bool {
        match screen::read(&screen.text) {
            ScreenView::Dialog(dialog) => !self.requests.could_be(&dialog, request),
            ScreenView::Composer(_) => true,
            _ => matches!(self.sources.status.state(), State::Idle | State::Busy),
        }
    }
}

/// A request that was raised before its hook came promised the dialog's grant, which only the dialog gives.
fn hook_can_give(request: &Request, content: &PromptContent, answer: &Answer) -> bool {
    let grant = prompts::hook_grant(request).map(|it| prompts::describe_grant(&it));
    content.effect_of(answer) != Some(Effect::AllowAlways)
        || prompts::promised_grant(content) == grant.as_deref()
}

/// Whether evidence fits an answer that nobody could have raced.
fn confirms(evidence: Resolution, sent: Outcome) -> bool {
    let agrees = (evidence.outcome == Outcome::Denied) == (sent == Outcome::Denied);
    evidence.by == Decider::Beckon || (evidence.by == Decider::Unknown && agrees)
}

/// How a request ended that was gone before Beckon's answer went in.
fn beaten(evidence: Option<Resolution>) -> Resolution {
    match evidence {
        Some(evidence) if evidence.by != Decider::Unknown => evidence,
        _ => Resolution::in_terminal(evidence.map_or(Outcome::Unknown, |it| it.outcome)),
    }
}
