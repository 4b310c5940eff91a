//! The agents, models and commands that OpenCode has in a folder, as a session's modes, models and commands.

use anyhow::Result;
use beckon_web::ws_types::{Mode, SlashCommand, usage::ModelChoice};

use super::{
    api::Api,
    asking,
    messages::{AgentInfo, CommandInfo, ModelInfo, ModelRef},
};
use crate::support::{mode, modes};

/// The mode of the agent `build`, in a session that Beckon has not made to ask.
pub const AS_CONFIGURED: &str = "as-configured";
const BUILD: &str = "build";
/// A command of the terminal UI's that the server has a call for.
pub const COMPACT: &str = "compact";

/// How a session was started.
#[derive(Clone, Copy, Default)]
pub struct Manner {
    /// Beckon has made it ask.
    pub asks: bool,
    /// Its terminal UI allows whatever is asked.
    pub allows_all: bool,
}

/// The modes, models and commands that one server offers.
#[derive(Default)]
pub struct Catalog {
    manner: Manner,
    agents: Vec<AgentInfo>,
    models: Vec<ModelInfo>,
    pub default_model: Option<ModelRef>,
    commands: Vec<CommandInfo>,
}

impl Catalog {
    pub async fn read(api: &Api, folder: &str, manner: Manner) -> Result<Self> {
        let mut agents: Vec<AgentInfo> = api.get_in(folder, "agent").await?;
        agents.retain(|it| !it.hidden && it.mode != "subagent");
        Ok(Self {
            manner,
            agents,
            models: api.get_in(folder, "model").await?,
            // There is none before the user has a provider.
            default_model: api.get_in(folder, "model/default").await.ok(),
            commands: api.get_in(folder, "command").await?,
        })
    }

    /// The mode of a conversation with this agent, or with none yet.
    pub fn mode_of<'a>(&'a self, agent: Option<&'a str>) -> &'a str {
        let first = self.agents.first().map(|it| it.id.as_str());
        match agent.or(first).unwrap_or(BUILD) {
            BUILD if !self.manner.asks => AS_CONFIGURED,
            other => other,
        }
    }

    pub fn agent_of(&self, mode: &str) -> Option<&str> {
        let mut ids = self.agents.iter().map(|it| it.id.as_str());
        ids.find(|id| self.mode_of(Some(id)) == mode)
    }

    pub fn modes(&self) -> Vec<Mode> {
        let all = self.agents.iter().map(|agent| Mode {
            acts_unasked: self.manner.allows_all || asking::acts_unasked(&agent.permissions),
            ..mode(self.mode_of(Some(&agent.id)), &agent.name)
        });
        modes(all, self.mode_of(None))
    }

    pub fn model(&self, name: &str) -> Option<&ModelInfo> {
        self.models.iter().find(|it| it.reference.name() == name)
    }

    pub fn models(&self) -> Vec<ModelChoice> {
        let choice = |model: &ModelInfo| ModelChoice {
            id: model.reference.name(),
            label: format!("{} ({})", model.name, model.reference.provider),
            efforts: model.variants.iter().map(|it| it.id.clone()).collect(),
        };
        self.models.iter().map(choice).collect()
    }

    pub fn has_command(&self, name: &str) -> bool {
        self.commands.iter().any(|it| it.name == name)
    }

    pub fn commands(&self) -> Vec<SlashCommand> {
        let own = self.commands.iter().map(|it| SlashCommand {
            name: it.name.clone(),
            description: it.description.clone().unwrap_or_default(),
        });
        let compact = SlashCommand {
            name: COMPACT.into(),
            description: "Summarise the conversation".into(),
        };
        own.chain([compact]).collect()
    }
}
