//! Real `nats-server` processes.

use std::{fs, path::Path, process::Stdio};

use tokio::process::{Child, Command};

use crate::until;

/// Starts a server from a settings file that it writes, and waits until it takes clients. `command` runs a program.
pub async fn start(
    command: impl Fn(&Path) -> std::process::Command,
    file: &Path,
    settings: &str,
) -> Child {
    let program = which::which_in(
        "nats-server",
        Some("/usr/sbin:/usr/bin:/usr/local/bin"),
        "/",
    );
    let log = file.with_extension("log");
    fs::write(file, format!("log_file: {log:?}\n{settings}")).unwrap();
    let mut server = Command::from(command(
        &program.expect("nats-server is missing: use scripts/test"),
    ));
    server
        .arg("-c")
        .arg(file)
        .stdout(Stdio::null())
        .kill_on_drop(true);
    let server = server.spawn().unwrap();
    until("NATS is ready", || {
        fs::read_to_string(&log).is_ok_and(|it| it.contains("Server is ready"))
    })
    .await;
    server
}
