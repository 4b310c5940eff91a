//! The floating panel that holds the reviews by other agents.

use leptos::{html, prelude::*};
use web_sys::PointerEvent;

use super::{
    chat::conversation,
    controls::{button, group, icon_button, if_full, keyed, live, nothing, status, when},
    icon::icons,
};
use crate::{
    browser::storage,
    hooks::{Route, use_chat, use_connection, use_route},
    state::text::agent_label,
    ws_types::{SessionId, Status, calls::EndSession},
};

/// One review: a whole chat, with its own overlay.
#[component]
pub fn ReviewTab(session_id: SessionId) -> impl IntoView {
    let chat = use_chat(session_id);
    view! { <div class="chat" role="tabpanel" aria-label="Review">{conversation(chat, chat.prompts)}</div> }
}

/// The reviews of the session in the address.
#[component]
pub fn FloatingReviewPanel() -> impl IntoView {
    let connection = use_connection();
    let route = use_route();
    let parent = route.session.get_untracked().unwrap_or_default();
    let key = Route::review_key(&parent);
    route.review.set(storage::get(&key).map(Into::into));
    on_cleanup(move || {
        route.review.try_set(None);
    });
    Effect::new(move || match route.review.get() {
        Some(id) => {
            storage::set(&key, id.as_str());
        }
        None => storage::remove(&key),
    });
    let reviews = Memo::new(move |_| {
        let mut all = connection.sessions().unwrap_or_default();
        all.retain(|it| {
            it.parent.as_ref() == Some(&parent)
                && (it.status != Status::Ended
                    || route.review.read().as_ref() == Some(&it.session_id))
        });
        all
    });
    let pill = move || {
        let Some(newest) = reviews
            .get()
            .pop()
            .filter(|_| route.review.read().is_none())
        else {
            return nothing();
        };
        let waiting: Vec<_> = connection
            .inbox()
            .into_iter()
            .filter(|it| {
                reviews
                    .read()
                    .iter()
                    .any(|review| review.session_id == it.session_id)
            })
            .collect();
        let (class, label, target) = match waiting.first() {
            Some(prompt) => (
                "pill reviews waiting",
                format!("Reviews · {} waiting", waiting.len()),
                prompt.session_id.clone(),
            ),
            None => (
                "pill reviews",
                format!("Reviews · {}", reviews.read().len()),
                newest.session_id.clone(),
            ),
        };
        button(class, icons::REVIEW, &label, move || {
            route.review.set(Some(target.clone()))
        })
    };
    let tabs = move || {
        let tab = |review: std::sync::Arc<crate::ws_types::Session>| {
            let id = review.session_id.clone();
            let label = agent_label(&review).to_owned();
            let state = status(&review);
            let selected = (route.review.read().as_ref() == Some(&id)).to_string();
            view! { <button role="tab" aria-selected=selected on:click=move |_| route.review.set(Some(id.clone()))>{label}{state}</button> }.into_any()
        };
        view! { <div role="tablist" aria-label="Reviews">{reviews.get().into_iter().map(tab).collect_view()}</div> }
            .into_any()
    };
    let end = move || {
        connection.run(EndSession {
            session_id: route.review.get_untracked().unwrap_or_default(),
        });
        route.review.set(None);
    };
    let frame = move || {
        let controls = group(
            "line",
            vec![
                icon_button(icons::DOWN, "Minimise reviews", move || {
                    route.review.set(None)
                }),
                if_full(move || icon_button(icons::CLOSE, "End this review", end)),
            ],
        );
        let tab = keyed(
            move || Vec::from_iter(route.review.get().map(|id| id.0)),
            |id| view! { <ReviewTab session_id=id.into() /> }.into_any(),
        );
        window_frame(vec![live(tabs), controls], tab)
    };
    view! { {live(pill)}{when(move || route.review.read().is_some(), frame)} }
}

/// A panel that is moved by its header, and resized by its corner.
fn window_frame(header: Vec<AnyView>, body: AnyView) -> AnyView {
    let panel = NodeRef::<html::Aside>::new();
    let grip = StoredValue::new(None::<(i32, i32)>);
    let grab = move |event: PointerEvent| {
        let target: web_sys::Element = event_target(&event);
        if let (Some(panel), Ok(None)) = (panel.get_untracked(), target.closest("button")) {
            grip.set_value(Some((
                event.client_x() - panel.offset_left(),
                event.client_y() - panel.offset_top(),
            )));
            let _ = target.set_pointer_capture(event.pointer_id());
        }
    };
    let drag = move |event: PointerEvent| {
        if let (Some(panel), Some((x, y))) = (panel.get_untracked(), grip.get_value()) {
            for (name, value) in [("--x", event.client_x() - x), ("--y", event.client_y() - y)] {
                let _ =
                    web_sys::HtmlElement::style(&panel).set_property(name, &format!("{value}px"));
            }
        }
    };
    view! {
        <aside class="review-panel" aria-label="Reviews" node_ref=panel>
            <header on:pointerdown=grab on:pointermove=drag on:lostpointercapture=move |_| grip.set_value(None)>{header}</header>
            {body}
        </aside>
    }
    .into_any()
}
