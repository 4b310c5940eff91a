//! What the server itself has to say in a session's chat.

use beckon_agents::support::notice;
use beckon_web::ws_types::{NoticeKind, SessionId};

use super::{Hub, log};

impl Hub {
    /// Adds a notice to a session's chat.
    pub fn add_notice(&self, session: &SessionId, text: &str) {
        let id = format!("notice:{}", uuid::Uuid::new_v4());
        let row = notice(id, NoticeKind::Info, text);
        log(self.0.lock().put_row(session, row));
    }
}
