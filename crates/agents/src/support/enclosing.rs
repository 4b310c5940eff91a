//! The marks that an agent leaves in the environment of its commands.
//!
//! Beckon may itself be started by such a command. An agent that inherits the marks takes itself
//! for part of the enclosing session: Claude Code keeps no transcript, and Gemini CLI will not start.

use std::process::Command;

use crate::{Env, SESSION_VARIABLE};

/// Variables that only a running session sets.
const MARKS: &[&str] = &[
    SESSION_VARIABLE,
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SESSION_KIND",
    "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
    "CLAUDE_EFFORT",
    "CLAUDE_JOB_DIR",
    "CLAUDE_PID",
    "CODEX_APPLY_PATCH_PRESERVE_LINE_ENDINGS",
    "CODEX_CI",
    "CODEX_PERMISSION_PROFILE",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_TOOL_CALL_ID",
    "CODEX_VERSION",
    "GEMINI_CLI",
    "GEMINI_CLI_IN_SHELL",
    "GEMINI_CLI_NESTED_SESSION",
    "GEMINI_SESSION_ID",
];

/// What a session sets for its commands, and a user might also set: the mark that tells them apart,
/// the variable and its value.
const DEFAULTS: &[(&str, &str, &str)] = &[
    ("CLAUDECODE", "COREPACK_ENABLE_AUTO_PIN", "0"),
    ("CLAUDECODE", "GIT_EDITOR", "true"),
    ("CLAUDECODE", "NoDefaultCurrentDirectoryInExePath", "1"),
    (
        "CODEX_CI",
        "CODEX_INTERNAL_ORIGINATOR_OVERRIDE",
        "codex-tui",
    ),
    ("CODEX_CI", "COLORTERM", ""),
    ("CODEX_CI", "GH_PAGER", "cat"),
    ("CODEX_CI", "GIT_PAGER", "cat"),
    ("CODEX_CI", "NO_COLOR", "1"),
    ("CODEX_CI", "PAGER", "cat"),
    ("GEMINI_CLI", "DBUS_SESSION_BUS_ADDRESS", ""),
    ("GEMINI_CLI", "DISPLAY", ""),
    ("GEMINI_CLI", "GCM_INTERACTIVE", "never"),
    ("GEMINI_CLI", "GEMINI_CLI_NO_RELAUNCH", "true"),
    ("GEMINI_CLI", "GH_PROMPT_DISABLED", "1"),
    ("GEMINI_CLI", "GIT_ASKPASS", ""),
    ("GEMINI_CLI", "GIT_PAGER", "cat"),
    ("GEMINI_CLI", "GIT_TERMINAL_PROMPT", "0"),
    ("GEMINI_CLI", "PAGER", "cat"),
    ("GEMINI_CLI", "SSH_ASKPASS", ""),
];

/// The environment without what an enclosing agent session put in it.
pub fn without_enclosing_session(mut env: Env) -> Env {
    for (mark, name, value) in DEFAULTS {
        if env.contains_key(*mark) && env.get(*name).is_some_and(|it| it == value) {
            env.remove(*name);
        }
    }
    // With these, Gemini CLI turns off git's hooks and credential helpers.
    if env.contains_key("GEMINI_CLI") {
        env.retain(|name, _| !name.starts_with("GIT_CONFIG_"));
    }
    env.retain(|name, _| !MARKS.contains(&name.as_str()));
    env
}

/// Keeps a command from inheriting what an enclosing session put in this process's environment.
pub fn remove_from(command: &mut Command) {
    let inherited: Env = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect();
    let kept = without_enclosing_session(inherited.clone());
    for name in inherited.keys().filter(|name| !kept.contains_key(*name)) {
        command.env_remove(name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(pairs: &[(&str, &str)]) -> Vec<String> {
        let owned = |&(name, value): &(&str, &str)| (name.to_owned(), value.to_owned());
        let env = without_enclosing_session(pairs.iter().map(owned).collect());
        env.into_keys().collect()
    }

    #[test]
    fn a_sessions_marks_go_and_the_users_settings_stay() {
        let in_claude = [
            ("CLAUDECODE", "1"),
            ("CLAUDE_CODE_CHILD_SESSION", "1"),
            ("CLAUDE_CODE_USE_BEDROCK", "1"),
            ("GIT_EDITOR", "true"),
            ("NO_COLOR", "1"),
        ];
        assert_eq!(kept(&in_claude), ["CLAUDE_CODE_USE_BEDROCK", "NO_COLOR"]);
        let in_codex = [("CODEX_CI", "1"), ("NO_COLOR", "1"), ("PAGER", "less")];
        assert_eq!(kept(&in_codex), ["PAGER"]);
    }
}
