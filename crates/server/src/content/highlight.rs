//! Highlights code here, so that it costs the web app nothing.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use syntect::{
    html::{ClassStyle, ClassedHTMLGenerator},
    parsing::SyntaxSet,
    util::LinesWithEndings,
};

const MAX_BYTES: usize = 100_000;
const MAX_LINE_BYTES: usize = 2_000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

pub fn html(language: &str, code: &str) -> Result<String> {
    ensure!(
        code.len() <= MAX_BYTES && code.lines().all(|line| line.len() <= MAX_LINE_BYTES),
        "the code is too long to highlight"
    );
    let nearest = match language {
        "ts" | "tsx" | "jsx" | "typescript" | "mjs" => "js",
        "shell" | "console" => "sh",
        "jsonc" => "json",
        other => other,
    };
    let syntax = SYNTAXES
        .find_syntax_by_token(nearest)
        .with_context(|| format!("no highlighting for {language:.40}"))?;
    let mut html = ClassedHTMLGenerator::new_with_class_style(
        syntax,
        &SYNTAXES,
        ClassStyle::SpacedPrefixed { prefix: "h-" },
    );
    LinesWithEndings::from(code)
        .try_for_each(|line| html.parse_html_for_line_which_includes_newline(line))?;
    Ok(html.finalize())
}
