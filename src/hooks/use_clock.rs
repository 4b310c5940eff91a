//! Signals for time passing and for the tab being looked at.

use leptos::prelude::*;

use crate::{
    browser::{self, Timer},
    ws_types::Millis,
};

/// This device's time, renewed every `period` milliseconds while the caller is mounted.
pub fn use_clock(period: u32) -> ReadSignal<Millis> {
    let (now, set_now) = signal(browser::now());
    Timer::every(period, move || set_now.set(browser::now())).until_cleanup();
    now
}

/// Makes an attempt now, and again every two seconds while the caller is mounted.
pub fn use_retry(attempt: impl Fn() + 'static) {
    attempt();
    Timer::every(2_000, attempt).until_cleanup();
}

/// Whether the tab is visible.
pub fn use_visible() -> ReadSignal<bool> {
    let (visible, set_visible) = signal(!document().hidden());
    browser::listen(&document(), "visibilitychange", move |_| {
        set_visible.set(!document().hidden())
    });
    visible
}
