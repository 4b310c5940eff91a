//! Where Gemini CLI keeps its conversations.
//!
//! `projects.json` gives each working folder a name, and `tmp/NAME` holds that project's chats, plans and log of
//! input. Under the macOS sandbox all this is in `~/.cache/.gemini`, so both places are searched.

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use beckon_web::ws_types::{Conversation, Millis};
use serde::Deserialize;

use super::{
    args,
    record::{Header, Message, Record},
    rows::without_images,
    settings,
};
use crate::{
    Env, Launch,
    support::{Line, files},
};

/// A conversation's first message is among this many records.
const HEAD_RECORDS: usize = 200;

/// A working folder that Gemini CLI has been run in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    pub cwd: PathBuf,
    /// Its `tmp/NAME` folders, the sandbox's last. There is at least one.
    pub folders: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Registry {
    projects: BTreeMap<PathBuf, String>,
}

/// A chat file, by its first records.
#[derive(Clone, Debug)]
pub struct ChatSummary {
    pub id: String,
    pub file: PathBuf,
    pub started_at: Millis,
    pub first_message: Option<String>,
}

/// A chat from before the files had lines.
#[derive(Deserialize)]
struct WholeChat {
    #[serde(flatten)]
    header: Header,
    messages: Vec<Message>,
}

fn projects(env: &Env) -> Vec<Project> {
    let roots = [
        settings::user_folder(env),
        settings::home(env).join(".cache/.gemini"),
    ];
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for root in roots {
        let registry: Option<Registry> = settings::read_json(&root.join("projects.json"));
        for (cwd, name) in registry.into_iter().flat_map(|it| it.projects) {
            let folder = root.join("tmp").join(name);
            folders.entry(cwd).or_default().push(folder);
        }
    }
    let project = |(cwd, folders)| Project { cwd, folders };
    folders.into_iter().map(project).collect()
}

fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The worktrees that Gemini CLI has made in the repository that holds `cwd`.
fn worktrees(env: &Env, cwd: &Path) -> impl Iterator<Item = Project> {
    let cwd = real_path(cwd);
    projects(env).into_iter().filter(move |project| {
        let parent = project.cwd.parent().unwrap_or(&project.cwd);
        let repository = parent.ancestors().nth(2);
        parent.ends_with(".gemini/worktrees") && repository.is_some_and(|it| cwd.starts_with(it))
    })
}

/// The worktree that the conversation to be resumed was held in, if it was in one.
pub fn resumed_worktree(launch: &Launch) -> Option<PathBuf> {
    let id = launch.resume.as_ref()?;
    let mut worktrees = worktrees(&launch.env, &launch.cwd);
    let project = worktrees.find(|project| project.chat(id).is_some())?;
    Some(project.cwd)
}

/// The project that has this conversation.
pub fn find(env: &Env, id: &str) -> Option<(Project, ChatSummary)> {
    projects(env).into_iter().find_map(|project| {
        let chat = project.chat(id)?;
        Some((project, chat))
    })
}

/// Every conversation that has a message.
pub fn conversations(env: &Env) -> Vec<Conversation> {
    let mut listed = Vec::new();
    for project in projects(env) {
        let cwd = project.cwd.to_string_lossy();
        for file in project.chat_files() {
            let describe = || {
                let chat = ChatSummary::read(&file)?;
                let first_message = chat.first_message?;
                let (title, _images) = without_images(&first_message);
                Some(files::conversation("gemini", &chat.id, &cwd, title))
            };
            listed.extend(files::described(&file, describe));
        }
    }
    // Resuming an older file copies it.
    listed.sort_by_key(|it| std::cmp::Reverse(it.updated_at));
    let mut ids = HashSet::new();
    listed.retain(|it| ids.insert(it.conversation_id.clone()));
    listed
}

impl Project {
    /// The project that a session works in, once Gemini CLI has named it.
    pub fn of(launch: &Launch) -> Option<Self> {
        if let Some(name) = args::of_launch(launch).value(args::WORKTREE) {
            return worktrees(&launch.env, &launch.cwd).find(|it| it.cwd.ends_with(name));
        }
        let cwd = resumed_worktree(launch).unwrap_or_else(|| real_path(&launch.cwd));
        projects(&launch.env).into_iter().find(|it| it.cwd == cwd)
    }

    /// Sub-agents' files are a folder further down, and not among them.
    pub fn chat_files(&self) -> Vec<PathBuf> {
        let is_chat = |file: &PathBuf| {
            let extension = file.extension().unwrap_or_default();
            extension == "jsonl" || extension == "json"
        };
        let chats = |folder: &PathBuf| files::entries(folder.join("chats"));
        self.folders
            .iter()
            .flat_map(chats)
            .filter(is_chat)
            .collect()
    }

    /// The chat with this id. Resuming may leave an empty twin, or a copy in the newer format.
    pub fn chat(&self, id: &str) -> Option<ChatSummary> {
        let short_id: String = id.chars().take(8).collect();
        self.chat_files()
            .iter()
            .filter(|file| files::stem(file).ends_with(&short_id))
            .filter_map(|file| ChatSummary::read(file))
            .filter(|chat| chat.id == id)
            .max_by_key(|chat| {
                let size = files::size(&chat.file);
                (chat.first_message.is_some(), !chat.is_old_format(), size)
            })
    }

    /// The chat that `--resume` takes this to mean: an id, a number from the oldest, or the latest.
    pub fn chat_to_resume(&self, wanted: &str) -> Option<ChatSummary> {
        let number = wanted.parse::<usize>().ok();
        if number.is_none() && !matches!(wanted, "" | "latest") {
            return self.chat(wanted);
        }
        let files = self.chat_files();
        let mut chats: Vec<_> = files
            .iter()
            .filter_map(|file| ChatSummary::read(file))
            .collect();
        chats.retain(|chat| chat.first_message.is_some());
        chats.sort_by_key(|chat| chat.started_at);
        chats.dedup_by(|one, other| one.id == other.id);
        let chosen = match number {
            Some(number) => chats.get(number.checked_sub(1)?),
            None => chats.last(),
        };
        self.chat(&chosen?.id)
    }
}

impl ChatSummary {
    /// `None` for a file that is no conversation of the user's.
    pub fn read(file: &Path) -> Option<Self> {
        let (header, first_message) = if file.extension()? == "json" {
            let chat: WholeChat = settings::read_json(file)?;
            let first_message = chat.messages.iter().find_map(Message::typed_text);
            (chat.header, first_message)
        } else {
            read_head(file)?
        };
        if header.is_sub_agent() {
            return None;
        }
        Some(Self {
            id: header.session_id,
            file: file.to_owned(),
            started_at: header.start_time.map_or(0, |time| time.0),
            first_message,
        })
    }

    /// Whether it is one JSON document, which Gemini CLI copies to a file of lines when it resumes.
    pub fn is_old_format(&self) -> bool {
        self.file.extension().is_some_and(|it| it == "json")
    }
}

fn read_head(file: &Path) -> Option<(Header, Option<String>)> {
    let lines = BufReader::new(File::open(file).ok()?).split(b'\n');
    let mut records = lines
        .map_while(Result::ok)
        .take(HEAD_RECORDS)
        .filter_map(|bytes| Record::read(&Line { offset: 0, bytes }).ok());
    let Record::Header(header) = records.next()? else {
        return None;
    };
    let first_message = records.find_map(|record| match record {
        Record::Message(message) => message.typed_text(),
        _ => None,
    });
    Some((header, first_message))
}
