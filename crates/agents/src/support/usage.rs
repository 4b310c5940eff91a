//! Reads just enough of a vendor's command line to tell an interactive session from any other use.
//!
//! Each adapter's `alias.rs` describes its CLI as a [`CliSyntax`]. Nothing is validated here: the real
//! CLI gets the arguments as they were typed, and reports its own errors. Only a resume leaves some
//! out.

use crate::Invocation;

/// The flags and subcommands of one CLI. A flag that is not listed takes no value.
pub struct CliSyntax {
    /// Flags with which no interactive session opens here, such as `--help`.
    pub direct_flags: &'static [&'static str],
    /// Subcommands that open none.
    pub direct_commands: &'static [&'static str],
    /// Flags that take the next argument, whatever it looks like.
    pub one_value: &'static [&'static str],
    /// Flags that take the next argument unless it is a flag.
    pub optional_value: &'static [&'static str],
    /// Flags that take every argument up to the next flag.
    pub many_values: &'static [&'static str],
    /// Flags that give a first message, or choose a conversation or a folder. A resume drops them.
    pub start_only: &'static [&'static str],
    /// Flags that choose a mode. A resume that names its own drops them.
    pub mode_flags: &'static [&'static str],
    /// Whether the CLI still looks for a subcommand after `--`.
    pub commands_after_dashes: bool,
}

impl CliSyntax {
    /// What the CLI would do with these arguments, in a terminal.
    pub fn invocation(&self, args: &[String]) -> Invocation {
        let mut args = args.iter().map(String::as_str).peekable();
        let mut first_word = None;
        while let Some(arg) = args.next() {
            if arg == "--" {
                if self.commands_after_dashes {
                    first_word = first_word.or(args.next());
                }
                break;
            }
            if !is_flag(arg) {
                first_word = first_word.or(Some(arg));
                continue;
            }
            let (flags, has_value) = self.flags_in(arg);
            if flags.iter().any(|flag| lists(self.direct_flags, flag)) {
                return Invocation::Direct;
            }
            let Some(last) = flags.last().filter(|_| !has_value) else {
                continue;
            };
            if lists(self.one_value, last) {
                args.next();
            } else if lists(self.optional_value, last) {
                args.next_if(|next| !is_flag(next));
            } else if lists(self.many_values, last) {
                while args.next_if(|next| !is_flag(next)).is_some() {}
            }
        }
        match first_word {
            Some(word) if lists(self.direct_commands, word) => Invocation::Direct,
            _ => Invocation::Interactive,
        }
    }

    /// The flags that still apply on a resume, with their values. Other words are a first message or
    /// a subcommand that picked a conversation, and must not be given twice.
    pub fn args_to_resume(&self, args: &[String], has_mode: bool) -> Vec<String> {
        let mut kept = Vec::new();
        let mut args = args.iter().take_while(|arg| *arg != "--").peekable();
        while let Some(arg) = args.next() {
            if !is_flag(arg) {
                continue;
            }
            let (flags, has_value) = self.flags_in(arg);
            let most_values = match flags.last().filter(|_| !has_value) {
                Some(last) if lists(self.many_values, last) => usize::MAX,
                Some(last) if lists(self.one_value, last) || lists(self.optional_value, last) => 1,
                _ => 0,
            };
            let takes_any = flags.last().is_some_and(|last| lists(self.one_value, last));
            let next_value = || args.next_if(|next| takes_any || !is_flag(next));
            let values: Vec<_> = std::iter::from_fn(next_value).take(most_values).collect();
            let is_dropped = |flag: &String| {
                lists(self.start_only, flag) || (has_mode && lists(self.mode_flags, flag))
            };
            if !flags.iter().any(is_dropped) {
                kept.push(arg.clone());
                kept.extend(values.into_iter().cloned());
            }
        }
        kept
    }

    /// The flags in one argument, and whether it also holds the last one's value.
    /// `-cp` is two flags, and `-mopus` and `--model=opus` are each one with its value.
    fn flags_in(&self, arg: &str) -> (Vec<String>, bool) {
        if arg.starts_with("--") {
            return match arg.split_once('=') {
                Some((flag, _)) => (vec![flag.to_owned()], true),
                None => (vec![arg.to_owned()], false),
            };
        }
        let mut flags = Vec::new();
        let mut letters = arg.chars().skip(1).peekable();
        while let Some(letter) = letters.next_if(char::is_ascii_alphabetic) {
            let flag = format!("-{letter}");
            let takes_value = [self.one_value, self.optional_value, self.many_values]
                .iter()
                .any(|list| lists(list, &flag));
            flags.push(flag);
            if takes_value {
                break;
            }
        }
        (flags, letters.peek().is_some())
    }
}

fn is_flag(arg: &str) -> bool {
    arg.len() > 1 && arg.starts_with('-')
}

fn lists(list: &[&str], word: &str) -> bool {
    list.contains(&word)
}

#[cfg(test)]
impl CliSyntax {
    /// Asserts what each command line is, given as a shell would read it.
    pub fn assert_all(&self, expected: Invocation, lines: &[&str]) {
        for line in lines {
            let args = shlex::split(line).unwrap();
            assert_eq!(self.invocation(&args), expected, "{line}");
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Agent, Launch, claude::Claude, codex::Codex, gemini::Gemini};

    fn resumed(agent: &dyn Agent, line: &str, mode: Option<&str>) -> String {
        let launch = serde_json::json!({
            "session_id": "", "agent": "", "program": "", "beckon": "", "dir": "", "cwd": "", "env": {},
            "args": shlex::split(line), "trust": false, "mode": mode, "size": [0, 0],
        });
        let launch: Launch = serde_json::from_value(launch).unwrap();
        agent.args_to_resume(&launch).join(" ")
    }

    #[test]
    fn a_resume_keeps_the_settings_and_drops_what_began_the_session() {
        let line = "-c --model opus 'fix it' -w tree --add-dir a b --permission-mode plan -- more";
        assert_eq!(
            resumed(&Claude, line, Some("ask")),
            "--model opus --add-dir a b"
        );
        let line = "resume --last -c a=1 -C dir --search 'fix it'";
        assert_eq!(resumed(&Codex, line, None), "-c a=1 --search");
        let line = "-i 'fix it' --yolo -r latest --model=pro";
        assert_eq!(resumed(&Gemini, line, None), "--yolo --model=pro");
        assert_eq!(resumed(&Gemini, line, Some("plan")), "--model=pro");
    }
}
