//! What the app-server's messages say about a session. It does no I/O: the driver feeds it and reads it.

use std::collections::HashMap;

use beckon_web::ws_types::{ItemBody, ItemId, NoticeKind, Outcome, Task, TaskState};
use serde_json::Value;

use super::{items, requests};
use crate::{
    Decider, Entry, Event, RequestKey, Resolution,
    support::{Json, notice},
};

#[derive(Default)]
pub struct Thread {
    /// The conversation on the screen. Any other thread is a sub-agent's.
    pub id: String,
    pub active: bool,
    pub turn: Option<String>,
    /// The newest plan's text.
    pub plan: String,
    /// The server's requests that have no answer.
    pub requests: Vec<Value>,
    /// Questions that do not block, as their items.
    pub questions: Vec<Value>,
    /// Who is thought to have decided on each item that has not finished.
    decided: HashMap<String, (RequestKey, Decider)>,
    /// Items that have started. A file approval has its diff only here.
    started: HashMap<String, Value>,
    /// The row that started each sub-agent's thread.
    parents: HashMap<String, ItemId>,
}

impl Thread {
    /// Says who to credit when this request's item finishes.
    fn credit(&mut self, request: &Value, by: Decider) {
        if let Some(item) = request["params"]["itemId"].as_str() {
            self.decided
                .insert(item.into(), (requests::key(request), by));
        }
    }

    pub fn read(&mut self, message: Value) -> Vec<Event> {
        let params = &message["params"];
        let own = params["threadId"] == *self.id;
        match message["method"].text() {
            "" => Vec::new(),
            _ if !message["id"].is_null() => self.ask(message).into_iter().collect(),
            "serverRequest/resolved" => self.settle(
                |request| request["id"] == params["requestId"],
                Resolution::in_terminal(Outcome::Unknown),
            ),
            "item/started" | "item/completed" => self.item(
                params["threadId"].text(),
                &params["item"],
                message["method"] == "item/completed",
            ),
            "turn/completed" => {
                let turn = &params["turn"];
                let mut events = self.settle(
                    |request| request["params"]["turnId"] == turn["id"],
                    Resolution::WITHDRAWN,
                );
                if own {
                    (self.turn, self.active) = (None, false);
                    events.extend(ending(turn).map(Event::Item));
                }
                events
            }
            _ if !own => Vec::new(),
            "turn/started" => {
                (self.turn, self.active) = (params["turn"]["id"].as_str().map(Into::into), true);
                Vec::new()
            }
            "item/agentMessage/delta" | "item/plan/delta" => {
                vec![Event::Append {
                    id: params["itemId"].text().into(),
                    text: params["delta"].text().into(),
                }]
            }
            "turn/plan/updated" => {
                let task = |it: &Value| Task {
                    text: it["step"].text().into(),
                    state: TaskState::named(it["status"].text()),
                };
                let tasks = params["plan"].list().iter().map(task).collect();
                vec![Event::Item(Entry::new(
                    format!("tasks:{}", params["turnId"].text()),
                    ItemBody::Tasks { tasks },
                ))]
            }
            _ => Vec::new(),
        }
    }

    fn ask(&mut self, request: Value) -> Option<Event> {
        let item = self
            .started
            .get(request["params"]["itemId"].text())
            .unwrap_or(&Value::Null);
        let (key, content) = (
            requests::key(&request),
            Box::new(requests::content(&request, item)?),
        );
        self.requests.retain(|known| known["id"] != request["id"]);
        self.requests.push(request);
        Some(Event::Asked { key, content })
    }

    /// Closes the requests that fit.
    pub fn settle(&mut self, fits: impl Fn(&Value) -> bool, resolution: Resolution) -> Vec<Event> {
        let closed: Vec<_> = self
            .requests
            .extract_if(.., |request| fits(request))
            .collect();
        closed
            .iter()
            .for_each(|request| self.credit(request, resolution.by));
        closed
            .iter()
            .map(|request| Event::Resolved {
                key: requests::key(request),
                resolution,
            })
            .collect()
    }

    pub fn item(&mut self, thread: &str, item: &Value, finished: bool) -> Vec<Event> {
        let (id, own, mut events) = (item["id"].text(), thread == self.id, Vec::new());
        let children = item["receiverThreadIds"]
            .list()
            .iter()
            .chain([&item["agentThreadId"]])
            .filter_map(Value::as_str);
        children.for_each(|child| {
            _ = self
                .parents
                .entry(child.into())
                .or_insert_with(|| id.into())
        });
        if finished {
            self.started.remove(id);
            if let Some((key, by)) = self
                .decided
                .remove(id)
                .filter(|(_, by)| *by != Decider::Agent)
            {
                let outcome = if item["status"] == "declined" {
                    Outcome::Denied
                } else {
                    Outcome::Allowed
                };
                events.push(Event::Resolved {
                    key,
                    resolution: Resolution { outcome, by },
                });
            }
        } else if item["type"] == "fileChange" {
            self.started.insert(id.into(), item.clone());
        }
        let parent = self.parents.get(thread).cloned();
        if own || (parent.is_some() && item["type"] != "userMessage") {
            events.extend(items::row(item, finished).map(|row| {
                Event::Item(Entry {
                    parent: parent.filter(|_| !own),
                    ..row
                })
            }));
        }
        match item["type"].text() {
            _ if !own || !finished => {}
            "plan" => self.plan = item["text"].text().into(),
            "agentMessage"
                if !item["questions"].list().is_empty()
                    && !self.questions.iter().any(|it| it["id"] == id) =>
            {
                events.push(Event::Asked {
                    key: RequestKey(id.into()),
                    content: Box::new(requests::async_content(item)),
                });
                self.questions.push(item.clone());
            }
            "userMessage" => events.extend(self.moved_on(&item["content"].joined_text())),
            _ => {}
        }
        events
    }

    /// A reply closes its question. Any other message closes them all.
    fn moved_on(&mut self, message: &str) -> Vec<Event> {
        let is_reply = message.contains(items::REPLY_TAG);
        let resolution = if is_reply {
            Resolution::in_terminal(Outcome::Answered)
        } else {
            Resolution::WITHDRAWN
        };
        let closed = self.questions.extract_if(.., |question| {
            !is_reply || message.contains(question["id"].text())
        });
        closed
            .map(|question| Event::Resolved {
                key: RequestKey(question["id"].text().into()),
                resolution,
            })
            .collect()
    }
}

fn ending(turn: &Value) -> Option<Entry> {
    let id = format!("ending:{}", turn["id"].text());
    match turn["status"].text() {
        "interrupted" => Some(notice(id, NoticeKind::Interrupted, "")),
        "failed" => Some(notice(
            id,
            NoticeKind::Error,
            turn["error"]["message"].text(),
        )),
        _ => None,
    }
}
