//! Answers and messages that the server has not acknowledged.

use serde::{Deserialize, Serialize};

use super::{Change, Link, Tone, Update, View, text};
use crate::ws_types::{
    AnswerResult, ClientMessage, MAX_TEXT_BYTES, MessageId, PromptResponse, PromptResult,
    RequestId, SendMessage, SessionId,
};

/// Something that is sent again on each connection until the server acknowledges it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outgoing {
    Answer(PendingAnswer),
    Message(PendingMessage),
}

/// An answer whose result has not come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingAnswer {
    pub response: PromptResponse,
    pub session_id: SessionId,
    /// What the prompt was about, since it may be gone by the time the verdict comes.
    pub subject: String,
    /// It was given offline, so even its success is news.
    pub delayed: bool,
}

/// A message that the server has not yet taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingMessage {
    pub message: SendMessage,
    /// It has been written to a socket, so the server may have it.
    pub sent: bool,
    /// Why it was refused. It is kept, and not sent again, until the user discards it.
    pub refused: Option<String>,
}

impl PendingMessage {
    /// Whether the agent is certain never to get it once it is discarded.
    pub fn can_discard(&self) -> bool {
        !self.sent || self.refused.is_some()
    }
}

impl Outgoing {
    /// The id that the client gave it.
    pub fn id(&self) -> &str {
        match self {
            Self::Answer(pending) => pending.response.response_id.as_str(),
            Self::Message(pending) => pending.message.message_id.as_str(),
        }
    }

    /// The frame that carries it, unless it was refused.
    pub(super) fn transmit(&mut self) -> Option<ClientMessage> {
        match self {
            Self::Answer(pending) => Some(ClientMessage::PromptResponse(pending.response.clone())),
            Self::Message(PendingMessage {
                refused: Some(_), ..
            }) => None,
            Self::Message(pending) => {
                pending.sent = true;
                Some(ClientMessage::SendMessage(pending.message.clone()))
            }
        }
    }
}

impl View {
    /// Oldest first.
    pub fn outbox(&self) -> &[Outgoing] {
        &self.outbox
    }

    pub fn pending_answers(&self) -> impl Iterator<Item = &PendingAnswer> {
        self.outbox.iter().filter_map(|entry| match entry {
            Outgoing::Answer(pending) => Some(pending),
            Outgoing::Message(_) => None,
        })
    }

    pub fn pending_messages(&self) -> impl Iterator<Item = &PendingMessage> {
        self.outbox.iter().filter_map(|entry| match entry {
            Outgoing::Message(pending) => Some(pending),
            Outgoing::Answer(_) => None,
        })
    }

    pub fn is_answering(&self, request_id: &RequestId) -> bool {
        self.pending_answers()
            .any(|pending| pending.response.request_id == *request_id)
    }

    /// Answers a prompt, which leaves the inbox at once. The caller makes a new `response_id`.
    /// A second answer is ignored while the first is on its way.
    pub fn respond(&mut self, mut response: PromptResponse) -> Update {
        if self.is_answering(&response.request_id) {
            return Update::default();
        }
        let answer = &response.answer;
        let texts = answer
            .answers
            .values()
            .map(|answer| &answer.text)
            .chain([&answer.text_value]);
        if texts.flatten().map(String::len).sum::<usize>() > MAX_TEXT_BYTES {
            return self.notify(
                Tone::Problem,
                "Your answer was not sent: it is longer than 1 MiB.".into(),
            );
        }
        // A prompt that has just closed is answered all the same: the server then says who was first.
        let prompt = self
            .prompts
            .iter()
            .find(|prompt| prompt.request_id == response.request_id);
        if let Some(prompt) = prompt {
            response.content_hash.clone_from(&prompt.content_hash);
        }
        let pending = PendingAnswer {
            session_id: prompt
                .map(|prompt| prompt.session_id.clone())
                .unwrap_or_default(),
            subject: prompt
                .map(|prompt| text::subject(&prompt.content))
                .unwrap_or_default(),
            delayed: self.link != Link::Online,
            response,
        };
        self.enqueue(Outgoing::Answer(pending))
            .and(Update::of(Change::Prompts))
    }

    /// Queues a chat message. The caller makes a new `message_id`.
    pub fn send_message(&mut self, message: SendMessage) -> Update {
        let refused = (message.text.len() > MAX_TEXT_BYTES)
            .then(|| "The message is longer than 1 MiB.".into());
        self.enqueue(Outgoing::Message(PendingMessage {
            message,
            sent: false,
            refused,
        }))
    }

    /// Drops a message, if it [can be discarded](PendingMessage::can_discard).
    pub fn discard_message(&mut self, id: &MessageId) -> Update {
        self.outbox.retain(
            |entry| !matches!(entry, Outgoing::Message(pending) if entry.id() == id.as_str() && pending.can_discard()),
        );
        Update::of(Change::Outbox)
    }

    fn enqueue(&mut self, mut entry: Outgoing) -> Update {
        let mut update = Update::of(Change::Outbox);
        if self.link == Link::Online {
            update.send.extend(entry.transmit());
        }
        self.outbox.push(entry);
        update
    }

    pub(super) fn settle_answer(&mut self, result: PromptResult) -> Update {
        let is_settled =
            |pending: &&PendingAnswer| pending.response.response_id == result.response_id;
        let Some(pending) = self.pending_answers().find(is_settled) else {
            return Update::default();
        };
        let verdict = describe_verdict(pending, &result);
        self.outbox
            .retain(|entry| !matches!(entry, Outgoing::Answer(pending) if is_settled(&pending)));
        // Its dismissal may come later, and the prompt must not flash back into the inbox meanwhile.
        if result.result == AnswerResult::Delivered {
            self.prompts
                .retain(|prompt| prompt.request_id != result.request_id);
        }
        let update = verdict
            .map(|(tone, text)| self.notify(tone, text))
            .unwrap_or_default();
        update.and(Update {
            send: Vec::new(),
            changes: vec![Change::Outbox, Change::Prompts, Change::Answered(result)],
        })
    }

    pub(super) fn settle_message(&mut self, id: &MessageId, error: Option<String>) -> Update {
        self.outbox.retain_mut(|entry| match entry {
            Outgoing::Message(pending) if pending.message.message_id == *id => {
                pending.refused.clone_from(&error);
                error.is_some()
            }
            _ => true,
        });
        Update::of(Change::Outbox)
    }
}

fn describe_verdict(pending: &PendingAnswer, result: &PromptResult) -> Option<(Tone, String)> {
    let (tone, verdict) = match result.result {
        AnswerResult::Delivered if !pending.delayed => return None,
        AnswerResult::Delivered => (Tone::Info, "was delivered"),
        AnswerResult::TooLate => (Tone::Problem, "came too late"),
        AnswerResult::Invalid => (Tone::Problem, "was refused"),
        AnswerResult::Failed => (Tone::Problem, "did not reach the agent"),
        AnswerResult::Unsure => (Tone::Problem, "may not have been taken"),
    };
    let about = if pending.subject.is_empty() {
        String::new()
    } else {
        format!(" to “{}”", pending.subject)
    };
    Some((
        tone,
        format!("Your answer{about} {verdict}. {}", result.message)
            .trim_end()
            .to_owned(),
    ))
}
