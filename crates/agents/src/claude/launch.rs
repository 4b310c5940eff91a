//! The command line that starts a session.

use anyhow::{Result, bail};

use super::{
    ASK,
    args::Args,
    hook,
    settings::{self, Settings},
};
use crate::{
    Env, Launch, LaunchPlan, ProcessSpec,
    support::{proxy_env, read_only},
};

/// Installs the hooks in the session's folder, and says what to run.
pub fn plan(launch: &Launch) -> Result<LaunchPlan> {
    let asks = launch.mode.as_deref() == Some(ASK);
    if asks && let Some(blocker) = hooks_blocker(launch) {
        bail!("{}", ask_refusal(&blocker));
    }
    let mut args = Args::parse(&launch.args);
    let settings = hook::install(launch, Settings::from_flag(&args, &launch.cwd)?)?;
    args.remove("--settings");
    read_only::set(&launch.dir, asks)?;

    let mode = if asks {
        Some("manual")
    } else {
        launch.mode.as_deref()
    };
    let mut argv = launch.command_line(&[
        ("--settings", settings.to_str()),
        ("--permission-mode", mode),
        ("--model", launch.model.as_deref()),
        ("--resume", launch.resume.as_deref()),
    ]);
    if launch.resume.is_some() {
        args.keep_settings_only();
    }
    // The mode that was in force outranks the one that the conversation first started in.
    if launch.resume.is_some() && mode.is_some() {
        args.remove("--permission-mode");
        if args.has("--dangerously-skip-permissions") {
            args.remove("--dangerously-skip-permissions");
            argv.push("--allow-dangerously-skip-permissions".into());
        }
    }
    argv.extend(args.into_words());
    Ok(LaunchPlan {
        main: ProcessSpec {
            argv,
            env: added_env(launch)?,
        },
        sidecar: None,
    })
}

/// What keeps this session's hooks from running, as the settings now stand.
pub fn hooks_blocker(launch: &Launch) -> Option<String> {
    let args = Args::parse(&launch.args);
    settings::hooks_blocker(&args, &launch.env, Some(&launch.cwd))
}

/// Why Ask mode cannot be had, and what to do.
pub fn ask_refusal(blocker: &str) -> String {
    format!(
        "Ask mode needs Claude Code's hooks, which are off ({blocker}): turn them on, or use Plan mode"
    )
}

fn added_env(launch: &Launch) -> Result<Env> {
    let mut env = Env::new();
    if let Some(url) = &launch.gateway {
        env.insert("ANTHROPIC_BASE_URL".into(), url.clone());
    }
    if let Some(proxy) = &launch.proxy {
        let script = proxy_env::script(&launch.dir, proxy, launch.env.get("CLAUDE_ENV_FILE"))?;
        env.insert("CLAUDE_ENV_FILE".into(), script);
    }
    Ok(env)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::Replay;

    #[test]
    fn a_resume_starts_in_the_mode_that_was_in_force() {
        let mut replay = Replay::new("claude");
        let words = "--permission-mode auto --dangerously-skip-permissions --verbose hello";
        replay.launch.args = shlex::split(words).unwrap();
        replay.launch.mode = Some(ASK.into());
        replay.launch.resume = Some("id".into());
        assert_eq!(
            plan(&replay.launch).unwrap().main.argv[3..].join(" "),
            "--permission-mode manual --resume id --allow-dangerously-skip-permissions --verbose"
        );
        assert!(read_only::is_on(&replay.launch.dir));
    }
}
