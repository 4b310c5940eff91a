//! What was recorded from Codex 0.177.3, for the tests that replay it.

use std::{fs, path::Path};

use crate::tmux::{Screen, ScreenCursor};

/// A file of `tests/recorded/codex`.
pub fn file(name: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recorded/codex");
    fs::read_to_string(folder.join(name)).unwrap()
}

/// A screen from tmux 3.6a. Its file begins with the cursor's column and row, and whether it shows.
pub fn screen(name: &str) -> Screen {
    let file = file(&format!("{name}.txt"));
    let (facts, text) = file.split_once('\n').unwrap();
    let facts: Vec<u16> = facts.split(' ').map(|it| it.parse().unwrap()).collect();
    Screen {
        text: text.into(),
        cursor: ScreenCursor {
            column: facts[0],
            row: facts[1],
            visible: facts[2] == 1,
        },
        ..Screen::default()
    }
}
