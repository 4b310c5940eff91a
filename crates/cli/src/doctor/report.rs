//! `doctor --report`: one text that can be attached to a public bug report.
//!
//! Values are left out unless they are known to be harmless. The whole text is then masked, with the
//! secrets of every environment at hand, in case an error has quoted one.

use std::{fs, io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use anyhow::{Context, Result};
use beckon_common::{Env, mask_secrets};
use beckon_server::{config, launches::Launches, system::own_env};
use beckon_web::ws_types::Session;
use toml::{Table, Value};

use super::Finding;
use crate::{control::ServerStatus, logging, output};

const LOG_LINES: usize = 400;
const NEWEST_SESSIONS: usize = 30;
const HIDDEN: &str = "••••";

/// The variables whose values are shown.
const PLAIN_VARIABLES: &[&str] = &[
    "COLORTERM",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "NO_COLOR",
    "PATH",
    "SHELL",
    "TERM",
    "TERM_PROGRAM",
];

/// The settings whose texts are shown. Numbers and switches always are.
const PLAIN_SETTINGS: &[&str] = &[
    "agent",
    "allowed_hosts",
    "listen",
    "log_level",
    "model",
    "public_url",
    "webhook_format",
];

/// The report's text.
pub(super) async fn compose(home: &Path, findings: &[Finding], login_env: &Env) -> String {
    let sessions = super::server::sessions(home).await;
    let newest = sessions.iter().rev().take(NEWEST_SESSIONS);
    let settings = fs::read_to_string(home.join(config::FILE_NAME)).unwrap_or_default();
    let (shown_settings, hidden_settings) = redact_settings(&settings);
    let sections = [
        ("Beckon", vec![versions()]),
        ("Checks", findings.iter().map(ToString::to_string).collect()),
        ("Server", ServerStatus::read(home).await.lines()),
        ("Sessions", newest.map(describe_session).collect()),
        ("config.toml", vec![shown_settings]),
        ("This terminal's environment", describe_env(&own_env())),
        ("The login shell's environment", describe_env(login_env)),
        ("Log", last_log_lines(home)),
    ];
    let mut text = String::new();
    for (title, lines) in sections {
        text += &format!("## {title}\n\n{}\n\n", lines.join("\n").trim_end());
    }

    let launches = Launches::new(home);
    let session_envs = sessions
        .iter()
        .filter_map(|session| launches.load(&session.session_id).ok()?)
        .map(|launch| launch.env);
    let envs = [own_env(), login_env.clone()]
        .into_iter()
        .chain(session_envs);
    let named_settings = hidden_settings.into_iter().map(|it| ("SECRET".into(), it));
    // Numbered, since two environments can give one name two values.
    let secrets = envs.flatten().chain(named_settings).enumerate();
    let secrets = secrets.map(|(place, (name, value))| (format!("{name}{place}"), value));
    let masked = mask_secrets(&without_quoted_source(&text), &secrets.collect());
    match std::env::home_dir().filter(|folder| folder.parent().is_some()) {
        Some(folder) => masked.replace(&*folder.to_string_lossy(), "~"),
        None => masked,
    }
}

/// Writes the report where only the user can read it, and says where that is.
pub(super) fn save(file: &Path, report: &str) -> Result<()> {
    let mut options = fs::File::options();
    options.create(true).write(true).truncate(true).mode(0o600);
    options
        .open(file)
        .and_then(|mut file| file.write_all(report.as_bytes()))
        .with_context(|| format!("cannot write {}", file.display()))?;
    output::line(format!(
        "Wrote {}. Secrets are masked, but read it before you share it.",
        file.display()
    ))
}

fn versions() -> String {
    let system = rustix::system::uname();
    format!(
        "beckon {} on {} {} ({})",
        env!("CARGO_PKG_VERSION"),
        system.sysname().to_string_lossy(),
        system.release().to_string_lossy(),
        system.machine().to_string_lossy()
    )
}

/// Its state, without its title or anything else that was said in it.
fn describe_session(session: &Session) -> String {
    let queue: Vec<_> = session.queue.iter().map(|it| it.state).collect();
    format!(
        "{} {} {:?}, mode {:?}, pending mode {:?}, queue {queue:?}, exit code {:?}",
        session.session_id,
        session.agent,
        session.status,
        session.mode,
        session.pending_mode,
        session.exit.as_ref().and_then(|exit| exit.code),
    )
}

fn describe_env(env: &Env) -> Vec<String> {
    let mut lines = Vec::new();
    let mut others = Vec::new();
    for (name, value) in env {
        if PLAIN_VARIABLES.contains(&name.as_str()) {
            lines.push(format!("{name}={value}"));
        } else {
            others.push(name.as_str());
        }
    }
    lines.push(format!("Also set: {}", others.join(" ")));
    lines
}

/// The settings without comments or any text that could be private, and the texts that were hidden.
fn redact_settings(text: &str) -> (String, Vec<String>) {
    let Ok(table) = text.parse::<Table>() else {
        return ("It is not valid TOML.".into(), Vec::new());
    };
    let mut settings = Value::Table(table);
    let mut hidden = Vec::new();
    redact(&mut settings, &mut hidden);
    (toml::to_string(&settings).unwrap_or_default(), hidden)
}

fn redact(value: &mut Value, hidden: &mut Vec<String>) {
    match value {
        Value::String(text) => hidden.push(std::mem::replace(text, HIDDEN.into())),
        Value::Array(items) => {
            for item in items {
                redact(item, hidden);
            }
        }
        Value::Table(table) => {
            for (key, inner) in table {
                if inner.is_table() || !PLAIN_SETTINGS.contains(&key.as_str()) {
                    redact(inner, hidden);
                }
            }
        }
        _ => {}
    }
}

/// An error in the settings quotes its line, as `3 | webhook_token = …`.
fn without_quoted_source(text: &str) -> String {
    let is_quote = |line: &str| {
        let rest = line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit());
        rest.starts_with('|')
    };
    let lines = text.split_inclusive('\n');
    lines.filter(|line| !is_quote(line)).collect()
}

fn last_log_lines(home: &Path) -> Vec<String> {
    let files = [logging::older_path(home), logging::path(home)];
    let bytes = files
        .map(|file| fs::read(file).unwrap_or_default())
        .concat();
    let log = String::from_utf8_lossy(&bytes);
    let mut lines: Vec<_> = log
        .lines()
        .rev()
        .take(LOG_LINES)
        .map(String::from)
        .collect();
    lines.reverse();
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_harmless_settings_are_shown() {
        let (shown, hidden) = redact_settings(
            "# my password is swordfish\r\nlisten = '127.0.0.1:1'\r\nmax_connections = 5\r\n\
             [notifications]\r\nwebhook = 'https://ntfy.test/topic'\r\n\
             [profiles.model]\r\nmodel = 'big'\r\nargs = ['--key=abc']\r\n",
        );
        for plain in ["127.0.0.1:1", "max_connections = 5", "big"] {
            assert!(shown.contains(plain), "{shown}");
        }
        for private in ["swordfish", "topic", "abc"] {
            assert!(!shown.contains(private), "{shown}");
        }
        assert_eq!(hidden, ["https://ntfy.test/topic", "--key=abc"]);
    }

    #[test]
    fn a_mistake_in_the_settings_is_reported_without_its_line() {
        let error = "webhook_token = abc".parse::<Table>().unwrap_err();
        let shown = without_quoted_source(&error.to_string());
        assert!(
            shown.contains("line 1") && !shown.contains("abc"),
            "{shown}"
        );
    }
}
