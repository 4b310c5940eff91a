//! The processes of a session: an app-server and a terminal UI that joins it, or else Codex by itself.

use anyhow::{Result, ensure};

use super::{SOCKET, args::Arguments, ask, config::Config, home, rollout};
use crate::{Env, Launch, LaunchPlan, ProcessSpec, Ready, Sidecar, support::read_only};

/// Without this, the server sends the name of its first client with every request to the model, and that is Beckon.
const ORIGINATOR: (&str, &str) = ("CODEX_INTERNAL_ORIGINATOR_OVERRIDE", "codex-tui");

/// Says what to run, and turns Ask mode's hook on if the session starts in it.
pub async fn plan(launch: &Launch) -> Result<LaunchPlan> {
    ensure!(
        launch.proxy.is_none(),
        "Codex's network requests cannot be held: its sandbox keeps commands from reaching Beckon's proxy"
    );
    let starts_in_ask = launch.mode.as_deref() == Some("ask");
    if let Some(flag) = arguments(launch).needs_pane() {
        ensure!(
            !starts_in_ask,
            "Ask mode needs Codex's app-server, which cannot carry {flag}"
        );
        tracing::info!("Codex's app-server cannot carry {flag}, so the pane is read");
        return Ok(LaunchPlan {
            main: standalone(launch),
            sidecar: None,
        });
    }
    let hook = match ask::settings(launch).await {
        Ok(settings) => settings,
        Err(error) if starts_in_ask => return Err(error.context("Codex cannot start in Ask mode")),
        Err(error) => {
            tracing::info!("Codex gets no Ask mode: {error:#}");
            Vec::new()
        }
    };
    read_only::set(&launch.dir, starts_in_ask)?;
    Ok(with_server(launch, hook))
}

/// Beckon's own flags. None takes the place of one that the user gave.
fn own_flags(launch: &Launch) -> Vec<String> {
    let given = Arguments::read(&launch.args);
    let mut flags = Vec::new();
    if let Some(url) = &launch.gateway {
        flags.push(format!("--config=openai_base_url={url:?}"));
    }
    if let Some(model) = &launch.model
        && !given.has("--model")
    {
        flags.push(format!("--model={model}"));
    }
    // The worktree was made by the first start, and the conversation goes on in it.
    if let Some(id) = &launch.resume
        && given.has("--worktree")
        && !given.has("--cd")
        && let Some(folder) = rollout::folder_of(&home(&launch.env), id)
    {
        flags.push(format!("--cd={folder}"));
    }
    flags
}

fn arguments(launch: &Launch) -> Arguments {
    let arguments = Arguments::read(&[own_flags(launch), launch.args.clone()].concat());
    match &launch.resume {
        Some(id) => arguments.resuming(id),
        None => arguments,
    }
}

fn process(launch: &Launch, args: Vec<String>) -> ProcessSpec {
    ProcessSpec {
        argv: [launch.command_line(&[]), args].concat(),
        env: Env::new(),
    }
}

/// Codex by itself, with the user's words as they were typed. It keeps clear of the shared daemon, whose work would
/// outlive the session.
fn standalone(launch: &Launch) -> ProcessSpec {
    let arguments = arguments(launch);
    let mut args = Vec::new();
    if !arguments.runs_elsewhere() && !arguments.has("--no-daemon") {
        args.push("--no-daemon".to_owned());
    }
    if launch.resume.is_some() {
        args.extend(arguments.words());
    } else {
        args.extend(own_flags(launch));
        args.extend(launch.args.iter().cloned());
    }
    process(launch, args)
}

fn with_server(launch: &Launch, hook: Vec<String>) -> LaunchPlan {
    let socket = launch.dir.join(SOCKET);
    let address = format!("unix://{}", socket.display());
    let mut arguments = arguments(launch);
    if !arguments.has("--cd") {
        arguments.add("--cd", Some(launch.cwd.display().to_string()));
    }
    let listen = vec!["app-server".to_owned(), format!("--listen={address}")];
    let mut server = process(launch, [listen, hook, arguments.for_server()].concat());
    server.argv.extend(inherited_trust(launch, &arguments));
    let (variable, name) = ORIGINATOR;
    if !launch.env.contains_key(variable) {
        server.env.insert(variable.into(), name.into());
    }
    LaunchPlan {
        main: process(launch, arguments.for_terminal(&address)),
        sidecar: Some(Sidecar {
            process: server,
            ready: Ready::Makes(socket),
            fallback: Some(standalone(launch)),
        }),
    }
}

/// Bare Codex trusts every folder of a trusted repository, but on a server it looks only for the folder's own entry.
fn inherited_trust(launch: &Launch, arguments: &Arguments) -> Option<String> {
    let folder = launch.cwd.join(arguments.folder()?).canonicalize().ok()?;
    let key = toml::Value::from(folder.to_str()?);
    let is_trusted = Config::of(launch).trusts_through_repository(&folder);
    is_trusted.then(|| format!("--config=projects={{{key}={{trust_level=\"trusted\"}}}}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::Replay;

    fn launch(line: &str, resume: Option<&str>) -> Launch {
        Launch {
            args: shlex::split(line).unwrap(),
            resume: resume.map(Into::into),
            dir: "/run".into(),
            cwd: "/work".into(),
            ..Replay::new("codex").launch
        }
    }

    /// What follows the program: the server's words and the terminal UI's.
    fn joined(launch: &Launch) -> (String, String) {
        assert_eq!(arguments(launch).needs_pane(), None);
        let plan = with_server(launch, Vec::new());
        let server = plan.sidecar.unwrap().process.argv[3..].join(" ");
        let terminal = plan.main.argv[1..].join(" ");
        (server, terminal.replace("unix:///run/app.sock", "IT"))
    }

    #[test]
    fn settings_reach_both_processes() {
        let line =
            "-c a.b=1 --enable x -cc=2 --search --no-daemon -s read-only -i a.png b.png -- resume";
        let (server, terminal) = joined(&launch(line, None));
        assert_eq!(
            server,
            r#"--config=a.b=1 --enable=x --config=c=2 --config=web_search="live""#
        );
        assert_eq!(
            terminal,
            "--config=a.b=1 --enable=x --config=c=2 --search --sandbox=read-only --image=a.png \
             --image=b.png --cd=/work --remote=IT -- resume"
        );
    }

    #[test]
    fn the_users_folder_and_model_stand() {
        let mut launch = launch("-m mine resume --last -Csub", None);
        launch.model = Some("beckons".into());
        let (_, terminal) = joined(&launch);
        assert_eq!(terminal, "resume --model=mine --last --cd=sub --remote=IT");
    }

    #[tokio::test]
    async fn what_a_server_cannot_carry_runs_as_it_was_typed() {
        for line in [
            "--add-dir ../x",
            "--oss --local-provider ollama",
            "-p work hello",
            "--worktree",
            "resume --last -s workspace-write",
            "-a never fork abc",
            "resume abc -c sandbox_mode=read-only",
            "-c sandbox_workspace_write.writable_roots=[]",
            "--flag-of-the-future value",
        ] {
            let mut launch = launch(line, None);
            let plan = plan(&launch).await.unwrap();
            assert_eq!(plan.sidecar, None, "{line}");
            assert_eq!(
                plan.main.argv.join(" "),
                format!("codex --no-daemon {line}")
            );
            launch.mode = Some("ask".into());
            let refusal = super::plan(&launch).await.unwrap_err().to_string();
            assert!(refusal.contains("cannot carry"), "{refusal}");
        }
        let remote = plan(&launch("--remote ws://host:1", None)).await.unwrap();
        assert_eq!(remote.main.argv.join(" "), "codex --remote ws://host:1");
    }

    #[test]
    fn a_resume_keeps_the_settings_and_not_the_first_message() {
        let line = "--yolo -c a=1 -i a.png -m gpt fork --last 'fix it'";
        let (server, terminal) = joined(&launch(line, Some("ID")));
        assert_eq!(server, "--config=a=1");
        assert_eq!(
            terminal,
            "resume --config=a=1 --model=gpt --cd=/work --remote=IT -- ID"
        );
        let alone = standalone(&launch("--add-dir x 'fix it'", Some("ID")));
        assert_eq!(
            alone.argv.join(" "),
            "codex --no-daemon resume --add-dir=x -- ID"
        );
    }
}
