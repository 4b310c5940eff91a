//! The loop of one session: wait for news or a command, look at the screen, tell the driver.

use std::{collections::VecDeque, time::Duration};

use anyhow::{Context, Result};
use beckon_web::ws_types::Key;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use super::mirror::Mirror;
use crate::{
    Command, Delivery, Driver, Event, Events, Launch, Link, Reading, Recovery, SendResult,
    support::until,
    tmux::{Pane, Screen, Tmux},
};

/// While a pane keeps changing, it is read at most this often.
const PACE: Duration = Duration::from_millis(25);

const COASTING_PACE: Duration = Duration::from_millis(250);
const STALE: Duration = Duration::from_millis(500);

/// Time for an answer that was cut short by a crash to take effect, before the agent is looked at.
const AFTERMATH: Duration = Duration::from_secs(1);

/// After this, a driver that still cannot tell what the agent waits on holds nothing up any longer.
const SYNC_PATIENCE: Duration = Duration::from_secs(10);

/// Dialogs lose their options in less room than this.
const SMALLEST: (u16, u16) = (80, 30);

/// Returns when the agent has exited or was told to.
pub async fn run(
    tmux: &Tmux,
    launch: Launch,
    recovery: Recovery,
    mut commands: mpsc::UnboundedReceiver<Command>,
    events: &Events,
) -> Result<()> {
    if recovery.delivering {
        sleep(AFTERMATH).await;
    }
    let mut pane = Pane::open(tmux, launch.session_id.as_str()).await?;
    let link = Link {
        launch: launch.clone(),
        pane: pane.clone(),
        events: events.clone(),
        recovery,
    };
    let driver = crate::find(&launch.agent)?.attach(link).await?;
    let mut session = Session {
        driver,
        pane: pane.clone(),
        events,
        launch,
        mirror: Mirror::default(),
    };
    let mut sync_by = Some(Instant::now() + SYNC_PATIENCE);
    let mut backlog = VecDeque::new();
    while let Ok(screen) = pane.capture().await {
        let looked = Instant::now();
        session.observe(&screen).await;
        // It has waited for something, and the screen it was given is old.
        if looked.elapsed() > STALE {
            continue;
        }
        if sync_by
            .take_if(|by| session.driver.is_synced() || *by <= Instant::now())
            .is_some()
        {
            events.send(Event::Synced);
        }
        if let Some(command) = backlog.pop_front_if(|_| sync_by.is_none()) {
            session.obey(command).await;
            continue;
        }
        let next_look = Instant::now()
            + if session.driver.is_coasting() {
                COASTING_PACE
            } else {
                PACE
            };
        tokio::select! {
            command = commands.recv() => match command {
                None | Some(Command::End) => break,
                Some(command) => backlog.push_back(command),
            },
            () = session.driver.wait() => {}
            () = async { sleep_until(next_look).await; pane.changed().await } => {}
            () = until(session.mirror.deadline()) => {}
            () = until(sync_by) => {}
        }
    }
    session.driver.finish().await;
    Ok(())
}

struct Session<'a> {
    driver: Box<dyn Driver>,
    pane: Pane,
    events: &'a Events,
    launch: Launch,
    mirror: Mirror,
}

impl Session<'_> {
    async fn observe(&mut self, screen: &Screen) {
        if !screen.attached && (screen.size.0 < SMALLEST.0 || screen.size.1 < SMALLEST.1) {
            let _ = self.pane.restore_size().await;
        }
        let reading = self.driver.observe(screen).await.unwrap_or_else(|error| {
            tracing::warn!("session {}: {error:#}", self.launch.session_id);
            Reading::Unknown
        });
        if let Some(mirror) = self
            .mirror
            .update(reading, screen, &self.launch.env, Instant::now())
        {
            self.events.send(Event::Screen(mirror));
        }
    }

    async fn obey(&mut self, command: Command) {
        let words = |error: anyhow::Error| format!("{error:#}");
        let done = |ticket, result: Result<()>| Event::Done {
            ticket,
            result: result.map_err(words),
        };
        let reply = match command {
            Command::Answer {
                key,
                content,
                answer,
            } => {
                let delivery = self.driver.answer(&key, &content, &answer).await;
                Event::Delivery {
                    key,
                    delivery: delivery.unwrap_or_else(|error| Delivery::Failed(words(error))),
                }
            }
            Command::Send(message) => {
                let result = self.driver.send(&message).await;
                Event::Sent {
                    id: message.id,
                    result: result.unwrap_or_else(|error| SendResult::Failed(words(error))),
                }
            }
            Command::Interrupt(ticket) => done(ticket, self.driver.interrupt().await),
            Command::SetMode { ticket, mode } => done(ticket, self.driver.set_mode(&mode).await),
            Command::Rewind { ticket, to } => done(ticket, self.driver.rewind(&to).await),
            Command::ScreenKey {
                ticket,
                revision,
                key,
            } => done(ticket, self.press(revision, key).await),
            Command::End => return,
        };
        self.events.send(reply);
    }

    async fn press(&mut self, revision: u64, key: Key) -> Result<()> {
        let seen = self.pane.guard(|screen| {
            self.mirror
                .is_current(revision, screen)
                .then(|| screen.text.clone())
        });
        let (mut guard, before) = seen
            .await?
            .context("the screen changed, so the key was not sent")?;
        guard.press(key).await?;
        self.mirror.spend();
        guard
            .wait_for(Duration::from_secs(1), |screen| {
                (screen.text != before).then_some(())
            })
            .await
            .map(drop)
    }
}
