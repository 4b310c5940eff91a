//! What the page draws.

mod icon;
mod revealed;

pub use icon::{icon, icons};
pub use revealed::revealed;

/// The whole page.
#[leptos::component]
pub fn App() -> impl leptos::IntoView {
    let connection = crate::hooks::Connection::provide();
    crate::hooks::keep_connected(connection, crate::browser::api::token().unwrap_or_default());
}
