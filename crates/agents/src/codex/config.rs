//! The few of Codex's own settings that Beckon must know. It only ever reads them.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use toml::{Table, Value};

use super::args::Arguments;
use crate::Launch;

/// `config.toml`, under the launch's profile and `-c` flags.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub model_reasoning_effort: Option<String>,
    pub plan_mode_reasoning_effort: Option<String>,
    pub tui: Tui,
    projects: BTreeMap<PathBuf, Project>,
}

/// The `[tui]` table.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Tui {
    pub keymap: Keymap,
}

/// The user's changes to the default keys, by where they apply.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Keymap {
    pub global: Bindings,
    pub composer: Bindings,
}

/// The keys of one context that Beckon presses.
#[derive(Default, Deserialize)]
pub struct Bindings {
    pub submit: Option<Binding>,
}

/// The keys for one action.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Binding {
    One(String),
    Several(Vec<String>),
}

#[derive(Deserialize)]
struct Project {
    trust_level: Option<String>,
}

impl Config {
    /// Codex itself reports settings that cannot be read, so here they count as absent.
    pub fn of(launch: &Launch) -> Self {
        let home = super::home(&launch.env);
        let arguments = Arguments::read(&launch.args);
        let profile = arguments.profile();
        let profile = profile.map(|name| format!("{name}.config.toml"));
        let files = ["config.toml".to_owned()].into_iter().chain(profile);
        let files = files.filter_map(|name| fs::read_to_string(home.join(name)).ok());
        Self::from_layers(files.chain(arguments.overrides().map(as_toml)))
    }

    /// Each layer overrides those before it.
    pub fn from_layers(layers: impl Iterator<Item = String>) -> Self {
        let mut merged = Table::new();
        for layer in layers {
            merge(&mut merged, layer.parse().unwrap_or_default());
        }
        merged.try_into().unwrap_or_default()
    }

    /// Whether a folder has no entry of its own, and is in a Git repository that the user trusts.
    pub fn trusts_through_repository(&self, folder: &Path) -> bool {
        for above in folder.ancestors() {
            let project = self.projects.get(above);
            let git = above.join(".git");
            if project.is_some() || git.exists() {
                let level = project.and_then(|it| it.trust_level.as_deref());
                return above != folder && git.join("HEAD").is_file() && level == Some("trusted");
            }
        }
        false
    }
}

/// The value of `-c` is TOML if it can be, and otherwise a string.
fn as_toml(setting: &str) -> String {
    match setting.split_once('=') {
        Some((key, value)) if setting.parse::<Table>().is_err() => {
            format!("{key} = {}", Value::from(value))
        }
        _ => setting.to_owned(),
    }
}

fn merge(base: &mut Table, layer: Table) {
    for (key, value) in layer {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(more)) => merge(inner, more),
            (_, value) => {
                base.insert(key, value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::Replay;

    #[test]
    fn a_flag_overrides_a_profile_and_that_the_file() {
        let mut replay = Replay::new("codex");
        let folder = replay.home().join(".codex");
        let file =
            "\u{feff}model_reasoning_effort = 'low'\r\nplan_mode_reasoning_effort = 'low'\r\n";
        replay.append(&folder.join("config.toml"), file);
        let profile = "model_reasoning_effort = 'medium'\nplan_mode_reasoning_effort = 'medium'";
        replay.append(&folder.join("mine.config.toml"), profile);
        let low = Config::of(&replay.launch).model_reasoning_effort;
        assert_eq!(low.as_deref(), Some("low"));
        replay.launch.args = shlex::split("-p mine -c model_reasoning_effort=high").unwrap();
        let config = Config::of(&replay.launch);
        assert_eq!(config.model_reasoning_effort.as_deref(), Some("high"));
        assert_eq!(config.plan_mode_reasoning_effort.as_deref(), Some("medium"));
    }

    #[test]
    fn trust_reaches_down_to_another_entry_or_another_repository() {
        let replay = Replay::new("codex");
        let root = &replay.launch.cwd;
        let entry = |name: &str, level: &str| {
            format!("projects.{:?}.trust_level = {level:?}", root.join(name))
        };
        let layers = [entry("", "trusted"), entry("vendor", "untrusted")];
        let config = Config::from_layers(layers.into_iter());
        let trusts = |name: &str| config.trusts_through_repository(&root.join(name));
        assert!(!trusts("src"));
        replay.append(&root.join(".git/HEAD"), "ref");
        replay.append(&root.join("clone/.git/HEAD"), "ref");
        assert!(trusts("src/deep"));
        assert!(!trusts("vendor") && !trusts("vendor/a") && !trusts("clone/a"));
    }
}
