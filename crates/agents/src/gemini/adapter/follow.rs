//! Keeping up with Gemini CLI's files, and with the output that is only in its terminal.

use std::time::Duration;

use anyhow::Result;
use beckon_web::ws_types::{Millis, NoticeKind};
use tokio::time::{Instant, timeout_at};

use super::GeminiAdapter;
use crate::{
    Activity, Event,
    gemini::{
        args::{self, RESUME},
        chat_file::ChatChange,
        claim::Claim,
        rows,
        screen::{Composer, Exchange, ScreenView, last_echo},
        search::{self, Clue},
        status::Phase,
        store::{ChatSummary, Project},
    },
    support::{files, may_be_command, notice},
    tmux::Screen,
};

/// The pane can still look idle this long after its message was recorded.
const PANE_LAG: Millis = 1500;

/// How much of the scrollback is read for a command's output.
const OUTPUT_LINES: u16 = 1000;

/// The state of the search for the session's chat file, and for a command's output.
#[derive(Default)]
pub struct Search {
    /// Whether the file has grown since the pane was last idle. If so, the pane's turn is in it.
    is_explained: bool,
    /// No message from before this is the pane's.
    since: Millis,
    /// The chat as the pane showed it when the scrollback was last read.
    drawn: Vec<String>,
}

fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond() as Millis
}

impl Search {
    /// Says that Beckon is about to type a message.
    pub fn begin(&mut self) {
        self.is_explained = false;
        self.since = now();
    }
}

impl GeminiAdapter {
    /// Reads what the files have gained. They are written before the screen shows it, so they are read after it.
    pub(super) fn catch_up(&mut self, screen: &Screen, view: &ScreenView) {
        if self.project.is_none() || !self.chat.is_found() {
            self.find_project();
        }
        if let Some(project) = &self.project {
            let typed = self.typing.as_ref().map(|typing| typing.text.as_str());
            self.inputs.read(project, typed);
        }
        self.read_chat();
        if self.find_chat(screen, view) {
            self.read_chat();
        }
    }

    /// Follows the agent until `done` finds something. `None` is a timeout.
    pub(super) async fn follow<T>(
        &mut self,
        limit: Duration,
        done: impl Fn(&Self, &ScreenView) -> Option<T> + Send,
    ) -> Result<Option<T>> {
        let deadline = Instant::now() + limit;
        let mut pane = self.pane.clone();
        loop {
            let screen = pane.capture().await?;
            let view = ScreenView::of(&screen);
            self.catch_up(&screen, &view);
            if let Some(found) = done(self, &view) {
                return Ok(Some(found));
            }
            let changed = async {
                tokio::select! {
                    () = self.chat.changed() => {}
                    () = pane.changed() => {}
                }
            };
            if timeout_at(deadline, changed).await.is_err() {
                return Ok(None);
            }
        }
    }

    pub(super) fn read_chat(&mut self) {
        let before = self.chat.messages();
        for change in self.chat.read(&self.report) {
            match change {
                ChatChange::Input { text, at } => {
                    self.inputs.see_record(&text, at);
                    self.endings.clear();
                    if let Some(typing) = &mut self.typing {
                        typing.is_recorded = true;
                    }
                }
                ChatChange::Refused(reason) => self.report_refusal(reason),
                ChatChange::CallEnded(call) => {
                    if let Some((resolution, events)) = self.requests.end(&call) {
                        self.endings.insert(call.id, resolution);
                        self.report.send_all(events);
                    }
                }
                ChatChange::Resumed => self.finish_resuming(),
            }
        }
        self.search.is_explained |= self.chat.messages() > before;
    }

    /// A blocked message is not in the chat file, so its text is kept beside the reason.
    fn report_refusal(&mut self, reason: String) {
        let Some(input) = self.inputs.take_unrecorded() else {
            return;
        };
        let (text, _images) = rows::without_images(&input.text);
        let text = format!("A hook kept this message from the model: {text}");
        let row = notice(format!("input:{}", input.at.0), NoticeKind::Error, text);
        self.report.send(Event::Item(row));
        if let Some(typing) = &mut self.typing {
            typing.refusal = Some(reason);
        }
    }

    fn finish_resuming(&mut self) {
        if self.status.phase == Phase::Resuming {
            self.status.phase = Phase::Starting;
        }
    }

    fn find_project(&mut self) {
        let Some(project) = Project::of(&self.launch) else {
            return;
        };
        let is_elsewhere = self.launch.cwd.canonicalize().ok().as_ref() != Some(&project.cwd);
        if self.project.is_none() && is_elsewhere {
            self.report.send(Event::Folder(project.cwd.clone()));
        }
        self.project = Some(project);
    }

    /// Finds the session's file, or the one that it has moved to. Returns whether that is another than before.
    fn find_chat(&mut self, screen: &Screen, view: &ScreenView) -> bool {
        let looks_idle = matches!(view, ScreenView::Composer(composer) if composer.is_idle());
        let is_idle = looks_idle && self.typing.is_none() && self.report.is(Activity::Idle);
        if is_idle {
            self.search.is_explained = false;
            self.search.since = now().saturating_sub(PANE_LAG);
        }
        if !self.chat.is_found() && self.status.phase == Phase::Resuming {
            return self.follow_resumed_chat(looks_idle);
        }
        let Some(project) = &self.project else {
            return false;
        };
        let mut found = self.chat_of_logged_input(project);
        // Only a pane that has a turn of its own can be the writer of another file.
        if found.is_none() && !is_idle && (!self.search.is_explained || self.typing.is_some()) {
            let since = self.search.since.max(self.chat.place().typed_at + 1);
            let clue = self.clue(screen, view);
            found = clue.and_then(|clue| search::by_message(project, since, &clue));
        }
        let Some((chat, offset)) = found else {
            return false;
        };
        self.chat.switch(chat, offset, &self.report);
        true
    }

    fn clue<'a>(&'a self, screen: &'a Screen, view: &'a ScreenView) -> Option<Clue<'a>> {
        if let Some(typing) = &self.typing {
            return (!typing.is_recorded).then_some(Clue::Whole(&typing.text));
        }
        let echo = match view {
            ScreenView::Composer(composer) => last_echo(composer.above.iter().map(String::as_str)),
            ScreenView::Call(_) | ScreenView::Dialog(_) => last_echo(screen.text.lines()),
            ScreenView::Blank | ScreenView::Unknown => None,
        };
        let hidden = matches!(view, ScreenView::Call(_)).then_some(Clue::Hidden);
        echo.map(Clue::Start).or(hidden)
    }

    /// Follows the chat that the command line names. Without one, Gemini CLI starts afresh or exits.
    fn follow_resumed_chat(&mut self, has_composer: bool) -> bool {
        let args = args::of_launch(&self.launch);
        let wanted = self.project.as_ref().zip(args.value(RESUME));
        let Some(mut chat) = wanted.and_then(|(project, it)| project.chat_to_resume(it)) else {
            if has_composer {
                self.finish_resuming();
            }
            return false;
        };
        let mut offset = files::size(&chat.file);
        if chat.is_old_format() {
            chat.file.set_extension("jsonl");
            offset = 0;
        } else if search::was_resumed_since(&chat.file, self.chat.place().typed_at) {
            self.finish_resuming();
        }
        self.chat.switch(chat, offset, &self.report);
        true
    }

    /// Where an input went that is logged as this session's, and is not in the file that it follows.
    fn chat_of_logged_input(&self, project: &Project) -> Option<(ChatSummary, u64)> {
        let input = self.inputs.unrecorded()?;
        if input.clears() {
            return search::begun_at(project, input.at.0).map(|chat| (chat, 0));
        }
        let recorded = search::by_message(project, input.at.0, &Clue::Whole(&input.text));
        if recorded.is_some() || self.chat.is_found() {
            return recorded;
        }
        // Until its first message, a chat may still gain notices.
        let chat = project.chat(&input.writer)?;
        let offset = search::offset_at(&chat.file, input.at.0);
        (!Claim::is_taken(&chat.file)).then_some((chat, offset))
    }

    /// Reports what only the pane has: a reply as it grows, and a slash command's output.
    pub(super) async fn follow_composer(
        &mut self,
        screen: &Screen,
        composer: &Composer,
    ) -> Result<()> {
        if composer.is_in_turn() {
            if let Some(reply) = composer.last_reply().filter(|_| self.search.is_explained) {
                self.chat.stream(reply, &self.report);
            }
            return Ok(());
        }
        // A version that writes no record of resuming still draws the history.
        if last_echo(composer.above.iter().map(String::as_str)).is_some() {
            self.finish_resuming();
        }
        let command = self.inputs.unrecorded();
        let is_wanted =
            self.inputs.awaits_echo() || command.is_some_and(|it| may_be_command(&it.text));
        if !is_wanted || self.search.drawn == composer.above {
            return Ok(());
        }
        self.search.drawn.clone_from(&composer.above);
        let scrollback = self.pane.capture_with_history(OUTPUT_LINES).await?;
        let Some(whole) = ScreenView::of_text(&scrollback).composer() else {
            self.search.drawn.clear();
            return Ok(());
        };
        let exchange = Exchange::read(&whole.above);
        if let Some(echo) = &exchange.echo {
            self.inputs.see_echo(echo);
        }
        self.catch_up(screen, &ScreenView::Composer(composer.clone()));
        self.report_output(exchange, screen.alternate);
        Ok(())
    }

    fn report_output(&self, exchange: Exchange, lacks_scrollback: bool) {
        let command = self.inputs.unrecorded();
        let Some(command) = command.filter(|it| may_be_command(&it.text)) else {
            return;
        };
        let is_its_output = match &exchange.echo {
            Some(echo) => command.has_echo(echo),
            None => lacks_scrollback && !command.clears(),
        };
        if is_its_output && !exchange.output.is_empty() {
            let id = format!("input:{}", command.at.0);
            let row = rows::command_row(&id, "Command", command.text.clone(), exchange.output);
            self.report.send(Event::Item(row));
        }
    }
}
