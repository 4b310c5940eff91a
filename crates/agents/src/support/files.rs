//! Finding things in an agent's own folders.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

use beckon_web::{
    state::text::excerpt,
    ws_types::{Conversation, SlashCommand},
};
use parking_lot::Mutex;

pub use beckon_common::files::{below, entries, modified, size, stem, write_private};

use crate::Env;

/// The folder named by `variable`, else `name` in the home folder.
pub fn config_dir(env: &Env, variable: &str, name: &str) -> PathBuf {
    let home = || Path::new(env.get("HOME").map_or("/", String::as_str)).join(name);
    env.get(variable)
        .filter(|dir| !dir.is_empty())
        .map_or_else(home, PathBuf::from)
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
    let title = excerpt(first_message, 100);
    let updated_at = 0;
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
