//! Completes `@file` anywhere in a message, and `/command` at its start.

use leptos::prelude::*;
use web_sys::KeyboardEvent;

use crate::{
    browser,
    components::controls::{live, nothing, text},
    hooks::{Chat, use_call},
    ws_types::{calls::ListSlashCommands, content::CompleteFile},
};

/// The word at the caret, and what is offered for it.
#[derive(Clone, Copy)]
pub struct Completion {
    /// The word before the caret, if it is one to complete.
    word: RwSignal<String>,
    /// The text before the caret, when it was last looked at.
    before: StoredValue<String>,
    /// What each would put in its place, and what that means.
    offers: Memo<Vec<(String, String)>>,
    cursor: RwSignal<usize>,
    accept: Callback<(String, String)>,
}

impl Completion {
    /// `accept` replaces a word with its completion.
    pub fn new(chat: Chat, accept: Callback<(String, String)>) -> Self {
        let word = RwSignal::new(String::new());
        let is_command = Memo::new(move |_| word.read().starts_with('/'));
        let files = use_call(move || {
            Some(CompleteFile {
                session_id: chat.session_id(),
                query: word.read().strip_prefix('@')?.into(),
            })
        });
        let commands = use_call(move || {
            is_command.get().then(|| ListSlashCommands {
                session_id: chat.session_id(),
            })
        });
        let offers = Memo::new(move |_| {
            let files = files
                .get()
                .into_iter()
                .flatten()
                .flatten()
                .map(|path| (format!("@{}", path.replace(' ', "\\ ")), String::new()));
            let commands = commands
                .get()
                .into_iter()
                .flatten()
                .flatten()
                .map(|it| (format!("/{}", it.name), it.description));
            files
                .chain(commands.filter(|(name, _)| name.starts_with(&*word.read())))
                .filter(|_| !word.read().is_empty())
                .collect()
        });
        Self {
            word,
            before: StoredValue::default(),
            offers,
            cursor: RwSignal::new(0),
            accept,
        }
    }

    /// Takes the text before the caret.
    pub fn follow(self, before: &str) {
        if *self.before.read_value() == before {
            return;
        }
        self.before.set_value(before.to_owned());
        let word = before
            .rsplit(char::is_whitespace)
            .next()
            .unwrap_or_default();
        let completes = word.starts_with('@') || (word.starts_with('/') && word == before);
        self.word.set(if completes {
            word.into()
        } else {
            String::new()
        });
        self.cursor.set(0);
    }

    fn choose(self, index: usize) {
        let chosen = self
            .offers
            .read_untracked()
            .get(index)
            .map(|(offer, _)| format!("{offer} "));
        if let Some(offer) = chosen {
            self.accept.run((self.word.get_untracked(), offer));
        }
    }

    /// Returns whether the key was the list's.
    pub fn key(self, event: &KeyboardEvent) -> bool {
        let count = self.offers.read_untracked().len();
        let cursor = self.cursor.get_untracked();
        match event.key().as_str() {
            _ if count == 0
                || self.word.read_untracked().is_empty()
                || browser::is_composing(event) =>
            {
                return false;
            }
            "ArrowDown" => self.cursor.set((cursor + 1) % count),
            "ArrowUp" => self.cursor.set((cursor + count - 1) % count),
            "Enter" | "Tab" => self.choose(cursor),
            "Escape" => self.word.set(String::new()),
            _ => return false,
        }
        true
    }

    pub fn list(self) -> AnyView {
        let offer = move |(index, (name, about)): (usize, (String, String))| {
            view! {
                <button type="button" class="item single" role="option" aria-selected=move || (self.cursor.get() == index).to_string()
                    on:mousedown=|event| event.prevent_default() on:click=move |_| self.choose(index)>
                    {text("mono", name)}{text("truncate muted", about)}
                </button>
            }
        };
        live(move || {
            match self.offers.get() {
            offers if offers.is_empty() => nothing(),
            offers => view! { <div class="completions" role="listbox" aria-label="Completions">{offers.into_iter().enumerate().map(offer).collect_view()}</div> }.into_any(),
        }
        })
    }
}
