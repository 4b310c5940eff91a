//! The mode in force, and Ask mode's settings.

use anyhow::Result;
use serde_json::{Value, json};

use super::CodexDriver;
use crate::{
    codex::MODES,
    support::{Json, mode, modes, read_only},
};

impl CodexDriver {
    pub(super) fn report_mode(&mut self, planning: bool) {
        let current = match () {
            () if read_only::is_on(&self.dir) => "ask",
            () if planning => "plan",
            () => "default",
        };
        self.report.modes(
            current,
            modes(MODES.map(|(id, label)| mode(id, label)), "default"),
        );
    }

    /// Ask mode is the read-only sandbox, with no way to ask for more, and a hook for what the sandbox does not cover.
    pub(super) async fn set_read_only(&mut self, on: bool) -> Result<()> {
        let id = self.thread.id.clone();
        let hooks = self
            .rpc
            .call("hooks/list", json!({}))
            .await
            .unwrap_or_default();
        let guards = |hook: &Value| {
            hook["command"].text().contains("read-only-hook")
                && hook["trustStatus"] == "trusted"
                && hook["enabled"] == true
        };
        anyhow::ensure!(
            !on || hooks["data"][0]["hooks"].list().iter().any(guards),
            "Ask mode needs Beckon's hook, which this Codex does not run"
        );
        if on && !self.joined.contains(&id) {
            // Naming a thread puts it on disk, so that it can be joined before its first message.
            self.rpc
                .call(
                    "thread/name/set",
                    json!({"threadId": id, "name": "Questions"}),
                )
                .await?;
            self.join(id.clone()).await?;
        }
        let mut change = match (on, self.memo.before_ask.clone()) {
            (true, _) => json!({"approvalPolicy": "never", "permissions": ":read-only"}),
            (false, Some(before)) => before,
            (false, None) => return Ok(()),
        };
        let mut before = json!({"approvalPolicy": self.settings["approvalPolicy"]});
        match self.settings["activePermissionProfile"]["id"].as_str() {
            Some(profile) => before["permissions"] = profile.into(),
            None => {
                before["sandboxPolicy"] = self
                    .settings
                    .get("sandbox")
                    .unwrap_or(&self.settings["sandboxPolicy"])
                    .clone()
            }
        }
        change["threadId"] = id.into();
        self.rpc
            .call("thread/settings/update", change.clone())
            .await?;
        read_only::set(&self.dir, on)?;
        self.memo.before_ask = on.then(|| self.memo.before_ask.take().unwrap_or(before));
        self.report.memo(&self.memo);
        Ok(())
    }
}
