//! The driver of an ACP agent: follow the journal, and hand the holder what the client or the server has to say.

use std::{collections::HashMap, mem::discriminant, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use beckon_web::ws_types::{Answer, PromptContent, Trouble};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufStream},
    net::UnixStream,
    time::timeout,
};

use super::{
    Definition,
    client::{Client, Setup},
    journal::{self, MAX_FRAME_BYTES},
    requests::State,
    settings::Setting,
};
use crate::{
    Activity, Command, Commands, Delivery, Event, Events, Launch, Message, Recovery, RequestKey,
    Resolution, SendResult,
    support::{Tail, Watch, prompts},
};

/// How long a holder gets to start listening.
const START_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the agent gets to read an answer, to change a setting or to stop.
const AGENT_TIMEOUT: Duration = Duration::from_secs(6);

const UNREAD: &str = "The agent has not read the answer yet.";

/// The server has heard all rows from before this place in the journal.
#[derive(Default, Serialize, Deserialize)]
struct Memo {
    offset: u64,
}

/// Drives a session until the holder or the commands end.
pub async fn run(
    definition: &Definition,
    launch: &Launch,
    recovery: Recovery,
    commands: &mut dyn Commands,
    events: Events,
) -> Result<()> {
    let setup = Setup {
        definition: definition.given(&launch.args, &launch.env),
        cwd: launch.cwd.display().to_string(),
        model: launch.model.clone(),
        resume: launch.resume.clone(),
        has_rows: launch.has_rows,
        lists_conversations: true,
    };
    let holder = Holder::connect(&launch.dir.join(journal::SOCKET)).await;
    let mut follower = Follower {
        client: Client::new(setup),
        tail: Tail::new(launch.dir.join(journal::FILE), 0),
        events,
        reasons: HashMap::new(),
    };
    // Also when the agent has gone, for its last words.
    follower.replay(&recovery);
    let holder = holder?;
    follower.recover(recovery);
    let mut session = Session { follower, holder };
    let result = session.run(commands).await;
    session.follower.catch_up();
    result
}

/// The connection to a holder.
struct Holder(BufStream<UnixStream>);

impl Holder {
    /// When this returns, all that an earlier server handed over is in the journal.
    async fn connect(socket: &Path) -> Result<Self> {
        let mut watch = Watch::new(socket);
        let appears = async {
            while !socket.exists() {
                watch.changed().await;
            }
        };
        // The connection's own error says more.
        let _ = timeout(START_TIMEOUT, appears).await;
        let stream = UnixStream::connect(socket).await;
        let stream = stream.context("cannot reach the process that holds the agent")?;
        let mut holder = Self(BufStream::new(stream));
        holder.send("").await?;
        Ok(holder)
    }

    /// Says whether the holder took the frame.
    async fn send(&mut self, frame: &str) -> Result<bool> {
        self.0.write_all(frame.as_bytes()).await?;
        self.0.write_all(b"\n").await?;
        self.0.flush().await?;
        let mut word = String::new();
        self.0.read_line(&mut word).await?;
        ensure!(
            !word.is_empty(),
            "the process that holds the agent has gone"
        );
        Ok(word.trim() == journal::TAKEN)
    }

    /// A holder says nothing unasked, so anything to read is the end of the connection.
    async fn gone(&mut self) -> anyhow::Error {
        let _ = self.0.fill_buf().await;
        anyhow!("the process that holds the agent has gone")
    }
}

/// Tells the server what the journal says.
struct Follower {
    client: Client,
    tail: Tail,
    events: Events,
    /// The messages that follow denials, once the agent has read those.
    reasons: HashMap<RequestKey, Event>,
}

impl Follower {
    /// Reads the journal so far. Of all that it says, the server hears the rows that it lacks, and how things stand.
    fn replay(&mut self, recovery: &Recovery) {
        let memo = recovery
            .memo
            .as_ref()
            .and_then(|it| Memo::deserialize(it).ok());
        let heard_until = memo.unwrap_or_default().offset;
        let mut standing: Vec<Event> = Vec::new();
        for line in self.tail.lines() {
            let Some(record) = line.json() else { continue };
            for event in self.client.read(record) {
                match event {
                    Event::Item(_) if line.offset >= heard_until => self.events.send(event),
                    Event::Item(_)
                    | Event::Append { .. }
                    | Event::Asked { .. }
                    | Event::Resolved { .. }
                    | Event::Delivery { .. } => {}
                    _ => {
                        standing.retain(|earlier| !replaces(&event, earlier));
                        standing.push(event);
                    }
                }
            }
        }
        if self.client.is_in_turn() {
            standing.extend(self.client.chat.stream_again());
        }
        for event in standing {
            self.events.send(event);
        }
    }

    /// Says what became of the requests that the server knew, and asks those that are open.
    fn recover(&mut self, recovery: Recovery) {
        for event in self.client.requests.ask_again() {
            self.events.send(event);
        }
        for (key, content) in recovery.open {
            let written = recovery.in_doubt.iter().find(|(known, _)| *known == key);
            let delivery = match (self.client.requests.state(&key), written) {
                (Some(State::Withdrawn), _) => {
                    let resolution = Resolution::WITHDRAWN;
                    self.events.send(Event::Resolved { key, resolution });
                    continue;
                }
                (Some(State::Waiting), Some(_)) => {
                    Delivery::Failed("Beckon stopped before it had sent the answer.".into())
                }
                (Some(state), Some((_, answer))) => {
                    self.keep_reason(&key, &content, answer);
                    match state {
                        State::Taken => Delivery::Taken,
                        _ => Delivery::InDoubt(UNREAD.into()),
                    }
                }
                _ => continue,
            };
            self.report(Event::Delivery { key, delivery });
        }
        self.events.send(Event::Synced);
    }

    fn keep_reason(&mut self, key: &RequestKey, content: &PromptContent, answer: &Answer) {
        if let Some(reason) = prompts::follow_up(content, answer) {
            self.reasons.insert(key.clone(), reason);
        }
    }

    fn report(&mut self, event: Event) {
        let reason = match &event {
            Event::Delivery {
                key,
                delivery: Delivery::Taken,
            } => self.reasons.remove(key),
            _ => None,
        };
        self.events.send(event);
        if let Some(reason) = reason {
            self.events.send(reason);
        }
    }

    /// Reports the records that are new.
    fn catch_up(&mut self) {
        let records = self.tail.records();
        let events: Vec<_> = records.flat_map(|it| self.client.read(it)).collect();
        let has_ended_turn = events.contains(&Event::Activity(Activity::Idle));
        for event in events {
            self.report(event);
        }
        if has_ended_turn {
            let offset = self.tail.offset();
            self.events.send(Event::Memo(json!(Memo { offset })));
        }
    }
}

/// Whether an event says all that an earlier one did, as it now is.
fn replaces(later: &Event, earlier: &Event) -> bool {
    match (later, earlier) {
        (Event::Usage(later), Event::Usage(earlier)) => {
            discriminant(later) == discriminant(earlier)
        }
        _ => discriminant(later) == discriminant(earlier),
    }
}

struct Session {
    follower: Follower,
    holder: Holder,
}

impl Session {
    fn client(&self) -> &Client {
        &self.follower.client
    }

    async fn run(&mut self, commands: &mut dyn Commands) -> Result<()> {
        loop {
            self.keep_up().await?;
            tokio::select! {
                biased;
                command = commands.next() => match command {
                    Some(command) => self.obey(command).await?,
                    None => return Ok(()),
                },
                () = self.follower.tail.changed() => {}
                error = self.holder.gone() => return Err(error),
            }
        }
    }

    /// Reads what is new, and sends what is due.
    async fn keep_up(&mut self) -> Result<()> {
        self.follower.catch_up();
        while let Some(frame) = self.client().due() {
            self.send(&frame.to_string()).await?;
            ensure!(
                self.client().due() != Some(frame),
                "the agent's journal no longer grows"
            );
        }
        Ok(())
    }

    async fn send(&mut self, frame: &str) -> Result<bool> {
        let is_taken = self.holder.send(frame).await?;
        self.follower.catch_up();
        Ok(is_taken)
    }

    /// Keeps up until `read` finds something. `None` is a timeout.
    async fn wait_for<T>(&mut self, read: impl Fn(&Client) -> Option<T>) -> Result<Option<T>> {
        let mut deadline = std::pin::pin!(tokio::time::sleep(AGENT_TIMEOUT));
        loop {
            self.keep_up().await?;
            if let Some(found) = read(self.client()) {
                return Ok(Some(found));
            }
            tokio::select! {
                () = self.follower.tail.changed() => {}
                () = &mut deadline => return Ok(None),
                error = self.holder.gone() => return Err(error),
            }
        }
    }

    /// An error means that the link is lost. The supervisor then says what is unsure.
    async fn obey(&mut self, command: Command) -> Result<()> {
        self.keep_up().await?;
        let reply = match command {
            Command::Answer {
                key,
                content,
                answer,
            } => match self.deliver(&key, &content, &answer).await? {
                Some(delivery) => Event::Delivery { key, delivery },
                None => return Ok(()),
            },
            Command::Send(message) => Event::Sent {
                result: self.send_message(&message).await?,
                id: message.id,
            },
            Command::Interrupt(ticket) => Event::done(ticket, self.interrupt().await),
            Command::SetMode { ticket, mode } => {
                Event::done(ticket, self.change(Setting::Mode, &mode).await)
            }
            Command::SetModel {
                ticket,
                model,
                effort,
            } => Event::done(ticket, self.set_model(model, effort).await),
            Command::Rewind { ticket, .. } | Command::ScreenKey { ticket, .. } => {
                let refusal = anyhow!("an ACP agent has no terminal, and cannot go back");
                Event::done(ticket, Err(refusal))
            }
            Command::Await(_) | Command::End => return Ok(()),
        };
        self.follower.report(reply);
        Ok(())
    }

    /// `None` if the agent has read the answer, which has been reported.
    async fn deliver(
        &mut self,
        key: &RequestKey,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Option<Delivery>> {
        let gone = |client: &Client| match client.requests.state(key) {
            Some(State::Withdrawn) => Some(Delivery::Gone(Resolution::WITHDRAWN)),
            _ => Some(Delivery::Gone(Resolution::UNKNOWN)),
        };
        if self.client().requests.state(key) != Some(State::Waiting) {
            return Ok(gone(self.client()));
        }
        let committing = Event::Committing { key: key.clone() };
        let reply = self.client().requests.reply(key, answer);
        let reply = reply.and_then(|it| self.follower.events.try_send(committing).map(|()| it));
        let reply = match reply {
            Ok(reply) => reply,
            Err(error) => return Ok(Some(Delivery::Failed(format!("{error:#}")))),
        };
        self.follower.keep_reason(key, content, answer);
        if !self.send(&reply.to_string()).await? {
            return Ok(gone(self.client()));
        }
        let settled = |client: &Client| {
            let state = client.requests.state(key);
            state.filter(|it| *it != State::Answered)
        };
        Ok(match self.wait_for(settled).await? {
            Some(State::Taken) => None,
            // The turn ended as the answer went in, and the agent may have acted on it or not.
            Some(_) => Some(Delivery::Gone(Resolution::UNKNOWN)),
            None => Some(Delivery::InDoubt(UNREAD.into())),
        })
    }

    async fn send_message(&mut self, message: &Message) -> Result<SendResult> {
        if !self.client().is_idle() {
            let busy = Trouble::new("The agent is not ready for a message.", "Wait for it.");
            return Ok(SendResult::NotNow(busy));
        }
        let frame = match prompt(self.client(), message) {
            Ok(frame) => frame,
            Err(error) => return Ok(SendResult::Failed(format!("{error:#}"))),
        };
        self.send(&frame).await?;
        Ok(SendResult::Delivered)
    }

    async fn interrupt(&mut self) -> Result<()> {
        if !self.client().is_in_turn() {
            return Ok(());
        }
        self.send(&self.client().cancel().to_string()).await?;
        let has_stopped = |client: &Client| (!client.is_in_turn()).then_some(());
        let stopped = self.wait_for(has_stopped).await?;
        stopped.context("the agent was told to stop, and has not: end the session to force it")
    }

    async fn change(&mut self, setting: Setting, value: &str) -> Result<()> {
        let Some(frame) = self.client().change(setting, value)? else {
            return Ok(());
        };
        self.send(&frame.to_string()).await?;
        let id = &frame["id"];
        match self.wait_for(|client| client.change_result(id)).await? {
            Some(result) => result.map_err(|why| anyhow!(why)),
            None => bail!("the agent has not replied"),
        }
    }

    async fn set_model(&mut self, model: Option<String>, effort: Option<String>) -> Result<()> {
        if let Some(model) = model {
            self.change(Setting::Model, &model).await?;
        }
        if let Some(effort) = effort {
            self.change(Setting::Effort, &effort).await?;
        }
        Ok(())
    }
}

/// The frame that sends a message.
fn prompt(client: &Client, message: &Message) -> Result<String> {
    let message = message.with_files_named();
    ensure!(
        message.images.is_empty() || client.takes_images(),
        "this agent takes no images"
    );
    let mut blocks: Vec<Value> = vec![json!({"type": "text", "text": message.text})];
    for image in &message.images {
        let data = BASE64_STANDARD.encode(std::fs::read(image)?);
        let kind = mime_guess::from_path(image).first_or_octet_stream();
        blocks.push(json!({"type": "image", "mimeType": kind.as_ref(), "data": data}));
    }
    let frame = client.prompt(blocks).to_string();
    ensure!(
        frame.len() < MAX_FRAME_BYTES,
        "with its images, the message is larger than {} MiB",
        MAX_FRAME_BYTES >> 20
    );
    Ok(frame)
}
