//! Ending the server's process, which is found by its lock on the data folder.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail};
use beckon_server::home;
use rustix::process::{Pid, Signal, kill_process};
use tokio::time::{Instant, sleep};

const STOP_TIMEOUT: Duration = Duration::from_secs(10);

/// Ends the server, if one runs, and waits until it has gone. It loses nothing by being killed.
pub async fn end_server(home: &Path) -> Result<()> {
    let Some(id) = home::server_process(home) else {
        return Ok(());
    };
    let process = Pid::from_raw(id).context("server.pid holds no process id")?;
    for signal in [Signal::TERM, Signal::KILL] {
        match kill_process(process, signal) {
            Ok(()) | Err(rustix::io::Errno::SRCH) => {}
            Err(error) => bail!("cannot stop the server (process {id}): {error}"),
        }
        let began = Instant::now();
        while began.elapsed() < STOP_TIMEOUT {
            if home::server_process(home) != Some(id) {
                return Ok(());
            }
            sleep(Duration::from_millis(20)).await;
        }
    }
    bail!("the server (process {id}) does not stop")
}
