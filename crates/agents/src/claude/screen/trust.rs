//! The dialog that asks whether a folder is trusted.

use beckon_web::ws_types::{Action, PromptContent};

use crate::support::{self, Handling, Stroke, prompts};

pub(super) fn read(lines: &[&str]) -> Option<support::Dialog> {
    let paragraphs = lines.split(|line| line.is_empty());
    let paragraphs: Vec<_> = paragraphs.filter(|it| !it.is_empty()).collect();
    let rows = paragraphs
        .iter()
        .find(|rows| rows.iter().any(|row| row.contains("Yes, I trust")))?;
    let row = |words: &str| rows.iter().position(|row| row.contains(words));
    let folder = paragraphs.get(1)?.iter().map(|line| line.trim()).collect();
    let warning = "Files here can run code without asking.";
    let content = PromptContent {
        action: Some(Action::Other),
        ..prompts::folder("Trust this folder", warning, folder)
    };
    let strokes = [Stroke::Row(row("Yes, I trust")?), Stroke::Row(row("No, ")?)];
    Some(support::Dialog {
        cursor: row("❯")?,
        ..support::Dialog::new(content, strokes, Handling::Trust)
    })
}
