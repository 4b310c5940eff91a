//! The proxy that holds network requests for approval.

use crate::http::Api;

pub fn routes(api: Api) -> Api {
    api
}
