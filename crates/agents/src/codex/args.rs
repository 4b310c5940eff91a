//! The user's arguments, and which of them a terminal UI that is joined to an app-server can carry.
//!
//! With `--remote`, Codex refuses some flags and ignores others. So only those that are known to work that way get an
//! app-server. With any other, Codex runs as it would bare, and Beckon reads its pane.

use super::alias::USAGE;

/// The short and the other names of flags, each with the name that is used here.
const SYNONYMS: [(&str, &str); 9] = [
    ("-a", "--ask-for-approval"),
    ("-C", "--cd"),
    ("-c", "--config"),
    ("-i", "--image"),
    ("-m", "--model"),
    ("-p", "--profile"),
    ("-s", "--sandbox"),
    ("--yolo", BYPASS),
    ("--not-so-yolo", "--approve-for-me"),
];

const BYPASS: &str = "--dangerously-bypass-approvals-and-sandbox";

/// The terminal UI acts on these, or hands them to the thread that it starts.
const FOR_THE_TERMINAL: [&str; 10] = [
    "--all",
    "--cd",
    "--dangerously-bypass-hook-trust",
    "--image",
    "--include-non-interactive",
    "--last",
    "--model",
    "--no-alt-screen",
    // A private server is not the shared one, so this one is met without being passed.
    "--no-daemon",
    "--approve-for-me",
];

/// The server reads the settings, so it needs these too.
const FOR_BOTH: [&str; 5] = [
    "--config",
    "--disable",
    "--enable",
    "--search",
    "--strict-config",
];

/// On a server, these are refused for all but a new conversation.
const PERMISSION_FLAGS: [&str; 3] = ["--ask-for-approval", "--sandbox", BYPASS];
const PERMISSION_SETTINGS: [&str; 6] = [
    "approval_policy",
    "approvals_reviewer",
    "default_permissions",
    "permissions",
    "sandbox_mode",
    "sandbox_workspace_write",
];

/// These are about the first conversation or the first message, and are spent once it has begun.
const SPENT: [&str; 5] = [
    "--all",
    "--image",
    "--include-non-interactive",
    "--last",
    "--worktree",
];

/// A command line of Codex's that opens a session.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    /// `resume` or `fork`.
    command: Option<String>,
    flags: Vec<Flag>,
    /// A conversation's id, and a first message.
    operands: Vec<String>,
    /// Beckon resumes the conversation, and puts the permission flags in force itself.
    is_beckons_resume: bool,
}

#[derive(Clone, Debug)]
struct Flag {
    name: String,
    value: Option<String>,
}

impl Flag {
    fn word(&self) -> String {
        match &self.value {
            Some(value) => format!("{}={value}", self.name),
            None => self.name.clone(),
        }
    }

    fn is_in(&self, names: &[&str]) -> bool {
        names.contains(&self.name.as_str())
    }

    /// The key that it sets, if it is `--config`.
    fn setting(&self) -> Option<&str> {
        let value = self.value.as_ref().filter(|_| self.name == "--config")?;
        value.split('=').next().map(str::trim)
    }

    fn sets_permissions(&self) -> bool {
        let table = self.setting().and_then(|key| key.split('.').next());
        self.is_in(&PERMISSION_FLAGS) || table.is_some_and(|it| PERMISSION_SETTINGS.contains(&it))
    }

    fn adds_folders(&self) -> bool {
        let is_setting = self.setting().is_some();
        is_setting && self.word().contains("writable_roots")
    }
}

impl Arguments {
    pub fn read(args: &[String]) -> Self {
        let mut read = Self::default();
        let mut words = args.iter().cloned().peekable();
        while let Some(word) = words.next() {
            if word == "--" {
                read.operands.extend(words.by_ref());
            } else if word.len() > 1 && word.starts_with('-') {
                let Flag { name, mut value } = split_flag(&word);
                let takes_many = value.is_none() && USAGE.many_values.contains(&name.as_str());
                if takes_many || (value.is_none() && USAGE.one_value.contains(&name.as_str())) {
                    value = words.next();
                }
                read.add(&name, value);
                while let Some(more) = words.next_if(|it| takes_many && !it.starts_with('-')) {
                    read.add(&name, Some(more));
                }
            } else if read.opens_new() && read.operands.is_empty() && is_command(&word) {
                read.command = Some(word);
            } else {
                read.operands.push(word);
            }
        }
        read
    }

    /// The same settings, for a conversation that Beckon resumes. The first message is not sent again.
    pub fn resuming(mut self, conversation_id: &str) -> Self {
        self.flags.retain(|flag| !flag.is_in(&SPENT));
        self.command = Some("resume".into());
        self.operands = vec![conversation_id.into()];
        self.is_beckons_resume = true;
        self
    }

    /// Adds a flag, by its long name.
    pub fn add(&mut self, name: &str, value: Option<String>) {
        let name = name.to_owned();
        self.flags.push(Flag { name, value });
    }

    pub fn has(&self, name: &str) -> bool {
        self.flags.iter().any(|flag| flag.name == name)
    }

    fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let named = self.flags.iter().filter(move |flag| flag.name == name);
        named.filter_map(|flag| flag.value.as_deref())
    }

    pub fn profile(&self) -> Option<&str> {
        self.values("--profile").last()
    }

    pub fn folder(&self) -> Option<&str> {
        self.values("--cd").last()
    }

    /// Each `KEY=VALUE`, in order.
    pub fn overrides(&self) -> impl Iterator<Item = &str> {
        self.values("--config")
    }

    pub fn sandbox(&self) -> Option<&str> {
        let bypassed = self.has(BYPASS).then_some("danger-full-access");
        bypassed.or(self.values("--sandbox").last())
    }

    pub fn approval_policy(&self) -> Option<&str> {
        let bypassed = self.has(BYPASS).then_some("never");
        bypassed.or(self.values("--ask-for-approval").last())
    }

    pub fn sets_permissions(&self) -> bool {
        self.flags.iter().any(Flag::sets_permissions)
    }

    fn opens_new(&self) -> bool {
        self.command.is_none()
    }

    /// Whether the conversation is kept by some server that the user named, and not in this machine's files.
    pub fn runs_elsewhere(&self) -> bool {
        self.has("--remote") || self.has("--cloud")
    }

    /// The first flag that an app-server cannot carry.
    pub fn needs_pane(&self) -> Option<&str> {
        let is_carried = |flag: &Flag| {
            if flag.adds_folders() {
                false
            } else if flag.name == "--approve-for-me" {
                self.opens_new()
            } else if flag.sets_permissions() {
                self.opens_new() || self.is_beckons_resume
            } else {
                flag.is_in(&FOR_THE_TERMINAL) || flag.is_in(&FOR_BOTH)
            }
        };
        let flag = self.flags.iter().find(|flag| !is_carried(flag))?;
        Some(flag.setting().unwrap_or(&flag.name))
    }

    /// The arguments of `codex app-server` that carry the user's settings.
    pub fn for_server(&self) -> Vec<String> {
        let word = |flag: &Flag| match flag.name.as_str() {
            "--search" => "--config=web_search=\"live\"".to_owned(),
            _ => flag.word(),
        };
        let flags = self.flags.iter().filter(|flag| flag.is_in(&FOR_BOTH));
        flags.map(word).collect()
    }

    /// The arguments of a terminal UI that joins the server at this address.
    pub fn for_terminal(&self, address: &str) -> Vec<String> {
        let mut joined = self.clone();
        joined.flags.retain(|flag| {
            let is_applied_later = self.is_beckons_resume && flag.sets_permissions();
            !is_applied_later && flag.name != "--no-daemon"
        });
        joined.add("--remote", Some(address.into()));
        joined.words()
    }

    /// The whole command line.
    pub fn words(&self) -> Vec<String> {
        let mut words = Vec::from_iter(self.command.clone());
        words.extend(self.flags.iter().map(Flag::word));
        if !self.operands.is_empty() {
            words.push("--".into());
        }
        words.extend(self.operands.iter().cloned());
        words
    }
}

fn is_command(word: &str) -> bool {
    matches!(word, "resume" | "fork")
}

/// `--name=value`, `-nvalue` or a name alone.
fn split_flag(word: &str) -> Flag {
    let (name, value) = match word.split_at_checked(2) {
        Some(("--", _)) | None => word.split_once('=').unwrap_or((word, "")),
        Some((short, value)) => (short, value.strip_prefix('=').unwrap_or(value)),
    };
    let synonym = SYNONYMS.iter().find(|(other, _)| *other == name);
    Flag {
        name: synonym.map_or(name, |(_, long)| long).to_owned(),
        value: (name.len() < word.len()).then(|| value.to_owned()),
    }
}
