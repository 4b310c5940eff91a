//! Keeps up with the app-server: which thread is on the screen, and what it said while Beckon was away.
//!
//! The server announces every thread, but sends a thread's items and requests only to the clients that have joined
//! it, and a thread can be joined only once it is on disk. A new one is put there when there is something to say in
//! it, so that opening Codex and leaving stores nothing.

use std::{collections::HashSet, time::Duration};

use anyhow::Result;
use beckon_web::ws_types::NoticeKind;
use serde_json::json;
use tokio::time::Instant;

use super::{
    AppServerAdapter,
    rpc::{CallError, LinkEvent, unless_refused},
};
use crate::{
    ConversationRef, Event,
    codex::messages::{
        Incoming, Joined, Notification, Page, Status, Thread, ThreadChange, ThreadReply, TurnStatus,
    },
    support::{notice, read_only},
};

/// How soon a thread that could not be joined is tried again.
const RETRY: Duration = Duration::from_millis(100);

/// What is known on the present connection.
#[derive(Default)]
pub struct Threads {
    /// The server has said which threads it has.
    pub is_listed: bool,
    /// It has also repeated every request that still waits.
    pub is_synced: bool,
    pub is_server_gone: bool,
    /// The conversation waits on a request, though perhaps one that Beckon cannot read.
    pub is_waiting: bool,
    /// A thread was waiting when it was joined, and its requests have yet to be repeated.
    expects_requests: bool,
    joined: HashSet<String>,
    /// Threads that are never stored, such as those that make up a title.
    ephemeral: HashSet<String>,
    /// Threads to look at, in order.
    wanted: Vec<String>,
    /// A thread to join even if that puts it on disk.
    needed: Option<String>,
    /// Threads whose goal the server will send because Beckon joined them.
    own_joins: Vec<String>,
}

impl Threads {
    fn want(&mut self, id: &str) {
        self.wanted.retain(|wanted| wanted != id);
        self.wanted.push(id.to_owned());
    }

    /// Something is about to happen in this thread that must not be missed.
    pub fn need_joining(&mut self, id: &str) {
        let is_new = !self.joined.contains(id) && self.needed.as_deref() != Some(id);
        if is_new && !id.is_empty() {
            self.needed = Some(id.to_owned());
            // A thread that the terminal UI has opened since comes after it.
            self.wanted.insert(0, id.to_owned());
        }
    }

    /// When to catch up again, even if nothing arrives.
    pub fn next_try(&self, is_responsive: bool) -> Option<Instant> {
        (is_responsive && !self.wanted.is_empty()).then(|| Instant::now() + RETRY)
    }
}

impl AppServerAdapter {
    /// Reads all that has arrived, and joins the threads that it names.
    pub(super) async fn catch_up(&mut self) -> Result<()> {
        self.read_events().await?;
        if self.rpc.is_responsive() {
            self.list_threads().await?;
            self.join_wanted().await?;
            self.read_events().await?;
            self.finish_syncing().await?;
            self.repeat_answers().await?;
            self.report_models().await?;
        }
        self.report.memo(&self.memo);
        Ok(())
    }

    /// Catches up, and makes sure that nothing more in the conversation on the screen is missed.
    pub(super) async fn join_own_thread(&mut self) -> Result<()> {
        self.catch_up().await?;
        self.threads.need_joining(&self.chat.thread_id);
        self.catch_up().await
    }

    async fn list_threads(&mut self) -> Result<()> {
        if self.threads.is_listed {
            return Ok(());
        }
        let mut loaded: Page<String> = self.rpc.call("thread/loaded/list", json!({})).await?;
        // Ids sort by age, and a thread that began after the last known one has taken its place on the screen.
        loaded.data.sort();
        for id in loaded.data {
            if id >= self.memo.thread && !self.memo.left.contains(&id) {
                self.threads.want(&id);
            }
        }
        self.threads.is_listed = true;
        Ok(())
    }

    async fn join_wanted(&mut self) -> Result<()> {
        for id in self.threads.wanted.clone() {
            let joined = self.join(&id).await;
            // A server that is there and gave a useless reply would only give it again.
            let try_again = match &joined {
                Ok(is_done) => !is_done,
                Err(_) => !self.rpc.is_responsive(),
            };
            if !try_again {
                self.threads.wanted.retain(|wanted| *wanted != id);
            }
            joined?;
        }
        Ok(())
    }

    async fn finish_syncing(&mut self) -> Result<()> {
        let threads = &self.threads;
        let is_ready = threads.is_listed && threads.wanted.is_empty() && !threads.expects_requests;
        if threads.is_synced || !is_ready {
            return Ok(());
        }
        if self.chat.requests.has_any_from_before() {
            self.rpc.round_trip().await?;
            self.read_events().await?;
        }
        if self.threads.is_listed {
            let closed = self.chat.requests.close_those_from_before();
            self.report.send_all(closed);
            self.threads.is_synced = true;
        }
        Ok(())
    }

    async fn read_events(&mut self) -> Result<()> {
        while let Some(event) = self.rpc.next() {
            match event {
                LinkEvent::Connected => self.threads = Threads::default(),
                LinkEvent::Lost => {
                    self.threads = Threads::default();
                    self.chat.requests.lose_link();
                }
                LinkEvent::ServerGone => {
                    self.threads.is_server_gone = true;
                    self.threads.is_synced = true;
                    let closed = self.chat.requests.close_those_from_before();
                    self.report.send_all(closed);
                }
                LinkEvent::Message(incoming) => {
                    match &incoming {
                        Incoming::Notification(notification) => self.follow(notification).await?,
                        Incoming::Unreadable {
                            is_request: false, ..
                        } => {}
                        _ => self.threads.expects_requests = false,
                    }
                    let events = self.chat.read(incoming);
                    self.report_rows(events);
                }
            }
        }
        Ok(())
    }

    /// Acts on what a notification says about threads.
    async fn follow(&mut self, notification: &Notification) -> Result<()> {
        let id = &notification.thread_id;
        let is_own = *id == self.chat.thread_id;
        match &notification.change {
            ThreadChange::ThreadStarted { thread } if thread.ephemeral => {
                self.threads.ephemeral.insert(id.clone());
            }
            _ if self.threads.ephemeral.contains(id) => {}
            ThreadChange::ThreadStarted { .. } => self.threads.want(id),
            ThreadChange::Status {
                status: Status::NotLoaded,
            } => {
                self.threads.joined.remove(id);
            }
            ThreadChange::Status { .. } if !self.threads.joined.contains(id) => {
                self.threads.want(id)
            }
            ThreadChange::Status { status } if is_own => {
                self.threads.is_waiting = status.is_waiting();
                self.threads.expects_requests &= status.is_waiting();
            }
            // These two are all that shows of `/resume` with a conversation that is still loaded.
            ThreadChange::TurnStarted { .. } if self.memo.left.contains(id) => {
                self.threads.want(id)
            }
            ThreadChange::Goal { turn_id: None } => {
                let own_joins = &mut self.threads.own_joins;
                if let Some(place) = own_joins.iter().position(|joined| joined == id) {
                    own_joins.remove(place);
                } else if self.memo.left.contains(id) {
                    self.threads.want(id);
                }
            }
            ThreadChange::Settings { thread_settings } if is_own => {
                self.note_settings(thread_settings.clone());
            }
            ThreadChange::Tokens { token_usage } if is_own => self.report_context(token_usage),
            ThreadChange::Limits { rate_limits } => self.report_limits(rate_limits),
            ThreadChange::Reverted if is_own => self.drop_reverted().await?,
            _ => {}
        }
        Ok(())
    }

    /// Looks at a thread, and joins it if there is reason to. `false` asks for another try.
    async fn join(&mut self, id: &str) -> Result<bool> {
        let read = self.rpc.call("thread/read", json!({"threadId": id})).await;
        let Some(ThreadReply { thread }) = unless_refused(read)? else {
            return Ok(true);
        };
        if thread.ephemeral {
            return Ok(true);
        }
        let is_main = thread.parent_thread_id.is_none();
        let has_moved = is_main && id != self.chat.thread_id;
        if has_moved {
            self.move_to(&thread);
        }
        if is_main {
            self.chat.is_active = thread.status.is_active();
        }

        let Some(joined) = self.subscribe(&thread).await? else {
            self.is_launching &= !is_main;
            return Ok(!thread.status.is_active());
        };
        self.threads.joined.insert(id.to_owned());
        self.threads.own_joins.push(id.to_owned());
        self.threads.expects_requests |= joined.thread.status.is_waiting();
        let turns = joined.initial_turns_page.into_iter();
        let running = turns
            .flat_map(|page| page.data)
            .find(|turn| turn.status == TurnStatus::InProgress);
        if is_main {
            self.chat.is_active = joined.thread.status.is_active();
            self.chat.turn_id = running.as_ref().map(|turn| turn.id.clone());
            self.threads.is_waiting = joined.thread.status.is_waiting();
            self.note_settings(joined.settings);
            self.read_history(&thread, has_moved).await?;
        }
        if let Some(turn) = running {
            self.read_running_turn(id, &turn);
        }
        if is_main {
            self.make_mode_true().await;
        }
        Ok(true)
    }

    /// `None` for a thread that is not on disk.
    async fn subscribe(&mut self, thread: &Thread) -> Result<Option<Joined>, CallError> {
        let params = json!({
            "threadId": thread.id,
            "excludeTurns": true,
            "initialTurnsPage": {"limit": 1, "itemsView": "full"},
        });
        let joined = unless_refused(self.rpc.call("thread/resume", params.clone()).await)?;
        let is_needed = thread.status.is_active()
            || self.threads.needed.as_ref() == Some(&thread.id)
            || read_only::is_on(&self.launch.dir)
            || self.launches_in_other_mode();
        if joined.is_some() || !is_needed {
            return Ok(joined);
        }
        // A new thread is in no section, so this changes nothing, but it does store the thread.
        let nowhere = json!({"threadId": thread.id, "sectionId": null});
        unless_refused(self.rpc.request("thread/section/move", nowhere).await)?;
        unless_refused(self.rpc.call("thread/resume", params).await)
    }

    fn move_to(&mut self, thread: &Thread) {
        let old = std::mem::replace(&mut self.chat.thread_id, thread.id.clone());
        if !old.is_empty() {
            let id = format!("moved:{}:{old}", thread.id);
            self.report
                .send(Event::Item(notice(id, NoticeKind::Cleared, "")));
            self.report.send_all(self.chat.close_questions(""));
            self.memo.left.push(old);
        }
        self.memo.left.retain(|left| *left != thread.id);
        self.memo.thread.clone_from(&thread.id);
        self.memo.messages.clear();
        self.chat.turn_id = None;
        self.chat.retrying = None;
        self.settings = None;
        self.commands.forget();
        self.report.send(Event::Conversation(conversation(thread)));
        self.report.send(Event::Folder(thread.cwd.clone()));
        if let Some(model) = &thread.model {
            self.report_model(model, thread.reasoning_effort.as_deref());
        }
    }
}

pub fn conversation(thread: &Thread) -> ConversationRef {
    ConversationRef {
        id: thread.id.clone(),
        file: thread.path.clone(),
    }
}
