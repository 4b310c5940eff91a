//! Follows what an agent has switched on in a terminal, to switch it off when the terminal leaves first.

use std::collections::BTreeSet;

use super::sequences::{Piece, SequenceSplitter};

/// The private modes that a shell expects to be off: cursor keys, the mouse, focus, pastes, batching and reports.
const USUALLY_OFF: [u16; 13] = [
    1, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2004, 2026, 2031, 2048,
];
/// Wrapping, and the cursor.
const USUALLY_ON: [u16; 2] = [7, 25];
const ALTERNATE_SCREEN: u16 = 1049;

/// What a terminal has been told so far.
#[derive(Default)]
pub struct TerminalModes {
    splitter: SequenceSplitter,
    /// The private modes that are not as usual.
    changed: BTreeSet<u16>,
    alternate: bool,
    /// Each screen has its own stack of kitty keyboard flags.
    main_keyboards: u32,
    alternate_keyboards: u32,
    modifies_keys: bool,
    has_title: bool,
}

impl TerminalModes {
    /// Notes some output.
    pub fn follow(&mut self, output: &[u8]) {
        for piece in self.splitter.split(output) {
            self.note(&piece);
        }
    }

    fn note(&mut self, piece: &Piece) {
        if let Some([b'0' | b'2', b';', title @ ..]) = piece.command() {
            self.has_title = !title.is_empty();
        }
        let Some((parameters, last)) = piece.control() else {
            return;
        };
        let keyboards = match self.alternate {
            true => &mut self.alternate_keyboards,
            false => &mut self.main_keyboards,
        };
        match (parameters.split_at_checked(1), last) {
            (Some((">", _)), 'u') => *keyboards += 1,
            (Some(("<", count)), 'u') => {
                *keyboards = keyboards.saturating_sub(count.parse().unwrap_or(1));
            }
            (Some((">", level)), 'm') => self.modifies_keys = matches!(level, "4;1" | "4;2"),
            (Some(("?", modes)), 'h' | 'l') => {
                for mode in modes.split(';').filter_map(|mode| mode.parse().ok()) {
                    self.set(mode, last == 'h');
                }
            }
            _ => {}
        }
    }

    fn set(&mut self, mode: u16, on: bool) {
        let unusual: &[u16] = if on { &USUALLY_OFF } else { &USUALLY_ON };
        if mode == ALTERNATE_SCREEN {
            self.alternate = on;
        } else if unusual.contains(&mode) {
            self.changed.insert(mode);
        } else {
            self.changed.remove(&mode);
        }
    }

    /// What makes the terminal fit for a shell again. It is empty if the agent has tidied up.
    pub fn undo(&self) -> String {
        let mut undo = String::new();
        if !self.splitter.open().is_empty() {
            undo += "\x18";
        }
        if self.alternate {
            undo += &pop_keyboards(self.alternate_keyboards);
            undo += "\x1b[r\x1b[?1049l";
        }
        undo += &pop_keyboards(self.main_keyboards);
        if self.modifies_keys {
            undo += "\x1b[>4m";
        }
        for mode in &self.changed {
            let switch = if USUALLY_ON.contains(mode) { 'h' } else { 'l' };
            undo += &format!("\x1b[?{mode}{switch}");
        }
        if !undo.is_empty() {
            undo += "\x1b[m";
            if !self.alternate {
                // The cursor may be in the middle of a frame.
                undo += "\r\n\x1b[J";
            }
        }
        if self.has_title {
            undo += "\x1b]0;\x07";
        }
        undo
    }
}

fn pop_keyboards(count: u32) -> String {
    match count {
        0 => String::new(),
        _ => format!("\x1b[<{count}u"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str = "\x1b[?2004h\x1b[<u\x1b[>5u\x1b[>4;2m\x1b]0;Agent\x07\x1b[?1049h\x1b[>7u\x1b[?1000;1006h\x1b[?25l";

    fn undo_after(output: &str) -> String {
        let mut modes = TerminalModes::default();
        modes.follow(output.as_bytes());
        modes.undo()
    }

    #[test]
    fn each_screen_is_tidied_while_it_shows() {
        let expected = "\x1b[<1u\x1b[r\x1b[?1049l\x1b[<1u\x1b[>4m\
            \x1b[?25h\x1b[?1000l\x1b[?1006l\x1b[?2004l\x1b[m\x1b]0;\x07";
        assert_eq!(undo_after(START), expected);
    }

    #[test]
    fn an_agent_that_tidied_up_leaves_nothing_to_undo() {
        assert_eq!(undo_after(&format!("{START}{}", undo_after(START))), "");
        assert_eq!(undo_after("plain \x1b[31mtext\x1b[m\r\n"), "");
    }
}
