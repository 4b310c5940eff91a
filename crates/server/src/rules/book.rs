//! The saved rules: in the store, and in memory for deciding.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::{
    Millis, Session,
    rules::{Rule, RuleEffect, Scope, Terms},
};
use parking_lot::RwLock;
use tokio::sync::watch;

use super::decide::{ParsedRule, RuleVerdict, decide};
use crate::{actions::ParsedRequest, now, store::Db};

const MAX_RULES: usize = 10_000;

/// A change is in force only once it is stored.
#[derive(Clone)]
pub struct Rulebook {
    db: Db,
    /// Oldest first.
    entries: Arc<RwLock<Vec<ParsedRule>>>,
    /// Reported of each change to the rules that hold on all machines.
    shared_changes: watch::Sender<()>,
}

impl Rulebook {
    /// Reads the stored rules.
    pub fn open(db: Db) -> Result<Self> {
        let mut entries = Vec::new();
        for rule in db.rules()? {
            let id = rule.id;
            match ParsedRule::new(rule) {
                Ok(entry) => entries.push(entry),
                Err(error) => tracing::error!("the stored rule {id} is not in force: {error:#}"),
            }
        }
        let entries = Arc::new(RwLock::new(entries));
        Ok(Self {
            db,
            entries,
            shared_changes: watch::Sender::new(()),
        })
    }

    /// What the rules say of a request now.
    pub fn decide(&self, request: &ParsedRequest, session: &Session) -> RuleVerdict {
        decide(request, session, &self.entries.read(), now())
    }

    /// What they would say if this one were among them.
    pub fn decide_with(
        &self,
        further: &ParsedRule,
        request: &ParsedRequest,
        session: &Session,
    ) -> RuleVerdict {
        let mut entries = self.entries.read().clone();
        entries.push(further.clone());
        decide(request, session, &entries, now())
    }

    /// The rules that allow, and have not expired.
    pub fn allowances(&self) -> Vec<ParsedRule> {
        let mut entries = self.entries.read().clone();
        entries.retain(|it| it.rule.terms.effect == RuleEffect::Allow && !it.has_expired(now()));
        entries
    }

    /// Those that have not expired, oldest first.
    pub fn list(&self) -> Vec<Rule> {
        let entries = self.entries.read();
        let current = entries.iter().filter(|it| !it.has_expired(now()));
        current.map(|it| it.rule.clone()).collect()
    }

    /// Those that hold on all machines.
    pub fn shared(&self) -> Vec<Rule> {
        let mut rules = self.list();
        rules.retain(|rule| rule.terms.scope == Scope::AllMachines);
        rules
    }

    /// Tells of each change to those.
    pub fn changes_to_shared(&self) -> watch::Receiver<()> {
        self.shared_changes.subscribe()
    }

    /// Removes those of them that are not among `kept`.
    pub fn retain_shared(&self, kept: &[Rule]) -> Result<()> {
        let mut gone = self.shared();
        gone.retain(|rule| kept.iter().all(|it| it.terms != rule.terms));
        gone.iter().try_for_each(|rule| self.remove(rule.id))
    }

    /// Saves a rule. If the same one exists, that takes the new time and reason.
    pub fn add(&self, terms: Terms, expires_at: Option<Millis>) -> Result<Rule> {
        let mut entries = self.entries.write();
        entries.retain(|it| !it.has_expired(now()));
        ensure!(
            entries.len() < MAX_RULES,
            "there are {MAX_RULES} rules already: remove some"
        );
        let rule = self
            .db
            .save_rule(&terms, expires_at, now())
            .context("cannot store the rule")?;
        let entry = ParsedRule::new(rule.clone())?;
        match entries.iter_mut().find(|it| it.rule.id == rule.id) {
            Some(same) => *same = entry,
            None => entries.push(entry),
        }
        if rule.terms.scope == Scope::AllMachines {
            self.shared_changes.send_replace(());
        }
        Ok(rule)
    }

    /// Removes a rule.
    pub fn remove(&self, id: i64) -> Result<()> {
        let mut entries = self.entries.write();
        ensure!(self.db.remove_rule(id)?, "unknown rule {id}");
        let mut removed = entries.extract_if(.., |it| it.rule.id == id);
        if removed
            .next()
            .is_some_and(|it| it.rule.terms.scope == Scope::AllMachines)
        {
            self.shared_changes.send_replace(());
        }
        Ok(())
    }

    /// Counts a decision that these rules made.
    pub fn count_use(&self, ids: &[i64]) -> Result<()> {
        let now = now();
        for &id in ids {
            if let Some(entry) = self.entries.write().iter_mut().find(|it| it.rule.id == id) {
                entry.rule.uses += 1;
                entry.rule.last_used_at = Some(now);
            }
            self.db.count_rule_use(id, now)?;
        }
        Ok(())
    }
}
