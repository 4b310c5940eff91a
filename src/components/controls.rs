//! The small controls that every screen is made of.

use leptos::prelude::*;

use super::icon::{icon, icons};
use crate::{
    hooks::{Arming, CallState, Reply, use_connection},
    state::text::session_status,
    ws_types::{Rights, Session, Status},
};

pub fn button(
    class: &'static str,
    path: &'static str,
    label: &str,
    on_click: impl Fn() + 'static,
) -> AnyView {
    fn build(
        class: &'static str,
        path: &'static str,
        label: String,
        on_click: Box<dyn Fn()>,
    ) -> AnyView {
        view! { <button type="button" class=class on:click=move |_| on_click()>{(!path.is_empty()).then(|| icon(path))}{label}</button> }.into_any()
    }
    build(class, path, label.to_owned(), Box::new(on_click))
}

/// A button that does nothing until the user has had time to see it.
pub fn armed_button(
    class: &'static str,
    label: String,
    arming: Arming,
    on_click: impl Fn() + 'static,
) -> AnyView {
    let on_click: Box<dyn Fn()> = Box::new(on_click);
    let click = move |_| {
        if arming.accepts() {
            on_click();
        }
    };
    view! { <button type="button" class=class disabled=move || arming.is_waiting() on:click=click>{label}</button> }.into_any()
}

pub fn icon_button(
    path: &'static str,
    label: &'static str,
    on_click: impl Fn() + 'static,
) -> AnyView {
    fn build(path: &'static str, label: &'static str, on_click: Box<dyn Fn()>) -> AnyView {
        view! { <button type="button" class="icon-button" aria-label=label title=label on:click=move |_| on_click()>{icon(path)}</button> }.into_any()
    }
    build(path, label, Box::new(on_click))
}

pub fn text(class: &'static str, text: impl Into<String>) -> AnyView {
    fn build(class: &'static str, text: String) -> AnyView {
        view! { <span class=class>{text}</span> }.into_any()
    }
    build(class, text.into())
}

/// A path that loses its start, and not its end, where it does not fit.
pub fn path(class: &'static str, path: String) -> AnyView {
    view! { <span class=format!("truncate path {class}") title=path.clone()><bdi>{path.clone()}</bdi></span> }.into_any()
}

pub fn group(class: &'static str, children: Vec<AnyView>) -> AnyView {
    view! { <div class=class>{children}</div> }.into_any()
}

/// Drawn again whenever a signal that `draw` reads changes.
pub fn live(draw: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
    fn build(draw: Box<dyn Fn() -> AnyView + Send + Sync>) -> AnyView {
        draw.into_any()
    }
    build(Box::new(draw))
}

/// One view for each key, made anew only when its key is new.
pub fn keyed(
    keys: impl Fn() -> Vec<String> + Send + Sync + 'static,
    draw: impl Fn(String) -> AnyView + Send + Sync + 'static,
) -> AnyView {
    type Shared<F> = std::sync::Arc<F>;
    fn build(
        keys: Shared<dyn Fn() -> Vec<String> + Send + Sync>,
        draw: Shared<dyn Fn(String) -> AnyView + Send + Sync>,
    ) -> AnyView {
        view! { <For each=move || keys() key=String::clone children=move |key| untrack(|| draw(key)) /> }.into_any()
    }
    build(Shared::new(keys), Shared::new(draw))
}

/// Made anew each time that `open` turns true.
pub fn when(
    open: impl Fn() -> bool + Send + Sync + 'static,
    draw: impl Fn() -> AnyView + Send + Sync + 'static,
) -> AnyView {
    keyed(
        move || Vec::from_iter(open().then(String::new)),
        move |_| draw(),
    )
}

/// Drawn only for a login with full rights.
pub fn if_full(draw: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
    let connection = use_connection();
    when(move || connection.rights() == Rights::Full, draw)
}

/// Text in which code stands between backticks.
pub fn with_code(class: &'static str, sentence: &str) -> AnyView {
    let classes = ["", "mono"].into_iter().cycle();
    let pieces = sentence.split('`').zip(classes);
    let pieces: Vec<_> = pieces.map(|(piece, class)| text(class, piece)).collect();
    view! { <span class=class>{pieces}</span> }.into_any()
}

/// Scrolled into view when it is drawn.
pub fn in_view(class: &'static str, content: AnyView) -> AnyView {
    let place = NodeRef::<leptos::html::Div>::new();
    place.on_load(|place| {
        let nearest = crate::browser::object(&[("block", "nearest".into())]);
        request_animation_frame(move || crate::browser::invoke(&place, "scrollIntoView", &nearest));
    });
    view! { <div class=class node_ref=place>{content}</div> }.into_any()
}

pub fn nothing() -> AnyView {
    ().into_any()
}

pub fn problem(message: String) -> AnyView {
    view! { <p class="callout problem" role="alert">{icon(icons::ALERT)}{message}</p> }.into_any()
}

pub fn empty(
    path: &'static str,
    title: &'static str,
    body: &'static str,
    action: AnyView,
) -> AnyView {
    view! { <div class="empty">{icon(path)}<h2>{title}</h2><p>{body}</p>{action}</div> }.into_any()
}

pub fn loading() -> AnyView {
    view! { <div class="loading" role="status" aria-label="Loading"><div class="skeleton" /><div class="skeleton" /></div> }.into_any()
}

/// Why a button's call failed, scrolled into view.
pub fn failure(action: CallState) -> AnyView {
    live(move || match action.error.get() {
        Some(message) => in_view("failure", problem(message)),
        None => nothing(),
    })
}

/// A reply, or that it is on its way, or why there is none.
pub fn loaded<T: Clone + Send + Sync + 'static>(
    reply: Reply<T>,
    draw: impl Fn(T) -> AnyView + Send + Sync + 'static,
) -> AnyView {
    live(move || {
        reply
            .get()
            .map_or_else(loading, |reply| reply.map_or_else(problem, &draw))
    })
}

/// A session's status, as a dot and a word.
pub fn status(session: &Session) -> AnyView {
    let word = match session.trouble {
        Some(_) if session.status != Status::Waiting && session.away_since.is_none() => "Held up",
        _ => session_status(session),
    };
    view! { <span class="status" data-status=word>{word}</span> }.into_any()
}

/// Marks for a session whose network requests are held, or whose agent may act with no request.
pub fn session_badges(session: &Session) -> AnyView {
    let why = "In this mode the agent may act without asking, and no rule sees that";
    let unasked = session
        .acts_unasked()
        .then(|| view! { <span class="badge yellow" title=why>"Acts unasked"</span> });
    let holds = session
        .holds_network
        .then(|| text("badge", "Holds network"));
    (unasked, holds).into_any()
}

/// A drop-down. Each choice is a label and its value, and the first is chosen at first.
pub fn drop_down<T: Clone + Send + Sync + 'static>(
    label: &'static str,
    choices: Vec<(String, T)>,
    chosen: RwSignal<T>,
) -> AnyView {
    let (labels, values): (Vec<_>, Vec<_>) = choices.into_iter().unzip();
    let on_change = move |event| {
        let place: usize = event_target_value(&event).parse().unwrap_or(0);
        chosen.set(values[place].clone());
    };
    let option = |(place, label): (usize, String)| view! { <option value=place.to_string()>{label}</option> };
    let options = labels.into_iter().enumerate().map(option).collect_view();
    view! { <select class="field" aria-label=label on:change=on_change>{options}</select> }
        .into_any()
}

pub fn field(label: &'static str, hint: &'static str, value: RwSignal<String>) -> AnyView {
    view! {
        <label class="labelled">
            <span>{label}</span>
            <input class="field" placeholder=hint autocapitalize="none" autocomplete="off" spellcheck="false"
                prop:value=move || value.get() on:input=move |event| value.set(event_target_value(&event)) />
        </label>
    }
    .into_any()
}

/// A field of several lines.
pub fn text_area(label: &'static str, hint: &'static str, value: RwSignal<String>) -> AnyView {
    view! {
        <label class="labelled">
            <span>{label}</span>
            <textarea class="field tall" rows="3" placeholder=hint
                prop:value=move || value.get() on:input=move |event| value.set(event_target_value(&event)) />
        </label>
    }
    .into_any()
}

/// Lines added and removed: +109 −61.
pub fn line_counts(added: u64, removed: u64) -> AnyView {
    view! { <span class="counts"><ins>{format!("+{added}")}</ins>" "<del>{format!("−{removed}")}</del></span> }.into_any()
}

pub fn checkbox(label: &'static str, value: RwSignal<bool>) -> AnyView {
    view! {
        <label class="check">
            <input type="checkbox" prop:checked=move || value.get() on:change=move |event| value.set(event_target_checked(&event)) />
            {label}
        </label>
    }
    .into_any()
}

/// One of a few, each a value and its label.
pub fn segments(
    legend: &'static str,
    choices: Vec<(String, String)>,
    value: RwSignal<String>,
) -> AnyView {
    let segment = |(choice, label): (String, String)| {
        let own = choice.clone();
        view! {
            <label>
                <input type="radio" name=legend prop:checked=move || *value.read() == own on:change=move |_| value.set(choice.clone()) />
                {label}
            </label>
        }
    };
    view! { <fieldset class="labelled"><legend>{legend}</legend><div class="segments">{choices.into_iter().map(segment).collect_view()}</div></fieldset> }
        .into_any()
}

/// A form whose button makes a call.
pub fn form(
    action: CallState,
    label: &'static str,
    fields: Vec<AnyView>,
    submit: impl Fn() + 'static,
) -> AnyView {
    fn build(
        action: CallState,
        label: &'static str,
        fields: Vec<AnyView>,
        submit: Box<dyn Fn()>,
    ) -> AnyView {
        let on_submit = move |event: web_sys::SubmitEvent| {
            event.prevent_default();
            submit();
        };
        view! {
            <form class="stack" on:submit=on_submit>
                {fields}
                {failure(action)}
                <button class="button primary" disabled=move || action.busy.get()>{label}</button>
            </form>
        }
        .into_any()
    }
    build(action, label, fields, Box::new(submit))
}
