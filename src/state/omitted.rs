//! Fetching what slim frames left out.
//!
//! A client that shows a cut prompt or row asks the view for the call that fetches it, makes that
//! call, and hands back the reply or its failure. The view gives out one call at a time for each.

use std::sync::Arc;

use super::{Change, Update, View, rights::restrict};
use crate::ws_types::{
    InteractivePrompt, Item, ItemBody, ItemId, RequestId, SessionId,
    slim::{GetItem, GetPrompt, PREVIEW_BYTES},
};

/// A larger row is fetched only when the user asks.
const MAX_UNASKED_BYTES: usize = 256 << 10;

/// A row that is being fetched.
#[derive(Clone, Debug)]
pub struct RowFetch {
    pub request: GetItem,
    /// The row as it was. If the server sends another meanwhile, the reply may be out of date.
    cut: Arc<Item>,
}

/// Whether there is more of a row to fetch. A streaming one cannot be until it has finished.
pub fn has_more(row: &Item) -> bool {
    row.omitted.is_some() && !row.is_streaming() && !matches!(row.body, ItemBody::Decision(_))
}

/// Whether a cut row is fetched just for being in view: it is not large, or was read as it streamed.
pub fn loads_unasked(row: &Item) -> bool {
    let was_followed =
        matches!(&row.body, ItemBody::Assistant { text, .. } if text.len() > PREVIEW_BYTES);
    was_followed || row.omitted.is_some_and(|bytes| bytes <= MAX_UNASKED_BYTES)
}

/// A prompt's newest state, with the content of an earlier, whole copy.
pub(super) fn with_content(
    newest: &InteractivePrompt,
    whole: InteractivePrompt,
) -> InteractivePrompt {
    InteractivePrompt {
        content: whole.content,
        blocks: whole.blocks,
        omitted: None,
        ..newest.clone()
    }
}

impl View {
    /// The call that fetches a prompt, unless it is whole or on its way.
    pub fn fetch_prompt(&mut self, id: &RequestId) -> Option<GetPrompt> {
        let prompt = self.prompts.iter().find(|it| it.request_id == *id)?;
        if prompt.omitted.is_none() || self.fetching_prompts.contains(id) {
            return None;
        }
        self.fetching_prompts.push(id.clone());
        Some(GetPrompt {
            request_id: id.clone(),
        })
    }

    /// Takes that call's reply. After a failure it can be fetched again.
    pub fn prompt_fetched(&mut self, id: &RequestId, whole: Option<InteractivePrompt>) -> Update {
        self.fetching_prompts.retain(|other| other != id);
        let held = self.prompts.iter_mut().find(|it| it.request_id == *id);
        let (Some(held), Some(mut whole)) = (held, whole) else {
            return Update::default();
        };
        restrict(&mut whole.content, self.rights);
        *held = Arc::new(with_content(held, whole));
        Update::of(Change::Prompts)
    }

    /// The call that fetches a row, unless it is whole or on its way.
    pub fn fetch_row(&mut self, session: &SessionId, id: &ItemId) -> Option<RowFetch> {
        let cut = self.transcript(session)?.row(id)?.clone();
        let request = GetItem {
            session_id: session.clone(),
            item_id: id.clone(),
        };
        if !has_more(&cut) || self.fetching_rows.contains(&request) {
            return None;
        }
        self.fetching_rows.push(request.clone());
        Some(RowFetch { request, cut })
    }

    /// Takes that call's reply. After a failure it can be fetched again.
    pub fn row_fetched(&mut self, fetch: RowFetch, whole: Option<Item>) -> Update {
        let RowFetch { request, cut } = fetch;
        self.fetching_rows.retain(|other| *other != request);
        let held = self
            .transcript_mut(&request.session_id)
            .and_then(|transcript| transcript.row_mut(&request.item_id))
            .filter(|held| Arc::ptr_eq(held, &cut));
        // A row that has begun to stream again comes on the socket, in step with its growth.
        let whole = whole.filter(|whole| !whole.is_streaming());
        let (Some(held), Some(whole)) = (held, whole) else {
            return Update::default();
        };
        // If the row has moved meanwhile, the socket says so.
        *held = Arc::new(Item {
            seq: cut.seq,
            ..whole
        });
        Update::of(Change::Row(request.session_id, request.item_id))
    }
}
