//! The agents' own settings in a world's home folder.

use super::{KEY, World};
use serde_json::json;
use std::path::Path;

impl World {
    /// The agents' settings keep them from reaching for outside hosts, and skip their first-run dialogs.
    pub(super) fn furnish(&self) {
        self.write("../tmp/.keep", "");
        // In place of the real ones, which would reach the login manager of the machine that tests.
        self.write_script("../bin/loginctl", "echo no");
        self.write_script(
            "../bin/systemd-inhibit",
            "echo \"$@\" >~/awake; cat; rm ~/awake",
        );
        self.write(
            "../home/.gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        );
        self.write("notes.txt", "alpha\nbeta\ngamma\n");
        for git in ["init -q", "add .", "commit -qm Start"] {
            assert!(
                self.command("git")
                    .args(git.split(' '))
                    .status()
                    .unwrap()
                    .success()
            );
        }
        let project = self.path("").display().to_string();
        let url = &self.model.url;
        let project = project.trim_end_matches('/');
        let claude = json!({"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": [&KEY[KEY.len() - 20..]], "rejected": []},
            "projects": {project: {"hasTrustDialogAccepted": true}}});
        self.write("../home/.claude.json", &claude.to_string());
        let codex = format!(
            "model_provider = 'mock'\ndefault_permissions = ':read-only'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
             features.plugins = false\nfeatures.request_permissions_tool = true\nfeatures.network_proxy = true\n\
             [model_providers.mock]\nname = 'mock'\nbase_url = '{url}/v1'\nenv_key = 'MOCK_KEY'\n[projects.'{project}']\ntrust_level = 'trusted'\n"
        );
        self.write("../home/.codex/config.toml", &codex);
        let gemini = json!({"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
            "privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false}, "ide": {"hasSeenNudge": true},
            "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}}});
        self.write("../home/.gemini/settings.json", &gemini.to_string());
        let models = json!({"scripted": {"limit": {"context": 100_000, "output": 4000}, "modalities": {"input": ["text", "image"], "output": ["text"]}}, "other": {}});
        let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": format!("{url}/v1"), "apiKey": KEY}, "models": models});
        let opencode = json!({"model": "local/scripted", "enabled_providers": ["local"], "share": "disabled", "provider": {"local": provider}});
        self.write(
            "../home/.config/opencode/opencode.json",
            &opencode.to_string(),
        );
    }

    /// Adds an ACP agent to Beckon's settings, unless they have it.
    pub fn define_agent(&self, name: &str, entry: &str) {
        let settings = self.read("../data/config.toml");
        let heading = format!("[agents.{name}]");
        if !settings.contains(&heading) {
            self.write(
                "../data/config.toml",
                &format!("{settings}\n{heading}\n{entry}\n"),
            );
        }
    }

    /// Gives all three agents an MCP server.
    pub fn add_mcp_server(&self, name: &str, program: &Path, args: &[&str]) {
        let server = json!({"command": program, "args": args});
        self.edit_json("../home/.claude.json", |settings| {
            settings["mcpServers"][name] = server.clone()
        });
        self.edit_json("../home/.gemini/settings.json", |settings| {
            settings["mcpServers"][name] = server.clone()
        });
        let codex = self.read("../home/.codex/config.toml");
        self.write(
            "../home/.codex/config.toml",
            &format!("{codex}[mcp_servers.{name}]\ncommand = {program:?}\nargs = {args:?}\n"),
        );
    }
}
