//! Which of Gemini CLI's command lines open an interactive session.

use crate::support::CliSyntax;

/// From `gemini --help`, with the commands and flags that it hides.
pub const USAGE: CliSyntax = CliSyntax {
    direct_flags: &[
        "-h",
        "--help",
        "-v",
        "--version",
        "-p",
        "--prompt",
        "--acp",
        "--experimental-acp",
        "-l",
        "--list-extensions",
        "--list-models",
        "--list-sessions",
        "--delete-session",
    ],
    direct_commands: &[
        "extension",
        "extensions",
        "gemma",
        "hook",
        "hooks",
        "mcp",
        "models",
        "skill",
        "skills",
    ],
    one_value: &[
        "--admin-policy",
        "--allowed-mcp-server-names",
        "--allowed-tools",
        "--approval-mode",
        "-e",
        "--extensions",
        "--include-directories",
        "-i",
        "--prompt-interactive",
        "-m",
        "--model",
        "-o",
        "--output-format",
        "--policy",
        "--session-file",
        "--session-id",
    ],
    optional_value: &["-r", "--resume", "-w", "--worktree"],
    many_values: &[],
    start_only: &[
        "-i",
        "--prompt-interactive",
        "-r",
        "--resume",
        "--session-file",
        "--session-id",
        "-w",
        "--worktree",
    ],
    mode_flags: &["--approval-mode", "-y", "--yolo"],
    commands_after_dashes: false,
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
                "--prompt=hi",
                "-yp hi",
                "--list-sessions",
                "--delete-session 2",
                "--acp",
                "mcp list",
                "-d extensions list",
                "-e one mcp list",
                "--version",
            ],
        );
    }

    #[test]
    fn values_and_prompts_are_not_taken_for_them() {
        USAGE.assert_all(
            Invocation::Interactive,
            &[
                "",
                "-y",
                "explain mcp",
                "-i hooks",
                "--prompt-interactive=hi",
                "--resume",
                "-w skills",
                "-m models",
                "-- -p",
            ],
        );
    }
}
