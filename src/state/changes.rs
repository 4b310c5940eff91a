//! Changes as clients lay them out and word them, and comments on their lines.

use serde::{Deserialize, Serialize};

use super::text::excerpt;
use crate::ws_types::{
    changes::{Author, ChangeKind, ChangeScope, ChangedFile, Totals},
    content::Line,
};

/// The scopes that can be picked without naming a turn, each with its name.
pub const SCOPES: [(ChangeScope, &str); 5] = [
    (ChangeScope::Session, "Whole session"),
    (ChangeScope::LastTurn, "Last turn"),
    (ChangeScope::Unseen, "Since you last looked"),
    (ChangeScope::Branch, "Branch against its base"),
    (ChangeScope::Uncommitted, "Uncommitted"),
];

/// "1 file", "2 files".
pub fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{plural}")
}

/// "15 files +109 −61".
pub fn totals_label(totals: Totals) -> String {
    let files = counted(totals.files, "file");
    format!("{files} +{} −{}", totals.added, totals.removed)
}

/// What happened to a file, where its lines do not say it all.
pub fn file_facts(file: &ChangedFile) -> Vec<String> {
    let change = match (file.change, &file.old_path) {
        (ChangeKind::Added, _) => Some("New".to_owned()),
        (ChangeKind::Deleted, _) => Some("Deleted".to_owned()),
        (_, Some(old)) => Some(format!("Renamed from {old}")),
        _ => None,
    };
    let binary = file.binary.then(|| "Binary".to_owned());
    [change, binary, file.note.clone()]
        .into_iter()
        .flatten()
        .collect()
}

/// Which turn changed a file. The session is named unless it is the reader's own.
pub fn author_label(author: &Author, is_own: bool) -> String {
    let turn = match author.quote.as_str() {
        "" => "a turn that was gone back over".to_owned(),
        quote => format!("“{quote}”"),
    };
    let perhaps = if author.uncertain { "Perhaps by" } else { "By" };
    match is_own {
        true => format!("{perhaps} {turn}"),
        false => format!("{perhaps} {}, in {turn}", author.session),
    }
}

/// The places of the lines that stand side by side: the old on the left, and the new on the right.
pub fn side_by_side(lines: &[Line]) -> Vec<[Option<usize>; 2]> {
    let mut rows: Vec<[Option<usize>; 2]> = Vec::new();
    // The first row whose removed line has no added one beside it yet.
    let mut unpaired = 0;
    for (place, line) in lines.iter().enumerate() {
        match (line.old, line.new) {
            (Some(_), None) => rows.push([Some(place), None]),
            (None, _) if unpaired < rows.len() => {
                rows[unpaired][1] = Some(place);
                unpaired += 1;
            }
            (old, _) => {
                rows.push([old.map(|_| place), Some(place)]);
                unpaired = rows.len();
            }
        }
    }
    rows
}

/// The line that a comment is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub path: String,
    pub line: usize,
    /// The line was removed, and has the number that it had.
    pub is_removed: bool,
}

impl Anchor {
    /// The anchor of a line of a file's diff.
    pub fn of(path: &str, line: &Line) -> Self {
        Self {
            path: path.into(),
            line: line.new.or(line.old).unwrap_or_default(),
            is_removed: line.new.is_none(),
        }
    }
}

/// A comment that has not been sent. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    pub anchor: Anchor,
    /// The line as it was when the comment was made.
    pub quote: String,
    pub text: String,
}

/// The comments that say something, as one message.
pub fn comments_message(comments: &[Comment]) -> String {
    let mut written: Vec<_> = comments
        .iter()
        .filter(|it| !it.text.trim().is_empty())
        .collect();
    written.sort_by_key(|it| (&it.anchor.path, it.anchor.line));
    let mut message = "Please address these comments on the changes.".to_owned();
    for Comment {
        anchor,
        quote,
        text,
    } in written
    {
        let side = if anchor.is_removed {
            " (a removed line)"
        } else {
            ""
        };
        let quote = excerpt(quote, 200);
        message += &format!(
            "\n\n{}:{}{side}\n> {quote}\n{}",
            anchor.path,
            anchor.line,
            text.trim()
        );
    }
    message
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(signs: &str) -> Vec<Line> {
        let line = |sign| Line {
            old: (sign != '+').then_some(7),
            new: (sign != '-').then_some(9),
            ..Line::default()
        };
        signs.chars().map(line).collect()
    }

    #[test]
    fn removed_and_added_lines_pair_up_within_their_block() {
        assert_eq!(
            side_by_side(&lines("--+ -++")),
            [
                [Some(0), Some(2)],
                [Some(1), None],
                [Some(3), Some(3)],
                [Some(4), Some(5)],
                [None, Some(6)],
            ]
        );
    }

    #[test]
    fn comments_go_in_order_with_their_places_and_empty_ones_are_left_out() {
        let comment = |path, sign, text: &str| Comment {
            anchor: Anchor::of(path, &lines(sign)[0]),
            quote: "  let a = 1;".into(),
            text: text.into(),
        };
        let all = [
            comment("b.rs", "+", "Why?"),
            comment("a.rs", " ", " "),
            comment("a.rs", "-", "Keep it"),
        ];
        assert_eq!(
            comments_message(&all),
            "Please address these comments on the changes.\n\n\
             a.rs:7 (a removed line)\n> let a = 1;\nKeep it\n\n\
             b.rs:9\n> let a = 1;\nWhy?"
        );
    }
}
