//! Returns a conversation and its files to an earlier message.

use crate::http::Api;

pub fn routes(api: Api) -> Api {
    api
}
