//! How a session stands in the list: its title, marks and totals, and its removal.

use anyhow::{Result, ensure};
use beckon_web::ws_types::{Session, SessionId, Status, changes::Totals};

use super::{Announcement, Hub};
use crate::{now, repository::Checkout};

const MAX_TITLE_CHARS: usize = 200;

impl Hub {
    fn update(&self, id: &SessionId, change: impl FnOnce(&mut Session)) -> Result<()> {
        let mut state = self.0.lock();
        change(&mut state.live(id)?.record.session);
        state.publish(id);
        Ok(())
    }

    /// Gives a session a title of the user's.
    pub fn rename(&self, id: &SessionId, title: &str) -> Result<()> {
        ensure!(
            title.chars().count() <= MAX_TITLE_CHARS,
            "a title has at most {MAX_TITLE_CHARS} characters"
        );
        let words: Vec<_> = title.split_whitespace().collect();
        self.update(id, |session| session.title = words.join(" "))
    }

    /// Says what a session's folder has checked out. The first project that it is in stays its own.
    pub fn set_checkout(&self, id: &SessionId, checkout: Checkout, project: String) {
        // It may have been deleted meanwhile.
        let _ = self.update(id, |session| {
            session.branch = checkout.branch;
            session.in_worktree = checkout.is_worktree;
            if session.project.is_empty() {
                session.project = project;
            }
        });
    }

    /// Says how much a session has changed.
    pub fn set_totals(&self, id: &SessionId, totals: Totals) -> Result<()> {
        self.update(id, |session| session.changes = totals)
    }

    /// Someone has seen the end of a session's last turn.
    pub fn mark_seen(&self, id: SessionId) {
        let _ = self.update(&id, |session| session.unread = false);
        self.announce(Announcement::TurnSeen(id));
    }

    /// Keeps a session at the top of the list, or no longer.
    pub fn set_pinned(&self, id: &SessionId, pinned: bool) -> Result<()> {
        self.update(id, |session| {
            session.pinned = pinned;
            session.archived_at.take_if(|_| pinned);
        })
    }

    /// Ends a session and puts it away.
    pub async fn archive(&self, id: &SessionId) -> Result<()> {
        self.end(id).await?;
        self.update(id, |session| {
            session.archived_at.get_or_insert(now());
            session.pinned = false;
            session.unread = false;
        })
    }

    /// Brings an archived session back to the list.
    pub fn unarchive(&self, id: &SessionId) -> Result<()> {
        self.update(id, |session| session.archived_at = None)
    }

    /// Removes an ended session and its chat from the store.
    pub fn delete(&self, id: &SessionId) -> Result<()> {
        let mut state = self.0.lock();
        ensure!(
            state.live(id)?.record.session.status == Status::Ended,
            "the session {id} is still running: end it first"
        );
        state.db.delete_session(id)?;
        state.sessions.remove(id);
        state.send_list();
        Ok(())
    }
}
