//! Attachments on their way to an agent.
//!
//! An upload goes to a temporary file as it arrives, so a slow one costs no memory and holds up no
//! other. It gets its name only once it is whole.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, Result, bail, ensure};
use axum::body::Bytes;
use base64::{Engine, engine::general_purpose::STANDARD};
use beckon_common::files::{entries, modified};
use beckon_web::ws_types::Millis;
use futures_util::{TryStreamExt, stream::BoxStream};
use tempfile::NamedTempFile;

use crate::{
    failure::Failure,
    home::{FILE_PREFIX, UPLOADS},
    now,
};

const KEPT_FOR: Millis = 30 * 24 * 3_600_000;

/// The kinds that every vendor takes, by the bytes that they have at an offset.
const KINDS: [(&str, usize, &[u8]); 4] = [
    ("png", 0, b"\x89PNG"),
    ("jpg", 0, b"\xff\xd8\xff"),
    ("gif", 0, b"GIF8"),
    ("webp", 8, b"WEBP"),
];
/// Enough of a file's start to tell its kind.
const HEAD_BYTES: usize = 12;

/// How much of the end of a file's name is kept.
const NAME_CHARS: usize = 40;

const CANNOT_STORE: &str = "cannot store the attachment";

/// A file's bytes as they arrive.
pub type Chunks = BoxStream<'static, Result<Bytes, Failure>>;

/// Stores an image, or any file that has a name, in the data folder. Gives its id.
pub async fn upload(home: &Path, name: Option<String>, mut chunks: Chunks) -> Result<String> {
    let mut file = new_file(home)?;
    let mut head = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        head.extend(chunk.iter().take(HEAD_BYTES - head.len()));
        file.write_all(&chunk).context(CANNOT_STORE)?;
    }
    let unique = uuid::Uuid::new_v4();
    let id = match (image_extension(&head), name) {
        (Some(extension), _) => format!("{unique}.{extension}"),
        (None, Some(name)) => format!("{FILE_PREFIX}{}-{}", unique.simple(), plain_name(&name)),
        (None, None) => bail!("it is not a PNG, JPEG, GIF or WebP image"),
    };
    file.persist(home.join(UPLOADS).join(&id))
        .context(CANNOT_STORE)?;
    Ok(id)
}

/// Stores an upload of the home's under the same id. Its content is in base64.
pub fn store_upload(home: &Path, id: &str, content: &str) -> Result<()> {
    ensure!(
        !id.starts_with('.') && !id.is_empty() && id.chars().all(is_plain),
        "{id:?} is not the id of an attachment"
    );
    let mut file = new_file(home)?;
    file.write_all(&STANDARD.decode(content)?)
        .context(CANNOT_STORE)?;
    file.persist(home.join(UPLOADS).join(id))
        .context(CANNOT_STORE)?;
    Ok(())
}

/// A file among the uploads that has no name yet.
fn new_file(home: &Path) -> Result<NamedTempFile> {
    let folder = home.join(UPLOADS);
    fs::create_dir_all(&folder).context(CANNOT_STORE)?;
    remove_old(&folder);
    NamedTempFile::new_in(&folder).context(CANNOT_STORE)
}

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '.' | '-' | '_')
}

/// A name with nothing in it that a path, a shell or a composer would act on.
fn plain_name(name: &str) -> String {
    let plain = |c: char| match is_plain(c) {
        true => c,
        false => '_',
    };
    let surplus = name.chars().count().saturating_sub(NAME_CHARS);
    name.chars().skip(surplus).map(plain).collect()
}

/// The extension of the image that a file starts as, if it does.
pub fn image_extension(head: &[u8]) -> Option<&'static str> {
    let has = |at: usize, mark: &[u8]| head.get(at..).is_some_and(|rest| rest.starts_with(mark));
    let (extension, ..) = KINDS.iter().find(|(_, at, mark)| has(*at, mark))?;
    Some(extension)
}

fn remove_old(folder: &Path) {
    for file in entries(folder) {
        if modified(&file) + KEPT_FOR < now() {
            let _ = fs::remove_file(file);
        }
    }
}
