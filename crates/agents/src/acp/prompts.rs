//! An agent's requests as prompts, and answers as its replies.

use anyhow::Result;
use beckon_web::ws_types::{
    Action, Answer, Effect, PromptContent, PromptOption, Question, TextInput,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    call::Call,
    messages::{CallKind, FormRequest, OptionKind, PermissionOption},
};
use crate::support::{form, prompts};

/// The arguments in which agents name a command's folder.
const FOLDER_ARGUMENTS: [&str; 4] = ["cwd", "workdir", "directory", "dir_path"];
/// The other arguments of a command that are known to change nothing about what runs.
const PLAIN_ARGUMENTS: [&str; 5] = [
    "command",
    "commands",
    "description",
    "timeout",
    "is_background",
];
/// Gemini CLI gives a command as its call's title alone. The text beside it begins with one of these.
const IN_OWN_FOLDER: &str = "[current working directory ";
const IN_OTHER_FOLDER: &str = "[in ";
/// Ends the name of the field in which OpenCode takes the user's own answer to another field.
const OWN_ANSWER: &str = "_custom";

/// What an answer is turned into.
#[derive(Debug)]
pub enum Shape {
    /// One of the agent's options, each beside its value in the prompt.
    Choice(Vec<(String, PermissionOption)>),
    /// Qwen Code's questions, which go with the option that submits them.
    Questions {
        submit: String,
    },
    Form {
        schema: Value,
    },
}

impl Shape {
    /// The result for a request that is no longer wanted.
    pub fn cancelled(&self) -> Value {
        match self {
            Self::Form { .. } => json!({"action": "cancel"}),
            _ => json!({"outcome": {"outcome": "cancelled"}}),
        }
    }

    /// The result that gives an answer.
    pub fn result(&self, content: &PromptContent, answer: &Answer) -> Result<Value> {
        let selected = |id: &str| json!({"outcome": {"outcome": "selected", "optionId": id}});
        let chosen = answer.selected_option.as_deref();
        match self {
            Self::Form { schema } => form::result(schema, &with_own_answers_apart(schema, answer)),
            Self::Questions { .. } if content.effect_of(answer) == Some(Effect::Deny) => {
                Ok(self.cancelled())
            }
            Self::Questions { submit } => {
                let mut answers = Map::new();
                for (place, given) in prompts::answers(content, answer).iter().enumerate() {
                    answers.insert(place.to_string(), prompts::words(given).join(", ").into());
                }
                let mut result = selected(submit);
                result["answers"] = answers.into();
                Ok(result)
            }
            Self::Choice(options) => {
                // Text alone sends a plan back.
                let chosen = chosen.unwrap_or(PromptOption::DENY);
                let option = options.iter().find(|(value, _)| value == chosen);
                Ok(option.map_or_else(|| self.cancelled(), |(_, it)| selected(&it.option_id)))
            }
        }
    }

    /// Whether a result refuses the call.
    pub fn denies(&self, result: &Value) -> bool {
        let Self::Choice(options) = self else {
            return false;
        };
        let allows = |option: &PermissionOption| {
            result["outcome"]["optionId"] == option.option_id
                && option.kind <= OptionKind::AllowAlways
        };
        !options.iter().any(|(_, option)| allows(option))
    }
}

/// The prompt for a permission request, which may be a plan or questions in disguise.
pub fn permission(call: &Call, offered: Vec<PermissionOption>) -> (PromptContent, Shape) {
    if let Some(asked) = questions(call, &offered) {
        return asked;
    }
    let valued = with_values(offered);
    let mut options: Vec<_> = valued.iter().map(option).collect();
    if !options.iter().any(|it| it.value == PromptOption::DENY) {
        let first_denial = options.iter().position(|it| it.effect == Effect::Deny);
        options.insert(first_denial.unwrap_or(options.len()), PromptOption::deny());
    }
    let mut content = match call.kind() {
        CallKind::SwitchMode => prompts::plan(call.text(), Vec::new()),
        _ => action(call),
    };
    // Of two options that both allow once, one does more, and nothing says which.
    content.from_screen |= options.iter().any(|it| it.effect == Effect::Mode);
    content.options = options;
    (content, Shape::Choice(valued))
}

/// The first option of each kind has the value that it has for every agent.
fn with_values(mut offered: Vec<PermissionOption>) -> Vec<(String, PermissionOption)> {
    offered.retain(|it| it.kind != OptionKind::Unknown);
    offered.sort_by_key(|it| it.kind);
    let mut valued = Vec::new();
    let mut last_kind = None;
    for option in offered {
        let is_first = last_kind.replace(option.kind) != Some(option.kind);
        let value = match option.kind {
            OptionKind::AllowOnce if is_first => PromptOption::ALLOW.into(),
            OptionKind::AllowAlways if is_first => PromptOption::ALLOW_ALWAYS.into(),
            OptionKind::RejectOnce if is_first => PromptOption::DENY.into(),
            _ => format!("option:{}", option.option_id),
        };
        valued.push((value, option));
    }
    valued
}

fn option((value, offered): &(String, PermissionOption)) -> PromptOption {
    let effect = match offered.kind {
        OptionKind::AllowOnce if value == PromptOption::ALLOW => Effect::Allow,
        OptionKind::AllowOnce => Effect::Mode,
        OptionKind::AllowAlways => Effect::AllowAlways,
        _ => Effect::Deny,
    };
    PromptOption::new(value, &offered.name, effect)
}

fn action(call: &Call) -> PromptContent {
    let input = call.fields.raw_input.clone();
    let input = input.unwrap_or_else(|| json!({"title": call.title()}));
    let asking = |title: &str, action| PromptContent {
        action: Some(action),
        ..prompts::permission(title, call.name(), input.clone(), None)
    };
    let paths = call.paths();
    let url = call.argument("url").and_then(|it| url::Url::parse(it).ok());
    let host = url.as_ref().and_then(|it| it.host_str()).map(str::to_owned);
    match (call.kind(), host) {
        (CallKind::Execute, _) => command(call).unwrap_or_else(|| PromptContent {
            description: call.title().into(),
            warnings: vec!["The agent did not say which command it would run.".into()],
            ..asking("Run a command", Action::Other)
        }),
        (CallKind::Edit | CallKind::Delete | CallKind::Move, _) if !paths.is_empty() => {
            let title = format!("{} files", call.name());
            PromptContent {
                diff: call.diff(),
                // A move need not list both of its ends.
                from_screen: call.kind() == CallKind::Move,
                ..asking(&title, Action::Edit { paths })
            }
        }
        (CallKind::Read, _) if !paths.is_empty() => asking("Read files", Action::Read { paths }),
        (CallKind::Fetch, Some(host)) => {
            let url = url.map(String::from);
            asking("Fetch a page", Action::Network { host, url })
        }
        _ => PromptContent {
            description: format!("{}\n{}", call.title(), call.text()).trim().into(),
            diff: call.diff(),
            ..asking("Use a tool", Action::Other)
        },
    }
}

/// A title is taken for the command only where it is known to be one. Elsewhere it is the model's description.
fn command(call: &Call) -> Option<PromptContent> {
    let text = call.text();
    let is_titled = text.starts_with(IN_OWN_FOLDER) || text.starts_with(IN_OTHER_FOLDER);
    let (command, input, is_whole) = match (call.argument("command"), &call.fields.raw_input) {
        (Some(command), Some(Value::Object(input))) => {
            let is_known = |name: &String| {
                PLAIN_ARGUMENTS.contains(&name.as_str())
                    || FOLDER_ARGUMENTS.contains(&name.as_str())
            };
            (command, input.clone().into(), input.keys().all(is_known))
        }
        (None, None) if is_titled => {
            let input = json!({"command": call.title()});
            (call.title(), input, text.starts_with(IN_OWN_FOLDER))
        }
        _ => return None,
    };
    let cwd = FOLDER_ARGUMENTS.iter().find_map(|name| call.argument(name));
    Some(PromptContent {
        action: Some(Action::Shell {
            command: command.into(),
            cwd: cwd.map(str::to_owned),
            permissions: Vec::new(),
        }),
        from_screen: !is_whole,
        description: text,
        ..prompts::permission("Run a command", "Shell", input, None)
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QwenQuestion {
    question: String,
    options: Vec<QwenOption>,
    #[serde(default)]
    multi_select: bool,
}

#[derive(Deserialize)]
struct QwenOption {
    label: String,
    #[serde(default)]
    description: String,
}

fn questions(call: &Call, offered: &[PermissionOption]) -> Option<(PromptContent, Shape)> {
    if call.fields.meta["qwenInteractionKind"] != "user_question" {
        return None;
    }
    let asked = &call.fields.raw_input.as_ref()?["questions"];
    let asked = Vec::<QwenQuestion>::deserialize(asked).ok()?;
    let question = |(place, asked): (usize, &QwenQuestion)| {
        let options = asked.options.iter();
        let options = options.map(|it| (it.label.as_str(), it.description.as_str()));
        Question {
            multi_select: asked.multi_select,
            ..prompts::question(&place.to_string(), &asked.question, options)
        }
    };
    let mut content = prompts::questions(asked.iter().enumerate().map(question).collect());
    let decline = PromptOption::new(PromptOption::DENY, "Decline", Effect::Deny);
    content.options.push(decline);
    let submit = offered.iter().find(|it| it.kind == OptionKind::AllowOnce)?;
    let submit = submit.option_id.clone();
    Some((content, Shape::Questions { submit }))
}

/// The prompt for a form. A field for the user's own answer becomes the text of the question that it belongs to.
pub fn form(label: &str, request: FormRequest) -> (PromptContent, Shape) {
    let schema = request.requested_schema;
    let mut content = form::prompt(label, &request.message, &schema);
    content.questions.retain(|question| {
        let owner = question.id.strip_suffix(OWN_ANSWER);
        owner.is_none_or(|owner| schema["properties"][owner].is_null())
    });
    for question in &mut content.questions {
        let field = &schema["properties"][&question.id];
        if !question.options.is_empty()
            && let Some(asked) = field["description"].as_str()
        {
            question.title = asked.into();
        }
        if own_answer_field(&schema, &question.id).is_some() {
            question.text_input = Some(TextInput::new("Or type your own answer"));
        }
    }
    (content, Shape::Form { schema })
}

fn own_answer_field(schema: &Value, question: &str) -> Option<String> {
    let name = format!("{question}{OWN_ANSWER}");
    schema["properties"][&name].is_object().then_some(name)
}

fn with_own_answers_apart(schema: &Value, answer: &Answer) -> Answer {
    let mut apart = answer.clone();
    for (question, given) in &answer.answers {
        if let Some(field) = own_answer_field(schema, question) {
            apart.answers.entry(question.clone()).or_default().text = None;
            apart.answers.entry(field).or_default().text = given.text.clone();
        }
    }
    apart
}
