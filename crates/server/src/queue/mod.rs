//! One session's waiting messages and pending mode, with no clock, socket or database in it.
//!
//! A message waits until the agent is idle, since an Enter that meets a dialog approves it. The hub
//! then asks for the next [`NextDelivery`], stores the queue, and only then carries the step out, so a crash
//! leaves the message `unsure` and never sends it twice. One step runs at a time, and a pending mode
//! goes before any message. A mode, and a message that is marked `now`, may also go into a running turn, when the
//! adapter says that there is a safe opening.
//!
//! ```text
//! Queued -> Sending -> gone, once the agent has it
//!   ^         |-> Queued    it was not safe yet
//!   |         |-> Failed    nothing reached the agent
//!   `- edit --+-> Unsure    it may have, and it goes if the transcript shows it
//! ```

#[cfg(test)]
mod tests;

use anyhow::{Context, Result, ensure};
use beckon_agents::{Message, SendResult, Steering, may_be_command};
use beckon_common::squeeze;
use beckon_web::ws_types::{
    EDIT_LEASE_MS, MAX_ATTACHMENTS, MAX_TEXT_BYTES, MessageId, Millis, QueueState, QueuedMessage,
};

const MAX_QUEUED: usize = 100;
const MAX_QUEUED_BYTES: usize = 4 << 20;
const MAX_EDITORS: usize = 100;
/// The wait before a step that could not be taken is tried again.
const RETRY_MS: Millis = 700;

/// Begins the id of a message that an adapter queued.
const FOLLOW_UP: &str = "follow-up:";
/// The note on a message that the end of its session left unsent. A resume finds them by it.
const ENDED_FIRST: &str = "The session ended first.";
const ALREADY_GONE: &str = "that message has already gone to the agent";

/// What waits for one session's agent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Queue {
    messages: Vec<QueuedMessage>,
    pending_mode: Option<String>,
    doing: Doing,
    /// A rollback is under way in the session's folder.
    paused: bool,
    leases: Vec<Lease>,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Doing {
    #[default]
    Nothing,
    Sending(MessageId),
    ChangingMode(String),
    WaitingUntil(Millis),
}

/// One editor's hold on a message.
#[derive(Clone, Debug, PartialEq)]
struct Lease {
    message: MessageId,
    /// `None` for a hold from before a restart, which any editor takes over.
    editor: Option<String>,
    until: Millis,
}

/// What an agent gets next.
#[derive(Clone, Debug, PartialEq)]
pub enum NextDelivery {
    /// [`Queue::finish_mode_change`] must follow.
    ChangeMode(String),
    /// [`Queue::finish_send`] must follow.
    Send(QueuedMessage),
}

impl Queue {
    /// A queue as it was stored. What was being sent then may have arrived.
    pub fn restore(
        mut messages: Vec<QueuedMessage>,
        pending_mode: Option<String>,
        now: Millis,
    ) -> Self {
        let mut leases = Vec::new();
        for message in &mut messages {
            if message.state == QueueState::Sending {
                let why = "Beckon restarted while it was being sent.";
                mark(message, QueueState::Unsure, why);
            }
            if message.editing {
                leases.push(Lease {
                    message: message.message_id.clone(),
                    editor: None,
                    until: now + EDIT_LEASE_MS,
                });
            }
        }
        Self {
            messages,
            pending_mode,
            leases,
            ..Self::default()
        }
    }

    /// Oldest first.
    pub fn messages(&self) -> &[QueuedMessage] {
        &self.messages
    }

    pub fn pending_mode(&self) -> Option<&String> {
        self.pending_mode.as_ref()
    }

    /// The message that is on its way to the agent.
    pub fn sending(&self) -> Option<&MessageId> {
        match &self.doing {
            Doing::Sending(id) => Some(id),
            _ => None,
        }
    }

    /// Whether a step or a rollback is under way.
    pub fn is_busy(&self) -> bool {
        self.paused || self.doing != Doing::Nothing
    }

    /// Adds a user's message at the back.
    pub fn push(&mut self, id: MessageId, text: String, attachments: Vec<String>) -> Result<()> {
        check_message(&text, attachments.len())?;
        check_room(self.messages.len() + 1, self.bytes() + text.len())?;
        self.messages.push(queued(id, text, attachments));
        Ok(())
    }

    /// Marks a waiting message `now`, and moves it before those that are not.
    pub fn hurry(&mut self, id: &MessageId) -> Result<()> {
        let place = self.place_of_unsent(id)?;
        ensure!(
            self.messages[place].state == QueueState::Queued,
            "that message is not waiting: edit it to send it again"
        );
        let mut message = self.messages.remove(place);
        message.now = true;
        let goes_first = |it: &QueuedMessage| it.now || is_ahead_of_users(it);
        let place = self.messages.iter().rposition(goes_first);
        self.messages.insert(place.map_or(0, |it| it + 1), message);
        Ok(())
    }

    /// Adds an adapter's message, behind its earlier ones and before all of the user's that wait.
    /// `unique` becomes part of its id.
    pub fn push_follow_up(&mut self, unique: &str, text: String) {
        let place = self.messages.iter().rposition(is_ahead_of_users);
        let id = format!("{FOLLOW_UP}{unique}").into();
        let message = queued(id, text, Vec::new());
        self.messages.insert(place.map_or(0, |it| it + 1), message);
    }

    /// Replaces a message's text, and queues it again.
    pub fn edit(&mut self, id: &MessageId, text: String) -> Result<()> {
        let place = self.place_of_unsent(id)?;
        let old = &self.messages[place];
        check_message(&text, old.attachments.len())?;
        if text.len() > old.text.len() {
            check_room(1, self.bytes() - old.text.len() + text.len())?;
        }
        self.messages[place] = QueuedMessage {
            now: old.now,
            ..queued(id.clone(), text, old.attachments.clone())
        };
        self.leases.retain(|lease| lease.message != *id);
        Ok(())
    }

    /// Removes a message that is not being sent.
    pub fn withdraw(&mut self, id: &MessageId) -> Result<()> {
        let place = self.place_of_unsent(id)?;
        self.messages.remove(place);
        self.leases.retain(|lease| lease.message != *id);
        Ok(())
    }

    /// Keeps a message, and those behind it, from being sent for a while longer.
    pub fn hold(&mut self, id: &MessageId, editor: &str, now: Millis) -> Result<()> {
        self.place_of_unsent(id)?;
        ensure!(editor.len() <= 100, "an editor's id has at most 100 bytes");
        self.release(id, editor);
        ensure!(self.leases.len() < MAX_EDITORS, "too many editors are open");
        self.leases.push(Lease {
            message: id.clone(),
            editor: Some(editor.into()),
            until: now + EDIT_LEASE_MS,
        });
        self.show_leases();
        Ok(())
    }

    /// Ends one editor's hold, if it has one.
    pub fn release(&mut self, id: &MessageId, editor: &str) {
        self.leases.retain(|lease| {
            lease.message != *id || lease.editor.as_ref().is_some_and(|it| it != editor)
        });
        self.show_leases();
    }

    /// Asks for a mode. Asking for the one in force drops any other that is pending.
    pub fn request_mode(&mut self, mode: String, in_force: Option<&str>) {
        let is_leaving = matches!(self.doing, Doing::ChangingMode(_));
        let is_needed = is_leaving || in_force != Some(&mode);
        self.pending_mode = is_needed.then_some(mode);
    }

    /// Drops the pending mode.
    pub fn cancel_mode(&mut self) -> Result<()> {
        if let Doing::ChangingMode(mode) = &self.doing {
            ensure!(
                self.pending_mode.as_ref() != Some(mode),
                "the mode is already changing"
            );
        }
        self.pending_mode = None;
        Ok(())
    }

    /// The agent says that it is in this mode.
    pub fn note_mode(&mut self, in_force: &str) {
        if !matches!(self.doing, Doing::ChangingMode(_)) {
            self.pending_mode.take_if(|pending| pending == in_force);
        }
    }

    /// Stops or restarts the queue for a rollback.
    pub fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
    }

    /// Whether [`Queue::begin_step`] would give one.
    pub fn has_step(&self) -> bool {
        !self.is_busy() && (self.pending_mode.is_some() || self.next_to_send().is_some())
    }

    /// Begins the next step. Call it only while the agent is idle.
    pub fn begin_step(&mut self) -> Option<NextDelivery> {
        self.begin(self.pending_mode.clone(), self.next_to_send())
    }

    /// What is to go into a running turn, or is on its way there.
    pub fn steering(&self) -> Steering {
        let is_on_its_way = |it: &QueuedMessage| it.now && it.state == QueueState::Sending;
        Steering {
            mode: self.pending_mode.is_some(),
            message: self.next_to_steer().is_some() || self.messages.iter().any(is_on_its_way),
        }
    }

    /// Whether [`Queue::begin_steering`] would give a step.
    pub fn can_steer(&self, opening: Steering) -> bool {
        !self.is_busy() && self.steering().and(opening) != Steering::NONE
    }

    /// Begins the next step that fits an opening in a running turn.
    pub fn begin_steering(&mut self, opening: Steering) -> Option<NextDelivery> {
        let mode = self.pending_mode.clone().filter(|_| opening.mode);
        self.begin(mode, self.next_to_steer().filter(|_| opening.message))
    }

    fn begin(&mut self, mode: Option<String>, message: Option<usize>) -> Option<NextDelivery> {
        if self.is_busy() {
            return None;
        }
        if let Some(mode) = mode {
            self.doing = Doing::ChangingMode(mode.clone());
            return Some(NextDelivery::ChangeMode(mode));
        }
        let message = &mut self.messages[message?];
        message.state = QueueState::Sending;
        self.doing = Doing::Sending(message.message_id.clone());
        Some(NextDelivery::Send(message.clone()))
    }

    /// Takes no step for a moment.
    pub fn back_off(&mut self, now: Millis) {
        self.doing = Doing::WaitingUntil(now + RETRY_MS);
    }

    /// What became of the message that was being sent.
    pub fn finish_send(&mut self, id: &MessageId, result: SendResult, now: Millis) {
        if self.sending() != Some(id) {
            return;
        }
        self.doing = Doing::Nothing;
        // The transcript may have shown it already.
        let Some(place) = self.messages.iter().position(|it| it.message_id == *id) else {
            return;
        };
        match result {
            SendResult::Delivered => {
                self.messages.remove(place);
            }
            SendResult::NotNow(_) => {
                self.messages[place].state = QueueState::Queued;
                self.back_off(now);
            }
            SendResult::Failed(why) => mark(&mut self.messages[place], QueueState::Failed, &why),
            SendResult::Unsure(why) => mark(&mut self.messages[place], QueueState::Unsure, &why),
        }
    }

    /// Whether the mode changed.
    pub fn finish_mode_change(&mut self, changed: bool) {
        let Doing::ChangingMode(mode) = &self.doing else {
            return;
        };
        self.pending_mode.take_if(|pending| pending == mode);
        self.doing = Doing::Nothing;
        if changed {
            return;
        }
        // These were written for the other mode, which may have been the safer one.
        for message in &mut self.messages {
            if message.state == QueueState::Queued {
                mark(message, QueueState::Failed, "The mode did not change.");
            }
        }
    }

    /// The transcript shows this text, so a message with it that may have arrived did.
    pub fn confirm(&mut self, text: &str) {
        let (text, _files) = text.split_once(Message::FILE_MARK).unwrap_or((text, ""));
        let text = squeeze(text);
        let find = |state| {
            let fits = |it: &QueuedMessage| it.state == state && squeeze(&it.text) == text;
            self.messages.iter().position(fits)
        };
        if let Some(place) = find(QueueState::Sending).or_else(|| find(QueueState::Unsure)) {
            self.messages.remove(place);
        }
    }

    /// The agent has exited. What it never got stays visible.
    pub fn end(&mut self) {
        self.doing = Doing::Nothing;
        for message in &mut self.messages {
            match message.state {
                QueueState::Queued => mark(message, QueueState::Failed, ENDED_FIRST),
                QueueState::Sending => mark(message, QueueState::Unsure, ENDED_FIRST),
                QueueState::Failed | QueueState::Unsure => {}
            }
        }
    }

    /// The session goes on, in `mode`. Only what its end left unsent is queued again.
    pub fn resume(&mut self, mode: Option<String>) {
        self.pending_mode = mode;
        for message in &mut self.messages {
            if message.state == QueueState::Failed && message.note.as_deref() == Some(ENDED_FIRST) {
                message.state = QueueState::Queued;
                message.note = None;
            }
        }
    }

    /// When [`Queue::tick`] next has something to do.
    pub fn next_tick(&self) -> Option<Millis> {
        let retry = match self.doing {
            Doing::WaitingUntil(time) => Some(time),
            _ => None,
        };
        self.leases.iter().map(|it| it.until).chain(retry).min()
    }

    /// Ends the waits and the holds whose time is up.
    pub fn tick(&mut self, now: Millis) {
        if matches!(self.doing, Doing::WaitingUntil(time) if time <= now) {
            self.doing = Doing::Nothing;
        }
        self.leases.retain(|lease| lease.until > now);
        self.show_leases();
    }

    fn next_to_send(&self) -> Option<usize> {
        let is_queued = |it: &QueuedMessage| it.state == QueueState::Queued;
        let place = self.messages.iter().position(is_queued)?;
        (!self.messages[place].editing).then_some(place)
    }

    /// A slash command is for the terminal, and no part of a turn.
    fn next_to_steer(&self) -> Option<usize> {
        let steers = |it: &QueuedMessage| {
            it.now && it.state == QueueState::Queued && !may_be_command(&it.text)
        };
        let place = self.messages.iter().position(steers)?;
        (!self.messages[place].editing).then_some(place)
    }

    fn place_of_unsent(&self, id: &MessageId) -> Result<usize> {
        let fits = |it: &QueuedMessage| it.message_id == *id && it.state != QueueState::Sending;
        self.messages.iter().position(fits).context(ALREADY_GONE)
    }

    fn bytes(&self) -> usize {
        self.messages.iter().map(|it| it.text.len()).sum()
    }

    fn show_leases(&mut self) {
        for message in &mut self.messages {
            let id = &message.message_id;
            message.editing = self.leases.iter().any(|lease| lease.message == *id);
        }
    }
}

fn is_ahead_of_users(message: &QueuedMessage) -> bool {
    message.state == QueueState::Sending || message.message_id.as_str().starts_with(FOLLOW_UP)
}

fn queued(message_id: MessageId, text: String, attachments: Vec<String>) -> QueuedMessage {
    QueuedMessage {
        message_id,
        text,
        attachments,
        state: QueueState::Queued,
        note: None,
        editing: false,
        now: false,
        omitted: None,
    }
}

fn mark(message: &mut QueuedMessage, state: QueueState, why: &str) {
    message.state = state;
    message.note = Some(why.into());
}

fn check_message(text: &str, attachments: usize) -> Result<()> {
    ensure!(
        text.len() <= MAX_TEXT_BYTES,
        "the message is longer than 1 MiB"
    );
    ensure!(
        attachments > 0 || !text.trim().is_empty(),
        "the message is empty"
    );
    ensure!(
        attachments <= MAX_ATTACHMENTS,
        "a message takes at most {MAX_ATTACHMENTS} attachments"
    );
    Ok(())
}

fn check_room(messages: usize, bytes: usize) -> Result<()> {
    ensure!(
        messages <= MAX_QUEUED && bytes <= MAX_QUEUED_BYTES,
        "the queue is full: it holds {MAX_QUEUED} messages or 4 MiB"
    );
    Ok(())
}
