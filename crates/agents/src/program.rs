//! Finds an agent's real CLI on a `PATH` where Beckon may stand in for it under the same name.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::About;

/// A wrapper is a few lines. The real CLIs are megabytes, and only their start is read.
const SCRIPT_BYTES: u64 = 16 * 1024;

/// The first program of the agent's name that does not lead back to Beckon and is not in `skipped`.
pub fn find(
    about: &About,
    path: Option<&OsStr>,
    cwd: &Path,
    skipped: &[PathBuf],
) -> Result<PathBuf> {
    which::which_in_all(&about.program, path, cwd)
        .into_iter()
        .flatten()
        .find(|program| !skipped.contains(program) && !leads_to_beckon(program, &about.name))
        .with_context(|| {
            let About { program, label, .. } = about;
            match about.package {
                Some(package) => format!(
                    "{program} is not on PATH: install {label} with `npm install -g {}`",
                    package.name
                ),
                None => {
                    format!("{program} is not on PATH: install it, or correct {label}'s command")
                }
            }
        })
}

/// Whether it is a script that could be a wrapper. The CLIs' own scripts are run by Node.
pub fn may_be_wrapper(program: &Path) -> bool {
    wrapper_text(program).is_some()
}

fn wrapper_text(program: &Path) -> Option<String> {
    let mut start = Vec::new();
    let file = File::open(program).ok()?;
    file.take(SCRIPT_BYTES).read_to_end(&mut start).ok()?;
    let text = String::from_utf8_lossy(&start).into_owned();
    let first_line = text.lines().next()?;
    let is_node = first_line.starts_with("#!") && first_line.contains("node");
    (!is_node && !text.contains('\0')).then_some(text)
}

fn leads_to_beckon(program: &Path, agent: &str) -> bool {
    let is_link = fs::canonicalize(program).is_ok_and(|file| file.ends_with("beckon"));
    is_link || wrapper_text(program).is_some_and(|script| calls_beckon(&script, agent))
}

/// Whether a script has `beckon AGENT` or `beckon new AGENT` in it, outside comments.
fn calls_beckon(script: &str, agent: &str) -> bool {
    let words: Vec<&str> = script
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
        .flat_map(str::split_whitespace)
        .map(|word| word.trim_matches(['"', '\'']))
        .filter(|word| !matches!(*word, "new" | "\\"))
        .collect();
    words
        .windows(2)
        .any(|pair| Path::new(pair[0]).ends_with("beckon") && pair[1] == agent)
}

#[cfg(test)]
mod tests {
    use super::calls_beckon;

    #[test]
    fn a_wrapper_is_told_from_a_shim() {
        for wrapper in [
            "#!/bin/sh\nexec beckon claude \"$@\"",
            "#!/bin/sh\r\n\"$HOME/my bin/beckon\" 'claude' \"$@\"\r\n",
            "beckon new claude --trust -- \"$@\"",
        ] {
            assert!(calls_beckon(wrapper, "claude"), "{wrapper}");
        }
        for shim in [
            "#!/bin/sh\nexec /home/me/beckon/node_modules/claude \"$@\"",
            "#!/bin/sh\n# For beckon claude\nexec asdf exec claude \"$@\"",
            "beckon sessions; exec /opt/claude",
        ] {
            assert!(!calls_beckon(shim, "claude"), "{shim}");
        }
    }
}
