//! Starts a session's helper process, and waits until it is ready.

use std::time::Duration;

use anyhow::{Result, bail};

use super::{sidecar_name, spawn};
use crate::{
    Agent, Launch, ProcessSpec, Ready, Sidecar,
    support::{Watch, mask_secrets},
    tmux::{DEFAULT_SIZE, Pane, Screen, Tmux},
};

const READY_TIMEOUT: Duration = Duration::from_secs(45);

/// Gives the process to run beside it, or in its place.
pub async fn start(
    tmux: &Tmux,
    agent: &dyn Agent,
    launch: &Launch,
    sidecar: Sidecar,
    main: ProcessSpec,
) -> Result<ProcessSpec> {
    let name = sidecar_name(&launch.session_id);
    // In a narrow terminal, what it prints would wrap.
    let roomy = Launch {
        size: DEFAULT_SIZE,
        ..launch.clone()
    };
    spawn(tmux, &name, &roomy, &sidecar.process).await?;
    if let Some(said) = wait_until_ready(tmux, &name, &sidecar.ready).await {
        return agent.join_sidecar(launch, main, &said).await;
    }
    let (_, screen) = tmux.remains(&name).await;
    tmux.kill(&name).await;
    match sidecar.fallback {
        Some(fallback) => Ok(fallback),
        None => bail!(
            "{}'s server did not start\n{}",
            agent.about().label,
            mask_secrets(screen.trim(), &launch.env)
        ),
    }
}

/// The rest of the line that it printed, if that is its sign. `None` if it exited, or took too long.
async fn wait_until_ready(tmux: &Tmux, name: &str, ready: &Ready) -> Option<String> {
    let printed = |screen: &Screen| {
        let Ready::Prints(start) = ready else {
            return None;
        };
        let mut lines = screen.text.lines();
        lines.find_map(|line| Some(line.strip_prefix(start)?.trim().to_owned()))
    };
    let shown = async {
        let pane = Pane::open(tmux, name).await.ok()?;
        pane.wait_for(READY_TIMEOUT, printed).await.ok()?
    };
    let Ready::Makes(path) = ready else {
        return shown.await;
    };
    let mut watch = Watch::new(path);
    let made = async {
        while !path.exists() {
            watch.changed().await;
        }
    };
    tokio::select! {
        () = made => Some(String::new()),
        _ = shown => None,
    }
}
