//! Ask mode's mark: a file in the session's folder. A hook reads it, and so needs no server to enforce the mode.

use std::{fs, io, path::Path};

use serde_json::{Value, json};

const MARK: &str = "read-only";

pub fn is_on(dir: &Path) -> bool {
    dir.join(MARK).exists()
}

pub fn set(dir: &Path, on: bool) -> io::Result<()> {
    match (on, is_on(dir)) {
        (true, false) => fs::write(dir.join(MARK), ""),
        (false, true) => fs::remove_file(dir.join(MARK)),
        _ => Ok(()),
    }
}

/// A shell command that succeeds unless the mode is on.
pub fn shell_test(dir: &Path) -> anyhow::Result<String> {
    Ok(format!(
        "test ! -e {}",
        shlex::try_quote(&dir.join(MARK).to_string_lossy())?
    ))
}

/// A PreToolUse hook's refusal, which Claude Code and Codex read alike.
pub fn denial() -> Value {
    let reason =
        "This session is in Ask mode, which is read-only. Answer with the reading tools alone.";
    json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}})
}
