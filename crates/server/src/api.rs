//! A table of calls, each with the right that it needs.
//!
//! A service makes an `Api` over its own state, and [`dispatch`](crate::dispatch) joins them all.
//! Nothing here knows how a call arrived.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, anyhow};
use beckon_web::ws_types::{Call, Impact};
use futures_util::future::BoxFuture;

use crate::caller::{Caller, Right};

/// The largest WebSocket message, and the largest body of a call, in bytes.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// The work of one call, which ends in its reply as JSON.
pub type Work = BoxFuture<'static, Result<String>>;

/// Reads a call's JSON, and gives its work.
type Handler<S> = Arc<dyn Fn(&S, Caller, &[u8]) -> Result<Work> + Send + Sync>;

/// Reads a reply as the type of its call.
pub type ReplyReader = fn(&str) -> serde_json::Result<serde_json::Value>;

/// One call in the table.
pub struct CallRoute<S> {
    pub right: Right,
    pub impact: Impact,
    pub handler: Handler<S>,
    /// Reads a reply that another server made, and leaves only what its type can hold.
    pub read_reply: ReplyReader,
}

/// The calls that are served from a state `S`.
pub struct Api<S> {
    routes: BTreeMap<&'static str, CallRoute<S>>,
}

impl<S: Clone + 'static> Api<S> {
    /// A table with no calls.
    pub fn new() -> Self {
        Self {
            routes: BTreeMap::new(),
        }
    }

    /// Serves the call `C` to those who have `right`.
    pub fn call<C, F>(
        mut self,
        right: Right,
        handler: impl Fn(S, Caller, C) -> F + Send + Sync + 'static,
    ) -> Self
    where
        C: Call + Send + 'static,
        F: Future<Output = Result<C::Reply>> + Send + 'static,
    {
        let handler: Handler<S> = Arc::new(move |state, caller, body| {
            let request = serde_json::from_slice(body)
                .map_err(|error| anyhow!("malformed {} request: {error}", C::NAME))?;
            let work = handler(state.clone(), caller, request);
            Ok(Box::pin(
                async move { Ok(serde_json::to_string(&work.await?)?) },
            ))
        });
        let route = CallRoute {
            right,
            impact: C::IMPACT,
            handler,
            read_reply: |json| serde_json::to_value(serde_json::from_str::<C::Reply>(json)?),
        };
        self.add(C::NAME, route);
        self
    }

    /// Takes in a service's calls, which see only the `part` of the state that is theirs.
    pub fn merge<T: 'static>(mut self, service: Api<T>, part: fn(&S) -> &T) -> Self {
        for (name, route) in service.routes {
            let inner = route.handler;
            let route = CallRoute {
                right: route.right,
                impact: route.impact,
                handler: Arc::new(move |state: &S, caller, body: &[u8]| {
                    inner(part(state), caller, body)
                }),
                read_reply: route.read_reply,
            };
            self.add(name, route);
        }
        self
    }

    /// The call of this name.
    pub fn find(&self, name: &str) -> Option<&CallRoute<S>> {
        self.routes.get(name)
    }

    /// Every call's name.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.routes.keys().copied()
    }

    fn add(&mut self, name: &'static str, route: CallRoute<S>) {
        let replaced = self.routes.insert(name, route);
        assert!(replaced.is_none(), "two services serve {name}");
    }
}
