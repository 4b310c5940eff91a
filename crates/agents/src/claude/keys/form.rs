//! Fills in an MCP server's form by keys.

use anyhow::{Result, ensure};
use beckon_web::ws_types::{Answer, Effect, Key, PromptContent, Question, QuestionAnswer};

use super::dialog::DialogKeys;
use crate::claude::screen::Dialog;

impl DialogKeys<'_> {
    /// Fills in every field, and gives the key that accepts or declines the form.
    pub(super) async fn fill_form(
        &mut self,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Key> {
        let mut shown = self.see("the form", |_| true).await?;
        let declines = content.effect_of(answer) == Some(Effect::Deny);
        // Its fields may be in another order than the schema's.
        let mut left: Vec<_> = content.questions.iter().collect();
        while let Some(place) = left.iter().position(|it| has_focus(&shown, it)) {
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
        Ok(Key::Enter)
    }

    /// Presses a key, and waits for the form to change.
    async fn change(&mut self, before: &Dialog, key: Key) -> Result<Dialog> {
        self.guard.press(key).await?;
        self.see("the field changing", |it| it.body != before.body)
            .await
    }

    async fn fill_field(
        &mut self,
        shown: Dialog,
        question: &Question,
        given: &QuestionAnswer,
    ) -> Result<Dialog> {
        ensure!(
            is_focus_blank(&shown),
            "“{}” already has a value in the terminal: finish the form there",
            question.title
        );
        if let Some(text) = &given.text {
            self.guard.paste(text).await?;
            return self.see("the text", |it| it.body != shown.body).await;
        }
        let values = question.options.iter().map(|it| it.value.as_str());
        if !values.eq(["true", "false"]) {
            return self.pick_from_list(shown, question, given).await;
        }
        let ticked = self.change(&shown, Key::Char(' ')).await?;
        if given.selected == ["true"] {
            return Ok(ticked);
        }
        self.change(&ticked, Key::Char(' ')).await
    }

    async fn pick_from_list(
        &mut self,
        shown: Dialog,
        question: &Question,
        given: &QuestionAnswer,
    ) -> Result<Dialog> {
        let mut shown = self.change(&shown, Key::Right).await?;
        let mut cursor = 0;
        for (row, option) in question.options.iter().enumerate() {
            if !given.selected.contains(&option.value) {
                continue;
            }
            while cursor < row {
                shown = self.change(&shown, Key::Down).await?;
                cursor += 1;
            }
            shown = self.change(&shown, Key::Char(' ')).await?;
        }
        // A list that takes several stays open.
        if question.multi_select {
            shown = self.change(&shown, Key::Left).await?;
        }
        Ok(shown)
    }
}

/// The form's row that has the cursor, from its label on.
fn focus(form: &Dialog) -> &str {
    let mut lines = form.body.iter();
    let marked = lines.find_map(|line| line.split_once('❯'));
    marked.map_or("", |(_, row)| row.trim())
}

fn has_focus(form: &Dialog, question: &Question) -> bool {
    focus(form).split([':', '*']).next() == Some(&question.title)
}

fn is_focus_blank(form: &Dialog) -> bool {
    let from_cursor = form.body.iter().skip_while(|line| !line.contains('❯'));
    let mut field = from_cursor.take(2);
    field.any(|line| line.contains("not set") || line.contains("Type something"))
}
