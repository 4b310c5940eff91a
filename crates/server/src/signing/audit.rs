//! Checks the ledger against the signatures in it.

use anyhow::{Context, Result, bail, ensure};
use beckon_web::ws_types::{
    ClientMessage, Outcome, PromptResponse,
    signature::{FRAME, Verification, VerifyLedger, WrongEntry},
};
use tokio::task::spawn_blocking;

use super::{check_body, verify};
use crate::{
    addressing::own_part,
    api::Api,
    caller::{Caller, Right},
    prompts::{Attempt, Phase, PromptRecord, check},
    proof::Proof,
    store::{Db, content_hash},
};

/// The store is read this many decisions at a time, so that no prompt waits for it.
const READ_AT_ONCE: usize = 100;

/// The call that checks the ledger.
pub fn routes() -> Api<Db> {
    Api::new().call(Right::View, verify_ledger)
}

async fn verify_ledger(db: Db, _: Caller, _: VerifyLedger) -> Result<Verification> {
    spawn_blocking(move || verify_all(&db)).await?
}

fn verify_all(db: &Db) -> Result<Verification> {
    let mut found = Verification::default();
    let mut after = 0;
    loop {
        let rows = db.closed_records(after, READ_AT_ONCE)?;
        if rows.is_empty() {
            return Ok(found);
        }
        for (row, request_id, record) in rows {
            after = row;
            let record = record.context("it cannot be read");
            match record.and_then(|record| verify_record(db, &record)) {
                Ok(true) => found.verified += 1,
                Ok(false) => found.unsigned += 1,
                Err(why) => found.wrong.push(WrongEntry {
                    request_id,
                    why: format!("{why:#}"),
                }),
            }
        }
    }
}

/// Returns whether it is signed.
fn verify_record(db: &Db, record: &PromptRecord) -> Result<bool> {
    let Phase::Closed {
        outcome,
        by,
        attempt:
            Some(
                attempt @ Attempt {
                    proof: Some(proof), ..
                },
            ),
        ..
    } = &record.phase
    else {
        return Ok(false);
    };
    let response = signed_response(db, proof)?;
    let content = &record.prompt.content;
    // An answer that came through a home has the home's id for the prompt.
    let signed_id = response.request_id.as_str();
    let is_its_prompt =
        [signed_id, own_part(signed_id)].contains(&record.prompt.request_id.as_str());
    ensure!(
        is_its_prompt && response.response_id == attempt.response_id,
        "the signature is for another answer"
    );
    ensure!(
        response.content_hash == content_hash(content),
        "the prompt is not the one that was shown"
    );
    ensure!(
        check(content, response.answer).as_ref() == Ok(&attempt.answer),
        "the answer is not the one that was signed"
    );
    let possible = [Outcome::Unknown, content.outcome_of(&attempt.answer)];
    ensure!(
        by.kind != attempt.by.kind || (*by == attempt.by && possible.contains(outcome)),
        "the outcome is not that of the signed answer"
    );
    Ok(true)
}

fn signed_response(db: &Db, proof: &Proof) -> Result<PromptResponse> {
    let sql = "SELECT json_quote(public_key) FROM device_keys WHERE device_id = ?";
    let keys: Vec<String> = db.select(sql, [proof.device.as_str()])?;
    let by_key = |key: &String| verify(key, &proof.name, &proof.signature).ok();
    let signature = keys
        .iter()
        .find_map(by_key)
        .context("no key of its device made the signature")?;
    check_body(&signature, proof.body.as_bytes())?;
    if proof.name != FRAME {
        return Ok(serde_json::from_str(&proof.body)?);
    }
    match serde_json::from_str(&proof.body)? {
        ClientMessage::PromptResponse(response) => Ok(response),
        _ => bail!("the signed frame is not an answer"),
    }
}
