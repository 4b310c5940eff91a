//! Checks of what the server needs from this machine.

use std::{os::unix::fs::PermissionsExt, path::Path};

use anyhow::anyhow;
use beckon_server::{
    awake,
    config::Config,
    store::{self, Db},
    system::shell::LoginEnv,
};
use tokio::time::timeout;

use super::{
    CHECK_TIMEOUT,
    Finding::{self, Fine, Problem, Warning},
};
use crate::service::{LINGER_ADVICE, Service};

/// The longest path that a Unix socket takes on macOS, less Beckon's own part of it.
const MAX_HOME_BYTES: usize = 104 - "/run/0123456789abcdef/hook.sock".len() - 1;

/// Whether the data folder and its database can be used.
pub(super) fn data_folder(home: &Path) -> Finding {
    let name = home.display();
    if home.as_os_str().len() > MAX_HOME_BYTES {
        return Problem(format!(
            "the data folder {name} is too deep for a socket: \
             set BECKON_HOME to at most {MAX_HOME_BYTES} bytes"
        ));
    }
    let Ok(folder) = home.metadata() else {
        return Fine(format!(
            "the data folder {name} will be made at the next start"
        ));
    };
    let database = home.join(store::FILE_NAME);
    let is_emptied = database.metadata().is_ok_and(|file| file.len() == 0);
    let is_writable = tempfile::tempfile_in(home).map_err(anyhow::Error::from);
    match is_writable.and_then(|_| Db::check(home)) {
        Err(error) => Problem(format!(
            "the data folder {name} cannot be used: {error:#}. Fix that, or set BECKON_HOME"
        )),
        Ok(()) if is_emptied => Warning(format!(
            "{} is empty: restore it from a backup, or start afresh and run `beckon pair`",
            database.display()
        )),
        Ok(()) if folder.permissions().mode() & 0o077 != 0 => {
            Warning(format!("others can read {name}: run `chmod 700` on it"))
        }
        Ok(()) => Fine(format!("data folder {name}")),
    }
}

/// Whether sessions started from the app get the login shell's environment.
pub(super) fn login_shell(config: &Config, login: &LoginEnv) -> Option<Finding> {
    if config.login_shell_limit().is_zero() {
        return None;
    }
    Some(match &login.problem {
        Some(problem) => Warning(problem.clone()),
        None => Fine("sessions started from the app get your login shell's environment".into()),
    })
}

/// Whether the machine can be held awake.
pub(super) async fn sleep(config: &Config) -> Option<Finding> {
    if !config.keep_awake {
        return None;
    }
    let checked = timeout(CHECK_TIMEOUT, awake::check()).await;
    Some(
        match checked.unwrap_or_else(|_| Err(anyhow!("the system did not answer"))) {
            Ok(()) => Fine("the machine stays awake while a turn runs or a prompt waits".into()),
            Err(error) => Warning(format!(
                "the machine may sleep while a prompt waits ({error:#}): \
                 if it never sleeps, set keep_awake = false"
            )),
        },
    )
}

/// Whether an installed service will go on running.
pub(super) fn service(home: &Path) -> Vec<Finding> {
    let Some(service) = Service::of(home) else {
        return Vec::new();
    };
    let mut findings = vec![match service.missing_program() {
        Some(program) => Problem(format!(
            "the service runs {program}, which has gone: run `beckon restart`"
        )),
        None => Fine(format!("service {}", service.file.display())),
    }];
    if service.stops_at_logout() {
        findings.push(Warning(LINGER_ADVICE.into()));
    }
    findings
}
