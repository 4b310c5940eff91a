//! Follows a session's chat file, and finds the next one when the session moves.

use std::path::PathBuf;

use beckon_web::ws_types::{ItemBody, ItemId, Millis, NoticeKind, ToolState};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    chat,
    prompts::plain,
    store::{self, Claim},
};
use crate::{
    ConversationRef, Cursor, Entry, Event, Launch,
    support::{Json, Reporter, Tail, Watch, files, may_be_command, maybe, notice},
    tmux::Screen,
};

/// The pane can still look idle this long after its message was recorded.
const LAG: Millis = 1500;

fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond() as Millis
}

/// Where to carry on after a restart: no later than the calls that still wait.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Place {
    conversation: Option<ConversationRef>,
    offset: u64,
    /// When the last message in the file was typed.
    typed_at: Millis,
}

pub struct Follower {
    launch: Launch,
    place: Place,
    project: Option<PathBuf>,
    /// On the list of projects, and then on this project's chats.
    folder: Watch,
    folder_changed: bool,
    /// Whether that is worth waking for. Every session of a project writes there, so mostly it can wait for the pane.
    searching: bool,
    file: Option<(Tail, Claim)>,
    /// The calls of the newest reply that has any, and where that reply is.
    batch: (Vec<Value>, u64),
    messages: u64,
    reply_due: bool,
    /// When the pane was last seen with no turn.
    idle_at: Millis,
    /// A message that Beckon is typing.
    expected: Option<String>,
    /// The reply that is being drawn, and the last one that was stored.
    live: Option<(ItemId, String)>,
    stored: String,
    /// The first row of each message in this turn, which a rewind may name.
    first_rows: Vec<(String, ItemId)>,
}

impl Follower {
    pub fn new(launch: &Launch, mut place: Place) -> Self {
        place.typed_at = place
            .typed_at
            .max(files::modified(&launch.dir.join("launch.json")));
        let file = place
            .conversation
            .as_ref()
            .and_then(|conversation| conversation.file.as_ref());
        Self {
            launch: launch.clone(),
            project: None,
            folder: Watch::new(store::root(&launch.env)),
            folder_changed: true,
            searching: true,
            file: file.map(|file| (Tail::new(file, place.offset), Claim::new(file))),
            batch: Default::default(),
            messages: 0,
            reply_due: false,
            idle_at: 0,
            expected: None,
            live: None,
            stored: String::new(),
            first_rows: Vec::new(),
            place,
        }
    }

    pub async fn changed(&mut self) {
        let folder = async {
            loop {
                self.folder.changed().await;
                self.folder_changed = true;
                if self.searching {
                    break;
                }
            }
        };
        tokio::select! {
            () = maybe(self.file.as_mut().map(|(tail, _)| tail.changed())) => {}
            () = folder => {}
        }
    }

    pub fn has_running_call(&self) -> bool {
        self.batch()
            .iter()
            .any(|call| chat::state(call) == ToolState::Running)
    }

    pub fn place(&self) -> Place {
        let read = self.file.as_ref().map_or(0, |(tail, _)| tail.offset());
        Place {
            offset: if self.has_running_call() {
                self.batch.1
            } else {
                read
            },
            ..self.place.clone()
        }
    }

    pub fn project(&self) -> Option<&PathBuf> {
        self.project.as_ref()
    }

    pub fn plans(&self) -> PathBuf {
        let id = self
            .place
            .conversation
            .as_ref()
            .map_or("", |conversation| &conversation.id);
        self.project
            .clone()
            .unwrap_or_default()
            .join(id)
            .join("plans")
    }

    pub fn batch(&self) -> &[Value] {
        &self.batch.0
    }

    /// How many messages the file has gained.
    pub fn messages(&self) -> u64 {
        self.messages
    }

    /// Whether the file ends in the middle of a turn.
    pub fn is_reply_due(&self) -> bool {
        self.reply_due
    }

    /// Says that this text is about to be typed, and gives [`Follower::messages`].
    pub fn expect_message(&mut self, text: &str) -> u64 {
        // A command is never recorded.
        (self.expected, self.idle_at) = (
            Some(plain(text)).filter(|_| !may_be_command(text)),
            now() + LAG,
        );
        self.messages
    }

    /// Finds the session's file, or the one that it has moved to.
    pub fn locate(&mut self, screen: &Screen, report: &Reporter) {
        self.searching = self.file.is_none()
            || self.expected.is_some()
            || screen.title.contains("Action Required");
        if self.project.is_none() {
            self.project = store::project(&self.launch.env, &self.launch.cwd);
            let Some(project) = &self.project else { return };
            self.folder = Watch::new(project.join("chats"));
        }
        let Some(project) = self.project.clone() else {
            return;
        };
        if let Some(resumed) = self
            .launch
            .resume
            .as_ref()
            .filter(|_| self.file.is_none())
            .and_then(|id| store::by_id(&project, id))
        {
            let offset = resumed.file.as_deref().map_or(0, files::size);
            return self.switch(resumed, offset, report);
        }
        // Only a pane that has a turn of its own can be the writer of another file.
        if self.expected.is_none()
            && screen.title.contains("Ready")
            && report.is(crate::Activity::Idle)
        {
            self.idle_at = now();
            return;
        }
        if !self.folder_changed {
            return;
        }
        let own_has_news = self
            .file
            .as_ref()
            .is_some_and(|(tail, _)| files::size(tail.path()) > tail.offset());
        let last_typed = screen
            .text
            .lines()
            .rfind(|line| line.starts_with(" > ") && !line.contains("Type your message"));
        let last_typed = plain(last_typed.unwrap_or_default());
        let since = (self.place.typed_at + 1).max(self.idle_at.saturating_sub(LAG));
        let fits = |text: &str| match &self.expected {
            Some(expected) => plain(text) == *expected,
            // A tall dialog can push the message off the screen.
            None if last_typed.is_empty() => screen.title.contains("Action Required"),
            None => last_typed.starts_with("PastedText") || plain(text).starts_with(&last_typed),
        };
        if !own_has_news && let Some((found, offset)) = store::by_message(&project, since, fits) {
            self.switch(found, offset, report);
        }
        self.folder_changed =
            own_has_news || self.expected.is_some() || !screen.title.contains("Working");
    }

    fn switch(&mut self, conversation: ConversationRef, offset: u64, report: &Reporter) {
        let Some(file) = &conversation.file else {
            return;
        };
        if self.file.is_some() {
            report.send(Event::Item(notice(
                format!("moved:{}:{offset}", conversation.id),
                NoticeKind::Cleared,
                "",
            )));
        }
        self.file = Some((Tail::new(file, offset), Claim::new(file)));
        self.batch = Default::default();
        report.send(Event::Conversation(conversation.clone()));
        if offset > 0 {
            report.send(Event::Older {
                conversation: conversation.clone(),
                cursor: Cursor(offset.into()),
            });
        }
        self.place.conversation = Some(conversation);
    }

    /// Reports new rows, and returns the calls that have ended.
    pub fn read(&mut self, report: &Reporter) -> Vec<Value> {
        let lines: Vec<_> = self
            .file
            .iter_mut()
            .flat_map(|(tail, _)| tail.lines())
            .collect();
        let mut ended = Vec::new();
        for (offset, record) in lines
            .into_iter()
            .filter_map(|line| Some((line.offset, line.json::<Value>()?)))
        {
            if let Some(target) = record["$rewindTo"].as_str() {
                let first = self
                    .first_rows
                    .iter()
                    .find(|(message, _)| message == target);
                report.send(Event::Truncate {
                    from: first.map_or(target.into(), |(_, row)| row.clone()),
                });
                self.batch = Default::default();
            }
            self.reply_due = chat::calls_for_reply(&record).unwrap_or(self.reply_due);
            if chat::typed_text(&record).is_some() {
                self.messages += 1;
                self.place.typed_at = record["timestamp"].time().unwrap_or(self.place.typed_at);
                (self.expected, self.live, self.batch) = Default::default();
                self.first_rows.clear();
                self.stored.clear();
            }
            if let calls @ [_, ..] = record["toolCalls"].list() {
                ended.extend(
                    calls
                        .iter()
                        .filter(|call| chat::state(call) != ToolState::Running)
                        .cloned(),
                );
                self.batch = (calls.to_vec(), offset);
            }
            let rows = chat::rows(&record);
            self.first_rows.extend(
                rows.first()
                    .map(|row| (record["id"].text().to_owned(), row.id.clone())),
            );
            if let Some(ItemBody::Assistant { text, .. }) = rows
                .iter()
                .map(|row| &row.body)
                .find(|it| matches!(it, ItemBody::Assistant { .. }))
            {
                self.stored = plain(text);
                report.send_all(self.live.take().map(|(id, _)| Event::Remove(vec![id])));
            }
            report.send_all(rows.into_iter().map(Event::Item));
        }
        ended
    }

    /// The file gets a reply only when it is complete, so until then it is taken from the pane.
    pub fn stream(&mut self, drawn: Option<String>, report: &Reporter) {
        let start = |text: &str| {
            text.chars()
                .filter(|c| c.is_alphabetic())
                .take(24)
                .collect::<String>()
        };
        let is_new = |text: &String| {
            self.expected.is_none() && !start(&self.stored).starts_with(&start(text))
        };
        let Some(text) = drawn.filter(is_new) else {
            return;
        };
        let (id, before) = self.live.get_or_insert_with(|| {
            (
                ItemId(format!("live:{:x}", rand::random::<u64>())),
                String::new(),
            )
        });
        match text.strip_prefix(before.as_str()) {
            Some("") => {}
            Some(more) => report.send(Event::Append {
                id: id.clone(),
                text: more.to_owned(),
            }),
            None => report.send(Event::Item(Entry::new(
                id.clone(),
                ItemBody::Assistant {
                    text: text.clone(),
                    streaming: true,
                },
            ))),
        }
        *before = text;
    }
}
