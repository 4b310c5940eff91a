//! Follows the rollout that a session's Codex is writing: its rows, and where its turns begin and end.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use beckon_web::ws_types::NoticeKind;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::open_files::{HolderFinder, is_rollout, locked_id};
use crate::{
    ConversationRef, Cursor, Event, Link,
    codex::{
        args::Arguments,
        home,
        messages::ItemKind,
        rollout::{
            self, Format,
            record::{Payload, Record},
        },
    },
    support::{Line, Reporter, Tail, files, maybe, notice, until},
};

/// Codex's open files are looked at no more often than this.
const SEARCH_PACE: Duration = Duration::from_millis(300);

/// What comes back after a restart.
#[derive(Default, Serialize, Deserialize)]
pub struct Memo {
    conversation: Option<ConversationRef>,
    offset: u64,
    /// The last tool call recorded, which tells two identical dialogs apart.
    pub call: String,
    pub plan: String,
    #[serde(default)]
    pub is_in_turn: bool,
}

/// Reads one session's conversation from disk.
pub struct Follower {
    pub memo: Memo,
    /// Codex holds a conversation, so it is past the dialogs that it shows at its start.
    pub has_thread: bool,
    /// How many conversations it holds.
    pub threads: usize,
    /// How many turns have been seen to begin.
    pub turns: u64,
    /// The last turn recorded nothing, as when a hook blocks its message. This is an id for a row about that.
    pub empty_turn: Option<String>,
    /// The last turn proposed a plan.
    pub has_new_plan: bool,
    home: PathBuf,
    /// `None` if the conversation is on some other server.
    holder: Option<HolderFinder>,
    tail: Option<Tail>,
    format: Option<Format>,
    turn_has_rows: bool,
    /// Whatever a conversation recorded before this time is its history.
    since: u64,
    last_search: Option<Instant>,
    next_search: Option<Instant>,
}

impl Follower {
    pub fn new(link: &Link) -> Self {
        let stored = link.recovery.memo.as_ref();
        let memo = stored.and_then(|memo| Memo::deserialize(memo).ok());
        let memo = memo.unwrap_or_default();
        let file = memo.conversation.as_ref().and_then(|it| it.file.as_ref());
        let launch = &link.launch;
        let is_local = !Arguments::read(&launch.args).runs_elsewhere();
        Self {
            has_thread: file.is_some(),
            threads: 0,
            turns: 0,
            empty_turn: None,
            has_new_plan: false,
            home: home(&launch.env),
            holder: is_local.then(|| HolderFinder::new(launch.session_id.as_str())),
            tail: file.map(|file| Tail::new(file, memo.offset)),
            format: None,
            turn_has_rows: true,
            since: files::modified(&launch.dir.join("launch.json")),
            last_search: None,
            next_search: Some(Instant::now()),
            memo,
        }
    }

    /// Whether there can be a rollout on this machine.
    pub fn is_local(&self) -> bool {
        self.holder.is_some()
    }

    /// Codex may have opened another conversation.
    pub fn search_soon(&mut self) {
        let allowed = self.last_search.map(|last| last + SEARCH_PACE);
        self.next_search = Some(allowed.unwrap_or_else(Instant::now));
    }

    /// Returns when there may be more to read. Cancelling it loses nothing.
    pub async fn wait(&mut self) {
        tokio::select! {
            () = maybe(self.tail.as_mut().map(Tail::changed)) => {}
            () = until(self.next_search) => {}
        }
    }

    /// Reports all that has been written.
    pub fn catch_up(&mut self, report: &mut Reporter) {
        self.read_lines(report);
        if self
            .next_search
            .take_if(|at| *at <= Instant::now())
            .is_some()
        {
            self.last_search = Some(Instant::now());
            self.search(report);
            self.read_lines(report);
        }
        report.memo(&self.memo);
    }

    /// Codex keeps the conversations that it has left open too. The one on the screen was written to last.
    fn search(&mut self, report: &Reporter) {
        let Some(holder) = &mut self.holder else {
            return;
        };
        let held = holder.conversation_files();
        self.has_thread |= !held.is_empty();
        let ids: Vec<_> = held.iter().filter_map(|it| locked_id(it)).collect();
        self.threads = ids.len();
        let mut rollouts: Vec<_> = held.iter().filter(|it| is_rollout(it)).cloned().collect();
        if rollouts.is_empty() && !ids.is_empty() && self.tail.is_none() {
            // A resumed conversation is locked at once, and may not be opened until it is written to.
            rollouts = rollout::all(&self.home);
            rollouts.retain(|file| ids.iter().any(|id| files::stem(file).contains(id)));
        }
        rollouts.sort_by_key(|file| std::cmp::Reverse(files::modified(file)));
        for file in rollouts {
            if self.tail.as_ref().is_some_and(|tail| tail.path() == file) {
                return;
            }
            if let Some(meta) = rollout::meta(&file) {
                return self.follow(&file, meta, report);
            }
        }
    }

    fn follow(&mut self, file: &Path, meta: rollout::record::Meta, report: &Reporter) {
        let conversation = ConversationRef {
            id: meta.id,
            file: Some(file.to_owned()),
        };
        let before = self.memo.conversation.replace(conversation.clone());
        if let Some(before) = &before {
            let kind = match before.id == conversation.id {
                true => NoticeKind::Rewound,
                false => NoticeKind::Cleared,
            };
            report.send(Event::Item(notice(files::stem(file), kind, "")));
        }
        let offset = rollout::start_of_time(file, self.since);
        report.send(Event::Conversation(conversation.clone()));
        report.send(Event::Folder(meta.cwd.into()));
        if offset > 0 || (before.is_none() && meta.history_base.is_some()) {
            let cursor = Cursor(offset.into());
            report.send(Event::Older {
                conversation,
                cursor,
            });
        }
        self.tail = Some(Tail::new(file, offset));
        self.format = None;
        self.memo.is_in_turn = false;
    }

    fn read_lines(&mut self, report: &Reporter) {
        let Some(mut tail) = self.tail.take() else {
            return;
        };
        let file = tail.path().to_owned();
        for line in tail.lines() {
            report.send_all(self.read_line(&file, &line).map(Event::Item));
        }
        self.memo.offset = tail.offset();
        self.tail = Some(tail);
    }

    fn read_line(&mut self, file: &Path, line: &Line) -> Option<crate::Entry> {
        let id = rollout::line_id(file, line);
        let Some(record) = line.json::<Record>() else {
            return rollout::unreadable(line, &id);
        };
        self.since = self.since.max(record.time().unwrap_or(0));
        match &record.payload {
            Payload::TaskStarted { .. } => {
                self.memo.is_in_turn = true;
                self.turns += 1;
                self.turn_has_rows = false;
                self.empty_turn = None;
            }
            Payload::TaskComplete { error } => {
                self.memo.is_in_turn = false;
                self.empty_turn = (!self.turn_has_rows && error.is_none()).then(|| id.clone());
            }
            Payload::TurnAborted => {
                self.memo.is_in_turn = false;
                return Some(notice(id, NoticeKind::Interrupted, ""));
            }
            Payload::FunctionCall { call_id, .. } => self.memo.call.clone_from(call_id),
            Payload::ItemCompleted { item, .. } => {
                if let ItemKind::Plan { text } = &item.kind {
                    self.memo.plan.clone_from(text);
                    self.has_new_plan = true;
                }
            }
            _ => {}
        }
        self.format = self.format.or_else(|| rollout::format_of(file));
        let row = rollout::row(&record, self.format.unwrap_or(Format::Items), &id);
        self.turn_has_rows |= row.is_some();
        row
    }
}
