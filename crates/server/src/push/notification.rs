//! What a notification says, and which buttons it may have.

use beckon_web::{
    state::{
        disclosure::whole_line,
        text::{excerpt, folder_name, subject_in},
    },
    ws_types::{Effect, PromptContent, PromptOption, PromptType, RequestId},
};
use serde::Serialize;

use super::Notifier;
use crate::hub::Announcement;

/// How much of a request a notification says.
const BODY_CHARS: usize = 160;
/// A longer request may be cut on a lock screen, so it cannot be allowed from there.
const FITS_CHARS: usize = 40;
/// A push holds about 4 kB, so only this many open prompts are named in it.
const MAX_LISTED: usize = 40;

/// What a push carries, for the service worker to show.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    pub title: String,
    pub body: String,
    pub url: String,
    /// A later notification with the same tag replaces this one.
    pub tag: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<RequestId>,
    /// What an answer from a button repeats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_hash: Option<String>,
    pub actions: Vec<NotificationButton>,
    /// How many prompts are open, for the app's badge.
    pub count: usize,
    /// Which, so that the notifications of others can be closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open: Option<Vec<RequestId>>,
    /// For a test: what the device sends back once it has shown it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<String>,
}

/// `action` is the option's value.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NotificationButton {
    action: String,
    title: String,
}

impl Notification {
    /// One that is not about a session.
    pub fn plain(notifier: &Notifier, title: &str, body: &str) -> Self {
        let open = notifier.hub.merged_prompt_ids();
        Self {
            title: title.into(),
            body: body.into(),
            url: notifier.address.url().into(),
            tag: "beckon".into(),
            request_id: None,
            content_hash: None,
            actions: Vec::new(),
            count: open.len(),
            open: (open.len() <= MAX_LISTED).then_some(open),
            receipt: None,
        }
    }

    /// The one that an announcement calls for, if any.
    pub fn of(notifier: &Notifier, announcement: &Announcement) -> Option<Self> {
        let (session, prompt, verb) = match announcement {
            Announcement::Opened(prompt) => (&prompt.session_id, Some(prompt), "asks"),
            Announcement::Overdue(prompt) => (&prompt.session_id, Some(prompt), "is still waiting"),
            Announcement::TurnFinished(session) => (session, None, "has finished"),
            _ => return None,
        };
        let session = notifier.hub.merged_session(session)?;
        let mut place = excerpt(folder_name(&session.cwd), 60);
        if !session.machine.is_empty() {
            place += &format!(" on {}", session.machine);
        }
        let request_id = prompt.map(|prompt| prompt.request_id.clone());
        let fragment = request_id
            .as_ref()
            .map(|id| format!("#prompt={id}"))
            .unwrap_or_default();
        Some(Self {
            title: format!("{} {verb} in {place}", session.agent_label),
            body: prompt.map_or(session.last_message, |prompt| {
                subject_in(&prompt.content, &session.cwd, BODY_CHARS)
            }),
            url: format!(
                "{}s/{}{fragment}",
                notifier.address.url(),
                session.session_id
            ),
            tag: request_id
                .as_ref()
                .map_or(session.session_id.0, |id| id.0.clone()),
            actions: prompt
                .map(|prompt| actions(&prompt.content, &session.cwd))
                .unwrap_or_default(),
            request_id,
            content_hash: prompt.map(|prompt| prompt.content_hash.clone()),
            ..Self::plain(notifier, "", "")
        })
    }

    /// Whether it is still worth sending. One for a prompt that has closed is not.
    pub fn is_current(&self, notifier: &Notifier) -> bool {
        let is_open = |id: &RequestId| notifier.hub.merged_prompt_ids().contains(id);
        self.request_id.as_ref().is_none_or(is_open)
    }
}

fn actions(content: &PromptContent, folder: &str) -> Vec<NotificationButton> {
    let fits = whole_line(content, folder, FITS_CHARS).is_some();
    let offered = |option: &&PromptOption| {
        option.effect == Effect::Deny || (option.effect == Effect::Allow && fits)
    };
    let options = content
        .options
        .iter()
        .filter(|_| content.prompt_type == PromptType::Permission)
        .filter(offered);
    options
        .map(|option| NotificationButton {
            action: option.value.clone(),
            title: option.label.clone(),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use beckon_agents::prompts::permission;
    use serde_json::json;

    use super::*;

    #[test]
    fn allow_is_offered_only_when_the_whole_command_is_shown() {
        let titles = |input| -> Vec<_> {
            actions(&permission("", "", input, Some("all".into())), "")
                .into_iter()
                .map(|it| it.title)
                .collect()
        };
        assert_eq!(titles(json!({"command": "cargo test"})), ["Allow", "Deny"]);
        for command in ["a\nrm b", "ls \u{202e}txt", &"x".repeat(41)] {
            assert_eq!(titles(json!({"command": command})), ["Deny"], "{command}");
        }
        assert_eq!(titles(json!({"file_path": "a"})), ["Deny"]);
    }

    #[tokio::test]
    async fn a_push_with_allow_says_every_argument() {
        for (host, buttons) in [("prod", 2), ("production.example.com", 1)] {
            let server = crate::test_server::TestServer::new();
            let mut content = permission("", "x", json!({"command": "ls", "host": host}), None);
            content.action = Some(beckon_web::ws_types::Action::Mcp {
                server: "ops".into(),
                tool: "run".into(),
            });
            server.agent().await.ask("key", content);
            let opened = Announcement::Opened(server.app.hub.prompts().remove(0).into());
            let push = Notification::of(&server.app.notifier, &opened).unwrap();
            assert_eq!(
                push.body,
                format!(r#"ops.run: {{"command":"ls","host":"{host}"}}"#)
            );
            assert_eq!(push.actions.len(), buttons);
        }
    }
}
