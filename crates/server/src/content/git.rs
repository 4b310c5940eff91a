//! Reading a repository with git, but with no program that the repository names.
//!
//! An agent can write a repository's configuration, and looking at its work must not run that. So
//! filters, text conversion, external diffs, the file monitor, hooks and fetching are all off, and
//! git does not look inside submodules, which have configurations of their own.

use std::{
    ffi::{OsStr, OsString},
    io::{Read, Seek, Write},
    os::unix::ffi::OsStrExt,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use beckon_common::unified_diff;
use beckon_web::ws_types::content::FileText;

use super::files;

const MAX_DIFF_BYTES: usize = 400_000;

const MAX_OUTPUT_BYTES: usize = 200_000_000;

const SETTINGS: [(&str, &str); 4] = [
    ("core.fsmonitor", ""),
    ("core.hooksPath", "/dev/null"),
    ("core.quotePath", "false"),
    ("diff.autoRefreshIndex", "false"),
];

/// A diff that runs nothing, and stays within the folder.
pub const DIFF: [&str; 7] = [
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--relative",
    "--ignore-submodules=dirty",
    "--submodule=short",
];

/// The changes since the last commit, with untracked files as new ones.
pub fn working_diff(root: &Path) -> Result<FileText> {
    let git = Git::without_filters(root)?;
    let untracked = git.read(&["ls-files", "-z", "--others", "--exclude-standard"])?;
    // Before the first commit there is no HEAD, and only the index can have changes.
    let base = match git.read(&["rev-parse", "--verify", "HEAD"]) {
        Ok(_) => "HEAD",
        Err(_) => "--cached",
    };
    let tracked = git.read(&[&DIFF[..], &[base, "--"]].concat())?;
    let mut diff = files::text_of(&tracked[..], MAX_DIFF_BYTES)?;
    for path in String::from_utf8_lossy(&untracked).split_terminator('\0') {
        diff.cut |= diff.text.len() > MAX_DIFF_BYTES;
        if diff.cut {
            break;
        }
        if let Ok(file) = files::read(root, path)
            && !file.binary
        {
            diff.text += &unified_diff(path, None, &file.text);
            diff.cut = file.cut;
        }
    }
    Ok(diff)
}

/// Git in one folder, with settings that win over every file's.
pub struct Git<'a> {
    root: &'a Path,
    settings: Vec<(OsString, &'static str)>,
}

impl<'a> Git<'a> {
    /// Git has no switch for filters, so each of their settings is emptied.
    pub fn without_filters(root: &'a Path) -> Result<Self> {
        let settings = SETTINGS.map(|(name, value)| (name.into(), value)).into();
        let mut git = Self { root, settings };
        let names = git.read(&["config", "--list", "--name-only", "-z"])?;
        ensure!(
            names.len() <= MAX_DIFF_BYTES,
            "the repository's configuration is too large"
        );
        for name in names.split(|byte| *byte == 0) {
            if name.starts_with(b"filter.") {
                git.settings.push((OsStr::from_bytes(name).into(), ""));
            }
        }
        Ok(git)
    }

    /// A command's output, up to one byte over the limit of a diff.
    fn read(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.read_up_to(args, Stdio::null(), MAX_DIFF_BYTES)
    }

    /// A command's whole output, given this input.
    pub fn read_all(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut file = tempfile::tempfile()?;
        file.write_all(input)?;
        file.rewind()?;
        let output = self.read_up_to(args, file.into(), MAX_OUTPUT_BYTES)?;
        ensure!(
            output.len() <= MAX_OUTPUT_BYTES,
            "there is too much to compare"
        );
        Ok(output)
    }

    /// A command's output as one line, unless it fails.
    pub fn line(&self, args: &[&str]) -> Option<String> {
        let output = self.read(args).ok()?;
        Some(String::from_utf8_lossy(&output).trim().to_owned())
    }

    fn read_up_to(&self, args: &[&str], input: Stdio, limit: usize) -> Result<Vec<u8>> {
        let mut command = Command::new("git");
        command
            .arg("--no-optional-locks")
            .args(args)
            .current_dir(self.root)
            // A partial clone would fetch what it lacks, with a program that it names.
            .env("GIT_ALLOW_PROTOCOL", "none")
            .env("GIT_NO_LAZY_FETCH", "1")
            // It would have `git config` list another file than the ones in force.
            .env_remove("GIT_CONFIG")
            .env_remove("GIT_CONFIG_PARAMETERS")
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        // Not `-c`, which cannot name a filter that has `=` in its name.
        command.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (index, (name, value)) in self.settings.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), name);
            command.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        let mut child = command.spawn().context("cannot run git")?;
        let stdout = child.stdout.take().expect("stdout is piped");
        let mut output = Vec::new();
        stdout.take(limit as u64 + 1).read_to_end(&mut output)?;
        ensure!(
            child.wait()?.success() || output.len() > limit,
            "this folder is not a git repository"
        );
        Ok(output)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const MAKE_REPOSITORY: &str = r#"
        export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
        commit() { git add -A; git -c user.name=A -c user.email=a@a.test commit -qm first; }
        mkdir ran project; ran=$PWD/ran; cd project
        git init -q . && git init -q inner
        (cd inner; echo old > a; echo '* filter=inner' > .gitattributes; commit)
        for name in a b c same; do echo old > $name; done
        printf 'a filter=one diff=words\nb filter=x=y\nc filter=server\n' > .gitattributes
        commit
        for name in a b c inner/a; do echo new > $name; done
        echo untracked > 'two "words"'
        touch -t 200101010000 same
        git -C inner config filter.inner.clean "touch $ran/inner; cat"
        git config filter.one.clean "touch $ran/clean; cat"
        git config filter.one.required true
        git config filter.x=y.clean "touch $ran/named; cat"
        git config filter.server.process "touch $ran/process"
        git config diff.words.textconv "touch $ran/textconv; cat"
        git config diff.external "touch $ran/external"
        git config diff.submodule diff
        git config core.fsmonitor "touch $ran/fsmonitor"
        mkdir -p .git/hooks
        printf '#!/bin/sh\ntouch %s/hook\n' "$ran" > .git/hooks/post-index-change
        chmod +x .git/hooks/post-index-change
    "#;

    #[test]
    fn a_diff_runs_nothing_that_the_repository_names() {
        let folder = tempfile::tempdir().unwrap();
        let made = Command::new("sh")
            .args(["-ec", MAKE_REPOSITORY])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(made.status.success(), "{made:?}");
        let root = folder.path().canonicalize().unwrap().join("project");
        let ran = || fs::read_dir(folder.path().join("ran")).unwrap().count();
        let index = fs::read(root.join(".git/index")).unwrap();

        let diff = working_diff(&root).unwrap().text;
        assert_eq!(ran(), 0);
        assert_eq!(diff.matches("-old\n+new\n").count(), 3, "{diff}");
        assert!(
            diff.contains("+untracked") && !diff.contains("same"),
            "{diff}"
        );
        assert_eq!(fs::read(root.join(".git/index")).unwrap(), index);

        let mut plain = Command::new("git");
        plain.arg("diff").current_dir(&root).output().unwrap();
        assert!(ran() > 0, "git by itself runs them");
    }
}
