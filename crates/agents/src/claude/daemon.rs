//! Claude's own daemon, which takes a session over when its user opens the list of agents.
//!
//! The daemon starts below whichever session needs it first, and then runs every session's jobs. Ending a session
//! spares it, and asks it to stop that session's jobs.

use std::process::Stdio;

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::Value;

use super::{
    sources::Memo,
    status::{self, Status},
};
use crate::Launch;

/// Whether these are the arguments of the daemon, or of the terminal that it keeps for a job.
pub fn is_daemon(argv: &[String]) -> bool {
    let Some(program) = argv.iter().take(2).rposition(|it| it.contains("claude")) else {
        return false;
    };
    match &argv[program + 1..] {
        [command, verb, ..] if command == "daemon" => verb == "run",
        words => words.iter().take(2).any(|word| word == "--bg-pty-host"),
    }
}

/// Stops the job that the session has become, and the spare one that was started for it.
pub async fn stop_jobs(launch: &Launch, memo: Option<&Value>) {
    let memo = memo.and_then(|memo| Memo::deserialize(memo).ok());
    let memo = memo.unwrap_or_default();
    let statuses = status::all(&launch.env);
    let own = statuses.iter().find(|status| Some(status.pid) == memo.pid);
    let job = own.and_then(|own| own.parked_job_id.clone()).or(memo.job);
    let spares = statuses
        .iter()
        .filter(|status| is_spare_of(launch, status))
        .filter_map(|status| status.job_id.clone());
    let jobs = job.into_iter().chain(spares);
    join_all(jobs.map(|job| stop(launch, job))).await;
}

fn is_spare_of(launch: &Launch, status: &Status) -> bool {
    let names_folder = |word: &String| std::path::Path::new(word).starts_with(&launch.dir);
    status.spare
        && status
            .process()
            .is_some_and(|it| it.argv.iter().any(names_folder))
}

async fn stop(launch: &Launch, job: String) {
    let output = tokio::process::Command::new(&launch.program)
        .args(["stop", &job])
        .env_clear()
        .envs(&launch.env)
        .env_remove(crate::SESSION_VARIABLE)
        .current_dir("/")
        .stdin(Stdio::null())
        .output()
        .await;
    match output {
        Ok(output) if output.status.success() => tracing::info!("stopped Claude's job {job}"),
        Ok(output) => tracing::warn!("`claude stop {job}` failed: {}", output.status),
        Err(error) => tracing::warn!("cannot run `claude stop {job}`: {error}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_daemon_and_its_terminals_are_shared() {
        let is_shared = |line: &str| is_daemon(&shlex::split(line).unwrap());
        assert!(is_shared(
            "/opt/claude-code/bin/claude.exe daemon run --origin transient"
        ));
        assert!(is_shared(
            "'claude bg-pty-host' --bg-pty-host /tmp/a.sock 200 50"
        ));
        assert!(!is_shared("claude --settings s.json 'daemon run'"));
        assert!(!is_shared("ipfs daemon run"));
    }
}
