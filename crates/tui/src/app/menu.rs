//! A box with a list that is filtered by typing, or with one line to fill in.

use crossterm::event::{KeyCode, KeyEvent};

use super::App;
use crate::editor::Editor;
use crate::editor::is_control;

type Action = Box<dyn FnOnce(&mut App, String)>;

/// One row of a menu.
pub struct MenuRow {
    pub label: String,
    pub detail: String,
    /// It is given what was typed.
    action: Action,
}

/// A list to choose from, with a field to type in.
pub struct Menu {
    pub title: String,
    /// Shown above the field.
    pub text: Vec<String>,
    pub field: Editor,
    pub cursor: usize,
    choices: Vec<MenuRow>,
    filters: bool,
}

pub fn choice(
    label: impl Into<String>,
    detail: impl Into<String>,
    action: impl FnOnce(&mut App) + 'static,
) -> MenuRow {
    MenuRow {
        label: label.into(),
        detail: detail.into(),
        action: Box::new(|app, _| action(app)),
    }
}

impl Menu {
    pub fn list(title: &str, choices: Vec<MenuRow>) -> Self {
        Self {
            title: title.into(),
            text: Vec::new(),
            field: Editor::new("Type to filter"),
            cursor: 0,
            choices,
            filters: true,
        }
    }

    pub fn question(
        title: &str,
        value: &str,
        then: impl FnOnce(&mut App, String) + 'static,
    ) -> Self {
        let mut field = Editor::new("");
        field.set(value);
        let accept = MenuRow {
            label: "OK".into(),
            detail: String::new(),
            action: Box::new(then),
        };
        Self {
            field,
            filters: false,
            ..Self::list(title, vec![accept])
        }
    }

    /// Each with its place among all the choices.
    pub fn shown(&self) -> Vec<(usize, &MenuRow)> {
        let query = self.field.text().to_lowercase();
        let fits = |choice: &MenuRow| {
            !self.filters
                || format!("{} {}", choice.label, choice.detail)
                    .to_lowercase()
                    .contains(&query)
        };
        self.choices
            .iter()
            .enumerate()
            .filter(|(_, choice)| fits(choice))
            .collect()
    }

    /// Puts itself back unless the key closes it.
    pub fn key(mut self, key: KeyEvent, app: &mut App) {
        let count = self.shown().len().max(1);
        let chosen = self.shown().get(self.cursor).map(|(place, _)| *place);
        match (key.code, chosen) {
            _ if key.code == KeyCode::Esc || is_control(key, 'c') => return,
            (KeyCode::Enter, Some(place)) => {
                return (self.choices.swap_remove(place).action)(
                    app,
                    self.field.text().trim().into(),
                );
            }
            (KeyCode::Down, _) => self.cursor = (self.cursor + 1) % count,
            (KeyCode::Up, _) => self.cursor = (self.cursor + count - 1) % count,
            _ => {
                self.field.key(key);
                self.cursor = 0;
            }
        }
        app.menu = Some(self);
    }
}
