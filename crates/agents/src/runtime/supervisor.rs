//! The owner of one session.
//!
//! A supervisor runs a [`Driver`], and passes commands and events between it and the server. When the driver stops,
//! whether by an error, a panic or a closed link, the [`Host`] is asked about the agent: if that lives, the driver is
//! run again with what the [`Journal`] remembers. Only [`Command::End`] ends a live agent, and the supervisor acts on
//! it at once, whatever the driver is doing.

#[cfg(test)]
mod tests;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use async_trait::async_trait;
use beckon_web::ws_types::{Exit, Trouble};
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    sync::{Notify, mpsc},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use crate::{Command, Commands, Driver, Event, Events, support::until};

/// The wait before a new link. It doubles while links keep failing.
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(5);

/// How long a driver gets to report the rest of the transcript when its session is ended.
const FINISH_TIMEOUT: Duration = Duration::from_millis(500);

/// Where a session's processes run.
#[async_trait]
pub trait Host: Send + Sync {
    /// Whether the agent lives. When that cannot be told, it is taken to.
    async fn is_running(&self) -> bool;

    /// Ends what is left of the session, and says how it went.
    async fn end(&self, ending: SessionEnd) -> Exit;
}

/// Why a session is over.
#[derive(Debug, PartialEq)]
pub enum SessionEnd {
    /// The agent exited. What it chose to leave running is left, as it would be without Beckon.
    Exited,
    /// Someone ended it. `memo` is the driver's last.
    Ordered { memo: Option<Value> },
}

/// Returns when the session is over, or when `commands` closes, which leaves the agent running.
pub async fn supervise(
    driver: &dyn Driver,
    host: &dyn Host,
    journal: Journal,
    mut commands: mpsc::UnboundedReceiver<Command>,
    server: Events,
) {
    let relay = Arc::new(Relay {
        journal: Mutex::new(journal),
        server,
        changed: Notify::new(),
    });
    let (sender, receiver) = mpsc::unbounded_channel();
    let closing = CancellationToken::new();
    let mut inbox = Inbox {
        receiver,
        closing: closing.clone(),
        relay: relay.clone(),
    };
    let mut linked = Box::pin(keep_linked(driver, host, &relay, &mut inbox));
    let mut troubles = Box::pin(report_troubles(&relay));
    let ending = loop {
        tokio::select! {
            command = commands.recv() => match command {
                None => return,
                Some(Command::End) => {
                    tracing::info!("told to end");
                    closing.cancel();
                    // A driver that is stuck is dropped.
                    let _ = timeout(FINISH_TIMEOUT, &mut linked).await;
                    let memo = relay.journal.lock().recovery().memo.clone();
                    break SessionEnd::Ordered { memo };
                }
                Some(command) => sender.send(command).expect("the inbox outlives this loop"),
            },
            () = &mut linked => break SessionEnd::Exited,
            () = &mut troubles => {}
        }
    };
    drop(linked);
    let exit = host.end(ending).await;
    tracing::info!(code = exit.code, survivors = ?exit.survivors, "the agent has gone");
    relay.server.send(Event::Exited(exit));
}

/// Runs the driver again and again. Returns when the agent has exited, or the inbox is closing.
async fn keep_linked(driver: &dyn Driver, host: &dyn Host, relay: &Arc<Relay>, inbox: &mut Inbox) {
    let mut retry = FIRST_RETRY;
    loop {
        let started = Instant::now();
        let why = run_once(driver, relay, inbox).await;
        if inbox.closing.is_cancelled() || !host.is_running().await {
            return;
        }
        tracing::warn!("the link was lost while the agent lives: {why}");
        if relay.journal.lock().is_synced() && started.elapsed() > retry {
            retry = FIRST_RETRY;
        }
        let owed = relay.journal.lock().link_lost(why, Instant::now());
        relay.pass_on(owed);
        sleep(retry).await;
        retry = LONGEST_RETRY.min(retry * 2);
    }
}

/// Runs the driver until it stops, and says why it did.
async fn run_once(driver: &dyn Driver, relay: &Arc<Relay>, inbox: &mut Inbox) -> String {
    relay.journal.lock().connecting();
    let recovery = relay.journal.lock().recovery().clone();
    let sink = relay.clone();
    let events = Events::fallible(move |event| {
        if matches!(event, Event::Committing { .. }) {
            sink.server.try_send(event.clone())?;
            sink.journal.lock().record(event, Instant::now());
        } else {
            let heard = sink.journal.lock().record(event, Instant::now());
            sink.pass_on(heard);
        }
        Ok(())
    });
    let run = AssertUnwindSafe(driver.run(recovery, inbox, events));
    match run.catch_unwind().await {
        Ok(Ok(())) => "its driver stopped".into(),
        Ok(Err(error)) => format!("{error:#}"),
        Err(_) => "its driver panicked, which is a bug in Beckon".into(),
    }
}

/// Tells the server each change of the session's trouble. It never returns.
async fn report_troubles(relay: &Relay) {
    let mut reported: Option<Trouble> = None;
    loop {
        let now = Instant::now();
        let trouble = relay.journal.lock().trouble(now);
        let next_change = relay.journal.lock().next_change(now);
        if trouble != reported {
            reported.clone_from(&trouble);
            relay.server.send(Event::Trouble(trouble));
        }
        tokio::select! {
            () = relay.changed.notified() => {}
            () = until(next_change) => {}
        }
    }
}

/// What stands between a driver and the server.
struct Relay {
    journal: Mutex<Journal>,
    server: Events,
    /// Notified when the journal may have changed.
    changed: Notify,
}

impl Relay {
    fn pass_on(&self, events: Vec<Event>) {
        for event in events {
            self.server.send(event);
        }
        self.changed.notify_one();
    }
}

/// The commands that no driver has taken yet. They wait here through a lost link.
struct Inbox {
    receiver: mpsc::UnboundedReceiver<Command>,
    closing: CancellationToken,
    relay: Arc<Relay>,
}

#[async_trait]
impl Commands for Inbox {
    async fn next(&mut self) -> Option<Command> {
        let command = tokio::select! {
            biased;
            () = self.closing.cancelled() => None,
            command = self.receiver.recv() => command,
        }?;
        self.relay
            .journal
            .lock()
            .command_taken(&command, Instant::now());
        self.relay.changed.notify_one();
        Some(command)
    }
}
