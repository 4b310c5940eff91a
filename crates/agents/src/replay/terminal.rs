//! A terminal that shows what a test tells it to, and keeps what is typed.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::tmux::{DEFAULT_SIZE, Input, Screen, Terminal};

type Effect = Box<dyn FnOnce(&ScriptedTerminal) + Send>;

/// Input is named as `1`, `Enter`, `C-s` or `paste:TEXT`.
#[derive(Default)]
pub struct ScriptedTerminal {
    state: Mutex<State>,
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    screen: Screen,
    /// The screen with its colours, if the test gave them.
    styled: Option<String>,
    locked: bool,
    stalled: bool,
    exited: bool,
    typed: Vec<String>,
    unread: VecDeque<String>,
    script: VecDeque<(String, Effect)>,
}

impl ScriptedTerminal {
    /// Draws this text, and leaves the title and the cursor as they are.
    pub fn show(&self, text: &str) {
        self.change(|screen| screen.text = text.to_owned());
    }

    /// Changes anything about the screen.
    pub fn change(&self, change: impl FnOnce(&mut Screen)) {
        let mut state = self.state.lock();
        change(&mut state.screen);
        state.styled = None;
        self.changes.send_replace(());
    }

    /// Gives the present screen its colours.
    pub fn set_styled(&self, styled: &str) {
        self.state.lock().styled = Some(styled.to_owned());
    }

    /// Adds a step to the script: when it is next and the agent reads this input, this text is drawn.
    pub fn on(&self, input: &str, text: &str) {
        let text = text.to_owned();
        self.on_input(input, move |terminal| terminal.show(&text));
    }

    /// Adds a step with any effect, such as a line in the agent's files. Input that is not next has no effect.
    pub fn on_input(&self, input: &str, effect: impl FnOnce(&Self) + Send + 'static) {
        let step = (input.to_owned(), Box::new(effect) as Effect);
        self.state.lock().script.push_back(step);
    }

    /// The agent stops reading, as under `kill -STOP`.
    pub fn stall(&self) {
        self.state.lock().stalled = true;
    }

    /// The agent reads what was typed meanwhile, and goes on.
    pub fn resume(&self) {
        self.state.lock().stalled = false;
        self.read_input();
    }

    /// The agent exits.
    pub fn exit(&self) {
        self.state.lock().exited = true;
        self.changes.send_replace(());
    }

    /// All that Beckon has typed.
    pub fn typed(&self) -> Vec<String> {
        self.state.lock().typed.clone()
    }

    pub fn is_locked(&self) -> bool {
        self.state.lock().locked
    }

    fn read_input(&self) {
        loop {
            let mut state = self.state.lock();
            if state.stalled {
                return;
            }
            let Some(input) = state.unread.pop_front() else {
                return;
            };
            let step = state.script.pop_front_if(|(awaited, _)| *awaited == input);
            drop(state);
            if let Some((_, effect)) = step {
                effect(self);
            }
        }
    }
}

#[async_trait]
impl Terminal for ScriptedTerminal {
    async fn capture(&self) -> Result<Screen> {
        let state = self.state.lock();
        ensure!(!state.exited, "the agent has exited");
        let mut screen = state.screen.clone();
        if screen.size == (0, 0) {
            screen.size = DEFAULT_SIZE;
        }
        Ok(screen)
    }

    async fn capture_styled(&self) -> Result<String> {
        let state = self.state.lock();
        Ok(state.styled.as_ref().unwrap_or(&state.screen.text).clone())
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    async fn has_exited(&self) -> bool {
        self.state.lock().exited
    }

    async fn lock(&self) -> Result<()> {
        self.state.lock().locked = true;
        Ok(())
    }

    fn unlock(&self) {
        self.state.lock().locked = false;
    }

    async fn input(&self, input: Input) -> Result<()> {
        let name = match input {
            Input::Named(name) | Input::Sequence(name) => name,
            Input::Char(c) => c.to_string(),
            Input::Paste(text) => format!("paste:{text}"),
        };
        let mut state = self.state.lock();
        state.typed.push(name.clone());
        state.unread.push_back(name);
        drop(state);
        self.read_input();
        Ok(())
    }

    fn has_unread_input(&self) -> bool {
        !self.state.lock().unread.is_empty()
    }

    async fn restore_size(&self) -> Result<()> {
        self.change(|screen| screen.size = DEFAULT_SIZE);
        Ok(())
    }
}
