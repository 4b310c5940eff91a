//! Turns the compiled web app and its sources into the files that the server embeds.

mod page;

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

const WORKER: &str = "sw.js";
/// Both the page and the worker sign requests.
const SIGNER: &str = include_str!("sign.js");

/// Contents by path under the app's root.
pub type Files = BTreeMap<String, Vec<u8>>;

/// The script that starts the app, by its name in the program's folder.
pub const MAIN_SCRIPT: &str = "main.js";
/// The script that loads the later parts.
pub const LOADER_SCRIPT: &str = "parts.js";
/// The first part: all that is needed to show a prompt.
const MAIN_WASM: &str = "main.wasm";

/// The sheets in this folder are for the later parts, and load once the first has started.
const LATER_SHEETS: &str = "later/";
const LATER_STYLE: &str = "later.css";

/// How the program's folder begins. The rest of its name is a hash of all that is in it, as its files name each other.
const PROGRAM_PREFIX: &str = "app-";

/// What the splitter and wasm-bindgen make.
pub struct Program {
    pub glue: String,
    pub wasm: Vec<u8>,
    pub loader: String,
    /// The later parts, by the names that the loader knows.
    pub parts: Files,
}

impl Program {
    fn into_files(self) -> Files {
        // The glue starts itself, since the content security policy allows no inline script.
        let start = format!(
            "__wbg_init({{ module_or_path: new URL('{MAIN_WASM}', import.meta.url) }}).then(() => addStyle('{LATER_STYLE}'));"
        );
        // The minifier drops line ends, and the glue has no semicolon after its imports or at its end.
        let loader_import = format!("from \"./{LOADER_SCRIPT}\"");
        let glue = self
            .glue
            .replace(&loader_import, &format!("{loader_import};"));
        let script = [include_str!("start.js"), SIGNER, &glue, &start].join("\n;");
        let script = minifier::js::minify(&script).to_string();
        let loader = minifier::js::minify(&self.loader).to_string();
        let mut files = self.parts;
        files.insert(MAIN_SCRIPT.into(), script.into_bytes());
        files.insert(LOADER_SCRIPT.into(), loader.into_bytes());
        files.insert(MAIN_WASM.into(), self.wasm);
        files
    }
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
    /// The files that a browser with an empty cache fetches before it can show a prompt.
    pub first_load: Vec<String>,
}

impl Bundle {
    pub fn new(sources: Sources, program: Program) -> Result<Self> {
        let mut files = sources.public;
        let sheets = sources.styles.into_iter();
        let (later, first) = sheets.partition(|(name, _)| name.starts_with(LATER_SHEETS));
        let css = join_sheets(first)?;
        let style = format!("style-{}.css", hash(css.as_bytes()));
        files.insert(style.clone(), css.into_bytes());

        let mut program = program.into_files();
        program.insert(LATER_STYLE.into(), join_sheets(later)?.into_bytes());
        let folder = format!("{PROGRAM_PREFIX}{}", hash(manifest(&program).as_bytes()));
        let in_folder = |name: &str| format!("{folder}/{name}");
        for (name, bytes) in program {
            files.insert(in_folder(&name), bytes);
        }
        let script = in_folder(MAIN_SCRIPT);
        let loader = in_folder(LOADER_SCRIPT);
        let wasm = in_folder(MAIN_WASM);

        let id = hash(format!("{}{}", sources.page, manifest(&files)).as_bytes());
        let page = page::link(
            &sources.page,
            &page::Links {
                id: &id,
                style: &style,
                script: &script,
                loader: &loader,
                wasm: &wasm,
            },
        )?;
        files.insert("index.html".into(), page.into_bytes());
        if let Some(worker) = files.remove(WORKER) {
            let assets = format!("{:?}", files.keys().collect::<Vec<_>>());
            let worker = String::from_utf8(worker)?
                .replace("__BUILD_ID__", &id)
                .replace(r#"["__ASSETS__"]"#, &assets);
            files.insert(WORKER.into(), [SIGNER, &worker].concat().into_bytes());
        }
        let mut first_load = vec![style, script, loader, wasm];
        first_load.extend(["index.html", "icon.svg", "manifest.webmanifest"].map(String::from));
        Ok(Self {
            id,
            files,
            first_load,
        })
    }

    /// A line for each file: its path, hash and media type, between tabs.
    pub fn manifest(&self) -> String {
        manifest(&self.files)
    }
}

/// The style sheets as one, in the order of their names.
fn join_sheets(styles: Files) -> Result<String> {
    let sheets = styles
        .into_iter()
        .filter(|(name, _)| name.ends_with(".css"));
    let css = String::from_utf8(sheets.flat_map(|(_, bytes)| bytes).collect())?;
    let minified = minifier::css::minify(&css).map_err(anyhow::Error::msg)?;
    Ok(minified.to_string())
}

fn manifest(files: &Files) -> String {
    let line = |(path, bytes): (&String, &Vec<u8>)| {
        // A file whose path holds its hash is served as one that never changes.
        let in_program = path
            .strip_prefix(PROGRAM_PREFIX)
            .and_then(|rest| rest.split_once('/'));
        let hash = in_program.map_or_else(|| hash(bytes), |(hash, _)| hash.to_owned());
        format!("{path}\t{hash}\t{}\n", mime(path))
    };
    files.iter().map(line).collect()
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
        bundle_with(colour, "chat")
    }

    fn bundle_with(colour: &str, chat: &str) -> Bundle {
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
                ("later/0.css", "i { top: 1px }"),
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
                loader: "loader".into(),
                parts: files(&[("chat.wasm", chat)]),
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
            find(&bundle("red"), "style-", ".css").1,
            "a{color:red}b{top:0}"
        );
        assert_eq!(find(&bundle("red"), "app-", LATER_STYLE).1, "i{top:1px}");
    }

    #[test]
    fn a_change_renames_only_its_own_file_and_changes_the_id() {
        let red = bundle("red");
        let blue = bundle("blue");
        assert_ne!(red.id, blue.id);
        assert_ne!(
            find(&red, "style-", ".css").0,
            find(&blue, "style-", ".css").0
        );
        assert_eq!(
            find(&red, "app-", ".wasm").0,
            find(&blue, "app-", ".wasm").0
        );
    }

    #[test]
    fn parts_of_two_builds_never_share_an_address() {
        let old = bundle_with("red", "old chat");
        let new = bundle_with("red", "new chat");
        for name in ["chat.wasm", MAIN_WASM, LOADER_SCRIPT] {
            assert_ne!(find(&old, "app-", name).0, find(&new, "app-", name).0);
        }
        assert!(
            !new.first_load
                .iter()
                .any(|name| name.ends_with("chat.wasm"))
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
