//! Open prompts and the ledger.

use anyhow::Result;
use beckon_agents::RequestKey;
use beckon_web::ws_types::{
    Decision, InteractivePrompt, PromptContent, RequestId, SessionId, ledger::LedgerPlace,
};
use rusqlite::{Row, Transaction, params};
use sha2::{Digest, Sha256};

use super::{Db, format};
use crate::{
    crash,
    prompts::{Phase, PromptRecord, PromptRecords},
};

/// The SHA-256 of a prompt's content, in hex. It is taken of the stored form, which no release changes.
pub fn content_hash(content: &PromptContent) -> String {
    let json = format::encode(content).expect("stored types serialise");
    hex::encode(Sha256::digest(json))
}

impl PromptRecords for Db {
    fn save(&mut self, record: &PromptRecord) -> Result<()> {
        let closed_at = record.decision().map(|decision| decision.decided_at as i64);
        let write = |db: &Transaction| {
            let prompt = &record.prompt;
            let json = format::encode(record)?;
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
            // Nothing has gone to the agent yet, so a power cut that lost this would leave the record true.
            Phase::Preparing(_) => {
                crash::point("before-commit");
                self.write(write).inspect(|()| crash::point("after-commit"))
            }
            Phase::Committing(_) => self
                .write_durably(write)
                .inspect(|()| crash::point("before-write")),
            Phase::Closed { .. } => {
                crash::point("after-delivery");
                self.write(write).inspect(|()| crash::point("after-close"))
            }
            _ => self.write(write),
        }
    }

    fn by_id(&self, id: &RequestId) -> Option<PromptRecord> {
        let sql = "SELECT id, record FROM prompts WHERE id = ?";
        self.rows(sql, [id.as_str()], read).ok()?.pop()?
    }

    fn by_key(&self, session: &SessionId, key: &RequestKey) -> Option<PromptRecord> {
        let sql = "SELECT id, record FROM prompts WHERE session_id = ? AND agent_key = ?
                   ORDER BY rowid DESC LIMIT 1";
        self.rows(sql, [session.as_str(), &key.0], read)
            .ok()?
            .pop()?
    }

    /// An unreadable one moves to the ledger. If its agent still waits, it is asked afresh.
    fn unclosed(&self) -> Result<Vec<PromptRecord>> {
        let sql = "SELECT id, record FROM prompts WHERE closed_at IS NULL ORDER BY rowid";
        let rows = self.rows(sql, [], |row| Ok((row.get::<_, String>("id")?, read(row)?)))?;
        let mut records = Vec::new();
        for (id, record) in rows {
            match record {
                Some(record) => records.push(record),
                None => self.close_unreadable(&id),
            }
        }
        Ok(records)
    }
}

impl Db {
    /// The newest decisions, oldest first.
    pub fn ledger(&self, session: Option<&SessionId>, limit: usize) -> Result<Vec<Decision>> {
        let sql = "SELECT id, session_id, closed_at, record FROM prompts
                   WHERE closed_at IS NOT NULL AND (?1 IS NULL OR session_id = ?1)
                   ORDER BY closed_at DESC, rowid DESC LIMIT ?2";
        let params = params![session.map(SessionId::as_str), limit as i64];
        let mut decisions = self.rows(sql, params, read_decision)?;
        decisions.reverse();
        Ok(decisions)
    }

    /// The decisions before a place, newest first, each with its own.
    pub fn ledger_before(
        &self,
        place: Option<LedgerPlace>,
        session: Option<&SessionId>,
        limit: usize,
    ) -> Result<Vec<(LedgerPlace, Decision)>> {
        let LedgerPlace(closed_at, row) = place.unwrap_or(LedgerPlace(i64::MAX, i64::MAX));
        let sql = "SELECT rowid, id, session_id, closed_at, record FROM prompts
                   WHERE closed_at IS NOT NULL AND (closed_at, rowid) < (?1, ?2)
                     AND (?3 IS NULL OR session_id = ?3)
                   ORDER BY closed_at DESC, rowid DESC LIMIT ?4";
        let params = params![closed_at, row, session.map(SessionId::as_str), limit as i64];
        self.rows(sql, params, |row| {
            let place = LedgerPlace(row.get("closed_at")?, row.get(0)?);
            Ok((place, read_decision(row)?))
        })
    }

    /// The closed prompts after a row, each with its own row and id. An unreadable one has no record.
    pub fn closed_records(
        &self,
        after: i64,
        limit: usize,
    ) -> Result<Vec<(i64, RequestId, Option<PromptRecord>)>> {
        let sql = "SELECT rowid, id, record FROM prompts
                   WHERE rowid > ? AND +closed_at IS NOT NULL ORDER BY rowid LIMIT ?";
        self.rows(sql, [after, limit as i64], |row| {
            Ok((row.get(0)?, RequestId(row.get("id")?), read(row)?))
        })
    }

    /// A prompt's decision, if it has been closed.
    pub fn decision(&self, id: &RequestId) -> Result<Option<Decision>> {
        let sql = "SELECT id, session_id, closed_at, record FROM prompts
                   WHERE closed_at IS NOT NULL AND id = ?";
        Ok(self.rows(sql, [id.as_str()], read_decision)?.pop())
    }

    fn close_unreadable(&self, id: &str) {
        let sql = "UPDATE prompts SET closed_at = ? WHERE id = ?";
        let closed = self.write(|db| Ok(db.execute(sql, params![crate::now() as i64, id])?));
        if let Err(error) = closed {
            tracing::error!("cannot close the unreadable prompt {id}: {error:#}");
        }
    }
}

fn read(row: &Row) -> Result<Option<PromptRecord>> {
    let id: String = row.get("id")?;
    Ok(format::decode("prompt", &id, row.get_ref("record")?))
}

fn read_decision(row: &Row) -> Result<Decision> {
    if let Some(decision) = read(row)?.and_then(|record| record.decision()) {
        return Ok(decision);
    }
    Ok(Decision {
        prompt: InteractivePrompt {
            request_id: RequestId(row.get("id")?),
            session_id: SessionId(row.get("session_id")?),
            content: PromptContent {
                title: "Unreadable in Beckon's database".into(),
                ..PromptContent::default()
            },
            ..InteractivePrompt::default()
        },
        decided_at: row.get::<_, i64>("closed_at")? as u64,
        ..Decision::default()
    })
}
