//! The agent's requests, from when they are asked until the agent has read their replies.

use std::collections::HashMap;

use anyhow::{Context, Result};
use beckon_web::ws_types::{Answer, PromptContent};
use serde_json::{Value, json};

use super::prompts::Shape;
use crate::{Delivery, Event, RequestKey, Resolution};

/// How far the reply to a request has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Waiting,
    /// The reply is on its way, and the agent has not read it.
    Answered,
    Taken,
    Withdrawn,
}

/// A request whose reply the agent has not read.
pub struct Request {
    pub id: Value,
    pub key: RequestKey,
    /// The agent's id for the call that asks.
    pub call: Option<String>,
    pub content: PromptContent,
    pub shape: Shape,
}

/// Every request of the session, with the replies that are still owed.
#[derive(Default)]
pub struct Requests {
    /// Oldest first.
    open: Vec<Request>,
    states: HashMap<RequestKey, State>,
    /// The replies that need no person, oldest first.
    owed: Vec<Value>,
}

impl Requests {
    /// How many there have been.
    pub fn count(&self) -> usize {
        self.states.len()
    }

    pub fn state(&self, key: &RequestKey) -> Option<State> {
        self.states.get(key).copied()
    }

    pub fn ask(&mut self, request: Request) -> Event {
        let asked = asked(&request);
        self.states.insert(request.key.clone(), State::Waiting);
        self.open.push(request);
        asked
    }

    /// Each open request, as it was first reported.
    pub fn ask_again(&self) -> Vec<Event> {
        self.open.iter().map(asked).collect()
    }

    /// Replies to a request that Beckon does not take.
    pub fn refuse(&mut self, id: Value, code: i64, message: &str) {
        let error = json!({"code": code, "message": message});
        let reply = json!({"jsonrpc": "2.0", "id": id, "error": error});
        self.owed.push(reply);
    }

    pub fn owed(&self) -> Option<Value> {
        self.owed.first().cloned()
    }

    /// The frame that gives an answer.
    pub fn reply(&self, key: &RequestKey, answer: &Answer) -> Result<Value> {
        let request = self.open.iter().find(|it| it.key == *key);
        let request = request.context("the agent no longer waits on this")?;
        let result = request.shape.result(&request.content, answer)?;
        Ok(reply(&request.id, result))
    }

    /// Notes a reply that is on its way. Gives the id of the call that it denies, if it does.
    pub fn replied(&mut self, id: &Value, result: &Value) -> Option<String> {
        self.owed.retain(|owed| owed["id"] != *id);
        let request = self.open.iter().find(|it| it.id == *id)?;
        self.states.insert(request.key.clone(), State::Answered);
        let denies = request.shape.denies(result);
        request.call.clone().filter(|_| denies)
    }

    /// The agent has read a reply.
    pub fn read(&mut self, id: &Value) -> Option<Event> {
        let is_its = |it: &Request| it.id == *id && self.states[&it.key] == State::Answered;
        let key = self.open.remove(self.open.iter().position(is_its)?).key;
        self.states.insert(key.clone(), State::Taken);
        let delivery = Delivery::Taken;
        Some(Event::Delivery { key, delivery })
    }

    /// Closes the waiting request with this id, or with none all that wait. Each is owed a reply that says so.
    pub fn withdraw(&mut self, id: Option<&Value>) -> Vec<Event> {
        let is_meant = |it: &mut Request| {
            self.states[&it.key] == State::Waiting && id.is_none_or(|id| it.id == *id)
        };
        let withdrawn: Vec<_> = self.open.extract_if(.., is_meant).collect();
        let mut events = Vec::new();
        for Request { id, key, shape, .. } in withdrawn {
            self.owed.push(reply(&id, shape.cancelled()));
            self.states.insert(key.clone(), State::Withdrawn);
            let resolution = Resolution::WITHDRAWN;
            events.push(Event::Resolved { key, resolution });
        }
        events
    }
}

fn asked(request: &Request) -> Event {
    Event::Asked {
        key: request.key.clone(),
        content: Box::new(request.content.clone()),
    }
}

fn reply(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}
