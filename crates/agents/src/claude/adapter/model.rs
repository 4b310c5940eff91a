//! The model, the effort and the context.

use anyhow::{Context, Result};
use beckon_web::ws_types::usage::ModelChoice;

use super::ClaudeAdapter;
use crate::{
    Event,
    claude::{
        EFFORTS, MODELS,
        keys::model::{choose_effort, choose_model},
        status_line,
    },
};

/// The models that a session is offered. Its own picker has the last word.
pub(super) fn choices() -> Vec<ModelChoice> {
    let choice = |(id, label): (&str, &str)| ModelChoice {
        id: id.into(),
        label: label.into(),
        efforts: match id {
            "haiku" => Vec::new(),
            _ => EFFORTS.map(String::from).into(),
        },
    };
    MODELS.map(choice).into()
}

impl ClaudeAdapter {
    pub(super) fn report_usage(&mut self) {
        if std::mem::take(&mut self.has_new_usage) {
            let updates = status_line::read(&self.launch.dir);
            self.report.send_all(updates.into_iter().map(Event::Usage));
        }
    }

    pub(super) async fn switch_model(
        &mut self,
        model: Option<&str>,
        effort: Option<&str>,
    ) -> Result<()> {
        if let Some(model) = model {
            let known = MODELS.iter().find(|(id, _)| *id == model);
            let (_, name) = known.with_context(|| format!("unknown model {model:?}"))?;
            choose_model(&mut self.lock_idle().await?, name).await?;
        }
        if let Some(effort) = effort {
            choose_effort(&mut self.lock_idle().await?, effort).await?;
        }
        Ok(())
    }
}
