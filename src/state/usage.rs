//! A session's model, context, cost and limits, in words.

use crate::ws_types::{
    Capability, Session,
    usage::{PlanLimit, Usage},
};

/// The model and its effort: "Opus · high".
pub fn model_label(usage: &Usage) -> Option<String> {
    let model = usage.model.as_ref()?;
    Some(match &usage.effort {
        Some(effort) => format!("{model} · {effort}"),
        None => model.clone(),
    })
}

/// How full the context is.
pub fn context_percent(usage: &Usage) -> Option<u64> {
    let percent = (usage.context_tokens? * 100).checked_div(usage.context_limit?)?;
    Some(percent.min(100))
}

fn tokens(count: u64) -> String {
    match count {
        ..1_000 => count.to_string(),
        1_000..1_000_000 => format!("{}k", count / 1_000),
        _ => format!("{}.{}M", count / 1_000_000, count / 100_000 % 10),
    }
}

/// "48k of 200k tokens".
pub fn context_label(usage: &Usage) -> Option<String> {
    let used = tokens(usage.context_tokens?);
    Some(match usage.context_limit {
        Some(limit) => format!("{used} of {} tokens", tokens(limit)),
        None => format!("{used} tokens"),
    })
}

/// "$1.24".
pub fn cost_label(usage: &Usage) -> Option<String> {
    let cents = usage.cost_cents?;
    Some(format!("${}.{:02}", cents / 100, cents % 100))
}

/// "5-hour limit".
pub fn limit_label(limit: &PlanLimit) -> String {
    match limit.minutes {
        0 => "Plan limit".into(),
        minutes @ ..60 => format!("{minutes}-minute limit"),
        minutes @ ..1440 => format!("{}-hour limit", minutes / 60),
        minutes => format!("{}-day limit", minutes / 1440),
    }
}

/// What to say of a session that cannot take a message into its running turn.
pub fn why_not_now(session: &Session) -> Option<String> {
    let agent = super::text::agent_label(session);
    let why = format!("{agent} has no safe way here to take a message before its turn ends.");
    (!session.can(Capability::Steer)).then_some(why)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_context_with_no_limit_has_no_meter() {
        let mut usage = Usage {
            context_tokens: Some(48_900),
            cost_cents: Some(105),
            ..Usage::default()
        };
        assert_eq!(context_percent(&usage), None);
        assert_eq!(context_label(&usage).unwrap(), "48k tokens");
        usage.context_limit = Some(1 << 20);
        assert_eq!(context_percent(&usage), Some(4));
        assert_eq!(context_label(&usage).unwrap(), "48k of 1.0M tokens");
        assert_eq!(cost_label(&usage).unwrap(), "$1.05");
    }
}
