//! Freezes an agent, as a machine that is swapping or asleep would.

use std::fs;

use beckon_web::ws_types::SessionId;
use rustix::process::{Pid, Signal, kill_process};

/// A session's processes, stopped until this is dropped.
pub struct Stall(Vec<Pid>);

impl Stall {
    pub fn begin(session: &SessionId) -> Self {
        let variable = format!("BECKON_SESSION={session}");
        let mut stopped = Vec::new();
        for entry in fs::read_dir("/proc").unwrap().flatten() {
            let environment = fs::read(entry.path().join("environ")).unwrap_or_default();
            let mut variables = environment.split(|byte| *byte == 0);
            if variables.any(|it| it == variable.as_bytes())
                && let Ok(id) = entry.file_name().to_string_lossy().parse()
                && let Some(process) = Pid::from_raw(id)
                // tmux wakes the whole group of a pane's own process when that one stops.
                && !is_child_of_tmux(id)
                && kill_process(process, Signal::STOP).is_ok()
            {
                stopped.push(process);
            }
        }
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
