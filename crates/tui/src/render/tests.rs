use std::sync::Arc;

use beckon_web::ws_types::{InteractivePrompt, Item};
use ratatui::text::Span;
use serde_json::{from_value, json};

use super::{wrap::Lines, *};
use crate::app::overlay::Overlay;

const DIFF: &str = "--- a.rs\n+++ a.rs\n@@ -9,2 +9,2 @@\n fn greet() {\n-    println!(\"hello\");\n+    println!(\"こんにちは、世界のみなさん 👋\");\n";

/// Checks a renderer at a wide size and a narrow one.
fn snapshot(name: &str, render: impl Fn(usize, &Theme) -> Lines) {
    let at = |width| {
        let lines: Vec<_> = render(width, &Theme::new(true))
            .iter()
            .map(|line| line.to_string().trim_end().to_owned())
            .collect();
        assert!(
            lines
                .iter()
                .all(|line| Span::raw(line).width() <= width && !line.contains(char::is_control)),
            "{lines:#?}"
        );
        let plain = render(width, &Theme::new(false));
        assert!(
            plain
                .iter()
                .flat_map(|line| &line.spans)
                .all(|span| span.style.fg.is_none()),
            "NO_COLOR"
        );
        lines.join("\n")
    };
    insta::assert_snapshot!(
        name,
        format!("{}\n\n{}\n\n{}", at(80), "=".repeat(28), at(28))
    );
}

#[test]
fn markdown() {
    let text = "# Report 📋\n\nA **bold** claim with `code`, [a link](https://example.com) and \u{1b}[31man escape.\n\n\
        1. 第一項はとても長いので、狭い画面では折り返されます\n   - [x] nested 👩‍💻\n2. second\n\n> quoted\n\n\
        | Name | 説明 |\n|---|---|\n| a | 日本語の長い説明がここに入ります |\n\n![chart](https://example.com/c.png)";
    snapshot("markdown", |width, theme| {
        markdown::markdown(text, width, theme)
    });
}

#[test]
fn code_and_diffs() {
    snapshot("code", |width, theme| {
        code::code(
            "fn main() {\n\tprintln!(\"漢字と絵文字 🎉 を含む長い行です\x07\");\n}\n",
            width,
            theme,
        )
    });
    snapshot("diff", |width, theme| code::diff(DIFF, width, theme));
}

#[test]
fn activity() {
    let bodies = [
        json!({"kind": "user", "text": "直してください 🙏", "images": 1}),
        json!({"kind": "thinking", "text": "hmm"}),
        json!({"kind": "tool", "name": "Bash", "summary": "cargo test --workspace --all-targets", "state": "failed", "output": "1\n2\n3\n4\n5\n6\u{1b}]2;x"}),
        json!({"kind": "tool", "name": "Edit", "summary": "a.rs", "state": "done", "diff": DIFF}),
        json!({"kind": "tasks", "tasks": [{"text": "Test it", "state": "active"}]}),
        json!({"kind": "hologram"}),
    ];
    let rows: Vec<Item> = bodies
        .into_iter()
        .map(|body| from_value(json!({"id": "", "seq": 0, "at": 0, "body": body})).unwrap())
        .collect();
    snapshot("activity", |width, theme| {
        rows.iter()
            .flat_map(|row| activity::row(row, false, width, theme))
            .collect()
    });
}

#[test]
fn a_clipped_command_says_so_and_can_be_seen_whole() {
    let command = format!("{}rm -rf ~ \u{202e}", "echo fine &&\n".repeat(30));
    let options = json!([{"value": "a", "label": "Allow"}, {"value": "b", "label": "Always Allow", "detail": "echo *"}, {"value": "c", "label": "Deny"}]);
    let prompt = json!({"requestId": "", "sessionId": "", "promptType": "permission", "title": "", "toolInput": {"command": command},
        "options": options, "folder": {"requested": "/etc", "root": "/project"}});
    let prompt: Arc<InteractivePrompt> = Arc::new(from_value(prompt).unwrap());
    snapshot("overlay", |width, theme| {
        overlay::prompt(&Overlay::new(prompt.clone(), 0), width, 10, theme)
    });
    assert_eq!(
        overlay::request(&prompt, "", 80, &Theme::new(false))
            .last()
            .unwrap()
            .to_string(),
        "│ rm -rf ~ ‹U+202E›"
    );
}
