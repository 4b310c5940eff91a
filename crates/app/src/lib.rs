//! The web app as files to serve.
//!
//! The build script bundles the app and embeds it. With `BECKON_APP_DIST` set at build time it builds nothing: a
//! release binary embeds that folder, and a debug binary reads it at run time.

use std::{borrow::Cow, path::Path};

use beckon_server::web_app::{Asset, WebApp};

enum Source {
    #[allow(dead_code, reason = "each build uses one source")]
    Embedded(&'static [(&'static str, &'static [u8])]),
    #[allow(dead_code, reason = "each build uses one source")]
    Folder(&'static str),
}

static SOURCE: Source = include!(concat!(env!("OUT_DIR"), "/source.rs"));

/// The build's id is empty when there is no app.
pub fn web_app() -> WebApp {
    WebApp {
        get: |path| SOURCE.get(path),
        build: SOURCE.text("build-id").unwrap_or_default(),
    }
}

impl Source {
    /// Only paths in the manifest are read, so a request cannot name any other file.
    fn get(&self, path: &str) -> Option<Asset> {
        let manifest = self.text("manifest.tsv")?;
        let fields = manifest
            .lines()
            .map(|line| line.split('\t').collect::<Vec<_>>())
            .find(|row| row[0] == path)?;
        let [_, hash, mime] = fields[..] else {
            return None;
        };
        Some(Asset {
            identity: self.read(path)?,
            gzip: self.read(&format!("{path}.gz")),
            brotli: self.read(&format!("{path}.br")),
            mime: mime.to_owned(),
            hash: hash.to_owned(),
            immutable: path.contains(hash),
        })
    }

    fn text(&self, path: &str) -> Option<String> {
        String::from_utf8(self.read(path)?.into_owned()).ok()
    }

    fn read(&self, path: &str) -> Option<Cow<'static, [u8]>> {
        match self {
            Self::Embedded(files) => files
                .iter()
                .find(|(name, _)| *name == path)
                .map(|(_, bytes)| (*bytes).into()),
            Self::Folder(folder) => std::fs::read(Path::new(folder).join(path))
                .ok()
                .map(Cow::Owned),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUNDLE: Source = Source::Embedded(&[
        (
            "manifest.tsv",
            b"index.html\taa11\ttext/html\nassets/app-bb22.js\tbb22\ttext/javascript\n",
        ),
        ("index.html", b"page"),
        ("index.html.br", b"small"),
        ("assets/app-bb22.js", b"code"),
    ]);

    #[test]
    fn a_file_comes_with_the_encodings_that_exist() {
        let page = BUNDLE.get("index.html").unwrap();
        assert_eq!(
            (&*page.identity, page.brotli.as_deref(), page.gzip),
            (&b"page"[..], Some(&b"small"[..]), None)
        );
    }

    #[test]
    fn only_hashed_names_are_immutable() {
        assert!(BUNDLE.get("assets/app-bb22.js").unwrap().immutable);
        assert!(!BUNDLE.get("index.html").unwrap().immutable);
    }

    #[test]
    fn files_outside_the_manifest_are_not_served() {
        for path in ["manifest.tsv", "index.html.br", "../Cargo.toml", ""] {
            assert!(BUNDLE.get(path).is_none(), "{path}");
        }
    }
}
