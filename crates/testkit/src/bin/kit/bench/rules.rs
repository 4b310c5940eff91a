//! How long it takes to decide on a request, with 1,000 rules in force.

use std::{hint::black_box, time::Instant};

use beckon_server::{
    actions::{ParsedRequest, Surroundings},
    rules::{ParsedRule, RuleVerdict, decide},
};
use beckon_web::ws_types::{Action, PromptContent, PromptType, Session};
use serde_json::json;

use super::{millis, percentile, report};

const RULES: usize = 1_000;
const ROUNDS: usize = 500;

/// Every kind of rule, of which a fifth deny. The last allows the line that is timed.
fn rules(project: &str) -> Vec<ParsedRule> {
    let rule = |id: usize| {
        let (kind, pattern) = match id % 4 {
            _ if id == RULES => ("command", "cargo test *".to_owned()),
            0 => ("edit", format!("folder{id}")),
            1 => ("host", format!("*.host{id}.example")),
            _ => ("command", format!("cargo task{id} *")),
        };
        let effect = if id % 5 == 1 { "deny" } else { "allow" };
        let scope = json!({"kind": "project", "folder": project});
        let rule =
            json!({"id": id, "effect": effect, "kind": kind, "pattern": pattern, "scope": scope});
        ParsedRule::new(serde_json::from_value(rule).unwrap()).unwrap()
    };
    (1..=RULES).map(rule).collect()
}

pub fn run() {
    let folder = tempfile::tempdir().unwrap();
    let entries = rules(Surroundings::of(folder.path()).project.to_str().unwrap());
    let content = PromptContent {
        prompt_type: PromptType::Permission,
        action: Some(Action::shell(
            "cargo test -p server --lib 2>&1 && cargo test --doc",
        )),
        ..PromptContent::default()
    };
    let mut whole = Vec::new();
    let mut deciding = Vec::new();
    for _ in 0..ROUNDS {
        let began = Instant::now();
        let request = ParsedRequest::read(&content, Surroundings::of(folder.path())).unwrap();
        let read = Instant::now();
        let verdict = black_box(decide(&request, &Session::default(), &entries, 0));
        deciding.push(millis(read));
        whole.push(millis(began));
        assert!(matches!(verdict, RuleVerdict::Allow(_)));
    }
    let compared = format!("deciding alone: {:.2} ms", percentile(deciding, 0.95));
    let measure = "1,000 rules: reading and deciding on a line of two commands, p95";
    report(measure, "ms", percentile(whole, 0.95), compared, 1.0);
}
