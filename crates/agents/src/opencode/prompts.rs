//! OpenCode's requests as prompts, and answers as its replies.

use std::path::Path;

use anyhow::{Context, Result};
use beckon_web::ws_types::{
    Action, Answer, Effect, PromptContent, PromptOption, Question, QuestionAnswer,
};
use serde_json::{Map, Value, json};

use super::{
    messages::{Field, Form, Permission, Tool},
    rows::tool_name,
};
use crate::support::prompts;

/// The prompt for a request. `call` is the call that it names, and `folder` the conversation's.
pub fn permission(asked: &Permission, call: Option<&Tool>, folder: &Path) -> PromptContent {
    let resources = json!({"resources": asked.resources});
    let input = call.map_or(&resources, |it| &it.state.input);
    let in_folder = |path: &str| folder.join(path).display().to_string();
    let paths = || asked.resources.iter().map(|it| in_folder(it)).collect();
    let url = input["url"]
        .as_str()
        .and_then(|it| url::Url::parse(it).ok());
    let host = url.as_ref().and_then(|it| it.host_str()).map(str::to_owned);
    let mut description = asked.message.clone().unwrap_or_default();
    let mut warnings = Vec::new();
    let (title, action) = match (asked.action.as_str(), input["command"].as_str(), host) {
        ("shell", Some(command), _) => {
            let action = Action::Shell {
                command: command.into(),
                cwd: input["workdir"].as_str().map(in_folder),
                permissions: Vec::new(),
            };
            ("Run a command", action)
        }
        ("shell", None, _) => {
            warnings.push("OpenCode gave only the parts of this command.".into());
            description = asked.resources.join("\n");
            ("Run a command", Action::Other)
        }
        ("edit", ..) => ("Edit files", Action::Edit { paths: paths() }),
        ("read", ..) => ("Read files", Action::Read { paths: paths() }),
        ("webfetch", _, Some(host)) => {
            let url = url.map(String::from);
            ("Fetch a page", Action::Network { host, url })
        }
        ("external_directory", ..) => {
            description = asked.resources.join("\n");
            ("Reach outside the project", Action::Other)
        }
        _ => ("Use a tool", Action::Other),
    };
    let name = tool_name(call.map_or(&asked.action, |it| &it.name));
    let grant = (!asked.save.is_empty()).then(|| {
        format!(
            "{} {}, in this project",
            asked.action,
            asked.save.join(", ")
        )
    });
    PromptContent {
        action: Some(action),
        description,
        warnings,
        diff: asked.metadata.diff(),
        ..prompts::permission(title, name, input.clone(), grant)
    }
}

/// The body of the reply to a permission request.
pub fn decision(content: &PromptContent, answer: &Answer) -> Value {
    match (content.effect_of(answer), &answer.text_value) {
        (Some(Effect::Allow), _) => json!({"decision": "once"}),
        (Some(Effect::AllowAlways), _) => json!({"decision": "always"}),
        (_, Some(reason)) => json!({"decision": "reject", "message": reason}),
        (_, None) => json!({"decision": "reject"}),
    }
}

fn asked_fields(form: &Form) -> impl Iterator<Item = &Field> {
    let fields = form.fields.iter();
    fields.filter(|it| !it.hidden && it.url.is_none())
}

pub fn form(form: &Form) -> PromptContent {
    let is_question = form.metadata["kind"] == "question";
    let questions = asked_fields(form).map(|field| Question {
        optional: !is_question && !field.required,
        ..question(field)
    });
    let mut content = prompts::questions(questions.collect());
    if !is_question {
        content.title.clone_from(&form.title);
    }
    for url in form.fields.iter().filter_map(|it| it.url.as_ref()) {
        content.warnings.push(format!("It asks you to visit {url}"));
    }
    let dismiss = PromptOption::new(PromptOption::DENY, "Dismiss", Effect::Deny);
    content.options.push(dismiss);
    content
}

fn question(field: &Field) -> Question {
    let title = field.description.as_ref().or(field.title.as_ref());
    let options: Vec<(&str, &str)> = match field.kind.as_str() {
        "boolean" => vec![("Yes", ""), ("No", "")],
        _ => (field.options.iter())
            .map(|it| (&*it.label, it.description.as_deref().unwrap_or_default()))
            .collect(),
    };
    let takes_text = field.custom || options.is_empty();
    let title = title.unwrap_or(&field.key);
    let mut question = prompts::question(&field.key, title, options.into_iter());
    question.multi_select = field.kind == "multiselect";
    question.text_input.take_if(|_| !takes_text);
    question
}

/// The body of the reply to a form, or `None` if the answer dismisses it.
pub fn filled_in(form: &Form, content: &PromptContent, answer: &Answer) -> Result<Option<Value>> {
    if content.effect_of(answer) == Some(Effect::Deny) {
        return Ok(None);
    }
    let mut values = Map::new();
    for (field, given) in asked_fields(form).zip(prompts::answers(content, answer)) {
        if let Some(value) = value(field, &given)? {
            values.insert(field.key.clone(), value);
        }
    }
    Ok(Some(json!({"answer": values})))
}

fn value(field: &Field, given: &QuestionAnswer) -> Result<Option<Value>> {
    let value_of = |word| {
        let option = field.options.iter().find(|it| it.label == word);
        option.map_or(word, |it| it.value.as_str())
    };
    let words: Vec<_> = prompts::words(given).into_iter().map(value_of).collect();
    let Some(first) = words.first() else {
        return Ok(None);
    };
    Ok(Some(match field.kind.as_str() {
        "multiselect" => json!(words),
        "boolean" => json!(*first == "Yes"),
        "number" | "integer" => {
            let number = first.trim().parse::<serde_json::Number>();
            let name = field.title.as_ref().unwrap_or(&field.key);
            json!(number.with_context(|| format!("{name} takes a number"))?)
        }
        _ => json!(first),
    }))
}
