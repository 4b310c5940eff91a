//! The HTTP edge: listeners, logins and the table of routes.

use anyhow::Result;
use axum::routing::MethodRouter;
use beckon_web::ws_types::Call;

use crate::app::{App, Caller};

/// The routes that need a login. Each module adds its own in a `routes` function.
pub struct Api {}

impl Api {
    /// Serves `POST api/NAME`. An error becomes an `ApiError` with its chain of causes.
    pub fn call<C, F>(self, _handler: fn(App, Caller, C) -> F) -> Self
    where
        C: Call + Send + 'static,
        F: Future<Output = Result<C::Reply>> + Send + 'static,
    {
        todo!()
    }

    /// Serves anything else. The handler finds its [`Caller`] as an `Extension`.
    pub fn route(self, _path: &'static str, _handler: MethodRouter<App>) -> Self {
        todo!()
    }
}
