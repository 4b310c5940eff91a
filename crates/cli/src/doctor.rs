//! `doctor`: what is missing, and how to fix it.

mod machine;
mod programs;
mod report;
mod server;

use std::{
    fmt,
    io::{self, IsTerminal},
    path::Path,
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use beckon_server::{
    config::Config,
    system::{own_env, shell::LoginShell},
};

use crate::{args::Doctor, output};

/// How long any one check may take.
const CHECK_TIMEOUT: Duration = Duration::from_secs(30);

/// The result of one check. A warning or a problem names its fix.
enum Finding {
    Fine(String),
    Warning(String),
    Problem(String),
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Fine(text) => write!(out, "ok       {text}"),
            Self::Warning(text) => write!(out, "warning  {text}"),
            Self::Problem(text) => write!(out, "problem  {text}"),
        }
    }
}

/// Prints the findings, and fails if one is a problem. With `--report`, writes a report instead.
pub async fn run(home: &Path, args: Doctor) -> Result<ExitCode> {
    let loaded = Config::load(home);
    let config = loaded.as_ref().cloned().unwrap_or_default();
    let shell = LoginShell::new(own_env(), config.login_shell_limit());
    let login = shell.current().await;

    let mut findings = programs::check().await;
    findings.push(machine::data_folder(home));
    findings.extend(loaded.err().map(|it| Finding::Problem(format!("{it:#}"))));
    findings.extend(machine::login_shell(&config, &login));
    findings.extend(machine::sleep(&config).await);
    findings.extend(machine::service(home));
    findings.extend(server::check(home).await);

    let Some(destination) = args.report else {
        for finding in &findings {
            output::line(finding)?;
        }
        let has_problem = findings.iter().any(|it| matches!(it, Finding::Problem(_)));
        return Ok(u8::from(has_problem).into());
    };
    let report = report::compose(home, &findings, &login.env).await;
    match destination {
        Some(file) => report::save(&file, &report)?,
        None if io::stdout().is_terminal() => report::save("beckon-report.txt".as_ref(), &report)?,
        None => output::line(report)?,
    }
    Ok(ExitCode::SUCCESS)
}
