//! Searching all chats.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use beckon_web::{
    state::text::excerpt,
    ws_types::search::{Hit, SearchChats},
};
use tokio::task::spawn_blocking;

use crate::store::{Db, search::text_of};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 500;
const MAX_QUERY_BYTES: usize = 500;
const CHARS_BEFORE: usize = 30;
const EXCERPT_CHARS: usize = 160;

/// How many hits a search gives at most.
pub fn limit_of(call: &SearchChats) -> usize {
    call.limit.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT)
}

/// What this server's own chats have, newest first.
pub async fn search(db: Db, call: SearchChats) -> Result<Vec<Hit>> {
    ensure!(
        call.query.len() <= MAX_QUERY_BYTES,
        "a search has at most {MAX_QUERY_BYTES} bytes"
    );
    let limit = limit_of(&call);
    spawn_blocking(move || hits(&db, &call.query, limit)).await?
}

fn hits(db: &Db, query: &str, limit: usize) -> Result<Vec<Hit>> {
    let mut sessions = HashMap::new();
    let mut hits = Vec::new();
    for (session_id, item_id) in db.search(query, limit)? {
        let Some(row) = db.items(&session_id).get(&item_id)? else {
            continue;
        };
        let session = sessions
            .entry(session_id.clone())
            .or_insert_with(|| db.session(&session_id).unwrap_or_default().session);
        hits.push(Hit {
            title: session.title.clone(),
            agent_label: session.agent_label.clone(),
            excerpt: around_match(text_of(&row).unwrap_or_default(), query),
            at: row.at,
            session_id,
            item_id,
        });
    }
    Ok(hits)
}

/// The text from a little before the query's first word.
fn around_match(text: &str, query: &str) -> String {
    let fold = |text: &str| -> String {
        let one_for_one = |c: char| c.to_lowercase().next().unwrap_or(c);
        text.chars().map(one_for_one).collect()
    };
    let folded = fold(text);
    let found = query
        .split_whitespace()
        .find_map(|word| folded.find(&fold(word)));
    let place = folded[..found.unwrap_or_default()].chars().count();
    match place.saturating_sub(CHARS_BEFORE) {
        0 => excerpt(text, EXCERPT_CHARS),
        start => {
            let near: String = text.chars().skip(start).take(2 * EXCERPT_CHARS).collect();
            format!("…{}", excerpt(&near, EXCERPT_CHARS))
        }
    }
}

#[cfg(test)]
mod tests {
    use beckon_web::ws_types::{Item, ItemBody, SessionId};

    use super::*;

    fn say(db: &Db, id: &str, text: &str) {
        let row = Item {
            id: id.into(),
            seq: 1,
            at: 1,
            parent: None,
            body: ItemBody::User {
                text: text.into(),
                images: 0,
            },
            blocks: Vec::new(),
            omitted: None,
        };
        db.items(&"s".into()).put(&[row], 1).unwrap();
    }

    fn found(db: &Db, query: &str) -> Vec<String> {
        let hits = hits(db, query, 10).unwrap().into_iter();
        hits.map(|hit| hit.item_id.0).collect()
    }

    #[test]
    fn words_their_starts_and_unspaced_scripts_are_found_and_syntax_is_text() {
        let db = Db::in_memory();
        say(&db, "english", "Fix the Café's src/login.rs OR NOT");
        say(&db, "chinese", "请修复数据库连接的bug");
        say(&db, "japanese", "データベースを直して");
        say(&db, "korean", "데이터베이스를 고쳐줘");
        for query in [
            "fix", "LOGIN.RS", "caf", "cafe fix", "OR", "\"fix", "fix* -", "NOT (",
        ] {
            assert_eq!(found(&db, query), ["english"], "{query}");
        }
        for query in ["数据", "库", "连接的bug"] {
            assert_eq!(found(&db, query), ["chinese"], "{query}");
        }
        assert_eq!(found(&db, "ベース"), ["japanese"]);
        assert_eq!(found(&db, "베이스"), ["korean"]);
        for query in ["据数", "fix 数据", "", "*", "\0"] {
            assert_eq!(found(&db, query), [""; 0], "{query}");
        }
    }

    #[test]
    fn the_index_follows_rewritten_and_removed_rows_and_deleted_sessions() {
        let db = Db::in_memory();
        let session = SessionId::from("s");
        say(&db, "a", "first words");
        say(&db, "a", "second words");
        say(&db, "b", "other words");
        assert_eq!(found(&db, "first"), [""; 0]);
        assert_eq!(found(&db, "words"), ["b", "a"]);
        db.items(&session).remove(&["b".into()]).unwrap();
        assert_eq!(db.search("other", 10).unwrap(), []);
        db.delete_session(&session).unwrap();
        assert_eq!(db.search("words", 10).unwrap(), []);
    }

    #[test]
    fn an_excerpt_shows_the_match() {
        let text = format!("{} İ NEEDLE after", "İ ".repeat(500));
        assert!(around_match(&text, "needle").ends_with("İ NEEDLE after"));
    }
}
