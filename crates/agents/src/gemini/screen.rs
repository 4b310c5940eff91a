//! Reads Gemini CLI's pane.
//!
//! A dialog is a box that ends the screen, in place of the composer. Below a quoted one, the composer is still there.

use beckon_web::ws_types::{Effect, Key, PromptContent, PromptOption, PromptType};

use crate::support::{
    Dialog, Handling, Sight, Stroke, prompts,
    screen::{Choice, choices, contains, is_rule, lines, unbox, unwrap},
};

const PLACEHOLDER: &str = "Type your message or @path/to/file";

#[derive(Clone, Debug, PartialEq)]
pub enum Pane {
    Composer(Composer),
    /// A dialog about a tool call in the chat file.
    Call(Shown),
    Dialog(Box<Dialog>),
    Blank,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Composer {
    /// The lines of the draft.
    pub draft: Vec<String>,
    pub mode: &'static str,
    pub working: bool,
    /// `!` was typed, so Enter would run a command.
    pub shell: bool,
    /// The chat above it.
    pub above: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shown {
    pub kind: Kind,
    /// The lines inside the box.
    pub body: Vec<String>,
    pub choices: Vec<Choice>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Confirmation,
    Question,
    Plan,
}

pub fn read(screen: &str) -> Pane {
    let lines = lines(screen);
    match lines.last() {
        None => Pane::Blank,
        Some(last) if is_edge(last, '╰') => boxed(&lines).unwrap_or(Pane::Unknown),
        Some(_) => composer(&lines).map_or(Pane::Unknown, Pane::Composer),
    }
}

pub fn sight(screen: &str) -> Sight {
    match read(screen) {
        Pane::Dialog(dialog) => Sight::Dialog(dialog),
        Pane::Composer(_) | Pane::Call(_) => Sight::Other,
        Pane::Blank | Pane::Unknown => Sight::Unclear,
    }
}

/// A quoted box is indented further.
fn is_edge(line: &str, corner: char) -> bool {
    line.strip_prefix(' ').unwrap_or(line).starts_with(corner)
}

/// Whether there is a message above the composer, or more text than the banner and its tips.
pub fn shows_history(screen: &str) -> bool {
    const BANNER_LINES: usize = 20;
    let is_message = |line: &String| line.trim_start().starts_with(['>', '✦']);
    read(screen).composer().is_some_and(|it| {
        it.above.iter().any(is_message)
            || it
                .above
                .iter()
                .filter(|line| !line.trim().is_empty())
                .count()
                > BANNER_LINES
    })
}

/// The input sits between two bands, or two rules on a terminal with few colours, under the line that names the mode.
fn composer(lines: &[&str]) -> Option<Composer> {
    let bottom = lines
        .iter()
        .rposition(|line| is_rule(line, '▀') || is_rule(line, '─'))?;
    let top = lines[..bottom]
        .iter()
        .rposition(|line| is_rule(line, '▄') || is_rule(line, '─'))?;
    let rule = lines[..top]
        .iter()
        .rposition(|line| is_rule(line, '─'))
        .filter(|rule| top - rule <= 6)?;
    let (status, input) = (lines[rule + 1..top].concat(), &lines[top + 1..bottom]);
    let mark = input
        .first()?
        .trim_start()
        .chars()
        .next()
        .filter(|mark| ">!*".contains(*mark))?;
    let mut draft: Vec<String> = input
        .iter()
        .map(|line| line.get(3..).unwrap_or_default().to_owned())
        .collect();
    if contains(&draft.concat(), PLACEHOLDER) || draft == [""] {
        draft.clear();
    }
    let mode = match () {
        () if contains(&status, "auto-accept edits") => "auto_edit",
        () if status.trim_start().starts_with("plan") => "plan",
        () if status.contains("YOLO") => "yolo",
        () => "default",
    };
    let spinner = lines[..rule]
        .iter()
        .rev()
        .take(3)
        .position(|line| line.contains("(esc to cancel"));
    let chat_end = rule.saturating_sub(spinner.map_or(1, |above| above + 1));
    let above = lines[..chat_end]
        .iter()
        .map(|&line| line.to_owned())
        .collect();
    Some(Composer {
        draft,
        mode,
        working: spinner.is_some(),
        shell: mark == '!',
        above,
    })
}

fn boxed(lines: &[&str]) -> Option<Pane> {
    let top = lines
        .iter()
        .rposition(|line| is_edge(line, '╭'))
        .map_or(0, |top| top + 1);
    let inside = lines.get(top..lines.len() - 1)?;
    let body: Vec<String> = inside.iter().map(|line| unbox(line).to_owned()).collect();
    // The lines of an inner box are a command or a file, never options.
    let list = choices(body.iter().map(|line| {
        if line.trim_start().starts_with('│') {
            ""
        } else {
            line
        }
    }));
    let heading = body
        .iter()
        .map(|line| line.trim())
        .find(|line| !line.is_empty())?;
    let confirms = list
        .first()
        .is_some_and(|first| first.label() == "Allow once")
        && list
            .last()
            .is_some_and(|last| last.label().starts_with("No") && last.end() == body.len());
    let kind = match heading {
        "Answer Questions" => Kind::Question,
        "Ready to start implementation?" if !list.is_empty() => Kind::Plan,
        _ if confirms => Kind::Confirmation,
        _ => return dialog(&body, &list).map(|dialog| Pane::Dialog(Box::new(dialog))),
    };
    Some(Pane::Call(Shown {
        kind,
        body,
        choices: list,
    }))
}

fn dialog(body: &[String], list: &[Choice]) -> Option<Dialog> {
    let above = &body[..list.first().map_or(body.len(), |first| first.row)];
    let text = unwrap(above);
    let begins = |words: &str| text.trim_start_matches(['?', '>', ' ']).starts_with(words);
    let digit = |words: &str| {
        let choice = list
            .iter()
            .find(|choice| choice.label().starts_with(words))?;
        Some(Stroke::Key(Key::Char(choice.digit()?)))
    };
    let listed = |end: &str| {
        let rows = above
            .iter()
            .map(|line| line.trim())
            .skip_while(|line| !line.starts_with("- "));
        let rows: String = rows
            .take_while(|line| !line.is_empty() && !line.starts_with(end))
            .map(|line| {
                line.strip_prefix("- ")
                    .map_or(line.to_owned(), |path| format!("\n{path}"))
            })
            .collect();
        rows.trim().to_owned()
    };
    let ask = |prompt_type, title: &str, description: &str, options| PromptContent {
        prompt_type,
        title: title.into(),
        description: description.into(),
        options,
        ..PromptContent::default()
    };
    let option = PromptOption::new;
    let (content, strokes, handling) = if begins("Do you trust the files in this folder?") {
        let why = "Its commands, hooks, MCP servers and settings can run code on your behalf.";
        (
            prompts::folder("Trust this folder", why, String::new()),
            vec![digit("Trust folder")?, digit("Don't")?],
            Handling::Trust,
        )
    } else if begins("Do you trust the following folders") {
        let content = prompts::folder(
            "Trust these folders",
            "Gemini CLI can read and edit them.",
            listed("Trusting a"),
        );
        (content, vec![digit("Yes")?, digit("No")?], Handling::Trust)
    } else if begins("The following files are outside your workspace") {
        let content = prompts::folder(
            "Read outside the folder",
            "Your message names these files.",
            listed("Do you want"),
        );
        (content, vec![digit("Yes")?, digit("No")?], Handling::Ask)
    } else if begins("A potential loop was detected") {
        let why = "Gemini CLI seems to be repeating itself.";
        let options = vec![
            option("stop", "Stop, and keep loop detection", Effect::Answer),
            option("continue", "Go on, without loop detection", Effect::Answer)
                .with_detail("For this session"),
        ];
        (
            ask(
                PromptType::LoopDetected,
                "A potential loop was detected",
                why,
                options,
            ),
            vec![digit("Keep")?, digit("Disable")?],
            Handling::Ask,
        )
    } else if begins("Usage limit reached") && list.len() > 1 {
        let options = list
            .iter()
            .map(|choice| prompts::choice(&choice.label(), ""))
            .collect();
        let strokes = list
            .iter()
            .filter_map(|choice| digit(&choice.label()))
            .collect();
        (
            ask(PromptType::Question, "Usage limit reached", &text, options),
            strokes,
            Handling::Ask,
        )
    } else if begins("Do you want to connect") && contains(&text, "to Gemini CLI?") {
        let options = vec![
            option("allow", "Install the extension", Effect::Allow),
            option("deny", "No", Effect::Deny),
        ];
        (
            ask(PromptType::Question, "Connect your editor", "", options),
            vec![digit("Yes")?, digit("No (esc)")?],
            Handling::Decline,
        )
    } else if contains(&text, "Notice") && text.ends_with("Press Esc to exit.") {
        let options = vec![option("deny", "Close", Effect::Answer)];
        (
            ask(PromptType::Question, "Privacy notice", &text, options),
            vec![Stroke::Key(Key::Escape)],
            Handling::Decline,
        )
    } else {
        return None;
    };
    Some(Dialog::new(content, strokes, handling))
}

impl Shown {
    /// The number of the highlighted row, from zero. The list may have scrolled.
    pub fn cursor(&self) -> Option<usize> {
        (self.choices.iter().find(|choice| choice.selected)?.number as usize).checked_sub(1)
    }

    pub fn text(&self) -> String {
        self.body.join("\n")
    }

    /// Whether the dialog itself says these words, and not the command or file that it shows.
    pub fn says(&self, words: &str) -> bool {
        let own = self
            .body
            .iter()
            .filter(|line| !line.trim_start().starts_with(['│', '?']));
        contains(&own.cloned().collect::<String>(), words)
    }

    /// The line that names the tool, without its mark.
    pub fn heading(&self) -> &str {
        self.body
            .iter()
            .find_map(|line| line.trim_start().strip_prefix('?'))
            .unwrap_or_default()
            .trim()
    }

    /// Which of how many parallel calls it is, from `2 of 3`.
    pub fn counter(&self) -> Option<(usize, usize)> {
        let (rest, total) = self.body.first()?.rsplit_once(" of ")?;
        Some((
            rest.rsplit_once(' ')?.1.parse().ok()?,
            total.trim().parse().ok()?,
        ))
    }

    /// The command or diff in the inner box, with `…` where lines are hidden.
    pub fn subject(&self) -> String {
        let inner = self
            .body
            .iter()
            .filter(|line| line.trim_start().starts_with('│'))
            .map(|line| unbox(line).trim());
        let hidden = |line: &str| line.starts_with("... ") && line.contains("hidden");
        let scrolled = self
            .body
            .first()
            .is_some_and(|line| line.trim_start().starts_with('│'))
            .then_some("…");
        scrolled
            .into_iter()
            .chain(inner.map(|line| if hidden(line) { "…" } else { line }))
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn warnings(&self) -> Vec<String> {
        let paragraphs = self.body.split(|line| line.trim().is_empty()).map(unwrap);
        let warning = |text: String| match text.strip_prefix('⚠') {
            Some(rest) => Some(rest.trim_start_matches(['⚠', '\u{fe0f}', ' ']).to_owned()),
            None => text
                .contains("? Redirection detected.")
                .then(|| "The command redirects its output.".to_owned()),
        };
        paragraphs.filter_map(warning).collect()
    }

    pub fn digit(&self, label: &str) -> Option<Key> {
        self.choices
            .iter()
            .find(|choice| choice.label().starts_with(label))?
            .digit()
            .map(Key::Char)
    }
}

impl Composer {
    /// The reply that ends the chat, as it is drawn.
    pub fn last_reply(&self) -> Option<String> {
        let start = self
            .above
            .iter()
            .rposition(|line| !line.is_empty() && !line.starts_with("  "))?;
        let first = self.above[start].strip_prefix("✦ ")?;
        let rest = self.above[start + 1..]
            .iter()
            .map(|line| line.get(2..).unwrap_or_default());
        let rest = rest.take_while(|line| !line.starts_with("Queued (press"));
        Some(
            std::iter::once(first)
                .chain(rest)
                .collect::<Vec<_>>()
                .join("\n")
                .trim_end()
                .to_owned(),
        )
    }
}

impl Pane {
    pub fn composer(self) -> Option<Composer> {
        if let Self::Composer(composer) = self {
            Some(composer)
        } else {
            None
        }
    }

    pub fn call(self) -> Option<Shown> {
        if let Self::Call(shown) = self {
            Some(shown)
        } else {
            None
        }
    }
}
