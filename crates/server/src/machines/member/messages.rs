//! The messages that wait at the home for a machine.
//!
//! Each is stored, shown in its session's queue, and sent in order whenever there is a link. The machine takes a
//! message's id only once, so one whose link was cut is simply sent again.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use beckon_link::frames::{Ask, FromHome};
use beckon_web::ws_types::{
    Call, MAX_ATTACHMENTS, MAX_TEXT_BYTES, MessageId, QueueState, QueuedMessage, SendMessage,
    calls::WithdrawMessage,
};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::{Member, NoReply};
use crate::{failure::Failure, home::attachment_path, store::WaitingMessage};

const MAX_WAITING: usize = 100;

/// Who waits to hear of a machine's messages.
#[derive(Default)]
pub struct MessageWaiters {
    /// Held while a stored message changes, so that none is withdrawn as it goes.
    senders: Mutex<HashMap<MessageId, oneshot::Sender<Result<(), Failure>>>>,
    has_more: Notify,
}

impl Member {
    /// Stores a message at once. The future ends when the machine has taken or refused it, or is away.
    pub fn send_message(
        self: &Arc<Self>,
        message: &SendMessage,
        ask: &Ask,
    ) -> impl Future<Output = Result<()>> + use<> {
        let stored = self.store_message(message, ask);
        let member = self.clone();
        async move {
            let taken = stored?;
            tokio::select! {
                biased;
                taken = taken => Ok(taken.unwrap_or(Ok(()))?),
                () = member.gone() => Ok(()),
            }
        }
    }

    fn store_message(
        &self,
        message: &SendMessage,
        ask: &Ask,
    ) -> Result<oneshot::Receiver<Result<(), Failure>>> {
        ensure!(
            message.text.len() <= MAX_TEXT_BYTES,
            "the message is longer than 1 MiB"
        );
        ensure!(
            message.attachments.len() <= MAX_ATTACHMENTS,
            "a message has at most {MAX_ATTACHMENTS} attachments"
        );
        // Otherwise it could not be shown as waiting.
        ensure!(
            self.is_online() || self.hub.merged_session(&message.session_id).is_some(),
            "unknown session {:?}",
            message.session_id.as_str()
        );
        let mut senders = self.message_waiters.senders.lock();
        let waiting = self.db.waiting_messages(&self.id)?;
        let is_known = waiting
            .iter()
            .any(|it| it.message.message_id == message.message_id);
        ensure!(
            is_known || waiting.len() < MAX_WAITING,
            "{MAX_WAITING} messages are waiting for {} already",
            self.name
        );
        self.db
            .save_waiting_message(&self.id, &message.message_id, ask)?;
        let (sender, taken) = oneshot::channel();
        let is_refused = |it: &WaitingMessage| {
            it.message.message_id == message.message_id && it.refusal.is_some()
        };
        if !waiting.iter().any(is_refused) {
            senders.insert(message.message_id.clone(), sender);
        }
        self.show_waiting_messages();
        self.message_waiters.has_more.notify_one();
        Ok(taken)
    }

    /// Carries out a call about a queued message, if that still waits here. Returns whether it does.
    pub fn change_waiting_message(&self, ask: &Ask) -> Result<bool> {
        // Each of these calls has its two fields.
        let WithdrawMessage { message_id, .. } = serde_json::from_str(&ask.body)?;
        let mut senders = self.message_waiters.senders.lock();
        let mut all = self.db.waiting_messages(&self.id)?.into_iter();
        let Some(waiting) = all.find(|it| it.message.message_id == message_id) else {
            return Ok(false);
        };
        if waiting.was_sent && waiting.refusal.is_none() {
            bail!(
                "{} may have that message already: try again when it is back",
                self.name
            );
        }
        ensure!(
            ask.name == WithdrawMessage::NAME,
            "that message has not reached {}: withdraw it, and send another",
            self.name
        );
        self.db.remove_waiting_message(&self.id, &message_id)?;
        senders.remove(&message_id);
        self.show_waiting_messages();
        Ok(true)
    }

    /// Has the clients see the messages that are stored.
    pub fn show_waiting_messages(&self) {
        let shown = |waiting: WaitingMessage| {
            let state = match (&waiting.refusal, waiting.was_sent) {
                (Some(_), _) => QueueState::Failed,
                (None, true) => QueueState::Sending,
                (None, false) => QueueState::Queued,
            };
            let queued = QueuedMessage {
                message_id: waiting.message.message_id,
                text: waiting.message.text,
                attachments: waiting.message.attachments,
                now: waiting.message.now,
                note: waiting.refusal,
                state,
                ..QueuedMessage::default()
            };
            (waiting.message.session_id, queued)
        };
        match self.db.waiting_messages(&self.id) {
            Ok(all) => {
                let all = all.into_iter().map(shown).collect();
                let _ = self
                    .hub
                    .change_mirror(&self.id, |mirror| Ok(mirror.put_waiting(all)));
            }
            Err(error) => tracing::error!("cannot read the messages for {}: {error:#}", self.name),
        }
    }

    /// Sends each message as it comes, for as long as the link lasts.
    pub async fn send_waiting_messages(&self) -> Result<()> {
        loop {
            let Some(waiting) = self.take_next_message()? else {
                self.message_waiters.has_more.notified().await;
                continue;
            };
            let result = match self.deliver(&waiting).await {
                Ok(()) => Ok(()),
                Err(NoReply::Refused(failure)) => Err(failure),
                Err(NoReply::Away | NoReply::Cut) => return Ok(()),
            };
            self.finish_message(&waiting.message.message_id, result)?;
        }
    }

    fn take_next_message(&self) -> Result<Option<WaitingMessage>> {
        let _senders = self.message_waiters.senders.lock();
        let mut all = self.db.waiting_messages(&self.id)?.into_iter();
        let next = all.find(|it| it.refusal.is_none());
        if let Some(next) = &next {
            self.db
                .mark_waiting_message(&self.id, &next.message.message_id, None)?;
            self.show_waiting_messages();
        }
        Ok(next)
    }

    async fn deliver(&self, waiting: &WaitingMessage) -> Result<(), NoReply> {
        for id in &waiting.message.attachments {
            let content = self.read_attachment(id).await;
            let content = content.map_err(|error| NoReply::Refused(error.into()))?;
            let id = id.clone();
            self.request(|number| FromHome::Upload {
                number,
                id,
                content,
            })
            .await?;
        }
        self.ask(waiting.ask.clone()).await.map(drop)
    }

    async fn read_attachment(&self, id: &str) -> Result<String> {
        let file = attachment_path(&self.data_folder, id)?;
        let bytes = tokio::fs::read(file)
            .await
            .context("cannot read an attachment")?;
        Ok(STANDARD.encode(bytes))
    }

    /// A refusal goes to whoever still waits for it, and otherwise stays in the queue for them to see.
    fn finish_message(&self, id: &MessageId, result: Result<(), Failure>) -> Result<()> {
        let mut senders = self.message_waiters.senders.lock();
        let sender = senders.remove(id).filter(|it| !it.is_closed());
        match (&result, &sender) {
            (Err(failure), None) => {
                self.db
                    .mark_waiting_message(&self.id, id, Some(&failure.to_string()))?;
            }
            _ => self.db.remove_waiting_message(&self.id, id)?,
        }
        self.show_waiting_messages();
        if let Some(sender) = sender {
            let _ = sender.send(result);
        }
        Ok(())
    }
}
