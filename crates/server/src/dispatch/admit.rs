//! Whether a request may go to its service: its caller's right, and its signature.

use beckon_web::ws_types::{Call, Impact, access::AddKey, signature::Signature};

use super::Dispatcher;
use crate::{
    caller::{Caller, Right},
    failure::Failure,
    now,
    proof::Proof,
    signing::{self, FirstReply},
};

const UNSIGNED: &str = "this device signs its requests, and this one is not signed: if its key was lost, pair it again";
const NO_KEY: &str = "this server takes changes only from devices that sign them (require_signatures): \
                      pair a browser over HTTPS, or use `beckon login`";

/// What a request needs, and what it brings.
pub struct Admission<'a> {
    pub name: &'a str,
    pub right: Right,
    pub impact: Impact,
    pub signature: Option<&'a str>,
}

/// A request that has passed.
pub struct Admitted<'a> {
    pub caller: Caller,
    pub signature: Option<Signature>,
    claim: &'a Admission<'a>,
}

impl Dispatcher {
    /// Checks all but that the body is the one that was signed.
    pub(super) fn admit<'a>(
        &self,
        caller: &Caller,
        claim: &'a Admission,
    ) -> Result<Admitted<'a>, Failure> {
        let admitted = self.admit_at_any_time(caller, claim)?;
        if let Some(signature) = &admitted.signature {
            signing::check_time(signature, now()).map_err(Failure::forbidden)?;
        }
        Ok(admitted)
    }

    /// The same, whenever it was signed.
    pub(super) fn admit_at_any_time<'a>(
        &self,
        caller: &Caller,
        claim: &'a Admission,
    ) -> Result<Admitted<'a>, Failure> {
        // A device cannot sign with a key that the server does not have yet.
        let needs_signature = claim.impact != Impact::Reads && claim.name != AddKey::NAME;
        let caller = match needs_signature {
            true => self.app.logins.refresh(caller)?,
            false => caller.clone(),
        };
        caller.require(claim.right)?;
        let signature = match (&caller.public_key, claim.signature) {
            _ if !needs_signature || caller.device.is_none() => None,
            (Some(key), Some(signature)) => {
                Some(signing::verify(key, claim.name, signature).map_err(Failure::forbidden)?)
            }
            (Some(_), None) => return Err(Failure::forbidden(UNSIGNED)),
            (None, _) if self.app.config.require_signatures => {
                return Err(Failure::forbidden(NO_KEY));
            }
            (None, _) => None,
        };
        Ok(Admitted {
            caller,
            signature,
            claim,
        })
    }

    /// Does a request's work, unless its signature has been used: it then gets the first reply.
    pub(super) async fn once(
        &self,
        admitted: &Admitted<'_>,
        work: FirstReply,
    ) -> Result<String, Failure> {
        match (
            &admitted.caller.device,
            &admitted.signature,
            admitted.claim.impact,
        ) {
            (Some(device), Some(signature), Impact::Changes) => {
                self.app.spent.once(device, signature, work).await
            }
            _ => work.await,
        }
    }
}

impl Admitted<'_> {
    /// Checks the body, and gives the caller the proof of their request.
    pub fn with_body(mut self, body: &[u8]) -> Result<Self, Failure> {
        if let (Some(device), Some(signature)) = (&self.caller.device, &self.signature) {
            signing::check_body(signature, body).map_err(Failure::forbidden)?;
            self.caller.proof = Some(Box::new(Proof {
                device: device.clone(),
                name: self.claim.name.to_owned(),
                body: String::from_utf8_lossy(body).into_owned(),
                signature: signature.to_string(),
            }));
        }
        Ok(self)
    }
}
