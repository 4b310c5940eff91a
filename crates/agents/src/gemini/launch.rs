//! The command line of a session: the user's own, with what Beckon was asked for put in.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::args::ASK;
use super::{
    args::{self, Args},
    settings::{self, Settings},
    store,
};
use crate::{
    Env, Launch, LaunchPlan, ProcessSpec,
    support::{files, proxy_env},
};

/// Writes the session's files, and says what to run.
pub fn plan(launch: &Launch) -> Result<LaunchPlan> {
    let mut args = args::of_launch(launch);
    if launch.mode.as_deref() == Some(ASK) {
        if let Some(why) = why_ask_cannot_hold(launch, settings::system_folder()) {
            bail!("Ask mode cannot be enforced: {why}. Start the session in Plan mode instead");
        }
        let policy = launch.dir.join("read-only.toml");
        std::fs::write(&policy, include_str!("read-only.toml"))?;
        let policy = policy.to_str().context("the data folder is not UTF-8")?;
        args.add("--admin-policy", policy);
    }
    let mut env = Env::new();
    if let Some(gateway) = &launch.gateway {
        env.insert("GOOGLE_GEMINI_BASE_URL".into(), gateway.clone());
    }
    if let Some(proxy) = &launch.proxy {
        let script = proxy_env::script(&launch.dir, proxy, launch.env.get("BASH_ENV"))?;
        env.insert("BASH_ENV".into(), script);
    }
    let mut argv = Vec::new();
    if let Some(folder) = store::resumed_worktree(launch) {
        // Gemini CLI looks for a conversation only among those of the folder that it starts in.
        argv.extend(["/bin/sh", "-c", r#"cd "$0" && exec "$@""#].map(String::from));
        argv.push(folder.display().to_string());
    }
    argv.push(launch.program.display().to_string());
    argv.extend(args.into_words());
    Ok(LaunchPlan {
        main: ProcessSpec { argv, env },
        sidecar: None,
    })
}

/// Whether the session was started in Ask mode, and Gemini CLI obeys the policy behind it.
pub fn is_read_only(launch: &Launch) -> bool {
    launch.mode.as_deref() == Some(ASK)
        && why_ask_cannot_hold(launch, settings::system_folder()).is_none()
}

/// What would make Gemini CLI run without the policy that it is given.
pub fn why_ask_cannot_hold(launch: &Launch, system_folder: &Path) -> Option<String> {
    let policies = system_folder.join("policies");
    if !files::below(&policies, 0, "toml").is_empty() {
        let policies = policies.display();
        Some(format!(
            "Gemini CLI ignores Beckon's policy while {policies} holds system policies"
        ))
    } else if is_sandboxed(launch) {
        Some("Gemini CLI's sandbox may hide Beckon's policy from it".into())
    } else if launch.dir.to_string_lossy().contains(',') {
        Some("Gemini CLI cannot read a policy from a data folder with a comma in its path".into())
    } else {
        None
    }
}

fn is_sandboxed(launch: &Launch) -> bool {
    let args = Args::parse(&launch.args);
    let variable = launch.env.get("GEMINI_SANDBOX").filter(|it| !it.is_empty());
    match variable.map(String::as_str).or(args.value(args::SANDBOX)) {
        Some(value) => !matches!(value, "0" | "false"),
        None if args.value(&["--no-sandbox"]).is_some() => false,
        None => Settings::load(&launch.env, &launch.cwd).has_sandbox(),
    }
}
