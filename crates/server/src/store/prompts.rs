//! Open prompts and the ledger.

use anyhow::Result;
use beckon_agents::RequestKey;
use beckon_web::ws_types::{Decision, RequestId, SessionId};
use rusqlite::{Transaction, params};

use super::Db;
use crate::{
    crash,
    prompts::{Phase, Record, Records},
};

impl Records for Db {
    fn save(&mut self, record: &Record) -> Result<()> {
        let closed_at = record.decision().map(|decision| decision.decided_at as i64);
        let write = |db: &Transaction| {
            let (prompt, json) = (&record.prompt, serde_json::to_string(record)?);
            let sql = "INSERT INTO prompts VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET closed_at = ?4, record = ?5";
            let row = params![
                prompt.request_id.as_str(),
                prompt.session_id.as_str(),
                record.key.0,
                closed_at,
                json
            ];
            Ok(db.prepare_cached(sql)?.execute(row).map(drop)?)
        };
        match record.phase {
            Phase::Delivering(_) => {
                crash::point("before-commit");
                self.write_durably(write)
                    .inspect(|()| crash::point("after-commit"))
            }
            Phase::Closed { .. } => {
                crash::point("after-delivery");
                self.write(write).inspect(|()| crash::point("after-close"))
            }
            _ => self.write(write),
        }
    }

    fn by_id(&self, id: &RequestId) -> Option<Record> {
        self.select("SELECT record FROM prompts WHERE id = ?", [id.as_str()])
            .ok()?
            .pop()
    }

    fn by_key(&self, session: &SessionId, key: &RequestKey) -> Option<Record> {
        let sql = "SELECT record FROM prompts WHERE session_id = ? AND agent_key = ? ORDER BY rowid DESC LIMIT 1";
        self.select(sql, [session.as_str(), &key.0]).ok()?.pop()
    }

    fn unclosed(&self) -> Result<Vec<Record>> {
        self.select(
            "SELECT record FROM prompts WHERE closed_at IS NULL ORDER BY rowid",
            [],
        )
    }
}

impl Db {
    /// The newest decisions, oldest first.
    pub fn ledger(&self, session: Option<&SessionId>, limit: usize) -> Result<Vec<Decision>> {
        let sql = "SELECT record FROM prompts WHERE closed_at IS NOT NULL AND (?1 IS NULL OR session_id = ?1)
                   ORDER BY closed_at DESC, rowid DESC LIMIT ?2";
        let records: Vec<Record> =
            self.select(sql, params![session.map(SessionId::as_str), limit as i64])?;
        Ok(records.iter().rev().filter_map(Record::decision).collect())
    }
}
