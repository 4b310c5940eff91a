//! Notifications: Web Push and the webhook.

use crate::http::Api;

pub fn routes(api: Api) -> Api {
    api
}
