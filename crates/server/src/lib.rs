//! Beckon's server: the prompt lifecycle, the store, HTTP and WebSocket.

pub mod actions;
pub mod address;
pub mod addressing;
mod api;
mod app;
mod archive;
pub mod awake;
mod branches;
pub mod broker;
mod caller;
mod calls;
mod changes;
pub mod config;
mod content;
mod crash;
mod dispatch;
mod failure;
mod git;
pub mod home;
pub mod http;
mod hub;
pub mod launches;
mod ledger;
mod logins;
mod machines;
mod markdown;
mod mirror;
mod opinions;
pub mod orphans;
mod prompts;
mod proof;
mod proxy;
mod push;
mod qr;
mod queue;
mod repository;
mod rollback;
pub mod rules;
mod search;
mod signing;
mod slim;
pub mod store;
pub mod system;
mod terminals;
#[cfg(test)]
mod test_server;
mod uplink;
pub mod way_in;
pub mod web_app;

use std::{fs::File, path::Path};

use anyhow::Result;

use crate::{app::App, config::Config, dispatch::Dispatcher, http::Listeners, web_app::WebApp};

/// A server that has claimed its data folder and is listening.
pub struct Server {
    pub app: App,
    listeners: Listeners,
    _claim: File,
}

impl Server {
    pub async fn start(home: &Path, mut config: Config, web: WebApp) -> Result<Self> {
        beckon_common::install_tls_provider();
        home::prepare(home)?;
        let claim = home::claim(home)?;
        // Before the sessions are touched, so that a port in use disturbs nothing.
        let listeners = Listeners::bind(home, &config).await?;
        let public_url = match &config.public_url {
            Some(configured) => configured.0.clone(),
            None => listeners.reachable_url()?,
        };
        let mut address = config.listen.map_or(config::DEFAULT_LISTEN, |it| it.0);
        address.set_port(listeners.port());
        config.listen = Some(config::Listen(address));
        home::warn_if_emptied(home);
        launches::import_running(home);
        let adopted = orphans::adopt(home).await?;
        let app = App::open(home, config, public_url, web)?;
        app.ports.add(listeners.port());
        app.start().await;
        let handler = Dispatcher::new(app.clone()).link_handler();
        tokio::spawn(app.uplink.clone().run(handler));
        for session in &adopted {
            app.hub.add_notice(session, orphans::NOTICE);
        }
        Ok(Self {
            app,
            listeners,
            _claim: claim,
        })
    }

    /// The scheme, address and real port of the network listener.
    pub fn address(&self) -> String {
        self.listeners.address()
    }

    /// Serves until the future is dropped.
    pub async fn run(self) {
        self.listeners.serve(self.app.clone()).await;
    }
}

/// Has the log name a session on each line, until this is dropped.
fn session_span(id: &beckon_web::ws_types::SessionId) -> tracing::span::EnteredSpan {
    tracing::info_span!(parent: None, "session", %id).entered()
}

/// In tests the server's clock follows tokio's, so that pausing one pauses both.
#[cfg(test)]
fn now() -> beckon_web::ws_types::Millis {
    use std::{sync::LazyLock, time};

    static START: LazyLock<(time::Instant, time::Duration)> =
        LazyLock::new(|| (time::Instant::now(), time::UNIX_EPOCH.elapsed().unwrap()));
    let (instant, since_epoch) = *START;
    let passed = tokio::time::Instant::now().into_std() - instant;
    (since_epoch + passed).as_millis() as u64
}

/// The time on the server's clock.
#[cfg(not(test))]
fn now() -> beckon_web::ws_types::Millis {
    std::time::UNIX_EPOCH
        .elapsed()
        .map_or(0, |since| since.as_millis() as u64)
}
