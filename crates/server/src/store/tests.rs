use beckon_web::ws_types::{ItemBody, Status};
use rusqlite::Connection;
use serde_json::Value;

use super::{format::Storable, *};
use crate::prompts::{PromptRecord, PromptRecords};

/// Written by the first release.
const RELEASED: &str = include_str!("../../../testkit/tests/fixtures/format-4.sql");
/// The same, while its three agents waited for answers.
const RELEASED_WAITING: &str = include_str!("../../../testkit/tests/fixtures/release/waiting.sql");

fn open(dump: &str) -> Db {
    let connection = Connection::open_in_memory().unwrap();
    connection.execute_batch(dump).unwrap();
    Db::migrate(connection).unwrap()
}

fn column(db: &Db, sql: &str) -> Vec<String> {
    db.rows(sql, [], |row| Ok(row.get(0)?)).unwrap()
}

fn assert_written_as_read<T: Storable>(db: &Db, sql: &str) {
    let rows = column(db, sql);
    assert!(!rows.is_empty());
    for row in rows {
        let read: T = format::decode("row", "", row.as_str().into()).expect(&row);
        let written = format::encode(&read).unwrap();
        let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
        assert_eq!(json(&written), json(&row));
    }
}

#[test]
fn every_released_row_is_read_whole() {
    for db in [open(RELEASED), open(RELEASED_WAITING)] {
        assert_written_as_read::<SessionRecord>(&db, "SELECT record FROM sessions");
        assert_written_as_read::<PromptRecord>(&db, "SELECT record FROM prompts");
        assert_written_as_read::<beckon_web::ws_types::Item>(&db, "SELECT item FROM items");
    }
}

#[test]
fn an_unreadable_row_is_kept_and_shown_as_unreadable() {
    let db = open(&format!(
        "{RELEASED}
        UPDATE sessions SET record = '{{\"session\": 4', ended = 0;
        UPDATE prompts SET record = '[]', closed_at = NULL;
        UPDATE items SET item = '' WHERE seq = 2;"
    ));

    let mut record = db.listed_sessions().unwrap().remove(0);
    assert_eq!(record.session.title, "Unreadable session");
    record.session.status = Status::Ended;
    db.save_session(&record).unwrap();
    let id = &record.session.session_id;
    assert_eq!(db.session(id).unwrap().session.status, Status::Ended);
    assert_eq!(
        column(&db, "SELECT record FROM sessions"),
        ["{\"session\": 4"]
    );

    assert!(db.unclosed().unwrap().is_empty());
    let ledger = db.ledger(Some(id), 10).unwrap();
    assert!(ledger[0].prompt.content.title.starts_with("Unreadable"));
    assert_eq!(column(&db, "SELECT record FROM prompts"), ["[]"]);

    let rows = db.items(id).before(i64::MAX, 10).unwrap();
    assert_eq!(rows.len(), 4);
    assert!(matches!(&rows[2].body, ItemBody::Notice { text, .. } if text.contains("unreadable")));
}

#[test]
fn an_answer_that_the_release_was_delivering_may_have_been_written() {
    let db = open(&format!(
        "{RELEASED}
        UPDATE prompts SET closed_at = NULL, record = json_set(record, '$.phase',
            json_object('Delivering', record -> '$.phase.Closed.attempt'));"
    ));
    let prompts = crate::prompts::OpenPrompts::<_, ()>::new(db, 0).unwrap();
    assert!(prompts.all()[0].in_doubt().is_some());
}

#[test]
fn the_chats_of_the_release_can_be_searched() {
    let hits = open(RELEASED_WAITING).search("never backed", 10).unwrap();
    assert_eq!(hits.len(), 3, "one reply in each session");
}
