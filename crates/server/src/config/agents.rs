//! `[agents.NAME]`: the user's own ACP agents.

use std::sync::Arc;

use anyhow::{Error, Result, ensure};
use beckon_agents::{Agent, Env, Interface, acp::Definition};
use serde::Deserialize;

use super::Config;

/// An agent's name, as it is typed after `beckon new`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct AgentName(String);

impl TryFrom<String> for AgentName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        ensure!(
            name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_plain),
            "{name:?} is no name for an agent: use letters, digits and dashes"
        );
        let built_in = beckon_agents::find(&name).map(|it| it.about().interface);
        ensure!(
            !matches!(built_in, Ok(Interface::Terminal)),
            "{name} is built in: give this agent another name, such as {name}-acp"
        );
        Ok(Self(name))
    }
}

/// A program and its arguments.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Vec<String>")]
struct CommandLine {
    program: String,
    args: Vec<String>,
}

impl TryFrom<Vec<String>> for CommandLine {
    type Error = Error;

    fn try_from(mut args: Vec<String>) -> Result<Self> {
        let has_program = args.first().is_some_and(|it| !it.is_empty());
        ensure!(has_program, "the command names no program");
        let program = args.remove(0);
        Ok(Self { program, args })
    }
}

/// One `[agents.NAME]` table.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentEntry {
    command: CommandLine,
    #[serde(default)]
    env: Env,
    /// Its name for people.
    label: Option<String>,
    /// The ids of the modes in which the user knows it to ask before it acts.
    #[serde(default)]
    asking_modes: Vec<String>,
}

impl Config {
    /// The built-in agents, and the user's as the file now has them. An entry replaces a built-in one of its name.
    pub fn agents(&self) -> Result<Vec<Arc<dyn Agent>>> {
        let own = Self::load(&self.home)?.agents;
        let mut all = beckon_agents::built_in();
        all.retain(|agent| !own.contains_key(&AgentName(agent.about().name)));
        for (AgentName(name), entry) in own {
            all.push(Arc::new(Definition {
                label: entry.label.unwrap_or_else(|| name.clone()),
                name,
                program: entry.command.program,
                args: entry.command.args,
                env: entry.env,
                asking_modes: entry.asking_modes,
            }));
        }
        Ok(all)
    }

    /// The agent that `beckon new NAME` starts. One that no entry can replace needs no readable file.
    pub fn agent(&self, name: &str) -> Result<Arc<dyn Agent>> {
        match beckon_agents::find(name) {
            Ok(agent) if agent.about().interface == Interface::Terminal => Ok(agent),
            _ => beckon_agents::find_among(self.agents()?, name),
        }
    }

    /// The same, for a caller that has read no settings.
    pub fn agent_in(home: &std::path::Path, name: &str) -> Result<Arc<dyn Agent>> {
        let config = Self {
            home: home.to_owned(),
            ..Self::default()
        };
        config.agent(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agent(file: &str, name: &str) -> Result<Arc<dyn Agent>> {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join(crate::config::FILE_NAME), file).unwrap();
        Config::agent_in(home.path(), name)
    }

    #[test]
    fn an_entry_is_an_agent_however_the_file_was_saved() {
        let clean = "[agents.qwen]\ncommand = ['my qwen', '--acp']\nenv = { A = 'b' }\n";
        let windows = format!("\u{feff}\r\n{}", clean.replace('\n', "\r\n"));
        for file in [clean, &windows] {
            let expected = Definition {
                name: "qwen".into(),
                label: "qwen".into(),
                program: "my qwen".into(),
                args: vec!["--acp".into()],
                env: Env::from([("A".into(), "b".into())]),
                asking_modes: Vec::new(),
            };
            assert_eq!(agent(file, "qwen").unwrap().definition(), Some(&expected));
        }
    }

    #[test]
    fn a_bad_entry_names_its_fault_and_stops_no_built_in_agent() {
        for (file, cause) in [
            ("[agents.a]\ncommand = []", "names no program"),
            ("[agents.a]\ncommand = 'a --acp'", "expected a sequence"),
            ("[agents.a]\nenv = {}", "missing field `command`"),
            ("[agents.'a b']\ncommand = ['a']", "no name for an agent"),
            ("[agents.gemini]\ncommand = ['a']", "gemini is built in"),
        ] {
            let error = format!("{:#}", agent(file, "a").err().unwrap());
            assert!(error.contains(cause), "{error}");
            assert!(agent(file, "claude").is_ok());
        }
    }
}
