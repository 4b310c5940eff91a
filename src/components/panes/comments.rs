//! Comments on lines. They are kept on this device until they go to the agent as one message.

use leptos::{html, prelude::*};

use crate::{
    browser::storage,
    components::{controls::icon_button, icon::icons},
    hooks::Chat,
    state::changes::{Anchor, Comment, comments_message},
};

/// One session's unsent comments.
#[derive(Clone, Copy)]
pub struct Comments {
    chat: Chat,
    all: RwSignal<Vec<Comment>>,
    /// The comment that was just begun, and so takes the focus.
    newest: StoredValue<Option<Anchor>>,
}

impl Comments {
    /// With those that were kept from before.
    pub fn new(chat: Chat) -> Self {
        let this = Self {
            chat,
            all: RwSignal::default(),
            newest: StoredValue::new(None),
        };
        let stored = storage::get(&this.key()).unwrap_or_default();
        this.all
            .set(serde_json::from_str(&stored).unwrap_or_default());
        this
    }

    fn key(self) -> String {
        format!("comments:{}", self.chat.session_id())
    }

    fn change(self, change: impl FnOnce(&mut Vec<Comment>)) {
        self.all.update(change);
        match self.all.read_untracked().as_slice() {
            [] => storage::remove(&self.key()),
            all => {
                storage::set(&self.key(), &serde_json::to_string(all).unwrap_or_default());
            }
        }
    }

    /// The lines of a file that have a comment.
    pub fn anchors_in(self, path: &str) -> Vec<Anchor> {
        let all = self.all.read();
        let anchors = all.iter().map(|it| &it.anchor);
        anchors.filter(|it| it.path == path).cloned().collect()
    }

    /// Those that say something.
    pub fn written(self) -> Vec<Comment> {
        let mut all = self.all.get();
        all.retain(|it| !it.text.trim().is_empty());
        all
    }

    /// Begins a comment on a line, and drops any that was left empty.
    pub fn begin(self, anchor: Anchor, quote: String) {
        self.newest.set_value(Some(anchor.clone()));
        self.change(|all| {
            all.retain(|it| it.anchor == anchor || !it.text.trim().is_empty());
            if all.iter().all(|it| it.anchor != anchor) {
                let text = String::new();
                all.push(Comment {
                    anchor,
                    quote,
                    text,
                });
            }
        });
    }

    /// Sends them all.
    pub fn send(self) {
        let written = untrack(|| self.written());
        if !written.is_empty() {
            self.chat.send(comments_message(&written), Vec::new());
        }
        self.change(Vec::clear);
    }

    /// The field of one comment.
    pub fn editor(self, anchor: Anchor) -> AnyView {
        let own = self
            .all
            .read_untracked()
            .iter()
            .find(|it| it.anchor == anchor)
            .cloned();
        let label = format!("Comment on {}:{}", anchor.path, anchor.line);
        let area = NodeRef::<html::Textarea>::new();
        if self
            .newest
            .write_value()
            .take_if(|it| *it == anchor)
            .is_some()
        {
            area.on_load(|area| {
                let _ = area.focus();
            });
        }
        let edited = anchor.clone();
        let on_input = move |event| {
            self.change(|all| {
                for comment in all.iter_mut().filter(|it| it.anchor == edited) {
                    comment.text = event_target_value(&event);
                }
            })
        };
        let remove = move || self.change(|all| all.retain(|it| it.anchor != anchor));
        view! {
            <div class="comment">
                <textarea class="field" rows="2" node_ref=area aria-label=label placeholder="Comment"
                    prop:value=own.map(|it| it.text).unwrap_or_default() on:input=on_input />
                {icon_button(icons::TRASH, "Remove the comment", remove)}
            </div>
        }
        .into_any()
    }
}
