//! Replaces the tags that `index.html` has for Trunk with links to the bundle.

use anyhow::{Result, ensure};

/// The addresses of the bundle's files.
pub struct Links<'a> {
    pub id: &'a str,
    pub style: &'a str,
    pub script: &'a str,
    pub loader: &'a str,
    pub wasm: &'a str,
}

/// Every address is relative to the `<base>`, so the app works under any path.
pub fn link(
    page: &str,
    Links {
        id,
        style,
        script,
        loader,
        wasm,
    }: &Links,
) -> Result<String> {
    ensure!(page.contains("</head>"), "index.html has no </head>");
    // Preloading fetches the wasm beside the script that asks for it, which saves a round trip. It comes first, so
    // that the largest file gets the connection that is already open.
    let head = format!(
        r#"<meta name="beckon-build" content="{id}">
<link rel="preload" href="{wasm}" as="fetch" type="application/wasm" crossorigin>
<link rel="modulepreload" href="{loader}">
<link rel="stylesheet" href="{style}">
<script type="module" src="{script}"></script>
</head>"#
    );
    let pieces = page.split_inclusive('>').map(|piece| {
        let (text, tag) = piece.split_at(piece.rfind('<').unwrap_or(piece.len()));
        match tag {
            "</head>" => format!("{text}{head}"),
            _ if tag.contains("data-trunk-public-url") => format!(r#"{text}<base href="./">"#),
            _ if tag.starts_with("<link") && tag.contains("data-trunk") => {
                text.trim_end().to_owned()
            }
            _ => piece.to_owned(),
        }
    });
    Ok(pieces.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINKS: Links = Links {
        id: "1",
        style: "a.css",
        script: "a.js",
        loader: "b.js",
        wasm: "a.wasm",
    };

    #[test]
    fn trunk_tags_give_way_to_real_ones() {
        let page = "<head><base data-trunk-public-url />\n<link rel=icon>\n<link\n data-trunk rel=rust></head>x";
        let page = link(page, &LINKS).unwrap();
        assert!(
            page.starts_with(
                "<head><base href=\"./\">\n<link rel=icon><meta name=\"beckon-build\""
            ),
            "{page}"
        );
        assert!(page.ends_with("src=\"a.js\"></script>\n</head>x"), "{page}");
    }

    #[test]
    fn a_page_without_a_head_is_refused() {
        assert!(link("<p>", &LINKS).is_err());
    }
}
