//! Prompts in the shape that they have for every agent.

use beckon_web::{
    state::text::subject,
    ws_types::{
        Answer, Effect, FolderAccess, Outcome, PromptContent, PromptOption, PromptType, Question,
        QuestionAnswer, TextInput,
    },
};
use serde_json::Value;

use crate::Event;

/// Allow, Always Allow if there is a grant to describe, and Deny with a reason.
pub fn permission(title: &str, tool: &str, input: Value, grant: Option<String>) -> PromptContent {
    let options = [
        Some(PromptOption::allow()),
        grant.map(PromptOption::allow_always),
        Some(PromptOption::deny()),
    ];
    PromptContent {
        prompt_type: PromptType::Permission,
        title: title.into(),
        tool_name: Some(tool.into()),
        tool_input: Some(input),
        options: options.into_iter().flatten().collect(),
        text_input: Some(TextInput::new("Deny, and say why")),
        ..PromptContent::default()
    }
}

/// Allow or Deny for a folder. The allowed root is filled in by whoever knows it.
pub fn folder(title: &str, description: &str, requested: String) -> PromptContent {
    PromptContent {
        prompt_type: PromptType::Permission,
        title: title.into(),
        description: description.into(),
        options: vec![PromptOption::allow(), PromptOption::deny()],
        folder: Some(FolderAccess {
            requested,
            root: String::new(),
        }),
        ..PromptContent::default()
    }
}

pub fn plan(markdown: String, mut options: Vec<PromptOption>) -> PromptContent {
    options.push(PromptOption::new(
        PromptOption::DENY,
        "Keep planning",
        Effect::Deny,
    ));
    PromptContent {
        prompt_type: PromptType::Plan,
        title: "Approve this plan".into(),
        description: markdown,
        options,
        text_input: Some(TextInput::new("Say what to change")),
        ..PromptContent::default()
    }
}

/// An answer whose value is its label.
pub fn choice(label: &str, detail: &str) -> PromptOption {
    let detail = (!detail.is_empty()).then(|| detail.to_owned());
    PromptOption {
        detail,
        ..PromptOption::new(label, label, Effect::Answer)
    }
}

/// A question that takes one of its options, each a label and a description, or text.
pub fn question<'a>(
    id: &str,
    title: &str,
    options: impl Iterator<Item = (&'a str, &'a str)>,
) -> Question {
    let options: Vec<_> = options
        .map(|(label, detail)| choice(label, detail))
        .collect();
    let hint = if options.is_empty() {
        "Your answer"
    } else {
        "Or type your own answer"
    };
    Question {
        id: id.into(),
        title: title.into(),
        options,
        multi_select: false,
        text_input: Some(TextInput::new(hint)),
        optional: false,
    }
}

/// One plain question is answered with a tap; anything more is a form.
pub fn questions(mut all: Vec<Question>) -> PromptContent {
    let title = match &all[..] {
        [only] if only.multi_select => "Choose any that apply".into(),
        [only] if only.options.is_empty() => "Type an answer".into(),
        [_] => "Choose one".into(),
        several => format!("Answer {} questions", several.len()),
    };
    let base = PromptContent {
        prompt_type: PromptType::Question,
        title,
        ..Default::default()
    };
    if all.len() != 1 || all[0].multi_select {
        return PromptContent {
            questions: all,
            ..base
        };
    }
    let Question {
        title,
        options,
        text_input,
        ..
    } = all.remove(0);
    PromptContent {
        description: title,
        options,
        text_input,
        ..base
    }
}

/// The answer to each question of a prompt made by [`questions`], in order.
pub fn answers(content: &PromptContent, answer: &Answer) -> Vec<QuestionAnswer> {
    if content.questions.is_empty() {
        let selected: Vec<_> = answer.selected_option.iter().cloned().collect();
        return vec![QuestionAnswer {
            text: answer.text_value.clone().filter(|_| selected.is_empty()),
            selected,
        }];
    }
    content
        .questions
        .iter()
        .map(|question| {
            answer
                .answers
                .get(&question.id)
                .cloned()
                .unwrap_or_default()
        })
        .collect()
}

/// What was chosen, then what was typed.
pub fn words(answer: &QuestionAnswer) -> Vec<&str> {
    answer
        .selected
        .iter()
        .chain(&answer.text)
        .map(String::as_str)
        .collect()
}

/// The message that carries a denial's reason, for a dialog that has no field for it.
pub fn follow_up(content: &PromptContent, answer: &Answer) -> Option<Event> {
    let reason = answer
        .text_value
        .as_ref()
        .filter(|_| content.outcome_of(answer) == Outcome::Denied)?;
    if content.prompt_type == PromptType::Plan {
        return Some(Event::FollowUp(reason.clone()));
    }
    let tool = content.tool_name.as_deref().unwrap_or("request");
    Some(Event::FollowUp(format!(
        "I denied this {tool} call: {}\nReason: {reason}",
        subject(content)
    )))
}
