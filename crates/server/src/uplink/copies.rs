//! Sends the home a copy of each decision.
//!
//! The store lists those that the home lacks, and forgets each only when the home has confirmed it.

use std::collections::BTreeSet;

use anyhow::Result;
use beckon_link::{
    Sender,
    frames::{DecisionCopy, FromMachine},
};
use beckon_web::state::text::asker;

use crate::store::Db;

/// No more are under way at once, so that a long history leaves room for the chats.
const AT_ONCE: usize = 16;

/// The copying on one link.
#[derive(Default)]
pub struct Copier {
    last_sent: i64,
    unconfirmed: BTreeSet<i64>,
}

impl Copier {
    /// Sends what there is room for.
    pub fn send_more(&mut self, db: &Db, sender: &Sender<FromMachine>) -> Result<()> {
        let room = AT_ONCE - self.unconfirmed.len();
        for uncopied in db.uncopied(self.last_sent, room as u32)? {
            let session = db.session(&uncopied.session_id);
            let copy = DecisionCopy {
                number: uncopied.number,
                record: uncopied.record,
                asker: session.map(|it| asker(&it.session)).unwrap_or_default(),
            };
            self.last_sent = copy.number;
            match sender.send(&FromMachine::Decision(copy)) {
                Ok(()) => {
                    self.unconfirmed.insert(self.last_sent);
                }
                Err(error) => {
                    tracing::warn!("a decision is not copied to the home: {error}");
                    db.mark_copied(self.last_sent)?;
                }
            }
        }
        Ok(())
    }

    /// Takes the home's word that it has one.
    pub fn confirm(&mut self, db: &Db, number: i64) -> Result<()> {
        self.unconfirmed.remove(&number);
        db.mark_copied(number)
    }
}
