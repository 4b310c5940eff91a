//! A session's processes as they run in one of Beckon's private tmux servers.

use std::{collections::BTreeSet, time::Duration};

use async_trait::async_trait;
use beckon_web::ws_types::{Exit, SessionId};
use tokio::time::timeout;

use super::{
    Runtime,
    processes::{self, OrphanPolicy, SessionMarks},
    sidecar_name,
    supervisor::{Host, SessionEnd},
};
use crate::{
    support::mask_secrets,
    tmux::{PaneState, Tmux},
};

/// How long a vendor gets to stop what a session runs in its shared daemon.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);
/// tmux answers in milliseconds, unless it is itself stopped. The processes can be found without it.
const TMUX_TIMEOUT: Duration = Duration::from_secs(2);

/// Starts, watches and ends one real session.
pub struct TmuxHost {
    runtime: Runtime,
    id: SessionId,
}

impl TmuxHost {
    pub fn new(runtime: &Runtime, id: &SessionId) -> Self {
        Self {
            runtime: runtime.clone(),
            id: id.clone(),
        }
    }

    /// `None` if tmux is missing, or does not answer.
    async fn with_tmux<T>(&self, ask: impl AsyncFnOnce(Tmux) -> T) -> Option<T> {
        let tmux = self.runtime.tmux(&self.id).ok()?;
        timeout(TMUX_TIMEOUT, ask(tmux)).await.ok()
    }

    fn tmux_sessions(&self) -> [String; 2] {
        [self.id.to_string(), sidecar_name(&self.id)]
    }

    async fn pane_processes(&self, tmux: &Tmux) -> BTreeSet<u32> {
        let mut pids = BTreeSet::new();
        for name in self.tmux_sessions() {
            if let Ok(PaneState::Running { pid }) = tmux.pane_state(&name).await {
                pids.insert(pid);
            }
        }
        pids
    }

    /// Removes the panes and the session's folder. Sessions leave tmux one at a time, so this is not hurried.
    async fn clean_up(&self) {
        self.runtime.wait_for_terminals(&self.id).await;
        if let Ok(tmux) = self.runtime.tmux(&self.id) {
            for name in self.tmux_sessions() {
                tmux.kill(&name).await;
            }
            self.runtime.end_shell(&tmux, &self.id).await;
        }
        if let Err(error) = std::fs::remove_dir_all(self.runtime.session_dir(&self.id)) {
            tracing::debug!("cannot remove the session's folder: {error}");
        }
    }
}

#[async_trait]
impl Host for TmuxHost {
    async fn is_running(&self) -> bool {
        let name = self.id.as_str();
        match self
            .with_tmux(async |tmux| tmux.pane_state(name).await)
            .await
        {
            Some(Ok(PaneState::Running { .. })) => true,
            Some(Ok(PaneState::Dead)) => false,
            // With its folder deleted, a session is looked for on a server that may not be its own.
            _ => processes::runs_under_tmux(name).await,
        }
    }

    async fn end(&self, ending: SessionEnd) -> Exit {
        let launch = self.runtime.launch_of(&self.id).ok();
        let agent = launch.as_ref().and_then(|it| it.agent().ok());
        let for_claim = agent.clone();
        let last_state = self.with_tmux(async |tmux| {
            let remains = tmux.remains(self.id.as_str()).await;
            (remains, self.pane_processes(&tmux).await)
        });
        let ((code, screen), roots) = last_state.await.unwrap_or_default();
        let claim = SessionMarks {
            session: self.id.to_string(),
            folder: self.runtime.session_dir(&self.id).display().to_string(),
            roots,
            reach: match ending {
                SessionEnd::Exited => OrphanPolicy::Started,
                SessionEnd::Ordered { .. } => OrphanPolicy::Everything,
            },
            is_shared: Box::new(move |argv| {
                for_claim.as_ref().is_some_and(|it| it.is_shared(argv))
            }),
        };
        let release = async {
            if let (SessionEnd::Ordered { memo }, Some(agent), Some(launch)) =
                (&ending, &agent, &launch)
            {
                agent.release(launch, memo.as_ref()).await;
            }
        };
        if timeout(RELEASE_TIMEOUT, release).await.is_err() {
            tracing::warn!("the agent's daemon did not answer in time");
        }
        let survivors = processes::stop(claim).await;
        self.clean_up().await;
        let env = launch.map(|launch| launch.env).unwrap_or_default();
        Exit {
            code,
            output: mask_secrets(screen.trim(), &env),
            survivors,
        }
    }
}
