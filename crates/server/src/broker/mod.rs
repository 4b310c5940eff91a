//! Approvals for headless workers.

use crate::http::Api;

pub fn routes(api: Api) -> Api {
    api
}
