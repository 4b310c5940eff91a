//! A call's reply as a signal.

use leptos::prelude::*;

use crate::{
    browser::{self, api},
    ws_types::Call,
};

const RETRY_MS: i32 = 1_500;

/// `None` until the first reply.
pub type Reply<T> = RwSignal<Option<Result<T, String>>>;

/// Makes the call again whenever a signal that `request` reads changes. Only the newest reply is kept.
/// While the server cannot be reached, the reply says so, and the call is tried again.
pub fn use_call<C: Call<Reply: Send + Sync> + 'static>(
    request: impl Fn() -> Option<C> + 'static,
) -> Reply<C::Reply> {
    let reply = RwSignal::new(None);
    let made = StoredValue::new(0u32);
    Effect::new(move || {
        *made.write_value() += 1;
        let (Some(request), number) = (request(), made.get_value()) else {
            return reply.set(None);
        };
        browser::spawn(async move {
            let is_newest = || made.try_get_value() == Some(number);
            while is_newest() {
                let result = api::try_call(&request).await;
                let is_final = !result.as_ref().is_err_and(api::Refusal::is_unreachable);
                if is_newest() {
                    reply.set(Some(result.map_err(String::from)));
                }
                if is_final {
                    break;
                }
                browser::sleep(RETRY_MS).await;
            }
        });
    });
    reply
}

/// The state of a call that a button makes.
#[derive(Clone, Copy, Default)]
pub struct CallState {
    pub busy: RwSignal<bool>,
    pub error: RwSignal<Option<String>>,
    /// The error is one that the user may override.
    pub conflict: RwSignal<bool>,
}

impl CallState {
    /// Does nothing while an earlier one is running. `then` runs only if the caller is still mounted.
    pub fn run<C: Call + 'static>(self, request: C, then: impl FnOnce(C::Reply) + 'static) {
        if self.busy.get_untracked() {
            return;
        }
        self.busy.set(true);
        browser::spawn(async move {
            let result = api::try_call(&request).await;
            if self.busy.is_disposed() {
                return;
            }
            self.busy.set(false);
            self.conflict
                .set(result.as_ref().is_err_and(|refusal| refusal.is_conflict));
            match result {
                Ok(reply) => {
                    self.error.set(None);
                    then(reply);
                }
                Err(refusal) => self.error.set(Some(refusal.message)),
            }
        });
    }
}
