//! Slash commands, and what they print.
//!
//! They belong to the terminal UI, which tells neither the app-server nor the rollout about them. So whoever types
//! one, the composer is watched for it, and the lines that then appear above the composer become a row of the chat.

use std::time::Duration;

use anyhow::Result;
use beckon_web::ws_types::NoticeKind;
use tokio::time::Instant;

use super::{
    keymap,
    keys::{self, EFFECT_TIMEOUT, Typed},
    screen::{self, ScreenView},
};
use crate::{
    Activity, Event, Launch, Link, Message, SendResult,
    support::{
        Reporter, mask_secrets, notice,
        screen::{is_rule, unwrap},
    },
    tmux::{Pane, Screen},
};

/// The commands that are offered for completion. Codex has more, and they work too.
pub const BUILT_IN: &[(&str, &str)] = &[
    ("compact", "Summarise the conversation to free context"),
    ("diff", "Show the changes"),
    ("init", "Write an AGENTS.md for this project"),
    ("mcp", "List MCP tools"),
    ("model", "Choose the model"),
    ("new", "Start a new conversation"),
    ("permissions", "Choose what Codex may do"),
    ("review", "Review the changes"),
    ("status", "Show the session's settings"),
];

/// The next message waits until a command has printed nothing new for this long.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(1);

/// Follows the slash commands of one terminal.
pub struct SlashCommands {
    launch: Launch,
    pane: Pane,
    /// The chat's lines when the composer last held no command.
    chat_before: Vec<String>,
    current: Option<Command>,
    /// Until when a command that Beckon sent is given to finish.
    deadline: Option<Instant>,
}

/// A command, from its first character until something else happens.
struct Command {
    row_id: String,
    line: String,
    chat_before: Vec<String>,
    /// At another size every line wraps anew.
    size: (u16, u16),
    has_left_composer: bool,
    output: Vec<String>,
}

impl SlashCommands {
    pub fn new(link: &Link) -> Self {
        Self {
            launch: link.launch.clone(),
            pane: link.pane.clone(),
            chat_before: Vec::new(),
            current: None,
            deadline: None,
        }
    }

    /// Whether a command that Beckon sent may still be at work.
    pub fn is_running(&self) -> bool {
        self.deadline.is_some()
    }

    /// When [`SlashCommands::observe`] should be called, even if nothing changes.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// A turn or another conversation has begun, so what appears now is no command's output.
    pub fn forget(&mut self) {
        self.current = None;
        self.deadline = None;
    }

    /// Types a command and sends it.
    pub async fn run(&mut self, message: &Message, report: &mut Reporter) -> Result<SendResult> {
        let before = self.pane.capture().await?;
        let Typed { mut guard, shown } = match keys::type_message(&self.pane, message).await? {
            Ok(typed) => typed,
            Err(trouble) => return Ok(SendResult::NotNow(trouble)),
        };
        if let Some(composer) = keys::composer(&before) {
            self.chat_before = chat_lines(&before.text, composer.row);
        }
        self.begin(message.text.trim(), before.size);
        let chat_before = &self.chat_before;
        let was_refused = |screen: &Screen| match screen::read_pane(screen) {
            ScreenView::Composer(now) if now.text == shown => {
                let lines = new_lines(chat_before, &chat_lines(&screen.text, now.row));
                refuses(&lines, &message.text).then_some(true)
            }
            ScreenView::Blank => None,
            _ => Some(false),
        };
        let sent = async {
            guard.press_named(&keymap::submit_key(&self.launch)).await?;
            guard.wait_for(EFFECT_TIMEOUT, was_refused).await
        };
        match sent.await {
            // Codex leaves a command that it refuses in the composer, where it would hold up the next.
            Ok(Some(true)) => guard.control('c').await?,
            Ok(Some(false)) => {}
            Ok(None) => return Ok(SendResult::Unsure("It is still in the composer.".into())),
            // `/quit` ends the agent.
            Err(_) if self.pane.has_exited().await => {}
            Err(error) => return Ok(SendResult::Unsure(format!("{error:#}"))),
        }
        let limit = match opens_conversation(&message.text) {
            true => EFFECT_TIMEOUT,
            false => OUTPUT_TIMEOUT,
        };
        self.deadline = Some(Instant::now() + limit);
        report.activity(Activity::Working);
        Ok(SendResult::Delivered)
    }

    fn begin(&mut self, line: &str, size: (u16, u16)) {
        self.current = Some(Command {
            row_id: format!("command:{:x}", rand::random::<u64>()),
            line: line.to_owned(),
            chat_before: self.chat_before.clone(),
            size,
            has_left_composer: false,
            output: Vec::new(),
        });
    }

    /// Reports what the present command has printed. Call it only while no turn runs.
    pub async fn observe(
        &mut self,
        screen: &Screen,
        view: &ScreenView,
        report: &Reporter,
    ) -> Result<()> {
        self.current.take_if(|it| it.size != screen.size);
        if let Some(lines) = self.read(screen, view) {
            self.report_output(&lines, report);
        }
        let is_over = self.deadline.take_if(|at| *at <= Instant::now()).is_some();
        if is_over && is_panel(screen) && !screen.typing() {
            // All that it showed is in the chat, and it would hold up the next message.
            let panel = |screen: &Screen| is_panel(screen).then_some(());
            self.pane.escape_if(panel).await?;
        }
        Ok(())
    }

    /// Follows the composer, and gives the lines among which output may be.
    fn read(&mut self, screen: &Screen, view: &ScreenView) -> Option<Vec<String>> {
        let ScreenView::Composer(composer) = view else {
            if *view == ScreenView::Menu {
                self.current.as_mut()?.has_left_composer = true;
            }
            return is_panel(screen).then(|| panel_lines(&screen.text));
        };
        let mut lines = chat_lines(&screen.text, composer.row);
        if composer.has_command() {
            match &mut self.current {
                Some(command) if command.has_left_composer => {
                    self.begin(&composer.text, screen.size)
                }
                Some(command) if command.output.is_empty() => {
                    command.line.clone_from(&composer.text)
                }
                Some(_) => {}
                None => self.begin(&composer.text, screen.size),
            }
            // The list of completions is drawn above the composer too.
            let completions = lines.iter().position(|line| is_completion(line));
            lines.truncate(completions.unwrap_or(lines.len()));
            let new = new_lines(&self.current.as_ref()?.chat_before, &lines);
            return new.first().is_some_and(|it| is_remark(it)).then_some(lines);
        }
        self.chat_before.clone_from(&lines);
        self.current.take_if(|_| composer.is_typed_in);
        self.current.as_mut()?.has_left_composer = true;
        Some(lines)
    }

    fn report_output(&mut self, lines: &[String], report: &Reporter) {
        let Some(command) = &mut self.current else {
            return;
        };
        let output = new_lines(&command.chat_before, lines);
        if output.is_empty() || output == command.output {
            return;
        }
        let is_error =
            |line: &String| line.starts_with('■') || line.contains("Unrecognized command");
        let kind = match output.first().is_some_and(is_error) {
            true => NoticeKind::Error,
            false => NoticeKind::Info,
        };
        let text = format!("{}\n{}", command.line, output.join("\n"));
        let text = mask_secrets(&text, &self.launch.env);
        report.send(Event::Item(notice(command.row_id.as_str(), kind, text)));
        // Output that keeps changing, such as a spinner, does not hold messages up for ever.
        let is_first = command.output.is_empty();
        command.output = output;
        if is_first && let Some(deadline) = &mut self.deadline {
            *deadline = (*deadline).max(Instant::now() + OUTPUT_TIMEOUT);
        }
    }
}

/// Whether the next message belongs in another conversation, and so must wait until that is open.
fn opens_conversation(command: &str) -> bool {
    let words: Vec<_> = command.split_whitespace().collect();
    matches!(
        words[..],
        ["/new" | "/clear" | "/fork", ..] | ["/resume", _, ..]
    )
}

/// Whether these lines turn this command down. Any other line may be the end of the last reply, drawn late.
fn refuses(lines: &[String], command: &str) -> bool {
    let name = command.split_whitespace().next().unwrap_or_default();
    let refusals = [
        format!("Unrecognized command '{name}'"),
        format!("'{name}' is disabled"),
        format!("'{name}' is unavailable"),
    ];
    let said = unwrap(lines);
    refusals.iter().any(|refusal| said.contains(refusal))
}

/// Codex's own note or error.
fn is_remark(line: &str) -> bool {
    line.starts_with(['•', '■'])
}

fn is_completion(line: &str) -> bool {
    let entry = line.strip_prefix("› /").or(line.strip_prefix("  /"));
    let name_and_purpose = entry.and_then(|entry| entry.split_once("  "));
    name_and_purpose.is_some_and(|(name, _)| !name.contains([' ', '/']))
}

/// Whether the screen ends in something that is only to be read, as `/status` and `/diff` are.
fn is_panel(screen: &Screen) -> bool {
    let rows = screen::rows(&screen.text);
    let hints = unwrap(&rows[rows.len().saturating_sub(2)..]);
    hints.contains("esc close") && !hints.contains("enter") && !screen.cursor.visible
}

/// The lines above a panel's hints. Of one that is beside the chat, only its own half.
fn panel_lines(screen: &str) -> Vec<String> {
    let mut rows = screen::rows(screen);
    let is_split = rows.iter().all(|row| row.contains('│'));
    if is_split {
        for row in &mut rows {
            *row = row.split_once('│').map_or("", |(_, it)| it).to_owned();
        }
    }
    let hints = rows.iter().rposition(|row| row.contains("esc close"));
    rows.truncate(hints.unwrap_or(rows.len()));
    rows.retain(|row| !row.trim().is_empty());
    rows
}

/// The lines above a row that say something: no rules, logo, banner or tips.
pub fn chat_lines(screen: &str, end: usize) -> Vec<String> {
    let mut rows = screen::rows(screen);
    rows.truncate(end);
    if let Some(banner) = rows.iter().rposition(|it| it.contains(">_ OpenAI Codex")) {
        // The folder is on the line below it.
        rows.drain(..rows.len().min(banner + 2));
    }
    let is_logo = |row: &str| row.chars().all(|c| c == ' ' || ('⠀'..='⣿').contains(&c));
    rows.retain(|row| !is_logo(row) && !is_rule(row, '─') && !row.trim().starts_with("Tip: "));
    rows
}

/// The lines of `now` that come after the end of `before`, which may have scrolled up.
fn new_lines(before: &[String], now: &[String]) -> Vec<String> {
    let overlap = |end: &usize| {
        let pairs = before.iter().rev().zip(now[..*end].iter().rev());
        pairs.take_while(|(old, new)| old == new).count()
    };
    // Of equal overlaps this takes the first, so that the same output twice is new the second time.
    let end = (0..=now.len()).rev().max_by_key(overlap).unwrap_or(0);
    if end > 0 {
        return now[end..].to_vec();
    }
    let unseen = now.iter().filter(|line| !before.contains(line));
    unseen.cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(before: &str, now: &str) -> String {
        let lines = |text: &str| Vec::from_iter(text.chars().map(String::from));
        new_lines(&lines(before), &lines(now)).concat()
    }

    #[test]
    fn output_is_what_follows_the_old_end() {
        assert_eq!(added("abc", "abcde"), "de");
        assert_eq!(added("abc", "cde"), "de");
        assert_eq!(added("ap", "app"), "p");
        assert_eq!(added("abc", "abc"), "");
        assert_eq!(added("", "de"), "de");
        assert_eq!(added("abt", "abd"), "d");
    }
}
