//! Codex with no app-server: prompts from the pane by the hotkeys it shows, and the chat from the rollout.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use beckon_web::ws_types::{Answer, Key, NoticeKind, PromptContent, PromptType};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    MODES, keys, rollout,
    screen::{self, Pane as Seen},
};
use crate::{
    Activity, Adapter, Committed, ConversationRef, Cursor, Event, Launch, Link, Message, Prepared,
    Reading, RequestKey, RewindPoint, SendResult,
    support::{
        Dialog, Dialogs, Json, Reporter, Sight, Tail, files, maybe, mode, modes, notice,
        prompts::follow_up, until,
    },
    tmux::{Pane, Screen},
};

/// The composer is drawn before the trust dialog is, and no thread says when start-up is over.
const START_LULL: Duration = Duration::from_secs(4);

#[derive(Default, Serialize, Deserialize)]
struct Memo {
    conversation: Option<ConversationRef>,
    offset: u64,
    /// The last tool call recorded, which tells two identical dialogs apart.
    call: String,
    plan: String,
}

pub struct PaneDriver {
    launch: Launch,
    pane: Pane,
    report: Reporter,
    dialogs: Dialogs,
    memo: Memo,
    rollout: Option<Tail>,
    /// Whether the rollout has been looked for since the last turn began.
    searched: bool,
    ready_at: Option<Instant>,
}

impl PaneDriver {
    pub fn new(link: Link) -> Self {
        let memo: Memo = link
            .recovery
            .memo
            .clone()
            .and_then(|it| serde_json::from_value(it).ok())
            .unwrap_or_default();
        Self {
            rollout: memo
                .conversation
                .as_ref()
                .and_then(|it| Some(Tail::new(it.file.as_ref()?, memo.offset))),
            dialogs: Dialogs::new(&link),
            report: Reporter::new(link.events),
            launch: link.launch,
            pane: link.pane,
            memo,
            searched: false,
            ready_at: Some(Instant::now() + START_LULL),
        }
    }

    /// Follows the newest rollout of this folder that the session can have written.
    fn locate(&mut self) {
        let started = files::modified(&self.launch.dir.join("launch.json"));
        let ours = |meta: &Value| match (&self.launch.resume, meta["timestamp"].time()) {
            (Some(id), _) if meta["id"] == **id => true,
            (_, begun) => {
                begun >= Some(started)
                    && self.launch.cwd.as_os_str() == meta["cwd"].text()
                    && meta["source"] == "cli"
            }
        };
        let mut recent = rollout::all(&super::home(&self.launch.env))
            .into_iter()
            .filter(|file| self.launch.resume.is_some() || files::modified(file) >= started);
        let Some((meta, file)) =
            recent.find_map(|file| Some((rollout::meta(&file).filter(ours)?, file)))
        else {
            return;
        };
        let conversation = ConversationRef {
            id: meta["id"].text().into(),
            file: Some(file.clone()),
        };
        self.searched = true;
        match self.memo.conversation.replace(conversation.clone()) {
            Some(known) if known == conversation => return,
            Some(_) => self.report.send(Event::Item(notice(
                files::stem(&file),
                NoticeKind::Cleared,
                "",
            ))),
            None => {}
        }
        let offset = if meta["timestamp"].time() < Some(started) {
            files::size(&file)
        } else {
            0
        };
        self.report.send(Event::Conversation(conversation.clone()));
        self.report.send_all((offset > 0).then(|| Event::Older {
            conversation,
            cursor: Cursor(offset.into()),
        }));
        self.rollout = Some(Tail::new(file, offset));
    }

    fn catch_up(&mut self) {
        let Some(tail) = &mut self.rollout else {
            return;
        };
        for record in tail.records::<Value>() {
            let payload = &record["payload"];
            if payload["type"].text().ends_with("_call") {
                self.memo.call = payload["call_id"].text().into();
            }
            if payload["item"]["type"] == "Plan" {
                self.memo.plan = payload["item"]["text"].text().into();
            }
            self.report.send_all(rollout::row(&record).map(Event::Item));
        }
        self.memo.offset = tail.offset();
        self.report.memo(&self.memo);
    }

    /// Types a note under "None of the above". Text with no such row chosen would submit the first option.
    async fn write_note(&mut self, text: &str, question: &PromptContent) -> Result<Committed> {
        let same = |it: &str| {
            screen::read(it)
                .dialog()
                .filter(|it| it.content.description == question.description)
        };
        let (mut guard, _) = self
            .pane
            .guard(|it| same(&it.text))
            .await?
            .context("the terminal shows something else")?;
        guard
            .move_to(question.options.len(), |it| Some(same(it)?.cursor))
            .await?;
        guard.press(Key::Tab).await?;
        let before = guard
            .expect("the field for notes", |it| {
                it.contains("clear notes").then(|| it.to_owned())
            })
            .await?;
        guard.paste(text).await?;
        guard
            .expect("the text", |it| (it != before).then_some(()))
            .await?;
        guard.press(Key::Enter).await?;
        guard
            .expect("the question closing", |it| {
                (!it.contains("clear notes")).then_some(Committed::Taken)
            })
            .await
    }

    async fn answer(
        &mut self,
        key: &RequestKey,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Committed> {
        if let (PromptType::Question, None, Some(text)) = (
            content.prompt_type,
            &answer.selected_option,
            &answer.text_value,
        ) {
            return self.write_note(text, content).await;
        }
        self.catch_up();
        let delivery = self
            .dialogs
            .prepare(key, answer, |it| sight(it, &self.memo))
            .await?
            .commit()
            .await;
        self.report
            .send_all(follow_up(content, answer).filter(|_| delivery == Committed::Taken));
        Ok(delivery)
    }
}

fn sight(screen: &str, memo: &Memo) -> Sight {
    match screen::read(screen) {
        Seen::Request(dialog) => Sight::Dialog(Box::new(Dialog {
            occasion: format!("{}{}", dialog.occasion, memo.call),
            ..*dialog
        })),
        seen => seen.sight(&memo.plan),
    }
}

#[async_trait]
impl Adapter for PaneDriver {
    fn is_synced(&self) -> bool {
        true
    }

    async fn wait(&mut self) {
        tokio::select! {
            () = maybe(self.rollout.as_mut().map(Tail::changed)) => {}
            () = until(self.ready_at) => {}
        }
    }

    async fn observe(&mut self, screen: &Screen) -> Result<Reading> {
        let seen = screen::read(&screen.text);
        let idle = seen.clone().composer().filter(|composer| !composer.working);
        if !self.searched && (idle.is_none() || !self.report.is(Activity::Idle)) {
            self.locate();
        }
        self.catch_up();
        self.dialogs
            .observe(sight(&screen.text, &self.memo), &self.report, |it| {
                sight(it, &self.memo)
            })
            .await?;
        self.ready_at.take_if(|at| *at <= Instant::now());
        match idle {
            _ if self.ready_at.is_some() => {}
            Some(composer) => {
                let all = MODES
                    .into_iter()
                    .filter(|(id, _)| *id != "ask")
                    .map(|(id, label)| mode(id, label));
                self.report.modes(
                    if composer.planning { "plan" } else { "default" },
                    modes(all, "default"),
                );
                self.report.activity(Activity::Idle);
                self.searched = false;
            }
            None if seen == Seen::Unknown => {}
            None => self.report.activity(Activity::Working),
        }
        Ok(if matches!(seen, Seen::Unknown | Seen::Form) {
            Reading::Unknown
        } else {
            Reading::Known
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
        let sent = keys::submit(&self.pane, message).await?;
        if sent == SendResult::Delivered {
            self.report.activity(Activity::Working);
            self.ready_at = Some(Instant::now() + Duration::from_secs(1));
        }
        Ok(sent)
    }

    async fn interrupt(&mut self) -> Result<()> {
        self.pane
            .escape_if(|it| screen::read(&it.text).composer().filter(|it| it.working))
            .await
    }

    async fn set_mode(&mut self, mode: &str) -> Result<()> {
        anyhow::ensure!(mode != "ask", "Ask mode needs Codex's app-server");
        keys::set_planning(&self.pane, mode == "plan").await
    }

    async fn rewind(&mut self, _: &RewindPoint) -> Result<()> {
        bail!("going back needs Codex's app-server")
    }

    async fn finish(&mut self) {
        self.catch_up();
    }
}
