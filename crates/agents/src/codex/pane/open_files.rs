//! The files that a session's Codex has open. They name its conversation, which nothing on its screen does.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::{SESSION_VARIABLE, codex::rollout::LOCKS};

/// Finds the process of one session that holds conversations.
pub struct HolderFinder {
    /// The session's entry in its processes' environments.
    mark: String,
    pid: Option<u32>,
}

impl HolderFinder {
    pub fn new(session_id: &str) -> Self {
        Self {
            mark: format!("{SESSION_VARIABLE}={session_id}"),
            pid: None,
        }
    }

    /// Its rollouts and its locks on conversations.
    pub fn conversation_files(&mut self) -> Vec<PathBuf> {
        if let Some(pid) = self.pid {
            return conversation_files(pid);
        }
        for pid in self.marked_processes() {
            let files = conversation_files(pid);
            if !files.is_empty() {
                self.pid = Some(pid);
                return files;
            }
        }
        Vec::new()
    }

    /// Oldest first, so that Codex comes before another that one of its commands has started.
    fn marked_processes(&self) -> Vec<u32> {
        let details = ProcessRefreshKind::nothing()
            .without_tasks()
            .with_environ(UpdateKind::Always);
        let mut system = System::new();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        let mut marked: Vec<_> = system.processes().values().collect();
        marked.retain(|process| process.environ().iter().any(|it| *it == *self.mark));
        marked.sort_by_key(|process| (process.start_time(), process.pid()));
        marked.iter().map(|it| it.pid().as_u32()).collect()
    }
}

pub fn is_rollout(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("rollout-") && name.ends_with(".jsonl")
}

/// The id of the conversation that a file locks.
pub fn locked_id(path: &Path) -> Option<&str> {
    let id = path.file_name()?.to_str()?.strip_suffix(".lock")?;
    (path.parent()?.ends_with(LOCKS) && !id.starts_with('.')).then_some(id)
}

fn conversation_files(pid: u32) -> Vec<PathBuf> {
    let mut files = open_files(pid);
    files.retain(|path| is_rollout(path) || locked_id(path).is_some());
    files
}

fn open_files(pid: u32) -> Vec<PathBuf> {
    if cfg!(target_os = "linux") {
        let descriptors = crate::support::files::entries(format!("/proc/{pid}/fd"));
        return descriptors
            .filter_map(|it| fs::read_link(it).ok())
            .collect();
    }
    // With `-Fn`, each file's name is on a line of its own, after an `n`.
    let listed = Command::new("/usr/sbin/lsof")
        .args(["-n", "-P", "-Fn", "-p", &pid.to_string()])
        .stdin(Stdio::null())
        .output();
    let listed = listed.map(|output| output.stdout).unwrap_or_default();
    let listed = String::from_utf8_lossy(&listed);
    let names = listed.lines().filter_map(|line| line.strip_prefix('n'));
    names.map(PathBuf::from).collect()
}
