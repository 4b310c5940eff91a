//! Finding a session's processes on the machine, and stopping them.

mod ownership;

use std::{collections::BTreeSet, ffi::OsString, time::Duration};

use rustix::process::{Pid, Signal, kill_process};
use sysinfo::ProcessStatus;
use tokio::time::{Instant, sleep};

pub use self::ownership::{OrphanPolicy, SessionMarks};
use self::ownership::{ProcessInfo, SessionMark};
use crate::SESSION_VARIABLE;
use crate::support::process_table;

/// How long a process gets to save its state and exit, before it is killed.
const GRACE: Duration = Duration::from_secs(2);
/// After this, what still runs is named as a survivor.
const GIVE_UP_AFTER: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(40);

/// Stops every process that the claim covers, and names those that are left.
pub async fn stop(mut claim: SessionMarks) -> Vec<String> {
    let started = Instant::now();
    let mut asked = BTreeSet::new();
    loop {
        let table = list().await;
        let verdict = claim.judge(&table);
        if verdict.own.is_empty() || started.elapsed() > GIVE_UP_AFTER {
            let left = verdict.own.iter().chain(&verdict.spared);
            return left.map(|it| format!("{} ({})", it.name, it.pid)).collect();
        }
        for process in &verdict.own {
            if started.elapsed() > GRACE {
                signal(process.pid, Signal::KILL);
            } else if asked.insert(process.pid) {
                signal(process.pid, Signal::TERM);
                // A shell ignores the first, and a stopped process acts on nothing.
                signal(process.pid, Signal::HUP);
                signal(process.pid, Signal::CONT);
            }
        }
        // A child is still the session's after its parent has died.
        claim.roots = verdict.own.iter().map(|it| it.pid).collect();
        sleep(POLL).await;
    }
}

/// Whether a process of this session runs in a tmux pane, for when tmux itself cannot be asked.
pub async fn runs_under_tmux(session: &str) -> bool {
    ownership::runs_under_tmux(&list().await, session)
}

fn signal(pid: u32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid.cast_signed()) {
        // It has gone already, or it is not this user's and will be named as a survivor.
        let _ = kill_process(pid, signal);
    }
}

async fn list() -> Vec<ProcessInfo> {
    tokio::task::spawn_blocking(read_table)
        .await
        .unwrap_or_default()
}

fn read_table() -> Vec<ProcessInfo> {
    let system = process_table::read();
    let processes = system.processes().values();
    processes
        .filter(|process| {
            !matches!(
                process.status(),
                ProcessStatus::Zombie | ProcessStatus::Dead
            )
        })
        .map(describe)
        .collect()
}

fn describe(process: &sysinfo::Process) -> ProcessInfo {
    let pid = process.pid().as_u32();
    let mark = mark_in(process.environ());
    let leads_session = process.session_id() == Some(process.pid());
    let left_folder = process.cwd().is_some_and(|cwd| cwd.parent().is_none());
    let is_marked = matches!(mark, SessionMark::Of(_));
    let text = |word: &OsString| word.to_string_lossy().into_owned();
    ProcessInfo {
        pid,
        parent: process.parent().map(sysinfo::Pid::as_u32),
        name: process.name().to_string_lossy().into_owned(),
        argv: process.cmd().iter().map(text).collect(),
        looks_like_daemon: is_marked && (leads_session || left_folder) && may_serve(pid),
        mark,
    }
}

fn mark_in(environment: &[OsString]) -> SessionMark {
    if environment.is_empty() {
        return SessionMark::Unreadable;
    }
    let prefix = format!("{SESSION_VARIABLE}=");
    let mut entries = environment.iter().filter_map(|entry| entry.to_str());
    match entries.find_map(|entry| entry.strip_prefix(&prefix)) {
        Some(session) => SessionMark::Of(session.to_owned()),
        None => SessionMark::None,
    }
}

/// Whether a process has a socket besides its standard streams. Where that cannot be seen, as on macOS, it may have.
fn may_serve(pid: u32) -> bool {
    let Ok(descriptors) = std::fs::read_dir(format!("/proc/{pid}/fd")) else {
        return true;
    };
    descriptors
        .flatten()
        .filter(|entry| !matches!(entry.file_name().to_str(), Some("0" | "1" | "2")))
        .filter_map(|entry| std::fs::read_link(entry.path()).ok())
        .any(|target| target.to_string_lossy().starts_with("socket:"))
}
