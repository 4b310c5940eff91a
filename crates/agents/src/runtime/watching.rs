//! Opens a session's terminals for someone who watches from afar.
//!
//! A session's shell has a tmux server of its own, so that a flood of its output keeps no agent's prompt waiting.

use std::path::{Path, PathBuf};

use anyhow::Result;
use beckon_web::ws_types::SessionId;

use super::{Runtime, exec};
use crate::{
    Launch,
    live::LiveTerminal,
    tmux::{DEFAULT_SIZE, PaneViewer, Tmux},
};

/// The name of the shell's folder, and of its tmux session.
const SHELL: &str = "shell";

impl Runtime {
    /// Joins the terminal of a session's agent.
    pub async fn watch_agent(&self, id: &SessionId) -> Result<LiveTerminal> {
        let launch = self.launch_of(id)?;
        let viewer = PaneViewer::beside_driver(&self.tmux(id)?, id.as_str()).await?;
        let agent = launch.agent()?;
        Ok(LiveTerminal::new(viewer, Some(agent), launch.env))
    }

    /// Joins a session's shell. If that does not run, it is started in `folder`, with the agent's environment.
    pub async fn watch_shell(&self, id: &SessionId, folder: &Path) -> Result<LiveTerminal> {
        let launch = self.launch_of(id)?;
        let tmux = self.tmux(id)?.in_folder(&self.shell_dir(id));
        if !tmux.is_alive(SHELL).await {
            self.start_shell(&tmux, &launch, folder).await?;
        }
        let viewer = PaneViewer::alone(&tmux, SHELL).await?;
        Ok(LiveTerminal::new(viewer, None, launch.env))
    }

    async fn start_shell(&self, tmux: &Tmux, launch: &Launch, folder: &Path) -> Result<()> {
        let dir = self.shell_dir(&launch.session_id);
        std::fs::create_dir_all(&dir)?;
        // The last screen of a shell that has exited.
        tmux.kill(SHELL).await;
        let file = dir.join("shell.json");
        exec::describe_shell(&file, launch.env.clone(), folder)?;
        let argv = [launch.beckon.as_os_str(), "exec".as_ref(), file.as_os_str()];
        tmux.spawn(SHELL, DEFAULT_SIZE, &argv).await
    }

    /// Hangs up on a session's shell, if it has one.
    pub(super) async fn end_shell(&self, tmux: &Tmux, id: &SessionId) {
        let dir = self.shell_dir(id);
        if dir.exists() {
            tmux.in_folder(&dir).kill(SHELL).await;
        }
    }

    fn shell_dir(&self, id: &SessionId) -> PathBuf {
        self.session_dir(id).join(SHELL)
    }
}
