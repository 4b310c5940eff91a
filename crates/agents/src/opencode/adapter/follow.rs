//! Reads what the server's events say has changed, and reports it.

use std::{collections::HashMap, path::Path};

use anyhow::Result;
use beckon_web::ws_types::{NoticeKind, Outcome};
use serde::de::IgnoredAny;

use super::{Memo, OpenCodeAdapter};
use crate::{
    Activity, ConversationRef, Delivery, Entry, Event, RequestKey, Resolution, Steering,
    UsageUpdate,
    opencode::{
        catalog::Catalog,
        launch::hide_password,
        messages::{Body, Details, Form, Notice, Part, Permission, SessionInfo, Stored},
        prompts,
        requests::Request,
        rows,
    },
    support::notice,
};

/// How far back a conversation that Beckon has not seen is read.
const MOST_MESSAGES: usize = 1000;
/// The messages that say how a turn ended are among the last few.
const LAST_MESSAGES: usize = 3;

impl OpenCodeAdapter {
    pub(super) async fn read_everything(&mut self) -> Result<()> {
        let running: HashMap<String, IgnoredAny> = self.api.get("session/active").await?;
        for conversation in running.keys() {
            hide_password(&self.api, &self.launch, conversation).await?;
        }
        self.read_conversation().await?;
        if !running.contains_key(&self.memo.conversation) {
            for conversation in running.keys() {
                self.follow_if_top(conversation).await?;
            }
        }
        self.read_requests(Resolution::UNKNOWN).await?;
        for key in std::mem::take(&mut self.in_doubt) {
            if self.requests.get(&key).is_some() {
                let why = "OpenCode still waits, so the answer did not reach it.";
                let delivery = Delivery::Failed(why.into());
                self.report.send(Event::Delivery { key, delivery });
            }
        }
        self.report.can_steer(true);
        self.note_turn(running.contains_key(&self.memo.conversation));
        Ok(())
    }

    async fn read_conversation(&mut self) -> Result<()> {
        let Memo {
            conversation: id,
            heard_until,
        } = self.memo.clone();
        let info: SessionInfo = self.api.get(&format!("session/{id}")).await?;
        self.folder = info.location.directory;
        self.report.send(Event::Folder(self.folder.clone().into()));
        self.read_catalog().await?;
        let messages = self.api.messages(&id, &heard_until, MOST_MESSAGES).await?;
        self.report_messages(&id, &messages);
        self.report.memo(&self.memo);
        let conversation = ConversationRef { id, file: None };
        self.report.send(Event::Conversation(conversation));
        Ok(())
    }

    /// The terminal UI tells nobody which conversation it shows, so Beckon follows the one that is spoken in.
    async fn follow_if_top(&mut self, conversation: &str) -> Result<()> {
        if conversation == self.memo.conversation || self.parents.contains_key(conversation) {
            return Ok(());
        }
        let info: SessionInfo = self.api.get(&format!("session/{conversation}")).await?;
        if info.parent.is_some() {
            return Ok(());
        }
        hide_password(&self.api, &self.launch, conversation).await?;
        let row = format!("{conversation}-after-{}", self.memo.heard_until);
        let row = notice(row, NoticeKind::Cleared, "");
        self.report.send(Event::Item(row));
        self.memo = Memo {
            conversation: info.id,
            heard_until: String::new(),
        };
        self.read_conversation().await
    }

    async fn read_catalog(&mut self) -> Result<()> {
        self.catalog = Catalog::read(&self.api, &self.folder, self.manner()).await?;
        self.report.send(Event::Models(self.catalog.models()));
        self.report.send(Event::Commands(self.catalog.commands()));
        self.read_settings().await
    }

    /// Reports the conversation's mode, model and cost.
    pub(super) async fn read_settings(&mut self) -> Result<()> {
        let path = format!("session/{}", self.memo.conversation);
        let info: SessionInfo = self.api.get(&path).await?;
        let mode = self.catalog.mode_of(info.agent.as_deref());
        self.report.modes(mode, self.catalog.modes());
        self.model = info.model.or(self.catalog.default_model.clone());
        if let Some(model) = &self.model {
            self.report.send(Event::Usage(UsageUpdate::Model {
                name: model.name(),
                effort: model.variant.clone().filter(|it| it != "default"),
            }));
        }
        if info.cost > 0.0 {
            let cost = UsageUpdate::from_dollars(info.cost);
            self.report.send(Event::Usage(cost));
        }
        Ok(())
    }

    /// The server takes a message or a mode at any moment of a turn.
    pub(super) fn note_turn(&mut self, is_running: bool) {
        self.report.opening(Steering {
            mode: is_running,
            message: is_running,
        });
        self.report.activity(match is_running {
            true => Activity::Working,
            false => Activity::Idle,
        });
    }

    /// Reports a row of the conversation, or of one of its sub-agents'.
    fn report_row(&self, conversation: &str, row: Entry) {
        let parent = self.parents.get(conversation).cloned();
        if parent.is_some() || conversation == self.memo.conversation {
            self.report.send(Event::Item(Entry { parent, ..row }));
        }
    }

    fn report_messages(&mut self, conversation: &str, messages: &[Stored]) {
        let is_own = conversation == self.memo.conversation;
        for message in messages {
            match &message.body {
                Body::Assistant { content, .. } => self.note_sub_agents(&message.id, content),
                _ if !is_own => continue,
                Body::Idle { .. } => self.memo.heard_until.clone_from(&message.id),
                _ => {}
            }
            for row in rows::rows(message) {
                self.report_row(conversation, row);
            }
        }
        let tokens = messages.iter().rev().find_map(|it| match &it.body {
            Body::Assistant { tokens, .. } => tokens.as_ref(),
            _ => None,
        });
        if let Some(used) = tokens.filter(|_| is_own) {
            let model = self
                .model
                .as_ref()
                .and_then(|it| self.catalog.model(&it.name()));
            self.report.send(Event::Usage(UsageUpdate::Context {
                tokens: used.input + used.output + used.cache.read + used.cache.write,
                limit: model.map(|it| it.limit.context).filter(|it| *it > 0),
            }));
        }
    }

    fn note_sub_agents(&mut self, message: &str, content: &[Part]) {
        for part in content {
            if let Part::Tool(tool) = part
                && let Some(child) = &tool.state.metadata.session
            {
                let row = rows::tool_row(message, &tool.id);
                self.parents.insert(child.clone(), row);
            }
        }
    }

    async fn read_message(&mut self, conversation: &str, id: &str) -> Result<Stored> {
        let path = format!("session/{conversation}/message/{id}");
        let message = self.api.get(&path).await?;
        self.report_messages(conversation, std::slice::from_ref(&message));
        Ok(message)
    }

    /// Asks the requests that are new. Those that have gone with no event close as `vanished`.
    async fn read_requests(&mut self, vanished: Resolution) -> Result<()> {
        let listed = self.ask_new_requests().await?;
        let listed: Vec<_> = listed.iter().map(String::as_str).collect();
        for id in self.requests.unlisted(&listed) {
            self.report.send_all(self.requests.close(&id, vanished));
        }
        Ok(())
    }

    /// Gives the ids of all that wait.
    async fn ask_new_requests(&mut self) -> Result<Vec<String>> {
        let folder = &self.folder;
        let permissions: Vec<Permission> = self.api.get_in(folder, "permission/request").await?;
        let forms: Vec<Form> = self.api.get_in(folder, "form").await?;
        let mut listed = Vec::new();
        for asked in permissions {
            listed.push(asked.id.clone());
            self.ask_permission(asked).await?;
        }
        for form in forms {
            listed.push(form.id.clone());
            self.ask_form(form);
        }
        Ok(listed)
    }

    async fn ask_permission(&mut self, asked: Permission) -> Result<()> {
        if self.requests.has(&asked.id) {
            return Ok(());
        }
        let mut key = format!("permission:{}", asked.id);
        let mut call = None;
        if let Some(source) = &asked.source {
            let row = rows::tool_row(&source.message, &source.id);
            key = format!("{row}#{}", asked.id);
            let message = self.read_message(&asked.session, &source.message).await?;
            if let Body::Assistant { content, .. } = message.body {
                call = content.into_iter().find_map(|part| match part {
                    Part::Tool(tool) if tool.id == source.id => Some(tool),
                    _ => None,
                });
            }
        }
        let call = call.filter(|it| it.state.input.is_object());
        let content = prompts::permission(&asked, call.as_deref(), Path::new(&self.folder));
        let request = Request::new(asked.id, RequestKey(key), asked.session, None);
        self.report.send(self.requests.ask(request, content));
        Ok(())
    }

    fn ask_form(&mut self, form: Form) {
        if self.requests.has(&form.id) {
            return;
        }
        let key = RequestKey(format!("form:{}", form.id));
        let content = prompts::form(&form);
        let request = Request::new(form.id.clone(), key, form.session.clone(), Some(form));
        self.report.send(self.requests.ask(request, content));
    }

    pub(super) async fn read_notice(&mut self, Notice { kind, data }: Notice) -> Result<()> {
        let mut close = |id, outcome| self.report.send_all(self.requests.closed(id, outcome));
        match kind.as_str() {
            "permission.replied" if data.reply == "reject" => close(&data.request, Outcome::Denied),
            "permission.replied" => close(&data.request, Outcome::Allowed),
            "form.replied" => close(&data.id, Outcome::Answered),
            "form.cancelled" => close(&data.id, Outcome::Denied),
            "permission.asked" | "form.created" => drop(self.ask_new_requests().await?),
            "agent.updated" | "model.updated" | "command.updated" => self.read_catalog().await?,
            "session.created" => hide_password(&self.api, &self.launch, &data.session).await?,
            "session.inbox.enqueued" => self.follow_if_top(&data.session).await?,
            "session.tool.progress" => {
                if let Some(child) = data.metadata.and_then(|it| it.session) {
                    let row = rows::tool_row(&data.message, &data.id);
                    self.parents.insert(child, row);
                }
            }
            "session.text.ended" => {
                let id = rows::text_row(&data.message, data.ordinal);
                if let Some(row) = rows::reply(id, &data.text) {
                    self.report_row(&data.session, row);
                }
            }
            // A thought may end only with its step, so its row is placed before the reply and the calls that follow.
            "session.reasoning.started" | "session.reasoning.ended" => {
                let id = rows::thought_row(&data.message, data.ordinal);
                if kind == "session.reasoning.ended" && data.text.trim().is_empty() {
                    self.report.send(Event::Remove(vec![id]));
                } else {
                    self.report_row(&data.session, rows::thought(id, &data.text));
                }
            }
            "session.inbox.delivered"
            | "session.tool.called"
            | "session.tool.success"
            | "session.tool.failed"
            | "session.step.ended"
            | "session.step.failed" => {
                // Not all that is delivered becomes a message, and one may have been reverted since.
                if let Err(error) = self.read_message(&data.session, &data.message).await {
                    tracing::debug!("cannot read a message of OpenCode's: {error:#}");
                }
            }
            _ if data.session == self.memo.conversation => self.read_own(&kind, data).await?,
            _ => {}
        }
        Ok(())
    }

    /// An event that matters only for the conversation that is followed.
    async fn read_own(&mut self, kind: &str, data: Details) -> Result<()> {
        match kind {
            "session.text.delta" => self.report.send(Event::Append {
                id: rows::text_row(&data.message, data.ordinal),
                text: data.text,
            }),
            "session.execution.started" => {
                // Any client of the server may have replaced the environment since the last turn.
                hide_password(&self.api, &self.launch, &data.session).await?;
                self.note_turn(true);
            }
            "session.execution.succeeded"
            | "session.execution.failed"
            | "session.execution.interrupted" => self.end_turn().await?,
            "session.retry.scheduled" => self.retrying = data.error.map(|it| it.message),
            "session.step.streamed" => self.retrying = None,
            "session.agent.selected" | "session.model.selected" => self.read_settings().await?,
            "session.revert.committed" => {
                let from = data.to.into();
                self.report.send(Event::Truncate { from });
            }
            "session.moved" => self.read_conversation().await?,
            _ => {}
        }
        Ok(())
    }

    async fn end_turn(&mut self) -> Result<()> {
        self.retrying = None;
        let id = self.memo.conversation.clone();
        let last = self.api.messages(&id, "", LAST_MESSAGES).await?;
        self.report_messages(&id, &last);
        self.read_requests(Resolution::WITHDRAWN).await?;
        self.read_settings().await?;
        self.report.memo(&self.memo);
        self.note_turn(false);
        Ok(())
    }
}
