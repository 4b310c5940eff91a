//! What a rollback or an undo would change, how that is shown, and which of it the user chose.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fmt::Write,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use beckon_web::ws_types::rollback::{FileAction, FileChange, FileChoice, RollbackPlan};

use super::{
    owners::ChangeOwner,
    store::{Difference, Digest, Node, USUAL_FOLDER_MODE, Unsaved},
};

/// How many paths a sentence names before it only counts them.
const MAX_NAMED: usize = 8;

/// One path that could change, from what is there now.
pub struct PathChange {
    pub change: Difference,
    pub owner: ChangeOwner,
}

/// All that could change in one folder.
#[derive(Default)]
pub struct FolderPlan {
    pub root: PathBuf,
    /// The mode to make the root with, should it be gone.
    pub root_mode: Option<u32>,
    /// Each folder comes before what is in it.
    pub steps: Vec<PathChange>,
    pub warnings: Vec<String>,
    /// What differs and cannot change, by the reason.
    cannot_change: BTreeMap<&'static str, BTreeSet<String>>,
    /// Folders that come or go with what is in them, and so are not shown.
    implied: HashSet<PathBuf>,
}

/// What the user chose of a plan.
pub struct Chosen {
    pub root: PathBuf,
    pub root_mode: u32,
    /// Each folder comes before what is in it.
    pub changes: Vec<Difference>,
    pub shown: RollbackPlan,
}

impl FolderPlan {
    /// A plan that changes no file, and says why.
    pub fn empty(why: impl std::fmt::Display) -> Self {
        Self {
            warnings: vec![format!("Files stay as they are: {why}.")],
            ..Self::default()
        }
    }

    /// A plan for these differences between the files now and as they should be.
    pub fn new(
        root: &Path,
        root_mode: Option<u32>,
        differences: Vec<Difference>,
        owner: impl Fn(&Difference) -> ChangeOwner,
    ) -> Self {
        let parents = differences.iter().filter_map(|it| it.path.parent());
        let parents: HashSet<_> = parents.collect();
        let is_implied = |it: &&Difference| {
            it.is_folder() && it.nodes().count() == 1 && parents.contains(it.path.as_path())
        };
        let implied = differences.iter().filter(is_implied);
        let mut plan = Self {
            root: root.to_owned(),
            root_mode,
            implied: implied.map(|it| it.path.clone()).collect(),
            ..Self::default()
        };
        for change in differences {
            if change.is_saved() {
                let owner = owner(&change);
                plan.steps.push(PathChange { change, owner });
            } else {
                plan.leave(&change);
            }
        }
        plan
    }

    /// Names something that cannot change because one side of it was not saved.
    pub fn leave(&mut self, change: &Difference) {
        if let Some(reason) = reason_to_leave(change) {
            let paths = self.cannot_change.entry(reason).or_default();
            paths.insert(show_path(&change.path));
        }
    }

    /// The plan as it is if the user changes nothing.
    pub fn preview(&self) -> RollbackPlan {
        RollbackPlan {
            plan_id: Some(self.id()),
            ..self.show(|step| step.owner.is_chosen())
        }
    }

    /// Fails if the choice was made from another plan.
    pub fn choose(&self, choice: &FileChoice) -> Result<Chosen> {
        ensure!(
            choice.plan_id.as_ref().is_none_or(|id| *id == self.id()),
            "the files have changed since the preview: look at it again"
        );
        let names: HashSet<_> = self.listed().map(|step| step.name()).collect();
        for path in choice.include.iter().chain(&choice.exclude) {
            ensure!(
                names.contains(path),
                "{path:?} is not among the files that could change"
            );
        }
        let include: HashSet<_> = choice.include.iter().collect();
        let exclude: HashSet<_> = choice.exclude.iter().collect();
        let is_chosen = |step: &PathChange| {
            let name = step.name();
            (step.owner.is_chosen() || include.contains(&name)) && !exclude.contains(&name)
        };
        let chosen: Vec<_> = self.listed().filter(|step| is_chosen(step)).collect();
        let paths: HashSet<_> = chosen.iter().map(|it| it.change.path.as_path()).collect();
        let above = folders_above(chosen.iter().copied());
        let above_included = folders_above(chosen.into_iter().filter(|it| !it.owner.is_chosen()));
        let is_needed = |step: &&PathChange| {
            let path = step.change.path.as_path();
            if !self.implied.contains(path) {
                return paths.contains(path);
            }
            if step.change.to.is_some() || step.owner.is_chosen() {
                return above.contains(path);
            }
            // A folder that someone else made goes only with something of theirs.
            above_included.contains(path)
        };
        let needed = self.steps.iter().filter(is_needed);
        Ok(Chosen {
            root: self.root.clone(),
            root_mode: self.root_mode.unwrap_or(USUAL_FOLDER_MODE),
            changes: needed.map(|step| step.change.clone()).collect(),
            shown: self.show(is_chosen),
        })
    }

    fn listed(&self) -> impl Iterator<Item = &PathChange> {
        let steps = self.steps.iter();
        steps.filter(|step| !self.implied.contains(&step.change.path))
    }

    fn id(&self) -> String {
        let mut shown = String::new();
        for step in self.listed() {
            let _ = writeln!(shown, "{:?}", (step.name(), step.action(), step.owner.kind));
        }
        Digest::of(shown.as_bytes()).to_string()
    }

    fn show(&self, is_chosen: impl Fn(&PathChange) -> bool) -> RollbackPlan {
        let mut listed: Vec<_> = self.listed().collect();
        listed.sort_by_key(|step| step.action() != FileAction::Delete);
        let (files, left): (Vec<_>, Vec<_>) = listed.into_iter().partition(|step| is_chosen(step));
        let mut notes = self.warnings.clone();
        for (reason, paths) in &self.cannot_change {
            notes.push(format!("{reason}: {}.", name_some(paths.iter())));
        }
        RollbackPlan {
            files: files.into_iter().map(PathChange::show).collect(),
            left: left.into_iter().map(PathChange::show).collect(),
            note: (!notes.is_empty()).then(|| notes.join("\n")),
            ..RollbackPlan::default()
        }
    }
}

impl PathChange {
    fn name(&self) -> String {
        let slash = if self.change.is_folder() { "/" } else { "" };
        show_path(&self.change.path) + slash
    }

    fn action(&self) -> FileAction {
        match (&self.change.from, &self.change.to) {
            (None, _) => FileAction::Recreate,
            (_, None) => FileAction::Delete,
            _ => FileAction::Restore,
        }
    }

    fn show(&self) -> FileChange {
        FileChange {
            path: self.name(),
            action: self.action(),
            owner: self.owner.kind,
            session: self.owner.session.clone(),
        }
    }
}

fn folders_above<'a>(steps: impl Iterator<Item = &'a PathChange>) -> HashSet<&'a Path> {
    let folders = steps.flat_map(|step| step.change.path.ancestors().skip(1));
    folders.collect()
}

fn reason_to_leave(change: &Difference) -> Option<&'static str> {
    let is_gone = change.from.is_none();
    let reason = match change.nodes().filter_map(Node::unsaved).last()? {
        Unsaved::Private if is_gone && change.path.ends_with(".git") => {
            "Git's own files are never saved, and these are gone"
        }
        Unsaved::Private | Unsaved::Special => return None,
        Unsaved::Ignored { .. } if is_gone => "Ignored by git, so never saved, and now gone",
        Unsaved::Ignored { .. } => "Ignored by git, so left as they are",
        Unsaved::Large { .. } => "Too large to go back",
        Unsaved::Unreadable => "Could not be read, so left as they are",
        Unsaved::OverLimit => "Past the limits of a snapshot, so left as they are",
        Unsaved::Late => "Changed before Beckon saw the turn begin, so left as they are",
    };
    Some(reason)
}

/// A path as text, with `\xNN` for each byte that is not UTF-8.
pub fn show_path(path: &Path) -> String {
    let mut shown = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        shown.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(shown, "\\x{byte:02x}");
        }
    }
    shown
}

/// The first few of some names, and how many more there are.
pub fn name_some<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let more = names.len().saturating_sub(MAX_NAMED);
    let named: Vec<_> = names.take(MAX_NAMED).map(String::as_str).collect();
    match more {
        0 => named.join(", "),
        _ => format!("{} and {more} more", named.join(", ")),
    }
}
