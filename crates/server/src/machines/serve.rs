//! The life of one link, at the home.
//!
//! The machine proves its key and is welcomed. It then tells its whole state, which replaces what the home knew, and
//! after that each change. Anything that breaks a limit or cannot be read ends the link, and harms no other.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use axum::http::StatusCode;
use beckon_link::{
    Pipe, Receiver, Refused, ToMachine,
    frames::{Cue, DecisionCopy, FromHome, FromMachine, MachineState, Refusal, Welcome},
    handshake::{self, Arrival},
};
use beckon_web::{
    state::text::excerpt,
    ws_types::{Outcome, ServerMessage, Session},
};
use tokio::time::{Instant, interval_at, timeout};
use tokio_util::sync::CancellationToken;

use super::{Machines, member::Member};
use crate::{
    addressing::own_part,
    failure::Failure,
    hub::Announcement,
    mirror::Mirror,
    now,
    store::machines::{Standing, read_copy},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a machine may take to tell its state.
const STATE_TIMEOUT: Duration = Duration::from_secs(60);
/// How stale the stored copy of a machine's state may be, if the home is killed.
const SAVE_INTERVAL: Duration = Duration::from_secs(20);
/// Clocks that differ by less are taken to agree, so that a prompt keeps its times from link to link.
const LEAST_SKEW_MS: u64 = 3_000;
const MAX_ASKER_CHARS: usize = 500;
const MAX_VERSION_CHARS: usize = 40;

impl Machines {
    /// Has whoever dialled prove a key. Nothing is known of them until this returns.
    pub async fn identify(&self, pipe: Pipe) -> Option<Arrival> {
        let keys = self.db.link_keys().ok()?;
        let accepted = timeout(HANDSHAKE_TIMEOUT, handshake::accept(pipe, &keys)).await;
        accepted.ok()?.ok()
    }

    /// Serves a link until it ends.
    pub async fn serve(&self, arrival: Arrival) {
        let member = match self.enrol(&arrival.key, &arrival.greeting) {
            Ok(member) => member,
            Err(error) => {
                let is_removed = error
                    .downcast_ref()
                    .is_some_and(|it: &Refused| it.is_removed);
                let message = format!("{error:#}");
                let _ = arrival.link.sender.send(&FromHome::Refused(Refused {
                    message,
                    is_removed,
                }));
                return;
            }
        };
        let sender = arrival.link.sender.clone();
        let mut link = arrival.link;
        let version = excerpt(&arrival.greeting.version, MAX_VERSION_CHARS);
        if let Err(error) = self.serve_member(&member, &mut link, version).await {
            let message = format!("{error:#}");
            tracing::info!(machine = member.name, "a link has ended: {message:.300}");
            let _ = sender.send(&FromHome::Refused(Refused {
                message,
                is_removed: false,
            }));
        }
    }

    async fn serve_member(
        &self,
        member: &Arc<Member>,
        link: &mut ToMachine,
        version: String,
    ) -> Result<()> {
        let own_ids = |mirror: &Mirror| {
            mirror
                .open_ids()
                .map(|id| own_part(id.as_str()).into())
                .collect()
        };
        link.sender.send(&FromHome::Welcome(Welcome {
            id: member.id.clone(),
            name: member.name.clone(),
            open: self
                .hub
                .read_mirror(&member.id, own_ids)
                .unwrap_or_default(),
        }))?;
        let first = timeout(STATE_TIMEOUT, link.receiver.next()).await;
        let FromMachine::State(state) = first.context("it did not tell its state")?? else {
            bail!("it did not begin with its state");
        };
        let ended = member.attach(link.sender.clone(), version)?;
        let serving = async {
            take_state(member, &ended, state)?;
            tracing::info!(machine = member.name, "a machine is online");
            member.resume_viewers();
            tokio::select! {
                read = self.read(member, &ended, &mut link.receiver) => read,
                sent = member.send_waiting_messages() => sent,
                () = share_rules(member) => Ok(()),
            }
        };
        let served = ended.run_until_cancelled(serving).await;
        member.detach(&ended);
        served.unwrap_or(Ok(()))
    }

    async fn read(
        &self,
        member: &Arc<Member>,
        link: &CancellationToken,
        receiver: &mut Receiver<FromMachine>,
    ) -> Result<()> {
        let mut saves = interval_at(Instant::now() + SAVE_INTERVAL, SAVE_INTERVAL);
        let mut has_changed = true;
        loop {
            let frame = tokio::select! {
                frame = receiver.next() => frame?,
                _ = saves.tick() => {
                    member.save(std::mem::take(&mut has_changed));
                    continue;
                }
            };
            match frame {
                FromMachine::Event { frame } => {
                    has_changed = true;
                    take_event(member, link, frame)?;
                }
                FromMachine::Rows { viewer, frame } => member.pass_rows(viewer, frame)?,
                FromMachine::Reply { number, result } => {
                    member.take_reply(
                        number,
                        result.map_err(|refusal| as_failure(member, refusal)),
                    );
                }
                FromMachine::Cue { cue } => take_cue(member, cue)?,
                FromMachine::Decision(copy) => keep_copy(member, &copy)?,
                FromMachine::Leave => return self.unlist(member, Standing::Removed),
                FromMachine::State(_) | FromMachine::Unknown => {}
            }
        }
    }
}

fn adopt_sessions(member: &Member, sessions: Vec<Session>) -> Result<Vec<Session>> {
    sessions
        .into_iter()
        .map(|it| member.adopt_session(it))
        .collect()
}

fn take_state(member: &Member, link: &CancellationToken, state: MachineState) -> Result<()> {
    let skew = match now().abs_diff(state.now) < LEAST_SKEW_MS {
        true => 0,
        false => now().wrapping_sub(state.now).cast_signed(),
    };
    member.skew.store(skew, Ordering::Relaxed);
    let sessions = adopt_sessions(member, state.sessions)?;
    let open = state.open.into_iter().map(|id| member.request_id(id));
    let open = open.collect::<Result<Vec<_>>>()?;
    let closed = state
        .closed
        .into_iter()
        .map(|it| member.adopt_dismissal(it));
    let closed = closed.collect::<Result<_>>()?;
    member.change_mirror(link, |mirror| mirror.come_back(sessions, &open, closed))
}

/// Only what tells of the machine's own sessions and prompts is taken.
fn take_event(member: &Member, link: &CancellationToken, frame: ServerMessage) -> Result<()> {
    match frame {
        ServerMessage::Session(session) => {
            let session = member.adopt_session(*session)?;
            member.change_mirror(link, |mirror| mirror.put_session(session))
        }
        ServerMessage::Sessions { sessions } => {
            let sessions = adopt_sessions(member, sessions)?;
            member.change_mirror(link, |mirror| mirror.put_list(sessions))
        }
        ServerMessage::InteractivePrompt(prompt) => {
            let prompt = member.adopt_prompt(*prompt)?;
            member.change_mirror(link, |mirror| mirror.put_prompt(prompt))
        }
        ServerMessage::PromptDismissed(dismissed) => {
            let dismissed = member.adopt_dismissal(dismissed)?;
            member.change_mirror(link, |mirror| Ok(mirror.dismiss(dismissed)))
        }
        ServerMessage::PromptReminder { request_id } => {
            let request_id = member.request_id(request_id)?;
            member.change_mirror(link, |mirror| Ok(mirror.remind(&request_id)))
        }
        _ => Ok(()),
    }
}

fn take_cue(member: &Member, cue: Cue) -> Result<()> {
    member.hub.announce(match cue {
        Cue::Presented { request } => Announcement::Presented(member.request_id(request)?),
        Cue::TurnFinished { session } => Announcement::TurnFinished(member.session_id(session)?),
        Cue::TurnSeen { session } => Announcement::TurnSeen(member.session_id(session)?),
        Cue::Unknown => return Ok(()),
    });
    Ok(())
}

/// A copy is replaced only while its outcome is unknown, so a machine cannot rewrite its record.
fn keep_copy(member: &Member, copy: &DecisionCopy) -> Result<()> {
    if let Some(record) = read_copy(&copy.record) {
        let record = member.adopt_record(record)?;
        let kept = member.db.decision(&record.prompt.request_id)?;
        if kept.is_none_or(|it| it.outcome == Outcome::Unknown) {
            let asker = format!(
                "{} · {}",
                excerpt(&copy.asker, MAX_ASKER_CHARS),
                member.name
            );
            // The machine keeps it until it is confirmed, and a full disk must not cut the link.
            if let Err(error) = member.db.save_copy(&record, &asker) {
                tracing::error!("cannot copy a decision of {}: {error:#}", member.name);
                return Ok(());
            }
        }
    }
    member.tell(&FromHome::Copied {
        number: copy.number,
    });
    Ok(())
}

/// A 401 would have a browser drop its login, so a machine cannot choose just any status.
fn as_failure(member: &Member, refusal: Refusal) -> Failure {
    let allowed = [
        StatusCode::FORBIDDEN,
        StatusCode::NOT_FOUND,
        StatusCode::CONFLICT,
    ];
    let status = allowed.into_iter().find(|it| *it == refusal.status);
    let message = format!("{}: {}", member.name, refusal.message);
    Failure::new(status.unwrap_or(StatusCode::BAD_REQUEST), message)
}

/// Sends the rules that hold on every machine, and again whenever they change.
async fn share_rules(member: &Member) {
    let rulebook = member.hub.rulebook();
    let mut changes = rulebook.changes_to_shared();
    loop {
        member.tell(&FromHome::Rules {
            rules: rulebook.shared(),
        });
        if changes.changed().await.is_err() {
            return;
        }
    }
}
