//! The dialogs that are about no tool call, and so exist only on the screen.
//!
//! A request's key is made from its title, description and folder. Changing those strands a prompt that an earlier
//! version left open.

use beckon_web::ws_types::{Action, Effect, Key, PromptContent, PromptOption, PromptType};

use crate::support::{
    Dialog, Handling, Stroke, prompts,
    screen::{Choice, choices, contains, unwrap},
};

pub(super) const OUTSIDE_READ_OPENING: &str = "The following files are outside your workspace";

/// A dialog's words and its list.
struct Parts<'a> {
    above: &'a [String],
    text: String,
    list: Vec<Choice>,
}

pub fn read(body: &[String]) -> Option<Dialog> {
    let list = choices(body);
    let above = &body[..list.first().map_or(body.len(), |first| first.row)];
    let text = unwrap(above);
    let parts = Parts { above, text, list };
    let opening = parts.text.trim_start_matches(['?', '>', ' ']);
    if opening.starts_with("Do you trust the files in this folder?") {
        parts.folder_trust()
    } else if opening.starts_with("Do you trust the following folders") {
        parts.added_folders_trust()
    } else if opening.starts_with(OUTSIDE_READ_OPENING) {
        parts.outside_read()
    } else if opening.starts_with("A potential loop was detected") {
        parts.loop_detected()
    } else if opening.starts_with("Usage limit reached") {
        parts.choice("Usage limit reached")
    } else if opening.starts_with("We are currently experiencing high demand") {
        parts.choice("The model is overloaded")
    } else if opening.starts_with("Do you want to connect") && contains(opening, "to Gemini CLI?") {
        parts.editor_nudge()
    } else if opening.contains("Notice") && opening.ends_with("Press Esc to exit.") {
        Some(parts.privacy_notice())
    } else {
        None
    }
}

fn question(title: &str, description: &str, options: Vec<PromptOption>) -> PromptContent {
    PromptContent {
        prompt_type: PromptType::Question,
        title: title.into(),
        description: description.into(),
        options,
        ..PromptContent::default()
    }
}

impl Parts<'_> {
    /// `labels` are how the options on screen begin, in the order of the content's.
    fn dialog(&self, content: PromptContent, labels: &[&str], how: Handling) -> Option<Dialog> {
        let stroke = |label: &&str| {
            let choice = self.list.iter().find(|it| it.label().starts_with(label))?;
            Some(Stroke::Key(Key::Char(choice.digit()?)))
        };
        let strokes: Vec<_> = labels.iter().map(stroke).collect::<Option<_>>()?;
        Some(Dialog::new(content, strokes, how))
    }

    /// The paths that it lists above the line that begins with `end`, one to a line.
    fn paths(&self, end: &str) -> String {
        let lines = self.above.iter().map(|line| line.trim());
        let listed = lines
            .skip_while(|line| !line.starts_with("- "))
            .take_while(|line| !line.is_empty() && !line.starts_with(end));
        let mut paths = String::new();
        for line in listed {
            match line.strip_prefix("- ") {
                Some(path) => paths.extend(["\n", path]),
                None => paths.push_str(line),
            }
        }
        paths.trim().to_owned()
    }

    fn folder_trust(&self) -> Option<Dialog> {
        let why = "Its commands, hooks, MCP servers and settings can run code on your behalf.";
        let mut content = prompts::folder("Trust this folder", why, String::new());
        content.action = Some(Action::Other);
        self.dialog(content, &["Trust folder", "Don't"], Handling::Trust)
    }

    fn added_folders_trust(&self) -> Option<Dialog> {
        let why = "Gemini CLI can read and edit them.";
        let mut content = prompts::folder("Trust these folders", why, self.paths("Trusting a"));
        content.action = Some(Action::Other);
        self.dialog(content, &["Yes", "No"], Handling::Trust)
    }

    fn outside_read(&self) -> Option<Dialog> {
        let listed = self.paths("Do you want");
        let paths = listed.lines().map(str::to_owned).collect();
        let why = "Your message names these files.";
        let mut content = prompts::folder("Read outside the folder", why, listed);
        content.action = Some(Action::Read { paths });
        self.dialog(content, &["Yes", "No"], Handling::Ask)
    }

    fn loop_detected(&self) -> Option<Dialog> {
        let options = vec![
            PromptOption::new("stop", "Stop, and keep loop detection", Effect::Answer),
            PromptOption::new("continue", "Go on, without loop detection", Effect::Answer)
                .with_detail("For this session"),
        ];
        let why = "Gemini CLI seems to be repeating itself.";
        let mut content = question("A potential loop was detected", why, options);
        content.prompt_type = PromptType::LoopDetected;
        self.dialog(content, &["Keep", "Disable"], Handling::Ask)
    }

    /// Offers the options as they are on screen.
    fn choice(&self, title: &str) -> Option<Dialog> {
        if self.list.len() < 2 {
            return None;
        }
        let labels: Vec<_> = self.list.iter().map(Choice::label).collect();
        let labels: Vec<_> = labels.iter().map(String::as_str).collect();
        let options = labels.iter().map(|it| prompts::choice(it, "")).collect();
        self.dialog(question(title, &self.text, options), &labels, Handling::Ask)
    }

    fn editor_nudge(&self) -> Option<Dialog> {
        let options = vec![
            PromptOption::new(PromptOption::ALLOW, "Install the extension", Effect::Allow),
            PromptOption::new(PromptOption::DENY, "No", Effect::Deny),
        ];
        let content = question("Connect your editor", "", options);
        self.dialog(content, &["Yes", "No (esc)"], Handling::Decline)
    }

    fn privacy_notice(&self) -> Dialog {
        let close = PromptOption::new(PromptOption::DENY, "Close", Effect::Answer);
        let content = question("Privacy notice", &self.text, vec![close]);
        Dialog::new(content, [Stroke::Key(Key::Escape)], Handling::Decline)
    }
}
