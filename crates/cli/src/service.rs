//! The server as a systemd user unit or a launchd agent. Stopping it leaves the agents running.

mod manager;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use beckon_server::home;

use self::manager::Manager;
use crate::{args::ServiceAction, output, server_process::end_server};

/// What the service's file keeps of the terminal's environment. The rest, and any key, comes from
/// the login shell when a session starts.
const KEPT_VARIABLES: [&str; 5] = ["PATH", "SHELL", "LANG", "LC_ALL", "LC_CTYPE"];

/// What to say when [`Service::stops_at_logout`].
pub const LINGER_ADVICE: &str = "systemd stops the service and its agents at your last logout: \
                                 run `loginctl enable-linger` to keep them running";

/// An installed service.
pub struct Service {
    pub file: PathBuf,
    text: String,
}

impl Service {
    /// The service, if one is installed and serves this data folder.
    pub fn of(home: &Path) -> Option<Self> {
        let file = Manager::HERE.file().ok()?;
        let text = fs::read_to_string(&file).ok()?;
        let own_home = Manager::HERE.variable("BECKON_HOME", &home.to_string_lossy());
        text.contains(&own_home).then_some(Self { file, text })
    }

    /// The program that it runs, if that has been moved or removed.
    pub fn missing_program(&self) -> Option<String> {
        let program = Manager::HERE.program_in(&self.text)?;
        (!Path::new(&program).exists()).then_some(program)
    }

    /// Starts it. If its program has gone, this binary takes that one's place.
    pub fn start(&self) -> Result<()> {
        let manager = Manager::HERE;
        if let Some(missing) = self.missing_program() {
            let this = manager.quote(&std::env::current_exe()?.to_string_lossy());
            let text = self.text.replacen(&manager.quote(&missing), &this, 1);
            fs::write(&self.file, text)?;
            manager.reload()?;
        }
        manager.start(&self.file)
    }

    /// Stops it until the next login.
    pub fn stop(&self) -> Result<()> {
        Manager::HERE.stop()
    }

    /// The id of its process, while it runs.
    pub fn process(&self) -> Option<i32> {
        Manager::HERE.process()
    }

    /// Whether it ends when the user's last login does.
    pub fn stops_at_logout(&self) -> bool {
        Manager::HERE.stops_at_logout()
    }
}

/// `service`
pub async fn run(home: &Path, action: ServiceAction) -> Result<()> {
    match action {
        ServiceAction::Install { print: true } => output::line(describe(home)?),
        ServiceAction::Install { print: false } => install(home).await,
        ServiceAction::Uninstall => uninstall(),
    }
}

fn describe(home: &Path) -> Result<String> {
    let env: Vec<_> = KEPT_VARIABLES
        .into_iter()
        .filter_map(|name| Some((name, std::env::var(name).ok()?)))
        .collect();
    let program = std::env::current_exe()?;
    Ok(Manager::HERE.describe(&program.to_string_lossy(), &home.to_string_lossy(), &env))
}

async fn install(home: &Path) -> Result<()> {
    let manager = Manager::HERE;
    let file = manager.file()?;
    let text = describe(home)?;
    if file.exists() {
        let _ = manager.disable();
    }
    // A server that `beckon new` started would keep the service out of the data folder.
    end_server(home).await?;
    home::prepare(home)?;
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(&file, text).with_context(|| format!("cannot write {}", file.display()))?;
    output::line(format!("Wrote {}", file.display()))?;
    manager.reload()?;
    manager.enable(&file)?;
    if manager.stops_at_logout() {
        output::line(LINGER_ADVICE)?;
    }
    Ok(())
}

fn uninstall() -> Result<()> {
    let file = Manager::HERE.file()?;
    ensure!(file.exists(), "the service is not installed");
    Manager::HERE.disable()?;
    Ok(fs::remove_file(file)?)
}
