//! One Claude Code session: its state, and what is reported of it.

mod answer;
mod model;
mod openings;
mod panel;
mod review;
mod steer;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use async_trait::async_trait;
use beckon_web::ws_types::{Answer, NoticeKind, PromptContent, Trouble};
use tokio::time::{Instant, timeout_at};

use self::{answer::Answering, openings::Openings, panel::Panel, steer::Receipts};
use super::{
    ASK, MODES,
    hook::{self, server::HookServer},
    launch::hooks_blocker,
    requests::Requests,
    screen::{self, Composer, ScreenView},
    sources::Sources,
    status::State,
    status_line,
};
use crate::{
    Activity, Adapter, Event, Launch, Link, Message, Prepared, Reading, RequestKey, RewindPoint,
    SendResult, Steering,
    support::{Dialogs, Reporter, Watch, mode, modes, notice, read_only, until},
    tmux::{Pane, Screen},
};

/// How long after the composer is drawn the first hook may take to run. A policy from afar can have turned them off.
const FIRST_HOOK_TIMEOUT: Duration = Duration::from_secs(5);

/// The spinner drops its word of a retry while the next attempt is made.
const RETRY_LINGERS: Duration = Duration::from_secs(2);

/// Whether Beckon's hooks run.
#[derive(Clone, Debug, PartialEq)]
enum Hooks {
    /// Nothing is known against it, and none has run yet.
    Expected,
    Running,
    /// They do not, for this reason.
    Off(String),
}

/// Follows one session, and carries its commands out.
pub struct ClaudeAdapter {
    launch: Launch,
    pane: Pane,
    report: Reporter,
    sources: Sources,
    hook_server: HookServer,
    requests: Requests,
    dialogs: Dialogs,
    /// The requests that were open before a restart.
    recovered: Vec<RequestKey>,
    answering: Option<Answering>,
    receipts: Receipts,
    panel: Option<Panel>,
    openings: Openings,
    /// Whether the session was started with the hook that makes openings for messages.
    can_hold: bool,
    usage_file: Watch,
    has_new_usage: bool,
    /// The setting that turns hooks off, as of the last look.
    hooks_blocker: Option<String>,
    said_hooks_off: bool,
    /// Where the agent works.
    folder: PathBuf,
    /// The mode in the footer, which a dialog hides.
    mode: Option<&'static str>,
    /// When the composer was first seen.
    composer_since: Option<Instant>,
    /// Since when the screen has shown a dialog that is no request's.
    unclaimed_since: Option<Instant>,
    /// What the spinner last said of a failed request, and when.
    retry: Option<(String, Instant)>,
    /// Whether a person could be answering at the terminal.
    attended: bool,
    /// Whether the last command's dialog offered auto mode. `None` before the first.
    has_auto_mode: Option<bool>,
    /// When to look again, even if nothing changes.
    alarm: Option<Instant>,
    synced: bool,
}

impl ClaudeAdapter {
    /// Takes up a session, new or left by an earlier server.
    pub fn new(link: Link) -> Result<Self> {
        let launch = link.launch.clone();
        let sources = Sources::new(&launch, link.recovery.memo.as_ref());
        let home = launch.env.get("HOME").map(PathBuf::from);
        let mut requests = Requests::new(home.unwrap_or_default());
        requests.sent = answer::recover_sent(&link.recovery, &sources.memo.typed);
        let recovered = link.recovery.open.iter().map(|(key, _)| key.clone());
        link.events.send(Event::Models(model::choices()));
        let mut adapter = Self {
            sources,
            requests,
            hook_server: HookServer::open(&launch.dir)?,
            dialogs: Dialogs::new(&link),
            recovered: recovered.collect(),
            report: Reporter::new(link.events),
            pane: link.pane,
            answering: None,
            receipts: Receipts::default(),
            panel: None,
            openings: Openings::default(),
            can_hold: hook::can_hold(&launch.dir),
            usage_file: Watch::new(status_line::report_file(&launch.dir)),
            has_new_usage: true,
            hooks_blocker: hooks_blocker(&launch),
            said_hooks_off: false,
            folder: launch.cwd.clone(),
            mode: None,
            composer_since: None,
            unclaimed_since: None,
            retry: None,
            attended: false,
            has_auto_mode: None,
            alarm: None,
            synced: false,
            launch,
        };
        // An earlier server may have left its mark.
        adapter.want_opening(Steering::NONE);
        Ok(adapter)
    }

    fn hooks(&self) -> Hooks {
        let is_overdue = |since: Instant| since.elapsed() >= FIRST_HOOK_TIMEOUT;
        if let Some(blocker) = &self.hooks_blocker {
            Hooks::Off(blocker.clone())
        } else if self.sources.has_hook_events() {
            Hooks::Running
        } else if self.composer_since.is_some_and(is_overdue) {
            Hooks::Off("none has run, which your organisation's policy may be the cause of".into())
        } else {
            Hooks::Expected
        }
    }

    /// Asks for another look at a moment, if that is still to come.
    fn look_again_at(&mut self, moment: Instant) {
        if moment > Instant::now() {
            self.alarm = Some(self.alarm.map_or(moment, |alarm| alarm.min(moment)));
        }
    }

    /// Reads the files and the screen again after every change, until `done`. Says whether that was within the limit.
    async fn follow(
        &mut self,
        limit: Duration,
        done: impl Fn(&Self, &Screen) -> bool + Send,
    ) -> Result<bool> {
        let deadline = Instant::now() + limit;
        let mut pane = self.pane.clone();
        loop {
            let screen = pane.capture().await;
            self.catch_up();
            if done(self, &screen?) {
                return Ok(true);
            }
            let change = async {
                tokio::select! {
                    () = self.sources.changed() => {}
                    () = self.hook_server.changed() => {}
                    () = pane.changed() => {}
                }
            };
            if timeout_at(deadline, change).await.is_err() {
                let screen = pane.capture().await;
                self.catch_up();
                return Ok(done(self, &screen?));
            }
        }
    }

    /// Whether the main agent is in a turn. The status file counts a sub-agent in the background as busy too.
    fn is_in_turn(&self, composer: Option<&Composer>) -> bool {
        let screen_says_so = composer.is_some_and(|composer| composer.working);
        let Some(status) = self.sources.status.latest() else {
            return screen_says_so;
        };
        let since = status.prompted_at.unwrap_or_default();
        let chat = self.sources.chat.as_ref();
        match status.state {
            State::Idle => false,
            State::Waiting => true,
            State::Busy => screen_says_so || !chat.is_some_and(|it| it.left_to_subagents(since)),
            State::Unknown => screen_says_so,
        }
    }

    fn is_working(&self, composer: Option<&Composer>) -> bool {
        self.is_in_turn(composer) || self.sources.is_behind() || !self.requests.open.is_empty()
    }

    /// It has started once its composer has been seen, and it is known whether hooks run.
    fn has_started(&self) -> bool {
        if self.sources.memo.started_in.is_some() || !self.report.is(Activity::Starting) {
            return true;
        }
        let Some(since) = self.composer_since else {
            return !self.requests.open.is_empty();
        };
        let is_known = self.sources.chat.is_some() && self.hooks() != Hooks::Expected;
        is_known || since.elapsed() >= FIRST_HOOK_TIMEOUT
    }

    fn report_activity(&mut self, view: &ScreenView) {
        if !self.has_started() {
            return self.report.activity(Activity::Starting);
        }
        self.report_mode();
        let composer = match view {
            ScreenView::Composer(composer) => Some(composer),
            ScreenView::Dialog(_) => return self.report.activity(Activity::Working),
            _ if self.sources.status.state() == State::Unknown => return,
            _ => None,
        };
        if self.is_working(composer) {
            return self.report.activity(Activity::Working);
        }
        let subagents_work_on = self.sources.status.state() != State::Idle;
        self.requests.turn_ended(subagents_work_on);
        if let Some(composer) = composer {
            self.report_taken_back(composer);
        }
        self.report.activity(Activity::Idle);
    }

    /// A message that is stopped before any reply leaves the conversation, and returns to the composer.
    fn report_taken_back(&mut self, composer: &Composer) {
        if let Some(chat) = &mut self.sources.chat
            && chat.unanswered().is_some_and(|text| composer.holds(text))
            && let Some((id, text)) = chat.take_unanswered()
        {
            let words = format!("Stopped before any reply, so this was taken back: {text}");
            let row = notice(format!("taken-back:{id}"), NoticeKind::Interrupted, words);
            self.report.send(Event::Remove(vec![id]));
            self.report.send(Event::Item(row));
        }
    }

    fn report_mode(&mut self) {
        let Some(footer) = self.mode else { return };
        let started_in = self.sources.memo.started_in.get_or_insert(footer.into());
        let started_in = started_in.clone();
        let mut all = MODES.map(|(id, label)| mode(id, label)).to_vec();
        for id in [footer, &started_in] {
            if all.iter().all(|known| known.id != id) {
                all.push(mode(id, super::label_of(id)));
            }
        }
        let mut current = footer;
        if !matches!(self.hooks(), Hooks::Off(_)) {
            all.push(mode(ASK, "Ask"));
            if read_only::is_on(&self.launch.dir) {
                current = ASK;
            }
        }
        self.report.modes(current, modes(all, &started_in));
    }

    fn report_hooks_off(&mut self) {
        if let Hooks::Off(reason) = self.hooks()
            && self.composer_since.is_some()
            && !self.said_hooks_off
        {
            self.said_hooks_off = true;
            let text = format!(
                "Claude Code's hooks are off ({reason}). Prompts are answered through its terminal, \
                 replies do not stream, and there is no Ask mode."
            );
            let row = notice("hooks-off", NoticeKind::Info, text);
            self.report.send(Event::Item(row));
        }
    }

    fn report_folder(&mut self) {
        let Some(status) = self.sources.status.latest() else {
            return;
        };
        if status.cwd != self.folder {
            if !is_same_folder(&status.cwd, &self.folder) {
                self.report.send(Event::Folder(status.cwd.clone()));
            }
            self.folder.clone_from(&status.cwd);
        }
    }

    fn note_composer(&mut self, screen: &Screen, composer: &Composer) {
        let now = Instant::now();
        self.mode = composer.mode.or(self.mode);
        let since = *self.composer_since.get_or_insert(now);
        self.look_again_at(since + FIRST_HOOK_TIMEOUT);
        if let Some(words) = screen::retry_notice(&screen.text, composer) {
            self.retry = Some((words, now));
        }
        self.retry.take_if(|(_, seen)| now >= *seen + RETRY_LINGERS);
        if let Some((_, seen)) = self.retry {
            self.look_again_at(seen + RETRY_LINGERS);
        }
    }

    /// What keeps a message out for as long as it lasts.
    fn obstacle(&self) -> Option<Trouble> {
        if let Hooks::Off(reason) = self.hooks()
            && read_only::is_on(&self.launch.dir)
        {
            return Some(Trouble::new(
                format!(
                    "Ask mode is not in force, because Claude Code's hooks are off ({reason})."
                ),
                "Choose another mode, or turn hooks on. Messages wait until then.",
            ));
        }
        self.sources.status.is_out_of_view().then(|| {
            Trouble::new(
                "Claude Code's terminal shows its list of agents, or another session.",
                "Open this session again there. In the list, Esc goes back to it.",
            )
        })
    }
}

fn is_same_folder(one: &Path, other: &Path) -> bool {
    one.canonicalize()
        .is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

#[async_trait]
impl Adapter for ClaudeAdapter {
    fn is_synced(&self) -> bool {
        self.synced
    }

    fn is_only_streaming(&self) -> bool {
        self.report.is(Activity::Working)
            && self.sources.status.state() == State::Busy
            && self.requests.open.is_empty()
    }

    fn trouble(&self) -> Option<Trouble> {
        let mut open = self.requests.open.iter();
        if open.any(|request| self.requests.sent.contains_key(&request.key)) {
            return Some(Trouble::new(
                "Claude Code has not acted on an answer that was sent to it.",
                "Wait if it is stalled. If its terminal still asks, answer there.",
            ));
        }
        if let Some((words, _)) = &self.retry
            && self.report.is(Activity::Working)
            && self.requests.open.is_empty()
        {
            return Some(Trouble::new(
                format!("The model's API failed, and Claude Code is retrying: {words}."),
                "Wait, or press Stop.",
            ));
        }
        if self.has_started() && self.sources.chat.is_none() {
            return Some(Trouble::new(
                "Claude Code has neither run a hook nor written its status file, so its chat cannot be followed.",
                "Turn its hooks on, or update it. Its terminal still works.",
            ));
        }
        self.obstacle()
    }

    async fn wait(&mut self) {
        tokio::select! {
            () = self.sources.changed() => {}
            () = self.hook_server.changed() => {}
            () = self.usage_file.changed() => self.has_new_usage = true,
            () = until(self.alarm) => {}
        }
    }

    async fn observe(&mut self, screen: &Screen) -> Result<Reading> {
        self.alarm = None;
        self.attended = screen.attached || screen.recent_key;
        self.catch_up();
        let view = match screen::read(&screen.text) {
            _ if self.sources.status.is_out_of_view() => ScreenView::Unknown,
            view => view,
        };
        if let ScreenView::Composer(composer) = &view {
            self.note_composer(screen, composer);
        }
        let reading = self.review_requests(&view, screen.attached);
        let on_screen = screen::dialog_on_screen(&screen.text);
        self.dialogs
            .observe(on_screen, &self.report, screen::dialog_on_screen)
            .await?;
        self.report_hooks_off();
        self.report_panel(&view, screen);
        self.report_usage();
        self.report_activity(&view);
        self.review_openings(&view);
        self.remember();
        Ok(reading)
    }

    async fn prepare<'a>(
        &'a mut self,
        key: &'a RequestKey,
        content: &'a PromptContent,
        answer: &'a Answer,
    ) -> Result<Prepared<'a>> {
        if Dialogs::owns(key) {
            return self
                .dialogs
                .prepare(key, answer, screen::dialog_on_screen)
                .await;
        }
        self.prepare_answer(key, content, answer).await
    }

    async fn send(&mut self, message: &Message) -> Result<SendResult> {
        self.send_message(&message.with_files_named()).await
    }

    async fn interrupt(&mut self) -> Result<()> {
        self.stop_turn().await
    }

    async fn set_mode(&mut self, mode: &str) -> Result<()> {
        self.switch_mode(mode).await
    }

    async fn set_model(&mut self, model: Option<&str>, effort: Option<&str>) -> Result<()> {
        self.switch_model(model, effort).await
    }

    fn await_opening(&mut self, wanted: Steering) {
        self.want_opening(wanted);
    }

    async fn rewind(&mut self, to: &RewindPoint) -> Result<()> {
        self.go_back(to).await
    }

    async fn finish(&mut self) {
        self.catch_up();
    }
}
