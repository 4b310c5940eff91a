//! Keeps the launches in step with the sessions while the server runs.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use beckon_agents::{enclosing::without_enclosing_session, runtime::Runtime};
use beckon_web::ws_types::{Session, SessionId, Status};
use tokio::{sync::broadcast::error::RecvError, task::spawn_blocking, time::sleep};

use super::Launches;
use crate::hub::{Announcement, Hub};
use beckon_common::files;

/// Pruning reads the agents' files, which can wait until the server has started.
const FIRST_PRUNE: Duration = Duration::from_secs(60);
const PRUNE_INTERVAL: Duration = Duration::from_secs(6 * 60 * 60);
/// A session that ended before its first message has no conversation, but can be resumed this long.
const MIN_AGE: Duration = Duration::from_secs(24 * 60 * 60);

/// Keeps the launches that the first release left in run folders, and makes its files private.
/// This must run before the hub opens, which removes the folders of agents that have gone.
pub fn import_running(home: &Path) {
    for folder in files::entries(home.join("run")) {
        if let Err(error) = import(home, &folder) {
            tracing::warn!("cannot keep the launch in {}: {error:#}", folder.display());
        }
    }
}

fn import(home: &Path, folder: &Path) -> Result<()> {
    let session: SessionId = files::stem(folder).into();
    // A headless run has none.
    let Ok(mut launch) = Runtime::new(home).launch_of(&session) else {
        return Ok(());
    };
    for file in files::below(folder, 0, "json") {
        fs::set_permissions(file, Permissions::from_mode(0o600))?;
    }
    let launches = Launches::new(home);
    if launches.load(&session)?.is_none() {
        launch.env = without_enclosing_session(launch.env);
        launches.save(&launch)?;
    }
    Ok(())
}

/// Notes each session's conversations as they become known, and prunes from time to time.
pub fn start(home: &Path, hub: &Hub) {
    tokio::spawn(note_conversations(Launches::new(home), hub.clone()));
    tokio::spawn(prune_regularly(Launches::new(home), hub.clone()));
}

async fn note_conversations(launches: Launches, hub: Hub) {
    let note = |session: &Session| {
        if let Some(conversation) = &session.conversation_id
            && let Err(error) = launches.add_conversation(&session.session_id, conversation)
        {
            tracing::warn!("{error:#}");
        }
    };
    let mut announcements = hub.announcements();
    hub.sessions().iter().for_each(note);
    loop {
        match announcements.recv().await {
            Ok(Announcement::SessionChanged(session)) => note(&session),
            Ok(_) => {}
            Err(RecvError::Lagged(_)) => hub.sessions().iter().for_each(note),
            Err(RecvError::Closed) => return,
        }
    }
}

async fn prune_regularly(launches: Launches, hub: Hub) {
    sleep(FIRST_PRUNE).await;
    loop {
        let mut running = hub.sessions();
        running.retain(|session| session.status != Status::Ended);
        let may_go = move |id: &SessionId, saved_at: SystemTime| {
            let is_old = saved_at.elapsed().is_ok_and(|age| age > MIN_AGE);
            is_old && running.iter().all(|session| session.session_id != *id)
        };
        let launches = launches.clone();
        if let Ok(Err(error)) = spawn_blocking(move || launches.prune(may_go)).await {
            tracing::warn!("{error:#}");
        }
        sleep(PRUNE_INTERVAL).await;
    }
}
