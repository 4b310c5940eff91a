//! Keeps each session's git branch up to date, and finds its project.
//!
//! A branch changes when a command runs, so it is read when a session's status or folder changes, and never polled.

use std::{collections::HashMap, path::Path};

use beckon_web::ws_types::{Session, Status};
use tokio::{sync::broadcast::error::RecvError, task::spawn_blocking};

use crate::repository::Checkout;
use crate::{
    actions::Surroundings,
    hub::{Announcement, Hub},
    repository::Repository,
};

/// Starts following a hub.
pub fn start(hub: &Hub) {
    let hub = hub.clone();
    let mut announcements = hub.announcements();
    tokio::spawn(async move {
        let mut last_read = HashMap::new();
        loop {
            let session = match announcements.recv().await {
                Ok(Announcement::SessionChanged(session)) => session,
                Ok(_) | Err(RecvError::Lagged(_)) => continue,
                Err(RecvError::Closed) => return,
            };
            let id = session.session_id.clone();
            let occasion = (session.status, session.cwd.clone());
            if session.status == Status::Ended {
                last_read.remove(&id);
            } else if last_read.insert(id, occasion.clone()) != Some(occasion) {
                refresh(&hub, &session).await;
            }
        }
    });
}

async fn refresh(hub: &Hub, session: &Session) {
    let folder = session.cwd.clone();
    let look = move || {
        (
            read(folder.as_ref()),
            Surroundings::of(folder.as_ref()).project,
        )
    };
    if let Ok((checkout, project)) = spawn_blocking(look).await {
        let project = project.display().to_string();
        hub.set_checkout(&session.session_id, checkout.unwrap_or_default(), project);
    }
}

fn read(folder: &Path) -> Option<Checkout> {
    let repository = Repository::around(folder)?;
    Some(Checkout {
        branch: repository.branch(),
        is_worktree: repository.is_worktree(),
    })
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_branch_a_worktree_and_a_detached_head_are_told_apart() {
        let root = tempfile::tempdir().unwrap();
        let main = root.path().join("main");
        std::fs::create_dir_all(main.join("sub")).unwrap();
        let git = |line: &str| {
            let mut command = Command::new("git");
            command.current_dir(&main).env("HOME", root.path());
            command.args(["-c", "user.name=A", "-c", "user.email=a@example.com"]);
            assert!(command.args(line.split(' ')).status().unwrap().success());
        };
        git("init -q -b fix/login");
        git("commit -q --allow-empty -m first");
        git("worktree add -q -b apart ../apart");
        let checkout = |branch: &str, is_worktree| Checkout {
            branch: Some(branch.into()),
            is_worktree,
        };
        assert_eq!(read(&main.join("sub")), Some(checkout("fix/login", false)));
        assert_eq!(
            read(&root.path().join("apart")),
            Some(checkout("apart", true))
        );
        git("checkout -q --detach");
        assert!(
            read(&main)
                .unwrap()
                .branch
                .unwrap()
                .starts_with("detached at ")
        );
    }
}
