//! One listed machine: its link, if it has one, and the requests that wait for its replies.

mod adopt;
mod answers;
mod messages;
mod viewers;

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, atomic::AtomicI64},
    time::Duration,
};

use anyhow::{Result, bail};
use axum::http::StatusCode;
use beckon_link::{
    Refused, Sender,
    frames::{Ask, FromHome},
};
use beckon_web::ws_types::{
    Millis, Status,
    machines::{Machine, MachineId},
};
use parking_lot::Mutex;
use tokio::{
    sync::{oneshot, watch},
    time::timeout,
};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::adopt::VIA_HOME;
use self::{messages::MessageWaiters, viewers::Viewers};
use crate::{
    failure::Failure,
    hub::Hub,
    mirror::{Mirror, MirrorChange, Reported},
    now,
    store::{
        Db,
        machines::{MachineRecord, Standing},
    },
};

/// A machine that owes this many replies is asked nothing more.
const MAX_UNANSWERED: usize = 1_000;

/// What a machine is told once it is no longer on the list.
pub const REMOVED: &str = "this machine was removed from its home";

/// A machine on the list.
pub struct Member {
    pub id: MachineId,
    pub name: String,
    pub is_temporary: bool,
    pub hub: Hub,
    pub db: Db,
    pub data_folder: Arc<Path>,
    /// The home's clock minus the machine's.
    pub skew: AtomicI64,
    pub message_waiters: MessageWaiters,
    pub viewers: Mutex<Viewers>,
    state: Mutex<State>,
    is_online: watch::Sender<bool>,
}

struct State {
    link: Option<Current>,
    standing: Standing,
    version: String,
    last_seen_at: Millis,
    asked: u64,
}

struct Current {
    sender: Sender<FromHome>,
    unanswered: HashMap<u64, oneshot::Sender<Result<String, Failure>>>,
    /// Ends the task that serves it.
    _serving: DropGuard,
}

/// Why a request has no reply.
#[derive(Debug)]
pub enum NoReply {
    /// Nothing was sent.
    Away,
    /// The link ended after it was sent.
    Cut,
    Refused(Failure),
}

impl Member {
    /// A machine that is away, which the hub now shows.
    pub fn new(
        record: MachineRecord,
        reported: Reported,
        hub: &Hub,
        db: &Db,
        data_folder: &Arc<Path>,
    ) -> Arc<Self> {
        let mirror = Mirror::new(record.name.clone(), record.last_seen_at, reported);
        hub.add_mirror(record.id.clone(), mirror);
        let member = Arc::new(Self {
            id: record.id,
            name: record.name,
            is_temporary: record.is_temporary,
            hub: hub.clone(),
            db: db.clone(),
            data_folder: data_folder.clone(),
            skew: AtomicI64::new(0),
            message_waiters: MessageWaiters::default(),
            viewers: Mutex::default(),
            state: Mutex::new(State {
                link: None,
                standing: Standing::Listed,
                version: record.version,
                last_seen_at: record.last_seen_at,
                asked: 0,
            }),
            is_online: watch::Sender::new(false),
        });
        member.show_waiting_messages();
        member
    }

    /// Its row in the list of machines.
    pub fn describe(&self) -> Machine {
        let state = self.state.lock();
        let running = |mirror: &Mirror| {
            mirror
                .sessions()
                .filter(|it| it.status != Status::Ended)
                .count()
        };
        let online = state.link.is_some();
        Machine {
            machine_id: self.id.clone(),
            name: self.name.clone(),
            online,
            last_seen_at: if online { now() } else { state.last_seen_at },
            version: state.version.clone(),
            sessions: self.hub.read_mirror(&self.id, running).unwrap_or(0),
            is_temporary: self.is_temporary,
        }
    }

    /// Whether it has a link.
    pub fn is_online(&self) -> bool {
        *self.is_online.borrow()
    }

    /// Whether it has a link, or gains one in this time.
    pub async fn is_online_within(&self, limit: Duration) -> bool {
        let mut is_online = self.is_online.subscribe();
        timeout(limit, is_online.wait_for(|it| *it)).await.is_ok()
    }

    /// Returns once it has no link.
    pub async fn gone(&self) {
        let _ = self.is_online.subscribe().wait_for(|it| !it).await;
    }

    /// Makes this its link, in place of any other. The token is cancelled when it no longer is.
    pub fn attach(&self, sender: Sender<FromHome>, version: String) -> Result<CancellationToken> {
        let mut state = self.state.lock();
        if state.standing != Standing::Listed {
            bail!("it has just left the list");
        }
        let ended = CancellationToken::new();
        state.version = version;
        state.link = Some(Current {
            sender,
            unanswered: HashMap::new(),
            _serving: ended.clone().drop_guard(),
        });
        self.is_online.send_replace(true);
        Ok(ended)
    }

    /// Changes its mirror on the word of a link, unless that link has been replaced.
    pub fn change_mirror(
        &self,
        link: &CancellationToken,
        change: impl FnOnce(&mut Mirror) -> Result<Vec<MirrorChange>>,
    ) -> Result<()> {
        let _state = self.state.lock();
        match link.is_cancelled() {
            true => Ok(()),
            false => self.hub.change_mirror(&self.id, change),
        }
    }

    /// Notes that a link has ended. Unless another has replaced it, the machine is then away.
    pub fn detach(&self, link: &CancellationToken) {
        let mut state = self.state.lock();
        if link.is_cancelled() {
            return;
        }
        state.link = None;
        state.last_seen_at = now();
        self.is_online.send_replace(false);
        let _ = self
            .hub
            .change_mirror(&self.id, |mirror| Ok(mirror.go_away(now())));
        drop(state);
        self.save(true);
    }

    /// Cuts its link, and has the hub forget it.
    pub fn dismiss(&self, standing: Standing) {
        let mut state = self.state.lock();
        state.standing = standing;
        if let Some(link) = state.link.take()
            && standing == Standing::Removed
        {
            let _ = link.sender.send(&FromHome::Refused(Refused {
                message: REMOVED.into(),
                is_removed: true,
            }));
        }
        self.is_online.send_replace(false);
        self.hub.remove_mirror(&self.id);
    }

    /// Stores that it was seen now, and with `has_changed` what it shows.
    pub fn save(&self, has_changed: bool) {
        let version = self.state.lock().version.clone();
        let encode = |mirror: &Mirror| serde_json::to_string(mirror.reported()).ok();
        let shown = has_changed
            .then(|| self.hub.read_mirror(&self.id, encode)?)
            .flatten();
        if let Err(error) = self
            .db
            .see_machine(&self.id, &version, now(), shown.as_deref())
        {
            tracing::error!("cannot store the state of {}: {error:#}", self.name);
        }
    }

    /// Sends a frame that has no reply, if there is a link.
    pub fn tell(&self, frame: &FromHome) {
        if let Some(link) = &self.state.lock().link {
            let _ = link.sender.send(frame);
        }
    }

    /// Sends a request at once. The future only waits for its reply.
    pub fn ask(&self, ask: Ask) -> impl Future<Output = Result<String, NoReply>> + use<> {
        self.request(|number| FromHome::Ask { number, ask })
    }

    /// The same for any frame that gets a reply.
    pub fn request<F: FnOnce(u64) -> FromHome>(
        &self,
        frame: F,
    ) -> impl Future<Output = Result<String, NoReply>> + use<F> {
        let sent = self.send(frame);
        async move {
            let reply = sent?.await.map_err(|_| NoReply::Cut)?;
            reply.map_err(NoReply::Refused)
        }
    }

    fn send(
        &self,
        frame: impl FnOnce(u64) -> FromHome,
    ) -> Result<oneshot::Receiver<Result<String, Failure>>, NoReply> {
        let mut state = self.state.lock();
        state.asked += 1;
        let number = state.asked;
        let link = state.link.as_mut().ok_or(NoReply::Away)?;
        let refusal = |status, why: String| NoReply::Refused(Failure::new(status, why));
        if link.unanswered.len() >= MAX_UNANSWERED {
            let why = format!("{} is not answering requests", self.name);
            return Err(refusal(StatusCode::SERVICE_UNAVAILABLE, why));
        }
        let sent = link.sender.send(&frame(number));
        sent.map_err(|error| refusal(StatusCode::PAYLOAD_TOO_LARGE, error.to_string()))?;
        let (waiter, reply) = oneshot::channel();
        link.unanswered.insert(number, waiter);
        Ok(reply)
    }

    /// Takes the reply to a request.
    pub fn take_reply(&self, number: u64, result: Result<String, Failure>) {
        let mut state = self.state.lock();
        if let Some(waiter) = state
            .link
            .as_mut()
            .and_then(|it| it.unanswered.remove(&number))
        {
            let _ = waiter.send(result);
        }
    }

    /// What a client is told when a request has no reply.
    pub fn explain(&self, no_reply: NoReply) -> Failure {
        let name = &self.name;
        let message = match no_reply {
            NoReply::Away => format!("{name} is away, so nothing was sent to it"),
            NoReply::Cut => format!(
                "the link to {name} was cut before it replied, so this may or may not have been done"
            ),
            NoReply::Refused(failure) => return failure,
        };
        Failure::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}
