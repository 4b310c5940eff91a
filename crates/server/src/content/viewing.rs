//! A file as clients show it: highlighted lines a page at a time, or an image.

use std::{fs, path::Path};

use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use beckon_web::ws_types::{
    changes::Binary,
    content::{FileView, Line},
};

use super::{files::locate, highlight::Highlighted, uploads::image_extension};

/// How many lines of a file or a diff come at once.
pub const PAGE_LINES: usize = 400;

const MAX_FILE_BYTES: u64 = 10_000_000;
const MAX_IMAGE_BYTES: usize = 4_000_000;
/// As git does, only this much of a file's start is searched for a NUL.
const SNIFFED_BYTES: usize = 8_000;

/// Whether a file is not text.
pub fn is_binary(content: &[u8]) -> bool {
    content[..content.len().min(SNIFFED_BYTES)].contains(&0)
}

/// What can be shown of a file that is not text.
pub fn describe_binary(content: &[u8]) -> Binary {
    let kind = image_extension(content).filter(|_| content.len() <= MAX_IMAGE_BYTES);
    let url = |kind| {
        format!(
            "data:image/{kind};base64,{}",
            BASE64_STANDARD.encode(content)
        )
    };
    Binary {
        bytes: content.len() as u64,
        image: kind.map(|kind| url(if kind == "jpg" { "jpeg" } else { kind })),
    }
}

/// One page of a file below `root`.
pub fn view(root: &Path, path: &str, skip: usize) -> Result<FileView> {
    let file = locate(root, path)?;
    let about = fs::metadata(&file)?;
    ensure!(about.is_file(), "{path} is not a file");
    ensure!(about.len() <= MAX_FILE_BYTES, "{path} is larger than 10 MB");
    let content = fs::read(&file)?;
    let mut view = FileView {
        path: file.strip_prefix(root)?.display().to_string(),
        ..FileView::default()
    };
    if is_binary(&content) {
        view.binary = Some(describe_binary(&content));
        return Ok(view);
    }
    let text = String::from_utf8_lossy(&content);
    let count = text.lines().count();
    let end = count.min(skip.saturating_add(PAGE_LINES));
    let mut highlighted = Highlighted::new(path, &text);
    for index in skip..end {
        view.lines.push(Line {
            old: Some(index + 1),
            new: Some(index + 1),
            pieces: highlighted.pieces(index, &[]),
            gap: 0,
        });
    }
    view.more = count - end;
    Ok(view)
}
