//! `attach`: shows a session's terminal here, and exits as its agent does.

use std::{
    io::{self, IsTerminal, Write},
    path::Path,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use beckon_agents::{
    attach::{DetachReason, ExitStatus, TerminalSocket},
    runtime::{self, Runtime},
};
use beckon_client::Client;
use beckon_server::addressing::machine_of;
use beckon_web::{
    state::text::agent_and_title,
    ws_types::{Capability, Exit, Session, SessionId, Status, calls::ListSessions},
};
use tokio::time::{Instant, sleep};

use crate::{chat, output, server, sessions};

/// How long the server gets to record the end of a session.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

/// The session that a word names: by the start of its id, by its title, or by a part of that.
fn named<'a>(sessions: &'a [Session], word: &str) -> Result<&'a Session> {
    let lowercase = word.trim().to_lowercase();
    let title = |session: &Session| session.title.to_lowercase();
    let tests: [&dyn Fn(&Session) -> bool; 4] = [
        &|it| it.session_id.as_str().starts_with(word),
        &|it| is_running(it) && title(it) == lowercase,
        &|it| is_running(it) && title(it).contains(&lowercase),
        &|it| title(it) == lowercase,
    ];
    let fitting =
        |test: &dyn Fn(&Session) -> bool| Vec::from_iter(sessions.iter().filter(|it| test(it)));
    let found = tests
        .into_iter()
        .map(fitting)
        .find(|all| !all.is_empty() && !lowercase.is_empty());
    only(found.with_context(|| format!("unknown session {word:?}: `beckon sessions` lists them"))?)
}

/// The running session of a folder, or of the nearest one above it that has any.
fn of_folder<'a>(sessions: &'a [Session], folder: &Path) -> Result<&'a Session> {
    let working_in = |folder: &Path| {
        let is_here = |it: &&Session| it.machine.is_empty() && folder == Path::new(&it.cwd);
        let shown = sessions
            .iter()
            .filter(|it| is_running(it) && can_be_shown(it));
        Vec::from_iter(shown.filter(is_here))
    };
    let found = folder
        .ancestors()
        .map(working_in)
        .find(|all| !all.is_empty());
    only(found.context(
        "no session is running in this folder: name one, or start one with `beckon new`",
    )?)
}

/// An agent with no terminal UI, or on another machine, is shown in the terminal client.
fn can_be_shown(session: &Session) -> bool {
    session.can(Capability::Terminal) || session.can(Capability::Chat)
}

fn is_running(session: &Session) -> bool {
    session.status != Status::Ended
}

fn only(found: Vec<&Session>) -> Result<&Session> {
    if let [session] = found[..] {
        return Ok(session);
    }
    let line = |it: &&Session| format!("\n  {}  {}", it.session_id, agent_and_title(it));
    let lines: String = found.iter().map(line).collect();
    bail!("{} sessions fit, so name one:{lines}", found.len())
}

/// Attaches to the session that a word names, or with none to this folder's.
pub async fn attach(home: &Path, word: Option<&str>) -> Result<ExitCode> {
    // The terminal needs no server.
    if let Some(id) = word.map(SessionId::from)
        && Runtime::new(home).launch_of(&id).is_ok()
    {
        return show(home, &id, None).await;
    }
    let sessions = server::started(home).await?.call(&ListSessions {}).await?;
    let session = match word {
        Some(word) => named(&sessions, word)?,
        None => of_folder(&sessions, &std::env::current_dir()?)?,
    };
    let id = &session.session_id;
    ensure!(can_be_shown(session), "the session {id} has no terminal");
    ensure!(
        session.status != Status::Ended,
        "the session {id} has ended\n{}",
        session.exit.clone().unwrap_or_default().output
    );
    show(home, id, None).await
}

/// Returns on detaching. If the agent exits first, so does this process, with the same status.
pub async fn show(home: &Path, id: &SessionId, socket: Option<TerminalSocket>) -> Result<ExitCode> {
    ensure!(
        io::stdin().is_terminal(),
        "there is no terminal to attach to"
    );
    let launch = Runtime::new(home).launch_of(id);
    if machine_of(id.as_str()).is_some() || launch.is_ok_and(|it| it.definition.is_some()) {
        chat::open(home, Some(id.to_string()), true).await?;
        return Ok(ExitCode::SUCCESS);
    }
    let (status, unseen) = match runtime::attach(home, id, socket).await? {
        DetachReason::Detached => {
            // The terminal may have closed.
            let _ = writeln!(
                io::stderr(),
                "The agent is still running. Go back to it with `beckon attach {id}`."
            );
            return Ok(ExitCode::SUCCESS);
        }
        DetachReason::Exited { status, unseen } => (status, unseen),
        DetachReason::Gone => {
            let exit = recorded_exit(home, id).await.unwrap_or_default();
            let Some(code) = exit.code else {
                bail!("the session {id} has ended\n{}", exit.output);
            };
            (ExitStatus::Code(code), exit.output)
        }
    };
    if !unseen.trim().is_empty() {
        let _ = output::line(unseen.trim_start_matches('\n').trim_end());
    }
    status.exit()
}

async fn recorded_exit(home: &Path, id: &SessionId) -> Option<Exit> {
    let client = Client::local(home);
    let deadline = Instant::now() + EXIT_TIMEOUT;
    loop {
        let session = sessions::find(&client, id.as_str()).await.ok()?;
        if session.exit.is_some() || Instant::now() > deadline {
            return session.exit;
        }
        sleep(POLL).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sessions() -> Vec<Session> {
        let session = |id: &str, title: &str, cwd: &str, status| Session {
            session_id: id.into(),
            title: title.into(),
            cwd: cwd.into(),
            capabilities: vec![Capability::Terminal],
            status,
            ..Session::default()
        };
        vec![
            session("ab1", "Fix login", "/app", Status::Ended),
            session("ab2", "Fix login", "/app", Status::Idle),
            session("cd3", "Fix login tests", "/lib", Status::Working),
            session("ef4", "Docs", "/lib", Status::Idle),
        ]
    }

    fn id_or_error(found: Result<&Session>) -> String {
        found.map_or_else(|error| error.to_string(), |it| it.session_id.to_string())
    }

    #[test]
    fn a_word_names_one_session_or_lists_those_that_fit() {
        let name = |word| id_or_error(named(&sessions(), word));
        assert_eq!(
            [name("c"), name("fix LOGIN"), name("tests")],
            ["cd3", "ab2", "cd3"]
        );
        assert!(name("ab").starts_with("2 sessions fit") && name("fix").contains("cd3"));
        assert!(name("").starts_with("unknown session"));
    }

    #[test]
    fn a_folder_has_the_session_that_runs_in_it_or_above_it() {
        let pick = |folder| id_or_error(of_folder(&sessions(), Path::new(folder)));
        assert_eq!(pick("/app/src"), "ab2");
        assert!(pick("/lib").starts_with("2 sessions fit"));
        assert!(pick("/apple").starts_with("no session"));
    }
}
