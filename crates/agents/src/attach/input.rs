//! Sorts what a terminal sends into keys, its own reports, and the key that detaches.

use std::time::Duration;

use super::sequences::{Piece, SequenceSplitter};

/// Alt+] looks like the start of a report. It is taken for a key if nothing follows within this.
const SEQUENCE_TIMEOUT: Duration = Duration::from_millis(50);
const PASTE_TIMEOUT: Duration = Duration::from_millis(500);

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

/// Ctrl+\ in a terminal with no keyboard protocol.
const DETACH_BYTE: u8 = 0x1c;

/// What some input amounts to.
#[derive(Debug, Default, PartialEq)]
pub struct Sorted {
    pub keys: Vec<u8>,
    pub reports: Vec<u8>,
    pub detach: bool,
}

/// Holds back a paste until it is whole, so that the input lock cannot cut off its end.
#[derive(Default)]
pub struct InputSorter {
    splitter: SequenceSplitter,
    paste: Option<Vec<u8>>,
}

impl InputSorter {
    /// Sorts the bytes of one read.
    pub fn sort(&mut self, bytes: &[u8]) -> Sorted {
        let mut sorted = Sorted::default();
        for piece in self.splitter.split(bytes) {
            if piece.0 == PASTE_START {
                self.paste.get_or_insert_default();
            }
            if let Some(paste) = &mut self.paste {
                paste.extend(&piece.0);
                if piece.0 == PASTE_END {
                    sorted.keys.append(paste);
                    self.paste = None;
                }
            } else if piece.is_report() {
                sorted.reports.extend(piece.0);
            } else if is_detach_key(&piece) {
                let typed_before = piece.0.iter().take_while(|byte| !byte.is_ascii_control());
                sorted.keys.extend(typed_before);
                sorted.detach = true;
                return sorted;
            } else {
                sorted.keys.extend(piece.0);
            }
        }
        if self.paste.is_none() && self.splitter.open() == b"\x1b" {
            sorted.keys.extend(self.splitter.flush().0);
        }
        sorted
    }

    /// How long to wait for more input before [`Self::flush`], if any is held back.
    pub fn timeout(&self) -> Option<Duration> {
        if self.paste.is_some() {
            Some(PASTE_TIMEOUT)
        } else {
            (!self.splitter.open().is_empty()).then_some(SEQUENCE_TIMEOUT)
        }
    }

    /// What was held back, as keys.
    pub fn flush(&mut self) -> Sorted {
        let mut keys = self.paste.take().unwrap_or_default();
        keys.extend(self.splitter.flush().0);
        Sorted {
            keys,
            ..Sorted::default()
        }
    }
}

/// Ctrl+\ as a plain byte, in kitty's keyboard protocol, or in xterm's.
fn is_detach_key(piece: &Piece) -> bool {
    let Some((parameters, last)) = piece.control() else {
        return !piece.0.starts_with(b"\x1b") && piece.0.contains(&DETACH_BYTE);
    };
    let fields: Vec<&str> = parameters.split(';').collect();
    let (key, modifiers) = match (last, fields.as_slice()) {
        ('u', [key, modifiers, ..]) | ('~', ["27", modifiers, key]) => (*key, *modifiers),
        _ => return false,
    };
    let (modifiers, event) = modifiers.split_once(':').unwrap_or((modifiers, "1"));
    // Ctrl alone, or with Caps Lock, Num Lock or both. Event 1 is a press.
    let is_control = matches!(modifiers, "5" | "69" | "133" | "197");
    key.split(':').next() == Some("92") && is_control && event == "1"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sort(text: &str) -> Sorted {
        InputSorter::default().sort(text.as_bytes())
    }

    #[test]
    fn keys_and_reports_part_unchanged() {
        let sorted = sort("a\x1b[?1u\x1b[13;2u\x1b[Ié\x1b");
        assert_eq!(sorted.keys, "a\x1b[13;2ué\x1b".as_bytes());
        assert_eq!(sorted.reports, b"\x1b[?1u\x1b[I");
    }

    #[test]
    fn the_detach_key_is_known_in_every_protocol() {
        for key in ["\x1c", "\x1b[92;5u", "\x1b[92::92;133:1u", "\x1b[27;5;92~"] {
            let sorted = sort(&format!("hi{key}"));
            assert!(sorted.detach && sorted.keys == b"hi", "{key:?}");
        }
        for key in ["\\", "\x1b[92;5:3u", "\x1b[92;3u", "\x1b[122;5u"] {
            assert!(!sort(key).detach, "{key:?}");
        }
    }

    #[test]
    fn a_paste_goes_whole_and_is_only_text() {
        let mut sorter = InputSorter::default();
        assert_eq!(sorter.sort(b"\x1b[200~a\x1c\x1b"), Sorted::default());
        let sorted = sorter.sort(b"[201~");
        assert_eq!(sorted.keys, b"\x1b[200~a\x1c\x1b[201~");
        assert!(!sorted.detach && sorter.timeout().is_none());
    }

    #[test]
    fn a_key_that_begins_like_a_report_is_late_but_not_lost() {
        let mut sorter = InputSorter::default();
        assert_eq!(sorter.sort(b"\x1b]"), Sorted::default());
        assert_eq!(sorter.timeout(), Some(SEQUENCE_TIMEOUT));
        assert_eq!(sorter.flush().keys, b"\x1b]");
    }
}
