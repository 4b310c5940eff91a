//! The composer's keys, as the user's `keybindings.json` has them.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    Launch,
    claude::{args::Args, config_dir, settings},
    tmux::Guard,
};

/// What Beckon does in the composer by a key that can be bound anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChatAction {
    Submit,
    Stash,
    CycleMode,
    Cancel,
}

impl ChatAction {
    /// Its name in the file, and its key by default.
    fn binding(self) -> (&'static str, &'static str) {
        match self {
            Self::Submit => ("chat:submit", "enter"),
            Self::Stash => ("chat:stash", "ctrl+s"),
            Self::CycleMode => ("chat:cycleMode", "shift+tab"),
            Self::Cancel => ("chat:cancel", "escape"),
        }
    }
}

/// The user's file.
#[derive(Default, Deserialize)]
pub struct Bindings {
    bindings: Vec<Block>,
}

#[derive(Deserialize)]
struct Block {
    context: String,
    /// From keys to an action's name, or to `null`.
    bindings: Map<String, Value>,
}

impl Bindings {
    /// Reads the file as it is now. Claude Code follows changes to it, and ignores it when it is broken.
    pub fn load(launch: &Launch) -> Self {
        let is_safe_mode = Args::parse(&launch.args).has("--safe-mode")
            || settings::is_set(&launch.env, "CLAUDE_CODE_SAFE_MODE");
        if is_safe_mode {
            return Self::default();
        }
        settings::read_file(&config_dir(&launch.env).join("keybindings.json")).unwrap_or_default()
    }

    /// The keys of an action, by tmux's names. An error says what to bind.
    pub fn keys(&self, action: ChatAction) -> Result<Vec<String>> {
        let (name, default) = action.binding();
        let blocks = self.bindings.iter().filter(|block| block.context == "Chat");
        let own = blocks.flat_map(|block| &block.bindings);
        let own = own.map(|(keys, bound)| (keys.as_str(), bound.as_str()));
        let all: Vec<_> = std::iter::once((default, Some(name)))
            .chain(own)
            .filter_map(|(keys, bound)| Some((chord(keys)?, bound)))
            .collect();
        let is_in_force = |keys: &Vec<String>| {
            let last = all.iter().rfind(|(other, _)| other == keys);
            last.is_some_and(|(_, bound)| *bound == Some(name))
        };
        let usable = all
            .iter()
            .map(|(keys, _)| keys)
            .filter(|it| is_in_force(it));
        let best =
            usable.min_by_key(|keys| keys.iter().any(|key| extended_sequence(key).is_some()));
        best.cloned().with_context(|| {
            format!("Claude Code's keybindings.json leaves {name} with no key that tmux can send")
        })
    }

    /// Presses the keys of an action.
    pub async fn press(&self, guard: &mut Guard, action: ChatAction) -> Result<()> {
        for key in self.keys(action)? {
            match extended_sequence(&key) {
                Some(bytes) => guard.press_sequence(&bytes).await?,
                None => guard.press_named(&key).await?,
            }
        }
        Ok(())
    }
}

/// The `CSI u` form of a key that has no older one, such as Ctrl+Enter. By its name, tmux may send nothing.
fn extended_sequence(key: &str) -> Option<String> {
    let (modifiers, base) = key.rsplit_once('-')?;
    let has = |letter| u32::from(modifiers.contains(letter));
    let code = match base {
        "Enter" if modifiers != "M" => 13,
        "Tab" if modifiers != "M" => 9,
        "Space" if has('S') == 1 => 32,
        letter if letter.len() == 1 && has('S') == 1 => letter.bytes().next()?,
        _ => return None,
    };
    let mask = has('S') + 2 * has('M') + 4 * has('C');
    Some(format!("\x1b[{code};{}u", mask + 1))
}

fn chord(keys: &str) -> Option<Vec<String>> {
    keys.split_whitespace().map(tmux_name).collect()
}

fn tmux_name(stroke: &str) -> Option<String> {
    let stroke = stroke.to_lowercase();
    let mut parts: Vec<_> = stroke.split('+').collect();
    let base = match parts.pop()? {
        "enter" | "return" => "Enter",
        "escape" | "esc" => "Escape",
        "tab" => "Tab",
        "space" => "Space",
        "up" => "Up",
        "down" => "Down",
        "left" => "Left",
        "right" => "Right",
        "backspace" => "BSpace",
        key if key.len() == 1 && key.chars().all(|c| c.is_ascii_alphanumeric()) => key,
        _ => return None,
    };
    let modifier = |name: &&str| match *name {
        "ctrl" | "control" => Some("C-"),
        "alt" | "opt" | "option" | "meta" => Some("M-"),
        "shift" => Some("S-"),
        _ => None,
    };
    let mut modifiers: Vec<_> = parts.iter().map(modifier).collect::<Option<_>>()?;
    modifiers.sort_unstable();
    let name = modifiers.concat() + base;
    Some(if name == "S-Tab" { "BTab".into() } else { name })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn submit_keys(bound: Value) -> Option<String> {
        let file = json!({"bindings": [{"context": "Chat", "bindings": bound}]});
        let keys = Bindings::deserialize(file)
            .unwrap()
            .keys(ChatAction::Submit);
        keys.ok().map(|keys| keys.join(" "))
    }

    #[test]
    fn the_key_that_submits_is_the_one_in_force() {
        let cases = [
            (json!({"ctrl+e": "chat:submit"}), Some("Enter")),
            (
                json!({"Return": "chat:newline", "ctrl+enter": "chat:submit", "opt+enter": "chat:submit"}),
                Some("M-Enter"),
            ),
            (
                json!({"enter": null, "ctrl+x ctrl+s": "chat:submit"}),
                Some("C-x C-s"),
            ),
            (json!({"enter": null, "cmd+enter": "chat:submit"}), None),
        ];
        for (bound, expected) in cases {
            assert_eq!(submit_keys(bound).as_deref(), expected);
        }
    }
}
