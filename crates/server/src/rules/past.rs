//! Rules tried on past decisions: what a new one would have done, and which one to offer.

use std::{collections::HashMap, mem::discriminant};

use anyhow::Result;
use beckon_web::{
    state::{rules::times, text::subject},
    ws_types::{
        ActorKind, Decision, InteractivePrompt, Outcome, Session,
        rules::{PastRequest, Rule, RuleEffect, RulePreview, Scope, Suggestion, Terms},
    },
};

use super::{
    Rulebook,
    candidates::candidates,
    decide::{ParsedRule, RuleVerdict, decide},
    terms::notes,
};
use crate::{
    actions::{ParsedRequest, Surroundings},
    store::Db,
};

/// How many of the newest decisions a rule is tried on before it is saved.
const PREVIEWED: usize = 5_000;
/// How many a suggestion is learnt from. It is looked for with every prompt.
const LEARNT_FROM: usize = 500;
/// The store is read this many at a time, so that no prompt waits for it.
const READ_AT_ONCE: usize = 100;
const EXAMPLES: usize = 8;
/// How often something must have been allowed before a rule is offered.
const FEW_TIMES: u64 = 3;

/// Calls `visit` for each request that was allowed or denied on its merits, newest first.
fn visit_past(
    db: &Db,
    limit: usize,
    is_wanted: impl Fn(&Decision, &Surroundings) -> bool,
    mut visit: impl FnMut(&Decision, &ParsedRequest, &Session),
) -> Result<()> {
    let mut sessions = HashMap::new();
    let mut before = None;
    for _ in 0..limit / READ_AT_ONCE {
        let found = db.ledger_before(before, None, READ_AT_ONCE)?;
        let Some((last, _)) = found.last() else { break };
        before = Some(*last);
        for (_, decision) in found {
            let id = decision.prompt.session_id.clone();
            let asker = sessions.entry(id).or_insert_with_key(|id| {
                let session = db.session(id)?.session;
                Some((Surroundings::of(session.cwd.as_ref()), session))
            });
            if matches!(decision.outcome, Outcome::Allowed | Outcome::Denied)
                && let Some((place, session)) = asker
                && is_wanted(&decision, place)
                && let Some(request) = ParsedRequest::read(&decision.prompt.content, place.clone())
            {
                visit(&decision, &request, session);
            }
        }
    }
    Ok(())
}

fn unsaved(terms: Terms) -> Result<ParsedRule> {
    ParsedRule::new(Rule {
        id: 0,
        terms,
        expires_at: None,
        uses: 0,
        last_used_at: None,
    })
}

/// The past decisions that a rule would have made, alone or with the rules that allow other steps.
pub fn preview(db: &Db, book: &Rulebook, terms: Terms) -> Result<RulePreview> {
    let entry = unsaved(terms.clone())?;
    let mut entries = vec![entry.clone()];
    entries.extend(book.allowances());
    let mut covered = Vec::new();
    visit_past(
        db,
        PREVIEWED,
        |_, _| true,
        |decision, request, session| {
            if decide(request, session, &entries, 0)
                .rules()
                .contains(&entry.rule)
            {
                covered.push(PastRequest {
                    subject: subject(&decision.prompt.content),
                    outcome: decision.outcome,
                    decided_at: decision.decided_at,
                });
            }
        },
    )?;
    let count = |outcome| covered.iter().filter(|it| it.outcome == outcome).count() as u64;
    let allowed = count(Outcome::Allowed);
    let denied = count(Outcome::Denied);
    let (contrary, warning) = match terms.effect {
        RuleEffect::Allow => {
            let words = format!("It would have allowed what was denied {}.", times(denied));
            (Outcome::Denied, (denied > 0).then_some(words))
        }
        RuleEffect::Deny => {
            let words = format!("It would have denied what was allowed {}.", times(allowed));
            (Outcome::Allowed, (allowed > 0).then_some(words))
        }
    };
    covered.sort_by_key(|it| it.outcome != contrary);
    covered.truncate(EXAMPLES);
    Ok(RulePreview {
        notes: notes(&entry),
        terms,
        allowed,
        denied,
        examples: covered,
        warning,
    })
}

/// The narrowest rule that would allow an open prompt, and whose like people have allowed a few times.
pub fn suggest(
    db: &Db,
    book: &Rulebook,
    prompt: &InteractivePrompt,
    session: &Session,
) -> Result<Option<Suggestion>> {
    let Some(request) =
        ParsedRequest::read(&prompt.content, Surroundings::of(session.cwd.as_ref()))
    else {
        return Ok(None);
    };
    let project = &request.place.project;
    let mut offers = Vec::new();
    for (kind, pattern) in candidates(&request) {
        let terms = Terms {
            effect: RuleEffect::Allow,
            kind,
            pattern: pattern.text(),
            scope: Scope::Project {
                folder: project.display().to_string(),
            },
            reason: String::new(),
        };
        // A command can be too long to be a pattern.
        let Ok(entry) = unsaved(terms) else { continue };
        let verdict = book.decide_with(&entry, &request, session);
        if matches!(verdict, RuleVerdict::Allow(used) if used.contains(&entry.rule)) {
            offers.push((entry, 0));
        }
    }
    if offers.is_empty() {
        return Ok(None);
    }
    let kind_of = |prompt: &InteractivePrompt| prompt.content.action.as_ref().map(discriminant);
    let is_alike = |decision: &Decision, place: &Surroundings| {
        decision.outcome == Outcome::Allowed
            && matches!(decision.by.kind, ActorKind::Device | ActorKind::Terminal)
            && place.project == *project
            && kind_of(&decision.prompt) == kind_of(prompt)
    };
    visit_past(db, LEARNT_FROM, is_alike, |_, past, _| {
        for (entry, count) in &mut offers {
            let covers = |step| entry.pattern.allows(step, &past.place);
            *count += u64::from(past.steps.iter().any(covers));
        }
    })?;
    let offer = offers.into_iter().find(|(_, count)| *count >= FEW_TIMES);
    Ok(offer.map(|(entry, times)| Suggestion {
        terms: entry.rule.terms,
        times,
    }))
}
