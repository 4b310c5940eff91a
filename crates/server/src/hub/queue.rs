//! Connects each session's [`Queue`] to clients, the store, the agent and the clock.
//!
//! A change that a user asks for, and the start of a send, happen only once they are stored.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use beckon_agents::{Activity, Command, Message, SendResult, Steering, notice};
use beckon_web::ws_types::{
    Capability, ItemBody, ItemId, MessageId, NoticeKind, QueuedMessage, SendMessage, SessionId,
    Status, Trouble, calls::SentBack,
};
use sha2::{Digest, Sha256};

use super::{Hub, State, log};
use crate::{
    home::{attachment_path, is_image},
    now,
    queue::{NextDelivery, Queue},
    session_span,
    store::MessageChange,
};

/// Begins the id of a message that a review sent back.
const SENT_BACK: &str = "back:";

impl Hub {
    /// Stores a message. The same id again changes nothing, unless it was refused.
    pub fn send(&self, message: SendMessage) -> Result<()> {
        ensure!(
            (1..=100).contains(&message.message_id.as_str().len()),
            "a message needs a messageId of 1 to 100 characters"
        );
        let home = self.0.lock().settings.home.clone();
        let found = message
            .attachments
            .iter()
            .try_for_each(|upload| attachment_path(&home, upload).map(drop));
        let mut state = self.0.lock();
        if state.db.has_message(&message.message_id)? {
            return Ok(());
        }
        found?;
        state.accept(message)
    }

    /// Queues a review's reply for the session that it reviews, unless that was done before.
    pub fn send_back(&self, review: &SessionId, item: &ItemId) -> Result<SentBack> {
        let session = self.session(review)?;
        let parent = session.parent.context("this session is not a review")?;
        let db = self.0.lock().db.clone();
        let row = db.items(review).get(item)?;
        let text = match row.map(|row| row.body) {
            Some(ItemBody::Assistant { text, streaming }) => {
                ensure!(!streaming, "that reply is not finished");
                format!("{} reviewed this and says:\n\n{text}", session.agent_label)
            }
            Some(_) => bail!("only a reply can be sent back"),
            None => bail!("unknown reply {:?}", item.as_str()),
        };
        let digest = hex::encode(Sha256::digest(format!("{review}/{item}")));
        let message_id = MessageId(format!("{SENT_BACK}{digest}"));

        let mut state = self.0.lock();
        if state.db.has_message(&message_id)? {
            return Ok(SentBack { already: true });
        }
        ensure!(
            state.live(&parent)?.record.session.status != Status::Ended,
            "the session that asked for this review has ended: resume it, and send this back again"
        );
        state.accept(SendMessage {
            session_id: parent,
            message_id,
            text,
            ..SendMessage::default()
        })?;
        Ok(SentBack { already: false })
    }

    /// Replaces a waiting message's text, and queues it again.
    pub fn edit_message(&self, id: &SessionId, message: &MessageId, text: String) -> Result<()> {
        let mut state = self.0.lock();
        state.running(id)?;
        state.change_queue(id, MessageChange::None, |queue| queue.edit(message, text))
    }

    /// Has a waiting message go first, and into the running turn if it can.
    pub fn send_now(&self, id: &SessionId, message: &MessageId) -> Result<()> {
        let mut state = self.0.lock();
        state.running(id)?;
        state.change_queue(id, MessageChange::None, |queue| queue.hurry(message))
    }

    /// Removes a waiting message. A review's reply can then be sent back again.
    pub fn withdraw_message(&self, id: &SessionId, message: &MessageId) -> Result<()> {
        let change = if message.as_str().starts_with(SENT_BACK) {
            MessageChange::Forget(message)
        } else {
            MessageChange::None
        };
        let mut state = self.0.lock();
        state.change_queue(id, change, |queue| queue.withdraw(message))
    }

    /// Keeps a message from being sent while `editor` has it open.
    pub fn hold_message(&self, id: &SessionId, message: &MessageId, editor: &str) -> Result<()> {
        let mut state = self.0.lock();
        state.live(id)?.queue.hold(message, editor, now())?;
        state.publish(id);
        Ok(())
    }

    /// Ends `editor`'s hold on a message.
    pub fn release_message(&self, id: &SessionId, message: &MessageId, editor: &str) -> Result<()> {
        let mut state = self.0.lock();
        state.live(id)?.queue.release(message, editor);
        state.publish(id);
        Ok(())
    }

    /// The mode changes at the first safe moment, and before the next turn.
    pub fn set_mode(&self, id: &SessionId, mode: String) -> Result<()> {
        let mut state = self.0.lock();
        let session = &state.running(id)?.record.session;
        let known: Vec<_> = session.modes.iter().map(|mode| mode.id.as_str()).collect();
        ensure!(
            known.contains(&mode.as_str()),
            "unknown mode {mode:?}: this session has {}",
            known.join(", ")
        );
        let in_force = session.mode.clone();
        state.change_queue(id, MessageChange::None, |queue| {
            queue.request_mode(mode, in_force.as_deref());
            Ok(())
        })
    }

    /// Drops the pending mode.
    pub fn cancel_mode(&self, id: &SessionId) -> Result<()> {
        let mut state = self.0.lock();
        state.change_queue(id, MessageChange::None, Queue::cancel_mode)
    }
}

impl State {
    fn accept(&mut self, message: SendMessage) -> Result<()> {
        let id = &message.session_id;
        let record = &self.running(id)?.record;
        ensure!(
            record.session.can(Capability::Chat) && !record.unreadable,
            "this session takes no messages"
        );
        let change = MessageChange::Accept(&message.message_id);
        self.change_queue(id, change, |queue| {
            queue.push(
                message.message_id.clone(),
                message.text,
                message.attachments,
            )?;
            match message.now {
                true => queue.hurry(&message.message_id),
                false => Ok(()),
            }
        })
    }

    /// Changes a session's queue if the change can be stored, and publishes it.
    fn change_queue(
        &mut self,
        id: &SessionId,
        message: MessageChange,
        change: impl FnOnce(&mut Queue) -> Result<()>,
    ) -> Result<()> {
        let _span = session_span(id);
        self.store_queue(id, message, change)?;
        let queue = &self.live(id)?.queue;
        tracing::info!(
            messages = queue.messages().len(),
            pending_mode = queue.pending_mode(),
            "a user has changed the queue"
        );
        self.publish(id);
        Ok(())
    }

    fn store_queue<T>(
        &mut self,
        id: &SessionId,
        message: MessageChange,
        change: impl FnOnce(&mut Queue) -> Result<T>,
    ) -> Result<T> {
        let db = self.db.clone();
        let live = self.live(id)?;
        let mut queue = live.queue.clone();
        let output = change(&mut queue)?;
        db.save_queue(&live.record_with(&queue), message)
            .context("cannot store the message queue")?;
        live.queue = queue;
        Ok(output)
    }

    /// Hands the agent its new mode, or else its next message, if it is idle or its turn has an opening.
    pub(super) fn advance_queue(&mut self, id: &SessionId) {
        let Some(live) = self.sessions.get_mut(id) else {
            return;
        };
        live.queue.tick(now());
        if !live.queue.is_busy() {
            live.store_trouble = None;
        }
        let is_there = live.commands.is_some() && !live.ending;
        let is_in_turn = is_there && live.activity == Activity::Working;
        let wanted = match is_in_turn {
            true => live.queue.steering(),
            false => Steering::NONE,
        };
        if std::mem::replace(&mut live.awaited, wanted) != wanted {
            live.command(Command::Await(wanted));
        }
        if is_there && live.mirror.is_none() {
            let opening = live.opening;
            if live.activity == Activity::Idle && live.queue.has_step() {
                log(self.take_step(id, None));
            } else if is_in_turn && live.queue.can_steer(opening) {
                log(self.take_step(id, Some(opening)));
            }
        }
        self.set_queue_alarm(id);
    }

    /// `opening` is the running turn's, if there is one.
    fn take_step(&mut self, id: &SessionId, opening: Option<Steering>) -> Result<()> {
        let begin = |queue: &mut Queue| match opening {
            Some(opening) => Ok(queue.begin_steering(opening)),
            None => Ok(queue.begin_step()),
        };
        match self.store_queue(id, MessageChange::None, begin) {
            Ok(Some(NextDelivery::Send(message))) => {
                self.begin_send(id, message, opening.is_some())?
            }
            Ok(Some(NextDelivery::ChangeMode(mode))) => self.begin_mode_change(id, mode),
            Ok(None) => {}
            Err(error) => {
                let live = self.live(id)?;
                live.queue.back_off(now());
                live.store_trouble = Some(Trouble::new(
                    format!("Beckon sends nothing that it cannot record: {error:#}."),
                    "Make room on the disk that holds Beckon's data folder.",
                ));
            }
        }
        Ok(())
    }

    fn set_queue_alarm(&mut self, id: &SessionId) {
        let Some(live) = self.sessions.get_mut(id) else {
            return;
        };
        let is_sooner = |time: &u64| live.queue_alarm.is_none_or(|set| *time < set);
        let Some(time) = live.queue.next_tick().filter(is_sooner) else {
            return;
        };
        live.queue_alarm = Some(time);
        let id = id.clone();
        let delay = Duration::from_millis(time.saturating_sub(now()));
        self.later(delay, move |state| {
            if let Some(live) = state.sessions.get_mut(&id) {
                live.queue_alarm.take_if(|set| *set == time);
            }
            state.publish(&id);
        });
    }

    fn begin_send(&mut self, id: &SessionId, queued: QueuedMessage, steers: bool) -> Result<()> {
        tracing::debug!(message = ?queued.message_id.as_str(), "a message is being sent");
        let live = self.live(id)?;
        let session = live.record_with(&live.queue).session;
        let before_send = self.before_send.clone().filter(|_| !steers);
        let home = self.settings.home.clone();
        let message_id = queued.message_id.clone();
        let prepare = async move {
            if let Some(before_send) = before_send {
                before_send(session).await;
            }
            message_for_agent(&home, queued, steers)
        };
        let id = id.clone();
        self.after(prepare, move |state, message| {
            let Some(live) = state.sessions.get(&id) else {
                return;
            };
            // The session has ended meanwhile, and may have been resumed.
            if live.queue.sending() != Some(&message_id) {
                return;
            }
            match message {
                Ok(message) => {
                    live.command(Command::Send(message));
                }
                Err(error) => {
                    let result = SendResult::Failed(format!("{error:#}"));
                    log(state.on_sent(&id, &message_id, result));
                    state.publish(&id);
                }
            }
        });
        Ok(())
    }

    pub(super) fn on_sent(
        &mut self,
        id: &SessionId,
        message: &MessageId,
        result: SendResult,
    ) -> Result<()> {
        let _span = session_span(id);
        let message_id = message.as_str();
        match result {
            SendResult::Delivered => tracing::info!(message_id, "a message was delivered"),
            SendResult::NotNow(_) => tracing::debug!(message_id, "a message must wait"),
            SendResult::Failed(_) => tracing::info!(message_id, "a message has failed"),
            SendResult::Unsure(_) => tracing::info!(message_id, "a message is in doubt"),
        }
        self.live(id)?.queue.finish_send(message, result, now());
        Ok(())
    }

    fn begin_mode_change(&mut self, id: &SessionId, mode: String) {
        tracing::info!(mode, "the mode is being changed");
        let done = self.order(id, |ticket| Command::SetMode { ticket, mode });
        let id = id.clone();
        self.after(done, move |state, result| {
            let Ok(live) = state.running(&id) else {
                return;
            };
            live.queue.finish_mode_change(result.is_ok());
            if let Err(error) = result {
                let text = format!("The mode did not change: {error:#}");
                let row = notice(uuid::Uuid::new_v4().to_string(), NoticeKind::Error, text);
                log(state.put_row(&id, row));
            }
            state.publish(&id);
        });
    }
}

fn message_for_agent(home: &Path, queued: QueuedMessage, steers: bool) -> Result<Message> {
    let mut message = Message {
        id: queued.message_id,
        text: queued.text,
        steers,
        ..Message::default()
    };
    for upload in &queued.attachments {
        let path = attachment_path(home, upload)?;
        match is_image(upload) {
            true => message.images.push(path),
            false => message.files.push(path),
        }
    }
    Ok(message)
}
