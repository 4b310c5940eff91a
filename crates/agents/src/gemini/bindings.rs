//! Which key does what, after the user's `keybindings.json`.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::settings;
use crate::Env;

/// What Beckon asks of Gemini CLI by a key that the user can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoundAction {
    Submit,
    Confirm,
    Cancel,
    ClearDraft,
    ClearLine,
    Up,
    Down,
    PreviousQuestion,
    NextMode,
}

impl BoundAction {
    /// Its command in `keybindings.json`, and the key that has it by default.
    fn command(self) -> (&'static str, &'static str) {
        match self {
            Self::Submit => ("input.submit", "enter"),
            Self::Confirm => ("basic.confirm", "enter"),
            Self::Cancel => ("basic.cancel", "escape"),
            Self::ClearDraft => ("edit.clear", "ctrl+c"),
            Self::ClearLine => ("edit.deleteLeftAll", "ctrl+u"),
            Self::Up => ("nav.dialog.up", "up"),
            Self::Down => ("nav.dialog.down", "down"),
            Self::PreviousQuestion => ("nav.dialog.previous", "shift+tab"),
            Self::NextMode => ("app.cycleApprovalMode", "shift+tab"),
        }
    }
}

const NEW_LINE: &str = "input.newline";
const NEW_LINE_KEYS: [&str; 4] = ["ctrl+enter", "alt+enter", "shift+enter", "ctrl+j"];

/// Adds a key to a command or, with `-` before the command, takes one away.
#[derive(Clone, Debug, Deserialize)]
struct Change {
    command: String,
    key: String,
}

/// The user's changes to the default keys.
#[derive(Clone, Debug, Default)]
pub struct Bindings(Vec<Change>);

impl Bindings {
    pub fn load(env: &Env) -> Self {
        let file = settings::user_folder(env).join("keybindings.json");
        Self(settings::read_json(&file).unwrap_or_default())
    }

    /// tmux's name for a key that does this.
    pub fn key(&self, control: BoundAction) -> Result<String> {
        let (command, default) = control.command();
        let mut keys = self.keys(command, &[default]);
        if control == BoundAction::Submit {
            // A key that is bound to both adds a line.
            let new_line = self.keys(NEW_LINE, &NEW_LINE_KEYS);
            keys.retain(|key| !new_line.contains(key));
        }
        keys.into_iter().next().with_context(|| {
            format!("Gemini CLI's keybindings.json leaves {command} no key that Beckon can press")
        })
    }

    fn keys(&self, command: &str, defaults: &[&str]) -> Vec<String> {
        let mut keys: Vec<_> = defaults.iter().filter_map(|key| tmux_name(key)).collect();
        for change in &self.0 {
            let Some(key) = tmux_name(&change.key) else {
                continue;
            };
            if change.command == command {
                keys.push(key);
            } else if change.command.strip_prefix('-') == Some(command) {
                keys.retain(|bound| *bound != key);
            }
        }
        keys
    }
}

/// `None` for a key that a terminal cannot send, such as one with Cmd.
fn tmux_name(pattern: &str) -> Option<String> {
    let pattern = pattern.trim().to_lowercase();
    let mut modifiers: Vec<_> = pattern.split('+').collect();
    let key = match modifiers.pop()? {
        "tab" if modifiers == ["shift"] => return Some("BTab".into()),
        "enter" => "Enter",
        "escape" => "Escape",
        "tab" => "Tab",
        "space" => "Space",
        "backspace" => "BSpace",
        "delete" => "DC",
        "insert" => "IC",
        "up" => "Up",
        "down" => "Down",
        "left" => "Left",
        "right" => "Right",
        "home" => "Home",
        "end" => "End",
        "pageup" => "PPage",
        "pagedown" => "NPage",
        key if key.len() == 1 && key.chars().all(|c| c.is_ascii_alphanumeric()) => key,
        key => match key.strip_prefix('f')?.parse() {
            Ok(number @ 1..=12u8) => &format!("F{number}"),
            _ => return None,
        },
    };
    let mut prefixes = Vec::new();
    for modifier in modifiers {
        prefixes.push(match modifier {
            "ctrl" => "C-",
            "alt" | "option" | "opt" => "M-",
            "shift" => "S-",
            _ => return None,
        });
    }
    prefixes.sort_unstable();
    Some(prefixes.concat() + key)
}
