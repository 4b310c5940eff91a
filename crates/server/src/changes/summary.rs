//! Differences as a user would list them: files alone, with renames found and lines counted.

use std::{
    collections::{HashMap, HashSet},
    os::unix::ffi::OsStrExt,
};

use beckon_web::ws_types::changes::{ChangeKind, ChangedFile, Totals};
use parking_lot::Mutex;

use super::diff::count_lines;
use crate::{
    content::viewing::is_binary,
    rollback::{
        show_path,
        store::{Difference, Digest, Node, Store, Unsaved},
    },
};

/// With more removed or added files than this, only those with the same content count as renamed.
const MAX_COMPARED: usize = 50;
const MAX_REMEMBERED: usize = 20_000;

/// One file of a list.
pub struct ListedFile {
    pub file: ChangedFile,
    /// One, or for a rename the removal and then the addition.
    pub differences: Vec<Difference>,
}

#[derive(Clone, Copy)]
enum Count {
    Lines { added: u64, removed: u64 },
    Binary,
}

/// The two contents of a file.
type Versions = (Option<Digest>, Option<Digest>);

/// Remembers what it has counted, so that a list that was seen before costs no diff.
#[derive(Default)]
pub struct Counts(Mutex<HashMap<Versions, Count>>);

/// The sum of a list.
pub fn totals(entries: &[ListedFile]) -> Totals {
    Totals {
        files: entries.len() as u64,
        added: entries.iter().map(|it| it.file.added).sum(),
        removed: entries.iter().map(|it| it.file.removed).sum(),
    }
}

/// The difference between files that a user would see, if there is one.
pub fn visible(mut difference: Difference) -> Option<Difference> {
    let is_hidden = |node: &Node| {
        let unsaved = node.unsaved();
        unsaved.is_some_and(|why| !matches!(why, Unsaved::Large { .. } | Unsaved::Late))
    };
    if difference.nodes().any(is_hidden) {
        return None;
    }
    difference.from.take_if(|node| node.tree().is_some());
    difference.to.take_if(|node| node.tree().is_some());
    let is_same = match (&difference.from, &difference.to) {
        (Some(from @ Node::File { .. }), Some(to)) => {
            from.content() == to.content() && is_executable(from) == is_executable(to)
        }
        (from, to) => from == to,
    };
    (!is_same).then_some(difference)
}

fn is_executable(node: &Node) -> bool {
    matches!(node, Node::File { mode, .. } if mode & 0o100 != 0)
}

impl Counts {
    /// The entries for these differences, by path.
    pub fn summarise(&self, store: &Store, differences: Vec<Difference>) -> Vec<ListedFile> {
        let visible = differences.into_iter().filter_map(visible);
        let groups = pair_renames(store, visible.collect());
        let mut entries: Vec<_> = groups.into_iter().map(|it| self.entry(store, it)).collect();
        entries.sort_by(|one, other| one.file.path.cmp(&other.file.path));
        entries
    }

    fn entry(&self, store: &Store, differences: Vec<Difference>) -> ListedFile {
        let first = &differences[0];
        let last = &differences[differences.len() - 1];
        let from = first.from.as_ref();
        let to = last.to.as_ref();
        let is_renamed = first.path != last.path;
        let mut file = ChangedFile {
            path: show_path(&last.path),
            old_path: is_renamed.then(|| show_path(&first.path)),
            change: match (from, to) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ if is_renamed => ChangeKind::Renamed,
                _ => ChangeKind::Modified,
            },
            note: note(from, to).map(str::to_owned),
            ..ChangedFile::default()
        };
        if differences.iter().all(Difference::is_saved) {
            let text_of = |node| version(store, node);
            let versions = (from.and_then(text_of), to.and_then(text_of));
            file.from = versions.0.map(String::from);
            file.to = versions.1.map(String::from);
            match self.count(store, versions) {
                Some(Count::Lines { added, removed }) => {
                    file.added = added;
                    file.removed = removed;
                }
                Some(Count::Binary) => file.binary = true,
                None => file.note = Some("Beckon no longer has its earlier content".into()),
            }
        }
        ListedFile { file, differences }
    }

    fn count(&self, store: &Store, versions: Versions) -> Option<Count> {
        if let Some(count) = self.0.lock().get(&versions) {
            return Some(*count);
        }
        let load = |version: Option<Digest>| match version {
            Some(digest) => store.objects.get(digest).ok(),
            None => Some(Vec::new()),
        };
        let before = load(versions.0)?;
        let after = load(versions.1)?;
        let count = if is_binary(&before) || is_binary(&after) {
            Count::Binary
        } else {
            let (added, removed) = count_lines(&before, &after);
            Count::Lines { added, removed }
        };
        let mut known = self.0.lock();
        if known.len() >= MAX_REMEMBERED {
            known.clear();
        }
        known.insert(versions, count);
        Some(count)
    }
}

/// A file's content. A link's is where it leads.
fn version(store: &Store, node: &Node) -> Option<Digest> {
    match node {
        Node::Link(target) => store.objects.put(target.as_os_str().as_bytes()).ok(),
        _ => node.content(),
    }
}

fn note(from: Option<&Node>, to: Option<&Node>) -> Option<&'static str> {
    let note = match (from, to) {
        (Some(Node::Unsaved(Unsaved::Late)), _) => "Changed before Beckon saw the turn begin",
        (Some(Node::Unsaved(_)), _) | (_, Some(Node::Unsaved(_))) => "Too large to compare",
        (_, Some(Node::Link(_))) => "A link",
        (Some(Node::Link(_)), _) => "Was a link",
        (Some(from), Some(to)) if is_executable(to) && !is_executable(from) => "Now executable",
        (Some(from), Some(to)) if is_executable(from) && !is_executable(to) => {
            "No longer executable"
        }
        _ => return None,
    };
    Some(note)
}

/// Puts each removed file with the added one that it became, if there is one.
fn pair_renames(store: &Store, differences: Vec<Difference>) -> Vec<Vec<Difference>> {
    let content = |it: &Difference| it.nodes().next().and_then(Node::content);
    let mut groups = Vec::new();
    let mut removed = HashMap::<Digest, Vec<Difference>>::new();
    let mut added = Vec::new();
    for difference in differences {
        match content(&difference).filter(|it| *it != Digest::of(&[])) {
            Some(content) if difference.to.is_none() => {
                removed.entry(content).or_default().push(difference);
            }
            Some(content) if difference.from.is_none() => added.push((content, difference)),
            _ => groups.push(vec![difference]),
        }
    }
    let mut unpaired = Vec::new();
    for (content, addition) in added {
        match removed.get_mut(&content).and_then(Vec::pop) {
            Some(removal) => groups.push(vec![removal, addition]),
            None => unpaired.push(addition),
        }
    }

    let mut removed: Vec<_> = removed.into_values().flatten().collect();
    removed.sort_by(|one, other| one.path.cmp(&other.path));
    let is_worth_it = [removed.len(), unpaired.len()]
        .iter()
        .all(|count| (1..=MAX_COMPARED).contains(count));
    let lines_of = |it: &Difference| {
        let bytes = content(it).filter(|_| is_worth_it);
        let bytes = bytes.and_then(|content| store.objects.get(content).ok());
        distinct_lines(&bytes.unwrap_or_default())
    };
    let mut removed: Vec<_> = removed.into_iter().map(|it| (lines_of(&it), it)).collect();
    for addition in unpaired {
        match most_alike(&lines_of(&addition), &removed) {
            Some(place) => groups.push(vec![removed.remove(place).1, addition]),
            None => groups.push(vec![addition]),
        }
    }
    groups.extend(removed.into_iter().map(|(_, removal)| vec![removal]));
    groups
}

type Lines = HashSet<Vec<u8>>;

fn distinct_lines(content: &[u8]) -> Lines {
    let lines = content.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let telling = lines.filter(|line| line.iter().any(u8::is_ascii_alphanumeric));
    telling.map(Vec::from).collect()
}

/// The candidate that has the most lines in common, if that is more than half of each.
fn most_alike(lines: &Lines, candidates: &[(Lines, Difference)]) -> Option<usize> {
    if lines.is_empty() {
        return None;
    }
    let shared = |(place, (other, _)): (usize, &(Lines, _))| {
        let shared = lines.intersection(other).count();
        (2 * shared > lines.len().max(other.len())).then_some((shared, place))
    };
    let (_, place) = candidates.iter().enumerate().filter_map(shared).max()?;
    Some(place)
}
