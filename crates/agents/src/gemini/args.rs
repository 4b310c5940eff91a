//! The user's own arguments, read as Gemini CLI reads them.

use super::alias::USAGE;
use crate::Launch;

pub const RESUME: &[&str] = &["-r", "--resume"];
pub const WORKTREE: &[&str] = &["-w", "--worktree"];
pub const MODEL: &[&str] = &["-m", "--model"];
pub const SANDBOX: &[&str] = &["-s", "--sandbox"];
pub const MODE: &[&str] = &["-y", "--yolo", "--approval-mode"];

/// The id of the read-only mode, which is Beckon's own.
pub const ASK: &str = "ask";

/// A command line, less the program.
#[derive(Clone, Debug)]
pub struct Args(Vec<Arg>);

#[derive(Clone, Debug)]
enum Arg {
    Flag {
        name: String,
        value: Option<String>,
        /// Whether it was written `name=value`.
        joined: bool,
    },
    /// A word of the first message.
    Word(String),
}

impl Args {
    pub fn parse(args: &[String]) -> Self {
        let mut parsed = Vec::new();
        let mut words = args.iter().cloned().peekable();
        while let Some(word) = words.next() {
            if word == "--" {
                parsed.extend([word].into_iter().chain(words.by_ref()).map(Arg::Word));
            } else if !word.starts_with('-') || word == "-" {
                parsed.push(Arg::Word(word));
            } else {
                let (written, joined) = match word.split_once('=') {
                    Some((name, value)) => (name, Some(value.to_owned())),
                    None => (word.as_str(), None),
                };
                let mut names = flag_names(written);
                let name = names.pop().unwrap_or_default();
                parsed.extend(names.into_iter().map(|name| Arg::flag(name, None)));
                parsed.push(match joined {
                    Some(value) => Arg::Flag {
                        name,
                        value: Some(value),
                        joined: true,
                    },
                    None => {
                        let value = words.next_if(|next| takes(&name, next));
                        Arg::flag(name, value)
                    }
                });
            }
        }
        Self(parsed)
    }

    /// The value of the last of these flags, which is empty if it has none.
    pub fn value(&self, names: &[&str]) -> Option<&str> {
        self.0.iter().rev().find_map(|arg| match arg {
            Arg::Flag { name, value, .. } if names.contains(&name.as_str()) => {
                Some(value.as_deref().unwrap_or_default().trim())
            }
            _ => None,
        })
    }

    fn remove(&mut self, names: &[&str]) {
        let is_named =
            |arg: &Arg| matches!(arg, Arg::Flag { name, .. } if names.contains(&name.as_str()));
        self.0.retain(|arg| !is_named(arg));
    }

    /// Removes the first message, and whatever chooses a conversation or a folder.
    pub fn remove_opening(&mut self) {
        self.remove(USAGE.start_only);
        self.0.retain(|arg| matches!(arg, Arg::Flag { .. }));
    }

    /// Gives a flag this value, in place of any of its names. The last name is the one used.
    pub fn set(&mut self, names: &[&str], value: &str) {
        self.remove(names);
        if let Some(name) = names.last() {
            self.add(name, value);
        }
    }

    /// Adds a flag before the user's.
    pub fn add(&mut self, name: &str, value: &str) {
        self.0.insert(0, Arg::flag(name.into(), Some(value.into())));
    }

    pub fn into_words(self) -> Vec<String> {
        let words = |arg| match arg {
            Arg::Flag {
                name,
                value: Some(value),
                joined: true,
            } => vec![format!("{name}={value}")],
            Arg::Flag { name, value, .. } => [name].into_iter().chain(value).collect(),
            Arg::Word(word) => vec![word],
        };
        self.0.into_iter().flat_map(words).collect()
    }
}

impl Arg {
    fn flag(name: String, value: Option<String>) -> Self {
        Self::Flag {
            name,
            value,
            joined: false,
        }
    }
}

/// `-yd` is two flags.
fn flag_names(written: &str) -> Vec<String> {
    let letters = &written[1..];
    if letters.len() > 1 && letters.chars().all(|c| c.is_ascii_alphabetic()) {
        letters.chars().map(|letter| format!("-{letter}")).collect()
    } else {
        vec![written.to_owned()]
    }
}

/// Whether the word after a flag is its value.
fn takes(flag: &str, next: &str) -> bool {
    USAGE.one_value.contains(&flag)
        || (USAGE.optional_value.contains(&flag) && !next.starts_with('-'))
        || matches!(next, "true" | "false")
}

/// Gemini CLI refuses a flag that comes twice or beside its rival, so Beckon's replace the user's.
///
/// There is no `--session-id`: the CLI refuses its own id when it restarts, as it does after a folder is trusted.
pub fn of_launch(launch: &Launch) -> Args {
    let mut args = Args::parse(&launch.args);
    if let Some(id) = &launch.resume {
        args.remove_opening();
        args.add("--resume", id);
    }
    // A worktree with no name would get a random one, by which its chat could not be found.
    if args.value(WORKTREE) == Some("") {
        args.set(WORKTREE, launch.session_id.as_str());
    }
    if let Some(model) = &launch.model {
        args.set(MODEL, model);
    }
    match launch.mode.as_deref() {
        Some(ASK) => args.set(MODE, "default"),
        Some(mode) => args.set(MODE, mode),
        None => {}
    }
    args
}
