//! The menus behind `/rollback`: choosing a message or an earlier rollback, and then its files.

use beckon_web::{
    state::{
        Tone,
        rollback::{Selection, can_go_back, reachable_messages},
        text::{ago, excerpt},
    },
    ws_types::{
        ItemBody, ItemId, RollbackId, SessionId,
        rollback::{
            ApplyRollback, FileChange, ListRollbacks, PastRollback, PreviewRollback, PreviewUndo,
            RollbackPlan, UndoRollback,
        },
    },
};

use super::{
    App,
    menu::{Menu, MenuRow, choice},
};
use crate::now;

/// What a preview is of.
#[derive(Clone)]
enum Goal {
    GoBack(ItemId),
    Undo { id: RollbackId, finish: bool },
}

/// A preview that is being looked at.
#[derive(Clone)]
struct Preview {
    session_id: SessionId,
    goal: Goal,
    selection: Selection,
}

/// A menu's choices all own the preview, of which there is one copy.
type SharedPreview = std::rc::Rc<Preview>;

impl App {
    pub(super) fn pick_rollback(&mut self) {
        let Some(session_id) = self.current.clone() else {
            return;
        };
        let call = ListRollbacks {
            session_id: session_id.clone(),
        };
        self.call(&call, move |app, past| {
            let mut choices = app.message_choices(&session_id);
            for past in past {
                choices.extend(undo_choices(&session_id, past));
            }
            if choices.is_empty() {
                let why = "There is no message to go back to now. The agent must be idle.";
                app.tell(Tone::Info, why);
            } else {
                app.menu = Some(Menu::list("Go back to before which message?", choices));
            }
        });
    }

    fn message_choices(&self, id: &SessionId) -> Vec<MenuRow> {
        let mut choices = Vec::new();
        if self.view.session(id).is_some_and(|it| can_go_back(it))
            && let Some(transcript) = self.view.transcript(id)
        {
            for row in reachable_messages(transcript.rows()) {
                if let ItemBody::User { text, .. } = &row.body {
                    let goal = Goal::GoBack(row.id.clone());
                    choices.push(goal_choice(excerpt(text, 70), ago(row.at, now()), id, goal));
                }
            }
        }
        choices
    }

    fn preview_rollback(&mut self, session_id: SessionId, goal: Goal) {
        let shown = (session_id.clone(), goal.clone());
        let show = move |app: &mut Self, plan: RollbackPlan| {
            let (session_id, goal) = shown;
            let preview = Preview {
                session_id,
                goal,
                selection: Selection::new(plan),
            };
            app.menu = Some(preview_menu(preview.into()));
        };
        match goal {
            Goal::GoBack(item_id) => {
                let call = PreviewRollback {
                    session_id,
                    item_id,
                };
                self.call(&call, show);
            }
            Goal::Undo { id, finish } => {
                let call = PreviewUndo {
                    session_id,
                    rollback_id: Some(id),
                    finish,
                };
                self.call(&call, show);
            }
        }
    }

    fn confirm_rollback(&mut self, preview: &Preview) {
        let session_id = preview.session_id.clone();
        let choice = preview.selection.choice();
        match preview.goal.clone() {
            Goal::GoBack(item_id) => {
                let call = ApplyRollback {
                    session_id,
                    item_id,
                    choice,
                };
                self.call(&call, |app, _| {
                    app.tell(Tone::Info, "Went back. /rollback can undo it for files.");
                });
            }
            Goal::Undo { id, finish } => {
                let call = UndoRollback {
                    session_id,
                    rollback_id: Some(id),
                    finish,
                    choice,
                };
                self.call(&call, |app, done| {
                    app.tell(Tone::Info, format!("Files changed: {}.", done.files.len()));
                });
            }
        }
    }
}

fn goal_choice(label: String, detail: String, session: &SessionId, goal: Goal) -> MenuRow {
    let session = session.clone();
    choice(label, detail, |app| app.preview_rollback(session, goal))
}

fn undo_choices(session: &SessionId, past: PastRollback) -> Vec<MenuRow> {
    let one = |verb: &str, finish| {
        let goal = Goal::Undo {
            id: past.rollback_id.clone(),
            finish,
        };
        let detail = format!("{} · files only", ago(past.at, now()));
        goal_choice(format!("{verb}: {}", past.label), detail, session, goal)
    };
    let mut choices = vec![one("Undo", false)];
    if past.unfinished {
        choices.push(one("Finish", true));
    }
    choices
}

fn preview_menu(preview: SharedPreview) -> Menu {
    let (title, verb) = match preview.goal {
        Goal::GoBack(_) => ("The agent forgets that message and all after it", "Go back"),
        Goal::Undo { finish: true, .. } => ("The conversation stays as it is", "Finish"),
        Goal::Undo { finish: false, .. } => ("The conversation stays as it is", "Undo"),
    };
    let confirmed = preview.clone();
    let mut choices = vec![
        choice(verb, preview.selection.summary(), move |app| {
            app.confirm_rollback(&confirmed);
        }),
        choice("Cancel", "", |_| ()),
    ];
    for group in preview.selection.groups() {
        let place = choices.len();
        let count = format!("{} in all", group.files.len());
        let heading = format!("{} {}", mark(&preview, &group.files), group.whose);
        choices.push(toggle(&preview, heading, count, group.files.clone(), place));
        for file in group.files {
            let label = format!("{} {}", file.action.label(), file.path);
            let files = vec![file];
            let label = format!("  {} {label}", mark(&preview, &files));
            choices.push(toggle(&preview, label, String::new(), files, choices.len()));
        }
    }
    let mut menu = Menu::list(title, choices);
    menu.text = preview.selection.notes().map(String::from).collect();
    menu
}

fn mark(preview: &Preview, files: &[FileChange]) -> &'static str {
    match preview.selection.count(files) {
        0 => "[ ]",
        count if count == files.len() => "[x]",
        _ => "[-]",
    }
}

/// A choice that turns these files on or off, and shows the menu again with the cursor at `place`.
fn toggle(
    preview: &SharedPreview,
    label: String,
    detail: String,
    files: Vec<FileChange>,
    place: usize,
) -> MenuRow {
    let preview = preview.clone();
    choice(label, detail, move |app| {
        let mut preview = Preview::clone(&preview);
        preview.selection.toggle(&files);
        let mut menu = preview_menu(preview.into());
        menu.cursor = place;
        app.menu = Some(menu);
    })
}
