//! Where the user is: the session that the address names, and the prompts and sheets that are shown.

use leptos::prelude::*;
use wasm_bindgen::JsValue;

use crate::{
    browser,
    ws_types::{ItemId, RequestId, SessionId},
};

/// What the page's address asks to be shown.
#[derive(Clone, Copy)]
pub struct Route {
    pub session: RwSignal<Option<SessionId>>,
    /// Set by the inbox or a notification. The view that shows this prompt takes it.
    pub wanted: RwSignal<Option<RequestId>>,
    /// The review in the floating panel, unless the panel is minimised.
    pub review: RwSignal<Option<SessionId>>,
    /// The prompts that the user has picked or worked in, the latest first. No other takes their place.
    pub pinned: RwSignal<Vec<RequestId>>,
    pub minimised: RwSignal<Vec<RequestId>>,
    /// The closed prompt whose record is shown.
    pub record: RwSignal<Option<RequestId>>,
    /// A row that a search found. Its chat scrolls to it, and takes it.
    pub found: RwSignal<Option<(SessionId, ItemId)>>,
    pub is_inbox_open: RwSignal<bool>,
    /// The form for a new session is open.
    pub is_starting: RwSignal<bool>,
    /// How many modal sheets are open. What is behind them cannot be seen.
    pub modals: RwSignal<usize>,
}

pub fn use_route() -> Route {
    expect_context()
}

/// Takes `#NAME=VALUE` off the address, and gives the value.
pub fn take_fragment(name: &str) -> Option<String> {
    let location = window().location();
    let value = location
        .hash()
        .ok()?
        .strip_prefix('#')?
        .strip_prefix(name)?
        .strip_prefix('=')?
        .to_owned();
    window()
        .history()
        .ok()?
        .replace_state_with_url(&JsValue::NULL, "", Some(&location.pathname().ok()?))
        .ok()?;
    Some(value)
}

impl Route {
    pub fn provide() -> Self {
        let this = Self {
            session: RwSignal::new(None),
            wanted: RwSignal::new(None),
            review: RwSignal::new(None),
            pinned: RwSignal::default(),
            minimised: RwSignal::default(),
            record: RwSignal::new(None),
            found: RwSignal::new(None),
            is_inbox_open: RwSignal::new(false),
            is_starting: RwSignal::new(false),
            modals: RwSignal::new(0),
        };
        this.follow_address();
        browser::listen(&window(), "popstate", move |_| this.follow_address());
        provide_context(this);
        this
    }

    fn follow_address(self) {
        let path = window().location().pathname().unwrap_or_default();
        let id = path
            .strip_prefix(&browser::root_path())
            .and_then(|path| path.strip_prefix("s/"));
        let session = id.map(|id| id.trim_end_matches('/').into());
        if self.session.get_untracked() != session {
            self.session.set(session);
            self.pinned.write().clear();
            self.minimised.write().clear();
        }
        self.wanted.set(take_fragment("prompt").map(Into::into));
    }

    /// Keeps a prompt in its sheet until it is answered or minimised.
    pub fn pin(self, id: &RequestId) {
        if self.pinned.read_untracked().first() != Some(id) {
            self.unpin(id);
            self.pinned.write().insert(0, id.clone());
        }
    }

    pub fn unpin(self, id: &RequestId) {
        self.pinned.write().retain(|other| other != id);
    }

    /// Where the review that a session's panel shows is stored.
    pub fn review_key(parent: &SessionId) -> String {
        format!("review:{parent}")
    }

    /// Goes to a session's chat, with one of its reviews in the floating panel.
    pub fn open_review(self, parent: &SessionId, review: SessionId) {
        browser::storage::set(&Self::review_key(parent), review.as_str());
        if self.session.get_untracked().as_ref() != Some(parent) {
            self.go(Some(parent));
        }
        self.review.set(Some(review));
    }

    pub fn address(session: Option<&SessionId>) -> String {
        browser::url(&session.map(|id| format!("s/{id}")).unwrap_or_default())
    }

    pub fn go(self, session: Option<&SessionId>) {
        self.go_to(&Self::address(session));
    }

    pub fn go_to(self, address: &str) {
        let _ = window()
            .history()
            .and_then(|history| history.push_state_with_url(&JsValue::NULL, "", Some(address)));
        self.follow_address();
    }
}
