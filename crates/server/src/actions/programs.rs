//! What is known of particular programs: which of them run others, and how.

use super::word::Word;

/// They run the command that follows their options.
const WRAPPERS: &[&str] = &[
    "arch",
    "builtin",
    "busybox",
    "bwrap",
    "caffeinate",
    "chroot",
    "chrt",
    "command",
    "coproc",
    "doas",
    "env",
    "exec",
    "flock",
    "ionice",
    "ltrace",
    "nice",
    "nocorrect",
    "noglob",
    "nohup",
    "nsenter",
    "parallel",
    "pkexec",
    "repeat",
    "run0",
    "runuser",
    "script",
    "setpriv",
    "setsid",
    "stdbuf",
    "strace",
    "sudo",
    "systemd-run",
    "taskset",
    "time",
    "timeout",
    "unbuffer",
    "unshare",
    "watch",
    "xargs",
    "xvfb-run",
    "-",
];

/// The options of wrappers that take a value.
const OPTIONS_WITH_VALUE: &[&str] = &["-u", "-g", "-I", "-C", "-d", "-k"];

/// They run a script from an argument, a file or their input.
const SHELLS: &[&str] = &[
    "sh", "bash", "zsh", "dash", "ash", "ksh", "mksh", "csh", "tcsh", "fish", "pwsh", "nu", "su",
    "eval", "source", ".",
];

/// The shell's own words and commands that change its state, or evaluate their arguments.
const BUILTINS: &[&str] = &[
    "alias",
    "autoload",
    "bind",
    "case",
    "cd",
    "chdir",
    "compgen",
    "complete",
    "declare",
    "disable",
    "do",
    "done",
    "elif",
    "else",
    "emulate",
    "enable",
    "end",
    "esac",
    "export",
    "fc",
    "fi",
    "float",
    "for",
    "foreach",
    "function",
    "functions",
    "getopts",
    "hash",
    "if",
    "in",
    "integer",
    "jobs",
    "let",
    "local",
    "mapfile",
    "popd",
    "print",
    "pushd",
    "r",
    "read",
    "readarray",
    "readonly",
    "sched",
    "select",
    "set",
    "setopt",
    "shift",
    "shopt",
    "then",
    "trap",
    "typeset",
    "ulimit",
    "umask",
    "unalias",
    "unset",
    "unsetopt",
    "until",
    "vared",
    "wait",
    "while",
    "zmodload",
    "zparseopts",
    "zstyle",
];

/// Options that name a program to run, or another folder to run in, whichever program takes them.
const INDIRECT_OPTIONS: &[&str] = &[
    "--checkpoint-action",
    "--compress-program",
    "--cwd",
    "--directory",
    "--exec",
    "--exec-batch",
    "--extcmd",
    "--hostname-bin",
    "--open-files-in-pager",
    "--pre",
    "--receive-pack",
    "--rsh",
    "--to-command",
    "--upload-pack",
    "--use-compress-program",
];

const FIND_ACTIONS: &[&str] = &["-exec", "-execdir", "-ok", "-okdir"];

/// The options before git's subcommand that change neither its settings nor its folder.
const HARMLESS_GIT_OPTIONS: &[&str] = &["--no-pager", "-P", "--no-optional-locks", "--version"];

/// A program's name, without its folder.
pub fn name_of(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// Whether it runs a script as a shell does. On macOS, `BASH` is found as well as `bash`.
pub fn is_shell(program: &str) -> bool {
    SHELLS.contains(&program.to_lowercase().as_str())
}

/// Whether a command runs another, or changes where or how the later ones run.
pub fn is_indirect(program: &str, arguments: &[&str]) -> bool {
    let program = program.to_lowercase();
    let has = |words: &[&str]| arguments.iter().any(|it| words.contains(it));
    let has_short = |letter: char| has_short_option(arguments, &[letter]);
    let is_indirect_option = |argument: &&str| {
        let name = argument.split('=').next().unwrap_or(argument);
        INDIRECT_OPTIONS.contains(&name)
    };
    let by_arguments = match program.as_str() {
        "find" => has(FIND_ACTIONS),
        "fd" => has_short('x') || has_short('X'),
        "make" | "gmake" | "ninja" | "go" | "pnpm" => has_short('C'),
        "tar" => has_short('I'),
        // Bash evaluates the subscript of a variable's name, and zsh a numeric argument.
        "printf" | "test" | "exit" | "return" => {
            has_short('v')
                || arguments
                    .iter()
                    .any(|it| it.contains("$(") || it.contains('`'))
        }
        "git" => {
            let (subcommand, rest) = git_subcommand(arguments);
            let mut options = arguments.iter().take_while(|it| it.starts_with('-'));
            !options.all(|it| HARMLESS_GIT_OPTIONS.contains(it))
                || matches!(subcommand, "difftool" | "mergetool" | "for-each-repo")
                || (subcommand == "bisect" && rest.contains(&"run"))
                || (subcommand == "submodule" && rest.contains(&"foreach"))
                || (subcommand == "grep" && has_short('O'))
                || (subcommand == "clone" && (has_short('u') || has_short('c')))
        }
        _ => false,
    };
    let lists = [WRAPPERS, SHELLS, BUILTINS];
    lists.iter().any(|list| list.contains(&program.as_str()))
        || by_arguments
        || arguments.iter().any(is_indirect_option)
}

/// Whether one of these letters is among the short options, as in `-rf`.
pub fn has_short_option(arguments: &[&str], letters: &[char]) -> bool {
    let options = arguments.iter().filter_map(|it| it.strip_prefix('-'));
    options
        .filter(|it| !it.starts_with('-'))
        .any(|it| it.contains(letters))
}

/// Whether this long option is given, also in the shortened forms that GNU tools and git take.
pub fn has_long_option(arguments: &[&str], name: &str) -> bool {
    arguments.iter().any(|argument| {
        let given = argument.split('=').next().unwrap_or(argument);
        given.len() > "--".len() && name.starts_with(given)
    })
}

/// git's subcommand, and the arguments after it.
pub fn git_subcommand<'a>(arguments: &'a [&'a str]) -> (&'a str, &'a [&'a str]) {
    let mut rest = arguments;
    loop {
        rest = match rest {
            ["-C" | "-c" | "--git-dir" | "--work-tree", _, rest @ ..] => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            [subcommand, rest @ ..] => return (subcommand, rest),
            [] => return ("", &[]),
        };
    }
}

/// What a wrapper or a shell is told to run.
pub enum WrappedCommand {
    Words(Vec<Word>),
    Line(String),
}

/// The command inside a wrapper, as far as it can be told.
pub fn inner(program: &str, arguments: &[Word]) -> Option<WrappedCommand> {
    let after = |is_mark: &dyn Fn(&str) -> bool| {
        let mark = arguments.iter().position(|it| is_mark(&it.text))?;
        Some(&arguments[mark + 1..])
    };
    if program == "find" {
        return Some(WrappedCommand::Words(
            after(&|it| FIND_ACTIONS.contains(&it))?.to_vec(),
        ));
    }
    if program == "eval" {
        let texts: Vec<_> = arguments.iter().map(|it| it.text.as_str()).collect();
        return Some(WrappedCommand::Line(texts.join(" ")));
    }
    if is_shell(program) {
        let script = after(&|it| has_short_option(&[it], &['c']))?.first()?;
        return Some(WrappedCommand::Line(script.text.clone()));
    }
    // `command -v` only looks a program up.
    let looks_up = program == "command" && after(&|it| matches!(it, "-v" | "-V")).is_some();
    if !WRAPPERS.contains(&program) || looks_up {
        return None;
    }
    let is_setting = |text: &str| {
        text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || text.contains('=')
    };
    let mut rest = arguments;
    loop {
        rest = match rest {
            [option, _, rest @ ..] if OPTIONS_WITH_VALUE.contains(&option.text.as_str()) => rest,
            [word, rest @ ..] if is_setting(&word.text) => rest,
            command => return Some(WrappedCommand::Words(command.to_vec())),
        };
    }
}
