//! A rule's pattern: reading it, and spelling it.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use beckon_web::{state::text::is_hidden, ws_types::rules::RuleKind};

use crate::actions::Script;

const MAX_BYTES: usize = 1_000;

/// A pattern that has been read.
#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    Command {
        words: Vec<String>,
        takes_more: bool,
    },
    Edit(PathBuf),
    Read(PathBuf),
    Host {
        name: NamePattern,
        port: Option<u16>,
    },
    /// The name is `SERVER.TOOL`, or with a wildcard `SERVER`.
    Mcp(NamePattern),
}

/// A host or a tool, or all that are under a domain or on a server.
#[derive(Clone, Debug, PartialEq)]
pub enum NamePattern {
    Exact(String),
    Under(String),
    Any,
}

impl Pattern {
    /// Reads a pattern, or says what is wrong with it.
    pub fn parse(kind: RuleKind, text: &str) -> Result<Self> {
        let text = text.trim();
        ensure!(!text.is_empty(), "the pattern is empty");
        ensure!(
            text.len() <= MAX_BYTES,
            "the pattern is longer than {MAX_BYTES} bytes"
        );
        ensure!(
            !text.contains(|c| c == '\n' || is_hidden(c)),
            "the pattern has a line break or an invisible character"
        );
        match kind {
            RuleKind::Command => parse_command(text),
            RuleKind::Edit => parse_path(text).map(Self::Edit),
            RuleKind::Read => parse_path(text).map(Self::Read),
            RuleKind::Host => parse_host(text),
            RuleKind::Mcp => parse_tool(text).map(Self::Mcp),
        }
    }

    /// Its one spelling, which is stored and shown.
    pub fn text(&self) -> String {
        match self {
            Self::Command { words, takes_more } => {
                let mut words: Vec<_> = words.iter().map(|word| quote(word)).collect();
                words.extend(takes_more.then(|| "*".into()));
                words.join(" ")
            }
            Self::Edit(path) | Self::Read(path) if path.as_os_str().is_empty() => ".".into(),
            Self::Edit(path) | Self::Read(path) => path.display().to_string(),
            Self::Host { name, port } => {
                let port = port.map(|port| format!(":{port}")).unwrap_or_default();
                match name {
                    NamePattern::Exact(host) => format!("{host}{port}"),
                    NamePattern::Under(domain) => format!("*.{domain}{port}"),
                    NamePattern::Any => format!("*{port}"),
                }
            }
            Self::Mcp(NamePattern::Exact(tool)) => tool.clone(),
            Self::Mcp(NamePattern::Under(server)) => format!("{server}.*"),
            Self::Mcp(NamePattern::Any) => "*".into(),
        }
    }
}

fn quote(word: &str) -> String {
    let needs_none = |c: char| c.is_alphanumeric() || "-_./:,=+@%".contains(c);
    if word.chars().all(needs_none) && !word.is_empty() && !word.starts_with('=') {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r#"'"'"'"#))
}

fn parse_command(text: &str) -> Result<Pattern> {
    let fixed = text
        .strip_suffix('*')
        .filter(|it| it.is_empty() || it.ends_with([' ', '\t']));
    let takes_more = fixed.is_some();
    let fixed = fixed.unwrap_or(text);
    let words = shlex::split(fixed).context("the pattern has a quote that is not closed")?;
    if !are_literal_words(fixed, words.len()) {
        ensure!(
            !fixed.contains('*'),
            "a * goes only at the end of a pattern, as a word of its own: \"git log *\""
        );
        bail!(
            "a pattern is the words of one command, with no operator, redirection, variable or glob: \
             add a rule for each command, and quote what is meant as text"
        );
    }
    ensure!(
        words.first().is_none_or(|program| !program.contains('=')),
        "a pattern begins with a program, and sets no variable"
    );
    Ok(Pattern::Command { words, takes_more })
}

/// Whether a shell would take a text for just so many arguments, and expand none.
fn are_literal_words(text: &str, count: usize) -> bool {
    let script = Script::read(&format!("echo {text} last"));
    script.is_some_and(|it| {
        it.is_plain && it.commands.len() == 1 && it.commands[0].words.len() == count + 2
    })
}

fn parse_path(text: &str) -> Result<PathBuf> {
    ensure!(
        !text.contains('*'),
        "a path has no wildcard: name a file, or a folder for all that is below it"
    );
    let parts = Path::new(text).components();
    ensure!(
        parts.clone().all(|part| part != Component::ParentDir),
        "a path has no \"..\": give the full path"
    );
    Ok(parts.filter(|part| *part != Component::CurDir).collect())
}

fn parse_host(text: &str) -> Result<Pattern> {
    ensure!(
        !text.contains('/'),
        "a host has no scheme or path: write it as \"example.com\" or \"example.com:443\""
    );
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (
            host,
            Some(
                port.parse()
                    .with_context(|| format!("{port:?} is not a port"))?,
            ),
        ),
        None => (text, None),
    };
    let read = |host: &str| -> Result<String> {
        ensure!(
            !host.contains('*'),
            "a * goes only at the start of a host: \"*.example.com\""
        );
        let host = url::Host::parse(host.trim_end_matches('.'))
            .with_context(|| format!("{host:?} is not a host"))?;
        Ok(host.to_string())
    };
    let name = match host.strip_prefix("*.") {
        Some(domain) => NamePattern::Under(read(domain)?),
        None if host == "*" => NamePattern::Any,
        None => NamePattern::Exact(read(host)?),
    };
    Ok(Pattern::Host { name, port })
}

fn parse_tool(text: &str) -> Result<NamePattern> {
    let is_name = |name: &str| !name.is_empty() && !name.contains('*');
    match text.rsplit_once('.') {
        None if text == "*" => Ok(NamePattern::Any),
        Some((server, "*")) if is_name(server) => Ok(NamePattern::Under(server.into())),
        Some((server, tool)) if is_name(server) && is_name(tool) => {
            Ok(NamePattern::Exact(text.into()))
        }
        _ => bail!("an MCP tool is written SERVER.TOOL, or SERVER.* for all of a server's"),
    }
}
