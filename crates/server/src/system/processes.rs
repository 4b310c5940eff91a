//! How the user's other processes were started.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use beckon_agents::{Env, tmux::sockets};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// A running process. What the system does not tell is empty.
#[derive(Clone, Debug, Default)]
pub struct RunningProcess {
    pub id: i32,
    pub parent: i32,
    pub argv: Vec<OsString>,
    pub env: Env,
    pub cwd: PathBuf,
}

/// The process with this id, if there is one.
pub fn describe(id: i32) -> Option<RunningProcess> {
    let id = Pid::from_u32(id.try_into().ok()?);
    let details = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_cmd(UpdateKind::Always)
        .with_environ(UpdateKind::Always)
        .with_cwd(UpdateKind::Always);
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, details);
    let process = system.process(id)?;
    let variable = |entry: &OsString| {
        let (name, value) = entry.to_str()?.split_once('=')?;
        Some((name.to_owned(), value.to_owned()))
    };
    Some(RunningProcess {
        id: id.as_u32().cast_signed(),
        parent: process.parent().map_or(0, |id| id.as_u32().cast_signed()),
        argv: process.cmd().to_vec(),
        env: process.environ().iter().filter_map(variable).collect(),
        cwd: process.cwd().map(Into::into).unwrap_or_default(),
    })
}

/// The programs in the panes of the data folder's tmux servers, each with its server's socket, which need no longer
/// exist.
pub fn under_tmux(home: &Path) -> Vec<(RunningProcess, PathBuf)> {
    let details = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_cmd(UpdateKind::Always);
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let socket_served_by = |id: Pid| {
        let server = system.process(id)?;
        let is_tmux = server.name().to_string_lossy().starts_with("tmux");
        let mut words = server.cmd().iter().map(PathBuf::from);
        words.find(|word| is_tmux && sockets::is_socket_of(home, word))
    };
    let in_pane = |process: &sysinfo::Process| {
        let socket = socket_served_by(process.parent()?)?;
        Some((describe(process.pid().as_u32().cast_signed())?, socket))
    };
    system.processes().values().filter_map(in_pane).collect()
}
