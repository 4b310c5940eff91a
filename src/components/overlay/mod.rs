//! The one overlay, for every kind of prompt from every agent.

mod answers;
mod host;
mod keypad;
mod questions;

use std::sync::Arc;

use leptos::prelude::*;

use super::{
    BottomSheet,
    code::{diff, markdown, verbatim},
    controls::{group, icon_button, live, nothing, problem, text},
    icon::{icon, icons},
    revealed::revealed,
};
use crate::{
    hooks::{Connection, use_arming, use_clock},
    state::text::{command, countdown, description, prompt_label},
    ws_types::{Answer, InteractivePrompt, PromptContent, PromptType},
};

pub use host::{origin, prompt_host};

pub fn badge(kind: PromptType) -> AnyView {
    let class = match kind {
        PromptType::Permission => "badge orange",
        PromptType::Question => "badge blue",
        PromptType::Plan => "badge purple",
        PromptType::LoopDetected => "badge yellow",
        PromptType::Screen | PromptType::Unknown => "badge",
    };
    text(class, prompt_label(kind))
}

/// Make a new one for each prompt: what it asks never changes, so nothing typed or aimed at one reaches the next.
#[component]
pub fn InteractivePromptOverlay(
    prompt: Arc<InteractivePrompt>,
    on_respond: Callback<Answer>,
    /// Which agent asks, and in which folder.
    #[prop(optional, into)]
    origin: Signal<String>,
    #[prop(optional)] on_minimise: Option<Callback<()>>,
) -> impl IntoView {
    let (label, minimise) = (
        prompt.content.title.clone(),
        on_minimise.unwrap_or_else(|| Callback::new(|()| ())),
    );
    let head = view! {
        <header>
            <div class="line">{badge(prompt.content.prompt_type)}<h2>{label.clone()}</h2></div>
            <div class="line muted">{live(move || text("truncate", origin.get()))}{timer(&prompt)}</div>
            {on_minimise.map(|_| icon_button(icons::DOWN, "Minimise", move || minimise.run(())))}
        </header>
    };
    let rest = if prompt.content.screen.is_some() {
        keypad::keypad(&prompt)
    } else {
        ask(&prompt, on_respond)
    };
    view! { <BottomSheet label on_dismiss=minimise>{head}{rest}</BottomSheet> }
}

fn ask(prompt: &InteractivePrompt, on_respond: Callback<Answer>) -> AnyView {
    let (content, arming) = (&prompt.content, use_arming(|| ()));
    let respond = Callback::new(move |answer| {
        if arming.accepts() {
            on_respond.run(answer);
        }
    });
    let mut body = Vec::from_iter(
        prompt
            .note
            .as_ref()
            .map(|note| problem(format!("The last answer was not taken: {note}"))),
    );
    body.push(match &prompt.blocks[..] {
        [] => description(content).map_or_else(nothing, |it| {
            view! { <p class="description">{revealed(it)}</p> }.into_any()
        }),
        blocks => markdown(blocks.to_vec().into()),
    });
    body.extend(
        content
            .warnings
            .iter()
            .map(|warning| group("callout", vec![icon(icons::ALERT), text("", warning)])),
    );
    body.extend(content.folder.as_ref().map(|folder| {
        view! { <dl class="facts"><dt>"Requested"</dt><dd>{revealed(&folder.requested)}</dd><dt>"Allowed root"</dt><dd>{revealed(&folder.root)}</dd></dl> }.into_any()
    }));
    body.push(tool_card(content));
    body.push(questions::questions(&content.questions, arming, respond));
    view! {
        <div class="sheet-body" tabindex="0" role="group" aria-label="Details">{body}</div>
        {answers::answers(prompt, arming, respond)}
    }
    .into_any()
}

fn tool_card(content: &PromptContent) -> AnyView {
    let rest = |input: &serde_json::Value| {
        let fields = input
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| !matches!(name.as_str(), "command" | "description"));
        let line = |(name, value): (&String, &serde_json::Value)| {
            format!(
                "{name}: {}",
                value.as_str().map_or_else(|| value.to_string(), Into::into)
            )
        };
        fields.map(line).collect::<Vec<_>>().join("\n")
    };
    let (whole, shown) = match (command(content), &content.diff, &content.tool_input) {
        (Some(command), _, Some(input)) => (
            command,
            vec![
                verbatim(command),
                text("extras", crate::state::text::reveal(&rest(input))),
            ],
        ),
        (_, Some(change), _) => (change.as_str(), vec![diff(change, "")]),
        (.., Some(input)) => ("", vec![verbatim(&format!("{input:#}"))]),
        _ => return nothing(),
    };
    let size = Some(whole.lines().count())
        .filter(|lines| *lines > 8)
        .map(|lines| text("muted", format!("{lines} lines")));
    let open = content.folder.is_none() && content.questions.is_empty() || content.diff.is_some();
    view! {
        <details class="card" open=open>
            <summary>{icon(icons::NEXT)}{text("strong", content.tool_name.clone().unwrap_or_default())}{size}</summary>
            {shown}
        </details>
    }
    .into_any()
}

/// The deadline is the server's, so it is the same in every tab.
fn timer(prompt: &InteractivePrompt) -> AnyView {
    let Some(deadline) = prompt.deadline else {
        return nothing();
    };
    let (now, connection, denies) = (
        use_clock(250),
        use_context::<Connection>(),
        prompt.denies_at_deadline,
    );
    let words = Memo::new(move |_| {
        match countdown(
            deadline,
            connection.map_or(now.get(), |it| it.server_time(now.get())),
        ) {
            Some(left) if denies => format!("Denied in {left}"),
            Some(left) => left,
            None => "Still waiting".into(),
        }
    });
    view! { <span class="timer" role="timer">{icon(icons::CLOCK)}{move || words.get()}</span> }
        .into_any()
}
