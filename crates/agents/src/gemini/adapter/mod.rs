//! One Gemini CLI session: brings its terminal and its files together.

mod answer;
mod follow;
mod send;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use beckon_web::ws_types::{Answer, PromptContent, Trouble, usage::ModelChoice};
use serde::{Deserialize, Serialize};

use self::{answer::Probe, follow::Search, send::Typing};
use super::{
    MODELS, MODES, YOLO,
    args::ASK,
    args::RESUME,
    bindings::Bindings,
    chat_file::{ChatFile, ResumePoint},
    input_log::{InputLog, LogPlace},
    keys::BoundKeys,
    launch,
    matching::{self, Match},
    prompts,
    requests::Requests,
    screen::{CallDialog, Composer, Counter, ScreenView, calls_after},
    settings::Settings,
    status::{Phase, Status},
    store::Project,
    tool::ToolCall,
};
use crate::{
    Activity, Adapter, Event, Launch, Link, Message, Prepared, Reading, RequestKey, Resolution,
    RewindPoint, SendResult, UsageUpdate,
    support::{DialogOnScreen, Dialogs, Reporter, files, mode, modes, until},
    tmux::{Pane, Screen},
};

/// What is kept across a restart. Fields may be added, with defaults, but not changed.
#[derive(Default, Serialize, Deserialize)]
struct Memo {
    place: ResumePoint,
    #[serde(flatten)]
    requests: Requests,
    /// The mode that the session was first seen in.
    started_in: Option<String>,
    #[serde(default)]
    log: LogPlace,
    /// Whether Ask mode's policy was in force at the start. Gemini CLI reads it only then.
    #[serde(default)]
    is_read_only: Option<bool>,
}

/// The [`Adapter`] of one session. The parent module tells how an approval goes.
pub struct GeminiAdapter {
    launch: Launch,
    pane: Pane,
    report: Reporter,
    bindings: Bindings,
    project: Option<Project>,
    chat: ChatFile,
    search: Search,
    inputs: InputLog,
    requests: Requests,
    dialogs: Dialogs,
    status: Status,
    /// The message that is being typed.
    typing: Option<Typing>,
    /// How the calls of this turn that had a dialog ended.
    endings: HashMap<String, Resolution>,
    /// The call whose dialog the screen last showed, until it shows that there is none.
    last_shown: Option<(ToolCall, Counter)>,
    probe: Probe,
    started_in: Option<String>,
    is_read_only: bool,
    is_synced: bool,
}

impl GeminiAdapter {
    pub fn new(link: Link) -> Self {
        let mut memo = match link.recovery.memo.as_ref().map(Memo::deserialize) {
            Some(Ok(memo)) => memo,
            Some(Err(error)) => {
                tracing::warn!("cannot read where Gemini CLI's chat was left: {error}");
                Memo::default()
            }
            None => Memo::default(),
        };
        let launched_at = files::modified(&link.launch.dir.join("launch.json"));
        memo.place.typed_at = memo.place.typed_at.max(launched_at);
        memo.log.read_until = memo.log.read_until.max(memo.place.typed_at);
        memo.requests.recover(answer::in_doubt(&link.recovery));
        let resumes = crate::gemini::args::of_launch(&link.launch)
            .value(RESUME)
            .is_some();
        let phase = match memo.started_in {
            Some(_) => Phase::Started,
            None if resumes => Phase::Resuming,
            None => Phase::Starting,
        };
        let choice = |(id, label): (&str, &str)| ModelChoice {
            id: id.into(),
            label: label.into(),
            efforts: Vec::new(),
        };
        link.events.send(Event::Models(MODELS.map(choice).into()));
        Self {
            bindings: Bindings::load(&link.launch.env),
            project: None,
            chat: ChatFile::new(memo.place),
            search: Search::default(),
            inputs: InputLog::new(memo.log),
            requests: memo.requests,
            dialogs: Dialogs::new(&link),
            status: Status::new(phase),
            typing: None,
            endings: HashMap::new(),
            last_shown: None,
            probe: Probe::default(),
            started_in: memo.started_in,
            is_read_only: memo
                .is_read_only
                .unwrap_or_else(|| launch::is_read_only(&link.launch)),
            is_synced: false,
            report: Reporter::new(link.events),
            launch: link.launch,
            pane: link.pane,
        }
    }

    fn remember(&mut self) {
        self.report.memo(&Memo {
            place: self.chat.place(),
            requests: self.requests.clone(),
            started_in: self.started_in.clone(),
            log: self.inputs.place(),
            is_read_only: Some(self.is_read_only),
        });
    }

    /// Where Gemini CLI works.
    fn cwd(&self) -> &Path {
        self.project.as_ref().map_or(&self.launch.cwd, |it| &it.cwd)
    }

    fn plan_folders(&self) -> Vec<PathBuf> {
        let settings = Settings::load(&self.launch.env, self.cwd());
        let chosen = settings.plan_folder().map(|it| self.cwd().join(it));
        self.chat.plan_folder().into_iter().chain(chosen).collect()
    }

    fn find_call(&self, dialog: &CallDialog) -> Match<'_> {
        let may_ask = |call: &_| self.requests.may_ask(call, dialog.counter());
        matching::find(dialog, self.chat.batch(), self.cwd(), may_ask)
    }

    /// Opens and closes the prompts of tool calls to match the screen. Gives what is left for [`Dialogs`], which is
    /// `Unclear` for a screen that Beckon does not understand.
    fn follow_calls(&mut self, view: &ScreenView) -> DialogOnScreen {
        match view {
            ScreenView::Call(dialog) => self.follow_call(dialog),
            ScreenView::Composer(composer) => {
                if composer.rules_out_dialog() {
                    self.last_shown = None;
                    self.report.send_all(self.requests.close_other_than(None));
                }
                DialogOnScreen::Absent
            }
            ScreenView::Dialog(dialog) => DialogOnScreen::Shown(dialog.clone()),
            ScreenView::Blank | ScreenView::Unknown => DialogOnScreen::Unclear,
        }
    }

    fn follow_call(&mut self, dialog: &CallDialog) -> DialogOnScreen {
        let call = match self.find_call(dialog) {
            Match::One(call) => call.clone(),
            Match::None if self.is_left_over(dialog) => return DialogOnScreen::Unclear,
            // With a request open, this could as well be its dialog in a shape that Beckon misreads.
            Match::None if self.requests.open_call().is_none() => {
                let dialog = prompts::screen_only(dialog).map(Box::new);
                return dialog.map_or(DialogOnScreen::Unclear, DialogOnScreen::Shown);
            }
            Match::None | Match::Several => return DialogOnScreen::Unclear,
        };
        let closed = self.requests.close_other_than(Some(&call.id));
        self.report.send_all(closed);
        if self.requests.open(&call.id, dialog.counter()) {
            self.remember();
            let content = prompts::for_call(dialog, &call, self.cwd(), &self.plan_folders());
            self.report.ask(&RequestKey(call.id.clone()), content);
        }
        self.last_shown = Some((call, dialog.counter()));
        DialogOnScreen::Absent
    }

    /// The chat file can have a call's end before the screen has dropped its dialog.
    fn is_left_over(&self, dialog: &CallDialog) -> bool {
        self.last_shown.as_ref().is_some_and(|(call, counter)| {
            let is_in_place = calls_after(dialog.counter()) == calls_after(*counter);
            is_in_place && matching::fits(dialog, call, self.cwd())
        })
    }

    fn report_mode(&mut self, current: &str) {
        let started_in = self.started_in.get_or_insert_with(|| current.to_owned());
        if self.is_read_only {
            return self.report.modes(ASK, vec![mode(ASK, "Ask")]);
        }
        let yolo = (current == YOLO.0).then_some(YOLO);
        let all = MODES.into_iter().chain(yolo);
        let all = modes(all.map(|(id, label)| mode(id, label)), started_in);
        self.report.modes(current, all);
    }

    async fn lock_idle_composer(&self) -> Result<(BoundKeys, Composer)> {
        let (keyboard, view) = BoundKeys::lock(&self.pane, &self.bindings).await?;
        let composer = view.composer().filter(Composer::is_idle);
        Ok((keyboard, composer.context("the agent is not idle")?))
    }
}

/// How [`Dialogs`] sees a screen while it answers.
fn dialog_on_screen(text: &str) -> DialogOnScreen {
    match ScreenView::of_text(text) {
        ScreenView::Dialog(dialog) => DialogOnScreen::Shown(dialog),
        ScreenView::Call(dialog) => {
            let dialog = prompts::screen_only(&dialog).map(Box::new);
            dialog.map_or(DialogOnScreen::Absent, DialogOnScreen::Shown)
        }
        ScreenView::Composer(_) => DialogOnScreen::Absent,
        ScreenView::Blank | ScreenView::Unknown => DialogOnScreen::Unclear,
    }
}

#[async_trait]
impl Adapter for GeminiAdapter {
    fn is_synced(&self) -> bool {
        self.is_synced
    }

    fn is_only_streaming(&self) -> bool {
        self.report.is(Activity::Working)
            && !self.status.is_quiet()
            && !self.chat.has_running_call()
    }

    fn trouble(&self) -> Option<Trouble> {
        self.status.trouble()
    }

    async fn wait(&mut self) {
        tokio::select! {
            () = self.chat.changed() => {}
            () = until(self.status.deadline()) => {}
            () = until(self.probe.deadline()) => {}
        }
    }

    async fn observe(&mut self, screen: &Screen) -> Result<Reading> {
        let view = ScreenView::of(screen);
        self.catch_up(screen, &view);
        if let ScreenView::Composer(composer) = &view {
            self.follow_composer(screen, composer).await?;
        }
        let seen = self.follow_calls(&view);
        let is_known = seen != DialogOnScreen::Unclear || view == ScreenView::Blank;
        // A tool's dialog that fits no one call is still no other dialog.
        let seen = match (&view, seen) {
            (ScreenView::Call(_), DialogOnScreen::Unclear) => DialogOnScreen::Absent,
            (_, seen) => seen,
        };
        self.dialogs
            .observe(seen, &self.report, dialog_on_screen)
            .await?;
        let activity = self.status.update(&view, &screen.text, self.chat.turn());
        if let ScreenView::Composer(composer) = &view
            && let Some(mode) = composer.mode
            && self.status.phase == Phase::Started
        {
            self.report_mode(mode);
        }
        self.report.activity(activity);
        self.look_for_lost_answer(&view).await?;
        self.is_synced |= is_known && view != ScreenView::Blank;
        self.remember();
        Ok(if is_known {
            Reading::Known
        } else {
            Reading::Unknown
        })
    }

    async fn prepare<'a>(
        &'a mut self,
        key: &'a RequestKey,
        content: &'a PromptContent,
        answer: &'a Answer,
    ) -> Result<Prepared<'a>> {
        if Dialogs::owns(key) {
            self.prepare_screen_only(key, content, answer).await
        } else {
            self.prepare_call(&key.0, content, answer).await
        }
    }

    async fn send(&mut self, message: &Message) -> Result<SendResult> {
        let result = self.send_message(message).await;
        self.typing = None;
        result
    }

    async fn interrupt(&mut self) -> Result<()> {
        let (mut keyboard, _) = BoundKeys::lock(&self.pane, &self.bindings).await?;
        keyboard.interrupt().await
    }

    async fn set_mode(&mut self, mode: &str) -> Result<()> {
        ensure!(
            (mode == ASK) == self.is_read_only,
            "Gemini CLI takes or leaves Ask mode only when it starts"
        );
        if !self.is_read_only {
            let (mut keyboard, composer) = self.lock_idle_composer().await?;
            keyboard.set_mode(&composer, mode).await?;
        }
        self.report_mode(mode);
        Ok(())
    }

    async fn set_model(&mut self, model: Option<&str>, effort: Option<&str>) -> Result<()> {
        ensure!(effort.is_none(), "Gemini CLI has no setting for effort");
        let Some(model) = model else { return Ok(()) };
        drop(self.lock_idle_composer().await?);
        // Without `--persist`, it is for this session alone.
        let command = Message::command(&format!("/model set {model}"));
        match self.send(&command).await? {
            SendResult::Delivered => {}
            SendResult::NotNow(trouble) => bail!("{} {}", trouble.cause, trouble.fix),
            SendResult::Failed(why) | SendResult::Unsure(why) => bail!(why),
        }
        self.report.send(Event::Usage(UsageUpdate::Model {
            name: model.into(),
            effort: None,
        }));
        Ok(())
    }

    async fn rewind(&mut self, to: &RewindPoint) -> Result<()> {
        let (mut keyboard, composer) = self.lock_idle_composer().await?;
        keyboard.rewind(&composer, to).await
    }

    async fn finish(&mut self) {
        self.read_chat();
    }
}
