//! `service`: the server as a systemd user unit or a launchd agent. Stopping it leaves the agents running.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};

use crate::{args::ServiceAction, output};

const LABEL: &str = "beckon";

/// `KillMode=process` spares the tmux server, which is in the unit's control group.
fn systemd_unit(program: &str, home: &str, path: &str) -> String {
    let quote = |text: &str| {
        format!(
            "\"{}\"",
            text.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('%', "%%")
                .replace('\n', r"\n")
        )
    };
    let (program, home, path) = (
        quote(program),
        quote(&format!("BECKON_HOME={home}")),
        quote(&format!("PATH={path}")),
    );
    format!(
        "[Unit]\nDescription=Beckon\n\n\
         [Service]\nExecStart={program} serve\nEnvironment={home} {path}\nKillMode=process\nRestart=on-failure\n\n\
         [Install]\nWantedBy=default.target\n"
    )
}

fn launchd_agent(program: &str, home: &str, path: &str) -> String {
    let [program, home, path] =
        [program, home, path].map(|text| text.replace('&', "&amp;").replace('<', "&lt;"));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key><array><string>{program}</string><string>serve</string></array>
  <key>EnvironmentVariables</key><dict>
    <key>BECKON_HOME</key><string>{home}</string>
    <key>PATH</key><string>{path}</string>
  </dict>
  <key>StandardErrorPath</key><string>{home}/server.log</string>
  <key>KeepAlive</key><true/>
  <key>AbandonProcessGroup</key><true/>
</dict></plist>
"#
    )
}

fn tool(program: &str, args: &[&str]) -> Result<()> {
    let status = Command::new(program)
        .args(args)
        .status()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "`{program} {}` failed", args.join(" "));
    Ok(())
}

pub fn run(home: &Path, action: ServiceAction) -> Result<()> {
    let launchd = cfg!(target_os = "macos");
    let file =
        match launchd {
            true => dirs::home_dir()
                .map(|home| home.join(format!("Library/LaunchAgents/{LABEL}.plist"))),
            false => dirs::config_dir()
                .map(|config| config.join(format!("systemd/user/{LABEL}.service"))),
        };
    let (file, domain) = (
        file.context("there is no home folder")?,
        format!("gui/{}", rustix::process::getuid().as_raw()),
    );
    let stop = || match launchd {
        true => tool("launchctl", &["bootout", &format!("{domain}/{LABEL}")]),
        false => tool("systemctl", &["--user", "disable", "--now", LABEL]),
    };
    let ServiceAction::Install { print } = action else {
        ensure!(file.exists(), "the service is not installed");
        return stop().and_then(|()| Ok(fs::remove_file(file)?));
    };
    let describe = if launchd { launchd_agent } else { systemd_unit };
    let text = describe(
        &std::env::current_exe()?.to_string_lossy(),
        &home.to_string_lossy(),
        &std::env::var("PATH")?,
    );
    if print {
        return output::line(text);
    }
    if file.exists() {
        let _ = stop();
    }
    // A server that `beckon new` started would keep the service out of the data folder.
    if let Some(server) =
        beckon_server::home::server_process(home).and_then(rustix::process::Pid::from_raw)
    {
        rustix::process::kill_process(server, rustix::process::Signal::TERM)?;
    }
    beckon_server::home::prepare(home)?;
    file.parent().map(fs::create_dir_all).transpose()?;
    fs::write(&file, text)?;
    output::line(format!("Wrote {}", file.display()))?;
    match launchd {
        true => tool(
            "launchctl",
            &["bootstrap", &domain, &file.to_string_lossy()],
        ),
        false => tool("systemctl", &["--user", "daemon-reload"])
            .and_then(|()| tool("systemctl", &["--user", "enable", "--now", LABEL])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_paths_and_agents_outlive_the_service() {
        let unit = systemd_unit("/opt/my beckon", "/data/100% \"x\"", "/bin");
        assert!(
            unit.contains("ExecStart=\"/opt/my beckon\" serve\n")
                && unit.contains(r#""BECKON_HOME=/data/100%% \"x\"""#)
        );
        assert!(unit.contains("KillMode=process"));
        let agent = launchd_agent("/a&b/<beckon>", "/data", "/bin");
        assert!(
            agent.contains("<string>/a&amp;b/&lt;beckon></string>")
                && agent.contains("AbandonProcessGroup</key><true/>")
        );
    }
}
