//! Every style, by what it is for. The colours are the terminal's own sixteen, so they suit its background.

use ratatui::style::{Color, Modifier, Style};

/// A style for each role that text can have.
pub struct Theme {
    pub accent: Style,
    pub muted: Style,
    pub strong: Style,
    pub code: Style,
    pub good: Style,
    pub bad: Style,
    pub warning: Style,
    pub question: Style,
    pub plan: Style,
}

impl Theme {
    pub fn from_environment() -> Self {
        Self::new(std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()))
    }

    pub fn new(coloured: bool) -> Self {
        let colour = |colour| {
            if coloured {
                Style::new().fg(colour)
            } else {
                Style::new()
            }
        };
        Self {
            accent: colour(Color::Cyan),
            muted: Style::new().add_modifier(Modifier::DIM),
            strong: Style::new().add_modifier(Modifier::BOLD),
            code: colour(Color::Cyan),
            good: colour(Color::Green),
            bad: colour(Color::Red),
            warning: colour(Color::Yellow),
            question: colour(Color::Blue),
            plan: colour(Color::Magenta),
        }
    }
}
