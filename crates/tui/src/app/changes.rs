//! `/changes`: a scope, then its files, then each file's diff.

use std::sync::Arc;

use beckon_web::{
    state::{
        Tone,
        changes::{SCOPES, file_facts, totals_label},
    },
    ws_types::changes::{ChangedFile, Changes, FileDiff, ListChanges, MarkChangesSeen, ReadChange},
};
use crossterm::event::{KeyCode, KeyEvent};

use super::{
    App,
    menu::{Menu, choice},
};
use crate::editor::is_control;

/// The diff that is on screen.
pub struct OpenDiff {
    pub changes: Arc<Changes>,
    /// Its file's place among those.
    pub place: usize,
    /// Its pages so far, joined.
    pub diff: FileDiff,
    /// How many of its lines are above the screen.
    pub top: usize,
}

impl OpenDiff {
    pub fn file(&self) -> &ChangedFile {
        &self.changes.files[self.place]
    }
}

fn read_request(file: &ChangedFile, skip: usize) -> ReadChange {
    ReadChange {
        path: file.path.clone(),
        from: file.from.clone(),
        to: file.to.clone(),
        skip,
    }
}

impl App {
    pub(super) fn pick_scope(&mut self) {
        let choices = SCOPES.map(|(scope, label)| {
            let request = ListChanges {
                session_id: self.current.clone().unwrap_or_default(),
                scope,
            };
            choice(label, "", move |app| app.list_changes(request))
        });
        self.menu = Some(Menu::list("Changes", choices.into()));
    }

    fn list_changes(&mut self, request: ListChanges) {
        let session_id = request.session_id.clone();
        self.call(&request, move |app, changes| {
            if let Some(snapshot) = changes.snapshot.clone() {
                app.call(
                    &MarkChangesSeen {
                        session_id,
                        snapshot,
                    },
                    |_, ()| (),
                );
            }
            match changes.files.is_empty() {
                true => app.tell(
                    Tone::Info,
                    format!("No changes. {}", changes.notes.join(" ")),
                ),
                false => app.pick_changed_file(Arc::new(changes), 0),
            }
        });
    }

    fn pick_changed_file(&mut self, changes: Arc<Changes>, cursor: usize) {
        let choices = changes.files.iter().enumerate().map(|(place, file)| {
            let facts = file_facts(file).join(", ");
            let detail = format!("+{} −{}  {facts}", file.added, file.removed);
            let changes = changes.clone();
            choice(&file.path, detail, move |app| app.open_diff(changes, place))
        });
        let mut menu = Menu::list(&totals_label(changes.totals), choices.collect());
        menu.text.clone_from(&changes.notes);
        menu.cursor = cursor;
        self.menu = Some(menu);
    }

    fn open_diff(&mut self, changes: Arc<Changes>, place: usize) {
        let request = read_request(&changes.files[place], 0);
        self.call(&request, move |app, diff| {
            app.diff = Some(OpenDiff {
                changes,
                place,
                diff,
                top: 0,
            });
        });
    }

    pub(super) fn diff_key(&mut self, key: KeyEvent) {
        let Some(open) = &mut self.diff else { return };
        let changes = open.changes.clone();
        let place = open.place;
        let page = self.page.saturating_sub(4).max(1) as isize;
        let step = match key.code {
            _ if key.code == KeyCode::Esc || is_control(key, 'c') => {
                self.diff = None;
                return self.pick_changed_file(changes, place);
            }
            KeyCode::Left if place > 0 => return self.open_diff(changes, place - 1),
            KeyCode::Right if place + 1 < changes.files.len() => {
                return self.open_diff(changes, place + 1);
            }
            KeyCode::Up => -1,
            KeyCode::Down => 1,
            KeyCode::PageUp => -page,
            KeyCode::PageDown | KeyCode::Char(' ') => page,
            _ => return,
        };
        let held = open.diff.lines.len();
        open.top = open
            .top
            .saturating_add_signed(step)
            .min(held.saturating_sub(1));
        if open.diff.more > 0 && open.top + 2 * self.page >= held {
            let request = read_request(open.file(), held);
            self.load_more_diff(request);
        }
    }

    fn load_more_diff(&mut self, request: ReadChange) {
        self.call(&request.clone(), move |app, page| {
            if let Some(open) = &mut app.diff
                && read_request(open.file(), open.diff.lines.len()) == request
            {
                open.diff.lines.extend(page.lines);
                open.diff.more = page.more;
            }
        });
    }
}
