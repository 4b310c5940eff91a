//! Messages wait here until the agent is idle, since an Enter that meets a dialog approves it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use beckon_agents::{Activity, Command, Message, SendResult, support::screen::squeeze};
use beckon_web::ws_types::{
    Capability, MAX_TEXT_BYTES, MessageId, QueueState, QueuedMessage, SendMessage, SessionId,
};

use super::{Hub, State, log};
use crate::home::attachment_path;

const MAX_QUEUED: usize = 100;
const MAX_QUEUED_BYTES: usize = 4 << 20;
const MAX_ATTACHMENTS: usize = 20;
const RETRY: Duration = Duration::from_millis(700);

fn check_text(text: &str, attachments: usize) -> Result<()> {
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

pub(super) fn queued(
    message_id: MessageId,
    text: String,
    attachments: Vec<String>,
) -> QueuedMessage {
    QueuedMessage {
        message_id,
        text,
        attachments,
        state: QueueState::Queued,
        note: None,
        editing: false,
    }
}

impl Hub {
    /// Stores a message. The same id again changes nothing.
    pub fn send(
        &self,
        SendMessage {
            session_id: id,
            message_id,
            text,
            attachments,
        }: SendMessage,
    ) -> Result<()> {
        let mut state = self.0.lock();
        ensure!(
            (1..=100).contains(&message_id.as_str().len()),
            "a message needs a messageId of 1 to 100 characters"
        );
        if state.db.has_message(&message_id)? {
            return Ok(());
        }
        check_text(&text, attachments.len())?;
        attachments
            .iter()
            .try_for_each(|upload| attachment_path(&state.settings.home, upload).map(drop))?;
        let mut record = state.running(&id)?.record.clone();
        ensure!(
            record.session.can(Capability::Chat),
            "this session takes no messages"
        );
        let queue = &mut record.session.queue;
        queue.push(queued(message_id.clone(), text, attachments));
        ensure!(
            queue.len() <= MAX_QUEUED
                && queue
                    .iter()
                    .map(|message| message.text.len())
                    .sum::<usize>()
                    <= MAX_QUEUED_BYTES,
            "the queue is full: it holds {MAX_QUEUED} messages or 4 MiB"
        );
        state
            .db
            .accept_message(&record, &message_id)
            .context("cannot store the message")?;
        state.live(&id)?.record = record;
        state.settle(&id);
        Ok(())
    }

    /// Replaces a waiting message's text and queues it again, or with `None` withdraws it.
    pub fn revise(&self, id: &SessionId, message: &MessageId, text: Option<String>) -> Result<()> {
        let mut state = self.0.lock();
        let queue = &mut if text.is_some() {
            state.running(id)?
        } else {
            state.live(id)?
        }
        .record
        .session
        .queue;
        let place = queue
            .iter()
            .position(|it| it.message_id == *message && it.state != QueueState::Sending);
        let place = place.context("that message has already gone to the agent")?;
        match text {
            Some(text) => {
                check_text(&text, queue[place].attachments.len())?;
                queue[place] = queued(message.clone(), text, queue[place].attachments.clone());
            }
            None => drop(queue.remove(place)),
        }
        state.settle(id);
        Ok(())
    }
}

impl State {
    /// Hands an idle agent its new mode, or else its next message.
    pub(super) fn pump(&mut self, id: &SessionId) {
        let ready = |live: &&mut super::Live| {
            live.activity == Activity::Idle && live.holds == 0 && live.mirror.is_none()
        };
        let Some(live) = self
            .sessions
            .get_mut(id)
            .filter(ready)
            .filter(|live| live.commands.is_some())
        else {
            return;
        };
        if let Some(mode) = live.record.session.pending_mode.clone() {
            return self.apply_mode(id, mode);
        }
        let Some(next) = live
            .record
            .session
            .queue
            .iter_mut()
            .find(|it| it.state == QueueState::Queued)
        else {
            return;
        };
        next.state = QueueState::Sending;
        let images = next
            .attachments
            .iter()
            .filter_map(|upload| log(attachment_path(&self.settings.home, upload)));
        let message = Message {
            id: next.message_id.clone(),
            text: next.text.clone(),
            images: images.collect(),
        };
        live.holds += 1;
        let (id, first) = (
            id.clone(),
            self.before_send
                .as_ref()
                .map(|action| action(live.record.session.clone())),
        );
        // This runs only after the caller has stored the message as `sending` and let go of the lock.
        self.after(
            futures_util::future::OptionFuture::from(first),
            move |state, _| {
                state
                    .sessions
                    .get(&id)
                    .map(|live| live.command(Command::Send(message)));
            },
        );
    }

    pub(super) fn on_sent(
        &mut self,
        id: &SessionId,
        message: &MessageId,
        result: SendResult,
    ) -> Result<()> {
        let live = self.live(id)?;
        let queue = &mut live.record.session.queue;
        let place = queue
            .iter()
            .position(|queued| queued.message_id == *message);
        let (state, note) = match result {
            SendResult::Delivered => (None, None),
            SendResult::NotNow(_) => (Some(QueueState::Queued), None),
            SendResult::Failed(why) => (Some(QueueState::Failed), Some(why)),
            SendResult::Unsure(why) => (Some(QueueState::Unsure), Some(why)),
        };
        match (place, state) {
            (Some(place), Some(state)) => (queue[place].state, queue[place].note) = (state, note),
            (Some(place), None) => drop(queue.remove(place)),
            (None, _) => {}
        }
        if state == Some(QueueState::Queued) {
            let id = id.clone();
            self.later(RETRY, move |state| state.release(&id));
        } else {
            live.holds -= 1;
        }
        Ok(())
    }

    pub(super) fn release(&mut self, id: &SessionId) {
        if let Some(live) = self.sessions.get_mut(id) {
            live.holds = live.holds.saturating_sub(1);
        }
        self.settle(id);
    }

    /// The transcript shows this text, so a message that was in doubt did arrive.
    pub(super) fn confirm_message(&mut self, id: &SessionId, text: &str) -> Result<()> {
        let queue = &mut self.live(id)?.record.session.queue;
        let in_doubt =
            |it: &QueuedMessage| matches!(it.state, QueueState::Sending | QueueState::Unsure);
        if let Some(place) = queue
            .iter()
            .position(|it| in_doubt(it) && squeeze(&it.text) == squeeze(text))
        {
            queue.remove(place);
        }
        Ok(())
    }

    pub(super) fn follow_up(&mut self, id: &SessionId, text: String) -> Result<()> {
        self.live(id)?.record.session.queue.insert(
            0,
            queued(uuid::Uuid::new_v4().to_string().into(), text, Vec::new()),
        );
        Ok(())
    }

    /// The agent has exited. What it never got stays visible.
    pub(super) fn strand_queue(&mut self, id: &SessionId) -> Result<()> {
        for message in &mut self.live(id)?.record.session.queue {
            message.state = if message.state == QueueState::Queued {
                QueueState::Failed
            } else {
                QueueState::Unsure
            };
            message.note = Some("The session ended first.".into());
        }
        Ok(())
    }
}
