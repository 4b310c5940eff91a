//! `doctor`: what is missing, and how to fix it.

use std::{
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{ExitCode, Stdio},
    time::Duration,
};

use Finding::*;
use anyhow::Result;
use beckon_agents::{AGENTS, Agent};
use beckon_client::Client;
use beckon_server::{
    config::Config,
    store::Db,
    system::{find_program, own_env},
};
use beckon_web::ws_types::access::GetServer;
use tokio::time::timeout;

use crate::output;

/// The longest path that a Unix socket takes on macOS, less Beckon's own part of it.
const MAX_HOME_BYTES: usize = 104 - "/run/0123456789abcdef/hook.sock".len() - 1;
const PATIENCE: Duration = Duration::from_secs(30);

enum Finding {
    Fine(String),
    Warning(String),
    Problem(String),
}

pub async fn run(home: &Path) -> Result<ExitCode> {
    let mut findings = vec![tmux().await];
    for agent in AGENTS {
        findings.extend(agent_findings(*agent).await);
    }
    if AGENTS
        .iter()
        .all(|agent| find_program(&agent.about(), &own_env(), Path::new(".")).is_err())
    {
        findings.push(Problem(
            "no agent is installed: install one of those above".into(),
        ));
    }
    findings.push(data_folder(home));
    findings.push(match Config::load(home) {
        Ok(_) => address(home).await,
        Err(error) => Problem(format!("{error:#}")),
    });
    for finding in &findings {
        output::line(match finding {
            Fine(text) => format!("ok       {text}"),
            Warning(text) => format!("warning  {text}"),
            Problem(text) => format!("problem  {text}"),
        })?;
    }
    Ok(
        if findings.iter().any(|finding| matches!(finding, Problem(_))) {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        },
    )
}

/// The first word of the program's output that starts with a digit.
async fn version(program: &Path, flag: &str) -> Option<String> {
    let output = tokio::process::Command::new(program)
        .arg(flag)
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output();
    let text =
        String::from_utf8_lossy(&timeout(PATIENCE, output).await.ok()?.ok()?.stdout).into_owned();
    Some(
        text.split([' ', '\n', '-'])
            .find(|word| word.starts_with(|c: char| c.is_ascii_digit()))?
            .to_owned(),
    )
}

async fn tmux() -> Finding {
    let fix = "install tmux 3.2 or newer, with `apt install tmux` or `brew install tmux`";
    let Some(version) = version(Path::new("tmux"), "-V").await else {
        return Problem(format!("tmux is not on PATH: {fix}"));
    };
    let numbers: Vec<u32> = version
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|part| part.parse().ok())
        .collect();
    if numbers < vec![3, 2] {
        Problem(format!("tmux {version} is too old: {fix}"))
    } else {
        Fine(format!("tmux {version}"))
    }
}

async fn agent_findings(agent: &dyn Agent) -> Vec<Finding> {
    let (about, env) = (agent.about(), own_env());
    let program = match find_program(&about, &env, Path::new(".")) {
        Ok(program) => program,
        Err(error) => return vec![Warning(error.to_string())],
    };
    let (label, tested) = (about.label, about.tested_version);
    let fix = format!("`npm install -g {}@{tested}`", about.npm_package);
    let first = match version(&program, "--version").await {
        Some(version) if version == tested => Fine(format!("{label} {version}")),
        Some(version) => Warning(format!(
            "{label} is {version}, and {tested} was tested: if a prompt is misread, {fix}"
        )),
        None => Warning(format!(
            "{label} does not say its version: reinstall it with {fix}"
        )),
    };
    let more = agent
        .diagnose(&program, &env)
        .await
        .into_iter()
        .map(|warning| Warning(format!("{label}: {warning}")));
    [first].into_iter().chain(more).collect()
}

fn data_folder(home: &Path) -> Finding {
    let name = home.display();
    if home.as_os_str().len() > MAX_HOME_BYTES {
        return Problem(format!(
            "the data folder {name} is too deep for a socket: set BECKON_HOME to at most {MAX_HOME_BYTES} bytes"
        ));
    }
    let Ok(folder) = home.metadata() else {
        return Fine(format!(
            "the data folder {name} will be made at the first start"
        ));
    };
    match tempfile::tempfile_in(home)
        .map_err(Into::into)
        .and_then(|_| Db::check(home))
    {
        Err(error) => Problem(format!(
            "the data folder {name} cannot be used: {error:#}. Fix that, or set BECKON_HOME"
        )),
        Ok(()) if folder.permissions().mode() & 0o077 != 0 => {
            Warning(format!("others can read {name}: run `chmod 700` on it"))
        }
        Ok(()) => Fine(format!("data folder {name}")),
    }
}

async fn address(home: &Path) -> Finding {
    let Ok(server) = Client::local(home).call(&GetServer {}).await else {
        return Warning(
            "the server is not running: run `beckon serve`, or `beckon service install`".into(),
        );
    };
    let url = server.public_url;
    let reach = async {
        let client = Client::remote(&url, "")?;
        anyhow::Ok(
            timeout(
                PATIENCE,
                client.send(client.request(Default::default(), "health")),
            )
            .await??,
        )
    };
    let is_local = ["://127.", "://localhost", "://[::1]"]
        .iter()
        .any(|host| url.contains(host));
    match reach.await {
        Err(error) => Problem(format!(
            "{url} does not reach Beckon ({error:#}): check the proxy in front, or public_url"
        )),
        Ok(_) if is_local => Fine(format!(
            "{url} is reachable from this machine only: for a phone, set public_url"
        )),
        Ok(_) if url.starts_with("http:") => Warning(format!(
            "{url} is plain HTTP, so it is not private and has no notifications: use HTTPS"
        )),
        Ok(_) => Fine(format!("public address {url}")),
    }
}
