//! What git is asked about a user's repository. Nothing here writes to it or runs its programs.

use std::{
    io::Read,
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    time::Duration,
};

/// A pipe in place of a `.gitignore` would otherwise hold git, and the message, for ever.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Each of these would point git at another repository than the folder's.
const REDIRECTING_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
];

/// The exit code and the output, unless git is missing or hangs.
fn run(folder: &Path, args: &[&str]) -> Option<(i32, Vec<u8>)> {
    let mut git = Command::new("git");
    for name in REDIRECTING_VARIABLES {
        git.env_remove(name);
    }
    git.args(["-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"])
        .args(args)
        .current_dir(folder)
        .env("GIT_OPTIONAL_LOCKS", "0")
        // With no protocol allowed, a partial clone cannot fetch.
        .env("GIT_ALLOW_PROTOCOL", "")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut git = git.spawn().ok()?;
    let mut stdout = git.stdout.take()?;
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut output = Vec::new();
        if stdout.read_to_end(&mut output).is_ok() {
            let _ = sender.send(output);
        }
    });
    let output = receiver.recv_timeout(TIMEOUT).ok();
    if output.is_none() {
        let _ = git.kill();
    }
    Some((git.wait().ok()?.code()?, output?))
}

/// Whether the folder is part of a repository. One that a repository above it ignores is not.
pub fn is_in_repository(folder: &Path) -> bool {
    match folder.ancestors().find(|it| it.join(".git").exists()) {
        None => false,
        Some(top) if top == folder => true,
        Some(_) => matches!(run(folder, &["check-ignore", "-q", "."]), Some((1, _))),
    }
}

/// The untracked paths that git ignores, each with a NUL after it. A folder's ends in a slash.
pub fn ignored_paths(folder: &Path) -> Option<Vec<u8>> {
    let args = [
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
    ];
    let (code, output) = run(folder, &args)?;
    (code == 0).then_some(output)
}

/// What is checked out, as a sentence would name it.
pub fn branch(folder: &Path) -> Option<String> {
    match run(folder, &["symbolic-ref", "-q", "--short", "HEAD"])? {
        (0, name) => Some(String::from_utf8_lossy(&name).trim().to_owned()),
        (1, _) => Some("a detached HEAD".into()),
        _ => None,
    }
}
