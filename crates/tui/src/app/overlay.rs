//! What keys do to a prompt.

use std::{cell::RefCell, rc::Rc, sync::Arc};

use beckon_web::ws_types::{
    Answer, Effect, InteractivePrompt, Key, Millis, PromptOption, Question, Rights, TextInput,
};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use ratatui::text::Line;

use crate::editor::{Editor, is_control};

/// Keys answer nothing for this long after it opens, or after the last of a run of typed-ahead letters.
const GUARD_MS: Millis = 500;

/// The prompt that is shown, with the cursor and the answer so far.
pub struct Overlay {
    pub prompt: Arc<InteractivePrompt>,
    /// Its session's folder.
    pub folder: String,
    pub rights: Rights,
    /// Over the options, and then the row for text.
    pub cursor: usize,
    /// Which of several questions is shown.
    pub question: usize,
    pub answer: Answer,
    /// The field, while it is being typed in.
    pub text: Option<Editor>,
    /// How far the whole request is scrolled, while it is open.
    pub whole: Option<usize>,
    /// The request as it was last laid out, and at which width. A large one takes long.
    pub laid_out: RefCell<Option<(usize, Rc<Vec<Line<'static>>>)>>,
    armed_at: Millis,
}

/// What a key in a prompt leads to.
#[derive(Debug, PartialEq)]
pub enum Reaction {
    Nothing,
    /// A letter that was meant for the composer.
    TypedAhead(char),
    Hide,
    Answer(Answer),
    /// A key for a `screen` prompt at this revision.
    Press(u64, Key),
}

impl Overlay {
    pub fn new(prompt: Arc<InteractivePrompt>, now: Millis) -> Self {
        Self {
            prompt,
            folder: String::new(),
            rights: Rights::Full,
            cursor: 0,
            question: 0,
            answer: Answer::default(),
            text: None,
            whole: None,
            laid_out: RefCell::default(),
            armed_at: now + GUARD_MS,
        }
    }

    pub fn is_armed(&self, now: Millis) -> bool {
        now >= self.armed_at
    }

    /// Whether its login can do nothing about it. Keys for a screen need full rights.
    pub fn is_read_only(&self) -> bool {
        match self.prompt.content.screen {
            Some(_) => self.rights < Rights::Full,
            None => self.rights < Rights::Answer,
        }
    }

    pub fn asked(&self) -> Option<&Question> {
        self.prompt.content.questions.get(self.question)
    }

    pub fn options(&self) -> &[PromptOption] {
        self.asked()
            .map_or(&self.prompt.content.options, |question| &question.options)
    }

    pub fn text_input(&self) -> Option<&TextInput> {
        self.asked()
            .map_or(&self.prompt.content.text_input, |question| {
                &question.text_input
            })
            .as_ref()
    }

    pub fn is_ticked(&self, option: &PromptOption) -> bool {
        self.asked()
            .and_then(|it| self.answer.answers.get(&it.id))
            .is_some_and(|given| given.selected.contains(&option.value))
    }

    pub fn key(&mut self, key: KeyEvent, now: Millis) -> Reaction {
        let letter = key.code.as_char().filter(|_| {
            !key.modifiers
                .intersects(KeyModifiers::CONTROL | KeyModifiers::ALT)
        });
        if !self.is_armed(now) {
            let Some(letter) = letter.filter(|_| self.prompt.content.screen.is_none()) else {
                return Reaction::Nothing;
            };
            self.armed_at = now + GUARD_MS;
            return Reaction::TypedAhead(letter);
        }
        if self.is_read_only() && self.whole.is_none() && !is_control(key, 'o') {
            return if key.code == KeyCode::Esc {
                Reaction::Hide
            } else {
                Reaction::Nothing
            };
        }
        if let Some(screen) = &self.prompt.content.screen {
            return keypad(key.code, letter).map_or(Reaction::Nothing, |key| {
                Reaction::Press(screen.revision, key)
            });
        }
        if let Some(top) = self.whole {
            self.whole = match key.code {
                KeyCode::Down | KeyCode::Char('j') => Some(top + 1),
                KeyCode::Up | KeyCode::Char('k') => Some(top.saturating_sub(1)),
                KeyCode::PageDown | KeyCode::Char(' ') => Some(top + 15),
                KeyCode::PageUp => Some(top.saturating_sub(15)),
                _ => None,
            };
        } else if is_control(key, 'o') {
            self.whole = Some(0);
        } else if let Some(field) = &mut self.text {
            if key.code == KeyCode::Esc {
                self.text = None;
            } else if field.key(key) && !field.text().trim().is_empty() {
                let text = field.text();
                return self.typed(text);
            }
        } else {
            return self.list_key(key.code, letter);
        }
        Reaction::Nothing
    }

    fn list_key(&mut self, code: KeyCode, letter: Option<char>) -> Reaction {
        let options = self.options().len();
        let content = &self.prompt.content;
        let rows = (options + usize::from(self.text_input().is_some())).max(1);
        let with = |effect| {
            content
                .option_with(effect)
                .map(|option| Reaction::Answer(Answer::option(&option.value)))
        };
        let many = self.asked().is_some_and(|question| question.multi_select);
        match (code, letter) {
            (KeyCode::Down, _) | (_, Some('j')) => self.cursor = (self.cursor + 1) % rows,
            (KeyCode::Up, _) | (_, Some('k')) => self.cursor = (self.cursor + rows - 1) % rows,
            (KeyCode::Esc, _) => return with(Effect::Deny).unwrap_or(Reaction::Hide),
            (_, Some('n')) => return with(Effect::Deny).unwrap_or(Reaction::Nothing),
            (_, Some('y')) => return with(Effect::Allow).unwrap_or(Reaction::Nothing),
            (KeyCode::Enter, _) if many && self.cursor < options => return self.advance(),
            (KeyCode::Right, _) if self.asked().is_some() => return self.advance(),
            (KeyCode::Left, _) => {
                (self.question, self.cursor) = (self.question.saturating_sub(1), 0)
            }
            (KeyCode::Enter, _) => return self.choose(self.cursor),
            (_, Some(' ')) if many => return self.choose(self.cursor),
            (KeyCode::Tab, _) => return self.choose(options),
            (_, Some(digit @ '1'..='9')) => return self.choose(digit as usize - '1' as usize),
            _ => {}
        }
        Reaction::Nothing
    }

    fn choose(&mut self, row: usize) -> Reaction {
        let Some(option) = self.options().get(row).cloned() else {
            if let Some(input) = self.text_input().filter(|_| row == self.options().len()) {
                (self.text, self.cursor) = (Some(Editor::new(&input.placeholder)), row);
            }
            return Reaction::Nothing;
        };
        let Some(question) = self.asked().cloned() else {
            return Reaction::Answer(Answer::option(option.value));
        };
        let was_ticked = self.is_ticked(&option) && question.multi_select;
        let given = self.answer.answers.entry(question.id).or_default();
        given
            .selected
            .retain(|other| question.multi_select && *other != option.value);
        given.selected.extend((!was_ticked).then_some(option.value));
        given.text.take_if(|_| !question.multi_select);
        if question.multi_select {
            Reaction::Nothing
        } else {
            self.advance()
        }
    }

    fn typed(&mut self, text: String) -> Reaction {
        let Some(question) = self.asked().cloned() else {
            return Reaction::Answer(Answer::text(text));
        };
        let given = self.answer.answers.entry(question.id).or_default();
        given.selected.retain(|_| question.multi_select);
        given.text = Some(text);
        self.advance()
    }

    /// Goes on to the next question, if this one has what it needs. After the last, answers.
    fn advance(&mut self) -> Reaction {
        let answered = |it: &Question| {
            it.optional
                || self
                    .answer
                    .answers
                    .get(&it.id)
                    .is_some_and(|given| *given != Default::default())
        };
        if !self.asked().is_some_and(answered) {
            return Reaction::Nothing;
        }
        if self.question + 1 == self.prompt.content.questions.len() {
            return Reaction::Answer(self.answer.clone());
        }
        (self.question, self.cursor, self.text) = (self.question + 1, 0, None);
        Reaction::Nothing
    }
}

fn keypad(code: KeyCode, letter: Option<char>) -> Option<Key> {
    Some(match code {
        KeyCode::Up => Key::Up,
        KeyCode::Down => Key::Down,
        KeyCode::Left => Key::Left,
        KeyCode::Right => Key::Right,
        KeyCode::Enter => Key::Enter,
        KeyCode::Esc => Key::Escape,
        KeyCode::Tab => Key::Tab,
        KeyCode::BackTab => Key::BackTab,
        KeyCode::Backspace => Key::Backspace,
        _ => Key::Char(letter?),
    })
}

#[cfg(test)]
mod tests {
    use beckon_web::ws_types::PromptContent;

    use super::*;

    fn permission() -> Overlay {
        let options = vec![
            PromptOption::allow(),
            PromptOption::allow_always(""),
            PromptOption::deny(),
        ];
        Overlay::new(
            Arc::new(InteractivePrompt {
                content: PromptContent {
                    options,
                    ..Default::default()
                },
                ..Default::default()
            }),
            0,
        )
    }

    #[test]
    fn someone_who_keeps_typing_as_it_opens_answers_nothing() {
        let mut overlay = permission();
        for (step, letter) in (1..).zip("say yes 1 time".chars()) {
            assert_eq!(
                overlay.key(KeyCode::Char(letter).into(), step * 200),
                Reaction::TypedAhead(letter)
            );
        }
        assert_eq!(overlay.key(KeyCode::Enter.into(), 3000), Reaction::Nothing);
    }

    #[test]
    fn each_accelerator_chooses_its_option() {
        use KeyCode::*;
        let cases: [(&[KeyCode], _); 8] = [
            (&[Enter], "allow"),
            (&[Char('y')], "allow"),
            (&[Char('2')], "allow-always"),
            (&[Char('j'), Down, Char('k'), Enter], "allow-always"),
            (&[Up, Enter], "deny"),
            (&[Char('3')], "deny"),
            (&[Char('n')], "deny"),
            (&[Esc], "deny"),
        ];
        for (keys, option) in cases {
            let mut overlay = permission();
            let reactions: Vec<_> = keys
                .iter()
                .map(|key| overlay.key((*key).into(), GUARD_MS))
                .collect();
            assert_eq!(
                reactions.last(),
                Some(&Reaction::Answer(Answer::option(option))),
                "{keys:?}"
            );
        }
    }
}
