//! The real reducer, on a link that delays, repeats and drops frames.

use std::collections::VecDeque;

use beckon_web::{
    state::{Change, Update, View},
    ws_types::{
        Actor, ClientMessage, InteractivePrompt, PromptResponse, PromptResult, Rights,
        ServerMessage,
    },
};
use futures_util::FutureExt;
use rand::{RngExt, rngs::SmallRng};
use tokio::task::unconstrained;

use crate::{
    hub::{Connection, Hub},
    now,
    slim::Frames,
};

pub struct Client {
    pub view: View,
    /// What it was told of its own answers.
    pub results: Vec<PromptResult>,
    name: String,
    connection: Option<Connection>,
    up: VecDeque<ClientMessage>,
    down: VecDeque<ServerMessage>,
    /// Every prompt that it has ever shown, so that it can tap one that has just gone.
    seen: Vec<InteractivePrompt>,
}

impl Client {
    pub fn new(number: usize) -> Self {
        Self {
            view: View::default(),
            results: Vec::new(),
            name: number.to_string(),
            connection: None,
            up: VecDeque::new(),
            down: VecDeque::new(),
            seen: Vec::new(),
        }
    }

    pub fn connect(&mut self, hub: &Hub) {
        self.connection
            .get_or_insert_with(|| hub.connect(Frames::Whole, Rights::Full));
    }

    /// Whatever was on its way, either way, is dropped.
    pub fn disconnect(&mut self, rng: &mut SmallRng) {
        self.connection = None;
        self.up.clear();
        self.down.clear();
        // Sometimes it is a reload, which keeps only the outbox.
        if rng.random_bool(0.3) {
            self.view = View::with_outbox(self.view.outbox().to_vec());
        }
        let _ = self.view.disconnected();
    }

    /// One of the last two prompts that it showed.
    pub fn pick_prompt(&self, rng: &mut SmallRng) -> Option<InteractivePrompt> {
        self.seen.iter().rev().nth(rng.random_range(0..2)).cloned()
    }

    pub fn respond(&mut self, response: PromptResponse) {
        let update = self.view.respond(response);
        self.apply(update);
    }

    /// Whether a frame is on its way.
    pub fn is_busy(&mut self) -> bool {
        self.collect_frames();
        !self.up.is_empty() || !self.down.is_empty()
    }

    pub fn carry_up(&mut self, hub: &Hub, rng: &mut SmallRng) {
        if let Some(ClientMessage::PromptResponse(response)) = next_frame(&mut self.up, rng)
            && let Some(connection) = &self.connection
        {
            hub.respond(connection.id, response, Actor::device(&self.name), None);
        }
    }

    pub fn carry_down(&mut self, rng: &mut SmallRng) {
        self.collect_frames();
        let Some(frame) = next_frame(&mut self.down, rng) else {
            return;
        };
        if let ServerMessage::InteractivePrompt(prompt) = &frame {
            self.seen.push((**prompt).clone());
        }
        let update = self.view.receive(frame, now());
        self.apply(update);
    }

    fn collect_frames(&mut self) {
        let Some(connection) = &mut self.connection else {
            return;
        };
        while let Some(Some(frame)) = unconstrained(connection.next()).now_or_never() {
            self.down.push_back(serde_json::from_str(&frame).unwrap());
        }
    }

    fn apply(&mut self, update: Update) {
        self.up.extend(update.send);
        for change in update.changes {
            if let Change::Answered(result) = change {
                self.results.push(result);
            }
        }
    }
}

/// A frame may come twice.
fn next_frame<T: Clone>(frames: &mut VecDeque<T>, rng: &mut SmallRng) -> Option<T> {
    if rng.random_bool(0.1) {
        frames.front().cloned()
    } else {
        frames.pop_front()
    }
}
