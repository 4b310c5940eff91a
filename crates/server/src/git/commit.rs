//! Committing chosen files, and pushing.

use std::{
    collections::HashSet,
    io::Write,
    path::{Component, Path},
};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::UsersGit;

const PATHS_FROM_INPUT: [&str; 2] = ["--pathspec-from-file=-", "--pathspec-file-nul"];

/// What git and ssh say when they would have asked for a password or a host key.
const NEEDS_CREDENTIALS: [&str; 4] = [
    "terminal prompts disabled",
    "Authentication failed",
    "Permission denied",
    "Host key verification failed",
];

/// Paths as git takes them on its input, with no character special.
fn pathspecs<'a>(paths: impl IntoIterator<Item = &'a String>) -> Vec<u8> {
    let specs = paths.into_iter().map(|path| format!(":(literal){path}\0"));
    specs.collect::<String>().into_bytes()
}

/// Commits these files as they are now. All else in the index stays as it is, as do these if it fails.
pub async fn commit(git: &UsersGit, paths: &[String], message: &str) -> Result<String> {
    ensure!(!paths.is_empty(), "choose at least one file");
    ensure!(!message.trim().is_empty(), "a commit needs a message");
    for path in paths {
        let mut parts = Path::new(path).components();
        let is_plain = parts.all(|part| matches!(part, Component::Normal(_)));
        ensure!(
            is_plain && !path.is_empty() && !path.contains('\0'),
            "{path:?} is not a path within the session's folder"
        );
    }
    let mut message_file = tempfile::NamedTempFile::new()?;
    message_file.write_all(message.as_bytes())?;
    let from_file = format!("--file={}", message_file.path().display());

    // `commit --only` takes no file that the index lacks.
    let list_untracked = ["ls-files", "-z", "--others", "--exclude-standard"];
    let untracked = git.run(&list_untracked).await?.stdout;
    let untracked: HashSet<_> = untracked.split('\0').collect();
    let new = pathspecs(paths.iter().filter(|it| untracked.contains(it.as_str())));
    if !new.is_empty() {
        let add = [&["add", "--intent-to-add"][..], &PATHS_FROM_INPUT].concat();
        git.run_with_input(&add, &new).await?;
    }
    let commit = [&["commit", "--only", &from_file][..], &PATHS_FROM_INPUT].concat();
    let committed = git.run_with_input(&commit, &pathspecs(paths)).await;
    if committed.is_err() && !new.is_empty() {
        let forget = [&["rm", "--cached", "--quiet"][..], &PATHS_FROM_INPUT].concat();
        if let Err(error) = git.run_with_input(&forget, &new).await {
            tracing::warn!("cannot take new files out of the index again: {error:#}");
        }
    }
    Ok(committed?.shown)
}

/// Pushes the branch that is checked out.
pub async fn push(git: &UsersGit) -> Result<String> {
    let has_upstream = git.run(&["rev-parse", "@{upstream}"]).await.is_ok();
    let pushed = if has_upstream {
        git.run(&["push"]).await
    } else {
        let remote = first_remote(git).await?;
        git.run(&["push", "--set-upstream", "--", &remote, "HEAD"])
            .await
    };
    pushed.map(|printed| printed.shown).map_err(|error| {
        let said = error.to_string();
        if !NEEDS_CREDENTIALS.iter().any(|words| said.contains(words)) {
            return error;
        }
        anyhow!(
            "{said}\n\nBeckon cannot answer a question for credentials. Push from a terminal, or set up \
             a credential helper or an SSH agent."
        )
    })
}

/// The remote for a branch that has never been pushed.
async fn first_remote(git: &UsersGit) -> Result<String> {
    if let Ok(mut chosen) = git.lines(&["config", "remote.pushDefault"]).await {
        return chosen.pop().context("remote.pushDefault is empty");
    }
    match &git.lines(&["remote"]).await?[..] {
        [] => bail!("this repository has no remote: add one with `git remote add`"),
        [only] => Ok(only.clone()),
        _ => Ok("origin".into()),
    }
}
