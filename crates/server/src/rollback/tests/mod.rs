//! Rollback on temporary folders, with the test standing in for the agent and the hub.

mod files;
mod hub;
mod owners;
mod released;
mod undo;
mod walk;

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use beckon_web::ws_types::{
    ItemId, Millis, RollbackId, SessionId,
    rollback::{FileChange, FileChoice, RollbackPlan},
};
use tempfile::TempDir;

use super::{
    going_back::{self, Point},
    owners::Neighbour,
    plan::FolderPlan,
    records::RecordKind,
    restore::BeforeWrite,
    store::{Store, files_in},
    turns::{FILE_CLOCK_LAG, TurnEnd, TurnFolder},
};
use crate::now;

/// The session that goes back.
const OURS: &str = "ours";

/// A project folder and a data folder.
struct Project {
    root: PathBuf,
    store: Store,
    neighbours: Vec<(&'static str, PathBuf)>,
    _folder: TempDir,
}

/// A moment that the times of files changed so far are clearly before.
fn later_moment() -> Millis {
    std::thread::sleep(Duration::from_millis(2 * FILE_CLOCK_LAG + 2));
    now()
}

/// A moment after every change that a test could make, for turns whose end is not in question.
fn end_of_turn() -> TurnEnd {
    TurnEnd::At(now() + 2 * FILE_CLOCK_LAG)
}

impl Project {
    /// A folder outside git.
    fn new() -> Self {
        // In memory where there is such a place, since each rollback waits for the disk.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir());
        let folder = folder.unwrap();
        let base = folder.path().canonicalize().unwrap();
        fs::create_dir_all(base.join("project")).unwrap();
        fs::create_dir_all(base.join("data")).unwrap();
        Self {
            root: base.join("project"),
            store: Store::new(&base.join("data")),
            neighbours: Vec::new(),
            _folder: folder,
        }
    }

    fn repository() -> Self {
        let project = Self::new();
        project.sh("git init -q -b main && git commit -q --allow-empty -m start");
        project
    }

    /// Runs a script in the project, with none of this machine's git settings.
    fn sh(&self, script: &str) -> String {
        let output = Command::new("sh")
            .args(["-ec", script])
            .current_dir(&self.root)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"].map(|name| (name, "Test")))
            .env("EMAIL", "test@example.com")
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{script}: {errors}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn write(&self, path: impl AsRef<Path>, text: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Its text without the last line end, or "none".
    fn read(&self, path: impl AsRef<Path>) -> String {
        let text = fs::read_to_string(self.root.join(path));
        text.map_or("none".into(), |text| text.trim_end().to_owned())
    }

    fn has(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    fn mode(&self, path: &str) -> u32 {
        self.root.join(path).metadata().unwrap().mode() & 0o7777
    }

    /// Every path with its mode and what it holds, read without the store's help.
    fn state(&self) -> BTreeMap<PathBuf, String> {
        let mut state = BTreeMap::new();
        let mut waiting = files_in(&self.root);
        while let Some(path) = waiting.pop() {
            let about = path.symlink_metadata().unwrap();
            let content = if about.is_symlink() {
                fs::read_link(&path).unwrap().display().to_string()
            } else if about.is_dir() {
                waiting.extend(files_in(&path));
                String::new()
            } else {
                fs::read(&path).unwrap().escape_ascii().to_string()
            };
            let path = path.strip_prefix(&self.root).unwrap().to_owned();
            state.insert(path, format!("{:o} {content}", about.permissions().mode()));
        }
        state
    }

    fn place(&self, session: &str) -> TurnFolder {
        let neighbour = self.neighbours.iter().find(|(name, _)| *name == session);
        TurnFolder {
            root: neighbour.map_or(&self.root, |(_, folder)| folder).clone(),
            read_only: false,
        }
    }

    /// Begins the turn of a message that Beckon sent.
    fn begin(&self, session: &str, message: &str) {
        let turns = self.store.turns(&session.into());
        turns.prepare(self.place(session), message).unwrap();
        let place = self.place(session);
        turns.begin(place, message.into(), message, now()).unwrap();
    }

    fn end(&self, session: &str, ending: TurnEnd) {
        let turns = self.store.turns(&session.into());
        turns.end(turns.open().unwrap(), ending).unwrap();
    }

    /// A turn of our session, in which the agent runs this script.
    fn turn(&self, message: &str, script: &str) {
        self.begin(OURS, message);
        self.sh(script);
        self.end(OURS, end_of_turn());
    }

    fn plan(&self, message: &str) -> FolderPlan {
        let session = SessionId::from(OURS);
        let message = ItemId::from(message);
        let is_released = super::released::has_snapshot(&self.store, &session, &message);
        let point = Point {
            released_in: is_released.then(|| session.clone()),
            session,
            message,
            at: 0,
            folder: self.root.clone(),
        };
        let neighbour = |(name, folder): &(&str, PathBuf)| Neighbour {
            id: (*name).into(),
            name: (*name).into(),
            folder: folder.clone(),
        };
        let neighbours: Vec<_> = self.neighbours.iter().map(neighbour).collect();
        going_back::plan(&self.store, &point, &neighbours)
    }

    fn preview(&self, message: &str) -> RollbackPlan {
        self.plan(message).preview()
    }

    fn note(&self, message: &str) -> String {
        self.preview(message).note.unwrap_or_default()
    }

    fn undo_plan(&self, id: &RollbackId, finish: bool) -> FolderPlan {
        self.store.records(&OURS.into()).plan(id, finish).unwrap()
    }

    /// Carries out a plan with these paths chosen too, and gives its id and its failures.
    fn try_apply(
        &self,
        kind: RecordKind,
        plan: &FolderPlan,
        include: &[&str],
        before_write: BeforeWrite,
    ) -> (RollbackId, Vec<String>) {
        let choice = FileChoice {
            include: include.iter().map(|path| path.to_string()).collect(),
            ..FileChoice::default()
        };
        let records = self.store.records(&OURS.into());
        let mut record = records
            .create(kind, &plan.choose(&choice).unwrap())
            .unwrap();
        let failures = records.carry_out(&mut record, before_write).unwrap();
        (record.id, failures)
    }

    fn apply(&self, kind: RecordKind, plan: &FolderPlan, include: &[&str]) -> RollbackId {
        let (id, failures) = self.try_apply(kind, plan, include, &mut || Ok(()));
        assert_eq!(failures, [""; 0]);
        id
    }

    fn go_back(&self, message: &str) -> RollbackId {
        self.go_back_with(message, &[])
    }

    fn go_back_with(&self, message: &str, include: &[&str]) -> RollbackId {
        self.apply(going_back_to(message), &self.plan(message), include)
    }

    fn undo(&self, id: &RollbackId) -> RollbackId {
        self.undo_with(id, &[])
    }

    fn undo_with(&self, id: &RollbackId, include: &[&str]) -> RollbackId {
        self.apply(
            RecordKind::Undo(id.clone()),
            &self.undo_plan(id, false),
            include,
        )
    }

    /// As [`try_apply`](Self::try_apply), but the server is killed after so many writes and then
    /// restarted. Gives the rollback's id.
    fn apply_until_killed(
        &self,
        kind: RecordKind,
        plan: &FolderPlan,
        include: &[&str],
        mut writes: usize,
    ) -> RollbackId {
        let mut kill = || {
            match writes.checked_sub(1) {
                Some(left) => writes = left,
                None => std::panic::resume_unwind(Box::new(())),
            }
            Ok(())
        };
        let apply = std::panic::AssertUnwindSafe(|| self.try_apply(kind, plan, include, &mut kill));
        let _ = std::panic::catch_unwind(apply);
        let records = self.store.records(&OURS.into());
        records.recover(|_| Ok(())).unwrap();
        records.all().pop().unwrap().id
    }
}

fn going_back_to(message: &str) -> RecordKind {
    RecordKind::GoBack {
        message: message.into(),
        quote: message.into(),
    }
}

/// Fails the write with this number, counting from 1.
fn failing_write(number: usize) -> impl FnMut() -> io::Result<()> {
    let mut writes = 0;
    move || {
        writes += 1;
        match writes == number {
            true => Err(io::ErrorKind::StorageFull.into()),
            false => Ok(()),
        }
    }
}

/// Each as its action and path.
fn actions(files: &[FileChange]) -> Vec<String> {
    let line = |file: &FileChange| format!("{} {}", file.action.label(), file.path);
    files.iter().map(line).collect()
}

/// Each as its path and whose it is.
fn whose(files: &[FileChange]) -> Vec<String> {
    let line = |file: &FileChange| format!("{}: {}", file.path, file.whose());
    files.iter().map(line).collect()
}
