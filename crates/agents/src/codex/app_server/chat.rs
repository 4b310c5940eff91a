//! What the app-server's notifications say about a conversation. It does no I/O.

use std::collections::HashMap;

use beckon_web::ws_types::{ItemBody, ItemId, NoticeKind, Outcome, Task, TaskState};

use super::{prompts, requests::OpenRequests};
use crate::{
    Decider, Entry, Event, RequestKey, Resolution,
    codex::{
        messages::{
            AsyncQuestion, Changes, Failure, HookRun, HookStatus, Incoming, Item, ItemKind,
            Notification, Part, Request, Step, ThreadChange, Turn, TurnStatus,
        },
        rows,
    },
    support::notice,
};

/// The conversation on the screen, with its sub-agents.
#[derive(Default)]
pub struct Chat {
    /// Empty until the terminal UI has a thread.
    pub thread_id: String,
    pub is_active: bool,
    /// The running turn.
    pub turn_id: Option<String>,
    /// The newest plan's text.
    pub plan: String,
    /// The last turn proposed a plan, so the terminal UI is about to ask about it.
    pub has_new_plan: bool,
    /// Why the model is being tried again, while it is.
    pub retrying: Option<String>,
    /// What Beckon sent to begin the running turn. A message that a hook blocks is recorded nowhere else.
    pub sent: Option<String>,
    pub requests: OpenRequests,
    /// Questions that do not block, by their item.
    pub questions: Vec<(String, Vec<AsyncQuestion>)>,
    /// Those of them whose reply Beckon has written, with no word that it arrived.
    pub replies_in_doubt: Vec<String>,
    /// The edits that have started, since a request to approve one has no diff.
    edits: HashMap<String, Changes>,
    /// The row that started each sub-agent's thread.
    parents: HashMap<String, ItemId>,
}

impl Chat {
    pub fn read(&mut self, incoming: Incoming) -> Vec<Event> {
        match incoming {
            Incoming::Notification(notification) => self.read_notification(*notification),
            Incoming::Request(request) => self.ask(*request).into_iter().collect(),
            Incoming::Unreadable { method, is_request } => {
                let advice = match is_request {
                    true => "Answer it in the terminal.",
                    false => "The terminal may show more than this chat.",
                };
                let text = format!("Beckon cannot read {method} from this Codex. {advice}");
                let row = notice(format!("unreadable:{method}"), NoticeKind::Error, text);
                vec![Event::Item(row)]
            }
        }
    }

    fn ask(&mut self, request: Request) -> Option<Event> {
        let item_id = request.about.item_id.as_ref();
        let changes = item_id.and_then(|id| self.edits.get(id));
        let content = prompts::content(&request, changes)?;
        self.requests.ask(request, content)
    }

    fn read_notification(&mut self, notification: Notification) -> Vec<Event> {
        let Notification { thread_id, change } = notification;
        let is_own = thread_id == self.thread_id;
        match change {
            ThreadChange::Resolved { request_id } => {
                Vec::from_iter(self.requests.resolved(&request_id))
            }
            ThreadChange::ItemStarted { item } => self.item(&thread_id, &item, false),
            ThreadChange::ItemCompleted { item } => self.item(&thread_id, &item, true),
            ThreadChange::TurnCompleted { turn } => {
                let mut events = self.requests.withdraw_turn(&turn.id);
                if is_own {
                    events.extend(self.end_turn(&turn).map(Event::Item));
                }
                events
            }
            _ if !is_own => Vec::new(),
            ThreadChange::TurnStarted { turn } => {
                self.begin_turn(turn.id);
                Vec::new()
            }
            ThreadChange::Text { item_id, delta } => vec![Event::Append {
                id: item_id.into(),
                text: delta,
            }],
            ThreadChange::Tasks { turn_id, plan } => vec![Event::Item(tasks(&turn_id, plan))],
            ThreadChange::Hook { turn_id, run } => {
                Vec::from_iter(self.hook_row(turn_id, &run).map(Event::Item))
            }
            // One that is not retried comes again as the end of its turn.
            ThreadChange::Error {
                turn_id,
                error,
                will_retry: true,
            } => vec![Event::Item(self.retry(&turn_id, error))],
            _ => Vec::new(),
        }
    }

    pub fn begin_turn(&mut self, turn_id: String) {
        self.turn_id = Some(turn_id);
        self.is_active = true;
        self.has_new_plan = false;
    }

    fn end_turn(&mut self, turn: &Turn) -> Option<Entry> {
        self.turn_id = None;
        self.is_active = false;
        self.retrying = None;
        self.sent = None;
        let id = format!("ending:{}", turn.id);
        match turn.status {
            TurnStatus::Interrupted => Some(notice(id, NoticeKind::Interrupted, "")),
            TurnStatus::Failed => {
                let why = turn
                    .error
                    .as_ref()
                    .map_or("The turn failed.", |it| &it.message);
                Some(notice(id, NoticeKind::Error, why))
            }
            TurnStatus::InProgress | TurnStatus::Completed => None,
        }
    }

    fn retry(&mut self, turn_id: &str, error: Failure) -> Entry {
        let detail = error.additional_details.unwrap_or_default();
        let cause = crate::codex::retry_cause(&error.message, &detail);
        self.retrying = Some(cause.clone());
        notice(format!("retry:{turn_id}"), NoticeKind::Info, cause)
    }

    fn hook_row(&mut self, turn_id: Option<String>, run: &HookRun) -> Option<Entry> {
        let said = Part::join(&run.entries);
        let text = match run.status {
            HookStatus::Completed => return None,
            HookStatus::Failed => format!("A {} hook failed: {said}", run.event_name),
            _ if run.event_name == "userPromptSubmit" => {
                let message = self.sent.take().unwrap_or_default();
                format!("A hook blocked the message: {said}\n\n{message}")
            }
            _ => format!("A {} hook stepped in: {said}", run.event_name),
        };
        let id = format!("hook:{}:{}", turn_id.unwrap_or_default(), run.id);
        Some(notice(id, NoticeKind::Error, text.trim_end()))
    }

    /// Takes in an item of any thread.
    pub fn item(&mut self, thread_id: &str, item: &Item, finished: bool) -> Vec<Event> {
        self.remember(item, finished);
        let mut events = Vec::new();
        if finished && let Some(status) = item.status() {
            events.extend(self.requests.item_finished(&item.id, status));
        }
        if thread_id == self.thread_id {
            self.retrying = None;
            events.extend(rows::row(item, finished).map(Event::Item));
            if finished {
                events.extend(self.own_item_finished(item));
            }
        } else if let Some(parent) = self.parents.get(thread_id)
            && !item.is_user_message()
            && let Some(mut row) = rows::row(item, finished)
        {
            row.parent = Some(parent.clone());
            events.push(Event::Item(row));
        }
        events
    }

    /// Keeps what later messages refer to.
    fn remember(&mut self, item: &Item, finished: bool) {
        let children = match &item.kind {
            ItemKind::FileChange { .. } if finished => {
                self.edits.remove(&item.id);
                return;
            }
            ItemKind::FileChange { changes, .. } => {
                self.edits.insert(item.id.clone(), changes.clone());
                return;
            }
            ItemKind::CollabAgentToolCall {
                receiver_thread_ids,
                ..
            } => receiver_thread_ids.as_slice(),
            ItemKind::SubAgentActivity {
                agent_thread_id, ..
            } => std::slice::from_ref(agent_thread_id),
            _ => return,
        };
        for child in children {
            let row = item.id.as_str().into();
            self.parents.entry(child.clone()).or_insert(row);
        }
    }

    fn own_item_finished(&mut self, item: &Item) -> Vec<Event> {
        match &item.kind {
            ItemKind::Plan { text } => {
                self.plan.clone_from(text);
                self.has_new_plan = self.is_active;
                Vec::new()
            }
            ItemKind::AgentMessage {
                questions: Some(questions),
                ..
            } if !questions.is_empty() => {
                self.questions.retain(|(id, _)| *id != item.id);
                self.questions.push((item.id.clone(), questions.clone()));
                vec![Event::Asked {
                    key: RequestKey(item.id.clone()),
                    content: Box::new(prompts::async_content(questions)),
                }]
            }
            ItemKind::UserMessage { content } => self.close_questions(&Part::join(content)),
            _ => Vec::new(),
        }
    }

    /// A reply closes its question. Any other message closes them all.
    pub fn close_questions(&mut self, message: &str) -> Vec<Event> {
        let is_reply = message.contains(rows::REPLY_TAG);
        let is_closed = |(id, _): &mut (String, _)| !is_reply || message.contains(id.as_str());
        let close = |(id, _): (String, _)| {
            let resolution = if !is_reply {
                Resolution::WITHDRAWN
            } else if self.replies_in_doubt.contains(&id) {
                Resolution {
                    outcome: Outcome::Answered,
                    by: Decider::Beckon,
                }
            } else {
                Resolution::in_terminal(Outcome::Answered)
            };
            let key = RequestKey(id);
            Event::Resolved { key, resolution }
        };
        self.questions
            .extract_if(.., is_closed)
            .map(close)
            .collect()
    }
}

fn tasks(turn_id: &str, plan: Vec<Step>) -> Entry {
    let task = |step: Step| Task {
        state: TaskState::named(&step.status),
        text: step.step,
    };
    let tasks = plan.into_iter().map(task).collect();
    Entry::new(format!("tasks:{turn_id}"), ItemBody::Tasks { tasks })
}
