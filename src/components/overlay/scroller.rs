//! The part of a sheet that scrolls, with a mark while there is more below.

use leptos::{html, prelude::*};

use crate::{
    browser::SizeObserver,
    components::icon::{icon, icons},
};

/// Less than this out of sight is only padding.
const SLACK_PX: i32 = 8;

/// `on_overflow` is called whenever the content is found not to fit.
pub fn scroller(parts: Vec<AnyView>, on_overflow: impl Fn() + Copy + 'static) -> AnyView {
    let element = NodeRef::<html::Div>::new();
    let has_more = RwSignal::new(false);
    let measure = move || {
        let Some(element) = element.try_get_untracked().flatten() else {
            return;
        };
        let hidden = element.scroll_height() - element.client_height();
        has_more.set(hidden - element.scroll_top() > SLACK_PX);
        if hidden > SLACK_PX {
            on_overflow();
        }
    };
    let observer = StoredValue::new_local(None);
    element
        .on_load(move |element| observer.set_value(SizeObserver::of_scroller(&element, measure)));
    let page_down = move |_| {
        if let Some(element) = element.get_untracked() {
            element.set_scroll_top(element.scroll_top() + element.client_height() * 4 / 5);
        }
    };
    view! {
        <div class="sheet-body" tabindex="0" role="group" aria-label="Details" node_ref=element on:scroll=move |_| measure()>
            <div class="sheet-content">{parts}</div>
        </div>
        <div class="more" hidden=move || !has_more.get()>
            <button type="button" tabindex="-1" on:click=page_down><span>"More"{icon(icons::DOWN)}</span></button>
        </div>
    }
    .into_any()
}
