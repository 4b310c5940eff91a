//! Which machine an id or a request is for. Everything here is pure.
//!
//! A home shows a machine's id `abc` as `abc@MACHINE`. A device signs a request with the id in that form, so its
//! signature names the machine, and no other will act on it.

use anyhow::{Result, ensure};
use beckon_web::ws_types::machines::MachineId;
use serde_json::Value;

const SEPARATOR: char = '@';
const MAX_ID_BYTES: usize = 64;

/// Where a request can have the id of a session or a prompt.
const ID_PLACES: [&str; 4] = ["/sessionId", "/requestId", "/parent", "/scope/sessionId"];
/// The field in which it can name a machine.
const NAME_FIELD: &str = "machine";

/// The calls that pass through a link, by how their names start. Logins, the ledger and all that makes markup stay
/// on the server that is asked.
const LINKED_CALLS: [&str; 16] = [
    "agents/",
    "changes/",
    "chats/",
    "conversations/",
    "files/",
    "folders/",
    "git/",
    "items/",
    "messages/",
    "models/",
    "prompts/",
    "rollback/",
    "rules/",
    "sessions/",
    "terminal/",
    "worktrees/",
];
/// A home answers these for all its machines.
const MERGED_CALLS: [&str; 2] = ["sessions/list", "prompts/list"];

/// How a request says which machine it is for.
#[derive(Debug, PartialEq, Eq)]
pub enum Addressee {
    Id(MachineId),
    Name(String),
}

/// Whether a call may pass through a link.
pub fn is_linked(call: &str) -> bool {
    LINKED_CALLS.iter().any(|start| call.starts_with(start)) && !MERGED_CALLS.contains(&call)
}

/// Makes a machine's own id into the home's.
pub fn qualify(id: &mut String, machine: &MachineId) -> Result<()> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    ensure!(
        (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(is_plain),
        "{id:.80?} is not an id"
    );
    id.push(SEPARATOR);
    id.push_str(machine.as_str());
    Ok(())
}

/// An id as its own machine has it.
pub fn own_part(id: &str) -> &str {
    id.split_once(SEPARATOR).map_or(id, |(own, _)| own)
}

/// The machine whose id this is, unless it is this server's own.
pub fn machine_of(id: &str) -> Option<MachineId> {
    let (_, machine) = id.split_once(SEPARATOR)?;
    Some(machine.into())
}

/// The machine that a request is for, unless it is for this server.
pub fn addressee(request: &Value) -> Option<Addressee> {
    let mut ids = ID_PLACES
        .iter()
        .filter_map(|place| request.pointer(place)?.as_str());
    let by_id = ids.find_map(machine_of).map(Addressee::Id);
    by_id.or_else(|| named(request).map(|name| Addressee::Name(name.into())))
}

fn named(request: &Value) -> Option<&str> {
    let name = request.get(NAME_FIELD)?.as_str()?;
    Some(name).filter(|name| !name.is_empty())
}

/// Gives a request from the home this machine's own ids. Says whether it names this machine, and refuses one that
/// names another.
pub fn receive(request: &mut Value, id: &MachineId, name: &str) -> Result<bool> {
    const FOR_ANOTHER: &str = "this request is for another machine";
    let named = named(request);
    ensure!(
        named.is_none_or(|it| it.eq_ignore_ascii_case(name)),
        FOR_ANOTHER
    );
    let mut names_this = named.is_some();
    for place in ID_PLACES {
        if let Some(Value::String(text)) = request.pointer_mut(place) {
            ensure!(machine_of(text).as_ref() == Some(id), FOR_ANOTHER);
            text.truncate(own_part(text).len());
            names_this = true;
        }
    }
    Ok(names_this)
}
