//! Turns the compiled web app and its sources into the files that the server embeds.

mod page;

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

const WORKER: &str = "sw.js";

/// Contents by path under the app's root.
pub type Files = BTreeMap<String, Vec<u8>>;

/// What wasm-bindgen makes.
pub struct Program {
    pub glue: String,
    pub wasm: Vec<u8>,
}

/// The sources that are not Rust.
pub struct Sources {
    pub page: String,
    pub styles: Files,
    pub public: Files,
}

impl Sources {
    pub fn read(root: &Path) -> Result<Self> {
        Ok(Self {
            page: fs::read_to_string(root.join("index.html")).context("cannot read index.html")?,
            styles: read_folder(&root.join("style"))?,
            public: read_folder(&root.join("public"))?,
        })
    }
}

fn read_folder(folder: &Path) -> Result<Files> {
    let mut files = Files::new();
    if !folder.exists() {
        return Ok(files);
    }
    let visible =
        |entry: &walkdir::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    for entry in WalkDir::new(folder).into_iter().filter_entry(visible) {
        let path = entry?.into_path();
        if path.is_file() {
            files.insert(
                path.strip_prefix(folder)?.display().to_string(),
                fs::read(&path)?,
            );
        }
    }
    Ok(files)
}

/// Everything that is served.
pub struct Bundle {
    pub id: String,
    pub files: Files,
}

impl Bundle {
    pub fn new(sources: Sources, program: Program) -> Result<Self> {
        let mut files = sources.public;
        let mut add = |extension: &str, bytes: Vec<u8>| {
            let name = format!("app-{}.{extension}", hash(&bytes));
            files.insert(name.clone(), bytes);
            name
        };
        let sheets = sources
            .styles
            .into_iter()
            .filter(|(name, _)| name.ends_with(".css"));
        let css = String::from_utf8(sheets.flat_map(|(_, bytes)| bytes).collect())?;
        let style = add(
            "css",
            minifier::css::minify(&css)
                .map_err(anyhow::Error::msg)?
                .to_string()
                .into_bytes(),
        );
        let wasm = add("wasm", program.wasm);
        // The glue starts itself, since the content security policy allows no inline script.
        let start =
            format!("__wbg_init({{ module_or_path: new URL('{wasm}', import.meta.url) }});");
        // The minifier drops line ends, and a debug build's glue has no last semicolon.
        let script = [include_str!("start.js"), &program.glue, &start].join("\n;");
        let script = add("js", minifier::js::minify(&script).to_string().into_bytes());

        let id = hash(format!("{}{}", sources.page, manifest(&files)).as_bytes());
        let page = page::link(
            &sources.page,
            &page::Links {
                id: &id,
                style: &style,
                script: &script,
                wasm: &wasm,
            },
        )?;
        files.insert("index.html".into(), page.into_bytes());
        if let Some(worker) = files.remove(WORKER) {
            let assets = format!("{:?}", files.keys().collect::<Vec<_>>());
            let worker = String::from_utf8(worker)?
                .replace("__BUILD_ID__", &id)
                .replace(r#"["__ASSETS__"]"#, &assets);
            files.insert(WORKER.into(), worker.into_bytes());
        }
        Ok(Self { id, files })
    }

    /// A line for each file: its path, hash and media type, between tabs.
    pub fn manifest(&self) -> String {
        manifest(&self.files)
    }
}

fn manifest(files: &Files) -> String {
    files
        .iter()
        .map(|(path, bytes)| format!("{path}\t{}\t{}\n", hash(bytes), mime(path)))
        .collect()
}

fn hash(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}

fn mime(path: &str) -> String {
    let kind = mime_guess::from_path(path).first_or_octet_stream();
    if kind.type_() == "text" {
        format!("{kind}; charset=utf-8")
    } else {
        kind.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bundle(colour: &str) -> Bundle {
        let files = |list: &[(&str, &str)]| {
            list.iter()
                .map(|&(name, text)| (name.into(), text.into()))
                .collect()
        };
        let sources = Sources {
            page: r#"<head><link data-trunk rel="rust"></head>"#.into(),
            styles: files(&[
                ("2.css", "b { top: 0 }"),
                ("1.css", &format!("a {{ color: {colour} }}")),
                ("x.txt", "x"),
            ]),
            public: files(&[
                ("sw.js", r#"cache("__BUILD_ID__", ["__ASSETS__"])"#),
                ("icon.svg", "<svg/>"),
            ]),
        };
        Bundle::new(
            sources,
            Program {
                glue: "glue".into(),
                wasm: b"\0asm".into(),
            },
        )
        .unwrap()
    }

    fn find<'a>(bundle: &'a Bundle, prefix: &str, suffix: &str) -> (&'a str, &'a str) {
        let (name, bytes) = bundle
            .files
            .iter()
            .find(|(n, _)| n.starts_with(prefix) && n.ends_with(suffix))
            .unwrap();
        (name, str::from_utf8(bytes).unwrap())
    }

    #[test]
    fn sheets_are_joined_in_name_order() {
        assert_eq!(
            find(&bundle("red"), "app-", ".css").1,
            "a{color:red}b{top:0}"
        );
    }

    #[test]
    fn a_change_renames_only_its_own_file_and_changes_the_id() {
        let (red, blue) = (bundle("red"), bundle("blue"));
        assert_ne!(red.id, blue.id);
        assert_ne!(find(&red, "app-", ".css").0, find(&blue, "app-", ".css").0);
        assert_eq!(
            find(&red, "app-", ".wasm").0,
            find(&blue, "app-", ".wasm").0
        );
    }

    #[test]
    fn the_worker_learns_the_id_and_every_other_file() {
        let bundle = bundle("red");
        let (_, worker) = find(&bundle, WORKER, "");
        assert!(worker.contains(&bundle.id));
        for name in bundle.files.keys() {
            assert_eq!(worker.contains(name.as_str()), name != WORKER, "{name}");
        }
    }
}
