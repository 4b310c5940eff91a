//! The rules that could be offered for a request. It is pure.

use beckon_web::ws_types::rules::RuleKind;

use super::pattern::{NamePattern, Pattern};
use crate::actions::{Care, ParsedRequest, RequestPath, RequestStep, Subject};

/// Only so many steps of a request are looked at.
const MAX_STEPS: usize = 8;

/// They do one small thing, whatever their arguments are.
const SIMPLE_PROGRAMS: &[&str] = &[
    "cat", "diff", "echo", "grep", "head", "jest", "ls", "mkdir", "mypy", "pytest", "rg", "tail",
    "touch", "tsc", "vitest", "wc",
];

/// After these, the next word says what is run.
const LAUNCHING_WORDS: &[&str] = &["run", "run-script", "exec", "x", "dlx", "tool", "compose"];

/// Each step's patterns, the narrowest first. A request with a warning has none.
pub fn candidates(request: &ParsedRequest) -> Vec<(RuleKind, Pattern)> {
    if !request.risks.is_empty() || !request.is_complete {
        return Vec::new();
    }
    let usual = request.steps.iter().filter(|step| step.care == Care::Usual);
    usual
        .take(MAX_STEPS)
        .flat_map(|step| for_step(step, request))
        .collect()
}

fn for_step(step: &RequestStep, request: &ParsedRequest) -> Vec<(RuleKind, Pattern)> {
    let folder_of = |location: &RequestPath| {
        let path = location.real[0].strip_prefix(&request.place.top).ok()?;
        let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
        Some(folder.unwrap_or(path).to_owned())
    };
    match &step.subject {
        Subject::Command { words, .. } => {
            let words: Vec<_> = words.iter().map(|it| it.text.clone()).collect();
            let open = fixed_words(&words).map(|count| Pattern::Command {
                words: words[..count].to_vec(),
                takes_more: true,
            });
            let exact = Pattern::Command {
                words,
                takes_more: false,
            };
            let patterns = [exact].into_iter().chain(open);
            patterns.map(|it| (RuleKind::Command, it)).collect()
        }
        Subject::Edit(location) => {
            Vec::from_iter(folder_of(location).map(|it| (RuleKind::Edit, Pattern::Edit(it))))
        }
        Subject::Read(location) => {
            Vec::from_iter(folder_of(location).map(|it| (RuleKind::Read, Pattern::Read(it))))
        }
        Subject::Host { host, port } => {
            let name = NamePattern::Exact(host.clone());
            vec![(RuleKind::Host, Pattern::Host { name, port: *port })]
        }
        Subject::Mcp { server, tool } => {
            let name = NamePattern::Exact(format!("{server}.{tool}"));
            vec![(RuleKind::Mcp, Pattern::Mcp(name))]
        }
    }
}

/// How many words say what a command does: two in `cargo test --lib`, and three in `npm run build`.
fn fixed_words(words: &[String]) -> Option<usize> {
    if SIMPLE_PROGRAMS.contains(&words[0].as_str()) {
        return Some(1);
    }
    let second = words.get(1)?.as_str();
    let count = if LAUNCHING_WORDS.contains(&second) || second == "-m" {
        3
    } else {
        2
    };
    let last = words.get(count - 1)?;
    (!last.starts_with('-')).then_some(count)
}
