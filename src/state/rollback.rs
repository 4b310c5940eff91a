//! What both clients decide about going back: where it is offered, and what the user has chosen.

use std::{collections::BTreeSet, sync::Arc};

use crate::ws_types::{
    Capability, Item, ItemBody, NoticeKind, Session, Status,
    rollback::{FileChange, FileChoice, RollbackPlan},
};

/// Whether a session could go back now.
pub fn can_go_back(session: &Session) -> bool {
    session.can(Capability::Rollback) && session.status == Status::Idle
}

/// The kind of a notice after which the agent no longer has the messages above it.
pub fn forgets_what_is_above(row: &Item) -> Option<NoticeKind> {
    match row.body {
        ItemBody::Notice {
            notice: kind @ (NoticeKind::Cleared | NoticeKind::Compacted),
            ..
        } if row.parent.is_none() => Some(kind),
        _ => None,
    }
}

/// The user's messages that the agent can still go back to, newest first.
pub fn reachable_messages(rows: &[Arc<Item>]) -> impl Iterator<Item = &Arc<Item>> {
    rows.iter()
        .rev()
        .take_while(|row| forgets_what_is_above(row).is_none())
        .filter(|row| row.parent.is_none() && matches!(row.body, ItemBody::User { .. }))
}

/// Files of a preview that have the same owner.
#[derive(Clone, Debug, PartialEq)]
pub struct FileGroup {
    /// Whose they are, in words.
    pub whose: String,
    pub files: Vec<FileChange>,
}

/// A preview, and which of its files the user wants changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    plan: RollbackPlan,
    chosen: BTreeSet<String>,
}

impl Selection {
    /// It starts with the files that the server would change.
    pub fn new(plan: RollbackPlan) -> Self {
        let mut chosen = BTreeSet::new();
        for file in &plan.files {
            chosen.insert(file.path.clone());
        }
        Self { plan, chosen }
    }

    /// The preview's warnings.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.plan.note.iter().flat_map(|note| note.lines())
    }

    /// Every file by its owner, starting with those that the server would change.
    pub fn groups(&self) -> Vec<FileGroup> {
        let mut groups = Vec::<FileGroup>::new();
        for file in self.plan.files.iter().chain(&self.plan.left) {
            let whose = file.whose();
            match groups.iter_mut().find(|group| group.whose == whose) {
                Some(group) => group.files.push(file.clone()),
                None => groups.push(FileGroup {
                    whose,
                    files: vec![file.clone()],
                }),
            }
        }
        groups
    }

    /// How many of these files are chosen.
    pub fn count(&self, files: &[FileChange]) -> usize {
        let is_chosen = |file: &&FileChange| self.chosen.contains(&file.path);
        files.iter().filter(is_chosen).count()
    }

    /// Chooses all of these files, or none of them if all were chosen.
    pub fn toggle(&mut self, files: &[FileChange]) {
        let were_chosen = self.count(files) == files.len();
        for file in files {
            if were_chosen {
                self.chosen.remove(&file.path);
            } else {
                self.chosen.insert(file.path.clone());
            }
        }
    }

    /// How many files change and how many stay, as a sentence.
    pub fn summary(&self) -> String {
        let changing = match self.chosen.len() {
            0 => "No file changes".to_owned(),
            1 => "1 file changes, which you can undo".to_owned(),
            count => format!("{count} files change, which you can undo"),
        };
        match self.plan.files.len() + self.plan.left.len() - self.chosen.len() {
            0 => format!("{changing}."),
            1 => format!("{changing}. 1 stays as it is."),
            count => format!("{changing}. {count} stay as they are."),
        }
    }

    /// What to send with the call.
    pub fn choice(&self) -> FileChoice {
        let paths = |files: &[FileChange], chosen: bool| {
            let paths = files.iter().map(|file| file.path.clone());
            paths
                .filter(|path| self.chosen.contains(path) == chosen)
                .collect()
        };
        FileChoice {
            plan_id: self.plan.plan_id.clone(),
            include: paths(&self.plan.left, true),
            exclude: paths(&self.plan.files, false),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn only_messages_that_the_agent_still_has_are_offered() {
        let user = json!({"kind": "user", "text": ""});
        let rows = json!([
            {"id": "forgotten", "seq": 1, "at": 0, "body": user},
            {"id": "mark", "seq": 2, "at": 0, "body": {"kind": "notice", "notice": "compacted"}},
            {"id": "first", "seq": 3, "at": 0, "body": user},
            {"id": "task", "seq": 4, "at": 0, "parent": "call", "body": user},
            {"id": "second", "seq": 5, "at": 0, "body": user},
        ]);
        let rows: Vec<Arc<Item>> = from_value(rows).unwrap();
        let ids = Vec::from_iter(reachable_messages(&rows).map(|row| row.id.as_str()));
        assert_eq!(ids, ["second", "first"]);
    }

    #[test]
    fn a_choice_names_what_differs_from_the_preview() {
        let plan = json!({
            "planId": "shown",
            "files": [{"path": "a", "action": "delete"}, {"path": "b", "action": "restore"}],
            "left": [{"path": "c", "action": "delete", "owner": "between-turns"}],
        });
        let mut selection = Selection::new(from_value(plan).unwrap());
        let groups = selection.groups();
        selection.toggle(&groups[0].files[..1]);
        selection.toggle(&groups[1].files);
        assert_eq!(
            json!(selection.choice()),
            json!({"planId": "shown", "include": ["c"], "exclude": ["a"]})
        );
        assert_eq!(
            selection.summary(),
            "2 files change, which you can undo. 1 stays as it is."
        );
    }
}
