//! Places in files, as agents write them: `src/main.rs:12`.

use std::ops::Range;

/// A file, and perhaps a line of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FilePlace {
    pub path: String,
    /// Counted from 1.
    pub line: Option<usize>,
}

impl FilePlace {
    /// Reads `PATH:LINE`, `PATH:LINE:COLUMN`, `PATH:FIRST-LAST` or `PATH#LLINE`.
    pub fn parse(text: &str) -> Option<Self> {
        let (path, position) = text.split_once("#L").or_else(|| text.split_once(':'))?;
        let is_position = |c: char| c.is_ascii_digit() || ":-–LC".contains(c);
        let line = position.split(|c: char| !c.is_ascii_digit()).next()?;
        let name = path.rsplit('/').next()?;
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        let is_file = match extension {
            Some(extension) => extension.starts_with(|c: char| c.is_ascii_alphabetic()),
            None => name != path && !name.is_empty(),
        };
        let is_plain = !path.contains(|c: char| c.is_whitespace() || ":\"<>".contains(c));
        if !is_file || !is_plain || !position.chars().all(is_position) {
            return None;
        }
        Some(Self {
            path: path.into(),
            line: Some(line.parse().ok()?),
        })
    }

    /// Where a sentence has places.
    pub fn find_all(text: &str) -> Vec<Range<usize>> {
        let is_break = |c: char| c.is_whitespace() || "()[]{}<>\"',;（），。、".contains(c);
        let mut found = Vec::new();
        let mut start = 0;
        for piece in text.split_inclusive(is_break) {
            let word = piece.trim_end_matches(|c| is_break(c) || ".:!?".contains(c));
            if Self::parse(word).is_some() {
                found.push(start..start + word.len());
            }
            start += piece.len();
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_with_a_line_is_a_place() {
        for text in [
            "a.rs:12",
            "/x/a.rs:12:5",
            "src/Makefile:12-20",
            "a.rs#L12-L20",
        ] {
            assert_eq!(FilePlace::parse(text).unwrap().line, Some(12), "{text}");
        }
        for text in [
            "a.rs",
            "12:30",
            "127.0.0.1:80",
            "http://a.test:80",
            "a.rs:x",
            "a.rs:1x",
        ] {
            assert_eq!(FilePlace::parse(text), None, "{text}");
        }
        assert_eq!(
            FilePlace::find_all("見て（a.rs:1）, b.rs:2."),
            [9..15, 20..26]
        );
    }
}
