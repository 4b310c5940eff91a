//! Reads the user's Claude Code settings, for what they do to Beckon's hooks. They are never written.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{args::Args, config_dir};
use crate::{Env, support::files};

const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// Each flag that turns hooks off, with the variable that does the same.
const HOOKLESS_MODES: [(&str, &str); 2] = [
    ("--bare", "CLAUDE_CODE_SIMPLE"),
    ("--safe-mode", "CLAUDE_CODE_SAFE_MODE"),
];

/// One settings file. What Beckon has no use for is kept as it is.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    #[serde(default)]
    pub hooks: std::collections::BTreeMap<String, Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_line: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    permissions: Option<Permissions>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Permissions {
    #[serde(default)]
    allow: Vec<String>,
    #[serde(default)]
    ask: Vec<String>,
    #[serde(default)]
    deny: Vec<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// The settings that decide whether hooks run.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct HookPolicy {
    disable_all_hooks: Option<bool>,
    allow_managed_hooks_only: Option<bool>,
}

impl Settings {
    /// What `--settings` gives, ready to be written to another folder. Claude Code takes only one.
    pub fn from_flag(args: &Args, cwd: &Path) -> Result<Self> {
        let Some(given) = args.value("--settings") else {
            return Ok(Self::default());
        };
        let mut settings: Self = read_given(given, cwd)?;
        if !is_inline(given)
            && let Some(folder) = cwd.join(given).parent()
            && let Some(rules) = &mut settings.permissions
        {
            let lists = [&mut rules.allow, &mut rules.ask, &mut rules.deny];
            for rule in lists.into_iter().flatten() {
                *rule = anchored(rule, folder);
            }
        }
        Ok(settings)
    }
}

/// In `Edit(/src)`, the path starts at the settings file's folder. This spells that folder out.
fn anchored(rule: &str, folder: &Path) -> String {
    match rule.split_once("(/") {
        Some((tool @ ("Read" | "Edit" | "Write"), path)) if !path.starts_with('/') => {
            format!("{tool}(/{}", folder.join(path).display())
        }
        _ => rule.to_owned(),
    }
}

fn is_inline(given: &str) -> bool {
    given.trim_start().starts_with('{')
}

fn read_given<T: DeserializeOwned>(given: &str, cwd: &Path) -> Result<T> {
    if is_inline(given) {
        return serde_json::from_str(given).context("--settings is not a JSON object of settings");
    }
    read_file(&cwd.join(given)).with_context(|| format!("cannot read the settings file {given}"))
}

/// A JSON file, which may start with a byte order mark.
pub fn read_file<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let text = fs::read_to_string(file)?;
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
}

/// Whether a variable is set to something that Claude Code takes for yes.
pub fn is_set(env: &Env, variable: &str) -> bool {
    let value = env.get(variable).map(|it| it.trim().to_lowercase());
    matches!(value.as_deref(), Some("1" | "true" | "yes" | "on"))
}

/// The user's own status line, from the strongest of their settings that has one.
pub fn status_line(args: &Args, env: &Env, cwd: &Path) -> Option<Map<String, Value>> {
    let given = Settings::from_flag(args, cwd).ok();
    let files = own_files(args, env, Some(cwd));
    let from_files = files.iter().filter_map(|file| read_file(file).ok());
    let mut layers = given.into_iter().chain(from_files);
    layers.find_map(|layer: Settings| layer.status_line?.as_object().cloned())
}

/// What keeps Beckon's hooks from running, if anything on this machine does. `cwd` is the project.
pub fn hooks_blocker(args: &Args, env: &Env, cwd: Option<&Path>) -> Option<String> {
    blocker_under(Path::new(MANAGED_FOLDER), args, env, cwd)
}

fn blocker_under(managed: &Path, args: &Args, env: &Env, cwd: Option<&Path>) -> Option<String> {
    for (flag, variable) in HOOKLESS_MODES {
        if args.has(flag) {
            return Some(flag.into());
        }
        if is_set(env, variable) {
            return Some(variable.into());
        }
    }
    let read = |file: PathBuf| {
        let policy: HookPolicy = read_file(&file).unwrap_or_default();
        (file.display().to_string(), policy)
    };
    let mut layers: Vec<_> = managed_files(managed).into_iter().map(read).collect();
    let strongest_limit = layers
        .iter()
        .find_map(|(place, policy)| Some((place, policy.allow_managed_hooks_only?)));
    if let Some((place, true)) = strongest_limit {
        return Some(format!("allowManagedHooksOnly in {place}"));
    }
    if let (Some(given), Some(cwd)) = (args.value("--settings"), cwd) {
        let policy = read_given(given, cwd).unwrap_or_default();
        layers.push(("--settings".into(), policy));
    }
    layers.extend(own_files(args, env, cwd).into_iter().map(read));
    let (place, disabled) = layers
        .iter()
        .find_map(|(place, policy)| Some((place, policy.disable_all_hooks?)))?;
    disabled.then(|| format!("disableAllHooks in {place}"))
}

/// The organisation's files, strongest first.
fn managed_files(folder: &Path) -> Vec<PathBuf> {
    let mut found = files::below(&folder.join("managed-settings.d"), 0, "json");
    found.sort();
    found.reverse();
    found.push(folder.join("managed-settings.json"));
    found
}

/// The project's and the user's files that this command line loads, strongest first.
fn own_files(args: &Args, env: &Env, cwd: Option<&Path>) -> Vec<PathBuf> {
    if args.has("--restricted") {
        return Vec::new();
    }
    let loaded = args.value("--setting-sources");
    let in_project = |name: &str| cwd.map(|cwd| cwd.join(".claude").join(name));
    let sources = [
        ("local", in_project("settings.local.json")),
        ("project", in_project("settings.json")),
        ("user", Some(config_dir(env).join("settings.json"))),
    ];
    sources
        .into_iter()
        .filter(|(source, _)| loaded.is_none_or(|list| list.contains(source)))
        .filter_map(|(_, file)| file)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_strongest_setting_decides_whether_hooks_run() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let env = Env::from([("HOME".into(), root.display().to_string())]);
        let write = |name: &str, text: &str| {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        };
        let blocker = |line: &str| {
            let args = Args::parse(&shlex::split(line).unwrap());
            blocker_under(&root.join("etc"), &args, &env, Some(&root.join("p")))
        };
        assert_eq!(blocker(""), None);
        assert_eq!(blocker("--bare").as_deref(), Some("--bare"));

        write(
            ".claude/settings.json",
            "\u{feff}{\"disableAllHooks\": true}\r\n",
        );
        assert!(blocker("").unwrap().starts_with("disableAllHooks in"));
        assert_eq!(blocker("--setting-sources project"), None);
        write("p/.claude/settings.json", r#"{"disableAllHooks": false}"#);
        assert_eq!(blocker(""), None);
        assert!(blocker(r#"--settings '{"disableAllHooks": true}'"#).is_some());

        let policy = r#"{"allowManagedHooksOnly": true}"#;
        write("etc/managed-settings.d/10.json", policy);
        assert!(blocker("").unwrap().starts_with("allowManagedHooksOnly in"));
    }

    #[test]
    fn a_moved_rule_keeps_its_meaning() {
        let moved = |rule| anchored(rule, Path::new("/team"));
        assert_eq!(moved("Read(/keys/**)"), "Read(//team/keys/**)");
        for rule in ["Read(//etc/**)", "Edit(./src)", "Bash(/bin/ls)"] {
            assert_eq!(moved(rule), rule);
        }
    }
}
