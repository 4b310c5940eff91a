//! How an ACP agent is started, and in which of its modes it is known to ask.

use serde::{Deserialize, Serialize};

use crate::{Env, Package};

const COPILOT: &str = "copilot";
const QWEN: &str = "qwen";
const STANDARD_MODES: &str = "https://agentclientprotocol.com/protocol/session-modes";

/// One ACP agent, built in or from the user's settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    pub label: String,
    /// A name on the `PATH`, or a path.
    pub program: String,
    pub args: Vec<String>,
    /// Added to the session's environment.
    pub env: Env,
    /// The ids of the modes in which it asks before it edits or runs anything. The protocol obliges no agent to ask.
    pub asking_modes: Vec<String>,
}

impl Definition {
    /// GitHub's Copilot CLI.
    pub fn copilot() -> Self {
        let modes = ["agent", "plan"].map(|mode| format!("{STANDARD_MODES}#{mode}"));
        Self {
            name: COPILOT.into(),
            label: "Copilot CLI".into(),
            program: COPILOT.into(),
            args: vec!["--acp".into()],
            env: Env::new(),
            asking_modes: modes.into(),
        }
    }

    /// Qwen Code, which as shipped lets a model decide what may run.
    pub fn qwen() -> Self {
        Self {
            name: QWEN.into(),
            label: "Qwen Code".into(),
            program: QWEN.into(),
            args: vec!["--acp".into(), "--approval-mode=default".into()],
            env: Env::new(),
            asking_modes: vec!["default".into(), "plan".into()],
        }
    }

    pub(super) fn package(&self) -> Option<Package> {
        let (name, tested_version) = match self.program.as_str() {
            COPILOT => ("@github/copilot", "1.0.102"),
            QWEN => ("@qwen-code/qwen-code", "0.24.4"),
            _ => return None,
        };
        Some(Package {
            name,
            tested_version,
        })
    }

    pub(super) fn settings_names(&self) -> &'static [&'static str] {
        match self.program.as_str() {
            COPILOT => &[".copilot"],
            QWEN => &[".qwen"],
            _ => &[],
        }
    }

    /// Its own arguments and then the user's, which replace any of its own `--flag=value` of the same name.
    pub(super) fn arguments(&self, given: &[String]) -> Vec<String> {
        let is_replaced = |own: &String| {
            let Some((flag, _)) = own.split_once('=') else {
                return false;
            };
            given.iter().any(|it| it.split('=').next() == Some(flag))
        };
        let own = self.args.iter().filter(|own| !is_replaced(own));
        own.chain(given).cloned().collect()
    }

    /// The same agent, when it is given these arguments and variables. Some allow tools in every mode.
    pub(super) fn given(&self, args: &[String], env: &Env) -> Self {
        let allows = |arg: &String| arg.starts_with("--allow") || arg == "--yolo";
        let mut definition = self.clone();
        let is_copilot_loosened = self.program == COPILOT && env.contains_key("COPILOT_ALLOW_ALL");
        if is_copilot_loosened || args.iter().any(allows) {
            definition.asking_modes.clear();
        }
        definition
    }
}
