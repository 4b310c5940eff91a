//! Checks of the running server and its sessions.

use std::path::Path;

use beckon_agents::runtime::Runtime;
use beckon_client::Client;
use beckon_server::{address::is_only_local, home, orphans};
use beckon_web::ws_types::{
    Session, Status,
    access::GetServer,
    calls::ListSessions,
    machines::{GetMembership, ListMachines},
    phone::GetWayIn,
};
use tokio::time::timeout;

use super::{
    CHECK_TIMEOUT,
    Finding::{self, Fine, Problem, Warning},
};
use crate::{control::PAIR_AGAIN, machines::describe_membership};

/// The server's address, what holds each session up, and any agent that no session shows.
pub(super) async fn check(home: &Path) -> Vec<Finding> {
    let client = Client::local(home);
    let mut findings = Vec::new();
    let answer = timeout(CHECK_TIMEOUT, client.call(&GetServer {})).await;
    let Ok(Ok(server)) = answer else {
        findings.push(match home::server_process(home) {
            Some(id) => Problem(format!(
                "the server (process {id}) does not answer: run `beckon restart`"
            )),
            None => Warning(
                "the server is not running: run `beckon serve`, or `beckon service install`".into(),
            ),
        });
        findings.extend(unseen_agents(home, &[]));
        return findings;
    };
    findings.push(address(&server.public_url).await);
    findings.extend(links(&client).await);
    let own_version = env!("CARGO_PKG_VERSION");
    if server.version != own_version || server.listen.is_none() {
        findings.push(Warning(
            "the server is another version of Beckon than this command: run `beckon restart`"
                .into(),
        ));
    }
    let mut running = sessions(home).await;
    running.retain(|session| session.status != Status::Ended && session.machine.is_empty());
    for session in &running {
        findings.extend(session_findings(home, session));
    }
    findings.extend(unseen_agents(home, &running));
    findings
}

/// The way in, the home and the machines. An older server has none of them.
async fn links(client: &Client) -> Vec<Finding> {
    let mut findings = Vec::new();
    let way_in = client.call(&GetWayIn {}).await.unwrap_or_default();
    findings.extend(
        way_in
            .problem
            .map(|it| Problem(format!("the way in is closed: {it}"))),
    );
    findings.extend(way_in.former_url.map(|_| Warning(PAIR_AGAIN.into())));
    if let Ok(Some(joined)) = client.call(&GetMembership {}).await {
        let line = format!("home {}", describe_membership(&joined));
        findings.push(if joined.online {
            Fine(line)
        } else {
            Problem(line)
        });
    }
    let mut machines = client.call(&ListMachines {}).await.unwrap_or_default();
    machines.retain(|it| !it.online && !it.is_temporary);
    findings.extend(
        machines
            .iter()
            .map(|it| Warning(format!("the machine {} is away", it.name))),
    );
    findings
}

/// The server's sessions, or none if it does not answer.
pub(super) async fn sessions(home: &Path) -> Vec<Session> {
    match timeout(CHECK_TIMEOUT, Client::local(home).call(&ListSessions {})).await {
        Ok(Ok(sessions)) => sessions,
        _ => Vec::new(),
    }
}

fn session_findings(home: &Path, session: &Session) -> Vec<Finding> {
    let name = format!("session {} ({})", session.session_id, session.agent_label);
    let mut findings = Vec::new();
    if let Some(trouble) = &session.trouble {
        findings.push(Problem(format!(
            "{name}: {} {}",
            trouble.cause, trouble.fix
        )));
    }
    if let Ok(launch) = Runtime::new(home).launch_of(&session.session_id)
        && !launch.beckon.exists()
    {
        findings.push(Warning(format!(
            "{name}: its hooks run {}, which has gone: link Beckon there, or end and resume it",
            launch.beckon.display()
        )));
    }
    findings
}

fn unseen_agents(home: &Path, shown: &[Session]) -> Vec<Finding> {
    let mut running = orphans::running_agents(home);
    running.retain(|id, _| shown.iter().all(|session| session.session_id != *id));
    let mut findings = Vec::new();
    for (id, orphans::RunningAgent { process, .. }) in running {
        findings.push(Warning(format!(
            "session {id} still runs in {} as process {}, and no server shows it: \
             run `beckon restart`",
            process.cwd.display(),
            process.id
        )));
    }
    findings
}

async fn address(url: &str) -> Finding {
    let reach = async {
        let client = Client::remote(url, "")?;
        let request = client.request(Default::default(), "health");
        anyhow::Ok(timeout(CHECK_TIMEOUT, client.send(request)).await??)
    };
    let is_local = url.parse().is_ok_and(|url| is_only_local(&url));
    match reach.await {
        Err(error) => Problem(format!(
            "{url} does not reach Beckon ({error:#}): check the proxy in front, or public_url"
        )),
        Ok(_) if is_local => Warning(format!(
            "only this machine can open {url}: for a phone, run `beckon phone`"
        )),
        Ok(_) if url.starts_with("http:") => Warning(format!(
            "{url} is plain HTTP, so it is not private and has no notifications: use HTTPS"
        )),
        Ok(_) => Fine(format!("public address {url}")),
    }
}
