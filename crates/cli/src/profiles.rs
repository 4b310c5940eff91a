//! What the terminal client can do only on the server's own machine.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use beckon_server::config::{Config, FILE_NAME};
use beckon_tui::{LocalMachine, Profile};
use beckon_web::ws_types::SessionId;
use toml_edit::{DocumentMut, Item, Table, value};

pub struct Local(PathBuf);

impl Local {
    pub fn new(home: &Path) -> Self {
        Self(home.to_owned())
    }
}

impl LocalMachine for Local {
    fn profiles(&self) -> Result<Vec<Profile>> {
        let profiles = Config::load(&self.0)?
            .profiles
            .into_iter()
            .map(|(name, it)| Profile {
                name,
                agent: it.agent.unwrap_or_default(),
                model: it.model.unwrap_or_default(),
                args: it.args,
                gateway: it.gateway.unwrap_or_default(),
            });
        Ok(profiles.collect())
    }

    /// The rest of the file stays as the user wrote it, comments too.
    fn save_profile(&self, profile: &Profile) -> Result<()> {
        Config::agent_in(&self.0, &profile.agent)?;
        Config::load(&self.0)?;
        let path = self.0.join(FILE_NAME);
        let mut file: DocumentMut = fs::read_to_string(&path).unwrap_or_default().parse()?;
        let mut headless = Table::new();
        headless.set_implicit(true);
        let all = file
            .entry("profiles")
            .or_insert(Item::Table(headless))
            .as_table_like_mut()
            .context("profiles is not a table")?;
        let table = all
            .entry(&profile.name)
            .or_insert(toml_edit::table())
            .as_table_like_mut()
            .context("the profile is not a table")?;
        let text = |text: &str| (!text.is_empty()).then(|| value(text));
        let args =
            (!profile.args.is_empty()).then(|| value(toml_edit::Array::from_iter(&profile.args)));
        for (key, item) in [
            ("agent", text(&profile.agent)),
            ("model", text(&profile.model)),
            ("args", args),
            ("gateway", text(&profile.gateway)),
        ] {
            match item {
                Some(item) => *table.entry(key).or_insert(Item::None) = item,
                None => drop(table.remove(key)),
            }
        }
        Ok(fs::write(path, file.to_string())?)
    }

    fn attach_command(&self, session: &SessionId) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["attach", session.as_str()]);
        Ok(command)
    }
}
