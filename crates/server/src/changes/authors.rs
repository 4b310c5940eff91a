//! Which turns, of which sessions, changed each file.

use std::{
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
    path::Path,
};

use anyhow::Result;
use beckon_web::{
    state::text::{agent_and_title, excerpt},
    ws_types::{ItemBody, Millis, SessionId, Status, changes::Author},
};

use super::{Reader, summary::ListedFile};
use crate::store::StoredChange;

const MAX_TURNS_NAMED: usize = 5;
const QUOTED_CHARS: usize = 60;

impl Reader {
    /// The sessions that have not ended.
    pub(super) fn running(&self) -> HashSet<SessionId> {
        let sessions = self.hub.sessions().into_iter();
        let running = sessions.filter(|session| session.status != Status::Ended);
        running.map(|session| session.session_id).collect()
    }

    /// Has each entry name the turns that changed it and ended in a period, and gives those turns.
    pub(super) fn credit(
        &self,
        root: &Path,
        period: RangeInclusive<Millis>,
        entries: &mut [ListedFile],
    ) -> Result<Vec<Author>> {
        let changes = self.db.changes_in(root, *period.start())?;
        let mut by_path = HashMap::<_, Vec<_>>::new();
        for change in changes.iter().filter(|it| period.contains(&it.ended_at)) {
            by_path.entry(&change.path).or_default().push(change);
        }
        let running = self.running();
        let mut authors = Vec::new();
        let mut places = HashMap::new();
        for entry in entries {
            let last = entry.differences.last();
            let Some(changes) = last.and_then(|it| by_path.get(&it.path)) else {
                continue;
            };
            for change in changes.iter().take(MAX_TURNS_NAMED) {
                let key = (&change.session, &change.turn, change.uncertain);
                let place = *places.entry(key).or_insert(authors.len());
                if place == authors.len() {
                    authors.push(self.author(change)?);
                }
                entry.file.turns.push(place);
            }
            let sure = changes.iter().filter(|it| !it.uncertain);
            let sessions = sure.map(|it| &it.session);
            let at_work: HashSet<_> = sessions.filter(|it| running.contains(it)).collect();
            entry.file.contested = at_work.len() > 1;
        }
        Ok(authors)
    }

    fn author(&self, change: &StoredChange) -> Result<Author> {
        let session = self.db.session(&change.session).unwrap_or_default().session;
        let message = self.db.items(&change.session).get(&change.turn)?;
        let quote = match message.map(|row| row.body) {
            Some(ItemBody::User { text, .. }) => excerpt(&text, QUOTED_CHARS),
            _ => String::new(),
        };
        Ok(Author {
            session_id: change.session.clone(),
            session: agent_and_title(&session),
            item_id: change.turn.clone(),
            quote,
            at: change.ended_at,
            uncertain: change.uncertain,
        })
    }
}
