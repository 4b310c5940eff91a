//! Any agent that speaks the Agent Client Protocol: JSON-RPC on its standard input and output.
//!
//! Such an agent ends when its pipes close, so a [`holder`] owns them and outlives the server. An approval goes like
//! this:
//!
//! 1. The agent sends a request. The holder adds it to the [`journal`].
//! 2. The [`driver`] follows the journal, and gives each record to the [`client`], which is pure. That makes a prompt
//!    of the request and of all that was said of its call.
//! 3. An answer comes. The driver hands the reply to the holder, which takes one for each request.
//! 4. The holder records that the agent has read the reply. The protocol has no other acknowledgement.
//!
//! After a restart the driver reads the journal from its start, and so knows all that the last one knew.

mod call;
mod chat;
mod client;
mod definition;
mod driver;
pub mod holder;
mod journal;
mod messages;
mod prompts;
mod requests;
mod settings;
#[cfg(test)]
mod tests;
pub(crate) mod worker;

use anyhow::{Result, ensure};
use async_trait::async_trait;

pub use self::definition::Definition;
pub(crate) use self::driver::run;
use crate::{
    About, Agent, Interface, Launch, LaunchPlan, ProcessSpec,
    headless::{Job, Worker},
};

#[async_trait]
impl Agent for Definition {
    fn about(&self) -> About {
        About {
            name: self.name.clone(),
            label: self.label.clone(),
            program: self.program.clone(),
            package: self.package(),
            interface: Interface::Acp,
            launch_modes: Vec::new(),
            models: Vec::new(),
            capabilities: Vec::new(),
            can_hold_network: false,
            settings_names: self.settings_names(),
        }
    }

    fn definition(&self) -> Option<&Definition> {
        Some(self)
    }

    async fn prepare(&self, launch: &Launch) -> Result<LaunchPlan> {
        let label = &self.label;
        ensure!(
            launch.proxy.is_none(),
            "{label}'s network requests cannot be held"
        );
        ensure!(
            launch.gateway.is_none(),
            "{label} takes no gateway: name it in the agent's own settings or variables"
        );
        let mut argv = holder::command_line(&launch.beckon, &launch.dir, &launch.program);
        argv.extend(self.arguments(&launch.args));
        let env = self.env.clone();
        Ok(LaunchPlan {
            main: ProcessSpec { argv, env },
            sidecar: None,
        })
    }

    /// Its modes are known only once it runs, and any of them can be chosen then.
    fn can_resume_in(&self, _mode: &str) -> bool {
        true
    }

    async fn worker(&self, job: &Job) -> Result<Worker> {
        worker::new(self, job)
    }
}
