//! Each kind of row in a chat.

use leptos::prelude::*;

use super::{
    omitted::{Row, rest, start},
    reply_actions::reply_actions,
    rollback::{go_back, undo},
};
use crate::{
    browser,
    components::{
        code::{diff, growing_markdown, verbatim},
        controls::{button, group, keyed, line_counts, live, nothing, path, text, when},
        decision::decision_row,
        icon::{icon, icons},
    },
    hooks::{Chat, SidePane, use_route},
    state::{
        changes::counted,
        text::{agent_label, excerpt, notice_text, reveal},
    },
    ws_types::{
        Item, ItemBody, ItemId, NoticeKind, Rights, SessionId, Task, TaskState, ToolCall,
        ToolState,
        changes::{ChangeScope, Totals},
    },
};

/// A diff this short is shown without a tap.
const SHORT_DIFF_LINES: usize = 24;

/// One row, which keeps up with its changes.
pub fn row(chat: Chat, id: ItemId) -> AnyView {
    let id = StoredValue::new(id);
    let item = Memo::new(move |_| chat.row(&id.read_value()));
    let body = move || {
        item.get()
            .map_or(ItemBody::Unknown, |item| item.body.clone())
    };
    match untrack(body) {
        ItemBody::User { .. } => {
            let message = move || match body() {
                ItemBody::User { text, images } => {
                    user(chat, id.get_value(), text, images, rest(chat, item, false))
                }
                _ => nothing(),
            };
            group("row user", vec![live(message)])
        }
        ItemBody::Assistant { .. } => group("row assistant", reply(chat, id, item)),
        ItemBody::Tool(_) => group("row", tool(chat, id, item)),
        ItemBody::Thinking { .. } => {
            let thought = move || match body() {
                ItemBody::Thinking { text: words } => text("thought", words),
                _ => nothing(),
            };
            let content = move || vec![live(thought), rest(chat, item, true)].into_any();
            let open = RwSignal::new(false);
            group(
                "row",
                vec![disclosure("thinking", open, text("", "Thinking"), content)],
            )
        }
        // Its sheet has the whole of a large one.
        ItemBody::Decision(_) => group(
            "row",
            vec![live(move || small_row(chat, id.get_value(), body()))],
        ),
        _ => {
            let small = live(move || small_row(chat, id.get_value(), body()));
            group("row", vec![small, rest(chat, item, false)])
        }
    }
}

fn reply(chat: Chat, id: StoredValue<ItemId>, item: Row) -> Vec<AnyView> {
    let count = Memo::new(move |_| chat.block_count(&id.read_value()));
    let block_at = Callback::new(move |index| chat.block(&id.read_value(), index));
    // Only a whole reply can be passed on.
    let finished =
        Memo::new(
            move |_| match &item.get().filter(|item| item.omitted.is_none())?.body {
                ItemBody::Assistant {
                    text,
                    streaming: false,
                } => Some(text.clone()),
                _ => None,
            },
        );
    let actions = move || match finished.get() {
        Some(whole) => {
            let at = item.get_untracked().map_or(0, |it| it.at);
            reply_actions(chat, id.get_value(), at, whole)
        }
        None => nothing(),
    };
    vec![
        start(item),
        growing_markdown(count, block_at),
        rest(chat, item, false),
        live(actions),
    ]
}

fn tool(chat: Chat, id: StoredValue<ItemId>, item: Row) -> Vec<AnyView> {
    let call = Memo::new(move |_| match item.get().as_deref() {
        Some(Item {
            body: ItemBody::Tool(call),
            ..
        }) => call.clone(),
        _ => ToolCall::default(),
    });
    let opens_by_itself = move || {
        item.get().is_some_and(|item| item.omitted.is_none()) && is_short_edit(&call.read())
    };
    let open = RwSignal::new(untrack(opens_by_itself));
    Effect::new(move || {
        if opens_by_itself() {
            open.set(true);
        }
    });
    let summary = live(move || tool_summary(&call.read()));
    let detail = move || {
        let shown = live(move || tool_detail(chat, &call.read()));
        vec![shown, rest(chat, item, true)].into_any()
    };
    let decision_of = move |id: &String| match &chat.row(&id.as_str().into())?.body {
        ItemBody::Decision(decision) => Some(decision.clone()),
        _ => None,
    };
    let inside = move |are_decisions: bool| {
        let mut ids = chat.children_of(&id.read_value());
        ids.retain(|id| untrack(|| decision_of(id)).is_some() == are_decisions);
        ids
    };
    let decided = move |id: String| {
        live(move || decision_of(&id).map_or_else(nothing, |it| decision_row(&it, false)))
    };
    let nested = keyed(move || inside(false), move |id| row(chat, id.into()));
    let card = vec![
        disclosure("call", open, summary, detail),
        keyed(move || inside(true), decided),
    ];
    vec![group("card", card), group("rows nested", vec![nested])]
}

/// Its content is made only while it is open.
pub fn disclosure(
    class: &'static str,
    open: RwSignal<bool>,
    summary: AnyView,
    content: impl Fn() -> AnyView + Send + Sync + 'static,
) -> AnyView {
    fn build(
        class: &'static str,
        open: RwSignal<bool>,
        summary: AnyView,
        content: AnyView,
    ) -> AnyView {
        let toggled = move |event: web_sys::Event| {
            open.set(
                browser::property(&event_target::<web_sys::Element>(&event), "open").is_truthy(),
            )
        };
        view! { <details class=class open=move || open.get() on:toggle=toggled><summary>{icon(icons::NEXT)}{summary}</summary>{content}</details> }.into_any()
    }
    build(class, open, summary, when(move || open.get(), content))
}

fn user(chat: Chat, id: ItemId, message: String, images: u32, rest: AnyView) -> AnyView {
    let images = (images > 0).then(|| {
        group(
            "line muted",
            vec![icon(icons::IMAGE), text("", format!("{images} attached"))],
        )
    });
    let bubble = group(
        "bubble",
        images
            .into_iter()
            .chain([text("", message.clone()), rest])
            .collect(),
    );
    vec![go_back(chat, id, &message), bubble].into_any()
}

/// Until it is made, its prompt shows it.
fn is_short_edit(call: &ToolCall) -> bool {
    call.state == ToolState::Done
        && call
            .diff
            .as_ref()
            .is_some_and(|diff| diff.lines().count() <= SHORT_DIFF_LINES)
}

fn tool_summary(call: &ToolCall) -> AnyView {
    let state = match call.state {
        ToolState::Running => text("badge", "Pending"),
        ToolState::Done => text("badge green", "Done"),
        ToolState::Failed => text("badge red", "Failed"),
        ToolState::Denied => text("badge red", "Denied"),
        ToolState::Unknown => nothing(),
    };
    let summary = if call.diff.is_some() {
        crate::state::text::folder_name(&call.summary)
    } else {
        &call.summary
    };
    let shown = reveal(&excerpt(summary, 200));
    vec![
        text("strong", &call.name),
        if summary.starts_with('/') {
            path("mono", shown)
        } else {
            text("truncate mono", shown)
        },
        state,
    ]
    .into_any()
}

fn tool_detail(chat: Chat, call: &ToolCall) -> AnyView {
    let input = match (&call.diff, &call.input) {
        (Some(change), _) => {
            let folder = chat
                .session
                .get_untracked()
                .map(|session| session.cwd.clone())
                .unwrap_or_default();
            return vec![
                diff(change, &folder),
                if call.state == ToolState::Done {
                    nothing()
                } else {
                    verbatim(&call.output)
                },
            ]
            .into_any();
        }
        (_, Some(input)) => arguments(input),
        _ => call.summary.clone(),
    };
    vec![verbatim(&input), verbatim(&call.output)].into_any()
}

/// A command line as it is, with every other argument below it. Anything else as JSON.
fn arguments(input: &serde_json::Value) -> String {
    let (Some(command), Some(all)) = (input["command"].as_str(), input.as_object()) else {
        return format!("{input:#}");
    };
    let mut shown = command.to_owned();
    for (name, value) in all.iter().filter(|(name, _)| *name != "command") {
        shown += &format!("\n# {name}: {value}");
    }
    shown
}

fn small_row(chat: Chat, id: ItemId, body: ItemBody) -> AnyView {
    match body {
        ItemBody::Tasks { tasks } => {
            view! { <ul class="tasks card" aria-label="Tasks">{tasks.into_iter().map(task).collect_view()}</ul> }
                .into_any()
        }
        ItemBody::Decision(decision) => decision_row(&decision, true),
        ItemBody::Review { session_id } => review_mark(chat, session_id),
        ItemBody::Changes { turn, totals } => changes_chip(chat, turn, totals),
        ItemBody::Notice { notice, text: words } => {
            let action = match notice {
                NoticeKind::NoReply => button("button small", "", "Ask what happened", move || {
                    chat.send("Your last turn ended with no reply. What happened?".into(), Vec::new());
                }),
                NoticeKind::Rewound => undo(chat, id),
                _ => nothing(),
            };
            group(
                if notice == NoticeKind::Error { "callout problem" } else { "notice" },
                vec![text("", notice_text(notice, &words)), action],
            )
        }
        _ => group("notice", vec![text("", notice_text(NoticeKind::Info, ""))]),
    }
}

fn changes_chip(chat: Chat, turn: ItemId, totals: Totals) -> AnyView {
    let open = move |_| {
        chat.pane
            .set(Some(SidePane::Changes(ChangeScope::Turn(turn.clone()))))
    };
    let cannot_open = move || chat.connection.rights() < Rights::Full;
    view! {
        <button type="button" class="button small changes-chip" disabled=cannot_open on:click=open>
            {counted(totals.files, "file")}" "{line_counts(totals.added, totals.removed)}
        </button>
    }
    .into_any()
}

fn task(Task { text: words, state }: Task) -> AnyView {
    let (name, mark) = match state {
        TaskState::Done => ("Done", "✓"),
        TaskState::Active => ("In progress", "▸"),
        TaskState::Pending => ("To do", "○"),
    };
    view! { <li data-state=name><span role="img" aria-label=name>{mark}</span>{words}</li> }
        .into_any()
}

fn review_mark(chat: Chat, review: SessionId) -> AnyView {
    let route = use_route();
    let by = chat
        .connection
        .session(&review)
        .map_or("another agent".into(), |it| agent_label(&it).to_owned());
    let open = button("button small quiet", icons::REVIEW, "Open", move || {
        route.review.set(Some(review.clone()))
    });
    group(
        "notice",
        vec![text("", format!("A review by {by} began here")), open],
    )
}
