//! Things to tell the user once.

use super::{Change, Update, View};

/// Older notices give way beyond this many.
const MAX_NOTICES: usize = 20;

/// One message for the user, such as a toast.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub id: u32,
    pub tone: Tone,
    pub text: String,
}

/// Whether a notice reports a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// It may disappear by itself.
    Info,
    /// Something the user did had no effect, or may have had none. It stays until dismissed.
    Problem,
}

impl View {
    /// Oldest first.
    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    /// Adds a notice, in place of any with the same words.
    pub fn notify(&mut self, tone: Tone, text: String) -> Update {
        self.notices.retain(|notice| notice.text != text);
        if self.notices.len() == MAX_NOTICES {
            self.notices.remove(0);
        }
        self.notices_made += 1;
        self.notices.push(Notice {
            id: self.notices_made,
            tone,
            text,
        });
        Update::of(Change::Notices)
    }

    pub fn dismiss_notice(&mut self, id: u32) -> Update {
        self.notices.retain(|notice| notice.id != id);
        Update::of(Change::Notices)
    }
}
