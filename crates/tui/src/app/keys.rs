//! Who gets a key: an overlay first, then a menu, then the chat.

use beckon_client::new_id;
use beckon_web::{
    state::Tone,
    ws_types::{
        ClientMessage, ModeKind, PromptResponse, Status,
        calls::{Interrupt, SetMode},
    },
};
use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind};

use super::{App, ExitReason, Scroll, overlay::Reaction};
use crate::editor::is_control;
use crate::now;

/// The keys that only a login with full rights has.
pub const STEERING_KEYS: [&str; 3] = ["Enter", "Shift+Tab", "Esc"];

pub const HELP: [(&str, &str); 8] = [
    ("Enter", "Send. Alt+Enter or Ctrl+J makes a new line"),
    ("Up, Down", "Earlier messages"),
    ("PgUp, PgDn", "Scroll"),
    ("Shift+Tab", "The usual mode, Plan, Ask"),
    ("Esc", "Cancel the running turn"),
    ("Ctrl+C", "The same, or leave when idle"),
    ("Ctrl+O", "Show tools, thinking or a clipped command whole"),
    ("Ctrl+P", "Put prompts aside, or bring them back"),
];

impl App {
    pub fn input(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind == KeyEventKind::Press => self.key(key),
            Event::Paste(text) => match (
                self.overlay.as_mut().and_then(|it| it.text.as_mut()),
                &mut self.menu,
            ) {
                (Some(field), _) => field.insert(&text),
                (_, Some(menu)) => {
                    menu.field.insert(&text);
                    menu.cursor = 0;
                }
                _ => self.editor.insert(&text),
            },
            _ => {}
        }
    }

    fn key(&mut self, key: KeyEvent) {
        self.has_typed = true;
        let seen: Vec<_> = self.view.notices().iter().map(|notice| notice.id).collect();
        seen.into_iter()
            .for_each(|id| self.change(|view| view.dismiss_notice(id)));
        if is_control(key, 'p') {
            self.hidden = self
                .view
                .inbox()
                .filter(|_| self.overlay.is_some())
                .map(|prompt| prompt.request_id.clone())
                .collect();
        } else if self.overlay.is_some() && !is_control(key, 'c') {
            self.overlay_key(key);
        } else if let Some(menu) = self.menu.take() {
            menu.key(key, self);
        } else if self.diff.is_some() {
            self.diff_key(key);
        } else if !self.completion_key(key) {
            self.chat_key(key);
        }
    }

    fn overlay_key(&mut self, key: KeyEvent) {
        let Some(overlay) = &mut self.overlay else {
            return;
        };
        let request_id = overlay.prompt.request_id.clone();
        match overlay.key(key, now()) {
            Reaction::Nothing => {}
            Reaction::TypedAhead(letter) if self.menu.is_none() => {
                self.editor.insert(&letter.to_string())
            }
            Reaction::TypedAhead(_) => {}
            Reaction::Hide => self.hidden.push(request_id),
            Reaction::Answer(answer) => self.change(|view| {
                view.respond(PromptResponse {
                    request_id,
                    response_id: new_id(),
                    answer,
                    ..PromptResponse::default()
                })
            }),
            Reaction::Press(revision, key) => self.change(|view| {
                view.send_now(ClientMessage::ScreenKey {
                    request_id,
                    revision,
                    key,
                })
            }),
        }
    }

    fn chat_key(&mut self, key: KeyEvent) {
        let running = self.session().filter(|session| {
            matches!(session.status, Status::Working | Status::Waiting) && self.may_steer()
        });
        let running = running.map(|session| Interrupt {
            session_id: session.session_id.clone(),
        });
        let row = self.editor.0.cursor().0;
        let rows = self.editor.0.lines().len();
        match (key.code, running) {
            (_, Some(turn)) if key.code == KeyCode::Esc || is_control(key, 'c') => {
                self.call(&turn, |_, ()| ())
            }
            _ if is_control(key, 'c') => self.exit = Some(ExitReason::Quit),
            _ if is_control(key, 'o') => self.verbose = !self.verbose,
            (KeyCode::Esc, _) => self.scroll = None,
            (KeyCode::BackTab, _) if self.may_steer() => {
                self.next_mode(&[ModeKind::Normal, ModeKind::Plan, ModeKind::Ask])
            }
            (KeyCode::PageUp | KeyCode::PageDown, _) => self.turn_page(key.code == KeyCode::PageUp),
            (KeyCode::Up, _) if row == 0 && (self.editor.0.is_empty() || self.history.back > 0) => {
                self.recall(1)
            }
            (KeyCode::Down, _) if row + 1 == rows && self.history.back > 0 => self.recall(-1),
            _ if self.editor.key(key) => self.submit(),
            _ => self.complete(),
        }
    }

    /// Moves to the next of these kinds that the session has.
    pub(super) fn next_mode(&mut self, cycle: &[ModeKind]) {
        let Some(session) = self.session() else {
            return;
        };
        let modes: Vec<_> = cycle
            .iter()
            .filter_map(|kind| session.modes.iter().find(|mode| mode.kind == *kind))
            .collect();
        let place = modes.iter().position(|mode| {
            Some(&mode.id) == session.pending_mode.as_ref().or(session.mode.as_ref())
        });
        match modes
            .get(place.map_or(0, |place| place + 1))
            .or(modes.first())
            .filter(|_| modes.len() > 1)
        {
            Some(next) => self.call(
                &SetMode {
                    session_id: session.session_id.clone(),
                    mode: next.id.clone(),
                },
                |_, ()| (),
            ),
            None => self.tell(Tone::Info, "This session has no other mode."),
        }
    }

    fn turn_page(&mut self, up: bool) {
        let newest = self
            .current
            .as_ref()
            .and_then(|id| Some(self.view.transcript(id)?.rows().last()?.seq));
        let Scroll { last_row, lines_up } = self.scroll.unwrap_or(Scroll {
            last_row: newest.unwrap_or(0),
            lines_up: 0,
        });
        let step = self.page.saturating_sub(2).max(1);
        let lines_up = if up {
            lines_up + step
        } else {
            lines_up.saturating_sub(step)
        };
        self.scroll = (lines_up > 0).then_some(Scroll { last_row, lines_up });
    }

    fn recall(&mut self, steps: isize) {
        let super::History { sent, back } = &mut self.history;
        *back = back.saturating_add_signed(steps).min(sent.len());
        self.editor
            .set(sent.get(sent.len() - *back).map_or("", String::as_str));
    }
}
