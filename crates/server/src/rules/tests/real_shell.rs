//! Whatever a rule allows is run by real shells, in an empty folder whose only programs are stubs.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use proptest::{prelude::*, sample::select, strategy::ValueTree, test_runner::TestRunner};

use super::{Project, entry};
use crate::test_server::shell;

const RULES: [&str; 3] = [
    "allow command good *",
    "allow command tool safe *",
    "allow command only this",
];
const SHELLS: [&str; 3] = ["bash", "sh", "zsh"];
/// Most are asked, and cost no process.
const LINES: usize = 20_000;
const MAX_RUN: usize = 400;

const STARTS: &[&str] = &[
    "good",
    "tool safe",
    "only this",
    "'good'",
    "go\"od\"",
    "tool 'safe'",
];
const HARMLESS: &[&str] = &[
    " a",
    " evil",
    " -x",
    " 'a b'",
    " \"a b\"",
    " '$(evil)'",
    " '; evil'",
    " \"; evil\"",
    " \"a\\\"; evil\"",
    " \"\\\\\"",
    " a=b",
    " é",
    " 2>&1",
    " >/dev/null",
    " ''",
    " '\nevil'",
    " a^b",
    " a~",
    " %1",
    " '\\'",
];
const JOINS: &[&str] = &[
    " && ", " || ", " | ", "; ", "\n", ";", "&&", "|", " &&\n", "\n\n",
];
const HOSTILE: &[&str] = &[
    "evil",
    " evil",
    "tool harm",
    "only that",
    "$(evil)",
    "`evil`",
    "\"$(evil)\"",
    "<(evil)",
    "=(evil)",
    "'",
    "\"",
    "\\",
    "\\\n",
    "#",
    " #",
    "&",
    "(",
    ")",
    "{",
    "}",
    ";",
    "\n",
    "\r",
    "\t",
    " ",
    "$",
    "$'",
    "${X:-evil}",
    "X=1 ",
    ">",
    "> file",
    ">&",
    "2>&1",
    "<",
    "<<E\n",
    "!",
    "*",
    "[",
    "]",
    "=",
    "~",
    "env ",
    "time ",
    "command ",
    "eval ",
    "\u{a0}",
    "\u{b}",
    "\u{c}",
    "-",
    "1",
    "|",
    "coproc ",
    "''",
    "\"\"",
];

/// A line that should be allowed, with a few pieces put in anywhere.
fn lines() -> impl Strategy<Value = String> {
    let arguments = prop::collection::vec(select(HARMLESS), 0..3);
    let command = (select(JOINS), select(STARTS), arguments);
    let insertions = prop::collection::vec((any::<prop::sample::Index>(), select(HOSTILE)), 1..4);
    (prop::collection::vec(command, 1..4), insertions).prop_map(|(commands, insertions)| {
        let mut pieces = Vec::new();
        for (join, start, arguments) in commands {
            pieces.extend([join, start]);
            pieces.extend(arguments);
        }
        pieces.remove(0);
        for (place, piece) in insertions {
            pieces.insert(place.index(pieces.len() + 1), piece);
        }
        pieces.concat()
    })
}

/// Each stub notes its name, how many arguments it has, and the first of them.
fn write_stubs(folder: &Path, log: &Path) {
    for name in ["good", "tool", "only", "evil", "env", "time"] {
        let stub = folder.join(name);
        let script = format!(
            "#!/bin/sh\nprintf '%s\\0' \"{name} $# $1\" >> {}\n",
            log.display()
        );
        fs::write(&stub, script).unwrap();
        fs::set_permissions(stub, fs::Permissions::from_mode(0o755)).unwrap();
    }
}

fn is_covered(run: &str) -> bool {
    let words: Vec<_> = run.splitn(3, ' ').collect();
    matches!(
        words[..],
        ["good", ..] | ["tool", _, "safe"] | ["only", "1", "this"]
    )
}

#[test]
fn only_covered_programs_run_for_a_line_that_a_rule_allows() {
    let project = Project::new();
    let folder = tempfile::tempdir().unwrap();
    let stubs = tempfile::tempdir().unwrap();
    let log = stubs.path().join("log");
    write_stubs(stubs.path(), &log);
    let shells =
        SHELLS.map(|name| which::which(name).unwrap_or_else(|_| panic!("{name} is not installed")));
    let entries = RULES.map(entry);

    let mut runner = TestRunner::deterministic();
    let generated = (0..LINES).map(|_| lines().new_tree(&mut runner).unwrap().current());
    let allowed = generated.filter(|line| project.decide(&entries, &shell(line)) == "allow");
    let allowed: Vec<_> = allowed.take(MAX_RUN).collect();
    assert_eq!(
        allowed.len(),
        MAX_RUN,
        "too few lines are allowed to show anything"
    );
    for line in allowed {
        for shell in &shells {
            fs::write(&log, "").unwrap();
            let mut command = Command::new(shell);
            command
                .env_clear()
                .env("PATH", stubs.path())
                .env("HOME", folder.path());
            let output = command
                .current_dir(&folder)
                .args(["-c", &line])
                .output()
                .unwrap();
            let runs = fs::read_to_string(&log).unwrap();
            let said = format!("{shell:?} on {line:?}: {runs:?}, {output:?}");
            assert!(
                output.status.success() && output.stderr.is_empty(),
                "{said}"
            );
            assert!(
                !runs.is_empty() && runs.split_terminator('\0').all(is_covered),
                "{said}"
            );
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 0, "{said}");
        }
    }
}
