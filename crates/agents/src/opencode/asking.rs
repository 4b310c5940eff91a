//! Makes OpenCode ask, for one process and with no change to the user's files.
//!
//! Each of its agents has a list of rules, of which the last that matches decides. One rule to ask about everything
//! would so turn the user's denials into questions. Each list is read and given again instead, whole and in order, with
//! only its blanket allowances turned into questions.

use std::{path::Path, process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::messages::{AgentInfo, Data, Effect, Rule};
use crate::Env;

const VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
const ANY: &str = "*";
/// What changes nothing, and is still allowed. A sub-agent asks by its own rules.
const HARMLESS: [&str; 8] = [
    "read",
    "grep",
    "glob",
    "question",
    "skill",
    "subagent",
    "todoread",
    "todowrite",
];
/// What it says on a busy machine, when its settings have not loaded in time.
const NOT_LOADED: &str = "HTTP 503";
const RETRIES: usize = 3;
const READ_TIMEOUT: Duration = Duration::from_secs(45);

/// The name and value of the variable that makes OpenCode ask in this folder.
pub async fn variable(program: &Path, folder: &Path, env: &Env) -> Result<(String, String)> {
    let mut agents = read_agents(program, folder, env).await;
    for _ in 0..RETRIES {
        if agents
            .as_ref()
            .is_err_and(|it| it.to_string().contains(NOT_LOADED))
        {
            agents = read_agents(program, folder, env).await;
        }
    }
    let agents = agents.context("cannot read OpenCode's rules, which needs its version 2")?;
    let own = env.get(VARIABLE).filter(|it| !it.trim().is_empty());
    let settings = settings(own.map_or("{}", String::as_str), &agents)?;
    Ok((VARIABLE.into(), settings.to_string()))
}

async fn read_agents(program: &Path, folder: &Path, env: &Env) -> Result<Vec<AgentInfo>> {
    let output = tokio::process::Command::new(program)
        .args(["api", "--standalone", "GET", "/api/agent"])
        .current_dir(folder)
        .env_clear()
        .envs(env)
        .env("PWD", folder)
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output();
    let output = tokio::time::timeout(READ_TIMEOUT, output).await??;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{:.500}", said.trim());
    let Data::<Vec<AgentInfo>> { data } = serde_json::from_slice(&output.stdout)?;
    ensure!(!data.is_empty(), "it lists no agents");
    Ok(data)
}

/// `own` is what the user has in the same variable. Any rules in it are already in the agents' lists.
fn settings(own: &str, agents: &[AgentInfo]) -> Result<Value> {
    let own = json_strip_comments::StripComments::new(own.as_bytes());
    let settings = serde_json::from_reader::<_, serde_json::Map<_, _>>(own);
    let mut settings = Value::from(settings.with_context(|| format!("cannot read {VARIABLE}"))?);
    for agent in agents {
        let entry = ["agents", &agent.id, "permissions"]
            .into_iter()
            .try_fold(&mut settings, |parent, name| {
                (parent.is_object() || parent.is_null()).then(|| &mut parent[name])
            });
        let entry = entry.with_context(|| format!("cannot read the agents in {VARIABLE}"))?;
        *entry = json!(tightened(&agent.permissions));
    }
    Ok(settings)
}

fn tightened(rules: &[Rule]) -> Vec<Rule> {
    let mut all = Vec::new();
    for rule in rules {
        let is_blanket = rule.effect == Effect::Allow && rule.resource == ANY;
        if !is_blanket || HARMLESS.contains(&rule.action.as_str()) {
            all.push(rule.clone());
            continue;
        }
        all.push(Rule {
            effect: Effect::Ask,
            ..rule.clone()
        });
        if rule.action == ANY {
            all.extend(HARMLESS.map(|action| Rule {
                action: action.into(),
                ..rule.clone()
            }));
        }
    }
    all
}

/// Whether these rules let commands or edits through that no rule names.
pub fn acts_unasked(rules: &[Rule]) -> bool {
    ["shell", "edit"].into_iter().any(|action| {
        let covers_all = |it: &&Rule| it.resource == ANY && [ANY, action].contains(&&*it.action);
        let last = rules.iter().rfind(covers_all);
        last.is_some_and(|rule| rule.effect == Effect::Allow)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// OpenCode's own way, for patterns that are a word or `*`.
    fn decide(rules: &[Rule], action: &str, resource: &str) -> Option<Effect> {
        let fits = |pattern: &str, word| pattern == ANY || pattern == word;
        let matches = |it: &&Rule| fits(&it.action, action) && fits(&it.resource, resource);
        rules.iter().rfind(matches).map(|it| it.effect)
    }

    fn rule() -> impl Strategy<Value = Rule> {
        let action = prop::sample::select(&[ANY, "shell", "edit", "read"][..]);
        let resource = prop::sample::select(&[ANY, "a", "b"][..]);
        let effect = prop::sample::select(&[Effect::Allow, Effect::Ask, Effect::Deny][..]);
        (action, resource, effect).prop_map(|(action, resource, effect)| Rule {
            action: action.into(),
            resource: resource.into(),
            effect,
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn only_an_allowance_changes_and_only_into_a_question(before in prop::collection::vec(rule(), 0..8)) {
            let after = [before.clone(), tightened(&before)].concat();
            prop_assert!(!acts_unasked(&after));
            for action in ["shell", "edit", "read"] {
                for resource in ["a", "b", "c"] {
                    let was = decide(&before, action, resource);
                    let is = decide(&after, action, resource);
                    let now_asks = was == Some(Effect::Allow) && is == Some(Effect::Ask);
                    prop_assert!(was == is || (now_asks && action != "read"));
                }
            }
        }
    }

    #[test]
    fn the_users_own_variable_is_kept_or_refused() {
        let agents = [AgentInfo {
            id: "build".into(),
            ..AgentInfo::default()
        }];
        let own = r#"{"model": "a/b", /* mine */ "agents": {"build": {"steps": 3}}}"#;
        assert_eq!(
            settings(own, &agents).unwrap(),
            json!({"model": "a/b", "agents": {"build": {"steps": 3, "permissions": []}}})
        );
        for bad in ["[]", "{", r#"{"agents": 1}"#] {
            let error = settings(bad, &agents).unwrap_err().to_string();
            assert!(error.contains(VARIABLE), "{error}");
        }
    }
}
