//! Rules, in the words that every client shows.

use super::text::reveal;
use crate::ws_types::rules::{RuleEffect, RuleKind, RulePreview, Terms};

/// What a rule covers: "`cargo test *`", "edits in `src`".
pub fn covered(terms: &Terms) -> String {
    let lead = match terms.kind {
        RuleKind::Command => "",
        RuleKind::Edit => "edits in ",
        RuleKind::Read => "reads in ",
        RuleKind::Host => "requests to ",
        RuleKind::Mcp => "calls of ",
    };
    format!("{lead}`{}`", reveal(&terms.pattern))
}

/// What a rule does: "Allow `cargo test *`".
pub fn summary(terms: &Terms) -> String {
    let verb = match terms.effect {
        RuleEffect::Allow => "Allow",
        RuleEffect::Deny => "Deny",
    };
    format!("{verb} {}", covered(terms))
}

/// "once", "6 times".
pub fn times(count: u64) -> String {
    match count {
        1 => "once".into(),
        count => format!("{count} times"),
    }
}

/// How many past decisions a rule would have made.
pub fn history(preview: &RulePreview) -> String {
    match preview.allowed + preview.denied {
        0 => "It would have made none of your past decisions.".into(),
        count => format!("It would have made {count} of your past decisions."),
    }
}
