//! A quick tunnel of `cloudflared`.
//!
//! Each run of it gets a new address, at which a phone must pair again. So it outlives a restart of the server, and
//! is found again by the process id and the log that it leaves in the data folder.

use std::{
    fs::{self, File},
    io::Read,
    path::Path,
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use process_wrap::tokio::{CommandWrap, ProcessSession};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    process::Command,
    time::{Instant, sleep},
};
use url::Url;

use crate::system::processes::{self, RunningProcess};

const PID_FILE: &str = "tunnel.pid";
const LOG_FILE: &str = "tunnel.log";
/// The address is near the start of the log.
const LOG_BYTES_READ: u64 = 64 << 10;
const START_TIMEOUT: Duration = Duration::from_secs(45);
const POLL: Duration = Duration::from_millis(100);

/// The address of a tunnel to `origin`, which is started unless it runs.
pub async fn open(data_folder: &Path, program: &str, origin: &str) -> Result<Url> {
    let leads_here = |process: RunningProcess| process.argv.iter().any(|word| word == origin);
    if running(data_folder).is_some_and(leads_here)
        && let Some(url) = address_in(&read_log(data_folder))
    {
        return Ok(url);
    }
    end(data_folder);
    let log = File::create(data_folder.join(LOG_FILE))?;
    let mut command = Command::new(program);
    // With a settings file of the user's, it would not make a quick tunnel.
    command.args([
        "tunnel",
        "--config",
        "/dev/null",
        "--no-autoupdate",
        "--url",
        origin,
    ]);
    if origin.starts_with("https:") {
        command.arg("--no-tls-verify");
    }
    command
        .current_dir(data_folder)
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log);
    let spawned = CommandWrap::from(command).wrap(ProcessSession).spawn();
    let mut child = spawned.with_context(|| format!("cannot run {program}"))?;
    let id = child.id().context("cloudflared ended at once")?;
    fs::write(data_folder.join(PID_FILE), id.to_string())?;
    let deadline = Instant::now() + START_TIMEOUT;
    loop {
        let has_ended = child.try_wait()?.is_some();
        let log = read_log(data_folder);
        if let Some(url) = address_in(&log).filter(|_| !has_ended) {
            return Ok(url);
        }
        if has_ended || Instant::now() > deadline {
            end(data_folder);
            let last_words = log.lines().last().unwrap_or("it said nothing");
            bail!("cloudflared made no tunnel: {last_words:.300}");
        }
        sleep(POLL).await;
    }
}

/// Ends the data folder's tunnel, if one runs.
pub fn end(data_folder: &Path) {
    if let Some(leader) = running(data_folder).and_then(|it| Pid::from_raw(it.id)) {
        // After a first SIGTERM it would go on serving its open connections.
        let _ = kill_process_group(leader, Signal::KILL);
    }
    let _ = fs::remove_file(data_folder.join(PID_FILE));
}

/// The id may have gone to another process since it was written.
fn running(data_folder: &Path) -> Option<RunningProcess> {
    let id = fs::read_to_string(data_folder.join(PID_FILE)).ok()?;
    let process = processes::describe(id.parse().ok()?)?;
    let is_here = data_folder.canonicalize().is_ok_and(|it| it == process.cwd);
    (is_here && process.argv.iter().any(|word| word == "tunnel")).then_some(process)
}

fn read_log(data_folder: &Path) -> String {
    let mut start = Vec::new();
    if let Ok(file) = File::open(data_folder.join(LOG_FILE)) {
        let _ = file.take(LOG_BYTES_READ).read_to_end(&mut start);
    }
    String::from_utf8_lossy(&start).into_owned()
}

/// The log also names Cloudflare's own pages, and in an error the address of its API.
fn address_in(log: &str) -> Option<Url> {
    let is_tunnel =
        |word: &&str| word.starts_with("https://") && word.ends_with(".trycloudflare.com");
    log.split_whitespace().find(is_tunnel)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tunnels_own_address_is_read() {
        let start = "INF Thank you for trying Cloudflare Tunnel (https://www.cloudflare.com/website-terms/)\n\
                     INF Requesting new quick Tunnel on trycloudflare.com...\n";
        let failure =
            r#"failed to request quick Tunnel: Post "https://api.trycloudflare.com/tunnel": EOF"#;
        assert_eq!(address_in(&format!("{start}{failure}")), None);
        let found = address_in(&format!(
            "{start}INF |  https://a-b.trycloudflare.com   |\n"
        ));
        assert_eq!(found.unwrap().as_str(), "https://a-b.trycloudflare.com/");
    }
}
