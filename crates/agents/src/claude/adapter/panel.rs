//! A slash command that opens a panel, such as `/stats`, leaves no record. Its row is the panel's text.

use std::time::Duration;

use beckon_web::ws_types::Millis;
use serde::Deserialize;
use tokio::time::Instant;

use super::ClaudeAdapter;
use crate::{
    Env, Event,
    claude::{
        chat::markup::folded_output,
        config_dir,
        screen::{self, ScreenView},
        status::Status,
    },
    support::{LinesBack, mask_secrets},
    tmux::Screen,
};

/// A panel belongs to a command that was entered at most this long before it opened.
const MAX_OPENING_MILLIS: Millis = 3000;
/// A panel fills in for a moment. What it shows later is the user's own browsing.
const FILLS_IN_FOR: Duration = Duration::from_secs(3);
/// Other sessions write to the same history.
const MAX_HISTORY_LINES: usize = 50;

/// The panel that is open.
pub(super) struct Panel {
    opened: Instant,
    command: Option<Entered>,
    reported: String,
}

/// A line of `history.jsonl`, which has all that was entered in any composer.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entered {
    display: String,
    timestamp: Millis,
    session_id: String,
}

impl ClaudeAdapter {
    pub(super) fn report_panel(&mut self, view: &ScreenView, screen: &Screen) {
        let Some(status) = self.sources.status.latest().filter(|it| it.shows_panel()) else {
            self.panel = None;
            return;
        };
        let panel = self.panel.get_or_insert_with(|| Panel {
            opened: Instant::now(),
            command: None,
            reported: String::new(),
        });
        if *view != ScreenView::Unknown || panel.opened.elapsed() > FILLS_IN_FOR {
            return;
        }
        if panel.command.is_none() {
            panel.command = opening_command(&self.launch.env, status);
        }
        let text = screen::panel_text(&screen.text);
        if let Some(command) = &panel.command
            && text != panel.reported
        {
            let id = format!("panel:{}", command.timestamp);
            let output = mask_secrets(&text, &self.launch.env);
            let row = folded_output(&id, command.display.trim(), &output);
            self.report.send(Event::Item(row));
            panel.reported = text;
        }
    }
}

fn opening_command(env: &Env, status: &Status) -> Option<Entered> {
    let history = LinesBack::open(config_dir(env).join("history.jsonl"), None).ok()?;
    let last = history
        .take(MAX_HISTORY_LINES)
        .filter_map(|line| line.json::<Entered>())
        .find(|entered| entered.session_id == status.session_id)?;
    let is_recent = last.timestamp.abs_diff(status.status_updated_at?) <= MAX_OPENING_MILLIS;
    (is_recent && last.display.starts_with('/')).then_some(last)
}
