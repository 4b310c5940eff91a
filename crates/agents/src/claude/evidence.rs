//! What a transcript says of how a request ended, and who is to be named for it.

use beckon_web::ws_types::Outcome;

use super::{
    chat::record::{Body, Record, ToolResult, User},
    requests::{AnswerRoute, Sent},
};
use crate::{Decider, RequestKey, Resolution};

/// The end of one request, in Claude Code's own terms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Evidence {
    pub outcome: Outcome,
    pub source: DecisionSource,
}

/// Where Claude Code says that the decision came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecisionSource {
    /// Beckon's, or one of the user's own.
    Hook,
    /// A person's keys, or Beckon's.
    Keys,
    /// A rule or a mode.
    Itself,
    Unsaid,
}

/// The calls that a record shows to have begun or ended.
pub fn in_record(record: &Record) -> Vec<(RequestKey, Evidence)> {
    match &record.body {
        Body::CallStarted(started) => {
            let evidence = Evidence {
                outcome: Outcome::Allowed,
                source: DecisionSource::Unsaid,
            };
            vec![(RequestKey(started.tool_use_id.clone()), evidence)]
        }
        Body::User(user) => user
            .results()
            .map(|it| (RequestKey(it.tool_use_id.clone()), in_result(user, it)))
            .collect(),
        _ => Vec::new(),
    }
}

fn in_result(user: &User, result: &ToolResult) -> Evidence {
    let decision = user.permission_decision.as_ref();
    let denial = user.tool_denial_kind.as_deref();
    let source = match decision.and_then(|it| it.source.as_deref()) {
        Some("hook") => DecisionSource::Hook,
        Some(source) if source.starts_with("user") => DecisionSource::Keys,
        _ if denial == Some("user-rejected") => DecisionSource::Keys,
        Some(_) => DecisionSource::Itself,
        None => DecisionSource::Unsaid,
    };
    let details = user.tool_use_result.as_ref();
    let outcome = if denial.is_some() || decision.is_some_and(|it| it.decision == "reject") {
        Outcome::Denied
    } else if decision.is_none() && result.is_error == Some(true) {
        Outcome::Withdrawn
    } else if details.is_some_and(|it| it.answers.is_some()) {
        Outcome::Answered
    } else {
        Outcome::Allowed
    };
    Evidence { outcome, source }
}

impl Evidence {
    /// Names the decider. It is Beckon only if the agent did what Beckon `sent`, and heard it by the same route.
    pub fn resolution(self, sent: Option<Sent>) -> Resolution {
        if self.outcome == Outcome::Withdrawn {
            return Resolution::WITHDRAWN;
        }
        let is_denial = |outcome| outcome == Outcome::Denied;
        let agreeing = sent.filter(|sent| is_denial(sent.outcome) == is_denial(self.outcome));
        let by = match (self.source, agreeing.map(|sent| sent.route)) {
            (DecisionSource::Hook, Some(AnswerRoute::Hook))
            | (DecisionSource::Keys, Some(AnswerRoute::Keys)) => Decider::Beckon,
            (DecisionSource::Keys, _) => Decider::Terminal,
            (DecisionSource::Hook | DecisionSource::Itself, _) => Decider::Agent,
            (DecisionSource::Unsaid, _) => Decider::Unknown,
        };
        Resolution {
            outcome: self.outcome,
            by,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beckon_is_named_only_for_what_it_sent() {
        let by = |source, sent: Option<(AnswerRoute, Outcome)>| {
            let outcome = Outcome::Allowed;
            let sent = sent.map(|(route, outcome)| Sent { route, outcome });
            Evidence { outcome, source }.resolution(sent).by
        };
        let allow_by_hook = Some((AnswerRoute::Hook, Outcome::Allowed));
        let deny_by_keys = Some((AnswerRoute::Keys, Outcome::Denied));
        assert_eq!(by(DecisionSource::Hook, allow_by_hook), Decider::Beckon);
        assert_eq!(by(DecisionSource::Keys, allow_by_hook), Decider::Terminal);
        assert_eq!(by(DecisionSource::Keys, deny_by_keys), Decider::Terminal);
        assert_eq!(by(DecisionSource::Hook, None), Decider::Agent);
    }
}
