//! The app as an installed thing: its service worker, its updates, its badge and its share of the screen.

use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue};

use super::{Connection, Route};
use crate::browser::{self, api, push, storage};

const RELOADED_FOR: &str = "reloaded-for";

/// The on-screen keyboard covers part of the page on iOS, and does not resize it.
pub fn use_viewport() {
    let Some(viewport) = window().visual_viewport() else {
        return;
    };
    let fit = move |_| {
        let (Some(viewport), Some(body)) = (window().visual_viewport(), document().body()) else {
            return;
        };
        if viewport.scale() <= 1.01 {
            // A whole number, since the code that writes fractions is 3% of the first load.
            let height = format!("{}px", viewport.height() as u32);
            let _ = body.style().set_property("height", &height);
            window().scroll_to_with_x_and_y(0.0, 0.0);
        }
    };
    browser::listen(&viewport, "resize", fit);
}

pub fn use_install(connection: Connection, route: Route) {
    let own_build = document()
        .query_selector("meta[name=beckon-build]")
        .ok()
        .flatten()
        .and_then(|it| it.get_attribute("content"));
    let is_bundled = own_build.is_some();
    let outdated = Memo::new(move |_| {
        Some(connection.build()).filter(|build| {
            own_build
                .as_ref()
                .is_some_and(|own| !build.is_empty() && own != build)
        })
    });
    // Drafts and the outbox are in storage, so a reload loses nothing.
    let reload = move || {
        if let Some(build) = outdated.get_untracked().filter(|build| {
            storage::get(RELOADED_FOR).as_ref() != Some(build) || push::is_controlled()
        }) {
            storage::set(RELOADED_FOR, &build);
            let _ = window().location().reload();
        }
    };
    let workers = push::workers().filter(|_| is_bundled);
    if let Some(workers) = &workers {
        browser::listen(workers, "controllerchange", move |_| reload());
        browser::listen(workers, "message", move |event| {
            if let Some(url) = browser::property(&event, "data").as_string() {
                route.go_to(&url);
            }
        });
    }
    Effect::new(move || match (outdated.get(), &workers) {
        (Some(_), _) if !push::is_controlled() => reload(),
        (_, Some(_)) => browser::spawn_unwatched(push::register()),
        _ => {}
    });
    Effect::new(move || {
        let waiting = connection.inbox().len();
        let online = connection.link() == crate::state::Link::Online;
        document().set_title(&if waiting > 0 {
            format!("({waiting}) Beckon")
        } else {
            "Beckon".into()
        });
        browser::invoke(
            &window().navigator(),
            "setAppBadge",
            &(waiting as u32).into(),
        );
        let open: js_sys::Array = connection
            .open_prompts()
            .iter()
            .map(|prompt| JsValue::from(prompt.request_id.as_str()))
            .collect();
        let state = browser::object(&[("open", open.into()), ("token", api::token().into())]);
        if online && is_bundled {
            browser::spawn(async move {
                if let Some(worker) = push::ready().await.ok().and_then(|it| it.active()) {
                    let _ = worker.post_message(state.unchecked_ref());
                }
            });
        }
    });
}
