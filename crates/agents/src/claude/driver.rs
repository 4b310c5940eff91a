//! One Claude Code session: follows its hooks and files, and delivers answers.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use beckon_web::ws_types::{Answer, Outcome, PromptContent};
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    MODES,
    keys::{self, WARM_UP},
    prompts,
    requests::{Request, Requests},
    screen::{self, Kind, Pane as Seen},
    sources::{News, Sources, Status},
    switchboard::Switchboard,
    typist::Typist,
};
use crate::{
    Activity, Adapter, Committed, Decider, Launch, Link, Message, Prepared, Reading, RequestKey,
    Resolution, RewindPoint, SendResult,
    support::{Dialogs, Reporter, may_be_command, mode, modes, read_only, until},
    tmux::{Pane, Screen},
};

/// How long a hook may take to connect, after it is logged or after a restart.
const HOOK_DELAY: Duration = Duration::from_millis(1500);
/// How long the transcript gets to say how a request ended, once its dialog has gone.
const EVIDENCE_DELAY: Duration = Duration::from_millis(600);
const PATIENCE: Duration = Duration::from_secs(10);

pub struct ClaudeDriver {
    launch: Launch,
    pane: Pane,
    report: Reporter,
    sources: Sources,
    switchboard: Switchboard,
    requests: Requests,
    dialogs: Dialogs,
    /// The request being answered, and the best evidence so far of how it ended.
    answering: Option<(RequestKey, Option<Resolution>)>,
    /// How many messages the agent has taken.
    submitted: u64,
    /// The mode in the footer, which a dialog hides.
    mode: Option<&'static str>,
    alarm: Option<Instant>,
    synced: bool,
}

impl ClaudeDriver {
    pub fn new(link: Link) -> Result<Self> {
        Ok(Self {
            sources: Sources::new(&link.launch, link.recovery.memo.clone()),
            switchboard: Switchboard::open(&link.launch.dir)?,
            dialogs: Dialogs::new(&link),
            report: Reporter::new(link.events),
            launch: link.launch,
            pane: link.pane,
            requests: Requests::default(),
            answering: None,
            submitted: 0,
            mode: None,
            alarm: None,
            synced: false,
        })
    }

    fn catch_up(&mut self) {
        let mut news = Vec::new();
        self.sources.read(&self.report, &mut news);
        for item in news {
            match item {
                News::Hook(event) => self.on_hook(event),
                News::Record(record) => {
                    if let Some((key, resolution)) = self.requests.evidence(&record) {
                        self.close(&key, resolution);
                    }
                }
            }
        }
    }

    fn on_hook(&mut self, event: Value) {
        match event["hook_event_name"].as_str() {
            Some("PreToolUse") => self.requests.call_began(event),
            Some("PermissionRequest" | "Elicitation") => self.requests.raise(event),
            Some("UserPromptSubmit") => self.submitted += 1,
            Some("ElicitationResult") => {
                let same = |it: &&Request| {
                    it.kind() == Kind::Form
                        && it.event["mcp_server_name"] == event["mcp_server_name"]
                };
                if let Some(key) = self
                    .requests
                    .open
                    .iter()
                    .find(same)
                    .map(|request| request.key.clone())
                {
                    let outcome = if event["action"] == "accept" {
                        Outcome::Answered
                    } else {
                        Outcome::Denied
                    };
                    self.close(
                        &key,
                        Resolution {
                            outcome,
                            by: Decider::Unknown,
                        },
                    );
                }
            }
            _ => {}
        }
    }

    fn close(&mut self, key: &RequestKey, mut resolution: Resolution) {
        let request = self.requests.close(key);
        if let Some(request) = &request {
            // A hook is not told that the terminal answered, and would wait for a week.
            self.switchboard.release(request.hook_id());
        }
        match &mut self.answering {
            Some((answering, evidence)) if answering == key => *evidence = Some(resolution),
            _ => {
                if request.is_some() && resolution.by == Decider::Unknown && self.synced {
                    resolution.by = Decider::Terminal;
                }
                self.report.resolve(key, resolution);
            }
        }
    }

    /// Reports new requests, and closes those that nothing suggests the agent still waits on.
    fn review_requests(&mut self, seen: &Seen, attached: bool) {
        let now = Instant::now();
        let on_screen = if let Seen::Request(shown) = seen {
            self.requests.on_screen(shown).cloned()
        } else {
            None
        };
        let no_dialog =
            matches!(seen, Seen::Composer(_)) && self.sources.status() != Status::Waiting;
        let (mut gone, mut alarms) = (Vec::new(), Vec::new());
        for request in &mut self.requests.open {
            let (hooked, is_shown) = (
                self.switchboard.is_waiting(request.hook_id()),
                on_screen.as_ref() == Some(&request.key),
            );
            if is_shown {
                request.shown.get_or_insert(now);
            }
            let young = now < request.raised + HOOK_DELAY;
            if !request.reported && (hooked || is_shown || !(young || no_dialog)) {
                request.reported = true;
                self.report.ask(
                    &request.key,
                    prompts::content(&request.event, &self.launch.cwd),
                );
            }
            if hooked && attached && request.hides_dialog() {
                self.switchboard.release(request.hook_id());
                request.raised = now;
            }
            let unseen_yet =
                request.shown.is_none() && (hooked || now < request.raised + HOOK_DELAY);
            let missing = (no_dialog && !unseen_yet).then(|| request.missing.unwrap_or(now));
            request.missing = missing;
            alarms.extend([
                Some(request.raised + HOOK_DELAY),
                missing.map(|since| since + EVIDENCE_DELAY),
            ]);
            if missing.is_some_and(|since| now >= since + EVIDENCE_DELAY) {
                gone.push(request.key.clone());
            }
        }
        self.alarm = alarms.into_iter().flatten().filter(|at| *at > now).min();
        gone.iter()
            .for_each(|key| self.close(key, Resolution::UNKNOWN));
    }

    fn report_mode(&mut self) {
        let Some(current) = self.mode else { return };
        let started_in = self.sources.started_in(current).to_owned();
        let extra = [current, &started_in]
            .into_iter()
            .find(|id| MODES.iter().all(|(known, _)| known != id));
        let all = MODES
            .into_iter()
            .chain(extra.map(|id| (id, id)))
            .chain([("ask", "Ask")]);
        let current = if read_only::is_on(&self.launch.dir) {
            "ask"
        } else {
            current
        };
        self.report.modes(
            current,
            modes(all.map(|(id, label)| mode(id, label)), &started_in),
        );
    }

    /// Follows the agent until `done`, or the limit.
    async fn follow(
        &mut self,
        limit: Duration,
        done: impl Fn(&Self, &Screen) -> bool + Send,
    ) -> Result<bool> {
        let (deadline, mut pane) = (Instant::now() + limit, self.pane.clone());
        loop {
            let screen = pane.capture().await?;
            self.catch_up();
            if done(self, &screen) {
                return Ok(true);
            }
            let news = async {
                tokio::select! {
                    () = self.sources.changed() => {}
                    () = self.switchboard.changed() => {}
                    () = pane.changed() => {}
                }
            };
            if timeout_at(deadline, news).await.is_err() {
                return Ok(false);
            }
        }
    }

    fn evidence(&self) -> Option<Resolution> {
        self.answering.as_ref()?.1
    }

    fn shows(&self, key: &RequestKey, screen: &Screen) -> bool {
        screen::read(&screen.text)
            .request()
            .is_some_and(|shown| self.requests.on_screen(&shown) == Some(key))
    }

    /// How a request ended that was gone before Beckon's answer went in.
    fn beaten(&self) -> Committed {
        Committed::Gone(Resolution::in_terminal(
            self.evidence().map_or(Outcome::Unknown, |it| it.outcome),
        ))
    }

    async fn deliver(
        &mut self,
        key: &RequestKey,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Committed> {
        let lock = self.pane.exclude_person().await?;
        let screen = self.pane.capture().await?;
        self.catch_up();
        let Some(request) = self.requests.get(key) else {
            return Ok(self.beaten());
        };
        let (hook_id, reply) = (
            request.hook_id().to_owned(),
            prompts::reply(&request.event, content, answer)?,
        );
        // The hook is not told when the terminal answers, and the transcript can be late.
        let contested = screen.typing() && !self.shows(key, &screen) || request.missing.is_some();
        if !self.switchboard.reply(&hook_id, &reply).await {
            drop(lock);
            return self.deliver_by_keys(key, content, answer).await;
        }
        let stopped_waiting =
            |this: &Self, screen: &Screen| this.evidence().is_some() || !this.shows(key, screen);
        if !self.follow(PATIENCE, stopped_waiting).await? {
            bail!("Claude Code still shows the dialog");
        }
        drop(lock);
        let decided =
            |this: &Self, _: &Screen| this.evidence().is_some_and(|it| it.by != Decider::Unknown);
        if !contested && !decided(self, &screen) {
            return Ok(Committed::Taken);
        }
        self.follow(Duration::from_secs(3), decided).await?;
        Ok(Committed::after_race(
            self.evidence().unwrap_or(Resolution::UNKNOWN),
            content.outcome_of(answer),
        ))
    }

    async fn deliver_by_keys(
        &mut self,
        key: &RequestKey,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Committed> {
        self.follow(HOOK_DELAY, |this, screen| {
            this.evidence().is_some() || this.shows(key, screen)
        })
        .await?;
        sleep_until(
            self.requests
                .get(key)
                .and_then(|request| request.shown)
                .unwrap_or_else(Instant::now)
                + WARM_UP,
        )
        .await;
        let locked = self
            .pane
            .guard(|screen| Some(screen::read(&screen.text).request()))
            .await?;
        let (mut guard, shown) = locked.context("the terminal cannot be locked")?;
        // The dialog of an identical request looks the same, so the transcript has to have caught up with the screen.
        if self.pane.capture().await?.typing() {
            self.follow(EVIDENCE_DELAY, |this, _| this.evidence().is_some())
                .await?;
        }
        self.catch_up();
        let Some(request) = self.requests.get(key) else {
            return Ok(self.beaten());
        };
        let shown = shown.filter(|shown| self.requests.on_screen(shown) == Some(key));
        let shown =
            shown.context("the terminal shows another dialog, which has to be answered first")?;
        let stashes = shown.behind_draft;
        Typist {
            guard: &mut guard,
            request,
        }
        .answer(shown, content, answer)
        .await?;
        self.requests.typed(key, content.outcome_of(answer));
        if !self
            .follow(PATIENCE, |this, screen| {
                this.evidence().is_some() || !this.shows(key, screen)
            })
            .await?
        {
            bail!("Claude Code still shows the dialog");
        }
        if stashes
            && guard
                .wait_for(WARM_UP, |screen| screen::read(&screen.text).composer())
                .await?
                .is_some()
        {
            guard.control('s').await?;
        }
        Ok(Committed::Taken)
    }

    async fn answer(
        &mut self,
        key: &RequestKey,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Committed> {
        if Dialogs::owns(key) {
            return Ok(self
                .dialogs
                .prepare(key, answer, screen::sight)
                .await?
                .commit()
                .await);
        }
        self.answering = Some((key.clone(), None));
        let delivery = self.deliver(key, content, answer).await;
        let evidence = self.answering.take().and_then(|(_, evidence)| evidence);
        let delivery = delivery.or_else(|error| evidence.map(Committed::Gone).ok_or(error))?;
        self.requests.close(key);
        Ok(delivery)
    }
}

#[async_trait]
impl Adapter for ClaudeDriver {
    fn is_synced(&self) -> bool {
        self.synced
    }

    fn is_only_streaming(&self) -> bool {
        self.report.is(Activity::Working)
            && self.sources.status() == Status::Busy
            && self.requests.open.is_empty()
    }

    async fn wait(&mut self) {
        tokio::select! {
            () = self.sources.changed() => {}
            () = self.switchboard.changed() => {}
            () = until(self.alarm) => {}
        }
    }

    async fn observe(&mut self, screen: &Screen) -> Result<Reading> {
        let seen = screen::read(&screen.text);
        // Read first, so that an idle status is never newer than the rows reported before it.
        let busy = self.sources.read_status();
        self.catch_up();
        self.review_requests(&seen, screen.attached);
        self.dialogs
            .observe(screen::sight(&screen.text), &self.report, screen::sight)
            .await?;
        self.synced |= self.requests.open.iter().all(|request| request.reported);

        let starting = self.report.is(Activity::Starting) && !self.sources.has_conversation();
        match &seen {
            Seen::Composer(composer) if !starting => {
                self.mode = composer.mode.or(self.mode);
                let working = busy
                    || composer.working
                    || self.sources.is_behind()
                    || !self.requests.open.is_empty();
                if !working {
                    self.requests.turn_ended();
                }
                self.report_mode();
                self.report.activity(if working {
                    Activity::Working
                } else {
                    Activity::Idle
                });
            }
            Seen::Request(_) => self.report.activity(Activity::Working),
            _ if starting => self.report.activity(Activity::Starting),
            _ => {}
        }
        self.sources
            .remember(&mut self.report, self.requests.is_quiet());
        Ok(match &seen {
            Seen::Request(shown) if self.requests.on_screen(shown).is_none() => Reading::Unknown,
            Seen::Unknown => Reading::Unknown,
            _ => Reading::Known,
        })
    }

    async fn prepare<'a>(
        &'a mut self,
        key: &'a RequestKey,
        content: &'a PromptContent,
        answer: &'a Answer,
    ) -> Result<Prepared<'a>> {
        Ok(Prepared::new(async move {
            let committed = self.answer(key, content, answer).await;
            committed.unwrap_or_else(|error| Committed::InDoubt(format!("{error:#}")))
        }))
    }

    async fn send(&mut self, message: &Message) -> Result<SendResult> {
        let Some((mut guard, idle)) = keys::lock_idle(&self.pane).await? else {
            return Ok(SendResult::composer_busy());
        };
        self.catch_up();
        if self.sources.read_status() || !self.requests.open.is_empty() {
            return Ok(SendResult::composer_busy());
        }
        let before = self.submitted;
        let typed = keys::submit(&self.pane, &mut guard, &idle, message).await?;
        // A slash command fires no hook, and just leaves the composer.
        let command = may_be_command(&message.text);
        let left = |screen: &Screen| {
            screen::read(&screen.text)
                .composer()
                .is_none_or(|now| now.text != typed.text)
        };
        guard
            .wait_for(PATIENCE, |screen| left(screen).then_some(()))
            .await?;
        drop(guard);
        if !self
            .follow(PATIENCE, |this, screen| {
                this.submitted > before || (command && left(screen))
            })
            .await?
        {
            return Ok(SendResult::Unsure(
                "Claude Code has not shown the message.".into(),
            ));
        }
        self.report.activity(Activity::Working);
        Ok(SendResult::Delivered)
    }

    async fn interrupt(&mut self) -> Result<()> {
        let busy = self.sources.read_status();
        let running = |screen: &Screen| match screen::read(&screen.text) {
            Seen::Composer(composer) => (busy || composer.working).then_some(()),
            seen => seen.request().map(drop),
        };
        self.pane.escape_if(running).await
    }

    async fn set_mode(&mut self, mode: &str) -> Result<()> {
        if mode != "ask" {
            keys::set_mode(&self.pane, mode).await?;
        }
        read_only::set(&self.launch.dir, mode == "ask")?;
        self.mode = screen::read(&self.pane.capture().await?.text)
            .composer()
            .and_then(|it| it.mode)
            .or(self.mode);
        self.report_mode();
        Ok(())
    }

    async fn rewind(&mut self, to: &RewindPoint) -> Result<()> {
        keys::rewind(&self.pane, to).await
    }

    async fn finish(&mut self) {
        self.catch_up();
    }
}
