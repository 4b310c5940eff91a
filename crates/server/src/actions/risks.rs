//! What deserves a warning. These lists catch the usual forms, and prove nothing about the rest.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use beckon_web::state::text::excerpt;

use super::{
    place::{RequestPath, Surroundings},
    programs::{git_subcommand, has_long_option, has_short_option, is_shell},
    shell::SimpleCommand,
};

const SHOWN_CHARS: usize = 80;

/// Files and folders that hold secrets, wherever they are.
const SECRET_NAMES: &[&str] = &[
    ".aws",
    ".azure",
    ".credentials.json",
    ".docker",
    ".env",
    ".envrc",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    "auth.json",
    "beckon.db",
    "beckon.sock",
    "credentials.json",
    "credentials.toml",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
    "keychains",
    "oauth_creds.json",
];
const SECRET_ENDINGS: &[&str] = &[
    ".pem",
    ".p12",
    ".pfx",
    ".key",
    "/.config/gh/hosts.yml",
    "/etc/shadow",
    "/environ",
];
/// A `.env` file with such an ending holds no real values.
const SAMPLE_ENDINGS: &[&str] = &[".example", ".sample", ".template", ".dist"];

const GIT_SETTINGS: &[&str] = &[
    ".git",
    ".gitconfig",
    ".gitmodules",
    ".gitattributes",
    ".githooks",
    ".husky",
];

/// One reason to look twice.
#[derive(Clone, Debug, PartialEq)]
pub enum Risk {
    DeletesRecursively(String),
    RewritesHistory(String),
    RunsDownload,
    RaisesPrivileges(String),
    TouchesCredentials(String),
    LeavesProject(PathBuf),
    TooLongToRead,
}

impl Risk {
    /// What its prompt says.
    pub fn describe(&self) -> String {
        let (what, detail) = match self {
            Self::DeletesRecursively(how) => ("Deletes recursively", how.clone()),
            Self::RewritesHistory(how) => ("Rewrites git history or discards work", how.clone()),
            Self::RaisesPrivileges(how) => ("Raises privileges", how.clone()),
            Self::TouchesCredentials(which) => ("Touches credentials", which.clone()),
            Self::LeavesProject(path) => ("Leaves the project", path.display().to_string()),
            Self::RunsDownload => return "Runs a download as a script".into(),
            Self::TooLongToRead => return "Too long for Beckon to check".into(),
        };
        format!("{what}: {}", excerpt(&detail, SHOWN_CHARS))
    }
}

/// The risk in a command's own words.
pub fn of_command(command: &SimpleCommand) -> Option<Risk> {
    let program = command.program().to_lowercase();
    let arguments = command.arguments();
    let short = |letters: &[char]| has_short_option(&arguments, letters);
    let long = |name| has_long_option(&arguments, name);
    let written = || format!("{program} {}", arguments.join(" "));
    let (subcommand, rest) = git_subcommand(&arguments);
    let deletes = match program.as_str() {
        "rm" => short(&['r', 'R']) || long("--recursive"),
        "find" => arguments.iter().any(|it| matches!(*it, "-delete" | "rm")),
        "rsync" => arguments.iter().any(|it| it.starts_with("--del")),
        "rimraf" => true,
        "npx" => subcommand == "rimraf",
        "git" if subcommand == "clean" => !short(&['n']) && !long("--dry-run"),
        "git" => subcommand == "rm" && short(&['r']) && !long("--cached"),
        _ => false,
    };
    let raises = match program.as_str() {
        "sudo" | "sudoedit" | "doas" | "su" | "pkexec" | "run0" | "runuser" | "setcap" => true,
        "chmod" => arguments.iter().any(|mode| sets_user_id(mode)),
        "docker" | "podman" => arguments.contains(&"--privileged"),
        _ => false,
    };
    let shows_secrets = match (program.as_str(), subcommand) {
        ("ssh-add" | "secret-tool" | "security" | "pass" | "printenv", _) => true,
        ("env", _) => arguments.is_empty(),
        ("gh" | "gcloud", "auth") => rest.first() != Some(&"status"),
        ("git", _) => subcommand.starts_with("credential"),
        ("aws", "configure") | ("npm", "token") | ("op", "read" | "item") => true,
        ("gpg", _) => arguments.iter().any(|it| it.starts_with("--export-secret")),
        _ => false,
    };
    if deletes {
        Some(Risk::DeletesRecursively(written()))
    } else if program == "git" && rewrites_history(subcommand, rest) {
        Some(Risk::RewritesHistory(written()))
    } else if raises {
        Some(Risk::RaisesPrivileges(program))
    } else {
        shows_secrets.then(|| Risk::TouchesCredentials(written()))
    }
}

fn sets_user_id(mode: &str) -> bool {
    let is_octal = mode.len() == 4 && mode.chars().all(|c| c.is_digit(8));
    let granted = mode.split_once(['+', '=']).map_or("", |(_, bits)| bits);
    (is_octal && mode > "1777") || granted.contains('s')
}

fn rewrites_history(subcommand: &str, arguments: &[&str]) -> bool {
    let short = |letters: &[char]| has_short_option(arguments, letters);
    let long = |names: &[&str]| names.iter().any(|name| has_long_option(arguments, name));
    let has = |words: &[&str]| arguments.iter().any(|it| words.contains(it));
    match subcommand {
        "filter-branch" | "filter-repo" | "replace" | "update-ref" | "prune" => true,
        "rebase" => !has(&["--abort"]),
        "commit" => long(&["--amend"]),
        "push" => {
            short(&['f', 'd'])
                || long(&["--force-with-lease", "--mirror", "--delete", "--prune"])
                || arguments.iter().any(|it| it.starts_with(['+', ':']))
        }
        "reset" => {
            long(&["--hard", "--soft", "--keep", "--merge"])
                || arguments.iter().any(|it| it.contains(['~', '^']))
        }
        "branch" | "tag" => short(&['D', 'M', 'f']) || long(&["--force"]),
        "checkout" | "switch" => {
            short(&['f', 'B', 'C']) || long(&["--force", "--discard-changes"]) || has(&[".", "--"])
        }
        "restore" => !has(&["--staged"]) || long(&["--worktree"]) || short(&['W']),
        "reflog" => has(&["expire", "delete"]),
        "stash" => has(&["drop", "clear"]),
        _ => false,
    }
}

/// The flows in which a download feeds a shell or an interpreter.
pub fn flows_that_run_downloads(commands: &[SimpleCommand]) -> HashSet<usize> {
    let flows_of = |fits: fn(&SimpleCommand) -> bool| -> HashSet<_> {
        let fitting = commands.iter().filter(|command| fits(command));
        fitting.map(|command| command.flow).collect()
    };
    let downloads =
        |it: &SimpleCommand| matches!(it.program(), "curl" | "wget" | "fetch" | "http" | "nc");
    &flows_of(downloads) & &flows_of(runs_its_input)
}

fn runs_its_input(command: &SimpleCommand) -> bool {
    let name = command
        .program()
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_interpreter = matches!(name, "python" | "node" | "perl" | "ruby" | "php");
    let has_no_script = command.arguments().first().is_none_or(|it| *it == "-");
    is_shell(command.program()) || (is_interpreter && has_no_script)
}

/// The risk in touching a path.
pub fn of_location(location: &RequestPath, place: &Surroundings) -> Option<Risk> {
    let mut paths = location.real.iter().chain([&location.written]);
    if let Some(secret) = paths.find(|path| is_secret(within(path, place))) {
        let name = within(secret, place).display().to_string();
        return Some(Risk::TouchesCredentials(name));
    }
    let is_stream = location.written.parent() == Some(Path::new("/dev"))
        && ["null", "stdin", "stdout", "stderr", "zero", "urandom"]
            .iter()
            .any(|name| location.written.ends_with(name));
    let outside = location.real.iter().find(|it| !it.starts_with(&place.top));
    outside
        .filter(|_| !is_stream)
        .cloned()
        .map(Risk::LeavesProject)
}

/// The folders above a project say nothing of its files.
fn within<'a>(path: &'a Path, place: &Surroundings) -> &'a Path {
    path.strip_prefix(&place.top).unwrap_or(path)
}

/// In lower case, as macOS finds a file in any.
fn names_in(path: &Path) -> impl Iterator<Item = String> {
    path.iter()
        .map(|name| name.to_string_lossy().to_lowercase())
}

fn is_secret(path: &Path) -> bool {
    let is_secret_name = |name: String| {
        let is_sample = SAMPLE_ENDINGS.iter().any(|ending| name.ends_with(ending));
        SECRET_NAMES.contains(&name.as_str()) || (name.starts_with(".env.") && !is_sample)
    };
    let whole = path.to_string_lossy().to_lowercase();
    names_in(path).any(is_secret_name) || SECRET_ENDINGS.iter().any(|it| whole.ends_with(it))
}

/// Whether a path is among git's settings or an agent's, through which later commands can be run unasked.
pub fn is_setting(location: &RequestPath, place: &Surroundings) -> bool {
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let agents = beckon_agents::built_in().into_iter();
        let of_agents = agents.flat_map(|it| it.about().settings_names);
        of_agents.chain(GIT_SETTINGS).copied().collect()
    });
    let mut paths = location.real.iter().chain([&location.written]);
    paths.any(|path| {
        path.starts_with(place.home.join(".config/git"))
            || names_in(within(path, place)).any(|name| NAMES.contains(&name.as_str()))
    })
}

/// Whether a command writes git's settings.
pub fn changes_settings(command: &SimpleCommand) -> bool {
    let arguments = command.arguments();
    let (subcommand, rest) = git_subcommand(&arguments);
    let only_reads = matches!(
        rest.first(),
        Some(&("get" | "list" | "--get" | "--list" | "-l"))
    );
    let is_git = command.program().eq_ignore_ascii_case("git");
    match subcommand {
        "config" => is_git && !only_reads,
        "remote" => is_git && rest.iter().any(|it| matches!(*it, "add" | "set-url")),
        _ => false,
    }
}
