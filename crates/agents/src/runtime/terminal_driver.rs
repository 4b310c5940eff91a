//! The driver of an agent that has a terminal UI: wait for news or a command, look at the screen, tell the adapter.

use std::time::Duration;

use anyhow::{Context, Result};
use beckon_web::ws_types::{Answer, Key, PromptContent, Trouble};
use tokio::time::{Instant, sleep_until};

use super::{Runtime, SMALLEST_SIZE, mirror::UnknownScreen};
use crate::{
    Adapter, Command, Commands, Delivery, Env, Event, Events, Launch, Link, Reading, Recovery,
    RequestKey, SendResult,
    support::until,
    tmux::{Pane, Screen},
};

/// While a pane keeps changing, it is read at most this often.
const PACE: Duration = Duration::from_millis(25);
const STREAMING_PACE: Duration = Duration::from_millis(250);

/// An adapter that took longer than this over a screen has waited for something, and is shown a new one.
const STALE_AFTER: Duration = Duration::from_millis(500);

/// Commands wait this long for an adapter to find out what the agent waits on.
const SYNC_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a mirrored screen is given to change after a key.
const KEY_EFFECT_TIMEOUT: Duration = Duration::from_secs(1);

/// Drives a session until the pane or the commands end.
pub async fn run(
    runtime: &Runtime,
    launch: Launch,
    recovery: Recovery,
    commands: &mut dyn Commands,
    events: Events,
) -> Result<()> {
    let agent = launch.agent()?;
    let tmux = runtime.tmux(&launch.session_id)?;
    let pane = Pane::open(&tmux, launch.session_id.as_str()).await?;
    let env = launch.env.clone();
    let link = Link {
        launch,
        pane: pane.clone(),
        events: events.clone(),
        recovery,
    };
    let mut session = TerminalSession {
        adapter: agent.attach(link).await?,
        pane,
        events,
        env,
        mirror: UnknownScreen::default(),
        trouble: None,
    };
    let result = session.run(commands).await;
    session.adapter.finish().await;
    result
}

struct TerminalSession {
    adapter: Box<dyn Adapter>,
    pane: Pane,
    events: Events,
    /// For hiding its secrets in a mirrored screen.
    env: Env,
    mirror: UnknownScreen,
    /// The last that was reported.
    trouble: Option<Trouble>,
}

impl TerminalSession {
    async fn run(&mut self, commands: &mut dyn Commands) -> Result<()> {
        let mut pane = self.pane.clone();
        let sync_deadline = Instant::now() + SYNC_TIMEOUT;
        let mut synced = false;
        loop {
            let screen = pane.capture().await?;
            let captured = Instant::now();
            self.observe(&screen).await;
            if captured.elapsed() > STALE_AFTER {
                continue;
            }
            if !synced && self.adapter.is_synced() {
                synced = true;
                self.events.send(Event::Synced);
            }
            let takes_commands = synced || Instant::now() >= sync_deadline;
            let pace = if self.adapter.is_only_streaming() {
                STREAMING_PACE
            } else {
                PACE
            };
            let next_look = Instant::now() + pace;
            let pane_changed = async {
                sleep_until(next_look).await;
                pane.changed().await;
            };
            tokio::select! {
                biased;
                command = commands.next(), if takes_commands => match command {
                    Some(command) => self.obey(command).await?,
                    None => return Ok(()),
                },
                () = self.adapter.wait(), if !screen.suspended => {}
                () = pane_changed => {}
                () = until(self.mirror.deadline()), if !screen.suspended => {}
                () = sleep_until(sync_deadline), if !takes_commands => {}
            }
        }
    }

    async fn observe(&mut self, screen: &Screen) {
        // A suspended agent has put its screen away, but still waits on whatever it did.
        if screen.suspended {
            self.report_trouble(Some(Trouble::new(
                "It was suspended with Ctrl+Z in its terminal.",
                "Run `fg` there. An answer, Stop or `beckon attach` also wakes it.",
            )));
            return;
        }
        let (columns, rows) = screen.size;
        let (fewest_columns, fewest_rows) = SMALLEST_SIZE;
        let is_cramped = columns < fewest_columns || rows < fewest_rows;
        if is_cramped
            && !screen.attached
            && let Err(error) = self.pane.restore_size().await
        {
            tracing::debug!("cannot resize the pane: {error:#}");
        }
        let reading = self.adapter.observe(screen).await.unwrap_or_else(|error| {
            tracing::warn!("cannot follow the agent: {error:#}");
            Reading::Unknown
        });
        let mirrored = self
            .mirror
            .update(reading, screen, &self.env, Instant::now());
        if let Some(mirror) = mirrored {
            self.events.send(Event::Screen(mirror));
        }
        self.report_trouble(self.adapter.trouble());
    }

    fn report_trouble(&mut self, trouble: Option<Trouble>) {
        if trouble != self.trouble {
            self.trouble.clone_from(&trouble);
            self.events.send(Event::Trouble(trouble));
        }
    }

    /// An error means that the link is lost, and that nothing was done.
    async fn obey(&mut self, command: Command) -> Result<()> {
        // The pane is read only now and then, and the command is judged by what it shows at this moment.
        let screen = self.pane.capture_awake().await?;
        self.observe(&screen).await;
        let reply = match command {
            Command::Answer {
                key,
                content,
                answer,
            } => {
                let delivery = self.deliver(&key, &content, &answer).await;
                Event::Delivery { key, delivery }
            }
            Command::Send(message) => {
                let result = self.adapter.send(&message).await;
                Event::Sent {
                    id: message.id,
                    result: result.unwrap_or_else(|error| SendResult::Failed(format!("{error:#}"))),
                }
            }
            Command::Interrupt(ticket) => Event::done(ticket, self.adapter.interrupt().await),
            Command::SetMode { ticket, mode } => {
                Event::done(ticket, self.adapter.set_mode(&mode).await)
            }
            Command::SetModel {
                ticket,
                model,
                effort,
            } => {
                let change = self.adapter.set_model(model.as_deref(), effort.as_deref());
                Event::done(ticket, change.await)
            }
            Command::Await(wanted) => {
                self.adapter.await_opening(wanted);
                return Ok(());
            }
            Command::Rewind { ticket, to } => Event::done(ticket, self.adapter.rewind(&to).await),
            Command::ScreenKey {
                ticket,
                revision,
                key,
            } => Event::done(ticket, self.press(revision, key).await),
            // The supervisor keeps this one to itself.
            Command::End => return Ok(()),
        };
        self.events.send(reply);
        Ok(())
    }

    async fn deliver(
        &mut self,
        key: &RequestKey,
        content: &PromptContent,
        answer: &Answer,
    ) -> Delivery {
        let prepared = match self.adapter.prepare(key, content, answer).await {
            Ok(prepared) => prepared,
            Err(error) => return Delivery::Failed(format!("{error:#}")),
        };
        if prepared.writes()
            && let Err(error) = self.events.try_send(Event::Committing { key: key.clone() })
        {
            return Delivery::Failed(format!("{error:#}"));
        }
        prepared.commit().await.into()
    }

    /// Presses a key in the mirrored dialog, if the screen is still the one that the user saw.
    async fn press(&mut self, revision: u64, key: Key) -> Result<()> {
        let as_seen = |screen: &Screen| {
            let is_current = self.mirror.is_current(revision, screen);
            is_current.then(|| screen.text.clone())
        };
        let (mut guard, before) = self
            .pane
            .guard(as_seen)
            .await?
            .context("the screen changed, so the key was not sent")?;
        guard.press(key).await?;
        self.mirror.spend();
        let changed = |screen: &Screen| (screen.text != before).then_some(());
        guard.wait_for(KEY_EFFECT_TIMEOUT, changed).await?;
        Ok(())
    }
}
