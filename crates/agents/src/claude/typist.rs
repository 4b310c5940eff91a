//! Answers a request by keys, once its hook is gone.

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::{Answer, Effect, Key, PromptContent, Question, QuestionAnswer};

use super::{
    keys::WARM_UP,
    prompts,
    requests::Request,
    screen::{self, Kind, Request as Shown},
};
use crate::{
    support::{self, Json, screen::contains},
    tmux::Guard,
};

/// Works a request's dialog.
pub struct Typist<'a> {
    pub guard: &'a mut Guard,
    pub request: &'a Request,
}

impl Typist<'_> {
    async fn see(
        &mut self,
        what: &str,
        test: impl Fn(&Shown) -> bool + Send + Sync,
    ) -> Result<Shown> {
        let request = self.request;
        self.guard
            .expect(what, |it| {
                screen::read(it)
                    .request()
                    .filter(|shown| request.is(shown) && test(shown))
            })
            .await
    }

    async fn move_to(&mut self, row: usize) -> Result<()> {
        let request = self.request;
        self.guard
            .move_to(row, |it| {
                screen::read(it)
                    .request()
                    .filter(|shown| request.is(shown))?
                    .cursor()
            })
            .await
    }

    /// A digit would be typed into a row that takes text, so the cursor goes to the first row before one is sent.
    async fn pick(&mut self, shown: &Shown, row: usize) -> Result<()> {
        let digit = shown
            .choices
            .get(row)
            .and_then(|choice| choice.digit())
            .context("the dialog has no such option")?;
        self.move_to(0).await?;
        self.guard.press(Key::Char(digit)).await
    }

    async fn write(&mut self, row: usize, text: &str) -> Result<()> {
        let before = self
            .see("the text field", |shown| shown.cursor() == Some(row))
            .await?;
        self.guard.paste(text).await?;
        self.see("the text", |shown| {
            shown.choices.get(row) != before.choices.get(row)
        })
        .await
        .map(drop)
    }

    pub async fn answer(
        &mut self,
        mut shown: Shown,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<()> {
        if shown.behind_draft {
            self.guard.control('s').await?;
            shown = self
                .see("the draft put aside", |shown| !shown.behind_draft)
                .await?;
            tokio::time::sleep(WARM_UP).await;
        }
        match shown.kind {
            Kind::Permission | Kind::Plan => self.decide(&shown, content, answer).await,
            Kind::Question => self.answer_questions(content, answer).await,
            Kind::Form => self.fill_form(content, answer).await,
        }
    }

    async fn decide(
        &mut self,
        shown: &Shown,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<()> {
        let grant = prompts::grant(&self.request.event).unwrap_or_default();
        // The dialog's own grant can be wider than the one that the user was shown.
        let same_grant = |label: &str| {
            let patterns = grant["rules"]
                .list()
                .iter()
                .map(|rule| rule["ruleContent"].text().trim_matches(['/', '*']));
            !label.contains("switch to")
                && patterns.clone().count() > 0
                && patterns.into_iter().all(|it| contains(label, it))
        };
        let effect = content.effect_of(answer).unwrap_or(Effect::Deny);
        let fits = |label: &str| match (
            effect,
            answer.selected_option.as_deref().unwrap_or_default(),
        ) {
            (Effect::Deny, _) => label == "No" || label.starts_with("Tell Claude"),
            (Effect::AllowAlways, _) => label.starts_with("Yes, ") && same_grant(label),
            (_, "manual") => label.contains("manually approve"),
            (_, "auto") => label.contains("use auto mode"),
            (_, "acceptEdits") => label.contains("accept edits"),
            _ => label == "Yes",
        };
        let row = shown
            .choices
            .iter()
            .position(|choice| fits(&choice.label()));
        let row =
            row.context("the terminal's dialog does not offer that: choose another option")?;
        match answer
            .text_value
            .as_deref()
            .filter(|_| effect == Effect::Deny)
        {
            None if effect == Effect::Deny && shown.kind == Kind::Plan => {
                self.guard.press(Key::Escape).await
            }
            None => self.pick(shown, row).await,
            Some(reason) => {
                self.move_to(row).await?;
                if shown.kind == Kind::Permission {
                    self.guard.press(Key::Tab).await?;
                    self.see("the field for a reason", |it| {
                        it.choices.get(row).is_some_and(|it| it.label() != "No")
                    })
                    .await?;
                }
                self.write(row, reason).await?;
                self.guard.press(Key::Enter).await
            }
        }
    }

    async fn answer_questions(&mut self, content: &PromptContent, answer: &Answer) -> Result<()> {
        let asked = self.request.event["tool_input"]["questions"].list();
        for (question, given) in asked.iter().zip(support::prompts::answers(content, answer)) {
            let title = question["question"].text();
            let shown = self
                .see("the next question", |it| contains(&it.body.concat(), title))
                .await?;
            let labels: Vec<_> = question["options"]
                .list()
                .iter()
                .map(|option| option["label"].text())
                .collect();
            let (own, many) = (labels.len(), question["multiSelect"] == true);
            for (row, label) in labels.into_iter().enumerate() {
                let wanted = given.selected.iter().any(|selected| selected == label);
                let ticked = |it: &Shown| {
                    it.choices
                        .get(row)
                        .is_some_and(|it| it.label().starts_with("[✔]"))
                };
                if wanted != ticked(&shown) {
                    self.pick(&shown, row).await?;
                    if many {
                        self.see("the tick", |it| ticked(it) == wanted).await?;
                    }
                }
            }
            if let Some(text) = given
                .text
                .as_deref()
                .filter(|_| many || given.selected.is_empty())
            {
                self.move_to(own).await?;
                self.write(own, text).await?;
                if many {
                    self.move_to(0).await?
                } else {
                    self.guard.press(Key::Enter).await?
                }
            }
            if many {
                self.guard.press(Key::Right).await?;
            }
        }
        if content.questions.len() == 1 {
            self.see("Submit", |it| it.cursor().is_none()).await?;
            self.guard.press(Key::Enter).await?;
        } else if !content.questions.is_empty() {
            let is_review = |it: &Shown| {
                it.choices
                    .first()
                    .is_some_and(|it| it.label() == "Submit answers")
            };
            let review = self.see("the review", is_review).await?;
            self.pick(&review, 0).await?;
        }
        Ok(())
    }

    async fn fill_form(&mut self, content: &PromptContent, answer: &Answer) -> Result<()> {
        let mut shown = self.see("the form", |_| true).await?;
        let declines = content.effect_of(answer) == Some(Effect::Deny);
        // Its fields may be in another order than the schema's.
        let mut left: Vec<_> = content.questions.iter().collect();
        while let Some(place) = left
            .iter()
            .position(|it| focus(&shown).split([':', '*']).next() == Some(&it.title))
        {
            let question = left.remove(place);
            if let Some(given) = answer.answers.get(&question.id).filter(|_| !declines) {
                shown = self.fill_field(shown, question, given).await?;
            }
            self.guard.press(Key::Down).await?;
            shown = self
                .see("the next field", |it| focus(it) != focus(&shown))
                .await?;
        }
        let complete = (left.is_empty() || declines) && focus(&shown).starts_with("Accept");
        ensure!(
            complete,
            "the form was begun in the terminal: finish it there"
        );
        if declines {
            self.guard.press(Key::Right).await?;
            self.see("Decline", |it| focus(it).starts_with("Decline"))
                .await?;
        }
        self.guard.press(Key::Enter).await
    }

    /// Presses a key, and waits for the form to change.
    async fn change(&mut self, before: &Shown, key: Key) -> Result<Shown> {
        self.guard.press(key).await?;
        self.see("the field changing", |it| it.body != before.body)
            .await
    }

    async fn fill_field(
        &mut self,
        mut shown: Shown,
        question: &Question,
        given: &QuestionAnswer,
    ) -> Result<Shown> {
        let is_blank = ["not set", "Type something"].iter().any(|blank| {
            shown
                .body
                .iter()
                .skip_while(|it| !it.contains('❯'))
                .take(2)
                .any(|it| it.contains(blank))
        });
        ensure!(
            is_blank,
            "“{}” already has a value in the terminal: finish the form there",
            question.title
        );
        if let Some(text) = &given.text {
            self.guard.paste(text).await?;
            return self.see("the text", |it| it.body != shown.body).await;
        }
        if question
            .options
            .iter()
            .map(|option| option.value.as_str())
            .eq(["true", "false"])
        {
            shown = self.change(&shown, Key::Char(' ')).await?;
            return if given.selected == ["true"] {
                Ok(shown)
            } else {
                self.change(&shown, Key::Char(' ')).await
            };
        }
        shown = self.change(&shown, Key::Right).await?;
        let mut at = 0;
        for row in (0..question.options.len())
            .filter(|row| given.selected.contains(&question.options[*row].value))
        {
            for _ in std::mem::replace(&mut at, row)..row {
                shown = self.change(&shown, Key::Down).await?;
            }
            shown = self.change(&shown, Key::Char(' ')).await?;
        }
        // A list that takes several stays open.
        if question.multi_select {
            self.change(&shown, Key::Left).await
        } else {
            Ok(shown)
        }
    }
}

/// The form's row that has the cursor, from its label on.
fn focus(form: &Shown) -> &str {
    form.body
        .iter()
        .find_map(|line| Some(line.split_once('❯')?.1.trim()))
        .unwrap_or_default()
}
