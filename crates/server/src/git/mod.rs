//! What Beckon does with the user's own git, hooks and identity: commits, pushes and worktrees.

mod commit;
mod run;
#[cfg(test)]
mod tests;
pub mod worktrees;

use anyhow::{Result, bail};
use beckon_web::{
    state::text::agent_and_title,
    ws_types::{
        SessionId, Status,
        git::{Commit, GitOutput, PreviewRemoveWorktree, Push, RemoveWorktree, WorktreeRemoval},
    },
};

pub use self::run::UsersGit;
use crate::{
    api::Api,
    caller::{Caller, Right},
    content::folder_of,
    hub::Hub,
    launches::Launches,
    system::shell::LoginShell,
};

/// What the calls that run git work with.
#[derive(Clone)]
pub struct GitService {
    pub hub: Hub,
    pub launches: Launches,
    pub shell: LoginShell,
}

/// The calls that run git.
pub fn routes() -> Api<GitService> {
    Api::new()
        .call(Right::Full, commit)
        .call(Right::Full, push)
        .call(Right::Full, preview_remove)
        .call(Right::Full, remove)
}

impl GitService {
    /// Git in a session's folder, with the environment that the session was started in.
    async fn git_of(&self, id: &SessionId) -> Result<UsersGit> {
        let folder = folder_of(&self.hub, id)?;
        let env = match self.launches.load(id)? {
            Some(launch) => launch.env,
            None => self.shell.recent().await,
        };
        Ok(UsersGit { folder, env })
    }
}

async fn commit(service: GitService, _: Caller, call: Commit) -> Result<GitOutput> {
    let git = service.git_of(&call.session_id).await?;
    let output = commit::commit(&git, &call.paths, &call.message).await?;
    Ok(GitOutput { output })
}

async fn push(service: GitService, _: Caller, call: Push) -> Result<GitOutput> {
    let git = service.git_of(&call.session_id).await?;
    let output = commit::push(&git).await?;
    Ok(GitOutput { output })
}

async fn preview_remove(
    service: GitService,
    _: Caller,
    call: PreviewRemoveWorktree,
) -> Result<WorktreeRemoval> {
    worktrees::preview_removal(&service.git_of(&call.session_id).await?).await
}

async fn remove(service: GitService, _: Caller, call: RemoveWorktree) -> Result<()> {
    let git = service.git_of(&call.session_id).await?;
    let top = worktrees::around(&git.folder)?.top;
    for session in service.hub.sessions() {
        if session.status != Status::Ended && std::path::Path::new(&session.cwd).starts_with(&top) {
            let name = agent_and_title(&session);
            bail!("{name} is still running in this worktree: end it first");
        }
    }
    worktrees::remove(&git, &call.plan_id).await
}
