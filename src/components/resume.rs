//! Resuming ended sessions.

use leptos::prelude::*;

use super::{
    controls::{button, group, live, nothing, problem, text},
    icon::icons,
};
use crate::{
    browser::{self, api},
    hooks::{CallState, Connection, use_connection},
    state::{Tone, text::session_title},
    ws_types::calls::ResumeSession,
};

/// Why a resume was refused. If that was only because the conversation is open elsewhere, `force` is offered.
pub fn refusal(action: CallState, force: impl Fn() + Copy + Send + Sync + 'static) -> AnyView {
    live(move || {
        let Some(message) = action.error.get() else {
            return nothing();
        };
        let mut parts = vec![problem(message)];
        if action.conflict.get() {
            parts.push(button("button danger", "", "Resume anyway", force));
        }
        group("stack tight refusal", parts)
    })
}

/// Offers to resume every session that a restart of the machine cut off.
pub fn interrupted_banner() -> AnyView {
    let connection = use_connection();
    let busy = RwSignal::new(false);
    let count = Memo::new(move |_| interrupted(connection).len());
    let resume_all = move || {
        if busy.get_untracked() {
            return;
        }
        busy.set(true);
        let sessions = untrack(|| interrupted(connection));
        browser::spawn(async move {
            for (title, request) in sessions {
                if let Err(why) = api::call(&request).await {
                    connection.notify(Tone::Problem, format!("“{title}” was not resumed: {why}"));
                }
            }
            busy.try_set(false);
        });
    };
    live(move || {
        let words = match count.get() {
            0 => return nothing(),
            1 => "1 session was interrupted".to_owned(),
            several => format!("{several} sessions were interrupted"),
        };
        let offer = if busy.get() {
            text("spinner", "")
        } else {
            button("button", icons::FORWARD, "Resume all", resume_all)
        };
        group("interrupted", vec![text("", words), offer])
    })
}

/// Each interrupted session's title, and the call that resumes it.
fn interrupted(connection: Connection) -> Vec<(String, ResumeSession)> {
    let mut all = Vec::new();
    for session in connection.sessions().unwrap_or_default() {
        if session.interrupted && session.can_resume() {
            let request = ResumeSession {
                session_id: session.session_id.clone(),
                ..ResumeSession::default()
            };
            all.push((session_title(&session).to_owned(), request));
        }
    }
    all
}
