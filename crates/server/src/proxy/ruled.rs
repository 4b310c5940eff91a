//! Requests that a rule decides.
//!
//! One install makes thousands, so they do not each get a row in the ledger: the first does, and
//! stands for those to the same host in the next minute.

use std::{collections::HashMap, sync::Arc, time::Duration};

use beckon_web::ws_types::{Session, SessionId};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    Proxy, Target,
    batch::{self, Clearance},
};
use crate::{
    actions::{ParsedRequest, Surroundings},
    rules::{RuleVerdict, reason_of},
};

const STANDS_FOR: Duration = Duration::from_secs(60);

/// A session, a host, and the rule that decided.
type Occasion = (SessionId, Target, i64);

/// When each was last put in the ledger.
#[derive(Clone, Default)]
pub struct Ruled(Arc<Mutex<HashMap<Occasion, Instant>>>);

impl Ruled {
    /// Whether a request may go, if a rule says.
    pub async fn decide(
        &self,
        proxy: &Proxy,
        session: &Session,
        target: &Target,
        line: &str,
    ) -> Option<Clearance> {
        let content = batch::content(target, &[line])?;
        let request = ParsedRequest::read(&content, Surroundings::of(session.cwd.as_ref()))?;
        let verdict = proxy.hub.rulebook().decide(&request, session);
        let id = &session.session_id;
        if self.is_due((id.clone(), target.clone(), verdict.rules().first()?.id)) {
            let mut held = proxy.hub.hold(id, content, proxy.timeout_of(id)).ok()?;
            let (answer, by) = held.answer().await?;
            return Some(batch::passage(&held.content, &answer, &by, 0));
        }
        match verdict {
            RuleVerdict::Allow(_) => Some(Ok(())),
            RuleVerdict::Deny(rule) => Some(Err(reason_of(&rule))),
            RuleVerdict::Ask => None,
        }
    }

    fn is_due(&self, occasion: Occasion) -> bool {
        let mut recorded = self.0.lock();
        recorded.retain(|_, at| at.elapsed() < STANDS_FOR);
        let is_due = !recorded.contains_key(&occasion);
        recorded.entry(occasion).or_insert_with(Instant::now);
        is_due
    }
}
