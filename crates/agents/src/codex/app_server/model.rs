//! The model, the effort and the context. A change is the thread's own, and applies from its next turn.

use anyhow::Result;
use beckon_web::ws_types::usage::{ModelChoice, PlanLimit};
use serde_json::json;

use super::{AppServerAdapter, rpc::unless_refused};
use crate::{
    Event, UsageUpdate,
    codex::messages::{Model, Page, RateLimit, RateLimits, TokenUsage},
};

impl AppServerAdapter {
    async fn models(&mut self) -> Result<Vec<Model>> {
        let listed = self.rpc.call("model/list", json!({})).await;
        let page: Option<Page<Model>> = unless_refused(listed)?;
        Ok(page.map_or(Vec::new(), |page| page.data))
    }

    /// Asks the server for its models, once.
    pub(super) async fn report_models(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_listed_models, true) {
            return Ok(());
        }
        let choice = |model: Model| {
            let efforts = model.supported_reasoning_efforts.into_iter();
            ModelChoice {
                id: model.model,
                label: model.display_name,
                efforts: efforts.map(|it| it.reasoning_effort).collect(),
            }
        };
        let choices = self.models().await?.into_iter().map(choice).collect();
        self.report.send(Event::Models(choices));
        Ok(())
    }

    pub(super) fn report_model(&self, name: &str, effort: Option<&str>) {
        self.report.send(Event::Usage(UsageUpdate::Model {
            name: name.into(),
            effort: effort.map(str::to_owned),
        }));
    }

    pub(super) fn report_context(&self, usage: &TokenUsage) {
        self.report.send(Event::Usage(UsageUpdate::Context {
            tokens: usage.last.total_tokens,
            limit: usage.model_context_window,
        }));
    }

    pub(super) fn report_limits(&self, limits: &RateLimits) {
        let limit = |it: &RateLimit| PlanLimit {
            minutes: it.window_duration_mins.unwrap_or_default(),
            used_percent: it.used_percent.round() as u64,
            resets_at: it.resets_at.map(|seconds| seconds * 1000),
        };
        let both = limits.primary.iter().chain(&limits.secondary);
        let update = UsageUpdate::Limits(both.map(limit).collect());
        self.report.send(Event::Usage(update));
    }

    pub(super) async fn switch_model(
        &mut self,
        model: Option<&str>,
        effort: Option<&str>,
    ) -> Result<()> {
        self.join_own_thread().await?;
        let mut settings = self.settings()?.clone();
        if let Some(model) = model {
            settings.model = model.into();
        }
        if let Some(effort) = effort {
            settings.effort = Some(effort.into());
        } else if let Some(listed) = self
            .models()
            .await?
            .iter()
            .find(|it| it.model == settings.model)
        {
            let mut supported = listed.supported_reasoning_efforts.iter();
            if !supported.any(|it| Some(&it.reasoning_effort) == settings.effort.as_ref()) {
                settings.effort.clone_from(&listed.default_reasoning_effort);
            }
        }
        let params = json!({
            "threadId": self.chat.thread_id,
            "model": settings.model,
            "effort": settings.effort,
        });
        self.rpc.request("thread/settings/update", params).await?;
        self.note_settings(settings);
        Ok(())
    }
}
