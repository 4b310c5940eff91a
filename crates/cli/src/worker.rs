//! `run`: streams a headless worker.

use std::{
    io::{self, Write},
    path::Path,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Result, bail};
use beckon_agents::Agent;
use beckon_server::{broker::proxy_settings, config::Config, system::own_env};
use beckon_web::state::text::reveal;
use beckon_worker::{Caller, Progress, Start, Worker};

use crate::{
    args::{Run, WorkerArgs},
    output, server,
};

/// The exit code of a run in which something was denied.
const BLOCKED: u8 = 3;

/// Starts a worker, and a server if none runs. With a `refusal`, its every request is denied at once.
pub async fn start(
    home: &Path,
    agent: &dyn Agent,
    task: String,
    cwd: &Path,
    args: &WorkerArgs,
    refusal: Option<String>,
) -> Result<Worker> {
    let seconds = args.timeout.map(u64::from);
    let start = Start {
        agent: Some(agent.about().name),
        cwd: std::path::absolute(cwd)?.display().to_string(),
        task,
        timeout: seconds.map(Duration::from_secs),
        hold_network: args.hold_network,
        proxy_env: proxy_settings(own_env()),
        refusal,
    };
    let caller = Caller {
        home,
        client: &server::started(home).await?,
        env: own_env(),
        args: args.args.clone(),
    };
    Worker::start(agent, start, caller).await
}

/// Why an agent may do a task with no question, if it may.
pub fn may_act_unasked(agent: &dyn Agent) -> Option<String> {
    let definition = agent.definition()?;
    let name = &definition.name;
    definition.asking_modes.is_empty().then(|| {
        format!(
            "{name} may act without asking: if it does ask, list asking_modes in [agents.{name}]"
        )
    })
}

/// `run`
pub async fn run(home: &Path, args: Run) -> Result<ExitCode> {
    let agent = Config::agent_in(home, &args.agent)?;
    if let Some(warning) = may_act_unasked(&*agent) {
        eprintln!("Warning: {warning}");
    }
    let task = output::text_or_stdin(args.task)?;
    let cwd = args.cwd.unwrap_or(".".into());
    let follow = async {
        let mut worker = start(home, &*agent, task, &cwd, &args.worker, None).await?;
        loop {
            let happening = worker.wait().await;
            match worker.handle(happening).await? {
                Progress::Said(text) => {
                    write!(io::stdout(), "{}", beckon_agents::tmux::pasteable(&text))
                        .and_then(|()| io::stdout().flush())?
                }
                Progress::Asked(prompt) => {
                    eprintln!(
                        "Waiting for an answer to {}: {}",
                        prompt.request_id,
                        beckon_web::state::text::subject(&prompt.content)
                    );
                }
                Progress::Finished(ending) => return anyhow::Ok(ending),
                Progress::Closed(_) | Progress::Other => {}
            }
        }
    };
    let ending = tokio::select! {
        ending = follow => ending?,
        _ = server::stop_signal() => bail!("the run was cancelled"),
    };
    for call in &ending.denied {
        eprintln!("Denied: {}", reveal(call));
    }
    anyhow::ensure!(!ending.failed, "the worker failed: {}", ending.text);
    Ok(if ending.denied.is_empty() {
        ExitCode::SUCCESS
    } else {
        BLOCKED.into()
    })
}
