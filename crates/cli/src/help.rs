//! `--help` with the commands grouped by job, and the man pages.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use clap::Command;

/// Each job, and its commands.
const JOBS: [(&str, &[&str]); 7] = [
    (
        "Start an agent",
        &[
            "claude", "codex", "gemini", "opencode", "new", "resume", "run", "mcp",
        ],
    ),
    (
        "Follow and steer",
        &[
            "sessions", "attach", "chat", "send", "changes", "search", "end",
        ],
    ),
    ("Answer", &["prompts", "answer", "rules", "log"]),
    (
        "Phones and logins",
        &["phone", "pair", "devices", "token", "login", "logout"],
    ),
    ("Machines", &["machines", "join", "leave"]),
    (
        "The server",
        &["status", "serve", "stop", "restart", "service", "doctor"],
    ),
    ("Other", &["completions", "man-pages", "detect"]),
];

/// The command line with its commands under those headings, which clap cannot do by itself.
pub fn grouped(command: Command) -> Command {
    let heading = *command.get_styles().get_header();
    let literal = *command.get_styles().get_literal();
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (job, names) in JOBS {
        template += &format!("\n{heading}{job}:{heading:#}\n");
        for name in names {
            let about = command.find_subcommand(name).and_then(Command::get_about);
            let about = about.map(ToString::to_string).unwrap_or_default();
            template += &format!("  {literal}{name:<13}{literal:#}{about}\n");
        }
    }
    template += &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    command.help_template(template)
}

/// Writes a page for the whole, and one for each command.
pub fn write_man_pages(command: Command, folder: &Path) -> Result<()> {
    let written =
        fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder));
    written.with_context(|| format!("cannot write the man pages to {}", folder.display()))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::args::Cli;

    #[test]
    fn each_command_is_under_one_job_and_has_a_man_page() {
        let command = Cli::command();
        let shown = command.get_subcommands().filter(|it| !it.is_hide_set());
        let mut names: Vec<_> = shown.map(Command::get_name).collect();
        let mut grouped = JOBS.map(|(_, names)| names).concat();
        names.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, names);

        let folder = tempfile::tempdir().unwrap();
        write_man_pages(Cli::command(), folder.path()).unwrap();
        for name in names {
            assert!(
                folder.path().join(format!("beckon-{name}.1")).is_file(),
                "{name}"
            );
        }
        assert!(!folder.path().join("beckon-hook.1").exists());
    }
}
