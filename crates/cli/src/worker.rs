//! A headless worker, which is this process's child, and `run`, which streams one.

use std::{
    io::{self, Write},
    path::Path,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use beckon_agents::{
    Event,
    claude::headless::{self, Ending, Output},
};
use beckon_client::Socket;
use beckon_server::{
    broker::{self, FromRunner, Start, ToRunner},
    system::{find_program, own_env},
};
use beckon_web::{
    state::text::reveal,
    ws_types::{Exit, InteractivePrompt, PromptResponse, RequestId},
};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use crate::{
    args::{Run, WorkerArgs},
    output, server,
};

/// The exit code of a run in which something was denied.
const BLOCKED: u8 = 3;

/// What a [`Happening`] means to whoever follows the run.
pub enum Progress {
    Said(String),
    Asked(Box<InteractivePrompt>),
    Closed(RequestId),
    /// Something that the caller need not know of.
    Other,
    Finished(Ending),
}

/// Dropping it ends the worker, revokes its grant and removes its configuration.
pub struct Worker {
    socket: Socket<ToRunner, FromRunner>,
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    output: Output,
    holds_network: bool,
    _folder: tempfile::TempDir,
}

/// A line from the worker or a message from the server. `None` is the end of either.
pub enum Happening {
    Line(Option<String>),
    Server(Option<ToRunner>),
}

impl Worker {
    /// Gets a grant and starts the worker. With a `refusal`, its every request is denied at once.
    pub async fn start(
        home: &Path,
        task: String,
        cwd: &Path,
        args: &WorkerArgs,
        refusal: Option<String>,
    ) -> Result<Self> {
        anyhow::ensure!(!task.trim().is_empty(), "the task is empty");
        let cwd = std::path::absolute(cwd)?;
        let timeout = args
            .timeout
            .map(|seconds| Duration::from_secs(seconds.into()));
        let program = find_program(&beckon_agents::find("claude")?.about(), &own_env(), &cwd)?;
        let mut socket = Socket::open(&server::started(home).await?, broker::PATH).await?;
        let start = Start {
            cwd: cwd.display().to_string(),
            task: task.clone(),
            timeout,
            hold_network: args.hold_network,
            proxy_env: broker::proxy_settings(own_env()),
            refusal,
        };
        socket.send(&FromRunner::Start(start)).await?;
        let (session, url, proxy) = match socket.recv().await? {
            Some(ToRunner::Granted {
                session,
                url,
                proxy,
            }) => (session, url, proxy),
            Some(ToRunner::Refused(why)) => bail!(why),
            _ => bail!("the server did not grant the run"),
        };
        // In the session's own folder, which the server removes if this process is killed.
        let dir = beckon_agents::runtime::Runtime::new(home).session_dir(&session);
        std::fs::create_dir_all(&dir)?;
        let folder = tempfile::tempdir_in(dir)?;
        let command = headless::command(
            &program,
            folder.path(),
            &session,
            &url,
            proxy.as_deref(),
            &args.args,
        )?;
        let mut child = tokio::process::Command::from(command)
            .current_dir(cwd)
            .spawn()
            .context("cannot start the worker")?;
        let mut input = child.stdin.take().expect("stdin is piped");
        tokio::spawn(async move { input.write_all(task.as_bytes()).await });
        let lines = BufReader::new(child.stdout.take().expect("stdout is piped")).lines();
        Ok(Self {
            socket,
            child,
            lines,
            output: Output::default(),
            holds_network: args.hold_network,
            _folder: folder,
        })
    }

    /// Cancelling it loses nothing.
    pub async fn wait(&mut self) -> Happening {
        tokio::select! {
            line = self.lines.next_line() => Happening::Line(line.ok().flatten()),
            message = self.socket.recv() => Happening::Server(message.ok().flatten()),
        }
    }

    /// Acts on what [`Worker::wait`] gave. An error means that the run was cut short.
    pub async fn handle(&mut self, happening: Happening) -> Result<Progress> {
        let line = match happening {
            Happening::Server(Some(ToRunner::Asked(prompt))) => return Ok(Progress::Asked(prompt)),
            Happening::Server(Some(ToRunner::Closed(request))) => {
                return Ok(Progress::Closed(request));
            }
            Happening::Server(Some(_)) => bail!("the run was ended from Beckon"),
            Happening::Server(None) => bail!("the server stopped, so the run was ended"),
            Happening::Line(None) => return self.finish().await.map(Progress::Finished),
            Happening::Line(Some(line)) => line,
        };
        let mut said = String::new();
        for event in self
            .output
            .read(&serde_json::from_str(&line).unwrap_or_default())
        {
            match &event {
                Event::Append { text, .. } => said += text,
                Event::Rename { .. } => said += "\n",
                _ => {}
            }
            self.socket
                .send(&FromRunner::Event(Box::new(event)))
                .await?;
        }
        Ok(if said.is_empty() {
            Progress::Other
        } else {
            Progress::Said(said)
        })
    }

    async fn finish(&mut self) -> Result<Ending> {
        let status = self.child.wait().await?;
        let crashed = || Ending {
            text: format!("The worker ended with no result ({status})."),
            failed: true,
            denied: Vec::new(),
        };
        let mut ending = self.output.ending.take().unwrap_or_else(crashed);
        let exit = Exit {
            code: status.code(),
            output: if ending.failed {
                ending.text.clone()
            } else {
                String::new()
            },
            ..Exit::default()
        };
        self.socket
            .send(&FromRunner::Event(Box::new(Event::Exited(exit))))
            .await?;
        while let Ok(Some(message)) = self.socket.recv().await {
            if let ToRunner::Over { denied_requests } = message {
                let lines = denied_requests.iter().map(|it| format!("Network: {it}"));
                ending.denied.extend(lines);
                return Ok(ending);
            }
        }
        // The worker never learns of a held request, so only the server knows of those denials.
        anyhow::ensure!(
            !self.holds_network,
            "the server stopped, or is an older one, and did not say whether a request was denied"
        );
        Ok(ending)
    }

    /// Answers one of this run's own prompts.
    pub async fn answer(&mut self, response: PromptResponse) -> Result<()> {
        Ok(self.socket.send(&FromRunner::Answer(response)).await?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Not SIGKILL: the worker has commands of its own to end.
        if let Some(worker) = self
            .child
            .id()
            .and_then(|id| Pid::from_raw(id.cast_signed()))
        {
            let _ = kill_process(worker, Signal::TERM);
        }
    }
}

/// `run`
pub async fn run(home: &Path, args: Run) -> Result<ExitCode> {
    let task = output::text_or_stdin(args.task)?;
    let cwd = args.cwd.unwrap_or(".".into());
    let follow = async {
        let mut worker = Worker::start(home, task, &cwd, &args.worker, None).await?;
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
