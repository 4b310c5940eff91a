//! `stop`, `restart` and `status`. The agents run in tmux, and none of these touches them.
//!
//! The server is found by its lock on the data folder and stopped by a signal, so these also work
//! on an older server, and on one that no longer answers.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use beckon_client::Client;
use beckon_server::{
    config::Listen,
    home, orphans,
    system::{own_env, processes},
    way_in::tunnel,
};
use beckon_web::ws_types::{
    Status,
    access::GetServer,
    calls::{ListPrompts, ListSessions},
    machines::{GetMembership, Membership},
    phone::GetWayIn,
};
use clap::Parser;
use serde::Serialize;
use tokio::time::timeout;

use crate::{
    args::{Cli, Command, Format, Serve},
    logging, machines, output, server,
    server_process::end_server,
    service::Service,
};

/// The exit code of `status` when no server answers, as in `systemctl status`.
const NOT_RUNNING: u8 = 3;
/// What to do when a tunnel has a new address.
pub const PAIR_AGAIN: &str =
    "the address has changed, so each phone must pair again: run `beckon phone`";
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

/// `stop`
pub async fn stop(home: &Path) -> Result<()> {
    let was_running = home::server_process(home).is_some();
    let service = Service::of(home);
    // Otherwise its manager might start it again. This fails if it is already stopped.
    if let Some(service) = &service {
        let _ = service.stop();
    }
    end_server(home).await?;
    // Left open, it would lead to whatever takes the port next.
    tunnel::end(home);
    output::line(match (was_running, service) {
        (false, _) => "The server is not running.",
        (true, None) => "Stopped the server. The agents keep running.",
        (true, Some(_)) => {
            "Stopped the server. The agents keep running, and the service starts at your next login."
        }
    })
}

/// `restart`: the new server is this binary, with the old one's flags, or else the service.
pub async fn restart(home: &Path) -> Result<()> {
    let id = home::server_process(home);
    let old = id.and_then(processes::describe).unwrap_or_default();
    let mut args = match id {
        Some(id) => flags_of(&old)
            .with_context(|| format!("cannot tell how the server (process {id}) was started"))?,
        None => Serve::default(),
    };
    // A mistake in the settings must not leave the user without a server.
    let config = server::configure(home, &args)?;
    let service = Service::of(home).filter(|it| args.flags().is_empty() || it.process() == id);
    if id.is_some() && config.listen.is_some_and(|listen| listen.0.port() == 0) {
        args.listen = bound_address(home).await.or(args.listen);
    }

    if let Some(service) = &service {
        let _ = service.stop();
    }
    end_server(home).await?;
    if service.is_none() || !server::start_service(home).await {
        let mut env = old.env;
        env.extend(own_env());
        server::start_in_background(home, &args, env).await?;
    }
    let address = Client::local(home).call(&GetServer {}).await?.public_url;
    let verb = if id.is_some() { "Restarted" } else { "Started" };
    output::line(format!("{verb} the server at {address}"))
}

/// The flags of a running `beckon serve`, with its paths made whole.
fn flags_of(server: &processes::RunningProcess) -> Option<Serve> {
    let Command::Serve(mut args) = Cli::try_parse_from(&server.argv).ok()?.command? else {
        return None;
    };
    args.tls_cert = args.tls_cert.map(|file| server.cwd.join(file));
    args.tls_key = args.tls_key.map(|file| server.cwd.join(file));
    Some(args)
}

/// Where the server listens. The first release tells that only as its public address.
async fn bound_address(home: &Path) -> Option<Listen> {
    let client = Client::local(home);
    let reply = timeout(REPLY_TIMEOUT, client.call(&GetServer {})).await;
    let server = reply.ok()?.ok()?;
    let (_, public) = server.public_url.trim_end_matches('/').split_once("://")?;
    let address = server.listen.as_deref().unwrap_or(public);
    address.parse().ok().map(Listen)
}

/// What `status` prints.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerStatus {
    /// Whether a server answers.
    pub running: bool,
    /// Set without `running` when a server holds the data folder and does not answer.
    pub pid: Option<i32>,
    pub version: Option<String>,
    pub listen: Option<String>,
    pub public_url: Option<String>,
    /// The address that phones were paired at, if it has changed since.
    pub former_url: Option<String>,
    /// The home that this machine has joined.
    pub membership: Option<Membership>,
    /// The sessions that have not ended, with or without a server.
    pub sessions: usize,
    pub prompts: usize,
    /// The service's file, if one is installed for this data folder.
    pub service: Option<PathBuf>,
    pub home: PathBuf,
    pub log: PathBuf,
}

impl ServerStatus {
    /// Asks the server, and starts none.
    pub async fn read(home: &Path) -> Self {
        let mut status = Self {
            pid: home::server_process(home),
            service: Service::of(home).map(|service| service.file),
            home: home.to_owned(),
            log: logging::path(home),
            ..Self::default()
        };
        let asked = timeout(REPLY_TIMEOUT, status.ask(&Client::local(home))).await;
        status.running = matches!(asked, Ok(Ok(())));
        if !status.running {
            status.sessions = orphans::running_agents(home).len();
        }
        status
    }

    async fn ask(&mut self, client: &Client) -> Result<()> {
        let server = client.call(&GetServer {}).await?;
        self.version = Some(server.version);
        self.listen = server.listen;
        self.public_url = Some(server.public_url);
        let mut sessions = client.call(&ListSessions {}).await?;
        sessions.retain(|session| session.status != Status::Ended);
        self.sessions = sessions.len();
        self.prompts = client.call(&ListPrompts {}).await?.len();
        // An older server has neither call.
        self.former_url = client
            .call(&GetWayIn {})
            .await
            .ok()
            .and_then(|it| it.former_url);
        self.membership = client.call(&GetMembership {}).await.ok().flatten();
        Ok(())
    }

    /// One line for each fact.
    pub fn lines(&self) -> Vec<String> {
        let state = match (self.running, self.pid) {
            (true, Some(id)) => format!("running (process {id})"),
            (true, None) => "running".into(),
            (false, Some(id)) => format!("not answering (process {id}): run `beckon restart`"),
            (false, None) => "not running: start it with `beckon restart`".into(),
        };
        let path = |path: &PathBuf| path.display().to_string();
        let facts = [
            ("Server", Some(state)),
            ("Version", self.version.clone()),
            ("Listens on", self.listen.clone()),
            ("Address", self.public_url.clone()),
            (
                "Phones",
                self.former_url.as_ref().map(|_| PAIR_AGAIN.into()),
            ),
            (
                "Home",
                self.membership.as_ref().map(machines::describe_membership),
            ),
            ("Sessions", Some(self.sessions.to_string())),
            ("Prompts", self.running.then(|| self.prompts.to_string())),
            ("Service", self.service.as_ref().map(path)),
            ("Data", Some(path(&self.home))),
            ("Log", Some(path(&self.log))),
        ];
        let line = |(name, value): (&str, Option<String>)| Some(format!("{name:<11} {}", value?));
        facts.into_iter().filter_map(line).collect()
    }
}

/// `status`
pub async fn status(home: &Path, format: Format) -> Result<ExitCode> {
    let status = ServerStatus::read(home).await;
    if format.json {
        output::json(&status)?;
    } else {
        output::line(status.lines().join("\n"))?;
    }
    Ok(if status.running {
        ExitCode::SUCCESS
    } else {
        NOT_RUNNING.into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_keeps_the_flags_but_prints_no_pairing_link() {
        let argv = "/old/beckon serve --pair --listen=127.0.0.1:9 --public-url https://a.test/b \
                    --tls-cert cert.pem --tls-key /keys/key.pem";
        let server = processes::RunningProcess {
            argv: argv.split_whitespace().map(Into::into).collect(),
            cwd: "/started/here".into(),
            ..Default::default()
        };
        assert_eq!(
            flags_of(&server).unwrap().flags().join(" ".as_ref()),
            "--listen 127.0.0.1:9 --public-url https://a.test/b/ \
             --tls-cert /started/here/cert.pem --tls-key /keys/key.pem"
        );
    }
}
