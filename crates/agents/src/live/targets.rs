//! Decides when an agent's terminal shows another dialog, so that a key aimed at one never reaches the next.
//!
//! A screen is the same dialog as before if it has no new words, apart from a clock's, or if the last key explains
//! them: an arrow scrolls, and a character is echoed. Any other key may have answered the dialog. Its target then
//! ends, whatever the screen shows, since the next dialog can look exactly the same.

use std::{collections::HashSet, sync::LazyLock};

use beckon_web::ws_types::{
    PromptContent, RequestId,
    terminal::{KeyTarget, Keystroke},
};
use regex_lite::Regex;

/// A screen that keeps changing is remembered up to this many lines.
const MAX_LINES_SEEN: usize = 2_000;
/// An echo changes its own row, and perhaps the next as it wraps.
const MAX_ECHO_ROWS: usize = 2;

/// Times and percentages, which change by themselves.
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b\d+(\.\d+)? ?(ms|s|m|h|secs?|seconds?)\b|\d+%|\b\d+:\d\d\b")
        .expect("the pattern is valid")
});

/// What one look at the terminal found.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub text: String,
    pub shows_composer: bool,
    /// The dialog, if the agent's adapter knows it.
    pub prompt: Option<PromptContent>,
    /// The requests that the session has open.
    pub requests: Vec<RequestId>,
}

impl Observation {
    /// Each line's letters and digits, without its marks, spinners and clocks.
    fn words(&self) -> HashSet<String> {
        let words_of = |line| {
            let line = CLOCK.replace_all(line, "");
            line.chars().filter(|c| c.is_alphanumeric()).collect()
        };
        let lines = self.text.lines().map(words_of);
        lines.filter(|words: &String| !words.is_empty()).collect()
    }

    /// Whether it has other words than an earlier one, more or fewer.
    pub fn differs_from(&self, earlier: &Self) -> bool {
        self.shows_composer != earlier.shows_composer || self.words() != earlier.words()
    }

    /// A known dialog's options can hold typed text, so they are left out.
    fn asks_the_same(&self, other: &Self) -> bool {
        let subject =
            |it: &PromptContent| (it.title.clone(), it.tool_input.clone(), it.diff.clone());
        match (&self.prompt, &other.prompt) {
            (Some(one), Some(other)) => subject(one) == subject(other),
            _ => true,
        }
    }
}

/// What the last key may yet do to the screen.
#[derive(Clone, Debug, Default, PartialEq)]
enum Expected {
    #[default]
    Nothing,
    /// Scroll, move or edit. Whatever comes next is taken for that.
    Movement,
    /// Show up in a field of the screen that had this text.
    Echo { typed: String, before: String },
}

/// What a key in a dialog is taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyRole {
    Moves,
    /// Text, if it is echoed. Otherwise it decides.
    Types,
    Decides,
}

/// Follows one agent's terminal.
#[derive(Clone)]
pub struct Targets {
    current: KeyTarget,
    /// The number of the newest dialog.
    count: u32,
    last: Observation,
    seen: HashSet<String>,
    expected: Expected,
    /// The last key was echoed, so the dialog's text field has the focus.
    is_in_field: bool,
}

impl Targets {
    /// `first_number` keeps the targets of an earlier watcher from passing for these.
    pub fn new(first_number: u32) -> Self {
        Self {
            current: KeyTarget::INPUT,
            count: first_number,
            last: Observation::default(),
            seen: HashSet::new(),
            expected: Expected::Nothing,
            is_in_field: false,
        }
    }

    pub fn current(&self) -> KeyTarget {
        self.current
    }

    pub fn last_observation(&self) -> &Observation {
        &self.last
    }

    /// Whether a typed character has yet to show.
    pub fn awaits_echo(&self) -> bool {
        matches!(self.expected, Expected::Echo { .. })
    }

    /// Takes in a new look at the terminal.
    pub fn see(&mut self, observation: Observation) {
        let before = std::mem::replace(&mut self.last, observation);
        let observation = &self.last;
        if observation.shows_composer {
            self.current = KeyTarget::INPUT;
            self.expected = Expected::Nothing;
            return;
        }
        let has_closed_request = before
            .requests
            .iter()
            .any(|id| !observation.requests.contains(id));
        if self.current == KeyTarget::INPUT
            || has_closed_request
            || !observation.asks_the_same(&before)
        {
            return self.end_dialog();
        }
        let words = observation.words();
        let is_explained = match &self.expected {
            Expected::Nothing => false,
            Expected::Movement => true,
            Expected::Echo { typed, before } => is_echo(typed, before, &observation.text),
        };
        if is_explained && self.awaits_echo() {
            self.is_in_field = true;
            // A field that filters a list redraws it a moment later.
            self.expected = Expected::Movement;
        }
        if !is_explained && !words.is_subset(&self.seen) {
            self.next_target();
        }
        if self.seen.len() > MAX_LINES_SEEN {
            self.seen.clear();
        }
        self.seen.extend(words);
    }

    /// Notes a key that is about to go into a dialog.
    pub fn press(&mut self, key: &Keystroke) -> KeyRole {
        let typed = match key {
            // A space leaves no mark in a field, and elsewhere it can choose.
            Keystroke::Char(' ') if self.is_in_field => None,
            Keystroke::Char(' ') | Keystroke::Enter | Keystroke::Escape | Keystroke::Control(_) => {
                self.expected = Expected::Nothing;
                return KeyRole::Decides;
            }
            Keystroke::Char(character) => Some(character.to_string()),
            Keystroke::Paste(text) => Some(text.clone()),
            Keystroke::Backspace | Keystroke::Delete | Keystroke::Left | Keystroke::Right => None,
            _ => {
                self.is_in_field = false;
                None
            }
        };
        let Some(typed) = typed else {
            self.expected = Expected::Movement;
            return KeyRole::Moves;
        };
        let before = self.last.text.clone();
        self.expected = Expected::Echo { typed, before };
        KeyRole::Types
    }

    /// The last key has had its time, so what changes from now on is not its doing.
    pub fn stop_expecting_movement(&mut self) {
        if self.expected == Expected::Movement {
            self.expected = Expected::Nothing;
        }
    }

    /// The dialog may have been answered, so whatever the terminal shows now is another.
    pub fn end_dialog(&mut self) {
        if !self.last.shows_composer {
            self.seen = self.last.words();
            self.next_target();
        }
    }

    fn next_target(&mut self) {
        self.count = self.count.checked_add(1).unwrap_or(1);
        self.current = KeyTarget(self.count);
        self.expected = Expected::Nothing;
        self.is_in_field = false;
    }
}

/// Whether a row has gained the end of what was typed, or a mask in its place, and was the same row before.
fn is_echo(typed: &str, before: &str, after: &str) -> bool {
    let Some(last) = typed.trim_end().chars().next_back() else {
        return false;
    };
    let marks = |line: &str| line.matches([last, '*', '•']).count();
    let plain = |line| CLOCK.replace_all(line, "").into_owned();
    let before: Vec<_> = before.lines().map(plain).collect();
    let after: Vec<_> = after.lines().map(plain).collect();
    let new: Vec<_> = after.iter().filter(|line| !before.contains(line)).collect();
    let old: Vec<_> = before.iter().filter(|line| !after.contains(line)).collect();
    let has_grown = |now: &&String| old.iter().any(|was| is_insertion(was, now, typed));
    // A first character takes the place of the field's hint.
    let has_replaced_hint = |now: &&String| {
        let letters: String = now.chars().filter(|c| c.is_alphanumeric()).collect();
        let hints =
            |was: &&String| was.chars().filter(|c| c.is_alphanumeric()).count() > letters.len();
        letters.trim_start_matches(char::is_numeric) == typed && old.iter().any(hints)
    };
    let total = |lines: &[&String]| lines.iter().map(|line| marks(line)).sum::<usize>();
    let is_small = new.len() <= MAX_ECHO_ROWS && old.len() <= MAX_ECHO_ROWS;
    let ends_a_row = |now: &&String| now.trim_end_matches([' ', '│', '█']).ends_with(last);
    new.iter()
        .any(|now| has_grown(now) || has_replaced_hint(now))
        || (is_small && (total(&new) > total(&old) || new.iter().any(ends_a_row)))
}

/// Whether a row is an earlier one with the typed text put in somewhere.
fn is_insertion(was: &str, now: &str, typed: &str) -> bool {
    let squeezed = |line: &str| line.split_whitespace().collect::<String>();
    let was = squeezed(was);
    let now = squeezed(now);
    let typed = squeezed(typed);
    let mut places = now.match_indices(&typed).map(|(at, _)| at);
    places.any(|at| was == [&now[..at], &now[at + typed.len()..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MENU: &str = "Run it? 12s\n❯ 1. Yes\n  2. No";

    fn observation(text: &str) -> Observation {
        Observation {
            text: text.into(),
            ..Observation::default()
        }
    }

    fn at(text: &str) -> (Targets, KeyTarget) {
        let mut targets = Targets::new(7);
        targets.see(observation(text));
        let first = targets.current();
        assert_ne!(first, KeyTarget::INPUT);
        (targets, first)
    }

    #[test]
    fn blinking_spinners_clocks_and_the_cursor_are_no_new_dialog() {
        let (mut targets, first) = at(MENU);
        for frame in [
            "⠋ Run it? 13s\n❯ 1. Yes █\n  2. No",
            "⠙ Run it? 1m 2s\n  1. Yes\n❯ 2. No",
            "\n  1. Yes\n❯ 2. No",
            MENU,
        ] {
            targets.see(observation(frame));
            assert_eq!(targets.current(), first, "{frame}");
        }
        targets.see(observation("Delete it? 12s\n❯ 1. Yes\n  2. No"));
        assert_ne!(targets.current(), first);
    }

    #[test]
    fn a_word_is_typed_into_one_dialog_while_it_filters_a_list() {
        let (mut targets, first) = at("Settings\n│ ⌕ Search…   │\nTheme\nVim");
        let mut field = String::new();
        for character in "verbose x".chars() {
            let role = targets.press(&Keystroke::Char(character));
            assert_ne!(role, KeyRole::Decides);
            field.push(character);
            let matches = format!("Match {0}\nOther {0}\nThird {0}", field.len());
            targets.see(observation(&format!(
                "Settings\n│ ⌕ {field:10}│\n{matches}"
            )));
            assert!(!targets.awaits_echo(), "{field}");
            assert_eq!(targets.current(), first, "{field}");
        }
    }

    #[test]
    fn a_masked_field_echoes_too() {
        let (mut targets, first) = at("API key\n> ");
        targets.press(&Keystroke::Char('k'));
        targets.see(observation("API key\n> *"));
        assert!(!targets.awaits_echo() && targets.current() == first);
    }

    #[test]
    fn a_digit_that_brings_the_next_dialog_is_no_echo() {
        let (mut targets, first) = at(MENU);
        assert_eq!(targets.press(&Keystroke::Char('1')), KeyRole::Types);
        targets.see(observation(MENU));
        assert!(targets.awaits_echo());
        targets.see(observation("Delete it all?\n❯ 1. Yes\n  2. No"));
        assert_ne!(targets.current(), first);
    }

    #[test]
    fn a_dialog_that_looks_the_same_is_another_once_its_request_has_closed() {
        let with = |id: &str| Observation {
            requests: vec![id.into()],
            ..observation(MENU)
        };
        let (mut targets, first) = at(MENU);
        targets.see(with("a"));
        assert_eq!(targets.current(), first);
        targets.see(with("b"));
        assert_ne!(targets.current(), first);
    }

    #[test]
    fn an_arrow_explains_a_scroll_only_for_a_moment() {
        let (mut targets, first) = at("one\ntwo");
        assert_eq!(targets.press(&Keystroke::Down), KeyRole::Moves);
        targets.see(observation("two\nthree"));
        assert_eq!(targets.current(), first);
        targets.stop_expecting_movement();
        targets.see(observation("Are you sure?"));
        assert_ne!(targets.current(), first);
    }
}
