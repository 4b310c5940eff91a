//! A tmux client on a person's terminal.

use std::{path::Path, process::Command};

use anyhow::{Context, Result};

use super::{
    Colours, Tmux,
    colours::{Version, parse_version, takes_reports},
};

impl Tmux {
    /// The command that shows a session in the caller's terminal, also from inside another tmux.
    pub async fn attach_client(&self, session: &str, colours: Option<&Colours>) -> Command {
        let mut client = self.client();
        let colour_depth = std::env::var("COLORTERM").unwrap_or_default();
        if matches!(colour_depth.as_str(), "truecolor" | "24bit") {
            client.args(["-T", "RGB"]);
        }
        client.args(["attach-session", "-t", &format!("={session}")]);
        // The hook that detaches everyone may have run already.
        client.args([";", "if-shell", "-F", "#{pane_dead}", "detach-client"]);
        if let Some(colours) = colours
            && let Ok((version, pane)) = self.version_and_pane(session).await
        {
            for command in colours.commands(version, &pane) {
                client.arg(";").args(command);
            }
        }
        client
    }

    /// Removes the style that stood for a terminal's colours, which the next terminal may not share.
    pub async fn unpaint(&self, session: &str) {
        let Ok((version, pane)) = self.version_and_pane(session).await else {
            return;
        };
        if takes_reports(version) {
            return;
        }
        let unset = ["set-option", "-pu", "-t", &pane, "window-style"].map(String::from);
        let commands = match Colours::unattended(version) {
            Some(colours) => colours.commands(version, &pane),
            None => vec![unset.into()],
        };
        for command in commands {
            // It fails only if the session has just gone.
            let _ = self.run(command, "").await;
        }
    }

    /// Copies a pane's output into a named pipe until that is closed, in place of any earlier pipe.
    pub async fn copy_output(&self, session: &str, pipe: &Path) -> Result<()> {
        let pipe = shlex::try_quote(pipe.to_str().context("the path is not Unicode")?)?;
        let command = format!("test -p {pipe} && exec cat >{pipe}");
        // tmux expands formats and dates in it.
        let command = command.replace('#', "##").replace('%', "%%");
        let window = format!("={session}:");
        self.run(["pipe-pane", "-t", &window, &command], "").await?;
        Ok(())
    }

    async fn version_and_pane(&self, session: &str) -> Result<(Version, String)> {
        let facts = self.describe(session, "#{pane_id} #{version}").await?;
        let (pane, version) = facts.split_once(' ').context("tmux gave no version")?;
        Ok((parse_version(version), pane.to_owned()))
    }
}
