//! What the server itself has to say in a session's chat.

use anyhow::Result;
use beckon_agents::{Entry, notice};
use beckon_web::ws_types::{ItemId, NoticeKind, SessionId};

use super::{Hub, log};

impl Hub {
    /// Adds a notice to a session's chat.
    pub fn add_notice(&self, session: &SessionId, text: &str) {
        let id = format!("notice:{}", uuid::Uuid::new_v4());
        let row = notice(id, NoticeKind::Info, text);
        log(self.0.lock().put_row(session, row));
    }

    /// Adds a notice with this id, or rewrites the one that has it.
    pub fn put_notice(
        &self,
        session: &SessionId,
        id: ItemId,
        kind: NoticeKind,
        text: &str,
    ) -> Result<()> {
        self.put_own_row(session, notice(id, kind, text))
    }

    /// Adds a row, or rewrites the one that has its id.
    pub fn put_own_row(&self, session: &SessionId, row: Entry) -> Result<()> {
        self.0.lock().put_row(session, row)
    }
}
