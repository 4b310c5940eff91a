//! What a supervisor knows of its session, from the commands and events that pass through it.
//!
//! It is pure, and is told the time. It yields the [`Recovery`] for a new link, the replies that a lost link still
//! owed, and the session's one [`Trouble`]. Its timers only ever report: they close and decide nothing.

use std::time::Duration;

use beckon_web::ws_types::{SessionId, Trouble};
use tokio::time::Instant;

use crate::{Activity, Command, Delivery, Event, Recovery, RequestKey, Resolution, SendResult};

/// How long a start, a command or catching up may take before the user is told.
const SLOW_AFTER: Duration = Duration::from_secs(8);
/// How long a message may be turned away before the user is told why.
const REFUSED_AFTER: Duration = Duration::from_secs(5);
/// The server tries a message again far sooner than this, so a refusal this old is of one that was withdrawn.
const REFUSAL_EXPIRY: Duration = Duration::from_secs(4);
/// How long a link may be down before the user is told.
const LOST_AFTER: Duration = Duration::from_secs(2);

const LINK_LOST: &str = "Beckon lost its link to the agent";

/// What the next driver must be told if this one stops.
pub struct Journal {
    id: SessionId,
    recovery: Recovery,
    /// Requests from before a lost link that the new one has not asked again.
    unconfirmed: Vec<RequestKey>,
    link: LinkState,
    /// Since when the agent has been starting with nothing to ask.
    starting_since: Option<Instant>,
    mirrored: bool,
    /// The command that the driver has taken and not replied to.
    running: Option<(Command, Instant)>,
    refusal: Option<Refusal>,
    /// What the driver says is wrong.
    diagnosis: Option<Trouble>,
}

enum LinkState {
    CatchingUp { since: Instant },
    Synced,
    Lost { since: Instant, why: String },
}

struct Refusal {
    first: Instant,
    last: Instant,
    trouble: Trouble,
}

impl Journal {
    pub fn new(id: SessionId, recovery: Recovery, now: Instant) -> Self {
        Self {
            id,
            recovery,
            unconfirmed: Vec::new(),
            link: LinkState::CatchingUp { since: now },
            starting_since: Some(now),
            mirrored: false,
            running: None,
            refusal: None,
            diagnosis: None,
        }
    }

    pub fn recovery(&self) -> &Recovery {
        &self.recovery
    }

    pub fn is_synced(&self) -> bool {
        matches!(self.link, LinkState::Synced)
    }

    /// The driver has taken a command.
    pub fn command_taken(&mut self, command: &Command, now: Instant) {
        if !matches!(command, Command::Await(_)) {
            self.running = Some((command.clone(), now));
        }
    }

    /// Notes a driver's event, and gives what the server is to hear of it.
    pub fn record(&mut self, event: Event, now: Instant) -> Vec<Event> {
        self.running
            .take_if(|(command, _)| is_reply(command, &event));
        match &event {
            Event::Asked { key, content } => {
                self.unconfirmed.retain(|known| known != key);
                if self.recovery.open.iter().all(|(known, _)| known != key) {
                    self.recovery.open.push((key.clone(), (**content).clone()));
                }
            }
            Event::Committing { key } => {
                if let Some((Command::Answer { answer, .. }, _)) = &self.running {
                    self.recovery.in_doubt.push((key.clone(), answer.clone()));
                }
            }
            Event::Delivery { key, delivery } => match delivery {
                Delivery::Taken | Delivery::Gone(_) => self.close(key, now),
                Delivery::Failed(_) => self.recovery.in_doubt.retain(|(known, _)| known != key),
                Delivery::InDoubt(_) => {}
            },
            Event::Resolved { key, .. } => self.close(key, now),
            Event::Synced => return self.synced(now),
            Event::Screen(mirror) => self.mirrored = mirror.is_some(),
            Event::Activity(Activity::Starting) => {
                self.starting_since.get_or_insert(now);
            }
            Event::Activity(Activity::Working | Activity::Idle) => {
                self.starting_since = None;
                self.refusal = None;
            }
            Event::Sent { result, .. } => self.sent(result, now),
            Event::Memo(memo) => self.recovery.memo = Some(memo.clone()),
            Event::Trouble(trouble) => {
                self.diagnosis.clone_from(trouble);
                return Vec::new();
            }
            _ => {}
        }
        vec![event]
    }

    fn close(&mut self, key: &RequestKey, now: Instant) {
        self.recovery.open.retain(|(known, _)| known != key);
        self.recovery.in_doubt.retain(|(known, _)| known != key);
        self.unconfirmed.retain(|known| known != key);
        // The time that a start-up dialog waited for its user is not the agent's.
        if let Some(since) = &mut self.starting_since {
            *since = now;
        }
    }

    /// What the driver has not asked again is no longer waited on.
    fn synced(&mut self, now: Instant) -> Vec<Event> {
        self.link = LinkState::Synced;
        let mut events = Vec::new();
        for key in std::mem::take(&mut self.unconfirmed) {
            self.close(&key, now);
            let resolution = Resolution::UNKNOWN;
            events.push(Event::Resolved { key, resolution });
        }
        events.push(Event::Synced);
        events
    }

    fn sent(&mut self, result: &SendResult, now: Instant) {
        let SendResult::NotNow(trouble) = result else {
            self.refusal = None;
            return;
        };
        let earlier = self
            .refusal
            .take()
            .filter(|it| now < it.last + REFUSAL_EXPIRY);
        self.refusal = Some(Refusal {
            first: earlier.map_or(now, |it| it.first),
            last: now,
            trouble: trouble.clone(),
        });
    }

    /// A driver is about to run.
    pub fn connecting(&mut self) {
        let open = self.recovery.open.iter();
        self.unconfirmed = open.map(|(key, _)| key.clone()).collect();
    }

    /// The driver has stopped while the agent lives. Gives what it still owed the server.
    pub fn link_lost(&mut self, why: String, now: Instant) -> Vec<Event> {
        let since = match self.link {
            LinkState::Lost { since, .. } => since,
            _ => now,
        };
        self.link = LinkState::Lost { since, why };
        self.diagnosis = None;
        let mut events = Vec::new();
        if std::mem::take(&mut self.mirrored) {
            events.push(Event::Screen(None));
        }
        if let Some((command, _)) = self.running.take() {
            events.extend(self.reply_for_lost(command));
        }
        events
    }

    fn reply_for_lost(&self, command: Command) -> Option<Event> {
        match command {
            Command::Answer { key, .. } => {
                let written = self
                    .recovery
                    .in_doubt
                    .iter()
                    .any(|(known, _)| *known == key);
                let delivery = if written {
                    Delivery::InDoubt(format!("{LINK_LOST} while it was answering."))
                } else {
                    Delivery::Failed(format!("{LINK_LOST} before it could answer."))
                };
                Some(Event::Delivery { key, delivery })
            }
            Command::Send(message) => Some(Event::Sent {
                id: message.id,
                result: SendResult::Unsure(format!("{LINK_LOST} while it was sending this.")),
            }),
            Command::Interrupt(ticket)
            | Command::SetMode { ticket, .. }
            | Command::SetModel { ticket, .. }
            | Command::Rewind { ticket, .. }
            | Command::ScreenKey { ticket, .. } => Some(Event::Done {
                ticket,
                result: Err(format!(
                    "{LINK_LOST}, and cannot tell whether this was done"
                )),
            }),
            Command::Await(_) | Command::End => None,
        }
    }

    /// What to tell the user now.
    pub fn trouble(&self, now: Instant) -> Option<Trouble> {
        let mut suspicions = self.suspicions(now).into_iter();
        let due = suspicions.find(|(from, _)| *from <= now);
        due.map(|(_, trouble)| trouble)
    }

    /// When [`Journal::trouble`] may next change by itself.
    pub fn next_change(&self, now: Instant) -> Option<Instant> {
        let expiry = self.refusal.as_ref().map(|it| it.last + REFUSAL_EXPIRY);
        let onsets = self.suspicions(now).into_iter().map(|(from, _)| from);
        onsets.chain(expiry).filter(|at| *at > now).min()
    }

    /// Each thing that may be wrong, with the time from which to say so. The most telling is first.
    fn suspicions(&self, now: Instant) -> Vec<(Instant, Trouble)> {
        let look = || {
            format!(
                "See what its terminal shows with `beckon attach {}`, or end it.",
                self.id
            )
        };
        let mut all = Vec::new();
        if let LinkState::Lost { since, why } = &self.link {
            let cause = format!("{LINK_LOST}: {why}.");
            let fix = format!(
                "The agent is still running, and Beckon keeps trying. {}",
                look()
            );
            all.push((*since + LOST_AFTER, Trouble::new(cause, fix)));
        }
        if let Some(trouble) = &self.diagnosis {
            all.push((now, trouble.clone()));
        }
        if let Some(refusal) = &self.refusal
            && now < refusal.last + REFUSAL_EXPIRY
        {
            all.push((refusal.first + REFUSED_AFTER, refusal.trouble.clone()));
        }
        if let Some((_, since)) = &self.running {
            let trouble = Trouble::new("The agent is not responding.", look());
            all.push((*since + SLOW_AFTER, trouble));
        }
        if let LinkState::CatchingUp { since } = &self.link
            && !self.unconfirmed.is_empty()
        {
            let cause = "Beckon cannot tell yet whether the agent still waits for an answer.";
            all.push((*since + SLOW_AFTER, Trouble::new(cause, look())));
        }
        if let Some(since) = self.starting_since
            && self.recovery.open.is_empty()
        {
            let cause = if self.mirrored {
                "The agent has stopped at a screen that Beckon does not know."
            } else {
                "The agent has not finished starting, and is asking nothing."
            };
            all.push((since + SLOW_AFTER, Trouble::new(cause, look())));
        }
        all
    }
}

fn is_reply(command: &Command, event: &Event) -> bool {
    match (command, event) {
        (Command::Answer { key: asked, .. }, Event::Delivery { key, .. }) => asked == key,
        (Command::Send(message), Event::Sent { id, .. }) => message.id == *id,
        (_, Event::Done { .. }) => true,
        _ => false,
    }
}
