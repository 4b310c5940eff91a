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
        network::{ListRules, RemoveRule},
        rules::{
            AddRule, ListAllRules, PreviewRule, Rule, RuleEffect, RuleKind, RulePreview, Scope,
            Terms,
        },
    },
};
use jiff::{Span, SpanRelativeTo};

use crate::{
    args::{Format, NewRule, RuleAction},
    output, server, sessions,
};

pub async fn run(home: &Path, format: Format, all: bool, action: Option<RuleAction>) -> Result<()> {
    let client = server::started(home).await?;
    match action {
        Some(RuleAction::Add(rule)) => add(&client, *rule).await,
        Some(RuleAction::Remove { id }) => Ok(client.call(&RemoveRule { id }).await?),
        None if format.json && !all => output::json(&client.call(&ListRules {}).await?),
        None => {
            let rules = client.call(&ListAllRules {}).await?;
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
    }
}

async fn add(client: &Client, args: NewRule) -> Result<()> {
    let seconds = args.time.as_deref().map(parse_seconds).transpose()?;
    let preview = client
        .call(&PreviewRule(terms(client, &args).await?))
        .await?;
    if args.dry_run {
        return match args.format.json {
            true => output::json(&preview),
            false => output::line(describe(&preview)),
        };
    }
    eprintln!("{}", reveal(&describe(&preview)));
    if preview.warning.is_some() && io::stdin().is_terminal() {
        eprint!("Save it all the same? [y/N] ");
        let mut reply = String::new();
        io::stdin().read_line(&mut reply)?;
        ensure!(
            reply.trim().to_lowercase().starts_with('y'),
            "the rule was not saved"
        );
    }
    let terms = preview.terms;
    let rule = client.call(&AddRule { terms, seconds }).await?;
    match args.format.json {
        true => output::json(&rule),
        false => output::line(rule.id.to_string()),
    }
}

async fn terms(client: &Client, args: &NewRule) -> Result<Terms> {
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
    let folder = std::path::absolute(args.cwd.as_deref().unwrap_or(".".as_ref()))?;
    let is_path = matches!(kind, RuleKind::Edit | RuleKind::Read);
    if is_path && !args.everywhere && !pattern.is_empty() && !pattern.starts_with('~') {
        pattern = folder.join(pattern).display().to_string();
    }
    let scope = match &args.session {
        Some(id) => Scope::Session {
            session_id: sessions::find(client, id).await?.session_id,
        },
        None if args.everywhere => Scope::Everywhere,
        None => Scope::Project {
            folder: folder.display().to_string(),
        },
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

fn parse_seconds(text: &str) -> Result<u64> {
    let wrong = || format!("{text:?} is not a length of time: write it as 30m, 2h or 7d");
    let span: Span = text
        .trim()
        .to_lowercase()
        .parse()
        .ok()
        .with_context(wrong)?;
    let duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    duration
        .and_then(|it| it.as_secs().try_into().ok())
        .with_context(wrong)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_as_people_write_it() {
        for (text, seconds) in [
            ("2h", 7200),
            (" 2H", 7200),
            ("1h30m", 5400),
            ("7d", 604_800),
            ("90 seconds", 90),
        ] {
            assert_eq!(parse_seconds(text).unwrap(), seconds, "{text}");
        }
        for text in ["2", "-2h", "soon", "", "1 month"] {
            assert!(parse_seconds(text).is_err(), "{text}");
        }
    }
}
