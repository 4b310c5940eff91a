//! A tap or key that was already on its way when a prompt appeared, or changed, must answer nothing.

use leptos::prelude::*;

use super::{Route, use_visible};
use crate::browser::{self, Timer};

/// Longer than it takes a person to notice a change and hold back.
const DELAY_MS: u32 = 500;
/// A click follows the lifting of its finger within this.
const CLICK_MS: u64 = 400;

/// Says whether a tap or key may answer yet.
#[derive(Clone, Copy)]
pub struct Arming {
    /// When it was armed.
    since: RwSignal<Option<u64>>,
    /// When a pointer last went down, and up.
    press: StoredValue<(u64, u64)>,
}

/// Disarmed at first, whenever a signal that `changes` reads does, on coming back to the tab, and when a modal sheet
/// opens or closes.
pub fn use_arming(changes: impl Fn() + 'static) -> Arming {
    let this = Arming {
        since: RwSignal::new(None),
        press: StoredValue::new((0, 0)),
    };
    let visible = use_visible();
    let route = use_context::<Route>();
    Effect::new(move || {
        changes();
        if let Some(route) = route {
            route.modals.track();
        }
        visible.track();
        this.since.set(None);
        Timer::after(DELAY_MS, move || this.since.set(Some(browser::now()))).until_cleanup();
    });
    browser::listen(&window(), "pointerdown", move |_| {
        this.press.write_value().0 = browser::now()
    });
    browser::listen(&window(), "pointerup", move |_| {
        this.press.write_value().1 = browser::now()
    });
    this
}

impl Arming {
    /// Tracked.
    pub fn is_waiting(self) -> bool {
        self.since.get().is_none()
    }

    /// Whether a click that comes now was begun after the user could see what it does.
    pub fn accepts(self) -> bool {
        let (down, up) = self.press.get_value();
        self.since
            .get_untracked()
            .is_some_and(|since| !(down < since && since <= up && browser::now() < up + CLICK_MS))
    }
}
