//! Runs a headless agent as a child of this process, with its prompts in Beckon.
//!
//! The server only shows the run and decides its requests. It starts nothing, so a worker has its caller's
//! environment, sandbox and rights, and no more.

mod process;
mod requests;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use beckon_agents::{
    Agent, Entry, Env, Event, RequestKey,
    headless::{
        Dialogue, DialogueOutput, Job,
        wire::{self, FromRunner, ToRunner},
    },
    program,
    runtime::Runtime,
};
use beckon_client::{Client, Socket};
use beckon_web::ws_types::{Answer, Exit, InteractivePrompt, ItemBody, PromptResponse, RequestId};

use self::{process::Process, requests::Requests};
pub use beckon_agents::headless::{TaskEnd, wire::Start};

const ENDED_FROM_BECKON: &str = "the run was ended from Beckon";
const SERVER_STOPPED: &str = "the server stopped, so the run was ended";

/// What a [`Happening`] means to whoever follows the run.
pub enum Progress {
    Said(String),
    Asked(Box<InteractivePrompt>),
    Closed(RequestId),
    /// Something that the caller need not know of.
    Other,
    Finished(TaskEnd),
}

/// A line from the worker or a message from the server. `None` is the end of either.
pub enum Happening {
    Line(Result<Option<String>>),
    Server(Option<ToRunner>),
}

/// What a caller brings to a run.
pub struct Caller<'a> {
    /// Beckon's data folder.
    pub home: &'a Path,
    pub client: &'a Client,
    pub env: Env,
    /// The user's own arguments for the agent.
    pub args: Vec<String>,
}

/// Dropping it ends the worker, revokes its grant and removes its configuration.
pub struct Worker {
    socket: Socket<ToRunner, FromRunner>,
    process: Process,
    dialogue: Box<dyn Dialogue>,
    requests: Requests,
    holds_network: bool,
    /// The server already shows it, as the first message.
    task: String,
    /// A reply has begun to stream, and has not ended.
    is_mid_reply: bool,
    /// The dialogue has said that the task is over.
    ending: Option<TaskEnd>,
    _folder: tempfile::TempDir,
}

impl Worker {
    /// Gets a grant and starts the worker.
    pub async fn start(agent: &dyn Agent, start: Start, caller: Caller<'_>) -> Result<Self> {
        let about = agent.about();
        ensure!(!start.task.trim().is_empty(), "the task is empty");
        let cwd = Path::new(&start.cwd).to_owned();
        let path = caller.env.get("PATH").map(AsRef::as_ref);
        let program = program::find(&about, path, &cwd, &[])?;
        let mut socket = Socket::open(caller.client, wire::PATH).await?;
        socket.send(&FromRunner::Start(start.clone())).await?;
        let (session_id, approval_url, proxy) = match socket.recv().await? {
            Some(ToRunner::Granted {
                session,
                url,
                proxy,
            }) => (session, url, proxy),
            Some(ToRunner::Refused(why)) => bail!(why),
            _ => bail!("the server did not grant the run"),
        };
        // In the session's own folder, which the server removes if this process is killed.
        let dir = Runtime::new(caller.home).session_dir(&session_id);
        std::fs::create_dir_all(&dir)?;
        let folder = tempfile::tempdir_in(dir)?;
        let job = Job {
            session_id,
            program,
            cwd,
            dir: folder.path().to_owned(),
            env: caller.env,
            args: caller.args,
            task: start.task,
            approval_url,
            proxy,
        };
        let planned = agent.worker(&job).await?;
        let mut worker = Self {
            socket,
            process: Process::spawn(planned.command).context("cannot start the worker")?,
            dialogue: planned.dialogue,
            requests: Requests::default(),
            holds_network: start.hold_network,
            task: job.task,
            is_mid_reply: false,
            ending: None,
            _folder: folder,
        };
        let mut outbox = DialogueOutput::default();
        worker.dialogue.begin(&mut outbox);
        worker.carry_out(outbox).await?;
        Ok(worker)
    }

    /// Cancelling it loses nothing.
    pub async fn wait(&mut self) -> Happening {
        if self.ending.is_some() {
            return Happening::Line(Ok(None));
        }
        tokio::select! {
            line = self.process.next_line() => Happening::Line(line),
            message = self.socket.recv() => Happening::Server(message.ok().flatten()),
        }
    }

    /// Acts on what [`Worker::wait`] gave. An error means that the run was cut short.
    pub async fn handle(&mut self, happening: Happening) -> Result<Progress> {
        let mut outbox = DialogueOutput::default();
        match happening {
            Happening::Server(Some(ToRunner::Asked(prompt))) => return Ok(Progress::Asked(prompt)),
            Happening::Server(Some(ToRunner::Closed(request))) => {
                return Ok(Progress::Closed(request));
            }
            Happening::Server(Some(ToRunner::Decided { key, answer })) => {
                self.pass_on(&key, answer, &mut outbox)?;
            }
            Happening::Server(Some(_)) => bail!(ENDED_FROM_BECKON),
            Happening::Server(None) => bail!(SERVER_STOPPED),
            Happening::Line(line) => match line? {
                Some(line) => self.dialogue.read(&line, &mut outbox),
                None => return self.finish().await.map(Progress::Finished),
            },
        }
        self.carry_out(outbox).await
    }

    /// Answers one of this run's own prompts.
    pub async fn answer(&mut self, response: PromptResponse) -> Result<()> {
        self.tell_server(&FromRunner::Answer(response)).await
    }

    /// The socket is local, so a write fails only when the server has gone or has closed it.
    async fn tell_server(&mut self, message: &FromRunner) -> Result<()> {
        if self.socket.send(message).await.is_ok() {
            return Ok(());
        }
        while let Ok(Some(last_words)) = self.socket.recv().await {
            ensure!(!matches!(last_words, ToRunner::End), ENDED_FROM_BECKON);
        }
        bail!(SERVER_STOPPED)
    }

    fn pass_on(
        &mut self,
        key: &RequestKey,
        decided: Result<Answer, String>,
        outbox: &mut DialogueOutput,
    ) -> Result<()> {
        let Some((answer, reason)) = self.requests.decide(key, decided) else {
            return Ok(());
        };
        if let Some(reason) = reason {
            self.dialogue.follow_up(reason);
        }
        let passed = self.dialogue.answer(key, &answer, outbox);
        passed.context("the worker cannot be given that answer")
    }

    async fn carry_out(&mut self, outbox: DialogueOutput) -> Result<Progress> {
        self.process.write(outbox.input);
        if outbox.closes_input {
            self.process.close_input();
        }
        let mut said = String::new();
        for event in outbox.events {
            said += self.spoken(&event);
            if let Some(message) = self.for_server(event) {
                self.tell_server(&message).await?;
            }
        }
        self.ending = outbox.ending;
        Ok(match said.is_empty() {
            true => Progress::Other,
            false => Progress::Said(said),
        })
    }

    /// What an event adds to the worker's replies, each of which ends with a new line.
    fn spoken<'a>(&mut self, event: &'a Event) -> &'a str {
        match event {
            Event::Append { text, .. } => {
                self.is_mid_reply = true;
                text
            }
            Event::Item(Entry {
                parent: None,
                body: ItemBody::Assistant { .. },
                ..
            }) if std::mem::take(&mut self.is_mid_reply) => "\n",
            _ => "",
        }
    }

    fn for_server(&mut self, event: Event) -> Option<FromRunner> {
        match event {
            Event::Asked { key, content } => Some(self.requests.ask(key, *content)),
            Event::Resolved { key, .. } => self.requests.withdraw(key),
            Event::Item(Entry {
                body: ItemBody::User { ref text, .. },
                ..
            }) if text.trim() == self.task.trim() => None,
            // The run is at work until it ends.
            Event::Activity(_) => None,
            event => Some(FromRunner::Event(Box::new(event))),
        }
    }

    async fn finish(&mut self) -> Result<TaskEnd> {
        let (mut ending, code) = match self.ending.take() {
            Some(ending) => {
                self.process.stop().await;
                let code = i32::from(ending.failed);
                (ending, Some(code))
            }
            None => {
                let status = self.process.wait().await?;
                let crashed =
                    || TaskEnd::failure(format!("The worker ended with no result ({status})."));
                let ending = self.dialogue.ending_at_exit().unwrap_or_else(crashed);
                (ending, status.code())
            }
        };
        ending.denied.extend(self.requests.take_denied());
        let exit = Exit {
            code,
            output: match ending.failed {
                true => ending.text.clone(),
                false => String::new(),
            },
            ..Exit::default()
        };
        let exited = FromRunner::Event(Box::new(Event::Exited(exit)));
        self.tell_server(&exited).await?;
        while let Ok(Some(message)) = self.socket.recv().await {
            if let ToRunner::Over { denied_requests } = message {
                let lines = denied_requests.iter().map(|it| format!("Network: {it}"));
                ending.denied.extend(lines);
                return Ok(ending);
            }
        }
        // The worker never learns of a held request, so only the server knows of those denials.
        ensure!(
            !self.holds_network,
            "the server stopped, or is an older one, and did not say whether a request was denied"
        );
        Ok(ending)
    }
}
