//! Each kind of row in a chat.

use leptos::prelude::*;

use super::rollback::rollback;
use crate::{
    browser,
    components::{
        code::{diff, markdown, verbatim},
        controls::{button, group, keyed, live, modal, nothing, text, when},
        icon::{icon, icons},
        review::start_review,
    },
    hooks::{Chat, use_route},
    state::{
        Tone,
        text::{agent_label, excerpt, notice_text, reveal, subject},
    },
    ws_types::{
        Capability, Decision, ItemBody, ItemId, NoticeKind, Outcome, SendMessage, SessionId,
        Status, Task, TaskState, ToolCall, ToolState, describe_ending, rollback::UndoRollback,
    },
};

/// A diff this short is shown without a tap.
const SHORT_DIFF_LINES: usize = 24;

pub fn row(chat: Chat, id: ItemId) -> AnyView {
    let id = StoredValue::new(id);
    let item = Memo::new(move |_| chat.row(&id.read_value()));
    let body = move || {
        item.get()
            .map_or(ItemBody::Unknown, |item| item.body.clone())
    };
    let (class, content) = match untrack(body) {
        ItemBody::User { text, images } => ("row user", user(chat, id.get_value(), text, images)),
        ItemBody::Assistant { .. } => {
            let blocks = Memo::new(move |_| {
                item.get()
                    .map(|item| item.blocks.clone())
                    .unwrap_or_default()
            });
            let finished = Memo::new(move |_| match &item.get()?.body {
                ItemBody::Assistant {
                    text,
                    streaming: false,
                } => Some(text.clone()),
                _ => None,
            });
            (
                "row assistant",
                vec![
                    markdown(blocks.into()),
                    live(move || {
                        finished
                            .get()
                            .map_or_else(nothing, |it| reply_actions(chat, it))
                    }),
                ]
                .into_any(),
            )
        }
        ItemBody::Tool(call) => {
            let open = RwSignal::new(is_short_edit(&call));
            let call = Memo::new(move |_| {
                if let ItemBody::Tool(call) = body() {
                    call
                } else {
                    ToolCall::default()
                }
            });
            Effect::new(move || {
                if is_short_edit(&call.read()) {
                    open.set(true);
                }
            });
            let children = move || chat.children_of(&id.read_value());
            let nested = group(
                "rows nested",
                vec![keyed(children, move |id| row(chat, id.into()))],
            );
            let card = disclosure(
                "card",
                open,
                live(move || tool_summary(&call.read())),
                move || live(move || tool_detail(chat, &call.read())),
            );
            ("row", vec![card, nested].into_any())
        }
        ItemBody::Thinking { text: thought } => (
            "row",
            disclosure(
                "thinking",
                RwSignal::new(false),
                text("", "Thinking"),
                move || text("thought", thought.clone()),
            ),
        ),
        _ => ("row", live(move || small_row(chat, body()))),
    };
    group(class, vec![content])
}

/// Its content is made only while it is open.
fn disclosure(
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

fn user(chat: Chat, id: ItemId, message: String, images: u32) -> AnyView {
    let going_back = RwSignal::new(false);
    let can_go_back = Memo::new(move |_| {
        chat.session
            .read()
            .as_ref()
            .is_some_and(|it| it.can(Capability::Rollback) && it.status != Status::Ended)
    });
    let images = (images > 0).then(|| {
        group(
            "line muted",
            vec![icon(icons::IMAGE), text("", format!("{images} attached"))],
        )
    });
    let go_back = move || {
        if can_go_back.get() {
            button("button small quiet", icons::UNDO, "Go back", move || {
                going_back.set(true)
            })
        } else {
            nothing()
        }
    };
    let bubble = group(
        "bubble",
        images
            .into_iter()
            .chain([text("", message.clone())])
            .collect(),
    );
    let sheet = modal("Go back to before this message", going_back, move || {
        rollback(chat, id.clone(), &message, going_back)
    });
    vec![group("row-actions", vec![live(go_back)]), bubble, sheet].into_any()
}

fn reply_actions(chat: Chat, reply: String) -> AnyView {
    let (reviewing, reply, Some(session)) = (
        RwSignal::new(false),
        StoredValue::new(reply),
        chat.session.get_untracked(),
    ) else {
        return nothing();
    };
    let action = match session.parent.clone() {
        None => button(
            "button small quiet",
            icons::FORWARD,
            "Send to…",
            move || reviewing.set(true),
        ),
        Some(parent) => button("button small quiet", icons::REPLY, "Send back", move || {
            let text = format!(
                "{} reviewed this and says:\n\n{}",
                agent_label(&session),
                reply.read_value()
            );
            let message = SendMessage {
                session_id: parent.clone(),
                message_id: browser::new_id().into(),
                text,
                attachments: Vec::new(),
            };
            chat.connection.change(|view| view.send_message(message));
            chat.connection.notify(Tone::Info, "Sent back");
        }),
    };
    vec![
        group("row-actions", vec![action]),
        modal("Send to…", reviewing, move || {
            start_review(chat, Some(reply.get_value()), reviewing)
        }),
    ]
    .into_any()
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
    vec![
        text("strong", &call.name),
        text("truncate mono", reveal(&excerpt(summary, 200))),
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
        (_, Some(input)) => input["command"]
            .as_str()
            .map_or_else(|| format!("{input:#}"), Into::into),
        _ => call.summary.clone(),
    };
    vec![verbatim(&input), verbatim(&call.output)].into_any()
}

fn small_row(chat: Chat, body: ItemBody) -> AnyView {
    match body {
        ItemBody::Tasks { tasks } => {
            view! { <ul class="tasks card" aria-label="Tasks">{tasks.into_iter().map(task).collect_view()}</ul> }
                .into_any()
        }
        ItemBody::Decision(decision) => decided(&decision),
        ItemBody::Review { session_id } => review_mark(chat, session_id),
        ItemBody::Notice { notice, text: words } => {
            let action = match notice {
                NoticeKind::NoReply => button("button small", "", "Ask what happened", move || {
                    chat.send("Your last turn ended with no reply. What happened?".into(), Vec::new());
                }),
                NoticeKind::Rewound => button("button small quiet", "", "Undo for files", move || {
                    chat.connection.run_then(
                        UndoRollback { session_id: chat.session_id(), ..Default::default() },
                        "The files are as they were before going back",
                    );
                }),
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

fn task(Task { text: words, state }: Task) -> AnyView {
    let (name, mark) = match state {
        TaskState::Done => ("Done", "✓"),
        TaskState::Active => ("In progress", "▸"),
        TaskState::Pending => ("To do", "○"),
    };
    view! { <li data-state=name><span role="img" aria-label=name>{mark}</span>{words}</li> }
        .into_any()
}

fn decided(
    Decision {
        prompt,
        outcome,
        by,
        answer,
        ..
    }: &Decision,
) -> AnyView {
    let (class, path) = match outcome {
        Outcome::Allowed | Outcome::Answered => ("decision green", icons::CHECK),
        Outcome::Denied | Outcome::Expired => ("decision red", icons::CLOSE),
        _ => ("decision", icons::CLOCK),
    };
    let chosen = answer.as_ref().and_then(|it| {
        it.text_value.as_ref().or(it
            .selected_option
            .as_ref()
            .filter(|_| *outcome == Outcome::Answered))
    });
    let what = [
        Some(subject(&prompt.content)),
        chosen.map(|it| excerpt(it, 80)),
    ]
    .into_iter()
    .flatten()
    .collect::<Vec<_>>()
    .join(" → ");
    group(
        class,
        vec![
            icon(path),
            text("strong", describe_ending(*outcome, by)),
            text("truncate", what),
        ],
    )
}

fn review_mark(chat: Chat, review: SessionId) -> AnyView {
    let (route, by) = (
        use_route(),
        chat.connection
            .session(&review)
            .map_or("another agent".into(), |it| agent_label(&it).to_owned()),
    );
    let open = button("button small quiet", icons::REVIEW, "Open", move || {
        route.review.set(Some(review.clone()))
    });
    group(
        "notice",
        vec![text("", format!("A review by {by} began here")), open],
    )
}
