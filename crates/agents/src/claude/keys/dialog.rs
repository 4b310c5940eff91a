//! Gets a request's dialog to the point at which one more key decides it. That key is given back, and not pressed.

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::{Answer, Effect, Key, PromptContent, QuestionAnswer};

use super::{
    WARM_UP,
    bindings::{Bindings, ChatAction},
};
use crate::{
    claude::{
        prompts,
        requests::{Request, Requests, Subject},
        screen::{self, ChoiceInput, Dialog, Kind},
        tools::{Call, Question, Tool},
    },
    support::{self, screen::contains},
    tmux::Guard,
};

const BEGUN: &str = "an answer was begun in the terminal: finish it there";

/// Works one request's dialog. Every step checks that the screen still shows that request.
pub struct DialogKeys<'a> {
    pub guard: &'a mut Guard,
    pub requests: &'a Requests,
    pub request: &'a Request,
}

/// Whether keys can work this dialog. The screen reader's questions are left to the hook and the live terminal.
pub fn can_work(dialog: &Dialog) -> bool {
    !dialog.is_flat() || matches!(dialog.kind, Kind::Permission | Kind::Plan)
}

impl DialogKeys<'_> {
    /// Puts aside the draft that takes the dialog's keys, and gives the dialog as it then is.
    pub async fn stash_draft(&mut self, bindings: &Bindings) -> Result<Dialog> {
        bindings.press(self.guard, ChatAction::Stash).await?;
        let shown = self
            .see("the draft put aside", |it| !it.behind_draft)
            .await?;
        tokio::time::sleep(WARM_UP).await;
        Ok(shown)
    }

    /// Enters an answer, and gives the key that submits it.
    pub async fn enter(
        &mut self,
        shown: &Dialog,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Key> {
        ensure!(
            can_work(shown),
            "this dialog has to be answered in the terminal"
        );
        match &self.request.subject {
            Subject::Form(_) => self.fill_form(content, answer).await,
            Subject::Call(Call {
                tool: Tool::AskUserQuestion { questions },
                ..
            }) => self.answer_questions(questions, content, answer).await,
            Subject::Call(_) => self.decide(shown, content, answer).await,
        }
    }

    /// Waits for the request's dialog to pass a test.
    pub(super) async fn see(
        &mut self,
        what: &str,
        test: impl Fn(&Dialog) -> bool + Send + Sync,
    ) -> Result<Dialog> {
        let is_ours = |dialog: &Dialog| self.requests.could_be(dialog, self.request);
        let passing = |screen: &str| screen::dialog(screen).filter(|it| is_ours(it) && test(it));
        self.guard.expect(what, passing).await
    }

    async fn move_to(&mut self, row: usize) -> Result<()> {
        let is_ours = |dialog: &Dialog| self.requests.could_be(dialog, self.request);
        let cursor = |screen: &str| screen::dialog(screen).filter(is_ours)?.cursor();
        self.guard.move_to(row, cursor).await
    }

    /// Gives the key that picks a row.
    async fn aim_at(&mut self, shown: &Dialog, row: usize) -> Result<Key> {
        let digit = shown.choices.get(row).and_then(|choice| choice.digit());
        let digit = digit.context("the dialog has no such option")?;
        match &shown.entry {
            ChoiceInput::Digit => {
                // A digit would be typed into a row that takes text.
                self.move_to(0).await?;
                return Ok(Key::Char(digit));
            }
            ChoiceInput::Cursor => self.move_to(row).await?,
            ChoiceInput::Number(typed) if *typed == digit.to_string() => {}
            ChoiceInput::Number(typed) if typed.is_empty() => {
                self.guard.press(Key::Char(digit)).await?;
                let echoed = ChoiceInput::Number(digit.into());
                self.see("the number", |it| it.entry == echoed).await?;
            }
            ChoiceInput::Number(_) | ChoiceInput::Text(_) => anyhow::bail!(BEGUN),
        }
        Ok(Key::Enter)
    }

    /// Types into the field that has the keyboard.
    async fn write(&mut self, text: &str) -> Result<()> {
        let before = self.see("the text field", |_| true).await?;
        self.guard.paste(text).await?;
        let has_text = |it: &Dialog| it.choices != before.choices || it.entry != before.entry;
        self.see("the text", has_text).await?;
        Ok(())
    }

    async fn decide(
        &mut self,
        shown: &Dialog,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Key> {
        let row = shown
            .choice(|label| gives(label, self.request, content, answer))
            .context("the terminal's dialog does not offer that: choose another option")?;
        let denies = matches!(content.effect_of(answer), None | Some(Effect::Deny));
        let reason = answer.text_value.as_deref();
        let Some(reason) = reason.filter(|_| denies && shown.takes_reason) else {
            if denies && shown.kind == Kind::Plan {
                return Ok(Key::Escape);
            }
            return self.aim_at(shown, row).await;
        };
        if shown.is_flat() {
            self.aim_at(shown, row).await?;
        } else {
            self.move_to(row).await?;
        }
        if shown.kind == Kind::Permission {
            self.guard.press(Key::Tab).await?;
            let has_field = |it: &Dialog| {
                let is_relabelled = it.choices.get(row).is_some_and(|it| it.label() != "No");
                is_relabelled || matches!(it.entry, ChoiceInput::Text(_))
            };
            self.see("the field for a reason", has_field).await?;
        }
        self.write(reason).await?;
        Ok(Key::Enter)
    }

    async fn answer_questions(
        &mut self,
        questions: &[Question],
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Key> {
        let answers = support::prompts::answers(content, answer);
        for (question, given) in questions.iter().zip(&answers) {
            let is_next = |it: &Dialog| contains(&it.text(), &question.question);
            let shown = self.see("the next question", is_next).await?;
            let onward = if question.multi_select {
                self.tick(&shown, question, given).await?;
                Key::Right
            } else {
                self.choose(&shown, question, given).await?
            };
            // One plain question has no review.
            if content.questions.is_empty() {
                return Ok(onward);
            }
            self.guard.press(onward).await?;
        }
        if questions.len() == 1 {
            self.see("Submit", |it| it.cursor().is_none()).await?;
            return Ok(Key::Enter);
        }
        let is_review = |it: &Dialog| it.choice(|label| label == "Submit answers") == Some(0);
        let review = self.see("the review", is_review).await?;
        self.aim_at(&review, 0).await
    }

    /// Gives the key that takes a question's one answer.
    async fn choose(
        &mut self,
        shown: &Dialog,
        question: &Question,
        given: &QuestionAnswer,
    ) -> Result<Key> {
        let mut options = question.options.iter();
        if let Some(row) = options.position(|it| given.selected.contains(&it.label)) {
            return self.aim_at(shown, row).await;
        }
        let text = given.text.as_deref().context("a question has no answer")?;
        self.move_to(question.options.len()).await?;
        self.write(text).await?;
        Ok(Key::Enter)
    }

    async fn tick(
        &mut self,
        shown: &Dialog,
        question: &Question,
        given: &QuestionAnswer,
    ) -> Result<()> {
        for (row, option) in question.options.iter().enumerate() {
            let wanted = given.selected.contains(&option.label);
            let is_right = |it: &Dialog| {
                let label = it.choices.get(row).map(|choice| choice.label());
                label.is_some_and(|label| label.starts_with("[ ]") != wanted)
            };
            if !is_right(shown) {
                let key = self.aim_at(shown, row).await?;
                self.guard.press(key).await?;
                self.see("the tick", is_right).await?;
            }
        }
        if let Some(text) = &given.text {
            self.move_to(question.options.len()).await?;
            self.write(text).await?;
            self.move_to(0).await?;
        }
        Ok(())
    }
}

/// Whether the choice with this label does what the answer means, and no more.
fn gives(label: &str, request: &Request, content: &PromptContent, answer: &Answer) -> bool {
    if let Some(mode) = prompts::next_mode(answer) {
        let does_more = label.contains("always allow") || label.contains("clear context");
        return label.starts_with("Yes") && label.contains(mode.words) && !does_more;
    }
    match content.effect_of(answer).unwrap_or(Effect::Deny) {
        Effect::Deny => {
            label == "No" || label.starts_with("No, ") || label.starts_with("Tell Claude")
        }
        Effect::AllowAlways => grants_as_promised(label, request, content),
        _ => label == "Yes",
    }
}

/// The dialog's own grant can be wider than the one that the user was shown.
fn grants_as_promised(label: &str, request: &Request, content: &PromptContent) -> bool {
    let squeezed = support::screen::squeeze;
    if prompts::promised_grant(content).map(squeezed) == Some(squeezed(label)) {
        return true;
    }
    let Some(grant) = prompts::hook_grant(request) else {
        return false;
    };
    let mut patterns = grant
        .rules
        .iter()
        .filter_map(|it| it.rule_content.as_deref());
    label.starts_with("Yes, ")
        && !label.contains("switch to")
        && !grant.rules.is_empty()
        && patterns.all(|it| contains(label, it.trim_matches(['/', '*'])))
}
