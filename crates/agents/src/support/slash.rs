//! Tells a slash command from a message that only begins with a slash.

/// Whether an agent may run this text itself. A path or a code comment goes to the model.
pub fn may_be_command(text: &str) -> bool {
    let word = text.split_whitespace().next().unwrap_or_default();
    word.strip_prefix('/')
        .is_some_and(|name| !name.contains(['/', '*']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_comments_are_messages() {
        for text in ["/clear", " /git:commit", "/chat save a/b"] {
            assert!(may_be_command(text), "{text}");
        }
        for text in [
            "",
            "clear",
            "/etc/hosts is broken",
            "// why?",
            "/* why? */",
            "see /clear",
        ] {
            assert!(!may_be_command(text), "{text}");
        }
    }
}
