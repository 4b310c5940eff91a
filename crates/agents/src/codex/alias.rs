//! Which of Codex's command lines open an interactive session.

use crate::support::CliSyntax;

/// From `codex --help`, with the commands and flags that it hides.
pub const USAGE: CliSyntax = CliSyntax {
    direct_flags: &["-h", "--help", "-V", "--version"],
    // All but `resume` and `fork`.
    direct_commands: &[
        "agents",
        "app-server",
        "archive",
        "completion",
        "debug",
        "delete",
        "doctor",
        "e",
        "exec",
        "exec-server",
        "execpolicy",
        "features",
        "git-credential",
        "help",
        "login",
        "logout",
        "mcp",
        "migrate-nfs-db",
        "migrate-rollouts",
        "plugin",
        "queue",
        "remote-control",
        "responses-api-proxy",
        "review",
        "sandbox",
        "tcp-tunnel",
        "unarchive",
        "update",
    ],
    one_value: &[
        "-a",
        "--ask-for-approval",
        "--add-dir",
        "-C",
        "--cd",
        "-c",
        "--config",
        "--disable",
        "--enable",
        "--env",
        "--local-provider",
        "-m",
        "--model",
        "-p",
        "--profile",
        "--remote",
        "--remote-auth-token-env",
        "-s",
        "--sandbox",
    ],
    optional_value: &[],
    many_values: &["-i", "--image"],
    start_only: &[
        "--last",
        "--all",
        "--include-non-interactive",
        "-i",
        "--image",
        "-C",
        "--cd",
        "--worktree",
    ],
    mode_flags: &[],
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
                "exec hi",
                "e hi",
                "mcp list",
                "login status",
                "-c a=1 exec hi",
                "-mgpt exec hi",
                "--search exec hi",
                "resume --help",
                "-V",
            ],
        );
    }

    #[test]
    fn values_and_prompts_are_not_taken_for_them() {
        USAGE.assert_all(
            Invocation::Interactive,
            &[
                "",
                "-p work",
                "-p exec",
                "resume --last",
                "resume review",
                "fork",
                "--add-dir debug",
                "-i a.png review",
                "-Chelp",
                "-- exec",
                "'review this'",
            ],
        );
    }
}
