//! Hiding keys before a screen leaves the machine.

use std::{ops::Range, sync::LazyLock};

use regex_lite::Regex;

use crate::Env;

/// A shorter value would also hide ordinary words.
const SHORTEST_KNOWN: usize = 8;

const SECRET_NAMES: [&str; 4] = ["KEY", "TOKEN", "SECRET", "PASSWORD"];

/// In each alternative, the one group is the secret.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"\b((?:sk-|AIza|ya29\.|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|eyJ)[\w.-]{8,})",
        r#"(?i:key|token|secret|password)["']?(?:=| *: +| += +)["']?([\w.+/=-]{12,})"#,
        r"(?i:bearer) +([\w.+/=-]{12,})",
        r"://[^\s/:@]+:([^\s/@]+)@",
    ];
    Regex::new(&shapes.join("|")).expect("the patterns are valid")
});
static LONG_WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\w+=-]{32,}").expect("the pattern is valid"));
/// The rest of a key that was wrapped: a word alone on the next line.
static WRAPPED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\A[ │]*\n[ │]*([\w.+/=-]+)[ │]*(?:\n|\z)").expect("the pattern is valid")
});

/// The screen with a `•` for each character of what looks like a secret, or is the value of a secret in `env`.
pub fn mask_secrets(screen: &str, env: &Env) -> String {
    let shaped = SHAPES
        .captures_iter(screen)
        .filter_map(|groups| groups.iter().skip(1).flatten().next());
    let random = LONG_WORD
        .find_iter(screen)
        .filter(|word| looks_random(word.as_str()));
    let mut hidden = vec![false; screen.len()];
    for found in shaped.chain(random) {
        let mut range = found.range();
        while !hidden[range.end - 1] {
            hidden[range.clone()].fill(true);
            let Some(rest) = WRAPPED
                .captures(&screen[range.end..])
                .and_then(|groups| groups.get(1))
            else {
                break;
            };
            range = range.end + rest.start()..range.end + rest.end();
        }
    }
    for range in known_values(screen, env) {
        hidden[range].fill(true);
    }
    screen
        .char_indices()
        .map(|(at, c)| {
            if hidden[at] && !is_layout(c) {
                '•'
            } else {
                c
            }
        })
        .collect()
}

fn looks_random(word: &str) -> bool {
    [
        u8::is_ascii_uppercase,
        u8::is_ascii_lowercase,
        u8::is_ascii_digit,
    ]
    .iter()
    .all(|kind| word.as_bytes().iter().any(kind))
}

fn is_layout(c: char) -> bool {
    c.is_whitespace() || c == '│'
}

/// Where the environment's secrets are on the screen, however they were wrapped.
fn known_values(screen: &str, env: &Env) -> Vec<Range<usize>> {
    let content = || screen.char_indices().filter(|(_, c)| !is_layout(*c));
    let packed: String = content().map(|(_, c)| c).collect();
    let places: Vec<usize> = content()
        .flat_map(|(at, c)| at..at + c.len_utf8())
        .collect();
    env.iter()
        .filter(|(name, value)| {
            value.len() >= SHORTEST_KNOWN && SECRET_NAMES.iter().any(|word| name.contains(word))
        })
        .flat_map(|(_, value)| packed.match_indices(value.as_str()))
        .map(|(at, value)| places[at]..places[at + value.len() - 1] + 1)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask(screen: &str) -> String {
        mask_secrets(
            screen,
            &Env::from([("GEMINI_API_KEY".into(), "plain-words".into())]),
        )
    }

    #[test]
    fn keys_are_hidden_also_when_wrapped() {
        assert_eq!(
            mask("│ AIzaSy012345 │\n│ 6789         │\n│ Press Enter  │"),
            "│ •••••••••••• │\n│ ••••         │\n│ Press Enter  │"
        );
        assert_eq!(
            mask("│ is plain- │\n│ words ok  │"),
            "│ is •••••• │\n│ ••••• ok  │"
        );
        assert_eq!(mask("MY_TOKEN=abcdefghijkl x"), "MY_TOKEN=•••••••••••• x");
        assert_eq!(mask("http://me:pass@host/"), "http://me:••••@host/");
        assert_eq!(mask(&"aB3d".repeat(8)), "•".repeat(32));
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        let screen = "Enter your API key: then press Enter\n❯ 1. /srv/demo/a-rather-long-task-file-name-number-17.txt";
        assert_eq!(mask(screen), screen);
    }
}
