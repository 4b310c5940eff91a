//! A session's mode, model and effort, in whichever of the protocol's two ways the agent offers them.

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::{Mode, ModeKind, usage::ModelChoice};
use serde_json::{Value, json};

use super::messages::{Choice, Choices, ConfigOption, SessionState};
use crate::{Event, UsageUpdate, support::modes};

const SET_OPTION: &str = "session/set_config_option";
const SET_MODE: &str = "session/set_mode";
const SET_MODEL: &str = "session/set_model";
/// The id of the one mode of an agent that lists none.
const ONLY_MODE: &str = "default";

/// Something that the user can choose for a session.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    Mode,
    Model,
    Effort,
}

struct Selector {
    /// The id of the config option, unless it is offered in the older way.
    option: Option<String>,
    current: String,
    choices: Vec<Choice>,
}

impl From<Choices> for Selector {
    fn from(choices: Choices) -> Self {
        Self {
            option: None,
            current: choices.current,
            choices: choices.available,
        }
    }
}

impl From<ConfigOption> for Selector {
    fn from(option: ConfigOption) -> Self {
        let ungrouped = |choice: Choice| match choice.options.is_empty() {
            true => vec![choice],
            false => choice.options,
        };
        Self {
            option: Some(option.id),
            current: option.current_value.as_str().unwrap_or_default().into(),
            choices: option.options.into_iter().flat_map(ungrouped).collect(),
        }
    }
}

/// What the agent offers for each setting, and what is chosen.
#[derive(Default)]
pub struct Settings {
    mode: Option<Selector>,
    model: Option<Selector>,
    effort: Option<Selector>,
    /// Copilot CLI's switch, which holds in every mode.
    allows_all: bool,
}

impl Settings {
    pub fn read_state(&mut self, state: SessionState) {
        self.mode = state.modes.map(Selector::from).or(self.mode.take());
        self.model = state.models.map(Selector::from).or(self.model.take());
        self.read_options(state.config_options.unwrap_or_default());
    }

    pub fn read_options(&mut self, options: Vec<ConfigOption>) {
        for option in options {
            match option.category.as_deref() {
                Some("mode") => self.mode = Some(option.into()),
                Some("model") => self.model = Some(option.into()),
                Some("thought_level") => self.effort = Some(option.into()),
                _ if option.id == "allow_all" => self.allows_all = option.current_value != "off",
                _ => {}
            }
        }
    }

    pub fn note_mode(&mut self, id: &str) {
        if let Some(mode) = &mut self.mode {
            mode.current = id.into();
        }
    }

    /// The agent has accepted a call made by [`Settings::change`]. Few say more than that.
    pub fn note_change(&mut self, params: &Value) {
        let all = [
            (&mut self.mode, "modeId"),
            (&mut self.model, "modelId"),
            (&mut self.effort, ""),
        ];
        for (selector, older_field) in all {
            let Some(selector) = selector else { continue };
            let value = match &selector.option {
                Some(id) if params["configId"] == *id => params["value"].as_str(),
                _ => params[older_field].as_str(),
            };
            if let Some(value) = value {
                selector.current = value.into();
            }
        }
    }

    /// The method and parameters of the call that changes a setting, or `None` if it has that value.
    pub fn change(&self, setting: Setting, value: &str) -> Result<Option<(&'static str, Value)>> {
        let (selector, name) = match setting {
            Setting::Mode if self.mode.is_none() && value == ONLY_MODE => return Ok(None),
            Setting::Mode => (&self.mode, "mode"),
            Setting::Model => (&self.model, "model"),
            Setting::Effort => (&self.effort, "effort"),
        };
        let selector = selector.as_ref();
        let selector = selector.with_context(|| format!("the agent offers no choice of {name}"))?;
        if selector.current == value {
            return Ok(None);
        }
        let values: Vec<_> = selector.choices.iter().map(|it| &*it.value).collect();
        ensure!(
            values.contains(&value),
            "unknown {name} {value:?}: the agent has {}",
            values.join(", ")
        );
        Ok(Some(match (&selector.option, setting) {
            (Some(id), _) => (SET_OPTION, json!({"configId": id, "value": value})),
            (None, Setting::Mode) => (SET_MODE, json!({"modeId": value})),
            (None, _) => (SET_MODEL, json!({"modelId": value})),
        }))
    }

    /// All of it, for the server.
    pub fn events(&self, asking_modes: &[String]) -> Vec<Event> {
        let mut events = vec![self.modes(asking_modes)];
        let Some(model) = &self.model else {
            return events;
        };
        let efforts = self.effort.iter().flat_map(|it| &it.choices);
        let efforts: Vec<_> = efforts.map(|it| it.value.clone()).collect();
        let choice = |choice: &Choice| ModelChoice {
            id: choice.value.clone(),
            label: choice.name.clone(),
            // The agent tells only those of the model in force.
            efforts: match choice.value == model.current {
                true => efforts.clone(),
                false => Vec::new(),
            },
        };
        events.push(Event::Models(model.choices.iter().map(choice).collect()));
        events.push(Event::Usage(UsageUpdate::Model {
            name: model.current.clone(),
            effort: self.effort.as_ref().map(|it| it.current.clone()),
        }));
        events
    }

    fn modes(&self, asking_modes: &[String]) -> Event {
        let mode = |id: &str, label: &str| Mode {
            id: id.into(),
            label: label.into(),
            kind: match id.rsplit('#').next() {
                Some("plan") => ModeKind::Plan,
                _ => ModeKind::Other,
            },
            acts_unasked: self.allows_all || !asking_modes.iter().any(|it| it == id),
        };
        let current = self.mode.as_ref().map_or(ONLY_MODE, |it| &it.current);
        let listed = self.mode.iter().flat_map(|it| &it.choices);
        let mut all: Vec<_> = listed.map(|it| mode(&it.value, &it.name)).collect();
        if all.iter().all(|it| it.id != current) {
            let label = if self.mode.is_some() {
                current
            } else {
                "Default"
            };
            all.push(mode(current, label));
        }
        let usual = asking_modes.first().map_or("", String::as_str);
        Event::Modes {
            current: current.into(),
            available: modes(all, usual),
        }
    }
}
