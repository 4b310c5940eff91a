//! Splits a terminal's byte stream into text and escape sequences, and says what some of them are.

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;

/// A sequence that is still open after this many bytes is passed on as it is.
const LONGEST: usize = 64 * 1024;

/// A run of text, or one escape sequence. Joined again, the pieces are the stream.
#[derive(Debug, PartialEq)]
pub struct Piece(pub Vec<u8>);

/// Keeps a sequence that one read began for the next to finish.
#[derive(Default)]
pub struct SequenceSplitter {
    open: Vec<u8>,
}

impl SequenceSplitter {
    /// The pieces that these bytes complete.
    pub fn split(&mut self, bytes: &[u8]) -> Vec<Piece> {
        self.open.extend_from_slice(bytes);
        let mut pieces = Vec::new();
        let mut rest = self.open.as_slice();
        while let Some(length) = piece_length(rest) {
            let (piece, after) = rest.split_at(length);
            pieces.push(Piece(piece.to_vec()));
            rest = after;
        }
        self.open = rest.to_vec();
        if self.open.len() > LONGEST {
            pieces.push(self.flush());
        }
        pieces
    }

    /// The start of a sequence that has not ended.
    pub fn open(&self) -> &[u8] {
        &self.open
    }

    /// Gives up on the open sequence.
    pub fn flush(&mut self) -> Piece {
        Piece(std::mem::take(&mut self.open))
    }
}

/// `None` if there is no whole piece yet.
fn piece_length(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [] | [ESC] => None,
        [ESC, b'[', body @ ..] => {
            let end = body.iter().position(|byte| !(0x20..0x40).contains(byte))?;
            let is_final = (0x40..0x7f).contains(&body[end]);
            Some(2 + end + usize::from(is_final))
        }
        [ESC, kind @ (b']' | b'P' | b'_'), body @ ..] => Some(2 + string_length(*kind, body)?),
        [ESC, ESC, ..] => Some(1),
        [ESC, ..] => Some(2),
        _ => Some(bytes.iter().take_while(|byte| **byte != ESC).count()),
    }
}

/// The length of an OSC, DCS or APC string with its terminator.
fn string_length(kind: u8, body: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        match &body[at..] {
            [] | [ESC] => return None,
            [BEL, ..] if kind == b']' => return Some(at + 1),
            [ESC, b'\\', ..] => return Some(at + 2),
            // What is wrapped for a tmux has each escape doubled.
            [ESC, ESC, ..] if kind == b'P' => at += 2,
            [ESC, ..] => return Some(at),
            _ => at += 1,
        }
    }
}

impl Piece {
    /// The parameters and the last character of a control sequence: `("?1049", 'h')`.
    pub fn control(&self) -> Option<(&str, char)> {
        let (last, parameters) = self.0.strip_prefix(b"\x1b[")?.split_last()?;
        Some((str::from_utf8(parameters).ok()?, char::from(*last)))
    }

    /// The text of a whole operating system command: `11;rgb:ffff/ffff/ffff`.
    pub fn command(&self) -> Option<&[u8]> {
        let rest = self.0.strip_prefix(b"\x1b]")?;
        rest.strip_suffix(&[BEL])
            .or_else(|| rest.strip_suffix(b"\x1b\\"))
    }

    /// In input, whether the terminal sent it by itself: a reply to a query, or a change of focus or theme.
    pub fn is_report(&self) -> bool {
        match self.control() {
            Some(("", last)) => matches!(last, 'I' | 'O'),
            Some((parameters, last)) => {
                parameters.starts_with(['?', '>']) || matches!(last, 'R' | 'n' | 't' | 'y')
            }
            None => self.command().is_some() || self.0.ends_with(b"\x1b\\") && self.0.len() > 3,
        }
    }

    /// In output, whether it is an application command, such as a graphics query. tmux takes one for a title.
    pub fn is_application_command(&self) -> bool {
        self.0.starts_with(b"\x1b_")
    }

    /// In output, whether it is a desktop notification, bare or wrapped for the user's own tmux.
    pub fn is_notification(&self) -> bool {
        let bare = self.0.strip_prefix(b"\x1bPtmux;\x1b").unwrap_or(&self.0);
        [b"\x1b]9;".as_slice(), b"\x1b]99;", b"\x1b]777;"]
            .iter()
            .any(|start| bare.starts_with(start))
            && (bare.ends_with(&[BEL]) || bare.ends_with(b"\x1b\\"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn piece(text: &str) -> Piece {
        Piece(text.into())
    }

    #[test]
    fn a_sequence_is_whole_however_it_arrives() {
        let sequences = [
            "\x1b[13;2u",
            "\x1b]9;done\x07",
            "\x1bPtmux;\x1b\x1b]9;a\x1b\x1b\\\x1b\\",
            "\x1b_Gi=31,a=q;AAAA\x1b\\",
            "\x1b\r",
        ];
        let mut splitter = SequenceSplitter::default();
        let stream = sequences.concat();
        let pieces: Vec<_> = stream
            .bytes()
            .flat_map(|it| splitter.split(&[it]))
            .collect();
        assert_eq!(pieces, sequences.map(piece));
    }

    #[test]
    fn replies_are_told_from_keys() {
        for reply in ["[?62;4c", "[?1u", "[3;1R", "[I", "[?997;2n", "[?2031;2$y"] {
            assert!(piece(&format!("\x1b{reply}")).is_report(), "{reply}");
        }
        assert!(piece("\x1b]11;rgb:ffff/ffff/ffff\x07").is_report());
        assert!(piece("\x1bP>|kitty(0.40)\x1b\\").is_report());
        for key in [
            "",
            "\\",
            "]",
            "[A",
            "[Z",
            "[13;2u",
            "[27;2;13~",
            "[<64;3;3M",
        ] {
            assert!(!piece(&format!("\x1b{key}")).is_report(), "{key}");
        }
    }

    #[test]
    fn only_whole_notifications_count() {
        assert!(piece("\x1b]777;notify;Codex;done\x1b\\").is_notification());
        assert!(piece("\x1bPtmux;\x1b\x1b]9;done\x07\x1b\\").is_notification());
        assert!(!piece("\x1b]9;cut short").is_notification());
        assert!(!piece("\x1b]0;title\x07").is_notification());
    }

    proptest! {
        #[test]
        fn no_byte_is_lost_or_moved(reads in prop::collection::vec("[\x1b\x07\\[\\]P_\\\\;1mé]{0,12}", 0..8)) {
            let mut splitter = SequenceSplitter::default();
            let mut pieces: Vec<_> = reads.iter().flat_map(|it| splitter.split(it.as_bytes())).collect();
            pieces.push(splitter.flush());
            let joined: Vec<u8> = pieces.into_iter().flat_map(|it| it.0).collect();
            prop_assert_eq!(joined, reads.concat().into_bytes());
        }
    }
}
