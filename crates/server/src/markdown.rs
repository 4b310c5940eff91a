//! Markdown from an agent, as blocks that are safe to put in a page.
//!
//! The result loads nothing and runs nothing: the source's HTML is text, images are links, and only web and mail
//! addresses are links at all. A `path:line` in a reply is marked, for the client to open.

use beckon_web::{
    state::{
        place::FilePlace,
        text::{is_disruptive, spell},
    },
    ws_types::{Block, Item, ItemBody, PromptContent, PromptType},
};
use linkify::{LinkFinder, LinkKind};
use pulldown_cmark::{
    CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream, html,
};
use pulldown_cmark_escape::{escape_href, escape_html};
use url::Url;

/// Elements nested deeper are flattened to their text.
const MAX_DEPTH: usize = 32;

/// A row with its blocks, if it is a reply.
pub fn rendered(mut item: Item) -> Item {
    if let ItemBody::Assistant { text, .. } = &item.body {
        item.blocks = render_markdown(text);
    }
    item
}

/// One block for each top-level element, so that a streaming reply changes only its last blocks.
pub fn render_markdown(text: &str) -> Vec<Block> {
    render(text, Places::Marked)
}

/// A plan's markdown, in which there is no file to open. Other prompts have none.
pub fn render_plan(content: &PromptContent) -> Vec<Block> {
    match content.prompt_type {
        PromptType::Plan => render(&content.description, Places::Plain),
        _ => Vec::new(),
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Places {
    Marked,
    #[default]
    Plain,
}

fn render(text: &str, places: Places) -> Vec<Block> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut blocks = Vec::new();
    let mut events = Vec::new();
    let mut depth = 0;
    for event in TextMergeStream::new(Parser::new_ext(text, options)) {
        let ends = matches!(event, Event::End(_));
        let starts = matches!(event, Event::Start(_));
        depth += usize::from(starts);
        if depth <= MAX_DEPTH || !(starts || ends) {
            events.push(event);
        }
        depth -= usize::from(ends);
        if depth == 0 {
            blocks.push(block(std::mem::take(&mut events), places));
        }
    }
    blocks
}

fn block(events: Vec<Event>, places: Places) -> Block {
    if let [Event::Start(Tag::CodeBlock(kind)), inside @ .., _] = &events[..] {
        let language = match kind {
            CodeBlockKind::Fenced(info) => info.split([' ', ',', '\t']).next().unwrap_or_default(),
            CodeBlockKind::Indented => "",
        };
        let code = if let [Event::Text(code)] = inside {
            code.strip_suffix('\n').unwrap_or(code)
        } else {
            ""
        };
        return Block::Code {
            language: language.to_owned(),
            code: code.to_owned(),
        };
    }
    let mut safe = Sanitiser {
        places,
        ..Sanitiser::default()
    };
    events.into_iter().for_each(|event| safe.push(event));
    let mut html = String::new();
    html::push_html(&mut html, safe.events.into_iter());
    // The content security policy forbids style attributes. Text cannot match these, since its `<` is escaped.
    let html = html
        .replace(r#"<th style="text-align: "#, r#"<th class="align-"#)
        .replace(r#"<td style="text-align: "#, r#"<td class="align-"#)
        .replace("<table>", r#"<table tabindex="0">"#)
        .replace("<pre>", r#"<pre tabindex="0">"#);
    Block::Html { html }
}

#[derive(Default)]
struct Sanitiser<'a> {
    events: Vec<Event<'a>>,
    /// For each link or image that is open, the tag that closes what it became.
    links: Vec<Option<&'static str>>,
    places: Places,
    in_code: bool,
}

impl<'a> Sanitiser<'a> {
    fn push(&mut self, event: Event<'a>) {
        match event {
            Event::Start(Tag::Link {
                link_type: LinkType::Email,
                dest_url,
                ..
            }) => {
                self.open_link(&format!("mailto:{dest_url}"));
            }
            Event::Start(Tag::Link { dest_url, .. }) => self.open_link(&dest_url),
            Event::Start(Tag::Image { dest_url, .. }) => {
                self.open_link(&dest_url);
                self.markup(r#"<span class="md-image">Image</span> "#);
            }
            Event::End(TagEnd::Link | TagEnd::Image) => self.close_link(),
            Event::Start(Tag::HtmlBlock) => self.markup(r#"<p class="md-raw">"#),
            Event::End(TagEnd::HtmlBlock) => self.markup("</p>"),
            Event::Html(text) | Event::InlineHtml(text) => self.text(&text),
            Event::Text(text) if self.in_code || !self.links.is_empty() => self.text(&text),
            Event::Text(text) => self.text_with_addresses(&text),
            Event::Code(code) => {
                self.open_place(&code);
                self.events.push(Event::Code(visible(&code).into()));
                self.close_link();
            }
            Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => {
                self.in_code = matches!(event, Event::Start(_));
                self.events.push(event);
            }
            // Agents break lines where they mean to, as their terminals show.
            Event::SoftBreak => self.events.push(Event::HardBreak),
            Event::TaskListMarker(true) => {
                self.markup(r#"<span class="md-task" role="img" aria-label="Done">☑</span> "#)
            }
            Event::TaskListMarker(false) => {
                self.markup(r#"<span class="md-task" role="img" aria-label="To do">☐</span> "#);
            }
            other => self.events.push(other),
        }
    }

    fn markup(&mut self, html: &'static str) {
        self.events.push(Event::InlineHtml(html.into()));
    }

    fn text(&mut self, text: &str) {
        self.events.push(Event::Text(visible(text).into()));
    }

    fn text_with_addresses(&mut self, text: &str) {
        for span in LinkFinder::new().kinds(&[LinkKind::Url]).spans(text) {
            if span.kind().is_none() {
                self.text_with_places(span.as_str());
                continue;
            }
            self.open_link(span.as_str());
            self.text(span.as_str());
            self.close_link();
        }
    }

    fn text_with_places(&mut self, text: &str) {
        let mut done = 0;
        for found in FilePlace::find_all(text) {
            self.text(&text[done..found.start]);
            done = found.end;
            self.open_place(&text[found.clone()]);
            self.text(&text[found]);
            self.close_link();
        }
        self.text(&text[done..]);
    }

    fn is_in_link(&self) -> bool {
        self.links.iter().any(Option::is_some)
    }

    fn open_link(&mut self, address: &str) {
        let url = Url::parse(address)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https" | "mailto"));
        let Some(url) = url.filter(|_| !self.is_in_link()) else {
            return self.open_place(address);
        };
        let mut href = String::new();
        escape_href(&mut href, url.as_str()).expect("writing to a string cannot fail");
        let anchor = format!(r#"<a href="{href}" target="_blank" rel="noopener noreferrer">"#);
        self.events.push(Event::InlineHtml(anchor.into()));
        self.links.push(Some("</a>"));
    }

    fn open_place(&mut self, text: &str) {
        let is_wanted = self.places == Places::Marked && !self.is_in_link();
        if !is_wanted || FilePlace::parse(text).is_none() {
            return self.links.push(None);
        }
        let mut place = String::new();
        escape_html(&mut place, text).expect("writing to a string cannot fail");
        let mark = format!(r#"<span role="link" tabindex="0" data-place="{place}">"#);
        self.events.push(Event::InlineHtml(mark.into()));
        self.links.push(Some("</span>"));
    }

    fn close_link(&mut self) {
        if let Some(tag) = self.links.pop().flatten() {
            self.markup(tag);
        }
    }
}

/// Spells out control characters, and those that reorder the text around them.
fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_disruptive(c) {
            shown.push_str(&spell(c));
        } else {
            shown.push(c);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn html(markdown: &str) -> String {
        let markup = |block| {
            if let Block::Html { html } = block {
                Some(html)
            } else {
                None
            }
        };
        render_markdown(markdown)
            .into_iter()
            .filter_map(markup)
            .collect()
    }

    #[test]
    fn each_top_level_element_is_a_block() {
        let blocks =
            render_markdown("# Title\n\n- a\n- b\n\n```rust,ignore\nlet a = 1 < 2;\n```\n\n---");
        assert_eq!(blocks.len(), 4);
        assert_eq!(
            blocks[2],
            Block::Code {
                language: "rust".into(),
                code: "let a = 1 < 2;".into()
            }
        );
    }

    #[test]
    fn a_fence_that_is_still_streaming_is_already_code() {
        assert_eq!(
            render_markdown("```sh\nls"),
            [Block::Code {
                language: "sh".into(),
                code: "ls".into()
            }]
        );
        assert_eq!(
            render_markdown("```"),
            [Block::Code {
                language: String::new(),
                code: String::new()
            }]
        );
    }

    #[test]
    fn html_stays_text() {
        assert!(
            html("<script>alert(1)</script>").contains("&lt;script&gt;alert(1)&lt;/script&gt;")
        );
        assert_eq!(
            html("a <img src=x onerror=b> c"),
            "<p>a &lt;img src=x onerror=b&gt; c</p>\n"
        );
    }

    #[test]
    fn only_web_and_mail_addresses_are_links() {
        for address in [
            "javascript:a()",
            "JaVa&#9;Script:a()",
            "data:text/html,a",
            "file:///a",
            "api/x",
            "//a.test",
        ] {
            assert_eq!(
                html(&format!("[here]({address})")),
                "<p>here</p>\n",
                "{address}"
            );
        }
        assert!(
            html("[a](https://a.test/?b=1&c)")
                .contains(r#"<a href="https://a.test/?b=1&amp;c" target="_blank""#)
        );
        assert!(html("<a@b.test>").contains(r#"href="mailto:a@b.test""#));
        assert!(html("See https://a.test/b_c.").contains(">https://a.test/b_c</a>."));
    }

    #[test]
    fn a_place_in_a_file_is_marked_in_text_code_and_links() {
        let mark = r#"<span role="link" tabindex="0" data-place="src/a.rs:12">"#;
        assert_eq!(
            html("(src/a.rs:12)."),
            format!("<p>({mark}src/a.rs:12</span>).</p>\n")
        );
        assert_eq!(
            html("`src/a.rs:12`"),
            format!("<p>{mark}<code>src/a.rs:12</code></span></p>\n")
        );
        assert_eq!(
            html("[`a.rs:1`](src/a.rs:12)"),
            format!("<p>{mark}<code>a.rs:1</code></span></p>\n")
        );
        assert_eq!(
            html("At 12:30 on localhost:80"),
            "<p>At 12:30 on localhost:80</p>\n"
        );
    }

    #[test]
    fn an_image_is_a_link() {
        let html = html("![chart](https://a.test/a.png)");
        assert!(
            html.contains(r#"<a href="https://a.test/a.png""#) && !html.contains("<img"),
            "{html}"
        );
    }

    #[test]
    fn escapes_and_direction_changes_are_spelled_out() {
        assert_eq!(
            html("a\x1b[2J `b\u{202e}c`"),
            "<p>a‹U+001B›[2J <code>b‹U+202E›c</code></p>\n"
        );
    }

    #[test]
    fn tables_align_without_style_attributes() {
        let html = html("| a | b |\n|--:|:-:|\n| 1 | 2 |");
        assert!(
            html.contains(r#"<td class="align-right">1"#) && !html.contains("style"),
            "{html}"
        );
    }

    #[test]
    fn deep_nesting_is_flattened_and_keeps_its_text() {
        let html = html(&format!("{} deep", ">".repeat(100_000)));
        assert_eq!(
            (
                html.matches("<blockquote>").count(),
                html.matches("</blockquote>").count()
            ),
            (32, 32)
        );
        assert!(html.contains("deep"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_source_makes_an_active_element(
            text in r#"(<script>|<img src=x>|<a href=|!\[|\[|\]\(|\)|javascript:|https://a\.test/|[<>"'`*|&\n -]|a){0,40}"#
        ) {
            let known = "p br hr a span em strong del code pre ul ol li blockquote table thead tbody tr th td h1 h2";
            for tag in html(&text).split('<').skip(1) {
                let name = tag.trim_start_matches('/').split([' ', '>']).next().unwrap();
                prop_assert!(known.split(' ').any(|known| known == name), "{tag}");
                prop_assert!(!tag.starts_with("a ") || tag.starts_with(r#"a href="https://"#), "{tag}");
            }
        }
    }
}
