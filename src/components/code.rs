//! Markdown, code and diffs.

use leptos::{html, prelude::*};

use super::{
    controls::{group, icon_button, keyed, live, nothing, text},
    icon::icons,
    revealed::revealed,
};
use crate::{
    browser::{self, Timer, api, morph},
    state::{
        diff::{self, Kind},
        text::relative,
    },
    ws_types::{Block, content::Highlight},
};

/// Code that is still streaming is not sent to be highlighted.
const STILL_MS: u32 = 250;
const LATE_MS: u32 = 10_000;
/// Beyond this many lines, a diff is drawn as plain text.
const MAX_DRAWN_LINES: usize = 3_000;

/// Rendered markdown that does not change. Its code is not highlighted, as that belongs to a later part of the app.
pub fn markdown(blocks: &[Block]) -> AnyView {
    let block = |block: &Block| match block {
        Block::Html { html } => view! { <div inner_html=html.clone() /> }.into_any(),
        other => verbatim(other.content()),
    };
    group("markdown", blocks.iter().map(block).collect())
}

/// Only a block that changes is read and drawn again.
pub fn growing_markdown(count: Memo<usize>, block_at: Callback<usize, Option<Block>>) -> AnyView {
    let draw = move |index: String| {
        let index = index.parse().unwrap_or_default();
        let code = Memo::new(move |_| match block_at.run(index)? {
            Block::Code { language, code } => Some((language, code)),
            _ => None,
        });
        let html = move || match block_at.run(index) {
            Some(Block::Html { html }) => html,
            _ => String::new(),
        };
        live(move || match code.get() {
            Some((language, code)) => code_block(language, code),
            None => prose(Memo::new(move |_| html())),
        })
    };
    let indices = move || (0..count.get()).map(|index| index.to_string()).collect();
    view! { <div class="markdown">{keyed(indices, draw)}</div> }.into_any()
}

fn prose(html: Memo<String>) -> AnyView {
    let element = NodeRef::<html::Div>::new();
    let first = html.get_untracked();
    let drawn = StoredValue::new(first.clone());
    Effect::new(move || {
        if *html.read() != *drawn.read_value()
            && let Some(element) = element.get()
        {
            morph::set_html(&element, &html.read());
            drawn.set_value(html.get());
        }
    });
    view! { <div node_ref=element inner_html=first /> }.into_any()
}

/// Plain text at once. Highlighting takes its place only when it has arrived, and changes nothing but colours.
fn code_block(language: String, code: String) -> AnyView {
    let highlighted = RwSignal::new(None::<String>);
    let late = RwSignal::new(false);
    let code = StoredValue::new(code);
    if !language.is_empty() && !code.read_value().contains(crate::state::text::is_hidden) {
        let language = language.clone();
        let ask = move || {
            let request = Highlight {
                language: language.clone(),
                code: code.get_value(),
            };
            browser::spawn(async move {
                highlighted.try_set(api::call(&request).await.ok());
            });
        };
        Timer::after(STILL_MS, ask).until_cleanup();
        if cfg!(debug_assertions) {
            Timer::after(LATE_MS, move || late.set(highlighted.read().is_none())).until_cleanup();
        }
    }
    let copy = move |clipboard: web_sys::Clipboard| {
        icon_button(icons::COPY, "Copy", move || {
            drop(clipboard.write_text(&code.read_value()))
        })
    };
    let body = move || match highlighted.get() {
        Some(html) => view! { <code class="highlighted" inner_html=html /> }.into_any(),
        None => view! { <code>{revealed(&code.read_value())}</code> }.into_any(),
    };
    view! {
        <div class="code">
            <div class="code-head">
                {text("truncate", language)}
                {live(move || if late.get() { text("badge yellow", "Highlighting is not ready") } else { nothing() })}
                {browser::clipboard().map(copy)}
            </div>
            <pre tabindex="0">{live(body)}</pre>
        </div>
    }
    .into_any()
}

/// Text in which nothing is hidden or cut.
pub fn verbatim(text: &str) -> AnyView {
    view! { <pre class="verbatim">{revealed(text)}</pre> }.into_any()
}

/// Files below `folder` are named from there.
pub fn diff(diff: &str, folder: &str) -> AnyView {
    let lines = diff::lines(diff);
    if lines.len() > MAX_DRAWN_LINES {
        return verbatim(diff);
    }
    let line = |diff::Line { kind, number, text }| {
        let text = if kind == Kind::File {
            relative(text, folder)
        } else {
            text
        };
        let (class, sign) = match kind {
            Kind::File => ("file", ""),
            Kind::Gap => ("gap", "⋯"),
            Kind::Same => ("same", ""),
            Kind::Added => ("added", "+"),
            Kind::Removed => ("removed", "−"),
        };
        view! { <div class=class><i>{number.map(|it| it.to_string())}</i><b>{sign}</b><span>{revealed(text.trim_end_matches('\r'))}</span></div> }
    };
    view! { <div class="diff">{lines.into_iter().map(line).collect_view()}</div> }.into_any()
}
