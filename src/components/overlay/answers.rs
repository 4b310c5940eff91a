//! The ways to answer a prompt: a question's choices in the sheet's body, and all the rest in one bar below it.

use std::sync::Arc;

use leptos::prelude::*;

use crate::{
    browser,
    components::{
        controls::{armed_button, button, group, keyed, live, nothing, text},
        revealed::revealed_by,
    },
    hooks::{Arming, PromptDraft, use_arming},
    state::{
        draft::Chosen,
        text::{hidden_in, spell_out},
    },
    ws_types::{Answer, Effect, InteractivePrompt, PromptContent, PromptOption, PromptType},
};

/// More labels than this do not fit in one row on a phone.
const ROW_LETTERS: usize = 70;

/// What every control of one open prompt works with.
#[derive(Clone, Copy)]
pub struct Answering {
    pub prompt: StoredValue<Arc<InteractivePrompt>>,
    pub draft: PromptDraft,
    pub arming: Arming,
    /// The value of an option that was chosen with text that it would not carry.
    pub unclear: RwSignal<Option<String>>,
    pub on_respond: Callback<Answer>,
}

/// A question's own choices can be long and many, so they scroll with it.
fn is_choice(content: &PromptContent, option: &PromptOption) -> bool {
    matches!(
        content.prompt_type,
        PromptType::Question | PromptType::LoopDetected
    ) && option.effect == Effect::Answer
        && content.questions.is_empty()
}

impl Answering {
    fn send(self, answer: Answer) {
        self.draft.edit(|draft| draft.is_sent = true);
        self.on_respond.run(answer);
    }

    fn chosen(self, option: &PromptOption) -> Chosen {
        let prompt = self.prompt.get_value();
        self.draft
            .with(|draft| draft.choose(&prompt.content, option))
    }

    fn option(self, option: &PromptOption, class: &'static str) -> AnyView {
        let detail = option.detail.clone();
        let option = StoredValue::new(option.clone());
        let choose = move |_| match untrack(|| self.chosen(&option.read_value())) {
            _ if !self.arming.accepts() => {}
            Chosen::Send(answer) => self.send(answer),
            Chosen::Unclear { .. } => self.unclear.set(Some(option.get_value().value)),
        };
        let label = live(move || {
            let content = &self.prompt.get_value().content;
            let label = self
                .draft
                .with(|draft| draft.label(content, &option.read_value()));
            revealed_by(&label, hidden_in(content))
        });
        view! {
            <button type="button" class=class aria-description=detail disabled=move || self.arming.is_waiting() on:click=choose>
                <span>{label}</span>
            </button>
        }
        .into_any()
    }

    /// A question's choices, each with its description.
    pub fn choices(self) -> AnyView {
        let content = &self.prompt.get_value().content;
        let described = |option: &PromptOption| {
            let detail = option.detail.as_ref();
            let detail =
                detail.map(|it| view! { <small>{revealed_by(it, hidden_in(content))}</small> });
            group(
                "described",
                vec![self.option(option, "option"), detail.into_any()],
            )
        };
        let choices = content.options.iter().filter(|it| is_choice(content, it));
        choices.map(described).collect::<Vec<_>>().into_any()
    }

    /// The bar, or in its place the question of what was meant.
    pub fn bar(self) -> AnyView {
        let buttons = keyed(
            move || vec![self.unclear.get().unwrap_or_default()],
            move |value| {
                let content = &self.prompt.get_value().content;
                let option = content.options.iter().find(|it| it.value == value);
                match option.filter(|_| self.unclear.read().is_some()) {
                    Some(option) => self.clarify(content, option),
                    None => self.buttons(content),
                }
            },
        );
        group("sheet-actions", vec![buttons, self.text_field()])
    }

    fn buttons(self, content: &PromptContent) -> AnyView {
        let mut details = Vec::new();
        let mut buttons = Vec::new();
        if !content.questions.is_empty() && !content.is_burst() {
            buttons.push(self.submit_form());
        }
        for option in content.options.iter().filter(|it| !is_choice(content, it)) {
            let class = match option.effect {
                Effect::Allow if buttons.is_empty() => "option primary",
                Effect::Deny => "option danger",
                _ => "option",
            };
            buttons.push(self.option(option, class));
            details.extend(detail(content, option));
        }
        if content.is_burst() {
            buttons.push(self.submit_form());
        }
        let in_bar = content.options.iter().filter(|it| !is_choice(content, it));
        let letters: usize = in_bar.map(|it| it.label.len()).sum();
        let class = match letters > ROW_LETTERS {
            true => "answer-bar wordy",
            false => "answer-bar",
        };
        details.push(group(class, buttons));
        details.into_any()
    }

    fn submit_form(self) -> AnyView {
        let answer = move || {
            let prompt = self.prompt.get_value();
            self.draft.with(|draft| draft.submit_form(&prompt.content))
        };
        let submit = move |_| {
            if let Some(answer) = untrack(answer).filter(|_| self.arming.accepts()) {
                self.send(answer);
            }
        };
        let is_burst = self.prompt.read_value().content.is_burst();
        let class = if is_burst { "option" } else { "option primary" };
        let is_disabled = move || self.arming.is_waiting() || answer().is_none();
        view! { <button type="button" class=class disabled=is_disabled on:click=submit>"Submit"</button> }.into_any()
    }

    /// The agent acts on an approval before it could read any text, so only one of the two can go.
    fn clarify(self, content: &PromptContent, option: &PromptOption) -> AnyView {
        let arming = use_arming(|| ());
        let option = StoredValue::new(option.clone());
        let send = move |wants_text: bool| match untrack(|| self.chosen(&option.read_value())) {
            Chosen::Unclear { text_alone, .. } if wants_text => self.send(text_alone),
            Chosen::Unclear { option_alone, .. } => self.send(option_alone),
            // The text has been deleted meanwhile.
            Chosen::Send(_) => self.unclear.set(None),
        };
        let (with_text, without_text) = match content.prompt_type {
            PromptType::Plan => ("Send my text, and keep planning", "Approve without my text"),
            _ => ("Deny with my text", "Allow without my text"),
        };
        let label = spell_out(&option.read_value().label, hidden_in(content));
        let question =
            format!("“{label}” cannot carry your text: the agent would act before it read it.");
        let buttons = vec![
            armed_button("option primary", with_text.into(), arming, move || {
                send(true)
            }),
            armed_button("option", without_text.into(), arming, move || send(false)),
            button("option", "", "Back", move || self.unclear.set(None)),
        ];
        view! { <p class="callout" role="alert">{question}</p>{group("answer-bar", buttons)} }
            .into_any()
    }

    fn text_field(self) -> AnyView {
        let content = &self.prompt.get_value().content;
        let Some(input) = &content.text_input else {
            return nothing();
        };
        let answer = move || {
            let prompt = self.prompt.get_value();
            self.draft.with(|draft| draft.submit_text(&prompt.content))
        };
        let submit = move || {
            if let Some(answer) = untrack(answer).filter(|_| self.arming.accepts()) {
                self.send(answer);
            }
        };
        let on_key = move |event: web_sys::KeyboardEvent| {
            if browser::is_send_key(&event) && !event.repeat() {
                event.prevent_default();
                submit();
            }
        };
        let on_input = move |event| {
            self.draft
                .edit(|draft| draft.text = event_target_value(&event))
        };
        let verb = if content.prompt_type == PromptType::Question {
            "Submit"
        } else {
            "Send"
        };
        let hint = match input.placeholder.as_str() {
            "" => "Your answer".to_owned(),
            hint => hint.to_owned(),
        };
        let kept = untrack(|| self.draft.with(|draft| draft.text.clone()));
        let is_disabled = move || self.arming.is_waiting() || answer().is_none();
        view! {
            <div class="beside">
                <textarea class="field" rows="1" placeholder=hint.clone() aria-label=hint prop:value=kept on:input=on_input on:keydown=on_key />
                <button type="button" class="button" disabled=is_disabled on:click=move |_| submit()>{verb}</button>
            </div>
        }
        .into_any()
    }
}

/// What an option of the bar does, in one line that opens on a tap.
fn detail(content: &PromptContent, option: &PromptOption) -> Option<AnyView> {
    let words = revealed_by(option.detail.as_ref()?, hidden_in(content));
    let name = match option.effect {
        // Its words begin by saying so.
        Effect::Mode => String::new(),
        _ => format!("{}: ", spell_out(&option.label, hidden_in(content))),
    };
    let is_open = RwSignal::new(false);
    let toggle = move |_| is_open.update(|it| *it = !*it);
    let line = view! {
        <button type="button" class="option-detail" aria-expanded=move || is_open.get().to_string() on:click=toggle>
            {text("strong", name)}{words}
        </button>
    };
    Some(line.into_any())
}
