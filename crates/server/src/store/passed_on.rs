//! What a home passes on to its machines: the answers that it has sent, and the messages that wait.

use anyhow::Result;
use beckon_link::frames::Ask;
use beckon_web::ws_types::{
    MessageId, Outcome, PromptResponse, RequestId, SendMessage, machines::MachineId,
};
use rusqlite::{Row, params};

use super::{Db, format};

/// A message that a machine has yet to take.
#[derive(Clone, Debug)]
pub struct WaitingMessage {
    pub message: SendMessage,
    /// The request that gave it.
    pub ask: Ask,
    /// It has been on a link, so the machine may have it.
    pub was_sent: bool,
    /// Why the machine would not take it.
    pub refusal: Option<String>,
}

impl Db {
    /// Notes that an answer is about to go to a machine, from whom, and what it would decide.
    pub fn note_passed_answer(
        &self,
        response: &PromptResponse,
        name: &str,
        outcome: Outcome,
    ) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO machine_answers VALUES (?, ?, ?, ?)";
        let row = params![
            response.request_id.as_str(),
            response.response_id.as_str(),
            name,
            format::encode(&outcome)?
        ];
        self.write(|db| Ok(db.prepare_cached(sql)?.execute(row).map(drop)?))
    }

    /// Whether this answer may have gone to a machine.
    pub fn has_passed_answer(&self, response: &PromptResponse) -> Result<bool> {
        let sql = "SELECT 1 FROM machine_answers WHERE request_id = ? AND response_id = ?";
        let key = [response.request_id.as_str(), response.response_id.as_str()];
        self.read(|db| Ok(db.prepare_cached(sql)?.exists(key)?))
    }

    /// Whether someone of this name has answered a prompt through this home, in a way that could end so.
    pub fn vouches_for(&self, request: &RequestId, name: &str, outcome: Outcome) -> Result<bool> {
        let sql = "SELECT 1 FROM machine_answers WHERE request_id = ? AND name = ? AND (outcome = ? OR ?)";
        let key = params![
            request.as_str(),
            name,
            format::encode(&outcome)?,
            outcome == Outcome::Unknown
        ];
        self.read(|db| Ok(db.prepare_cached(sql)?.exists(key)?))
    }

    /// Keeps a message for a machine. The same id again changes nothing.
    pub fn save_waiting_message(
        &self,
        machine: &MachineId,
        id: &MessageId,
        ask: &Ask,
    ) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO machine_messages (machine_id, id, ask) VALUES (?, ?, ?)";
        let row = params![machine.as_str(), id.as_str(), serde_json::to_string(ask)?];
        self.write_durably(|db| Ok(db.execute(sql, row).map(drop)?))
    }

    /// Oldest first.
    pub fn waiting_messages(&self, machine: &MachineId) -> Result<Vec<WaitingMessage>> {
        let sql = "SELECT * FROM machine_messages WHERE machine_id = ? ORDER BY rowid";
        let read = |row: &Row| {
            let ask: Ask = serde_json::from_str(row.get_ref("ask")?.as_str()?)?;
            Ok(WaitingMessage {
                message: serde_json::from_str(&ask.body)?,
                ask,
                was_sent: row.get("was_sent")?,
                refusal: row.get("refusal")?,
            })
        };
        self.rows(sql, [machine.as_str()], read)
    }

    /// Notes that a message is about to go, or with a refusal that it came back.
    pub fn mark_waiting_message(
        &self,
        machine: &MachineId,
        id: &MessageId,
        refusal: Option<&str>,
    ) -> Result<()> {
        let sql =
            "UPDATE machine_messages SET was_sent = 1, refusal = ? WHERE machine_id = ? AND id = ?";
        let row = params![refusal, machine.as_str(), id.as_str()];
        self.write(|db| Ok(db.execute(sql, row).map(drop)?))
    }

    /// Forgets a message.
    pub fn remove_waiting_message(&self, machine: &MachineId, id: &MessageId) -> Result<()> {
        let sql = "DELETE FROM machine_messages WHERE machine_id = ? AND id = ?";
        self.write(|db| Ok(db.execute(sql, [machine.as_str(), id.as_str()]).map(drop)?))
    }
}
