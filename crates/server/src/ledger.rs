//! The calls for the history of decisions.

use std::collections::HashMap;

use anyhow::{Context, Result};
use beckon_web::{
    state::{disclosure::disclose, record, text::asker},
    ws_types::{
        Decision, Outcome, PromptType, SessionId,
        ledger::{GetDecision, LedgerEntry, LedgerPage, SearchLedger},
    },
};
use tokio::task::spawn_blocking;

use crate::{
    api::Api,
    caller::{Caller, Right},
    markdown::render_markdown,
    slim,
    store::Db,
};

const PAGE_ENTRIES: usize = 50;
/// The store is read this many decisions at a time, so that a search keeps no prompt waiting for it.
const READ_AT_ONCE: usize = 100;
/// One call looks at no more decisions than this, and says where to go on.
const MAX_SEARCHED: usize = 20_000;

/// The calls for the history of decisions.
pub fn routes() -> Api<Db> {
    Api::new()
        .call(Right::View, search_ledger)
        .call(Right::View, get_decision)
}

async fn search_ledger(db: Db, _: Caller, request: SearchLedger) -> Result<LedgerPage> {
    spawn_blocking(move || search(&db, &request)).await?
}

async fn get_decision(db: Db, _: Caller, request: GetDecision) -> Result<LedgerEntry> {
    let found = db.decision(&request.request_id)?;
    let mut decision = found.context("Beckon has no record of that prompt")?;
    let prompt = &mut decision.prompt;
    if prompt.content.prompt_type == PromptType::Plan {
        prompt.blocks = render_markdown(&prompt.content.description);
    }
    let asker = asker_of(&db, &prompt.session_id);
    Ok(LedgerEntry { decision, asker })
}

fn asker_of(db: &Db, id: &SessionId) -> String {
    match db.session(id) {
        Some(record) => asker(&record.session),
        None => db.asker_of_copy(id).ok().flatten().unwrap_or_default(),
    }
}

fn search(db: &Db, request: &SearchLedger) -> Result<LedgerPage> {
    let session = request.session_id.as_ref();
    let mut askers = HashMap::new();
    let mut page = LedgerPage {
        entries: Vec::new(),
        older: request.after,
    };
    for _ in 0..MAX_SEARCHED / READ_AT_ONCE {
        let found = db.ledger_before(page.older, session, READ_AT_ONCE)?;
        let is_last = found.len() < READ_AT_ONCE;
        for (place, decision) in found {
            if page.entries.len() == PAGE_ENTRIES {
                return Ok(page);
            }
            page.older = Some(place);
            let asker = askers
                .entry(decision.prompt.session_id.clone())
                .or_insert_with_key(|id| asker_of(db, id))
                .clone();
            let mut entry = LedgerEntry { decision, asker };
            if passes(&entry, request) {
                if slim::json_size(&entry.decision) > slim::MAX_FOLDED_BYTES {
                    slim::cut_decision(&mut entry.decision);
                }
                page.entries.push(entry);
            }
        }
        if is_last {
            page.older = None;
            break;
        }
    }
    Ok(page)
}

fn passes(entry: &LedgerEntry, request: &SearchLedger) -> bool {
    let decision = &entry.decision;
    let outcome = record::outcome(decision);
    let has_outcome =
        |wanted| wanted == outcome || (wanted == Outcome::Denied && outcome == Outcome::Expired);
    let has_type = |wanted| wanted == decision.prompt.content.prompt_type;
    if !request.outcome.is_none_or(has_outcome) || !request.prompt_type.is_none_or(has_type) {
        return false;
    }
    let query = request.query.to_lowercase();
    if query.trim().is_empty() {
        return true;
    }
    let text = format!("{}\n{}", entry.asker, words_of(decision)).to_lowercase();
    query.split_whitespace().all(|word| text.contains(word))
}

/// All that was shown and said.
fn words_of(decision: &Decision) -> String {
    let content = &decision.prompt.content;
    let mut parts = vec![
        content.title.clone(),
        content.description.clone(),
        disclose(content, "").to_text(),
        record::ending(decision),
    ];
    parts.extend(content.questions.iter().map(|it| it.title.clone()));
    parts.extend(content.screen.iter().map(|it| it.text.clone()));
    parts.extend(record::choices(decision).into_iter().map(|it| it.value));
    parts.join("\n")
}

#[cfg(test)]
mod tests {
    use beckon_agents::{Event, RequestKey, Resolution, prompts::permission};
    use beckon_web::state::text::subject;
    use serde_json::json;

    use super::*;
    use crate::test_server::TestServer;

    #[tokio::test]
    async fn a_search_pages_through_every_match_once_and_a_cut_entry_opens_whole() {
        let server = TestServer::new();
        let agent = server.agent().await;
        for number in 0..230 {
            let padding = if number == 229 { 10_000 } else { 0 };
            let command = format!("make Target{number}\n{}", "x".repeat(padding));
            let key = number.to_string();
            agent.ask(
                &key,
                permission("", "Bash", json!({"command": command}), None),
            );
            let outcome = [Outcome::Allowed, Outcome::Denied][number % 2];
            agent.events.send(Event::Resolved {
                key: RequestKey(key),
                resolution: Resolution::in_terminal(outcome),
            });
        }
        let mut request = SearchLedger {
            query: "TARGET  make".into(),
            outcome: Some(Outcome::Denied),
            ..SearchLedger::default()
        };
        let mut found = Vec::new();
        loop {
            let page = server.call(&request).await;
            found.extend(page.entries.into_iter().map(|it| it.decision.prompt));
            request.after = page.older;
            if request.after.is_none() {
                break;
            }
        }
        assert_eq!(found.len(), 115);
        for (prompt, number) in found.iter().zip((1..230).rev().step_by(2)) {
            let subject = subject(&prompt.content);
            assert!(subject.contains(&format!("Target{number}")), "{subject}");
        }

        assert!(found[0].omitted.is_some());
        let request_id = found[0].request_id.clone();
        let whole = server.call(&GetDecision { request_id }).await;
        assert!(slim::json_size(&whole.decision.prompt.content) > 10_000);

        request.prompt_type = Some(PromptType::Plan);
        assert_eq!(server.call(&request).await, LedgerPage::default());
    }
}
