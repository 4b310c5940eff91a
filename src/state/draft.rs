//! What the user has typed and ticked in a prompt, and the answer that each button makes of it.
//!
//! No button drops any of it unasked.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ws_types::{
    Answer, Effect, PromptContent, PromptOption, PromptType, Question, QuestionAnswer,
};

/// What has been typed and ticked in one prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub text: String,
    /// By question id.
    pub answers: BTreeMap<String, QuestionAnswer>,
    /// It is part of an answer that is on its way.
    pub is_sent: bool,
}

/// What choosing an option leads to.
#[derive(Clone, Debug, PartialEq)]
pub enum Chosen {
    Send(Answer),
    /// The agent would act before it read the text, so the user must say which of the two is meant.
    Unclear {
        text_alone: Answer,
        option_alone: Answer,
    },
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        let is_blank = |given: &QuestionAnswer| *given == QuestionAnswer::default();
        self.text.is_empty() && self.answers.values().all(is_blank)
    }

    /// All that was typed, run together.
    pub fn words(&self) -> String {
        let in_form = self.answers.values().filter_map(|it| it.text.as_deref());
        let mut all = Vec::from_iter(in_form);
        all.extend(self.typed());
        all.join("\n")
    }

    fn typed(&self) -> Option<&str> {
        Some(self.text.as_str()).filter(|text| !text.trim().is_empty())
    }

    pub fn is_ticked(&self, question: &Question, value: &str) -> bool {
        let given = self.answers.get(&question.id);
        given.is_some_and(|given| given.selected.iter().any(|it| it == value))
    }

    /// Ticks an option, or unticks one that is ticked.
    pub fn toggle(&mut self, question: &Question, value: &str) {
        let was_ticked = self.is_ticked(question, value);
        let selected = &mut self
            .answers
            .entry(question.id.clone())
            .or_default()
            .selected;
        selected.retain(|other| question.multi_select && other != value);
        if !was_ticked {
            selected.push(value.to_owned());
        }
    }

    pub fn set_text(&mut self, question: &Question, text: String) {
        let given = self.answers.entry(question.id.clone()).or_default();
        given.text = Some(text).filter(|text| !text.is_empty());
    }

    fn answer_to(&self, question: &Question) -> Option<QuestionAnswer> {
        let mut given = self.answers.get(&question.id)?.clone();
        given.text.take_if(|text| text.trim().is_empty());
        // A question with one answer gets the option and the text as one text.
        if !question.multi_select
            && let Some(text) = &given.text
            && let Some(value) = given.selected.pop()
        {
            given.text = Some(joined(&question.options, &value, text));
        }
        Some(given).filter(|given| *given != QuestionAnswer::default())
    }

    fn form(&self, content: &PromptContent) -> BTreeMap<String, QuestionAnswer> {
        let mut answers = BTreeMap::new();
        for question in &content.questions {
            if let Some(given) = self.answer_to(question) {
                answers.insert(question.id.clone(), given);
            }
        }
        answers
    }

    /// The answer to a form, once it is complete.
    pub fn submit_form(&self, content: &PromptContent) -> Option<Answer> {
        let answers = self.form(content);
        let is_done = |it: &Question| it.optional || answers.contains_key(&it.id);
        content.questions.iter().all(is_done).then(|| Answer {
            text_value: self.typed().map(str::to_owned),
            answers,
            ..Answer::default()
        })
    }

    /// The text as the answer, if there is any. The ticks of a burst still count.
    pub fn submit_text(&self, content: &PromptContent) -> Option<Answer> {
        Some(Answer {
            answers: self.ticks(content),
            ..Answer::text(self.typed()?)
        })
    }

    fn ticks(&self, content: &PromptContent) -> BTreeMap<String, QuestionAnswer> {
        if content.is_burst() {
            self.form(content)
        } else {
            BTreeMap::new()
        }
    }

    /// What a tap on an option does.
    pub fn choose(&self, content: &PromptContent, option: &PromptOption) -> Chosen {
        let option_alone = Answer {
            answers: self.ticks(content),
            ..Answer::option(&option.value)
        };
        let (Some(text), Some(text_alone)) = (self.typed(), self.submit_text(content)) else {
            return Chosen::Send(option_alone);
        };
        if option.effect == Effect::Deny {
            Chosen::Send(option_alone.with_text(text))
        } else if content.prompt_type == PromptType::Question {
            Chosen::Send(Answer::text(joined(&content.options, &option.value, text)))
        } else {
            Chosen::Unclear {
                text_alone,
                option_alone,
            }
        }
    }

    /// An option's label, which in a burst says how many requests it is for.
    pub fn label(&self, content: &PromptContent, option: &PromptOption) -> String {
        let label = &option.label;
        if !content.is_burst() || option.effect == Effect::AllowAlways {
            label.clone()
        } else if self.ticks(content).is_empty() {
            format!("{label} all")
        } else {
            format!("{label} the rest")
        }
    }
}

/// An option's label, and the text that goes with it.
fn joined(options: &[PromptOption], value: &str, text: &str) -> String {
    let option = options.iter().find(|it| it.value == value);
    format!("{}: {text}", option.map_or(value, |it| &it.label))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompt(prompt_type: PromptType, options: Vec<PromptOption>) -> PromptContent {
        PromptContent {
            prompt_type,
            options,
            ..PromptContent::default()
        }
    }

    fn typed(text: &str) -> Draft {
        Draft {
            text: text.into(),
            ..Draft::default()
        }
    }

    #[test]
    fn text_never_goes_missing_with_an_approval() {
        let allow = PromptOption::allow();
        let deny = PromptOption::deny();
        for kind in [PromptType::Permission, PromptType::Plan] {
            let content = prompt(kind, vec![allow.clone(), deny.clone()]);
            let draft = typed("Keep the old table");
            let unclear = Chosen::Unclear {
                text_alone: Answer::text("Keep the old table"),
                option_alone: Answer::option("allow"),
            };
            assert_eq!(draft.choose(&content, &allow), unclear);
            let denial = Answer::option("deny").with_text("Keep the old table");
            assert_eq!(draft.choose(&content, &deny), Chosen::Send(denial));
            let plain = Chosen::Send(Answer::option("allow"));
            assert_eq!(typed(" \n").choose(&content, &allow), plain);
        }
    }

    #[test]
    fn a_question_gets_its_option_and_its_text_together() {
        let redis = PromptOption::new("r", "Redis", Effect::Answer);
        let mut content = prompt(PromptType::Question, vec![redis.clone()]);
        let both = Chosen::Send(Answer::text("Redis: version 7"));
        assert_eq!(typed("version 7").choose(&content, &redis), both);

        let question = Question {
            id: "a".into(),
            options: vec![redis],
            ..Question::default()
        };
        content.questions = vec![question.clone()];
        let mut draft = Draft::default();
        assert_eq!(draft.submit_form(&content), None);
        draft.set_text(&question, "version 7".into());
        draft.toggle(&question, "r");
        let given = &draft.submit_form(&content).unwrap().answers["a"];
        assert_eq!(
            (&given.selected[..], given.text.as_deref()),
            (&[][..], Some("Redis: version 7"))
        );
    }

    #[test]
    fn in_a_burst_every_button_keeps_the_ticks_and_says_so() {
        let options = vec![PromptOption::allow(), PromptOption::deny()];
        let mut content = prompt(PromptType::Permission, options.clone());
        let request = |id: &str| Question {
            id: id.into(),
            options: options.clone(),
            ..Question::default()
        };
        content.questions = vec![request("get"), request("delete")];
        let mut draft = Draft::default();
        assert_eq!(draft.label(&content, &options[0]), "Allow all");
        draft.toggle(&content.questions[1], "deny");
        assert_eq!(draft.label(&content, &options[0]), "Allow the rest");
        let Chosen::Send(answer) = draft.choose(&content, &options[0]) else {
            panic!("nothing was typed");
        };
        let allowed: Vec<_> = content
            .questions
            .iter()
            .map(|it| content.allows(it, &answer))
            .collect();
        assert_eq!(allowed, [true, false]);
    }
}
