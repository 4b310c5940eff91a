//! Fetching the prompts and rows that slim frames left out, once they are on the screen.

use std::time::Duration;

use anyhow::Result;
use beckon_web::{
    state::omitted::loads_unasked,
    ws_types::{Item, ItemBody, RequestId, SessionId},
};

use super::App;
use crate::backend::request;

const RETRY_AFTER: Duration = Duration::from_secs(2);

/// The next draw asks again for what failed, so a failure is reported only after a wait.
async fn reply_or_wait<T>(call: impl Future<Output = Result<T>>) -> Option<T> {
    if let Ok(reply) = call.await {
        return Some(reply);
    }
    tokio::time::sleep(RETRY_AFTER).await;
    None
}

impl App {
    pub(super) fn fetch_prompt(&mut self, id: &RequestId) {
        let Some(call) = self.view.fetch_prompt(id) else {
            return;
        };
        let reply = reply_or_wait(request(&self.backend, &call));
        self.when_done(reply, move |app, whole| {
            app.change(|view| view.prompt_fetched(&call.request_id, whole));
        });
    }

    /// Fetches a cut row that is in view, if it would be drawn whole.
    pub fn fetch_row(&mut self, session: &SessionId, row: &Item) {
        let is_folded = matches!(row.body, ItemBody::Tool(_) | ItemBody::Thinking { .. });
        let is_wanted = self.verbose || (!is_folded && loads_unasked(row));
        if is_wanted && let Some(fetch) = self.view.fetch_row(session, &row.id) {
            let reply = reply_or_wait(request(&self.backend, &fetch.request));
            self.when_done(reply, |app, whole| {
                app.change(|view| view.row_fetched(fetch, whole));
            });
        }
    }
}
