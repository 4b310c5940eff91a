//! Makes sure that tmux learns of a program's exit.
//!
//! On Linux, tmux before 3.4 ignores `SIGCHLD` while it has a closed pane's login record removed. If the program exits
//! just then, the pane's hook never runs, and its clients stay attached and hear nothing.

use tokio_util::task::AbortOnDropHandle;

use super::Tmux;

impl Tmux {
    /// Has tmux collect a pane's program when that exits, until the handle is dropped.
    pub fn watch_exit(&self, pid: u32) -> AbortOnDropHandle<()> {
        let tmux = self.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            if wait_for_exit(pid).await.is_some() {
                tmux.collect_exits().await;
            }
        }))
    }

    /// tmux collects all its children that have exited whenever one more does.
    pub(super) async fn collect_exits(&self) {
        // It fails only if the server has gone.
        let _ = self.run(["run-shell", "-b", "true"], "").await;
    }
}

/// `None` if the process cannot be watched, as when it has been collected already.
#[cfg(target_os = "linux")]
async fn wait_for_exit(pid: u32) -> Option<()> {
    use rustix::process::{Pid, PidfdFlags, pidfd_open};
    use tokio::io::Interest;

    use crate::support::descriptor::register;

    let process = pidfd_open(Pid::from_raw(pid.cast_signed())?, PidfdFlags::empty()).ok()?;
    let process = register(process, Interest::READABLE).ok()?;
    process.readable().await.ok().map(drop)
}

#[cfg(not(target_os = "linux"))]
async fn wait_for_exit(_pid: u32) -> Option<()> {
    None
}
