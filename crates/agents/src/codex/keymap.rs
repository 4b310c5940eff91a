//! The keys that the user has bound, by the names that tmux gives them.

use super::config::{Binding, Config};
use crate::Launch;

/// The key that sends the composer's text.
pub fn submit_key(launch: &Launch) -> String {
    submit_key_in(Config::of(launch))
}

fn submit_key_in(config: Config) -> String {
    let bound = config.tui.keymap;
    let keys = match bound.composer.submit.or(bound.global.submit) {
        Some(Binding::One(key)) => vec![key],
        Some(Binding::Several(keys)) => keys,
        None => Vec::new(),
    };
    let names = keys.iter().filter_map(|key| tmux_name(key));
    // A key with no modifier reaches the agent in every terminal mode.
    let plainest = names.min_by_key(|name| name.matches('-').count());
    plainest.unwrap_or_else(|| "Enter".into())
}

/// tmux's name for a key as Codex's settings or hints spell it: `alt-enter`, `ctrl + c`, `^x`.
pub fn tmux_name(key: &str) -> Option<String> {
    let key = key.to_lowercase().replace('^', "ctrl-").replace(" + ", "-");
    let mut parts: Vec<&str> = key.split(['-', '+']).collect();
    let last = parts.pop()?;
    let mut name = String::new();
    for modifier in parts {
        name += match modifier {
            "ctrl" | "control" => "C-",
            "alt" | "option" | "⌥" => "M-",
            "shift" => "S-",
            _ => return None,
        };
    }
    let is_function_key = |key: &str| key.starts_with('f') && key[1..].parse::<u8>().is_ok();
    match last {
        "enter" | "return" => name += "Enter",
        "esc" | "escape" => name += "Escape",
        "tab" => name += "Tab",
        "space" => name += "Space",
        key if is_function_key(key) => name += &key.to_uppercase(),
        key if key.len() == 1 && key.chars().all(char::is_alphanumeric) => name += key,
        _ => return None,
    }
    Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn submit(layers: &[&str]) -> String {
        submit_key_in(Config::from_layers(layers.iter().map(|&it| it.into())))
    }

    #[test]
    fn the_last_layer_that_binds_submit_wins() {
        let file =
            "\u{feff}model = 'x'\r\n[tui.keymap.composer]\r\nsubmit = ['ctrl-enter', 'f9']\r\n";
        assert_eq!(submit(&[]), "Enter");
        assert_eq!(submit(&["not toml"]), "Enter");
        assert_eq!(submit(&[file, "tui.animations = false"]), "F9");
        let flag = "tui.keymap.composer.submit = 'alt-enter'";
        assert_eq!(submit(&[file, flag]), "M-Enter");
    }

    #[test]
    fn hints_name_keys_too() {
        let names = ["esc", "ctrl + x", "^x", "hyper-x"].map(tmux_name);
        let names = names.each_ref().map(Option::as_deref);
        assert_eq!(names, [Some("Escape"), Some("C-x"), Some("C-x"), None]);
    }
}
