//! The user's own arguments, told apart as Claude Code tells them.

use super::alias::USAGE;

/// Flags that choose or make a conversation. A resume has chosen one already.
const CONVERSATION_FLAGS: [&str; 10] = [
    "-c",
    "--continue",
    "-r",
    "--resume",
    "--session-id",
    "--fork-session",
    "--from-pr",
    "--teleport",
    "-w",
    "--worktree",
];

/// A command line, less the program.
pub struct Args(Vec<Argument>);

/// A flag with its values, or the first prompt.
struct Argument {
    flag: Option<String>,
    /// As they were typed.
    words: Vec<String>,
}

impl Args {
    /// Groups each flag with its values.
    pub fn parse(words: &[String]) -> Self {
        let mut arguments = Vec::new();
        let mut rest = words;
        while let Some((first, after)) = rest.split_first() {
            let name = first.split('=').next().unwrap_or(first);
            let is_flag = first.starts_with('-') && first != "--";
            let (words, later) = rest.split_at(1 + value_count(first, after));
            arguments.push(Argument {
                flag: is_flag.then(|| name.to_owned()),
                words: words.to_vec(),
            });
            rest = later;
        }
        Self(arguments)
    }

    /// Whether the flag is given.
    pub fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|argument| argument.is(flag))
    }

    /// The value of a flag. When it is given twice, the last counts.
    pub fn value(&self, flag: &str) -> Option<&str> {
        let argument = self.0.iter().rfind(|argument| argument.is(flag))?;
        match argument.words.as_slice() {
            [joined] => Some(joined.split_once('=')?.1),
            words => words.get(1).map(String::as_str),
        }
    }

    /// Takes a flag out, with its values.
    pub fn remove(&mut self, flag: &str) {
        self.0.retain(|argument| !argument.is(flag));
    }

    /// Takes out what applied only to the first start: the first prompt, and the choice of a conversation.
    pub fn keep_settings_only(&mut self) {
        self.0.retain(|argument| {
            let flag = argument.flag.as_deref();
            flag.is_some_and(|flag| !CONVERSATION_FLAGS.contains(&flag))
        });
    }

    /// The words that are left, in their order.
    pub fn into_words(self) -> Vec<String> {
        self.0.into_iter().flat_map(|it| it.words).collect()
    }
}

impl Argument {
    fn is(&self, flag: &str) -> bool {
        self.flag.as_deref() == Some(flag)
    }
}

/// How many of the words after this one belong to it.
fn value_count(word: &str, after: &[String]) -> usize {
    let plain = after.iter().take_while(|it| !it.starts_with('-')).count();
    if word == "--" {
        after.len()
    } else if USAGE.one_value.contains(&word) {
        after.len().min(1)
    } else if USAGE.optional_value.contains(&word) {
        plain.min(1)
    } else if USAGE.many_values.contains(&word) {
        plain
    } else {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Args {
        Args::parse(&shlex::split(line).unwrap())
    }

    #[test]
    fn a_value_or_a_prompt_is_not_taken_for_a_flag() {
        let args = parse("--append-system-prompt --bare --settings a --settings=b -- --safe-mode");
        assert!(!args.has("--bare") && !args.has("--safe-mode"));
        assert_eq!(args.value("--settings"), Some("b"));
    }

    #[test]
    fn a_resume_keeps_the_settings_and_does_not_repeat_the_prompt() {
        let mut args = parse("--verbose 'fix it' -w topic --add-dir a b -c --session-id=x -n me");
        args.keep_settings_only();
        assert_eq!(args.into_words().join(" "), "--verbose --add-dir a b -n me");
    }
}
