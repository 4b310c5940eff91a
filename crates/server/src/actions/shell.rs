//! Reads a command line with tree-sitter's Bash grammar.
//!
//! It finds every command that it can, wherever it is, for warnings and denials. It also says whether
//! the line is plain: literal words, joined by `&&`, `||`, `|`, `;` or line ends, which sh, Bash and
//! zsh all run alike. Only then is the list of commands certain to be all that the shell runs.

use std::ops::Range;

use beckon_web::state::text::is_hidden;
use tree_sitter::{Node, Parser};

use super::programs::{self, WrappedCommand};
pub use super::word::Word;

/// A longer line is not read.
pub const MAX_BYTES: usize = 100_000;
/// How many wrappers and inline scripts are looked through.
const MAX_DEPTH: usize = 6;
/// What is kept of a word that the shell expands, so that nested substitutions are not copied at each level.
const MAX_EXPANDED_BYTES: usize = 1_000;

/// A program and its arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct SimpleCommand {
    /// Never empty.
    pub words: Vec<Word>,
    /// Shared by commands that feed one another, through a pipe or a substitution.
    pub flow: usize,
}

impl SimpleCommand {
    /// The program's name, without its folder.
    pub fn program(&self) -> &str {
        programs::name_of(&self.words[0].text)
    }

    /// What follows the program.
    pub fn arguments(&self) -> Vec<&str> {
        self.words[1..].iter().map(|it| it.text.as_str()).collect()
    }
}

/// What was found in a command line.
#[derive(Debug, Default)]
pub struct Script {
    pub commands: Vec<SimpleCommand>,
    /// The files that input or output is redirected to.
    pub redirections: Vec<Word>,
    /// The shell runs these commands, with these very words, and nothing else.
    pub is_plain: bool,
    flows: usize,
}

impl Script {
    /// Reads a line. One that is too long gives `None`.
    pub fn read(line: &str) -> Option<Self> {
        if line.len() > MAX_BYTES {
            return None;
        }
        let mut script = Self {
            is_plain: !line.contains(is_hidden) && !line.contains("\\\n"),
            ..Self::default()
        };
        script.add_line(line, 0);
        script.is_plain &= !script.commands.is_empty();
        Some(script)
    }

    fn add_line(&mut self, line: &str, depth: usize) {
        let mut parser = Parser::new();
        parser
            .set_language(&tree_sitter_bash::LANGUAGE.into())
            .expect("the grammar fits this version of tree-sitter");
        let Some(tree) = parser.parse(line, None) else {
            self.is_plain = false;
            return;
        };
        let root = tree.root_node();
        self.is_plain &= !root.has_error() && is_plain(root, line);
        let mut pending = vec![(root, None)];
        while let Some((node, mut flow)) = pending.pop() {
            if matches!(node.kind(), "pipeline" | "command") && flow.is_none() {
                self.flows += 1;
                flow = Some(self.flows);
            }
            match node.kind() {
                "command" => self.add_command(words_of(node, line), flow.unwrap_or(0), depth),
                "file_redirect" if !is_harmless_redirection(&line[node.byte_range()]) => {
                    let target = node.child_by_field_name("destination");
                    self.redirections.extend(target.map(|it| word_of(it, line)));
                }
                _ => {}
            }
            pending.extend(children(node).into_iter().rev().map(|child| (child, flow)));
        }
    }

    fn add_command(&mut self, words: Vec<Word>, flow: usize, depth: usize) {
        if words.is_empty() {
            return;
        }
        let command = SimpleCommand { words, flow };
        self.is_plain &= !programs::is_indirect(command.program(), &command.arguments());
        let inner = programs::inner(command.program(), &command.words[1..]);
        self.commands.push(command);
        match inner {
            Some(WrappedCommand::Words(words)) if depth < MAX_DEPTH => {
                self.add_command(words, flow, depth + 1);
            }
            Some(WrappedCommand::Line(line)) if depth < MAX_DEPTH => {
                self.add_line(&line, depth + 1)
            }
            _ => {}
        }
    }
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

fn words_of(command: Node, line: &str) -> Vec<Word> {
    let mut cursor = command.walk();
    let arguments = command.children_by_field_name("argument", &mut cursor);
    let words = command
        .child_by_field_name("name")
        .into_iter()
        .chain(arguments);
    words.map(|node| word_of(node, line)).collect()
}

fn word_of(node: Node, line: &str) -> Word {
    let mut written = &line[node.byte_range()];
    let is_literal = is_literal(written);
    if !is_literal {
        written = &written[..written.floor_char_boundary(MAX_EXPANDED_BYTES)];
    }
    match shlex::split(written) {
        Some(mut parts) if parts.len() == 1 => Word {
            text: parts.remove(0),
            is_literal,
        },
        _ => Word {
            text: written.to_owned(),
            is_literal: false,
        },
    }
}

/// Whether a word, as it is written, holds nothing that any shell expands.
fn is_literal(written: &str) -> bool {
    // A home folder, or in zsh a program's path.
    let start = written.trim_start_matches("''").trim_start_matches("\"\"");
    if start.starts_with(['~', '=']) {
        return false;
    }
    let mut quote = None;
    let mut previous = None;
    let mut characters = written.chars();
    while let Some(c) = characters.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('"'), '$' | '`') => return false,
            (Some('"'), '\\') => {
                characters.next();
            }
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(c),
            (None, '~') if matches!(previous, Some('=' | ':')) => return false,
            (None, _) if c.is_alphanumeric() || "-_./:,=+@%^~".contains(c) => {}
            (None, _) => return false,
        }
        previous = Some(c);
    }
    quote.is_none()
}

fn is_harmless_redirection(written: &str) -> bool {
    let operation = written.strip_prefix(['1', '2']).unwrap_or(written);
    matches!(operation, ">&1" | ">&2" | ">/dev/null" | "> /dev/null")
}

/// Whether the tree has only plain parts, and only blanks lie between them.
fn is_plain(root: Node, line: &str) -> bool {
    let is_blank = |gap: Range<usize>| line[gap].chars().all(|c| matches!(c, ' ' | '\t' | '\n'));
    let mut end = 0;
    let mut awaits_command = true;
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        if matches!(
            node.kind(),
            "program" | "list" | "pipeline" | "redirected_statement"
        ) {
            pending.extend(children(node).into_iter().rev());
            continue;
        }
        let gap = end..node.start_byte();
        let begins_line = line[gap.clone()].contains('\n');
        let fits = match node.kind() {
            "command" => (awaits_command || begins_line) && is_plain_command(node, line),
            "file_redirect" => {
                let follows_command = !awaits_command && !begins_line && !gap.is_empty();
                follows_command && is_harmless_redirection(&line[node.byte_range()])
            }
            "&&" | "||" | "|" | ";" => !awaits_command && !begins_line,
            _ => false,
        };
        if !fits || !is_blank(gap) {
            return false;
        }
        awaits_command = !node.is_named();
        end = node.end_byte();
    }
    is_blank(end..line.len())
}

/// A second reader must find the same words, so that no quirk of the grammar decides.
fn is_plain_command(command: Node, line: &str) -> bool {
    let parts = children(command);
    let is_one_line = parts.windows(2).all(|pair| {
        let gap = &line[pair[0].end_byte()..pair[1].start_byte()];
        !gap.is_empty() && gap.chars().all(|c| matches!(c, ' ' | '\t'))
    });
    let words = words_of(command, line);
    let sets_variable = words.first().is_none_or(|it| it.text.contains('='));
    let are_literal = words.len() == parts.len() && words.iter().all(|it| it.is_literal);
    let texts = words.into_iter().map(|it| it.text).collect();
    is_one_line
        && are_literal
        && !sets_variable
        && shlex::split(&line[command.byte_range()]) == Some(texts)
}
