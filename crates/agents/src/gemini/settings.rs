//! The few of the user's settings that Beckon must know. It only ever reads them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Env, support::files};

/// The folder that holds `.gemini`.
pub fn home(env: &Env) -> PathBuf {
    files::config_dir(env, "GEMINI_CLI_HOME", "")
}

/// The user's `.gemini`.
pub fn user_folder(env: &Env) -> PathBuf {
    home(env).join(".gemini")
}

/// Where an administrator puts settings and policies.
pub fn system_folder() -> &'static Path {
    Path::new(if cfg!(target_os = "macos") {
        "/Library/Application Support/GeminiCli"
    } else {
        "/etc/gemini-cli"
    })
}

/// A JSON file that may have comments. Gemini CLI itself tells the user of one that is broken.
pub fn read_json<T: DeserializeOwned>(file: &Path) -> Option<T> {
    let text = fs::read_to_string(file).ok()?;
    let mut text = text.trim_start_matches('\u{feff}').to_owned();
    json_strip_comments::strip(&mut text).ok()?;
    serde_json::from_str(&text)
        .inspect_err(|error| tracing::debug!("cannot read {}: {error}", file.display()))
        .ok()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SettingsFile {
    general: General,
    tools: Tools,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct General {
    plan: Plan,
}

#[derive(Default, Deserialize)]
struct Plan {
    directory: Option<String>,
}

#[derive(Default, Deserialize)]
struct Tools {
    sandbox: Option<Sandbox>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Sandbox {
    Switch(bool),
    Options {
        enabled: bool,
    },
    /// The name of the program to use.
    Command(Value),
}

/// The settings files that apply in a folder, the strongest first.
pub struct Settings(Vec<SettingsFile>);

impl Settings {
    pub fn load(env: &Env, cwd: &Path) -> Self {
        let system = match env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") {
            Some(file) => file.into(),
            None => system_folder().join("settings.json"),
        };
        let files = [
            system,
            cwd.join(".gemini/settings.json"),
            user_folder(env).join("settings.json"),
        ];
        Self(files.iter().filter_map(|file| read_json(file)).collect())
    }

    /// Where plans go, from the project's folder, if not with the conversation.
    pub fn plan_folder(&self) -> Option<&str> {
        let mut folders = self.0.iter().map(|file| &file.general.plan.directory);
        folders.find_map(Option::as_deref)
    }

    /// Whether the whole CLI runs in a sandbox.
    pub fn has_sandbox(&self) -> bool {
        match self.0.iter().find_map(|file| file.tools.sandbox.as_ref()) {
            Some(Sandbox::Switch(enabled) | Sandbox::Options { enabled }) => *enabled,
            Some(Sandbox::Command(command)) => command != "false",
            None => false,
        }
    }
}
