//! The model, its effort and the context, in the composer and in a sheet that changes them.

use leptos::prelude::*;

use crate::{
    browser,
    components::{
        controls::{drop_down, form, group, live, loaded, nothing, text},
        modal::modal,
    },
    hooks::{CallState, Chat, use_call},
    state::usage::{context_label, context_percent, cost_label, limit_label, model_label},
    ws_types::usage::{ListModels, ModelChoice, SetModel, Usage},
};

/// From here on, a meter warns.
const NEARLY_FULL_PERCENT: u64 = 80;

/// The composer's button, with its sheet.
pub fn model_button(chat: Chat) -> AnyView {
    let usage = Memo::new(move |_| {
        chat.session
            .get()
            .map(|it| it.usage.clone())
            .unwrap_or_default()
    });
    let open = RwSignal::new(false);
    let label = move || model_label(&usage.read()).unwrap_or("Model".into());
    let context =
        move || context_percent(&usage.read()).map_or_else(nothing, |it| meter("Context", it));
    let sheet = move || {
        let models = use_call(move || {
            Some(ListModels {
                session_id: chat.session_id(),
            })
        });
        let choices = loaded(models, move |models| {
            untrack(|| choices(chat, models, open))
        });
        group("stack", vec![live(move || facts(&usage.read())), choices])
    };
    view! {
        <button type="button" class="model" title="Model and context" on:click=move |_| open.set(true)>
            <span class="truncate">{label}</span>{live(context)}
        </button>
        {modal("Model and context", open, sheet)}
    }
    .into_any()
}

fn meter(label: &'static str, percent: u64) -> AnyView {
    view! {
        <span class="meter" class:full={percent >= NEARLY_FULL_PERCENT} role="meter" aria-label=label aria-valuenow=percent.to_string()>
            <span style:width=format!("{percent}%") />
        </span>
    }
    .into_any()
}

fn fact(name: String, value: String, bar: Option<AnyView>) -> AnyView {
    let words = group("line", vec![text("muted", name), text("", value)]);
    group("fact", [words].into_iter().chain(bar).collect())
}

fn facts(usage: &Usage) -> AnyView {
    let mut facts = Vec::new();
    facts.extend(model_label(usage).map(|it| fact("In use".into(), it, None)));
    let context = context_percent(usage).map(|it| meter("Context", it));
    facts.extend(context_label(usage).map(|it| fact("Context".into(), it, context)));
    facts
        .extend(cost_label(usage).map(|it| fact("Cost, by the agent's estimate".into(), it, None)));
    for limit in &usage.limits {
        let resets = limit
            .resets_at
            .map(|at| format!(", resets {}", browser::dates::time_or_date(at)));
        let used = format!("{}% used{}", limit.used_percent, resets.unwrap_or_default());
        let bar = meter("Plan limit", limit.used_percent.min(100));
        facts.push(fact(limit_label(limit), used, Some(bar)));
    }
    if facts.is_empty() {
        return text("muted", "The agent has reported nothing yet.");
    }
    group("stack tight", facts)
}

fn choices(chat: Chat, models: Vec<ModelChoice>, open: RwSignal<bool>) -> AnyView {
    if models.is_empty() {
        return text(
            "muted",
            "This session's model can be changed only in its terminal.",
        );
    }
    let model = RwSignal::new(None::<String>);
    let effort = RwSignal::new(None::<String>);
    let mut offered = vec![("Keep the model".to_owned(), None)];
    offered.extend(
        models
            .iter()
            .map(|it| (it.label.clone(), Some(it.id.clone()))),
    );
    let efforts = move || {
        effort.set(None);
        let chosen = model.get();
        let fitting = models
            .iter()
            .filter(|it| chosen.as_ref().is_none_or(|id| *id == it.id));
        let efforts = fitting.map(|it| &it.efforts).max_by_key(|it| it.len());
        let Some(efforts) = efforts.filter(|it| !it.is_empty()) else {
            return nothing();
        };
        let mut offered = vec![("Keep the effort".to_owned(), None)];
        offered.extend(efforts.iter().map(|it| (it.clone(), Some(it.clone()))));
        drop_down("Effort", offered, effort)
    };
    let action = CallState::default();
    let fields = vec![drop_down("Model", offered, model), live(efforts)];
    form(action, "Use for this session", fields, move || {
        let request = SetModel {
            session_id: chat.session_id(),
            model: model.get_untracked(),
            effort: effort.get_untracked(),
        };
        action.run(request, move |()| open.set(false));
    })
}
