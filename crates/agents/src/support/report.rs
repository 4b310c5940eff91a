//! Telling the server only what has changed.

use beckon_web::ws_types::{ItemBody, ItemId, Mode, ModeKind, NoticeKind, PromptContent};
use serde::Serialize;
use serde_json::Value;

use crate::{Activity, Entry, Event, Events, RequestKey, Resolution, Steering};

/// Sends an adapter's events, and drops those that repeat what the server has.
pub struct Reporter {
    events: Events,
    activity: Option<Activity>,
    modes: Option<(String, Vec<Mode>)>,
    can_steer: Option<bool>,
    opening: Option<Steering>,
    memo: Value,
}

impl Reporter {
    pub fn new(events: Events) -> Self {
        Self {
            events,
            activity: None,
            modes: None,
            can_steer: None,
            opening: None,
            memo: Value::Null,
        }
    }

    pub fn send(&self, event: Event) {
        self.events.send(event);
    }

    pub fn send_all(&self, events: impl IntoIterator<Item = Event>) {
        events.into_iter().for_each(|event| self.send(event));
    }

    pub fn ask(&self, key: &RequestKey, content: PromptContent) {
        self.send(Event::Asked {
            key: key.clone(),
            content: Box::new(content),
        });
    }

    pub fn resolve(&self, key: &RequestKey, resolution: Resolution) {
        self.send(Event::Resolved {
            key: key.clone(),
            resolution,
        });
    }

    pub fn is(&self, activity: Activity) -> bool {
        self.activity.unwrap_or(Activity::Starting) == activity
    }

    pub fn activity(&mut self, activity: Activity) {
        if self.activity.replace(activity) != Some(activity) {
            self.send(Event::Activity(activity));
        }
    }

    pub fn modes(&mut self, current: &str, available: Vec<Mode>) {
        let modes = Some((current.to_owned(), available.clone()));
        if self.modes != modes {
            self.modes = modes;
            self.send(Event::Modes {
                current: current.to_owned(),
                available,
            });
        }
    }

    pub fn can_steer(&mut self, can_steer: bool) {
        if self.can_steer.replace(can_steer) != Some(can_steer) {
            self.send(Event::CanSteer(can_steer));
        }
    }

    pub fn opening(&mut self, opening: Steering) {
        if self.opening.replace(opening) != Some(opening) {
            self.send(Event::Opening(opening));
        }
    }

    pub fn memo(&mut self, memo: &impl Serialize) {
        let memo = serde_json::to_value(memo).expect("a memo is plain data");
        if self.memo != memo {
            self.memo = memo.clone();
            self.send(Event::Memo(memo));
        }
    }
}

pub fn notice(id: impl Into<ItemId>, notice: NoticeKind, text: impl Into<String>) -> Entry {
    Entry::new(
        id,
        ItemBody::Notice {
            notice,
            text: text.into(),
        },
    )
}

/// A mode that is not known to ask first is taken to act unasked.
pub fn mode(id: &str, label: &str) -> Mode {
    let kind = match id {
        "plan" => ModeKind::Plan,
        "ask" => ModeKind::Ask,
        _ => ModeKind::Other,
    };
    Mode {
        id: id.into(),
        label: label.into(),
        kind,
        acts_unasked: !matches!(id, "manual" | "default" | "plan" | "ask" | "dontAsk"),
    }
}

/// The modes, with the one that the session started in as Normal. After a start in Plan or Ask, that is the first.
pub fn modes(all: impl IntoIterator<Item = Mode>, started_in: &str) -> Vec<Mode> {
    let mut all: Vec<Mode> = all.into_iter().collect();
    let normal = all
        .iter()
        .position(|mode| mode.id == started_in && mode.kind == ModeKind::Other)
        .unwrap_or(0);
    if let Some(mode) = all
        .get_mut(normal)
        .filter(|mode| mode.kind == ModeKind::Other)
    {
        mode.kind = ModeKind::Normal;
    }
    all
}
