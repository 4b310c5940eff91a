//! Highlights code here, so that it costs the web app nothing.

use std::{ops::Range, sync::LazyLock};

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::content::{Piece, Token};
use syntect::{
    easy::ScopeRangeIterator,
    html::{ClassStyle, ClassedHTMLGenerator},
    parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet},
    util::LinesWithEndings,
};

const MAX_BYTES: usize = 100_000;
const MAX_LINE_BYTES: usize = 2_000;
/// To highlight a line, at most this many above it are parsed first.
const MAX_LEAD_LINES: usize = 300;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

/// The scopes that are drawn apart. The first that fits a scope decides.
static TOKENS: LazyLock<Vec<(Scope, Token)>> = LazyLock::new(|| {
    let named = [
        ("comment", Token::Comment),
        ("string", Token::String),
        ("constant", Token::Constant),
        ("keyword.operator", Token::Plain),
        ("keyword", Token::Keyword),
        ("storage", Token::Keyword),
        ("entity", Token::Entity),
        ("support", Token::Entity),
    ];
    let parse = |(name, token)| (Scope::new(name).expect("the scope is valid"), token);
    named.map(parse).into()
});

fn syntax_of(language: &str) -> Option<&'static SyntaxReference> {
    let nearest = match language {
        "ts" | "tsx" | "jsx" | "typescript" | "mjs" | "cjs" => "js",
        "shell" | "console" => "sh",
        "jsonc" => "json",
        other => other,
    };
    SYNTAXES.find_syntax_by_token(nearest)
}

/// A piece of code as markup.
pub fn html(language: &str, code: &str) -> Result<String> {
    ensure!(
        code.len() <= MAX_BYTES && code.lines().all(|line| line.len() <= MAX_LINE_BYTES),
        "the code is too long to highlight"
    );
    let syntax = syntax_of(language);
    let syntax = syntax.with_context(|| format!("no highlighting for {language:.40}"))?;
    let mut html = ClassedHTMLGenerator::new_with_class_style(
        syntax,
        &SYNTAXES,
        ClassStyle::SpacedPrefixed { prefix: "h-" },
    );
    LinesWithEndings::from(code)
        .try_for_each(|line| html.parse_html_for_line_which_includes_newline(line))?;
    Ok(html.finalize())
}

/// A file whose lines are highlighted as they are asked for, from the top down.
pub struct Highlighted<'a> {
    lines: Vec<&'a str>,
    syntax: Option<&'static SyntaxReference>,
    /// The parser, and the line that it is about to read.
    parser: Option<(ParseState, ScopeStack, usize)>,
}

impl<'a> Highlighted<'a> {
    /// The path says which language it is.
    pub fn new(path: &str, text: &'a str) -> Self {
        Self {
            lines: text.split_inclusive('\n').collect(),
            syntax: path.rsplit(['/', '.']).next().and_then(syntax_of),
            parser: None,
        }
    }

    /// A line's pieces, in which these ranges of bytes are marked as changed. A very long line is cut.
    pub fn pieces(&mut self, index: usize, changed: &[Range<usize>]) -> Vec<Piece> {
        let whole = self.lines[index].trim_end_matches(['\n', '\r']);
        let line = &whole[..whole.floor_char_boundary(MAX_LINE_BYTES)];
        let tokens = self.tokens(index);
        let ranges = tokens.iter().map(|(range, _)| range).chain(changed);
        let edges = ranges.flat_map(|range| [range.start, range.end]);
        let mut edges: Vec<_> = edges.filter(|edge| *edge < line.len()).collect();
        edges.extend([0, line.len()]);
        edges.sort_unstable();
        edges.dedup();
        let mut pieces: Vec<Piece> = Vec::new();
        for pair in edges.windows(2) {
            let holder = tokens.iter().find(|(range, _)| range.contains(&pair[0]));
            let token = holder.map_or(Token::Plain, |(_, token)| *token);
            let changed = changed.iter().any(|range| range.contains(&pair[0]));
            let text = &line[pair[0]..pair[1]];
            match pieces.last_mut() {
                Some(last) if (last.token, last.changed) == (token, changed) => last.text += text,
                _ => pieces.push(Piece {
                    text: text.into(),
                    token,
                    changed,
                }),
            }
        }
        if line.len() < whole.len() {
            pieces.push(Piece {
                text: format!(" … {} more bytes", whole.len() - line.len()),
                token: Token::Comment,
                changed: false,
            });
        }
        pieces
    }

    fn tokens(&mut self, index: usize) -> Vec<(Range<usize>, Token)> {
        let Some(syntax) = self.syntax else {
            return Vec::new();
        };
        let earliest = index.saturating_sub(MAX_LEAD_LINES);
        let near = self.parser.take();
        let near = near.filter(|(.., next)| (earliest..=index).contains(next));
        let fresh = || (ParseState::new(syntax), ScopeStack::new(), earliest);
        let (mut state, mut scopes, next) = near.unwrap_or_else(fresh);
        let mut tokens = Vec::new();
        for line in &self.lines[next..=index] {
            tokens = parse_line(&mut state, &mut scopes, line).unwrap_or_default();
        }
        self.parser = Some((state, scopes, index + 1));
        tokens
    }
}

fn parse_line(
    state: &mut ParseState,
    scopes: &mut ScopeStack,
    line: &str,
) -> Result<Vec<(Range<usize>, Token)>> {
    ensure!(line.len() <= MAX_LINE_BYTES, "the line is too long");
    let steps = state.parse_line(line, &SYNTAXES)?;
    let token_of = |scope: &Scope| TOKENS.iter().find(|(kind, _)| kind.is_prefix_of(*scope));
    let mut tokens = Vec::new();
    for (range, step) in ScopeRangeIterator::new(&steps, line) {
        scopes.apply(step)?;
        if let Some((_, token)) = scopes.as_slice().iter().rev().find_map(token_of) {
            tokens.push((range, *token));
        }
    }
    Ok(tokens)
}
