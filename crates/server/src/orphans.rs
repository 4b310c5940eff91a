//! Agents that run on after their data folder was deleted, or their database emptied.
//!
//! They are found in the process table, since tmux's socket may have gone too. Before the hub opens,
//! tmux is told to make its socket again and each one gets a new record, so that the hub takes charge
//! of it like any other session that outlived a server.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use beckon_agents::{
    Agent, Launch, SESSION_VARIABLE,
    acp::{Definition, holder},
    proxy_env,
    runtime::Runtime,
    tmux::{DEFAULT_SIZE, sockets},
};
use beckon_web::ws_types::{Session, SessionId, Status};
use rustix::process::{Pid, Signal, kill_process};
use tokio::time::timeout;

use crate::{
    launches::Launches,
    now,
    store::{self, Db, SessionRecord},
    system::{
        processes::{self, RunningProcess},
        programs,
    },
};
use beckon_common::{Watch, files};

/// A proxy that nothing can listen at. A session whose hold was lost must not reach out unasked.
const NO_NETWORK: &str = "http://127.0.0.1:0";
const SOCKET_TIMEOUT: Duration = Duration::from_secs(2);

/// What the chat of an adopted session says.
pub(crate) const NOTICE: &str = "Beckon's record of this session was lost with its data folder or \
    database, and the agent was found still running. Earlier decisions and queued messages are \
    gone. Check its mode. If it holds its network, it has none until you end and resume it.";

/// An agent that was found in the process table.
pub struct RunningAgent {
    /// The first of its processes.
    pub process: RunningProcess,
    /// That of its tmux server.
    socket: PathBuf,
}

/// The agents that run in this data folder's tmux servers.
pub fn running_agents(home: &Path) -> BTreeMap<SessionId, RunningAgent> {
    let mut panes = processes::under_tmux(home);
    panes.sort_by_key(|(process, _)| std::cmp::Reverse(process.id));
    let by_session = |(process, socket): (RunningProcess, PathBuf)| {
        let session = process.env.get(SESSION_VARIABLE)?.as_str().into();
        Some((session, RunningAgent { process, socket }))
    };
    panes.into_iter().filter_map(by_session).collect()
}

/// Gives a record to each running agent that has none, and returns their ids.
pub(crate) async fn adopt(home: &Path) -> Result<Vec<SessionId>> {
    // The usual start is spared a walk through the process table.
    let database = home.join(store::FILE_NAME);
    if files::size(&database) > 0 && files::entries(home.join("run")).next().is_none() {
        return Ok(Vec::new());
    }
    let running = running_agents(home);
    let Some(any) = running.values().next() else {
        return Ok(Vec::new());
    };
    programs::link_tmux(home, &any.process.env);
    let db = Db::open(home)?;
    let mut adopted = Vec::new();
    for (id, RunningAgent { process, socket }) in running {
        restore_socket(&socket, process.parent).await;
        sockets::link(home, id.as_str(), &socket)?;
        let record = db.session(&id);
        if record.is_some_and(|it| it.session.status != Status::Ended) {
            continue;
        }
        match adopt_one(home, &db, &id, &process).await {
            Ok(()) => {
                tracing::warn!("the database has no running session {id}, so its agent is adopted");
                adopted.push(id);
            }
            Err(error) => tracing::error!(
                "the agent of the lost session {id} still runs as process {}: {error:#}",
                process.id
            ),
        }
    }
    Ok(adopted)
}

/// A tmux server makes its socket again on SIGUSR1.
async fn restore_socket(socket: &Path, server: i32) {
    let Some(server) = Pid::from_raw(server).filter(|_| !socket.exists()) else {
        return;
    };
    let mut watch = Watch::new(socket);
    let _ = kill_process(server, Signal::USR1);
    let restored = async {
        while !socket.exists() {
            watch.changed().await;
        }
    };
    let _ = timeout(SOCKET_TIMEOUT, restored).await;
}

async fn adopt_one(home: &Path, db: &Db, id: &SessionId, process: &RunningProcess) -> Result<()> {
    let runtime = Runtime::new(home);
    ensure!(runtime.is_alive(id).await, "its tmux cannot be reached");
    let launch = match runtime.launch_of(id) {
        Ok(launch) => launch,
        Err(_) => {
            let launch = launch_from(process, id, &runtime, &programs::keep_beckon(home)?)?;
            runtime.restore(&launch).await?;
            Launches::new(home).save(&launch)?;
            launch
        }
    };
    let about = launch.agent()?.about();
    let session = Session {
        session_id: id.clone(),
        agent: launch.agent,
        agent_label: about.label.clone(),
        cwd: launch.cwd.display().to_string(),
        capabilities: about.session_capabilities(),
        holds_network: launch.proxy.is_some(),
        status: Status::Starting,
        created_at: now(),
        updated_at: now(),
        ..Session::default()
    };
    db.save_session(&SessionRecord {
        session,
        ..db.session(id).unwrap_or_default()
    })
}

/// The agent that a command line runs, and its program.
fn agent_of(argv: &[OsString]) -> Option<(Arc<dyn Agent>, &Path)> {
    if let Some(program) = holder::program_of(argv) {
        let name = program.file_stem()?.to_string_lossy();
        let definition = Definition {
            name: name.to_string(),
            label: name.into(),
            program: program.display().to_string(),
            ..Definition::default()
        };
        return Some((Arc::new(definition), program));
    }
    // An interpreter and its flags may come before the program.
    argv.iter().map(Path::new).find_map(|word| {
        let agent = beckon_agents::find(word.file_stem()?.to_str()?).ok()?;
        Some((agent, word))
    })
}

/// As much of a launch as its process still tells.
fn launch_from(
    process: &RunningProcess,
    id: &SessionId,
    runtime: &Runtime,
    beckon: &Path,
) -> Result<Launch> {
    let (agent, program) = agent_of(&process.argv).context("it is not known which agent it is")?;
    let dir = runtime.session_dir(id);
    let mut env = process.env.clone();
    let script = dir.join(proxy_env::SCRIPT);
    let was_held = env.values().any(|value| Path::new(value) == script);
    env.retain(|name, value| name != SESSION_VARIABLE && !Path::new(value).starts_with(&dir));
    Ok(Launch {
        session_id: id.clone(),
        agent: agent.about().name,
        definition: agent.definition().cloned(),
        has_rows: true,
        program: program.to_owned(),
        beckon: beckon.to_owned(),
        dir,
        cwd: process.cwd.clone(),
        env,
        args: Vec::new(),
        trust: false,
        mode: None,
        model: None,
        gateway: None,
        resume: None,
        proxy: was_held.then(|| NO_NETWORK.into()),
        size: DEFAULT_SIZE,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_tells_its_agent_and_that_its_network_was_held() {
        let env = [("API_KEY", "k"), ("BASH_ENV", "/data/run/a1/proxy.sh")];
        let process = RunningProcess {
            argv: ["node", "--flag", "/opt/bin/gemini"].map(Into::into).into(),
            env: env.map(|(name, value)| (name.into(), value.into())).into(),
            ..RunningProcess::default()
        };
        let runtime = Runtime::new("/data".as_ref());
        let launch = launch_from(&process, &"a1".into(), &runtime, "/beckon".as_ref()).unwrap();
        assert_eq!(launch.agent, "gemini");
        assert_eq!(launch.proxy.as_deref(), Some(NO_NETWORK));
        assert_eq!(launch.env.into_keys().collect::<Vec<_>>(), ["API_KEY"]);
    }
}
