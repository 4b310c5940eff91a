//! What the rules say of one request. It is pure.

use std::path::Path;

use anyhow::Result;
use beckon_web::{
    state::rules::covered,
    ws_types::{
        Actor, ActorKind, Answer, Effect, Millis, ModeKind, PromptContent, Session,
        rules::{Rule, RuleEffect, Scope},
    },
};

use super::{matching::Fit, pattern::Pattern};
use crate::actions::{ParsedRequest, Surroundings};

/// A rule whose pattern has been read.
#[derive(Clone, Debug)]
pub struct ParsedRule {
    pub rule: Rule,
    pub pattern: Pattern,
}

/// What the rules say.
#[derive(Clone, Debug, PartialEq)]
pub enum RuleVerdict {
    /// Between them, these rules cover every step.
    Allow(Vec<Rule>),
    Deny(Rule),
    Ask,
}

impl ParsedRule {
    /// Reads a rule's pattern.
    pub fn new(rule: Rule) -> Result<Self> {
        let pattern = Pattern::parse(rule.terms.kind, &rule.terms.pattern)?;
        Ok(Self { rule, pattern })
    }

    /// Whether its time has run out.
    pub fn has_expired(&self, now: Millis) -> bool {
        self.rule.expires_at.is_some_and(|at| at <= now)
    }

    fn holds_in(&self, session: &Session, place: &Surroundings) -> bool {
        match &self.rule.terms.scope {
            // A denial follows the session wherever it goes.
            Scope::Session { session_id } => {
                let is_denial = self.rule.terms.effect == RuleEffect::Deny;
                *session_id == session.session_id && (is_denial || place.is_home_of(session))
            }
            // The first release's rules name a session's own folder.
            Scope::Project { folder } => {
                Path::new(folder) == place.project || Path::new(folder) == place.folder
            }
            Scope::Everywhere | Scope::AllMachines => true,
        }
    }
}

/// A deny beats an allow, and whatever is in doubt is asked.
pub fn decide(
    request: &ParsedRequest,
    session: &Session,
    entries: &[ParsedRule],
    now: Millis,
) -> RuleVerdict {
    let place = &request.place;
    let is_in_force = |it: &&ParsedRule| !it.has_expired(now) && it.holds_in(session, place);
    let (denials, allowances): (Vec<_>, Vec<_>) = entries
        .iter()
        .filter(is_in_force)
        .partition(|it| it.rule.terms.effect == RuleEffect::Deny);

    let mut is_near_denial = false;
    for denial in denials {
        for step in &request.steps {
            match denial.pattern.fit(step, place) {
                Fit::Yes => return RuleVerdict::Deny(denial.rule.clone()),
                Fit::Near => is_near_denial = true,
                Fit::No => {}
            }
        }
    }
    let is_read_only = session
        .current_mode()
        .is_some_and(|it| it.kind == ModeKind::Ask);
    if is_near_denial || is_read_only || !request.is_complete {
        return RuleVerdict::Ask;
    }
    let mut used = Vec::new();
    for step in &request.steps {
        let Some(entry) = allowances.iter().find(|it| it.pattern.allows(step, place)) else {
            return RuleVerdict::Ask;
        };
        if !used.contains(&entry.rule) {
            used.push(entry.rule.clone());
        }
    }
    RuleVerdict::Allow(used)
}

impl RuleVerdict {
    /// The rules that gave it.
    pub fn rules(&self) -> &[Rule] {
        match self {
            Self::Allow(rules) => rules,
            Self::Deny(rule) => std::slice::from_ref(rule),
            Self::Ask => &[],
        }
    }

    /// The answer that carries it out, and who gives that. A rule only ever allows once.
    pub fn answer(&self, content: &PromptContent) -> Option<(Answer, Actor)> {
        let answer = match self {
            Self::Allow(_) => Answer::option(&content.option_with(Effect::Allow)?.value),
            Self::Deny(rule) => Answer {
                text_value: content.text_input.as_ref().map(|_| reason_of(rule)),
                ..Answer::option(&content.option_with(Effect::Deny)?.value)
            },
            Self::Ask => return None,
        };
        let names: Vec<_> = self.rules().iter().map(|it| covered(&it.terms)).collect();
        let noun = if names.len() == 1 { "rule" } else { "rules" };
        let by = Actor {
            kind: ActorKind::Rule,
            name: Some(format!("the {noun} for {}", names.join(", "))),
            rules: self.rules().iter().map(|rule| rule.id).collect(),
        };
        Some((answer, by))
    }
}

/// What the agent is told of a denial.
pub fn reason_of(rule: &Rule) -> String {
    let denial = format!("A rule of the user's denies {}.", covered(&rule.terms));
    format!("{denial} {}", rule.terms.reason)
        .trim_end()
        .to_owned()
}
