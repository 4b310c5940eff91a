//! Finding things in an agent's own folders.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use beckon_web::{
    state::text::excerpt,
    ws_types::{Conversation, Millis, SlashCommand},
};
use parking_lot::Mutex;
use serde_json::Value;

use crate::Env;

/// How much of a conversation is read for its folder and title.
const HEAD_BYTES: u64 = 512 << 10;

/// The folder named by `variable`, else `name` in the home folder.
pub fn config_dir(env: &Env, variable: &str, name: &str) -> PathBuf {
    let home = || Path::new(env.get("HOME").map_or("/", String::as_str)).join(name);
    env.get(variable)
        .filter(|dir| !dir.is_empty())
        .map_or_else(home, PathBuf::from)
}

/// Writes a file that only the user can read.
pub fn write_private(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    use std::{io::Write, os::unix::fs::OpenOptionsExt};
    let mut options = File::options();
    options.create(true).write(true).truncate(true).mode(0o600);
    options.open(path)?.write_all(contents)
}

pub fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// The files with this extension that are exactly `depth` folders below.
pub fn below(folder: &Path, depth: usize, extension: &str) -> Vec<PathBuf> {
    match depth {
        0 => entries(folder)
            .filter(|path| path.extension().is_some_and(|it| it == extension))
            .collect(),
        _ => entries(folder)
            .flat_map(|inner| below(&inner, depth - 1, extension))
            .collect(),
    }
}

pub fn modified(path: &Path) -> Millis {
    let since = fs::metadata(path)
        .and_then(|file| file.modified())
        .ok()
        .and_then(|at| at.duration_since(UNIX_EPOCH).ok());
    since.map_or(0, |since| since.as_millis() as Millis)
}

pub fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |file| file.len())
}

pub fn read_json(path: impl AsRef<Path>) -> Value {
    fs::read(path)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default()
}

/// The first records of a JSONL file.
pub fn head(path: &Path) -> impl Iterator<Item = Value> + use<> {
    let lines = File::open(path)
        .into_iter()
        .flat_map(|file| BufReader::new(file.take(HEAD_BYTES)).split(b'\n'));
    lines
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_slice(&line).ok())
}

pub fn stem(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// A file's conversation. Its start never changes, so a file is read only until `describe` has found one in it.
pub fn described(
    file: &Path,
    describe: impl FnOnce() -> Option<Conversation>,
) -> Option<Conversation> {
    static KNOWN: Mutex<BTreeMap<OsString, Conversation>> = Mutex::new(BTreeMap::new());
    let known = KNOWN.lock().get(file.as_os_str()).cloned();
    let found = known.or_else(|| {
        describe().inspect(|found| drop(KNOWN.lock().insert(file.into(), found.clone())))
    })?;
    Some(Conversation {
        updated_at: modified(file),
        ..found
    })
}

pub fn conversation(agent: &str, id: &str, cwd: &str, first_message: &str) -> Conversation {
    let (title, updated_at) = (excerpt(first_message, 100), 0);
    Conversation {
        agent: agent.into(),
        conversation_id: id.into(),
        cwd: cwd.into(),
        title,
        updated_at,
    }
}

/// The built-in commands, then one for each file with this extension in the folders.
pub fn commands(
    built_in: &[(&str, &str)],
    folders: &[PathBuf],
    extension: &str,
) -> Vec<SlashCommand> {
    let built_in = built_in.iter().map(|&(name, about)| SlashCommand {
        name: name.into(),
        description: about.into(),
    });
    let files = folders
        .iter()
        .flat_map(|folder| below(folder, 0, extension));
    built_in
        .chain(files.map(|file| SlashCommand {
            name: stem(&file),
            description: "Your own command".into(),
        }))
        .collect()
}
