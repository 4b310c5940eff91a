//! `beckon status-line`, the only place where Claude Code tells of its context window, cost and plan limits.
//!
//! Claude Code has one status line. Beckon's saves what it is given, and then runs the user's own.

use std::{
    fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::Result;
use beckon_web::ws_types::usage::PlanLimit;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    args::Args,
    settings::{self, read_file},
};
use crate::{Launch, UsageUpdate};

const FIVE_HOURS_IN_MINUTES: u64 = 5 * 60;
const WEEK_IN_MINUTES: u64 = 7 * 24 * 60;

/// The file that holds the newest report.
pub(super) fn report_file(dir: &Path) -> PathBuf {
    dir.join("status-line.json")
}

/// The setting that installs it, with the user's own padding and interval.
pub(super) fn setting(launch: &Launch) -> Result<Value> {
    let beckon = launch.beckon.to_string_lossy();
    let dir = launch.dir.to_string_lossy();
    let mut setting = users_own(launch).unwrap_or_default();
    setting.insert("type".into(), json!("command"));
    let command = shlex::try_join([&*beckon, "status-line", &*dir])?;
    setting.insert("command".into(), command.into());
    Ok(setting.into())
}

fn users_own(launch: &Launch) -> Option<serde_json::Map<String, Value>> {
    settings::status_line(&Args::parse(&launch.args), &launch.env, &launch.cwd)
}

/// Takes a report on stdin, and prints what the user's own status line prints for it.
pub fn run(dir: &Path) -> Result<()> {
    let mut report = Vec::new();
    io::stdin().read_to_end(&mut report)?;
    let partial = dir.join(format!("status-line.{}", std::process::id()));
    fs::write(&partial, &report)?;
    fs::rename(partial, report_file(dir))?;

    let own = users_own(&read_file(&dir.join("launch.json"))?).unwrap_or_default();
    let Some(command) = own.get("command").and_then(Value::as_str) else {
        return Ok(());
    };
    let mut shell = Command::new("/bin/sh");
    let mut child = shell.args(["-c", command]).stdin(Stdio::piped()).spawn()?;
    // It need not read its input.
    let _ = child.stdin.take().map(|mut input| input.write_all(&report));
    child.wait()?;
    Ok(())
}

#[derive(Deserialize)]
struct Report {
    model: Model,
    effort: Option<Effort>,
    cost: Option<Cost>,
    context_window: Option<ContextWindow>,
    rate_limits: Option<RateLimits>,
}

#[derive(Deserialize)]
struct Model {
    display_name: String,
}

#[derive(Deserialize)]
struct Effort {
    level: String,
}

#[derive(Deserialize)]
struct Cost {
    total_cost_usd: f64,
}

#[derive(Deserialize)]
struct ContextWindow {
    context_window_size: u64,
    /// There is none before the first request.
    current_usage: Option<Tokens>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    cache_creation_input_tokens: u64,
    cache_read_input_tokens: u64,
}

#[derive(Deserialize)]
struct RateLimits {
    five_hour: Option<RateLimit>,
    seven_day: Option<RateLimit>,
}

#[derive(Deserialize)]
struct RateLimit {
    used_percentage: f64,
    /// In seconds.
    resets_at: Option<u64>,
}

/// What the newest report says.
pub(super) fn read(dir: &Path) -> Vec<UsageUpdate> {
    read_file(&report_file(dir)).map_or(Vec::new(), updates)
}

fn updates(report: Report) -> Vec<UsageUpdate> {
    let mut updates = vec![UsageUpdate::Model {
        name: report.model.display_name,
        effort: report.effort.map(|it| it.level),
    }];
    if let Some(window) = report.context_window {
        let used = window.current_usage.unwrap_or_default();
        let cached = used.cache_creation_input_tokens + used.cache_read_input_tokens;
        updates.push(UsageUpdate::Context {
            tokens: used.input_tokens + cached,
            limit: Some(window.context_window_size),
        });
    }
    if let Some(cost) = report.cost {
        let cents = (cost.total_cost_usd * 100.0).round();
        updates.push(UsageUpdate::CostCents(cents as u64));
    }
    if let Some(limits) = report.rate_limits {
        let limit = |minutes, limit: Option<RateLimit>| {
            limit.map(|it| PlanLimit {
                minutes,
                used_percent: it.used_percentage.round() as u64,
                resets_at: it.resets_at.map(|seconds| seconds * 1000),
            })
        };
        let both = [
            limit(FIVE_HOURS_IN_MINUTES, limits.five_hour),
            limit(WEEK_IN_MINUTES, limits.seven_day),
        ];
        updates.push(UsageUpdate::Limits(both.into_iter().flatten().collect()));
    }
    updates
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_context_counts_cached_tokens_and_a_missing_limit_is_left_out() {
        let report = json!({
            "model": {"id": "claude-opus", "display_name": "Opus"},
            "cost": {"total_cost_usd": 1.236},
            "context_window": {
                "context_window_size": 200_000,
                "current_usage": {"input_tokens": 5, "output_tokens": 70, "cache_read_input_tokens": 900},
            },
            "rate_limits": {"seven_day": {"used_percentage": 41.6, "resets_at": 2}},
        });
        let week = PlanLimit {
            minutes: WEEK_IN_MINUTES,
            used_percent: 42,
            resets_at: Some(2000),
        };
        assert_eq!(
            updates(serde_json::from_value(report).unwrap())[1..],
            [
                UsageUpdate::Context {
                    tokens: 905,
                    limit: Some(200_000)
                },
                UsageUpdate::CostCents(124),
                UsageUpdate::Limits(vec![week]),
            ]
        );
    }
}
