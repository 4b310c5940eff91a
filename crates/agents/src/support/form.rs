//! MCP elicitations: a form as a prompt, and a prompt as a form.

use anyhow::{Context, Result, bail};
use beckon_web::{
    state::{disclosure::disclose, text::reveal},
    ws_types::{
        Answer, Effect, PromptContent, PromptOption, PromptType, Question, QuestionAnswer,
        TextInput,
    },
};
use serde_json::{Map, Value, json};

use super::prompts::words;

pub fn prompt(server: &str, message: &str, schema: &Value) -> PromptContent {
    let questions: Vec<_> = fields(schema)
        .map(|(name, field)| question(name, field, schema))
        .collect();
    let accept = questions
        .is_empty()
        .then(|| PromptOption::new(PromptOption::ALLOW, "Accept", Effect::Allow));
    PromptContent {
        prompt_type: PromptType::Question,
        title: format!("{server} asks"),
        description: message.into(),
        options: accept
            .into_iter()
            .chain([PromptOption::new(
                PromptOption::DENY,
                "Decline",
                Effect::Deny,
            )])
            .collect(),
        questions,
        ..PromptContent::default()
    }
}

fn fields(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn question(name: &str, field: &Value, schema: &Value) -> Question {
    let multi_select = field["type"] == "array";
    let options = options(if multi_select { &field["items"] } else { field });
    let hint = field["description"].as_str().unwrap_or_default();
    Question {
        id: name.into(),
        title: field["title"].as_str().unwrap_or(name).into(),
        text_input: options.is_empty().then(|| TextInput::new(hint)),
        options,
        multi_select,
        optional: !items(&schema["required"]).any(|required| required == name),
    }
}

fn options(field: &Value) -> Vec<PromptOption> {
    let option = |value: &str, label: Option<&str>| {
        PromptOption::new(value, label.unwrap_or(value), Effect::Answer)
    };
    if field["type"] == "boolean" {
        return vec![option("true", Some("Yes")), option("false", Some("No"))];
    }
    let plain = items(&field["enum"])
        .enumerate()
        .filter_map(|(index, value)| {
            Some(option(value.as_str()?, field["enumNames"][index].as_str()))
        });
    let titled = items(&field["oneOf"])
        .chain(items(&field["anyOf"]))
        .filter_map(|choice| Some(option(choice["const"].as_str()?, choice["title"].as_str())));
    plain.chain(titled).collect()
}

/// The items of a schema's keyword, which any schema may leave out.
fn items(keyword: &Value) -> impl Iterator<Item = &Value> {
    keyword.as_array().into_iter().flatten()
}

/// The elicitation's result: `action`, and `content` with each value in its field's type.
pub fn result(schema: &Value, answer: &Answer) -> Result<Value> {
    if answer.selected_option.as_deref() == Some(PromptOption::DENY) {
        return Ok(json!({"action": "decline"}));
    }
    let mut content = Map::new();
    for (name, field) in fields(schema) {
        let given = answer.answers.get(name).map(words).unwrap_or_default();
        let Some(first) = given.first() else { continue };
        let title = field["title"].as_str().unwrap_or(name);
        let value = match field["type"].as_str() {
            Some("array") => json!(given),
            Some("boolean") => json!(*first == "true"),
            Some("integer") => json!(
                first
                    .trim()
                    .parse::<i64>()
                    .with_context(|| format!("{title} takes a whole number"))?
            ),
            Some("number") => match first.trim().parse::<f64>() {
                Ok(number) if number.is_finite() => json!(number),
                _ => bail!("{title} takes a number"),
            },
            _ => json!(first),
        };
        content.insert(name.clone(), value);
    }
    Ok(json!({"action": "accept", "content": content}))
}

/// The parameters of an elicitation that asks what a prompt asks. A permission is accepted or declined whole.
pub fn elicitation(content: &PromptContent) -> Value {
    let detail = disclose(content, "").to_text();
    let message = format!(
        "A delegated worker asks: {}\n{detail}\n{}",
        content.title, content.description
    );
    let field = |title: &str, options: &[PromptOption]| {
        let labels: Vec<_> = options
            .iter()
            .filter(|it| it.effect == Effect::Answer)
            .map(|it| it.label.as_str())
            .collect();
        json!({"type": "string", "title": title, "description": labels.join(", ")})
    };
    let mut fields: Map<_, _> = content
        .questions
        .iter()
        .map(|it| (it.id.clone(), field(&it.title, &it.options)))
        .collect();
    if content.prompt_type == PromptType::Question && fields.is_empty() {
        fields.insert("answer".into(), field("Answer", &content.options));
    }
    let schema = json!({"type": "object", "required": fields.keys().collect::<Vec<_>>(), "properties": fields});
    json!({"mode": "form", "message": reveal(message.trim()), "requestedSchema": schema})
}

/// The answer that such an elicitation's result gives. Anything but a well-formed acceptance denies.
pub fn elicited(content: &PromptContent, result: &Value) -> Answer {
    let text = |field: &str| {
        result["content"][field]
            .as_str()
            .filter(|text| !text.trim().is_empty())
            .map(str::to_owned)
    };
    let accepted = || match (content.option_with(Effect::Allow), &content.questions[..]) {
        (Some(allow), _) => result["content"]
            .as_object()
            .is_none_or(Map::is_empty)
            .then(|| Answer::option(&allow.value)),
        (None, []) => text("answer").map(Answer::text),
        (None, questions) => {
            let given = |it: &Question| {
                Some((
                    it.id.clone(),
                    QuestionAnswer {
                        selected: Vec::new(),
                        text: Some(text(&it.id)?),
                    },
                ))
            };
            Some(Answer {
                answers: questions.iter().map(given).collect::<Option<_>>()?,
                ..Answer::default()
            })
        }
    };
    let well_formed = result["action"] == "accept"
        && (result["content"].is_null() || result["content"].is_object());
    well_formed
        .then(accepted)
        .flatten()
        .unwrap_or_else(|| Answer::option(PromptOption::DENY))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(count: &str) -> Result<Value> {
        let schema = json!({"properties": {"count": {"type": "integer", "title": "Count"}, "ok": {"type": "boolean"}}});
        let count = QuestionAnswer {
            text: Some(count.into()),
            ..Default::default()
        };
        let ok = QuestionAnswer {
            selected: vec!["false".into()],
            text: None,
        };
        result(
            &schema,
            &Answer {
                answers: [("count".into(), count), ("ok".into(), ok)].into(),
                ..Answer::default()
            },
        )
    }

    #[test]
    fn only_a_well_formed_acceptance_allows() {
        let content =
            crate::support::prompts::permission("", "Bash", json!({"command": "ls"}), None);
        let chosen = |result| elicited(&content, &result).selected_option.unwrap();
        assert_eq!(chosen(json!({"action": "accept", "content": {}})), "allow");
        let malformed = [
            json!({"action": "accept", "content": "no"}),
            json!({"action": "accept", "content": {"allow": false}}),
        ];
        for result in malformed.into_iter().chain([
            json!({"action": "decline"}),
            json!({"action": "cancel"}),
            Value::Null,
        ]) {
            assert_eq!(chosen(result.clone()), "deny", "{result}");
        }
    }

    #[test]
    fn an_elicitation_shows_every_argument_of_an_mcp_call() {
        let input = json!({"command": "ls", "host": "prod"});
        let mut content = crate::support::prompts::permission("", "x", input, None);
        content.action = Some(beckon_web::ws_types::Action::Mcp {
            server: "ops".into(),
            tool: "run".into(),
        });
        let message = elicitation(&content)["message"].to_string();
        assert!(
            message.contains("ops.run") && message.contains("prod"),
            "{message}"
        );
    }

    #[test]
    fn values_take_their_fields_types() {
        assert_eq!(
            typed(" 3").unwrap(),
            json!({"action": "accept", "content": {"count": 3, "ok": false}})
        );
        assert_eq!(
            typed("three").unwrap_err().to_string(),
            "Count takes a whole number"
        );
    }
}
