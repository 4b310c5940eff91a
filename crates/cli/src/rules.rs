//! `rules`, `rules add` and `rules remove`.

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use beckon_client::Client;
use beckon_web::{
    state::{
        rules::{history, summary},
        text::reveal,
    },
    ws_types::{
        Actor, describe_ending,
        machines::On,
        network::{ListRules, RemoveRule},
        rules::{
            AddRule, ListAllRules, PreviewRule, Rule, RuleEffect, RuleKind, RulePreview, Scope,
            Terms,
        },
    },
};

use crate::{
    args::{Format, NewRule, RuleAction},
    asking::{confirms, parse_seconds},
    machines, output, server, sessions,
};

pub async fn run(
    home: &Path,
    format: Format,
    all: bool,
    machine: Option<String>,
    action: Option<RuleAction>,
) -> Result<()> {
    let client = server::started(home).await?;
    let machine = &machines::named(&client, machine).await?;
    match action {
        Some(RuleAction::Add(rule)) => add(&client, machine, *rule).await,
        Some(RuleAction::Remove { id }) => {
            Ok(client.call(&On::new(machine, RemoveRule { id })).await?)
        }
        None if format.json && !all => {
            output::json(&client.call(&On::new(machine, ListRules {})).await?)
        }
        None => {
            let rules = client.call(&On::new(machine, ListAllRules {})).await?;
            output::list(
                format,
                &rules,
                ["ID", "RULE", "WHERE", "UNTIL", "USES", "LAST USED"],
                row,
            )
        }
    }
}

fn row(rule: &Rule) -> [String; 6] {
    [
        rule.id.to_string(),
        summary(&rule.terms),
        describe_scope(&rule.terms.scope),
        rule.expires_at.map_or("removed".into(), output::time),
        rule.uses.to_string(),
        rule.last_used_at.map_or("never".into(), output::time),
    ]
}

fn describe_scope(scope: &Scope) -> String {
    match scope {
        Scope::Session { session_id } => format!("in the session {session_id}"),
        Scope::Project { folder } => format!("in {folder}"),
        Scope::Everywhere => "everywhere".into(),
        Scope::AllMachines => "on all machines".into(),
    }
}

async fn add(client: &Client, machine: &str, args: NewRule) -> Result<()> {
    let seconds = args.time.as_deref().map(parse_seconds).transpose()?;
    let terms = terms(client, machine, &args).await?;
    let preview = client.call(&On::new(machine, PreviewRule(terms))).await?;
    if args.dry_run {
        return match args.format.json {
            true => output::json(&preview),
            false => output::line(describe(&preview)),
        };
    }
    eprintln!("{}", reveal(&describe(&preview)));
    if preview.warning.is_some() && io::stdin().is_terminal() {
        ensure!(confirms("Save it all the same?")?, "the rule was not saved");
    }
    let terms = preview.terms;
    let rule = client
        .call(&On::new(machine, AddRule { terms, seconds }))
        .await?;
    match args.format.json {
        true => output::json(&rule),
        false => output::line(rule.id.to_string()),
    }
}

async fn terms(client: &Client, machine: &str, args: &NewRule) -> Result<Terms> {
    let patterns = [
        (RuleKind::Command, &args.command),
        (RuleKind::Edit, &args.edit),
        (RuleKind::Read, &args.read),
        (RuleKind::Host, &args.host),
        (RuleKind::Mcp, &args.mcp),
    ];
    let given = patterns
        .into_iter()
        .find_map(|(kind, pattern)| Some((kind, pattern.clone()?)));
    let (kind, mut pattern) = given.context("the rule has no pattern")?;
    let session = match &args.session {
        Some(id) => Some(sessions::find(client, id).await?),
        None => None,
    };
    let is_in_one_place = !args.everywhere && !args.all_machines;
    let is_here = machine.is_empty() && session.as_ref().is_none_or(|it| it.machine.is_empty());
    let folder = match &args.cwd {
        Some(folder) if !is_here => folder.clone(),
        folder => std::path::absolute(folder.as_deref().unwrap_or(".".as_ref()))?,
    };
    let is_path = matches!(kind, RuleKind::Edit | RuleKind::Read);
    if is_path && is_in_one_place && is_here && !pattern.is_empty() && !pattern.starts_with('~') {
        pattern = folder.join(pattern).display().to_string();
    }
    let scope = match session {
        Some(session) => Scope::Session {
            session_id: session.session_id,
        },
        None if args.everywhere => Scope::Everywhere,
        None if args.all_machines => Scope::AllMachines,
        None => {
            ensure!(
                is_here || args.cwd.is_some(),
                "say where on {machine} it holds, with --cwd or --everywhere"
            );
            Scope::Project {
                folder: folder.display().to_string(),
            }
        }
    };
    Ok(Terms {
        effect: if args.deny {
            RuleEffect::Deny
        } else {
            RuleEffect::Allow
        },
        kind,
        pattern,
        scope,
        reason: args.reason.clone().unwrap_or_default(),
    })
}

fn describe(preview: &RulePreview) -> String {
    let terms = &preview.terms;
    let mut lines = vec![
        format!("{} {}.", summary(terms), describe_scope(&terms.scope)),
        history(preview),
    ];
    for past in &preview.examples {
        let ending = describe_ending(past.outcome, &Actor::default());
        lines.push(format!(
            "  {}  {ending:7}  {}",
            output::time(past.decided_at),
            past.subject
        ));
    }
    lines.extend(
        preview
            .warning
            .iter()
            .map(|warning| format!("Warning: {warning}")),
    );
    lines.extend(preview.notes.iter().cloned());
    lines.join("\n")
}
