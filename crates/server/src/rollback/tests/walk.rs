//! A seeded walk of turns, hand edits, rollbacks, undos, failures, kills and pruning.

use std::collections::{BTreeSet, HashSet};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::*;
use crate::rollback::prune::Pruner;

/// Each can be a file or a folder, so they get in each other's way.
const PATHS: [&str; 7] = ["a", "b", "a/c", "a/d", "a/c/e", "f/g", "f"];
const STEPS: usize = 40;

struct Walk {
    project: Project,
    random: StdRng,
    written: usize,
    /// The messages that are still in the conversation.
    messages: Vec<String>,
    rollbacks: Vec<RollbackId>,
    by_hand: HashSet<String>,
    /// Each text that a rollback or an undo took away, with that rollback and the path.
    taken: Vec<(RollbackId, PathBuf, String)>,
}

impl Walk {
    fn texts(&self) -> BTreeSet<(PathBuf, String)> {
        let paths = self.project.state().into_keys();
        let files = paths.filter(|path| self.project.root.join(path).is_file());
        files
            .map(|path| (path.clone(), self.project.read(path)))
            .collect()
    }

    /// Writes or removes a few files, and gives the texts that it wrote.
    fn edit(&mut self) -> Vec<String> {
        let mut texts = Vec::new();
        for _ in 0..self.random.random_range(1..4) {
            let path = Path::new(PATHS.choose(&mut self.random).unwrap());
            let _ = fs::remove_dir_all(self.project.root.join(path));
            for in_the_way in path.ancestors() {
                let _ = fs::remove_file(self.project.root.join(in_the_way));
            }
            if self.random.random_bool(0.8) {
                self.written += 1;
                texts.push(format!("text {}", self.written));
                self.project.write(path, texts.last().unwrap());
            }
        }
        texts
    }

    fn apply(&mut self, kind: RecordKind, plan: &FolderPlan) {
        let left = plan.preview().left;
        let chosen = left.iter().filter(|_| self.random.random_bool(0.3));
        let chosen: Vec<_> = chosen.map(|file| file.path.as_str()).collect();
        let is_going_back = matches!(kind, RecordKind::GoBack { .. });
        let before = self.texts();
        let write = self.random.random_range(1..8);
        let project = &self.project;
        let id = match self.random.random_range(0..4) {
            0 => project.apply_until_killed(kind, plan, &chosen, write),
            1 => {
                project
                    .try_apply(kind, plan, &chosen, &mut failing_write(write))
                    .0
            }
            _ => project.try_apply(kind, plan, &chosen, &mut || Ok(())).0,
        };
        let after = self.texts();
        for (path, text) in before.difference(&after) {
            let was_chosen = chosen.contains(&path.to_str().unwrap());
            assert!(
                was_chosen || !is_going_back || !self.by_hand.contains(text),
                "{text} was written by hand, and went unasked"
            );
            self.taken.push((id.clone(), path.clone(), text.clone()));
        }
        assert!(
            after
                .iter()
                .all(|(path, _)| PATHS.contains(&path.to_str().unwrap()))
        );
        self.rollbacks.push(id);
    }

    fn step(&mut self, number: usize) {
        match self.random.random_range(0..10) {
            0..3 => {
                let message = number.to_string();
                self.project.begin(OURS, &message);
                self.edit();
                self.project.end(OURS, end_of_turn());
                self.messages.push(message);
            }
            3..5 => {
                let texts = self.edit();
                self.by_hand.extend(texts);
            }
            5..7 if !self.messages.is_empty() => {
                let place = self.random.random_range(0..self.messages.len());
                let message = self.messages.split_off(place).remove(0);
                self.apply(going_back_to(&message), &self.project.plan(&message));
            }
            7..9 if !self.rollbacks.is_empty() => {
                let list = self.project.store.records(&OURS.into()).list();
                let past = list.choose(&mut self.random).unwrap();
                let id = past.rollback_id.clone();
                let finish = past.unfinished && self.random.random_bool(0.5);
                let plan = self.project.undo_plan(&id, finish);
                self.apply(
                    if finish {
                        RecordKind::Finish(id)
                    } else {
                        RecordKind::Undo(id)
                    },
                    &plan,
                );
            }
            _ => Pruner::default().run(&self.project.store).unwrap(),
        }
    }

    /// Undoing the rollback that took a text brings it back, whatever has happened since.
    fn check_nothing_is_lost(&self) {
        for (id, path, text) in &self.taken {
            fs::remove_dir_all(&self.project.root).unwrap();
            let plan = self.project.undo_plan(id, false);
            let left = plan.preview().left;
            let all: Vec<_> = left.iter().map(|file| file.path.as_str()).collect();
            self.project
                .apply(RecordKind::Undo(id.clone()), &plan, &all);
            assert_eq!(self.project.read(path), *text, "{path:?}");
        }
    }
}

#[test]
fn no_walk_loses_a_files_content() {
    let seeds = std::env::var("BECKON_ROLLBACK_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    let mut taken = 0;
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut walk = Walk {
            project: Project::new(),
            random: StdRng::seed_from_u64(seed),
            written: 0,
            messages: Vec::new(),
            rollbacks: Vec::new(),
            by_hand: HashSet::new(),
            taken: Vec::new(),
        };
        walk.project.store.limits.store_bytes = 3000;
        for number in 0..STEPS {
            walk.step(number);
        }
        walk.check_nothing_is_lost();
        taken += walk.taken.len() as u64;
    }
    assert!(taken > seeds, "the walks took away only {taken} texts");
}
