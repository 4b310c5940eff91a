//! What a home knows of one machine: its sessions and open prompts, as it last told them. Everything here is pure.
//!
//! The machine stays the only authority on them. A mirror decides nothing: it takes what the machine says, adds that
//! the machine is away and which messages wait for it, and says what clients must be told.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, ensure};
use beckon_web::ws_types::{
    Actor, InteractivePrompt, Millis, Outcome, PromptDismissed, QueuedMessage, RequestId, Session,
    SessionId, Trouble,
};
use serde::{Deserialize, Serialize};

use crate::slim::json_size;

/// The most sessions that a machine may list, and the most prompts.
const MAX_ENTRIES: usize = 2_000;
/// The most that they may hold between them.
const MAX_BYTES: usize = 64 << 20;

/// One machine.
pub struct Mirror {
    name: String,
    away_since: Option<Millis>,
    reported: Reported,
    /// The size of `reported`.
    bytes: usize,
    /// The messages that the home still has, oldest first.
    waiting: Vec<(SessionId, QueuedMessage)>,
}

/// What a machine has told, with the home's ids.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reported {
    sessions: BTreeMap<SessionId, Session>,
    prompts: BTreeMap<RequestId, InteractivePrompt>,
}

/// What clients must be told.
#[derive(Debug, PartialEq)]
pub enum MirrorChange {
    Session(Box<Session>),
    /// Sessions have gone, so the whole list is sent again.
    List,
    Opened(Box<InteractivePrompt>),
    Changed(Box<InteractivePrompt>),
    Overdue(Box<InteractivePrompt>),
    Dismissed(PromptDismissed),
}

impl Mirror {
    /// A machine that is away.
    pub fn new(name: String, last_seen_at: Millis, reported: Reported) -> Self {
        Self {
            name,
            away_since: Some(last_seen_at),
            bytes: json_size(&reported),
            reported,
            waiting: Vec::new(),
        }
    }

    /// What there is to store.
    pub fn reported(&self) -> &Reported {
        &self.reported
    }

    /// Its sessions, as the machine told them.
    pub fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.reported.sessions.values()
    }

    /// The ids of its open prompts.
    pub fn open_ids(&self) -> impl Iterator<Item = &RequestId> {
        self.reported.prompts.keys()
    }

    /// The sessions that have an open prompt.
    pub fn askers(&self) -> impl Iterator<Item = &SessionId> {
        self.reported
            .prompts
            .values()
            .map(|prompt| &prompt.session_id)
    }

    /// A session as clients see it.
    pub fn session(&self, id: &SessionId) -> Option<Session> {
        let mut session = self.reported.sessions.get(id)?.clone();
        for (_, message) in self.waiting.iter().filter(|(its, _)| its == id) {
            if session
                .queue
                .iter()
                .all(|it| it.message_id != message.message_id)
            {
                session.queue.push(message.clone());
            }
        }
        if let Some(since) = self.away_since {
            let fix = "It keeps working by itself. A message waits here until it is back.";
            session.away_since = Some(since);
            session.trouble = Some(Trouble::new(describe_absence(&self.name, since), fix));
        }
        Some(session)
    }

    /// An open prompt as clients see it.
    pub fn prompt(&self, id: &RequestId) -> Option<InteractivePrompt> {
        let mut prompt = self.reported.prompts.get(id)?.clone();
        if let Some(since) = self.away_since {
            let absence = describe_absence(&self.name, since);
            prompt.out_of_reach = true;
            prompt.note = Some(format!(
                "{absence} This may have been answered there since."
            ));
            prompt.deadline = None;
            prompt.denies_at_deadline = false;
        }
        Some(prompt)
    }

    /// Takes the machine's state as its link begins. The prompts that are still open follow one by one.
    pub fn come_back(
        &mut self,
        sessions: Vec<Session>,
        open: &[RequestId],
        closed: Vec<PromptDismissed>,
    ) -> Result<Vec<MirrorChange>> {
        self.away_since = None;
        let mut changes = Vec::new();
        for dismissed in closed {
            changes.extend(self.dismiss(dismissed));
        }
        changes.extend(self.forget_prompts_but(open));
        changes.extend(self.put_list(sessions)?);
        Ok(changes)
    }

    /// Notes that the link has ended.
    pub fn go_away(&mut self, now: Millis) -> Vec<MirrorChange> {
        self.away_since = Some(now);
        let sessions = self
            .reported
            .sessions
            .keys()
            .filter_map(|id| self.change_of(id));
        let prompts = self.open_ids().filter_map(|id| self.prompt(id));
        sessions
            .chain(prompts.map(|it| MirrorChange::Changed(it.into())))
            .collect()
    }

    /// Closes every prompt that is not in `open`. How it ended is not known.
    pub fn forget_prompts_but(&mut self, open: &[RequestId]) -> Vec<MirrorChange> {
        let open: HashSet<_> = open.iter().collect();
        let prompts = self.reported.prompts.values();
        let gone = prompts.filter(|it| !open.contains(&it.request_id));
        let dismissal = |prompt: &InteractivePrompt| PromptDismissed {
            request_id: prompt.request_id.clone(),
            session_id: prompt.session_id.clone(),
            outcome: Outcome::Unknown,
            by: Actor::default(),
        };
        let gone: Vec<_> = gone.map(dismissal).collect();
        gone.into_iter().flat_map(|it| self.dismiss(it)).collect()
    }

    /// Replaces its sessions.
    pub fn put_list(&mut self, sessions: Vec<Session>) -> Result<Vec<MirrorChange>> {
        let old = std::mem::take(&mut self.reported.sessions);
        self.bytes = json_size(&self.reported);
        let mut changes = Vec::new();
        for session in sessions {
            changes.extend(self.put_session(session)?);
        }
        match old.keys().all(|id| self.reported.sessions.contains_key(id)) {
            true => Ok(changes),
            false => Ok(vec![MirrorChange::List]),
        }
    }

    /// Adds a session, or replaces it.
    pub fn put_session(&mut self, session: Session) -> Result<Vec<MirrorChange>> {
        let id = session.session_id.clone();
        put(
            &mut self.reported.sessions,
            &mut self.bytes,
            id.clone(),
            session,
        )?;
        Ok(Vec::from_iter(self.change_of(&id)))
    }

    /// Adds a prompt, or replaces it.
    pub fn put_prompt(&mut self, prompt: InteractivePrompt) -> Result<Vec<MirrorChange>> {
        let id = prompt.request_id.clone();
        let is_quiet = prompt.content.screen.as_ref().is_some_and(|it| it.quiet);
        let known = self.reported.prompts.get(&id);
        ensure!(
            known.is_none_or(|it| it.content_hash == prompt.content_hash),
            "it changed what the prompt {id} asks"
        );
        let is_new = known.is_none() && !is_quiet;
        // Its session may not have been in a slim greeting.
        let mut changes = Vec::from_iter(self.change_of(&prompt.session_id));
        put(
            &mut self.reported.prompts,
            &mut self.bytes,
            id,
            prompt.clone(),
        )?;
        changes.push(match is_new {
            true => MirrorChange::Opened(prompt.into()),
            false => MirrorChange::Changed(prompt.into()),
        });
        Ok(changes)
    }

    /// Closes a prompt, or says how one that was closed turned out.
    pub fn dismiss(&mut self, dismissed: PromptDismissed) -> Vec<MirrorChange> {
        if let Some(prompt) = self.reported.prompts.remove(&dismissed.request_id) {
            self.bytes = self.bytes.saturating_sub(json_size(&prompt));
        }
        vec![MirrorChange::Dismissed(dismissed)]
    }

    /// Notes that a prompt's countdown has run out.
    pub fn remind(&self, id: &RequestId) -> Vec<MirrorChange> {
        Vec::from_iter(self.prompt(id).map(|it| MirrorChange::Overdue(it.into())))
    }

    /// Replaces the messages that wait at the home.
    pub fn put_waiting(&mut self, waiting: Vec<(SessionId, QueuedMessage)>) -> Vec<MirrorChange> {
        let old = std::mem::replace(&mut self.waiting, waiting);
        let mut touched: Vec<_> = old.iter().chain(&self.waiting).map(|(id, _)| id).collect();
        touched.sort();
        touched.dedup();
        touched
            .into_iter()
            .filter_map(|id| self.change_of(id))
            .collect()
    }

    fn change_of(&self, id: &SessionId) -> Option<MirrorChange> {
        Some(MirrorChange::Session(self.session(id)?.into()))
    }
}

/// Inserts within the limits.
fn put<K: Ord, V: Serialize>(
    all: &mut BTreeMap<K, V>,
    bytes: &mut usize,
    key: K,
    value: V,
) -> Result<()> {
    let replaced = all.get(&key).map(json_size);
    let total = bytes.saturating_sub(replaced.unwrap_or(0)) + json_size(&value);
    ensure!(
        (replaced.is_some() || all.len() < MAX_ENTRIES) && total <= MAX_BYTES,
        "a machine lists at most {MAX_ENTRIES} sessions and as many prompts, in {} MiB",
        MAX_BYTES >> 20
    );
    all.insert(key, value);
    *bytes = total;
    Ok(())
}

/// That a machine is away, and since when on this server's clock.
fn describe_absence(name: &str, since: Millis) -> String {
    let since = jiff::Timestamp::from_millisecond(since.cast_signed()).unwrap_or_default();
    let since = since.to_zoned_datetime(jiff::tz::TimeZone::system());
    format!(
        "{name} is away. It was last seen on {}.",
        since.strftime("%-d %b at %H:%M %Z")
    )
}
