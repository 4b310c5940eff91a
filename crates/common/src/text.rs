//! Comparing text that a terminal has wrapped.

/// The text with no white space and one kind of apostrophe: the same however it was wrapped.
pub fn squeeze(text: &str) -> String {
    text.chars()
        .filter(|c| !c.is_whitespace())
        .map(|c| if c == '’' { '\'' } else { c })
        .collect()
}
