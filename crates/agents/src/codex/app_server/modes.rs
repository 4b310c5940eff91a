//! The mode in force.
//!
//! Plan is one of Codex's own settings. Ask has two parts: Beckon's hook, which a mark in the session's folder turns
//! on, and a read-only sandbox with no way to ask for more. The mark belongs to the session, but Codex keeps the
//! sandbox with the conversation: a new one starts without it, and a resumed one brings it along. So the two are
//! brought into line whenever a thread is joined.
//!
//! Default has the permissions of the user's own settings, and the other modes are Codex's presets.

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::NoticeKind;
use serde_json::json;

use super::AppServerAdapter;
use crate::{
    Event,
    codex::{
        PRESETS, all_modes,
        args::Arguments,
        ask,
        config::Config,
        messages::{CollaborationMode, Hooks, Joined, Named, Page, Permissions, Settings},
        screen::Composer,
    },
    support::{modes, notice, read_only},
};

fn ask_permissions() -> Permissions {
    Permissions {
        approval_policy: "never".into(),
        permissions: Some(":read-only".into()),
        sandbox_policy: None,
    }
}

fn preset_permissions(mode: &str) -> Option<Permissions> {
    let (_, _, policy, profile) = PRESETS.into_iter().find(|(id, ..)| *id == mode)?;
    Some(Permissions {
        approval_policy: policy.into(),
        permissions: Some(profile.into()),
        sandbox_policy: None,
    })
}

impl AppServerAdapter {
    /// The preset that was chosen through Beckon, while it is in force.
    fn preset(&self) -> Option<&str> {
        let chosen = self.memo.preset.as_deref()?;
        let in_force = self.settings.as_ref()?.permissions();
        (preset_permissions(chosen)? == in_force).then_some(chosen)
    }

    pub(super) fn is_planning(&self) -> bool {
        self.settings.as_ref().is_some_and(Settings::is_planning)
    }

    /// Whether the session is to start in a mode that only a joined thread can be put in.
    pub(super) fn launches_in_other_mode(&self) -> bool {
        let mode = self.launch.mode.as_deref();
        self.is_launching && mode.is_some_and(|mode| mode != "default")
    }

    /// The composer's footer speaks for a thread that is not joined yet.
    pub(super) fn report_mode(&mut self, composer: Option<&Composer>) {
        if self.chat.thread_id.is_empty() || !self.threads.is_listed {
            return;
        }
        let is_planning = match &self.settings {
            Some(settings) => settings.is_planning(),
            None => composer.is_some_and(|it| it.is_planning),
        };
        let current = if read_only::is_on(&self.launch.dir) {
            "ask"
        } else if is_planning {
            "plan"
        } else {
            self.preset().unwrap_or("default")
        };
        let current = current.to_owned();
        let asks_always = self.settings.as_ref().is_some_and(Settings::asks_always);
        let all = modes(all_modes(asks_always), "default");
        self.report.modes(&current, all);
    }

    pub(super) fn note_settings(&mut self, settings: Settings) {
        let before = self.settings.as_ref();
        if before.is_some_and(|before| before.cwd != settings.cwd) {
            self.report.send(Event::Folder(settings.cwd.clone()));
        }
        if !settings.is_planning() {
            self.effort_outside_plan.clone_from(&settings.effort);
        }
        self.report_model(&settings.model, settings.effort.as_deref());
        self.settings = Some(settings);
    }

    /// Brings a thread that was just joined into the session's mode, or says in the chat why it could not.
    pub(super) async fn make_mode_true(&mut self) {
        if let Err(error) = self.align_mode().await {
            let id = format!("mode:{}", self.chat.thread_id);
            let text = format!("Codex's mode could not be set: {error:#}");
            self.report
                .send(Event::Item(notice(id, NoticeKind::Error, text)));
        }
    }

    async fn align_mode(&mut self) -> Result<()> {
        let is_launching = std::mem::take(&mut self.is_launching);
        let is_resuming = is_launching && self.launch.resume.is_some();
        if is_resuming && Arguments::read(&self.launch.args).sets_permissions() {
            // The terminal UI refuses these flags when it resumes on a server, so it was not given them.
            let configured = self.configured_permissions().await?;
            self.set_permissions(configured).await?;
        }
        match self.launch.mode.clone() {
            // For a new conversation, Default is whatever Codex starts in.
            Some(mode) if is_resuming || (is_launching && mode != "default") => {
                self.switch_mode(&mode).await
            }
            _ if read_only::is_on(&self.launch.dir) => self.enter_ask().await,
            _ if self.was_left_in_ask().await? => self.enter_ask().await,
            _ => Ok(()),
        }
    }

    pub(super) async fn switch_mode(&mut self, mode: &str) -> Result<()> {
        if self.preset().is_some() {
            let configured = self.configured_permissions().await?;
            self.set_permissions(configured).await?;
        }
        self.memo.preset = None;
        if mode == "ask" {
            self.enter_ask().await?;
        } else {
            self.leave_ask().await?;
        }
        if let Some(permissions) = preset_permissions(mode) {
            self.set_permissions(permissions).await?;
            self.memo.preset = Some(mode.into());
        }
        self.set_planning(mode == "plan").await
    }

    pub(super) fn settings(&mut self) -> Result<&mut Settings> {
        let settings = self.settings.as_mut();
        settings.context("Codex has not said what its settings are")
    }

    /// Whether the sandbox is Ask's, and the user's own settings would not have made it so.
    async fn was_left_in_ask(&mut self) -> Result<bool> {
        if self.settings()?.permissions() != ask_permissions() {
            return Ok(false);
        }
        Ok(self.configured_permissions().await? != ask_permissions())
    }

    async fn enter_ask(&mut self) -> Result<()> {
        let listed: Page<Hooks> = self.rpc.call("hooks/list", json!({})).await?;
        let mut hooks = listed.data.iter().flat_map(|folder| &folder.hooks);
        let has_hook = hooks.any(ask::is_enforcing);
        read_only::set(&self.launch.dir, has_hook)?;
        ensure!(
            has_hook,
            "Ask mode needs Beckon's hook, which this Codex does not run"
        );
        let before = self.settings()?.permissions();
        if before != ask_permissions() {
            self.memo.before_ask = Some(before);
            self.report.memo(&self.memo);
            self.set_permissions(ask_permissions()).await?;
        }
        Ok(())
    }

    async fn leave_ask(&mut self) -> Result<()> {
        // If they differ, someone has chosen others in the terminal since.
        if self.settings()?.permissions() == ask_permissions() {
            let before = match self.memo.before_ask.clone() {
                Some(before) => before,
                None => self.configured_permissions().await?,
            };
            self.set_permissions(before).await?;
        }
        self.memo.before_ask = None;
        Ok(read_only::set(&self.launch.dir, false)?)
    }

    /// What a new conversation would get from the user's settings and flags. Only starting one tells.
    async fn configured_permissions(&mut self) -> Result<Permissions> {
        let arguments = Arguments::read(&self.launch.args);
        let params = json!({
            "ephemeral": true,
            "cwd": self.settings()?.cwd,
            "sandbox": arguments.sandbox(),
            "approvalPolicy": arguments.approval_policy(),
        });
        let probe: Joined = self.rpc.call("thread/start", params).await?;
        let params = json!({"threadId": probe.thread.id});
        self.rpc.request("thread/unsubscribe", params).await?;
        Ok(probe.settings.permissions())
    }

    async fn set_permissions(&mut self, wanted: Permissions) -> Result<()> {
        let mut params = serde_json::to_value(&wanted)?;
        params["threadId"] = self.chat.thread_id.clone().into();
        self.rpc.request("thread/settings/update", params).await?;
        // The notification follows, but a later step may need them first.
        let settings = self.settings()?;
        settings.approval_policy = wanted.approval_policy;
        settings.active_permission_profile = wanted.permissions.map(|id| Named { id });
        if let Some(policy) = wanted.sandbox_policy {
            settings.sandbox_policy = policy;
        }
        Ok(())
    }

    async fn set_planning(&mut self, planning: bool) -> Result<()> {
        if self.settings()?.is_planning() == planning {
            return Ok(());
        }
        let config = Config::of(&self.launch);
        let usual_effort = self.effort_outside_plan.clone();
        let usual_effort = usual_effort.or(config.model_reasoning_effort);
        let (mode, effort) = match planning {
            true => ("plan", config.plan_mode_reasoning_effort.or(usual_effort)),
            false => ("default", usual_effort),
        };
        // With no instructions of its own, a mode gets Codex's.
        let kept = json!({
            "model": self.settings()?.model,
            "reasoning_effort": effort,
            "developer_instructions": null,
        });
        let params = json!({
            "threadId": self.chat.thread_id,
            "collaborationMode": {"mode": mode, "settings": kept},
        });
        self.rpc.request("thread/settings/update", params).await?;
        self.settings()?.collaboration_mode = Some(CollaborationMode { mode: mode.into() });
        Ok(())
    }
}
