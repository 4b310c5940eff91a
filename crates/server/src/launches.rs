//! How each conversation was started, kept so that a resume starts it the same way.
//!
//! A [`Launch`] holds a whole environment, keys included, so it stays out of the database and the
//! log. It is saved when a session starts, to a file that only the user can read. The file outlives
//! the agent and the session's run folder, and is removed once the agent no longer has any of the
//! session's conversations.

mod upkeep;

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap, HashSet},
    fs::{self, DirBuilder, File},
    io::{ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, anyhow, ensure};
use beckon_agents::{Env, Launch};
use beckon_web::ws_types::{Conversation, SessionId};

pub(crate) use upkeep::{import_running, start};

const FOLDER: &str = "launches";
/// The extension of the file that holds a session's launch.
const LAUNCH: &str = "json";
/// The extension of the file that lists a session's conversations, one id to a line.
const CONVERSATIONS: &str = "ids";

/// The variables that say where an agent keeps its conversations.
const LOCATION_VARIABLES: [&str; 4] =
    ["HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"];

/// The launches of one data folder. Every method blocks on files.
#[derive(Clone, Debug)]
pub struct Launches {
    folder: PathBuf,
}

impl Launches {
    /// Touches nothing until a launch is saved.
    pub fn new(home: &Path) -> Self {
        Self {
            folder: home.join(FOLDER),
        }
    }

    /// Keeps a launch under its session's id, in place of any earlier one.
    pub fn save(&self, launch: &Launch) -> Result<()> {
        let path = self.path(&launch.session_id, LAUNCH)?;
        let write = || -> Result<()> {
            self.create_folder()?;
            // A temporary file is made with mode 0600.
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(launch)?)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        match &launch.resume {
            Some(conversation) => self.add_conversation(&launch.session_id, conversation),
            None => Ok(()),
        }
    }

    /// A session's launch, or `None` if none was kept. Its `program`, `beckon` and `proxy` may be
    /// out of date.
    pub fn load(&self, session: &SessionId) -> Result<Option<Launch>> {
        let path = self.path(session, LAUNCH)?;
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        // The parser's own message could quote a secret.
        let launch =
            serde_json::from_slice(&bytes).map_err(|_| anyhow!("{} is damaged", path.display()))?;
        Ok(Some(launch))
    }

    /// Forgets a session's launch, if there is one.
    pub fn remove(&self, session: &SessionId) -> Result<()> {
        for extension in [LAUNCH, CONVERSATIONS] {
            let path = self.path(session, extension)?;
            match fs::remove_file(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.with_context(|| format!("cannot remove {}", path.display()))?,
            }
        }
        Ok(())
    }

    /// Notes that a session runs this conversation. One session can run several in turn.
    pub fn add_conversation(&self, session: &SessionId, conversation: &str) -> Result<()> {
        let is_known = self.conversations_of(session).contains(conversation);
        if is_known || !self.path(session, LAUNCH)?.exists() {
            return Ok(());
        }
        let path = self.path(session, CONVERSATIONS)?;
        let mut options = File::options();
        options.create(true).append(true).mode(0o600);
        options
            .open(&path)
            .and_then(|mut file| file.write_all(format!("{conversation}\n").as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// The newest launch that ran this conversation.
    pub fn find(&self, agent: &str, conversation: &str) -> Option<Launch> {
        self.sessions()
            .into_iter()
            .filter(|(session, _)| self.conversations_of(session).contains(conversation))
            .filter_map(|(session, _)| self.load(&session).ok()?)
            .find(|launch| launch.agent == agent)
    }

    /// The environment to resume a conversation in: the one that it was started with. One that
    /// Beckon never ran gets `usual`, pointed at the folder that holds the conversation.
    pub fn env_to_resume(&self, agent: &str, conversation: &str, usual: Env) -> Env {
        if let Some(launch) = self.find(agent, conversation) {
            return launch.env;
        }
        let Ok(adapter) = beckon_agents::find(agent) else {
            return usual;
        };
        let mut locations = self.locations(agent, &usual);
        if locations.len() > 1 {
            locations.retain(|env| {
                let listed = adapter.conversations(env);
                listed.iter().any(|it| it.conversation_id == conversation)
            });
        }
        locations.into_iter().next().unwrap_or(usual)
    }

    /// Every agent's past conversations: those that `usual` leads to, and those in any other folder
    /// that a session was started with.
    pub fn list_conversations(&self, usual: &Env) -> Vec<Conversation> {
        let mut all = Vec::new();
        for agent in beckon_agents::built_in() {
            let mut seen = HashSet::new();
            for env in self.locations(&agent.about().name, usual) {
                let listed = agent.conversations(&env).into_iter();
                all.extend(listed.filter(|it| seen.insert(it.conversation_id.clone())));
            }
        }
        all
    }

    /// Removes the launches that `may_go` accepts, given when each was saved, unless the agent still
    /// has one of their conversations.
    pub fn prune(&self, may_go: impl Fn(&SessionId, SystemTime) -> bool) -> Result<()> {
        let mut listings = HashMap::new();
        for (session, saved_at) in self.sessions() {
            if !may_go(&session, saved_at) {
                continue;
            }
            let Ok(Some(launch)) = self.load(&session) else {
                continue;
            };
            let Ok(agent) = launch.agent() else {
                continue;
            };
            let listed = listings
                .entry((launch.agent, location(&launch.env)))
                .or_insert_with(|| agent.conversations(&launch.env));
            let own = self.conversations_of(&session);
            if !listed.iter().any(|it| own.contains(&it.conversation_id)) {
                self.remove(&session)?;
            }
        }
        Ok(())
    }

    /// `usual`, and then `usual` pointed at each other place where the agent was told to keep its
    /// files.
    fn locations(&self, agent: &str, usual: &Env) -> Vec<Env> {
        let mut seen = BTreeSet::from([location(usual)]);
        let mut all = vec![usual.clone()];
        for (session, _) in self.sessions() {
            let Ok(Some(launch)) = self.load(&session) else {
                continue;
            };
            if launch.agent == agent && seen.insert(location(&launch.env)) {
                let mut env = usual.clone();
                env.retain(|name, _| !LOCATION_VARIABLES.contains(&name.as_str()));
                env.extend(location(&launch.env));
                all.push(env);
            }
        }
        all
    }

    /// The sessions that have a launch, with when it was saved, newest first.
    fn sessions(&self) -> Vec<(SessionId, SystemTime)> {
        let describe = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let id = name.strip_suffix(LAUNCH)?.strip_suffix('.')?;
            let saved_at = entry.metadata().ok()?.modified().ok()?;
            Some((id.into(), saved_at))
        };
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut all: Vec<_> = entries.filter_map(describe).collect();
        all.sort_by_key(|(_, saved_at)| Reverse(*saved_at));
        all
    }

    fn conversations_of(&self, session: &SessionId) -> HashSet<String> {
        let path = self.path(session, CONVERSATIONS).unwrap_or_default();
        let ids = fs::read_to_string(path).unwrap_or_default();
        ids.lines().map(str::to_owned).collect()
    }

    fn path(&self, session: &SessionId, extension: &str) -> Result<PathBuf> {
        let id = session.as_str();
        let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        ensure!(is_plain, "unknown session {id:?}");
        Ok(self.folder.join(format!("{id}.{extension}")))
    }

    fn create_folder(&self) -> std::io::Result<()> {
        match DirBuilder::new().mode(0o700).create(&self.folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            created => created,
        }
    }
}

/// The part of an environment that says where conversations are kept.
fn location(env: &Env) -> Env {
    let mut location = env.clone();
    location.retain(|name, _| LOCATION_VARIABLES.contains(&name.as_str()));
    location
}

#[cfg(test)]
mod tests;
