//! What the page draws.

mod app;
mod bottom_sheet;
mod chat;
mod code;
mod controls;
mod decision;
mod devices;
mod history;
mod home;
mod icon;
mod inbox;
mod machines;
mod modal;
mod new_session;
mod overlay;
mod pairing;
mod panes;
mod parts;
mod resume;
mod revealed;
mod review;
mod rules;
mod session_list;
mod settings;
mod start_form;
mod start_review;
mod terminal;
mod toasts;

pub use app::App;
pub use bottom_sheet::BottomSheet;
pub use chat::ChatView;
pub use overlay::InteractivePromptOverlay;
pub use review::{FloatingReviewPanel, ReviewTab};
