//! `machines`, `join` and `leave`.

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use anyhow::{Context, Result};
use beckon_client::Client;
use beckon_web::ws_types::machines::{
    InviteMachine, JoinHome, LeaveHome, ListMachines, Machine, Membership, RemoveMachine,
    RevokeInvitations,
};

use crate::{
    args::{Format, MachineAction},
    asking::parse_seconds,
    output, server,
};

/// `machines`
pub async fn run(home: &Path, format: Format, action: Option<MachineAction>) -> Result<()> {
    let client = server::started(home).await?;
    match action {
        Some(MachineAction::Invite { reusable, time }) => {
            invite(&client, format, reusable, time).await
        }
        Some(MachineAction::RevokeInvitations) => {
            let count = client.call(&RevokeInvitations {}).await?;
            output::line(format!(
                "Invitations ended: {count}. The machines that have joined stay."
            ))
        }
        Some(MachineAction::Remove { name }) => Ok(client.call(&RemoveMachine { name }).await?),
        None => {
            let machines = client.call(&ListMachines {}).await?;
            output::list(
                format,
                &machines,
                ["NAME", "STATE", "LAST SEEN", "SESSIONS", "VERSION"],
                row,
            )
        }
    }
}

fn row(machine: &Machine) -> [String; 5] {
    let state = if machine.online { "online" } else { "away" };
    let kind = if machine.is_temporary {
        ", temporary"
    } else {
        ""
    };
    [
        machine.name.clone(),
        format!("{state}{kind}"),
        output::time(machine.last_seen_at),
        machine.sessions.to_string(),
        machine.version.clone(),
    ]
}

async fn invite(
    client: &Client,
    format: Format,
    is_reusable: bool,
    time: Option<String>,
) -> Result<()> {
    let seconds = time.as_deref().map(parse_seconds).transpose()?;
    let invitation = client
        .call(&InviteMachine {
            is_reusable,
            seconds,
        })
        .await?;
    if let Some(warning) = &invitation.warning {
        eprintln!("beckon: {warning}");
    }
    if format.json {
        return output::json(&invitation);
    }
    if !io::stdout().is_terminal() {
        return output::line(invitation.link);
    }
    let uses = if is_reusable {
        "any number of times"
    } else {
        "once"
    };
    output::line(format!(
        "On the other machine, run:\n\n  beckon join '{}'\n\nIt works {uses}, until {}.",
        invitation.link,
        output::time(invitation.expires_at)
    ))
}

/// The name of a machine as the home spells it, or with none the empty name, which stands for this server.
pub async fn named(client: &Client, name: Option<String>) -> Result<String> {
    let Some(name) = name else {
        return Ok(String::new());
    };
    let mut names = client
        .call(&ListMachines {})
        .await?
        .into_iter()
        .map(|it| it.name);
    let found = names.find(|it| it.eq_ignore_ascii_case(name.trim()));
    found.with_context(|| format!("unknown machine {name:?}: `beckon machines` lists them"))
}

/// `join`
pub async fn join(home: &Path, link: String, name: Option<String>) -> Result<()> {
    let link = output::text_or_stdin(link)?;
    let joined = server::started(home)
        .await?
        .call(&JoinHome { link, name })
        .await?;
    output::line(format!(
        "Joined the home at {} as “{}”.\n\
         That home now controls this machine: whoever has full rights there can start agents, answer them, \
         read files and run commands here, as you.\n\
         It also sends this machine's notifications. `beckon leave` ends all of that.",
        joined.address, joined.name
    ))
}

/// `leave`
pub async fn leave(home: &Path) -> Result<()> {
    let parting = server::started(home).await?.call(&LeaveHome {}).await?;
    output::line(match parting.is_home_told {
        true => "Left the home. The agents keep running.",
        false => {
            "Left the home, which could not be told: it lists this machine as away until you run \
             `beckon machines remove` there. The agents keep running."
        }
    })
}

/// How this machine stands with its home, on one line.
pub fn describe_membership(joined: &Membership) -> String {
    let state = match (joined.online, &joined.problem) {
        (true, _) => "linked".into(),
        (false, Some(problem)) => format!("not linked: {problem}"),
        (false, None) => "not linked yet".into(),
    };
    format!("{}, as “{}”, {state}", joined.address, joined.name)
}
