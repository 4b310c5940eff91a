//! What a decision was, in the words that every client shows.

use super::{
    held::HeldRequests,
    text::{hidden_in, spell_out},
};
use crate::ws_types::{
    Answer, Decision, Effect, Outcome, PromptContent, PromptType, Question, describe_ending,
};

/// One thing that was decided.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub label: String,
    pub value: String,
}

impl Choice {
    /// Its label as it stands before the value. A question keeps its own mark.
    pub fn heading(&self) -> String {
        if self.label.ends_with(['?', ':', '？']) {
            self.label.clone()
        } else {
            format!("{}:", self.label)
        }
    }
}

/// How it ended. The first release called every burst that was answered one by one `answered`.
pub fn outcome(decision: &Decision) -> Outcome {
    let content = &decision.prompt.content;
    match &decision.answer {
        Some(answer) if decision.outcome == Outcome::Answered && content.is_burst() => {
            content.outcome_of(answer)
        }
        _ => decision.outcome,
    }
}

/// How it ended and who ended it: "Allowed by Kitchen tablet".
pub fn ending(decision: &Decision) -> String {
    let content = &decision.prompt.content;
    let words = describe_ending(outcome(decision), &decision.by);
    match words.strip_prefix("Answered") {
        Some(by) if content.is_burst() => format!("Partly allowed{by}"),
        _ => words,
    }
}

/// What the answer said beyond its outcome: a grant, a mode, a reason, the answers to a form.
pub fn choices(decision: &Decision) -> Vec<Choice> {
    let content = &decision.prompt.content;
    let Some(answer) = &decision.answer else {
        return Vec::new();
    };
    let mut all = Vec::from_iter(chosen_option(content, answer));
    if let Some(text) = &answer.text_value {
        let label = match content.prompt_type {
            PromptType::Permission => "Reason",
            PromptType::Plan => "Feedback",
            PromptType::Screen => "Keys",
            _ => "Answer",
        };
        all.push((label.into(), text.clone()));
    }
    let held = HeldRequests::of(content);
    for question in &content.questions {
        if content.is_burst() {
            let is_allowed = content.allows(question, answer);
            let verdict = if is_allowed { "Allowed" } else { "Denied" };
            let request = match &held {
                Some(held) => held.name(&question.title),
                None => question.title.clone(),
            };
            all.push((verdict.into(), request));
        } else if let Some(words) = answer_to(question, answer) {
            all.push((question.title.clone(), words));
        }
    }
    let shown = |text: String| spell_out(&text, hidden_in(content));
    let choice = |(label, value)| Choice {
        label: shown(label),
        value: shown(value),
    };
    all.into_iter().map(choice).collect()
}

/// A plain Allow or Deny says no more than the outcome does.
fn chosen_option(content: &PromptContent, answer: &Answer) -> Option<(String, String)> {
    let value = answer.selected_option.as_ref()?;
    let option = content.options.iter().find(|it| it.value == *value)?;
    let (label, words) = match option.effect {
        Effect::AllowAlways => ("Always", option.detail.as_ref().unwrap_or(&option.label)),
        Effect::Mode => ("Mode", &option.label),
        Effect::Allow if content.prompt_type == PromptType::Plan => ("Chose", &option.label),
        Effect::Answer | Effect::Unknown => ("Answer", &option.label),
        Effect::Allow | Effect::Deny => return None,
    };
    Some((label.into(), words.clone()))
}

fn answer_to(question: &Question, answer: &Answer) -> Option<String> {
    let given = answer.answers.get(&question.id)?;
    let label_of = |value: &String| {
        let option = question.options.iter().find(|it| it.value == *value);
        option.map_or(value, |it| &it.label).clone()
    };
    let mut words: Vec<_> = given.selected.iter().map(label_of).collect();
    words.extend(given.text.clone());
    Some(words.join(", "))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn decision(mut prompt: Value, outcome: &str, answer: Value) -> Decision {
        for field in ["requestId", "sessionId", "title"] {
            prompt[field] = "x".into();
        }
        let by = json!({"kind": "device", "name": "Phone"});
        let decision = json!({"prompt": prompt, "outcome": outcome, "by": by, "decidedAt": 0, "answer": answer});
        serde_json::from_value(decision).unwrap()
    }

    fn lines(decision: &Decision) -> Vec<String> {
        let line = |it: Choice| format!("{} {}", it.heading(), it.value);
        choices(decision).into_iter().map(line).collect()
    }

    fn option(value: &str, label: &str, effect: &str) -> Value {
        json!({"value": value, "label": label, "effect": effect, "detail": "git * in this project"})
    }

    #[test]
    fn a_grant_a_mode_and_a_reason_are_named() {
        let options = [
            option("allow", "Allow", "allow"),
            option("always", "Always Allow", "allow-always"),
            option("edits", "Allow, and accept edits", "mode"),
            option("deny", "Deny", "deny"),
        ];
        let prompt = json!({"promptType": "permission", "options": options});
        let said = |answer| lines(&decision(prompt.clone(), "allowed", answer));
        assert_eq!(said(json!({"selectedOption": "allow"})), [""; 0]);
        assert_eq!(
            said(json!({"selectedOption": "always"})),
            ["Always: git * in this project"]
        );
        assert_eq!(
            said(json!({"selectedOption": "edits"})),
            ["Mode: Allow, and accept edits"]
        );
        assert_eq!(
            said(json!({"selectedOption": "deny", "textValue": "not now"})),
            ["Reason: not now"]
        );
    }

    #[test]
    fn a_form_gives_each_answer_by_its_label_and_keeps_its_emoji() {
        let checks =
            json!({"id": "a", "title": "Checks ✔️", "options": [option("l", "Lint", "answer")]});
        let prompt = json!({"promptType": "question", "questions": [checks, {"id": "b", "title": "Unasked"}]});
        let answer = json!({"answers": {"a": {"selected": ["l"], "text": "and tests"}}});
        assert_eq!(
            lines(&decision(prompt, "answered", answer)),
            ["Checks ✔️: Lint, and tests"]
        );
    }

    #[test]
    fn a_burst_names_each_request_and_is_denied_if_all_of_them_were() {
        let options = [option("allow", "", "allow"), option("deny", "", "deny")];
        let requests = ["GET /a", "DELETE /b"];
        let questions = requests.map(|line| json!({"id": line, "title": line, "options": options}));
        let input = json!({"host": "example.com", "port": 80, "requests": requests});
        let prompt = json!({"promptType": "permission", "toolName": "Network", "toolInput": input,
            "questions": questions, "options": options});
        let tick = json!({"selected": ["deny"]});

        let answer = json!({"selectedOption": "allow", "answers": {"DELETE /b": tick}});
        let mixed = decision(prompt.clone(), "answered", answer);
        assert_eq!(ending(&mixed), "Partly allowed by Phone");
        assert_eq!(
            lines(&mixed),
            [
                "Allowed: GET example.com:80/a",
                "Denied: DELETE example.com:80/b"
            ]
        );
        let answer = json!({"answers": {"GET /a": tick, "DELETE /b": tick}});
        assert_eq!(
            ending(&decision(prompt, "answered", answer)),
            "Denied by Phone"
        );
    }
}
