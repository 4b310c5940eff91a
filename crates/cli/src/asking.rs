//! Reading what a person types.

use std::io;

use anyhow::{Context, Result};
use jiff::{Span, SpanRelativeTo};

/// Asks a question whose answer is no unless it is yes.
pub fn confirms(question: &str) -> Result<bool> {
    eprint!("{question} [y/N] ");
    let mut reply = String::new();
    io::stdin().read_line(&mut reply)?;
    Ok(matches!(reply.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Reads a length of time.
pub fn parse_seconds(text: &str) -> Result<u64> {
    let wrong = || format!("{text:?} is not a length of time: write it as 30m, 2h or 7d");
    let span: Span = text
        .trim()
        .to_lowercase()
        .parse()
        .ok()
        .with_context(wrong)?;
    let duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    duration
        .and_then(|it| it.as_secs().try_into().ok())
        .with_context(wrong)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_as_people_write_it() {
        for (text, seconds) in [
            ("2h", 7200),
            (" 2H", 7200),
            ("1h30m", 5400),
            ("7d", 604_800),
            ("90 seconds", 90),
        ] {
            assert_eq!(parse_seconds(text).unwrap(), seconds, "{text}");
        }
        for text in ["2", "-2h", "soon", "", "1 month"] {
            assert!(parse_seconds(text).is_err(), "{text}");
        }
    }
}
