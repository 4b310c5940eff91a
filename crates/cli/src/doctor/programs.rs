//! Checks of tmux and the agents, as this terminal finds them.

use std::{path::Path, process::Stdio};

use beckon_agents::{Agent, Interface, Package};
use beckon_server::system::{find_program, own_env};
use tokio::{process::Command, time::timeout};

use super::{
    CHECK_TIMEOUT,
    Finding::{self, Fine, Problem, Warning},
};

const OLDEST_TMUX: [u32; 2] = [3, 2];

/// What is installed, and at which version.
pub(super) async fn check() -> Vec<Finding> {
    let mut findings = vec![tmux().await];
    let mut has_agent = false;
    for agent in beckon_agents::built_in() {
        let about = agent.about();
        match find_program(&about, &own_env(), Path::new(".")) {
            Ok(program) => {
                has_agent = true;
                findings.extend(installed_agent(&*agent, &program).await);
            }
            Err(_) if about.interface == Interface::Acp => {}
            Err(error) => findings.push(Warning(error.to_string())),
        }
    }
    if !has_agent {
        findings.push(Problem(
            "no agent is installed: install one of those above".into(),
        ));
    }
    findings
}

/// The version that a program prints when it is given this flag.
async fn version(program: &Path, flag: &str) -> Option<String> {
    let mut command = Command::new(program);
    command.arg(flag).stdin(Stdio::null()).kill_on_drop(true);
    let output = timeout(CHECK_TIMEOUT, command.output()).await.ok()?.ok()?;
    version_in(&String::from_utf8_lossy(&output.stdout)).map(str::to_owned)
}

/// The first word that starts with a digit, less a `v` before it and a full stop after it.
fn version_in(output: &str) -> Option<&str> {
    output
        .split([' ', '\n', '-'])
        .map(|word| word.trim_start_matches('v').trim_end_matches('.'))
        .find(|word| word.starts_with(|c: char| c.is_ascii_digit()))
}

async fn tmux() -> Finding {
    let fix = "install tmux 3.2 or newer, with `apt install tmux` or `brew install tmux`";
    let Some(version) = version(Path::new("tmux"), "-V").await else {
        return Problem(format!("tmux is not on PATH: {fix}"));
    };
    let numbers = version
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|part| part.parse::<u32>().ok());
    if numbers.lt(OLDEST_TMUX) {
        Problem(format!("tmux {version} is too old: {fix}"))
    } else {
        Fine(format!("tmux {version}"))
    }
}

async fn installed_agent(agent: &dyn Agent, program: &Path) -> Vec<Finding> {
    let about = agent.about();
    let label = about.label;
    let Some(Package {
        name: package,
        tested_version: tested,
    }) = about.package
    else {
        return Vec::new();
    };
    let fix = format!("`npm install -g {package}@{tested}`");
    let mut findings = vec![match version(program, "--version").await {
        Some(version) if version == tested => Fine(format!("{label} {version}")),
        Some(version) => Warning(format!(
            "{label} is {version}, and {tested} was tested: if a prompt is misread, {fix}"
        )),
        None => Warning(format!(
            "{label} does not say its version: reinstall it with {fix}"
        )),
    }];
    for warning in agent.diagnose(program, &own_env()).await {
        findings.push(Warning(format!("{label}: {warning}")));
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_however_its_program_words_it() {
        for (output, version) in [
            ("tmux next-3.6\n", Some("3.6")),
            ("2.1.358 (Claude Code)\n", Some("2.1.358")),
            ("codex-cli 0.177.3\n", Some("0.177.3")),
            ("opencode v2.2.5\n", Some("2.2.5")),
            ("GitHub Copilot CLI 1.0.102.\n", Some("1.0.102")),
            ("very broken\n", None),
        ] {
            assert_eq!(version_in(output), version);
        }
    }
}
