//! Finds an agent's processes, and freezes them as a machine that is swapping or asleep would.

use std::fs;

use beckon_web::ws_types::SessionId;
use rustix::process::{Pid, Signal, kill_process};

/// A session's processes, stopped until this is dropped.
pub struct Stall(Vec<Pid>);

/// The processes that have a session's variable.
pub fn processes_of(session: &SessionId) -> Vec<i32> {
    let variable = format!("BECKON_SESSION={session}");
    let has_variable = |id: &i32| {
        let environment = fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
        environment
            .split(|byte| *byte == 0)
            .any(|it| it == variable.as_bytes())
    };
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(has_variable).collect()
}

impl Stall {
    pub fn begin(session: &SessionId) -> Self {
        // tmux wakes the whole group of a pane's own process when that one stops.
        let ids = processes_of(session)
            .into_iter()
            .filter(|id| !is_child_of_tmux(*id));
        let mut stopped: Vec<_> = ids.filter_map(Pid::from_raw).collect();
        stopped.retain(|process| kill_process(*process, Signal::STOP).is_ok());
        Self(stopped)
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        for process in &self.0 {
            // It may have been killed meanwhile.
            let _ = kill_process(*process, Signal::CONT);
        }
    }
}

fn is_child_of_tmux(id: i32) -> bool {
    let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"));
    let name = parent.and_then(|id| fs::read_to_string(format!("/proc/{}/comm", id.trim())).ok());
    name.is_some_and(|name| name.starts_with("tmux"))
}
