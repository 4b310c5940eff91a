//! Whether a machine that has proved its key is let in, and under which name.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use beckon_link::{
    Refused,
    frames::{Greeting, Joining},
};
use beckon_web::state::text::excerpt;

use super::{
    Machines, Members,
    member::{Member, REMOVED},
};
use crate::{
    mirror::Reported,
    now,
    store::machines::{MachineRecord, Standing, Validity},
};

const MAX_NAME_BYTES: usize = 63;
const MAX_VERSION_CHARS: usize = 40;
/// What clients call the home's own machine.
const RESERVED_NAME: &str = "home";

const USED: &str = "the invitation is used, expired or revoked: get another with `beckon machines invite` on the home";

impl Machines {
    /// The listed machine that has this key, which may have only now joined or returned.
    pub(super) fn enrol(&self, key: &str, greeting: &Greeting) -> Result<Arc<Member>> {
        if let Some(mismatch) = greeting.mismatch() {
            bail!(mismatch);
        }
        let mut members = self.members.lock();
        let known = self.db.machine_with_key(key)?;
        if let Some(member) = known.as_ref().and_then(|it| members.get(&it.id)) {
            return Ok(member.clone());
        }
        let limit = self.config.max_machines;
        ensure!(
            members.len() < limit.get() as usize,
            "the home has {limit} machines, which is its limit (max_machines)"
        );
        let mut record = match (&greeting.joining, known) {
            (Some(joining), known) => self.invited(key, joining, known, &members)?,
            (None, Some(known)) if known.standing == Standing::Lapsed => known,
            (None, Some(_)) => bail!(Refused {
                message: REMOVED.into(),
                is_removed: true,
            }),
            (None, None) => {
                bail!("the home does not know this machine: run `beckon leave`, and join again")
            }
        };
        record.name = free_name(&record.name, &members);
        record.version = excerpt(&greeting.version, MAX_VERSION_CHARS);
        record.last_seen_at = now();
        let secret = greeting.joining.as_ref().map(|it| it.secret.as_str());
        self.db.list_machine(&record, secret)?;
        tracing::info!(machine = record.name, "a machine has joined");
        Ok(self.list(&mut members, record, Reported::default()))
    }

    fn invited(
        &self,
        key: &str,
        joining: &Joining,
        known: Option<MachineRecord>,
        members: &Members,
    ) -> Result<MachineRecord> {
        let Some(validity) = self.db.invitation(&joining.secret, now())? else {
            bail!(USED);
        };
        ensure!(
            self.db.membership()?.is_none(),
            "that server has itself joined a home: join that one"
        );
        let name = &joining.name;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        ensure!(
            (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_plain),
            "a machine's name is 1 to {MAX_NAME_BYTES} ASCII letters, digits, dots, hyphens and underscores: \
             give one with --name"
        );
        // Runners often share a host name, and nobody is there to choose another.
        ensure!(
            validity == Validity::Reusable || !is_taken(name, members),
            "the name {name:?} is taken at the home: give another with --name"
        );
        let new_id = || format!("{:012x}", rand::random::<u64>() >> 16).into();
        Ok(MachineRecord {
            id: known.map_or_else(new_id, |known| known.id),
            public_key: key.into(),
            name: name.clone(),
            standing: Standing::Listed,
            is_temporary: validity == Validity::Reusable,
            version: String::new(),
            last_seen_at: 0,
        })
    }
}

fn is_taken(name: &str, members: &Members) -> bool {
    let mut names = members
        .values()
        .map(|it| it.name.as_str())
        .chain([RESERVED_NAME]);
    names.any(|it| it.eq_ignore_ascii_case(name))
}

fn free_name(wanted: &str, members: &Members) -> String {
    let mut name = wanted.to_owned();
    while is_taken(&name, members) {
        name = format!("{wanted}-{:04x}", rand::random::<u16>());
    }
    name
}
