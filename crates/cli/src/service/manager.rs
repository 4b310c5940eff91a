//! What systemd and launchd each need: a file that describes the service, and their commands.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

const LABEL: &str = "beckon";

/// The system's service manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    /// This system's.
    pub const HERE: Self = if cfg!(target_os = "macos") {
        Self::Launchd
    } else {
        Self::Systemd
    };

    /// Where the service's file belongs.
    pub fn file(self) -> Result<PathBuf> {
        let (folder, name) = match self {
            Self::Systemd => (dirs::config_dir(), format!("systemd/user/{LABEL}.service")),
            Self::Launchd => (
                dirs::home_dir(),
                format!("Library/LaunchAgents/{LABEL}.plist"),
            ),
        };
        Ok(folder.context("there is no home folder")?.join(name))
    }

    /// The file's text. Stopping the service must spare the tmux server, which it started.
    pub fn describe(self, program: &str, home: &str, env: &[(&str, String)]) -> String {
        let program = self.quote(program);
        let variables: Vec<_> = [("BECKON_HOME", home)]
            .into_iter()
            .chain(env.iter().map(|(name, value)| (*name, value.as_str())))
            .map(|(name, value)| self.variable(name, value))
            .collect();
        match self {
            Self::Systemd => format!(
                "[Unit]\nDescription=Beckon\n\n\
                 [Service]\nExecStart={program} serve\nEnvironment={}\n\
                 KillMode=process\nOOMPolicy=continue\nRestart=on-failure\n\n\
                 [Install]\nWantedBy=default.target\n",
                variables.join(" ")
            ),
            // Without a ProcessType, launchd throttles the job's CPU and disk.
            Self::Launchd => format!(
                r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key><array>{program}<string>serve</string></array>
  <key>EnvironmentVariables</key><dict>
    {}
  </dict>
  <key>StandardErrorPath</key>{}
  <key>KeepAlive</key><true/>
  <key>AbandonProcessGroup</key><true/>
  <key>ProcessType</key><string>Interactive</string>
</dict></plist>
"#,
                variables.join("\n    "),
                self.quote(&format!("{home}/server.log")),
            ),
        }
    }

    /// A string as the file holds it.
    pub fn quote(self, text: &str) -> String {
        match self {
            Self::Systemd => {
                let escaped = text.replace('\\', r"\\").replace('"', "\\\"");
                format!("\"{}\"", escaped.replace('%', "%%").replace('\n', r"\n"))
            }
            Self::Launchd => {
                let escaped = text.replace('&', "&amp;").replace('<', "&lt;");
                format!("<string>{escaped}</string>")
            }
        }
    }

    /// A variable as the file sets it.
    pub fn variable(self, name: &str, value: &str) -> String {
        match self {
            Self::Systemd => self.quote(&format!("{name}={value}")),
            Self::Launchd => format!("<key>{name}</key>{}", self.quote(value)),
        }
    }

    /// The program that a file runs, if it is as Beckon wrote it.
    pub fn program_in(self, text: &str) -> Option<String> {
        let between = |start, end| Some(text.split_once(start)?.1.split_once(end)?.0);
        let program = match self {
            Self::Systemd => between("ExecStart=\"", "\" serve")?
                .replace("%%", "%")
                .replace("\\\"", "\"")
                .replace(r"\\", "\\"),
            Self::Launchd => between("<array><string>", "</string>")?
                .replace("&lt;", "<")
                .replace("&amp;", "&"),
        };
        text.contains(&self.quote(&program)).then_some(program)
    }

    /// Has the manager read a changed file. launchd reads it whenever it loads the service.
    pub fn reload(self) -> Result<()> {
        match self {
            Self::Systemd => systemctl(&["daemon-reload"]),
            Self::Launchd => Ok(()),
        }
    }

    /// Starts the service, now and at each login.
    pub fn enable(self, file: &Path) -> Result<()> {
        match self {
            Self::Systemd => systemctl(&["enable", "--now", LABEL]),
            Self::Launchd => self.start(file),
        }
    }

    /// Stops the service, before its file is removed or replaced.
    pub fn disable(self) -> Result<()> {
        match self {
            Self::Systemd => systemctl(&["disable", "--now", LABEL]),
            Self::Launchd => self.stop(),
        }
    }

    /// Starts the service now.
    pub fn start(self, file: &Path) -> Result<()> {
        match self {
            Self::Systemd => systemctl(&["start", LABEL]),
            // Loading fails if it is already loaded.
            Self::Launchd => launchctl(&["bootstrap", &domain(), &file.to_string_lossy()])
                .or_else(|error| launchctl(&["kickstart", &job()]).map_err(|_| error)),
        }
    }

    /// Stops the service until the next login.
    pub fn stop(self) -> Result<()> {
        match self {
            Self::Systemd => systemctl(&["stop", LABEL]),
            Self::Launchd if launchctl(&["print", &job()]).is_err() => Ok(()),
            Self::Launchd => launchctl(&["bootout", &job()]),
        }
    }

    /// The id of the service's process.
    pub fn process(self) -> Option<i32> {
        let id = match self {
            Self::Systemd => {
                let query = ["--user", "show", "--property=MainPID", "--value", LABEL];
                run("systemctl", &query).ok()?
            }
            Self::Launchd => {
                let listed = run("launchctl", &["list", LABEL]).ok()?;
                let (_, rest) = listed.split_once("\"PID\" = ")?;
                rest.split_once(';')?.0.to_owned()
            }
        };
        id.parse().ok().filter(|id| *id > 0)
    }

    /// Whether systemd ends this user's services, and all that they started, at the last logout.
    pub fn stops_at_logout(self) -> bool {
        let user = rustix::process::getuid().as_raw().to_string();
        let query = ["show-user", &user, "--property=Linger", "--value"];
        self == Self::Systemd && run("loginctl", &query).is_ok_and(|linger| linger == "no")
    }
}

/// launchd's name for the user's graphical login.
fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn job() -> String {
    format!("{}/{LABEL}", domain())
}

fn systemctl(args: &[&str]) -> Result<()> {
    run("systemctl", &[&["--user"], args].concat()).map(drop)
}

fn launchctl(args: &[&str]) -> Result<()> {
    run("launchctl", args).map(drop)
}

/// A command's output.
fn run(program: &str, args: &[&str]) -> Result<String> {
    let output = Command::new(program)
        .args(args)
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "`{program} {}` failed: {}",
        args.join(" "),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::{Manager::*, *};

    #[test]
    fn paths_stay_paths_and_agents_outlive_the_service() {
        let env = [("PATH", "/bin".to_owned())];
        let unit = Systemd.describe("/opt/my beckon", "/data/100% \"x\"", &env);
        assert!(unit.contains("ExecStart=\"/opt/my beckon\" serve\n"));
        assert!(unit.contains(r#""BECKON_HOME=/data/100%% \"x\"""#));
        assert!(unit.contains("KillMode=process"));
        let agent = Launchd.describe("/a&b/<beckon>", "/data", &env);
        assert!(agent.contains("<string>/a&amp;b/&lt;beckon></string>"));
        assert!(agent.contains("AbandonProcessGroup</key><true/>"));
        assert!(agent.contains("ProcessType</key><string>Interactive</string>"));
    }

    #[test]
    fn the_program_is_read_back_as_it_was_written() {
        let program = r#"/opt/100% "a&b" \<c>/beckon"#;
        let managers: [Manager; 2] = [Systemd, Launchd];
        for manager in managers {
            let text = manager.describe(program, "/data", &[]);
            assert_eq!(manager.program_in(&text).as_deref(), Some(program));
        }
    }
}
