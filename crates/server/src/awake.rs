//! Keeps the machine awake while a turn runs or a prompt waits.
//!
//! The system's own tool holds the lock, for as long as the `cat` that it runs. That `cat` reads a
//! pipe from the server, so the lock goes when the server does, however it dies.

use std::{collections::HashSet, process::Stdio};

use anyhow::{Context, Result, bail};
use beckon_web::ws_types::{Session, SessionId, Status};
use tokio::{
    process::Command,
    sync::{broadcast::error::RecvError, watch},
};

use crate::hub::{Announcement, Hub};

/// The commands to try, best first.
const TOOLS: &[&[&str]] = if cfg!(target_os = "macos") {
    &[&["/usr/bin/caffeinate", "-i"]]
} else {
    // Desktops suspend by timers of their own, which only a lock on sleep stops. That lock is
    // refused to a remote login.
    &[
        &["systemd-inhibit", "--what=sleep:idle", WHO, WHY],
        &["systemd-inhibit", "--what=idle", WHO, WHY],
    ]
};
const WHO: &str = "--who=Beckon";
const WHY: &str = "--why=An agent is working, or waits for an answer";

/// Follows the hub's sessions from now on.
pub(crate) fn start(hub: &Hub) {
    let (sender, needed) = watch::channel(false);
    tokio::spawn(follow_sessions(hub.clone(), sender));
    tokio::spawn(hold_when_needed(needed));
}

/// Whether this machine can be held awake. It takes the lock and lets it go at once.
pub async fn check() -> Result<()> {
    hold_until(async {}).await
}

fn is_busy(session: &Session) -> bool {
    matches!(session.status, Status::Working | Status::Waiting)
}

async fn follow_sessions(hub: Hub, needed: watch::Sender<bool>) {
    let all_busy = || -> HashSet<SessionId> {
        let busy = hub.sessions().into_iter().filter(is_busy);
        busy.map(|session| session.session_id).collect()
    };
    let mut announcements = hub.announcements();
    let mut busy = all_busy();
    loop {
        if *needed.borrow() == busy.is_empty() {
            needed.send_replace(!busy.is_empty());
        }
        match announcements.recv().await {
            Ok(Announcement::SessionChanged(session)) if is_busy(&session) => {
                busy.insert(session.session_id.clone());
            }
            Ok(Announcement::SessionChanged(session)) => {
                busy.remove(&session.session_id);
            }
            Ok(_) => {}
            Err(RecvError::Lagged(_)) => busy = all_busy(),
            Err(RecvError::Closed) => return,
        }
    }
}

async fn hold_when_needed(mut needed: watch::Receiver<bool>) {
    let mut has_warned = false;
    while needed.wait_for(|needed| *needed).await.is_ok() {
        let held = hold_until(until_not_needed(&mut needed)).await;
        if let Err(error) = &held {
            if !has_warned {
                tracing::warn!("cannot keep the machine awake: {error:#}");
            }
            until_not_needed(&mut needed).await;
        }
        has_warned = held.is_err();
    }
}

async fn until_not_needed(needed: &mut watch::Receiver<bool>) {
    let _ = needed.wait_for(|needed| !needed).await;
}

/// Holds the lock, with the first tool that works, until `release` is ready.
async fn hold_until(release: impl Future<Output = ()>) -> Result<()> {
    let mut release = std::pin::pin!(futures_util::future::maybe_done(release));
    let mut failure = String::new();
    for tool in TOOLS {
        let mut child = Command::new(tool[0])
            .args(&tool[1..])
            .arg("cat")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot run {}", tool[0]))?;
        let pipe = child.stdin.take();
        let was_released = tokio::select! {
            () = &mut release => true,
            _ = child.wait() => false,
        };
        drop(pipe);
        let output = child.wait_with_output().await?;
        if was_released && output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        failure = format!("{} ended ({}): {}", tool[0], output.status, said.trim());
    }
    bail!(failure)
}
