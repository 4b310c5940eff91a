//! A question from an agent.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Action, Actor, Answer, Block, Millis, Outcome, RequestId, SessionId, is_default};

/// One open question, as every client sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InteractivePrompt {
    pub request_id: RequestId,
    pub session_id: SessionId,
    #[serde(flatten)]
    pub content: PromptContent,
    /// A hash of the whole content, which an answer repeats. A `screen` prompt has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub content_hash: String,
    /// When it was asked. The inbox is ordered by this.
    #[serde(default)]
    pub asked_at: Millis,
    /// When the countdown reaches zero. A `screen` prompt has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Millis>,
    /// At the deadline it is denied; otherwise the user is reminded and the agent keeps waiting.
    #[serde(default, skip_serializing_if = "is_default")]
    pub denies_at_deadline: bool,
    /// Why it is still open after an answer, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// An answer was sent and the agent has not confirmed it. Meanwhile no other answer is taken,
    /// and there is no deadline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unconfirmed: Option<Unconfirmed>,
    /// A plan's description, rendered from markdown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Block>,
    /// In a slim frame, the size of a prompt that was left out. It can only be denied until it
    /// has been fetched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omitted: Option<usize>,
    /// The name of the machine that asks, unless that is this server's.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub machine: String,
    /// That machine is away, so no answer can reach it. The note says more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub out_of_reach: bool,
}

impl InteractivePrompt {
    /// Whether an answer could be taken now.
    pub fn takes_answers(&self) -> bool {
        self.unconfirmed.is_none() && !self.out_of_reach
    }
}

/// An answer that the agent may yet act on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unconfirmed {
    pub by: Actor,
    /// How the prompt ends if the agent takes the answer.
    pub outcome: Outcome,
}

/// What is being asked. It never changes under one `requestId`, except for a `screen` prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PromptContent {
    pub prompt_type: PromptType,
    pub title: String,
    /// Plain text; markdown for a plan.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Cautions that the agent's own dialog shows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// What Beckon itself has found dangerous in the action. That there is none proves nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub risks: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_name: Option<String>,
    /// The tool's whole arguments. A shell command is the string under `command`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_input: Option<Value>,
    /// What allowing it does. Questions and plans have none, nor have prompts stored by the first release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// The action was read from a screen that may not have shown all of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clipped: bool,
    /// The action was read from a screen, where a wrapped line looks like two and the folder is not
    /// shown, or the agent may not have told all of it. No rule allows it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from_screen: bool,
    /// The whole change that an edit would make, as a unified diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<PromptOption>,
    /// Free text is accepted: a permission's reason for Deny, a plan's feedback, or a question's answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text_input: Option<TextInput>,
    /// Several questions, or one with multi-select. An option answers for all of them at once, but in a
    /// [burst](Self::is_burst) only for those that have no answer of their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<FolderAccess>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screen: Option<ScreenMirror>,
}

impl PromptContent {
    /// What the option that an answer selects does.
    pub fn effect_of(&self, answer: &Answer) -> Option<Effect> {
        let value = answer.selected_option.as_ref()?;
        self.options
            .iter()
            .find(|option| option.value == *value)
            .map(|option| option.effect)
    }

    /// How the prompt ends if the agent takes this answer. Text alone sends a plan back.
    pub fn outcome_of(&self, answer: &Answer) -> Outcome {
        if self.is_burst() {
            let allowed = |request: &&Question| self.allows(request, answer);
            return match self.questions.iter().filter(allowed).count() {
                0 => Outcome::Denied,
                count if count == self.questions.len() => Outcome::Allowed,
                _ => Outcome::Answered,
            };
        }
        let answers = self.prompt_type == PromptType::Question || !answer.answers.is_empty();
        let unselected = if answers {
            Outcome::Answered
        } else {
            Outcome::Denied
        };
        self.effect_of(answer).map_or(unselected, Effect::outcome)
    }

    /// Whether it is several requests, each a question that can be allowed or denied by itself.
    pub fn is_burst(&self) -> bool {
        self.prompt_type == PromptType::Permission && !self.questions.is_empty()
    }

    /// Whether an answer allows one request of a burst.
    pub fn allows(&self, request: &Question, answer: &Answer) -> bool {
        let ticks = answer.answers.get(&request.id).map(|it| &it.selected);
        let is_ticked = |option: &&PromptOption| ticks.is_some_and(|it| it.contains(&option.value));
        let own = request.options.iter().find(is_ticked).map(|it| it.effect);
        own.or_else(|| self.effect_of(answer)).map(Effect::outcome) == Some(Outcome::Allowed)
    }

    pub fn option_with(&self, effect: Effect) -> Option<&PromptOption> {
        self.options.iter().find(|option| option.effect == effect)
    }
}

/// What kind of question a prompt is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PromptType {
    Permission,
    Question,
    Plan,
    LoopDetected,
    Screen,
    #[default]
    #[serde(other)]
    Unknown,
}

/// One answer that a prompt offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PromptOption {
    pub value: String,
    pub label: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(default)]
    pub effect: Effect,
}

/// What choosing an option does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Allow,
    AllowAlways,
    /// Allows, and changes the permission mode.
    Mode,
    Deny,
    Answer,
    #[default]
    #[serde(other)]
    Unknown,
}

impl Effect {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Allow | Self::AllowAlways | Self::Mode => Outcome::Allowed,
            Self::Deny => Outcome::Denied,
            Self::Answer | Self::Unknown => Outcome::Answered,
        }
    }
}

impl PromptOption {
    pub const ALLOW: &str = "allow";
    pub const ALLOW_ALWAYS: &str = "allow-always";
    pub const DENY: &str = "deny";

    pub fn new(value: impl Into<String>, label: impl Into<String>, effect: Effect) -> Self {
        Self {
            value: value.into(),
            label: label.into(),
            detail: None,
            effect,
        }
    }

    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self {
            detail: Some(detail.into()),
            ..self
        }
    }

    pub fn allow() -> Self {
        Self::new(Self::ALLOW, "Allow", Effect::Allow)
    }

    /// `scope` says what is granted, and for how long.
    pub fn allow_always(scope: impl Into<String>) -> Self {
        Self::new(Self::ALLOW_ALWAYS, "Always Allow", Effect::AllowAlways).with_detail(scope)
    }

    pub fn deny() -> Self {
        Self::new(Self::DENY, "Deny", Effect::Deny)
    }
}

/// Says that an answer may be typed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TextInput {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub placeholder: String,
}

impl TextInput {
    pub fn new(placeholder: impl Into<String>) -> Self {
        Self {
            placeholder: placeholder.into(),
        }
    }
}

/// One question of a prompt that asks several.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub id: String,
    pub title: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<PromptOption>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub multi_select: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text_input: Option<TextInput>,
    /// It may be left unanswered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
}

/// A path outside the folder that the agent may use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FolderAccess {
    pub requested: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub root: String,
}

/// A dialog that Beckon does not know, as the terminal shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScreenMirror {
    pub text: String,
    /// A key is taken only while the screen is still at this revision.
    pub revision: u64,
    /// Someone at the terminal opened it, so it alerts nobody.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quiet: bool,
}
