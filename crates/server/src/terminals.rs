//! The calls for live terminals.
//!
//! A terminal is joined when it is first asked for, and left when nobody has asked for a while. Its screen is
//! captured only within a call.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use beckon_agents::live::LiveTerminal;
use beckon_web::ws_types::{
    Capability, SessionId, Status,
    terminal::{
        GetScreen, Keystroke, MAX_KEYSTROKES, MAX_PASTE_BYTES, TerminalKind, TerminalScreen,
        TypeKeys, Typed,
    },
};
use tokio::{sync::Mutex, time::sleep};

use crate::{
    api::Api,
    caller::{Caller, Right},
    hub::Hub,
};

/// How long a call for a newer screen waits for one.
const LONGEST_WAIT: Duration = Duration::from_secs(4);
/// A terminal that no call has used for this long is left.
const LINGER: Duration = Duration::from_secs(3);

type Name = (SessionId, TerminalKind);

/// The terminals that someone watches.
#[derive(Clone)]
pub struct Terminals {
    hub: Hub,
    joined: Arc<Mutex<HashMap<Name, Arc<LiveTerminal>>>>,
}

/// The calls for live terminals. A terminal shows files, so even watching needs every right.
pub fn routes() -> Api<Terminals> {
    Api::new()
        .call(Right::Full, get_screen)
        .call(Right::Full, type_keys)
}

async fn get_screen(terminals: Terminals, _: Caller, request: GetScreen) -> Result<TerminalScreen> {
    let id = &request.session_id;
    let terminal = terminals.join((id.clone(), request.terminal)).await?;
    if let Some(size) = request.size {
        terminal.fit(size).await?;
    }
    let open_requests = || terminals.hub.open_requests(id);
    terminal
        .screen(request.after, LONGEST_WAIT, &open_requests)
        .await
}

async fn type_keys(terminals: Terminals, caller: Caller, request: TypeKeys) -> Result<Typed> {
    check(&request.keys)?;
    let id = &request.session_id;
    let terminal = terminals.join((id.clone(), request.terminal)).await?;
    let open_requests = || terminals.hub.open_requests(id);
    let (typed, settled) = terminal
        .type_keys(request.target, &request.keys, &open_requests)
        .await;
    if let Some(settled) = settled {
        terminals.hub.record_keys(id, settled, caller.actor());
    }
    Ok(typed)
}

fn check(keys: &[Keystroke]) -> Result<()> {
    ensure!(
        keys.len() <= MAX_KEYSTROKES,
        "one call types at most {MAX_KEYSTROKES} keys"
    );
    for key in keys {
        match key {
            Keystroke::Char(character) => {
                ensure!(
                    !character.is_control(),
                    "{character:?} is not a key that can be typed"
                );
            }
            Keystroke::Control(letter) => {
                ensure!(
                    letter.is_ascii_alphabetic(),
                    "Ctrl goes with a letter, not with {letter:?}"
                );
            }
            Keystroke::Paste(text) => {
                ensure!(
                    text.len() <= MAX_PASTE_BYTES,
                    "a paste has at most {} KiB",
                    MAX_PASTE_BYTES >> 10
                );
            }
            _ => {}
        }
    }
    Ok(())
}

impl Terminals {
    /// Joins nothing yet.
    pub fn new(hub: Hub) -> Self {
        Self {
            hub,
            joined: Arc::default(),
        }
    }

    async fn join(&self, name: Name) -> Result<Arc<LiveTerminal>> {
        let (id, kind) = &name;
        let session = self.hub.session(id)?;
        ensure!(session.status != Status::Ended, "The session has ended.");
        ensure!(
            session.can(Capability::Terminal),
            "A headless run has no terminal."
        );
        let mut joined = self.joined.lock().await;
        if let Some(terminal) = joined.get(&name).filter(|it| !it.is_closed()) {
            return Ok(terminal.clone());
        }
        let runtime = self.hub.runtime();
        let terminal = Arc::new(match kind {
            TerminalKind::Agent => runtime.watch_agent(id).await?,
            TerminalKind::Shell => runtime.watch_shell(id, session.cwd.as_ref()).await?,
        });
        if joined.insert(name.clone(), terminal.clone()).is_none() {
            tokio::spawn(self.clone().leave_when_unused(name));
        }
        Ok(terminal)
    }

    async fn leave_when_unused(self, name: Name) {
        let mut was_unused = false;
        loop {
            sleep(LINGER).await;
            let mut joined = self.joined.lock().await;
            // Each call holds a clone while it runs.
            let is_unused = joined
                .get(&name)
                .is_none_or(|it| Arc::strong_count(it) == 1);
            if is_unused && was_unused {
                if let Some(terminal) = joined.remove(&name) {
                    terminal.leave().await;
                }
                return;
            }
            was_unused = is_unused;
        }
    }
}
