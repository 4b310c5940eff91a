//! Points an agent's commands at a proxy, and leaves the agent's own traffic alone.

use std::{path::Path, process::Command};

use anyhow::Result;

/// The script's name in the session's folder.
pub const SCRIPT: &str = "proxy.sh";

/// Writes a shell script that sets the proxy, after the user's `earlier` one. Returns its path.
pub fn script(dir: &Path, proxy: &str, earlier: Option<&String>) -> Result<String> {
    let mut script = earlier
        .map(|file| shlex::try_quote(file))
        .transpose()?
        .map(|it| format!(". {it}\n"))
        .unwrap_or_default();
    for name in ["http_proxy", "https_proxy", "all_proxy"] {
        script += &format!(
            "export {name}={0} {1}={0}\n",
            shlex::try_quote(proxy)?,
            name.to_uppercase()
        );
    }
    script += "export no_proxy= NO_PROXY= NODE_USE_ENV_PROXY=1\n";
    let file = dir.join(SCRIPT);
    std::fs::write(&file, script)?;
    Ok(file.display().to_string())
}

/// Has a command reach this URL's host and port directly, whatever proxy it inherits.
pub fn exempt(command: &mut Command, url: &str) {
    let address = url.split('/').nth(2).unwrap_or_default();
    let names = ["no_proxy", "NO_PROXY"];
    let inherited = names.map(|name| std::env::var(name).ok().filter(|list| !list.is_empty()));
    for (name, own) in names.iter().zip(&inherited) {
        // Programs differ in which name they prefer, and fall back on the other.
        match own.as_ref().or(inherited.iter().flatten().next()) {
            Some(list) if list.trim() == "*" => command.env(name, list),
            Some(list) => command.env(name, format!("{list},{address}")),
            None => command.env(name, address),
        };
    }
}
