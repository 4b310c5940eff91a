//! One live terminal: its screen as a signal, and its keys in order.

use leptos::prelude::*;

use super::{Arming, use_arming, use_visible};
use crate::{
    browser::{self, api},
    ws_types::{
        SessionId,
        terminal::{
            GetScreen, KeyTarget, Keystroke, MAX_KEYSTROKES, TerminalKind, TerminalScreen, TypeKeys,
        },
    },
};

const RETRY_MS: i32 = 1_000;

/// A live terminal that this tab watches and may type into.
#[derive(Clone, Copy)]
pub struct Terminal {
    /// `None` until the first has come.
    pub screen: RwSignal<Option<TerminalScreen>>,
    /// Why the screen is not live.
    pub trouble: RwSignal<Option<String>>,
    /// Why the last keys were not typed.
    pub refusal: RwSignal<Option<String>>,
    pub arming: Arming,
    name: StoredValue<(SessionId, TerminalKind)>,
    /// The size to ask for with the next screen.
    size: StoredValue<Option<(u16, u16)>>,
    /// Keys that wait for those before them, each with the target that the user saw.
    queue: StoredValue<Vec<(KeyTarget, Keystroke)>>,
    is_typing: StoredValue<bool>,
    /// Counts the times that watching began. Only the newest goes on.
    watch: StoredValue<u32>,
}

/// Watches a terminal while the caller is mounted and the tab is visible, once `size` has a value.
pub fn use_terminal(
    session: SessionId,
    kind: TerminalKind,
    size: Memo<Option<(u16, u16)>>,
) -> Terminal {
    let screen = RwSignal::new(None::<TerminalScreen>);
    let target = Memo::new(move |_| screen.read().as_ref().map(|it| it.target));
    let this = Terminal {
        screen,
        trouble: RwSignal::new(None),
        refusal: RwSignal::new(None),
        arming: use_arming(move || target.track()),
        name: StoredValue::new((session, kind)),
        size: StoredValue::new(None),
        queue: StoredValue::default(),
        is_typing: StoredValue::new(false),
        watch: StoredValue::new(0),
    };
    let visible = use_visible();
    Effect::new(move || {
        *this.watch.write_value() += 1;
        if let Some(size) = size.get().filter(|_| visible.get()) {
            this.size.set_value(Some(size));
            browser::spawn(this.follow(this.watch.get_value()));
        }
    });
    this
}

impl Terminal {
    async fn follow(self, watch: u32) {
        let is_current = || self.watch.try_get_value() == Some(watch);
        let mut after = None;
        while is_current() {
            let (session_id, terminal) = self.name.get_value();
            let request = GetScreen {
                session_id,
                terminal,
                after,
                // Sent once, or two devices would take the size from each other for ever.
                size: self.size.get_value().filter(|_| after.is_none()),
            };
            let reply = api::call(&request).await;
            if !is_current() {
                return;
            }
            self.trouble.set(reply.as_ref().err().cloned());
            after = reply.as_ref().ok().map(|screen| screen.revision);
            match reply {
                Ok(screen) => self.screen.set(Some(screen)),
                Err(_) => browser::sleep(RETRY_MS).await,
            }
        }
    }

    /// Types a key after all those before it, unless the user cannot have seen what it would go to.
    pub fn press(self, key: Keystroke) {
        let target = self.screen.read_untracked().as_ref().map(|it| it.target);
        let is_live = self.trouble.read_untracked().is_none();
        let Some(target) = target.filter(|_| is_live && self.arming.accepts()) else {
            let why = if is_live {
                "The screen had just changed."
            } else {
                "The screen is not live."
            };
            return self.refusal.set(Some(format!("A key was not sent. {why}")));
        };
        self.queue.write_value().push((target, key));
        if !self.is_typing.get_value() {
            self.is_typing.set_value(true);
            browser::spawn(self.type_queue());
        }
    }

    /// The next keys that have one target.
    fn take_keys(self) -> Option<TypeKeys> {
        let (session_id, terminal) = self.name.try_get_value()?;
        let mut queue = self.queue.write_value();
        let target = queue.first()?.0;
        let same = queue.iter().take_while(|(other, _)| *other == target);
        let count = same.count().min(MAX_KEYSTROKES);
        Some(TypeKeys {
            session_id,
            terminal,
            target,
            keys: queue.drain(..count).map(|(_, key)| key).collect(),
        })
    }

    async fn type_queue(self) {
        while let Some(request) = self.take_keys() {
            let refusal = match api::try_call(&request).await {
                Ok(typed) => typed
                    .refusal
                    .map(|why| format!("Some keys were not sent. {why}")),
                Err(error) if error.is_unreachable() => Some(format!(
                    "The last keys may not have arrived. {}",
                    error.message
                )),
                Err(error) => Some(format!("Some keys were not sent: {}", error.message)),
            };
            // What follows a lost key would mean something else.
            if refusal.is_some() {
                self.queue.try_update_value(Vec::clear);
            }
            self.refusal.try_set(refusal);
        }
        self.is_typing.try_set_value(false);
    }
}
