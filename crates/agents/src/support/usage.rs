//! Reads just enough of a vendor's command line to tell an interactive session from any other use.
//!
//! Each adapter's `alias.rs` describes its CLI as a [`Usage`]. Nothing is validated or rewritten
//! here: the real CLI gets the arguments as they were typed, and reports its own errors.

use crate::Invocation;

/// The flags and subcommands of one CLI. A flag that is not listed takes no value.
pub struct Usage {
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
    /// Whether the CLI still looks for a subcommand after `--`.
    pub commands_after_dashes: bool,
}

impl Usage {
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
impl Usage {
    /// Asserts what each command line is, given as a shell would read it.
    pub fn assert_all(&self, expected: Invocation, lines: &[&str]) {
        for line in lines {
            let args = shlex::split(line).unwrap();
            assert_eq!(self.invocation(&args), expected, "{line}");
        }
    }
}
