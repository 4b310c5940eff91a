//! What tmux answers when an agent asks for the terminal's colours.
//!
//! From 3.4 it asks its oldest client, which is Beckon's control client, and says black on black. From 3.5 it can be
//! told the answer. Before that it can only be given a style, which it then also paints.

/// The colours of text and of the background, each as `rrggbb`.
#[derive(Debug, PartialEq)]
pub struct Colours {
    text: String,
    background: String,
}

/// tmux's major and minor version.
pub(super) type Version = (u32, u32);

/// Reads `3.3a` or `next-3.6`. A build with no number, such as OpenBSD's or `master`, is taken to be recent.
pub(super) fn parse_version(text: &str) -> Version {
    let numbers = text.trim().trim_start_matches("next-");
    let numbers = numbers.trim_end_matches(|c: char| c.is_ascii_lowercase());
    let parsed = numbers
        .split_once('.')
        .and_then(|(major, minor)| Some((major.parse().ok()?, minor.parse().ok()?)));
    parsed.unwrap_or((u32::MAX, 0))
}

impl Colours {
    /// For a session that no terminal is looking at, where this tmux would say black on black.
    pub(super) fn unattended(version: Version) -> Option<Self> {
        (version >= (3, 4)).then(|| Self {
            text: "e5e5e5".into(),
            background: "1e1e1e".into(),
        })
    }

    /// Reads a terminal's replies, such as `10;rgb:0000/0000/0000` and `11;rgb:ffff/ffff/ffff`.
    pub fn from_replies<'a>(replies: impl Iterator<Item = &'a [u8]>) -> Option<Self> {
        let replies: Vec<&str> = replies.filter_map(|it| str::from_utf8(it).ok()).collect();
        let find = |start: &str| replies.iter().find_map(|it| hex(it.strip_prefix(start)?));
        Some(Self {
            text: find("10;rgb:")?,
            background: find("11;rgb:")?,
        })
    }

    /// The commands, as words, with which a client makes these the answer in a pane (`%N`).
    pub(super) fn commands(&self, version: Version, pane: &str) -> Vec<Vec<String>> {
        let words = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect();
        if !takes_reports(version) {
            let style = format!("fg=#{},bg=#{}", self.text, self.background);
            return vec![words(&[
                "set-option",
                "-p",
                "-t",
                pane,
                "window-style",
                &style,
            ])];
        }
        let report = |code: u8, hex: &str| {
            let [red, green, blue] = [0, 2, 4].map(|at| hex[at..at + 2].repeat(2));
            let report = format!("{pane}:\x1b]{code};rgb:{red}/{green}/{blue}\x07");
            words(&["refresh-client", "-r", &report])
        };
        vec![report(10, &self.text), report(11, &self.background)]
    }
}

/// Whether tmux can be told an answer without painting it.
pub(super) fn takes_reports(version: Version) -> bool {
    version >= (3, 5)
}

/// Each of the three parts of a reply has from one to four digits.
fn hex(rgb: &str) -> Option<String> {
    let byte = |part: &str| {
        let is_valid = !part.is_empty() && part.bytes().all(|it| it.is_ascii_hexdigit());
        is_valid.then(|| part.repeat(2)[..2].to_owned())
    };
    let hex: String = rgb.split('/').map(byte).collect::<Option<_>>()?;
    (hex.len() == 6).then_some(hex)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(replies: [&str; 2]) -> Option<Colours> {
        Colours::from_replies(replies.into_iter().map(str::as_bytes))
    }

    #[test]
    fn a_reply_is_passed_on_in_the_way_that_this_tmux_has() {
        let light = read(["11;rgb:fdfd/f6f6/e3e3", "10;rgb:1/2/3"]).unwrap();
        let last_word = |version| light.commands(parse_version(version), "%1").concat().pop();
        assert_eq!(last_word("3.3a").unwrap(), "fg=#112233,bg=#fdf6e3");
        assert_eq!(
            last_word("next-3.6").unwrap(),
            "%1:\x1b]11;rgb:fdfd/f6f6/e3e3\x07"
        );
    }

    #[test]
    fn a_reply_that_is_no_colour_never_reaches_a_command() {
        assert_eq!(read(["10;rgb:0/0/0", "11;rgb:0/0/'; kill"]), None);
        assert_eq!(read(["10;rgb:0/0/0", "11;rgb:00/00"]), None);
    }
}
