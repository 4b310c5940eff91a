//! The diff of two contents: its size, and its lines with the changed words marked. It is pure.

use std::{ops::Range, time::Duration};

use beckon_web::ws_types::{changes::FileDiff, content::Line};
use similar::{ChangeTag, DiffOp, DiffTag, TextDiff};

use crate::content::{
    highlight::Highlighted,
    viewing::{PAGE_LINES, describe_binary, is_binary},
};

const CONTEXT_LINES: usize = 3;
/// Past this, a diff is still right but no longer the shortest.
const EFFORT: Duration = Duration::from_millis(300);
/// A longer line has no words marked.
const MAX_MARKED_BYTES: usize = 1_000;

/// One line of a diff, by its places in the two files, counted from zero.
#[derive(Clone, Copy, Default)]
struct Row {
    old: Option<usize>,
    new: Option<usize>,
    /// The line on the other side that it replaces, or is replaced by.
    partner: Option<usize>,
    gap: usize,
}

fn lines_of(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn operations(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let mut config = TextDiff::configure();
    config.timeout(EFFORT).diff_slices(old, new).ops().to_vec()
}

/// How many lines were added, and how many removed.
pub fn count_lines(before: &[u8], after: &[u8]) -> (u64, u64) {
    let before = String::from_utf8_lossy(before);
    let after = String::from_utf8_lossy(after);
    let mut added = 0;
    let mut removed = 0;
    for operation in operations(&lines_of(&before), &lines_of(&after)) {
        if operation.tag() != DiffTag::Equal {
            added += operation.new_range().len() as u64;
            removed += operation.old_range().len() as u64;
        }
    }
    (added, removed)
}

/// One page of a file's diff. A side on which the file is not there is `None`.
pub fn page(path: &str, before: Option<&[u8]>, after: Option<&[u8]>, skip: usize) -> FileDiff {
    if before.into_iter().chain(after).any(is_binary) {
        return FileDiff {
            before: before.map(describe_binary),
            after: after.map(describe_binary),
            ..FileDiff::default()
        };
    }
    let before = String::from_utf8_lossy(before.unwrap_or_default());
    let after = String::from_utf8_lossy(after.unwrap_or_default());
    let old = lines_of(&before);
    let new = lines_of(&after);
    let mut old_side = Highlighted::new(path, &before);
    let mut new_side = Highlighted::new(path, &after);
    let rows = rows(operations(&old, &new));
    let mut lines = Vec::new();
    for row in rows.iter().skip(skip).take(PAGE_LINES) {
        let pieces = match (row.old, row.new) {
            (_, Some(index)) => {
                let marks = row.partner.map(|it| changed_words(old[it], new[index]).1);
                new_side.pieces(index, &marks.unwrap_or_default())
            }
            (Some(index), None) => {
                let marks = row.partner.map(|it| changed_words(old[index], new[it]).0);
                old_side.pieces(index, &marks.unwrap_or_default())
            }
            (None, None) => continue,
        };
        lines.push(Line {
            old: row.old.map(|index| index + 1),
            new: row.new.map(|index| index + 1),
            pieces,
            gap: row.gap,
        });
    }
    FileDiff {
        more: rows.len().saturating_sub(skip.saturating_add(PAGE_LINES)),
        lines,
        ..FileDiff::default()
    }
}

fn rows(operations: Vec<DiffOp>) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut shown_until = 0;
    for hunk in similar::group_diff_ops(operations, CONTEXT_LINES) {
        let first = rows.len();
        for operation in &hunk {
            let (tag, old, new) = operation.as_tag_tuple();
            if tag == DiffTag::Equal {
                rows.extend(old.zip(new).map(|(old, new)| Row {
                    old: Some(old),
                    new: Some(new),
                    ..Row::default()
                }));
                continue;
            }
            rows.extend(old.clone().enumerate().map(|(nth, index)| Row {
                old: Some(index),
                partner: new.clone().nth(nth),
                ..Row::default()
            }));
            rows.extend(new.enumerate().map(|(nth, index)| Row {
                new: Some(index),
                partner: old.clone().nth(nth),
                ..Row::default()
            }));
        }
        if let Some(start) = rows[first].old {
            rows[first].gap = start - shown_until;
        }
        let last = rows[first..].iter().rev().find_map(|row| row.old);
        shown_until = last.map_or(shown_until, |index| index + 1);
    }
    rows
}

/// Runs of letters and digits, and each other character by itself.
fn words(line: &str) -> Vec<&str> {
    let is_word =
        |c: char| c.is_ascii_alphanumeric() || c == '_' || (c.is_alphabetic() && c < '\u{2E80}');
    let mut words = Vec::new();
    let mut rest = line.trim_end_matches(['\n', '\r']);
    while let Some(first) = rest.chars().next() {
        let run = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
        let (word, after) = rest.split_at(run.max(first.len_utf8()));
        words.push(word);
        rest = after;
    }
    words
}

/// The bytes that differ in each of two lines. Lines with little in common have none marked.
fn changed_words(old: &str, new: &str) -> (Vec<Range<usize>>, Vec<Range<usize>>) {
    if old.len().max(new.len()) > MAX_MARKED_BYTES {
        return Default::default();
    }
    let old_words = words(old);
    let new_words = words(new);
    let mut removed = Vec::new();
    let mut added = Vec::new();
    let mut old_at = 0;
    let mut new_at = 0;
    let mut kept = 0;
    for change in TextDiff::from_slices(&old_words, &new_words).iter_all_changes() {
        let length = change.value().len();
        match change.tag() {
            ChangeTag::Equal => kept += change.value().trim().len(),
            ChangeTag::Delete => removed.push(old_at..old_at + length),
            ChangeTag::Insert => added.push(new_at..new_at + length),
        }
        if change.tag() != ChangeTag::Insert {
            old_at += length;
        }
        if change.tag() != ChangeTag::Delete {
            new_at += length;
        }
    }
    if 4 * kept < old.trim().len().max(new.trim().len()) {
        return Default::default();
    }
    (bridged(old, removed), bridged(new, added))
}

/// Joins the ranges that have only white space between them.
fn bridged(line: &str, mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.dedup_by(|next, kept| {
        let is_near = line[kept.end..next.start].trim().is_empty();
        if is_near {
            kept.end = next.end;
        }
        is_near
    });
    ranges
}
