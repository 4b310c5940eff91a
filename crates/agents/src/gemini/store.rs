//! Where Gemini CLI keeps its chats, and which file is a session's.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use beckon_web::ws_types::{Conversation, Millis};
use parking_lot::Mutex;

use super::chat::typed_text;
use crate::{
    ConversationRef, Env,
    support::{Json, LinesBack, files},
};

/// The files that this server's sessions are following.
static CLAIMED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

pub struct Claim(PathBuf);

impl Claim {
    pub fn new(file: &Path) -> Self {
        CLAIMED.lock().insert(file.to_owned());
        Self(file.to_owned())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED.lock().remove(&self.0);
    }
}

pub fn root(env: &Env) -> PathBuf {
    files::config_dir(env, "GEMINI_CLI_HOME", "").join(".gemini")
}

/// The folder of a project's chats and plans, once the CLI has named it.
pub fn project(env: &Env, cwd: &Path) -> Option<PathBuf> {
    let projects = files::read_json(root(env).join("projects.json"));
    Some(
        root(env)
            .join("tmp")
            .join(projects["projects"][cwd.to_str()?].as_str()?),
    )
}

fn chats(project: &Path) -> Vec<PathBuf> {
    files::below(&project.join("chats"), 0, "jsonl")
}

fn reference(file: PathBuf) -> Option<ConversationRef> {
    let header = files::head(&file)
        .next()
        .filter(|header| header["kind"] != "subagent")?;
    Some(ConversationRef {
        id: header["sessionId"].as_str()?.into(),
        file: Some(file),
    })
}

/// The file with this id. Resuming may leave an empty twin, so it is the largest.
pub fn by_id(project: &Path, id: &str) -> Option<ConversationRef> {
    let ending = format!("-{}", id.get(..8)?);
    let named = chats(project)
        .into_iter()
        .filter(|file| files::stem(file).ends_with(&ending));
    reference(named.max_by_key(|file| files::size(file))?)
}

/// A chat that no session follows, whose newest message was typed after `since` and fits. Gives that message's offset.
///
/// `/clear` and `/resume` move a session to another file, and nothing but its messages says which.
pub fn by_message(
    project: &Path,
    since: Millis,
    fits: impl Fn(&str) -> bool,
) -> Option<(ConversationRef, u64)> {
    let mut recent = chats(project)
        .into_iter()
        .filter(|file| !CLAIMED.lock().contains(file) && files::modified(file) >= since);
    recent.find_map(|file| {
        let (text, at, offset) = LinesBack::open(&file, None)
            .ok()?
            .take(200)
            .find_map(|line| {
                let record = line.json()?;
                Some((
                    typed_text(&record)?,
                    record["timestamp"].time()?,
                    line.offset,
                ))
            })?;
        (at >= since && fits(&text)).then_some((reference(file)?, offset))
    })
}

pub fn conversations(env: &Env) -> Vec<Conversation> {
    let projects = files::read_json(root(env).join("projects.json"));
    let describe = |cwd: &str, file: PathBuf| {
        let first = files::head(&file).find_map(|record| typed_text(&record))?;
        Some(files::conversation(
            "gemini",
            &reference(file.clone())?.id,
            cwd,
            &first,
        ))
    };
    let projects = projects["projects"].as_object().into_iter().flatten();
    let chats_of = |(cwd, name): (&String, &serde_json::Value)| -> Vec<_> {
        chats(&root(env).join("tmp").join(name.text()))
            .into_iter()
            .filter_map(|file| files::described(&file, || describe(cwd, file.clone())))
            .collect()
    };
    projects.flat_map(chats_of).collect()
}
