//! Which of Claude Code's command lines open an interactive session.

use crate::support::CliSyntax;

/// From `claude --help`, with the commands and flags that it hides.
pub const USAGE: CliSyntax = CliSyntax {
    // From `--bg` on, the session runs somewhere other than this terminal.
    direct_flags: &[
        "-h",
        "--help",
        "-v",
        "-V",
        "--version",
        "-p",
        "--print",
        "--init-only",
        "--bg",
        "--background",
        "--cloud",
        "--environment",
        "--desktop",
        "--tmux",
    ],
    direct_commands: &[
        "accept-program",
        "agents",
        "attach",
        "auth",
        "auto-mode",
        "daemon",
        "doctor",
        "gateway",
        "import",
        "install",
        "kill",
        "logs",
        "mcp",
        "plugin",
        "plugins",
        "project",
        "purge",
        "rc",
        "remote-control",
        "respawn",
        "rm",
        "sandbox",
        "self-hosted-runner",
        "setup-token",
        "stop",
        "ultrareview",
        "update",
        "upgrade",
    ],
    one_value: &[
        "--agent",
        "--agents",
        "--append-system-prompt",
        "--append-system-prompt-file",
        "--autocompact",
        "--debug-file",
        "--effort",
        "--fallback-model",
        "--input-format",
        "--json-schema",
        "--max-budget-usd",
        "--max-turns",
        "--model",
        "-n",
        "--name",
        "--output-format",
        "--permission-mode",
        "--permission-prompt-tool",
        "--permission-prompts",
        "--plugin-dir",
        "--plugin-url",
        "--remote-control-session-name-prefix",
        "--session-id",
        "--setting-sources",
        "--settings",
        "--system-prompt",
        "--system-prompt-file",
        "--system-prompt-snapshot",
    ],
    optional_value: &[
        "-d",
        "--debug",
        "--from-pr",
        "--prompt-suggestions",
        "--remote-control",
        "-r",
        "--resume",
        "--teleport",
        "-w",
        "--worktree",
    ],
    many_values: &[
        "--add-dir",
        "--allowedTools",
        "--allowed-tools",
        "--betas",
        "--disallowedTools",
        "--disallowed-tools",
        "--file",
        "--mcp-config",
        "--tools",
    ],
    start_only: &[
        "-c",
        "--continue",
        "-r",
        "--resume",
        "--fork-session",
        "--from-pr",
        "--session-id",
        "--teleport",
        "-w",
        "--worktree",
    ],
    mode_flags: &["--permission-mode", "--dangerously-skip-permissions"],
    commands_after_dashes: true,
};

#[cfg(test)]
mod tests {
    use super::USAGE;
    use crate::Invocation;

    #[test]
    fn subcommands_and_headless_runs_are_direct() {
        USAGE.assert_all(
            Invocation::Direct,
            &[
                "-p hi",
                "hi --print",
                "-cp hi",
                "--resume -p hi",
                "--add-dir a b -p hi",
                "--version",
                "mcp list",
                "--model opus mcp list",
                "--add-dir=a doctor",
                "-- mcp list",
                "--bg task",
                "--tmux=classic -w",
            ],
        );
    }

    #[test]
    fn values_and_prompts_are_not_taken_for_them() {
        USAGE.assert_all(
            Invocation::Interactive,
            &[
                "",
                "-c",
                "'mcp is broken'",
                "fix mcp",
                "--resume update",
                "-rp",
                "--name doctor",
                "--add-dir a mcp",
                "--append-system-prompt -p",
                "-- -p",
                "'- a list, help'",
            ],
        );
    }
}
