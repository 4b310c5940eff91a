//! A text field.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::{Modifier, Style};
use ratatui_textarea::{TextArea, WrapMode};

/// Text that is being typed, with its cursor.
#[derive(Clone, Debug)]
pub struct Editor(pub TextArea<'static>);

impl Editor {
    pub fn new(hint: &str) -> Self {
        let mut area = TextArea::default();
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_cursor_line_style(Style::new());
        area.set_placeholder_text(beckon_web::state::text::reveal(hint));
        area.set_placeholder_style(Style::new().add_modifier(Modifier::DIM));
        Self(area)
    }

    pub fn text(&self) -> String {
        self.0.lines().join("\n")
    }

    pub fn set(&mut self, text: &str) {
        self.0.clear();
        self.insert(text);
    }

    /// Terminals paste line ends as carriage returns. No other control character is kept.
    pub fn insert(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        self.0
            .insert_str(text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), ""));
    }

    /// Returns whether the key submits. Alt+Enter and Ctrl+J make a new line.
    pub fn key(&mut self, key: KeyEvent) -> bool {
        match (key.code, key.modifiers) {
            (KeyCode::Enter, KeyModifiers::NONE) => return true,
            (KeyCode::Enter, _) | (KeyCode::Char('j'), KeyModifiers::CONTROL) => {
                self.0.insert_newline()
            }
            (KeyCode::Char('u'), KeyModifiers::CONTROL) => {
                self.0.delete_line_by_head();
            }
            _ => {
                self.0.input(key);
            }
        }
        false
    }

    pub fn word_before_cursor(&self) -> String {
        let cursor = self.0.cursor();
        let before: String = self.0.lines()[cursor.0].chars().take(cursor.1).collect();
        before
            .rsplit(char::is_whitespace)
            .next()
            .unwrap_or_default()
            .to_owned()
    }

    pub fn replace_word(&mut self, with: &str) {
        for _ in self.word_before_cursor().chars() {
            self.0.delete_char();
        }
        self.insert(with);
    }

    /// The rows that it needs at this width, within reason.
    pub fn height(&self, width: u16) -> u16 {
        let rows = |line: &String| {
            unicode_width::UnicodeWidthStr::width(line.as_str()) / usize::from(width.max(1)) + 1
        };
        self.0
            .lines()
            .iter()
            .take(8)
            .map(rows)
            .sum::<usize>()
            .min(8) as u16
    }
}

/// Whether a key is Ctrl with this letter.
pub fn is_control(key: KeyEvent, letter: char) -> bool {
    key.code == KeyCode::Char(letter) && key.modifiers == KeyModifiers::CONTROL
}
