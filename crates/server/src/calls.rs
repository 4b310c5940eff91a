//! The calls about sessions, messages and prompts.

use crate::http::Api;

pub fn routes(api: Api) -> Api {
    api
}
