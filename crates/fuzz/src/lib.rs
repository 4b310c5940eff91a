//! One function for each parser that Beckon wrote. Each takes any bytes, and panics only on a bug.
//!
//! `scripts/fuzz` runs them under libFuzzer. The tests run them on `inputs/`, which holds the seeds and all that
//! fuzzing has found.

use beckon_link::{
    Invitation,
    chunks::{Joiner, Lane, Received, Splitter},
    frames::{FromHome, FromMachine},
};
use beckon_server::{
    actions::{ParsedRequest, Surroundings},
    rules::{ParsedRule, complete, decide},
};
use beckon_web::ws_types::{
    Action, PromptContent, Session,
    rules::{Rule, RuleEffect, RuleKind, Scope, Terms},
};

/// A captured pane, as each agent's screen reader sees it.
pub fn screens(input: &[u8]) {
    let screen = String::from_utf8_lossy(input);
    for agent in beckon_agents::built_in() {
        agent.detect(&screen);
    }
}

/// What a link carries: as chunks, as one frame in either direction, and as an invitation.
pub fn link_frames(input: &[u8]) {
    let mut joiner = Joiner::default();
    for chunk in input.split(|byte| *byte == b'\n') {
        let _ = joiner.take(chunk);
    }

    let mut splitter = Splitter::default();
    let mut joiner = Joiner::default();
    splitter.push(Lane::Bulk, input.to_vec().into());
    let max_bytes = 2 + input.first().copied().map_or(0, usize::from);
    let joined = loop {
        splitter.confirm(u64::MAX);
        let chunk = splitter
            .next_chunk(max_bytes)
            .expect("the frame is not whole yet");
        if let Received::Frame(frame) = joiner.take(&chunk).expect("the chunk is well made") {
            break frame;
        }
    };
    assert_eq!(joined, input);

    let _ = serde_json::from_slice::<FromHome>(input);
    let _ = serde_json::from_slice::<FromMachine>(input);
    if let Ok(invitation) = String::from_utf8_lossy(input).parse::<Invitation>() {
        let again: Invitation = invitation.to_string().parse().expect("it reads back");
        assert_eq!(again.secret, invitation.secret);
    }
}

/// A pattern on the first line, as a rule of each kind, and a command line after it for that rule to decide on.
pub fn rule_patterns(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (pattern, command) = text.split_once('\n').unwrap_or((&text, ""));
    let content = PromptContent {
        action: Some(Action::shell(command)),
        ..PromptContent::default()
    };
    let request = ParsedRequest::read(&content, Surroundings::of("/no-such-project".as_ref()));
    for kind in [
        RuleKind::Command,
        RuleKind::Edit,
        RuleKind::Host,
        RuleKind::Mcp,
    ] {
        for effect in [RuleEffect::Allow, RuleEffect::Deny] {
            let typed = Terms {
                effect,
                kind,
                pattern: pattern.into(),
                scope: Scope::AllMachines,
                reason: String::new(),
            };
            let Ok(terms) = complete(typed, |_| Ok(Session::default())) else {
                continue;
            };
            let again = complete(terms.clone(), |_| Ok(Session::default()));
            assert_eq!(
                again.ok().as_ref(),
                Some(&terms),
                "a saved rule has one spelling"
            );
            let rule = Rule {
                id: 1,
                terms,
                expires_at: None,
                uses: 0,
                last_used_at: None,
            };
            let entry = ParsedRule::new(rule).expect("a saved rule can be read");
            if let Some(request) = &request {
                decide(request, &Session::default(), &[entry], 0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    fn run_on_inputs(name: &str, target: fn(&[u8])) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("inputs")
            .join(name);
        let files: Vec<_> = fs::read_dir(folder).unwrap().collect();
        assert!(!files.is_empty());
        for file in files {
            target(&fs::read(file.unwrap().path()).unwrap());
        }
    }

    #[test]
    fn no_kept_input_breaks_its_parser() {
        run_on_inputs("screens", super::screens);
        run_on_inputs("link_frames", super::link_frames);
        run_on_inputs("rule_patterns", super::rule_patterns);
    }
}
