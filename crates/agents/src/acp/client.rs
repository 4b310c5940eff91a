//! The client's side of one ACP session. It is pure: all that it knows comes from the journal's records, its own
//! frames among them, so reading a journal again gives the same state.
//!
//! It greets the agent, opens a session and sets its model, each by a frame from [`Client::due`]. Then each message is
//! a `session/prompt` call, whose reply ends the turn.

use std::collections::HashMap;

use anyhow::{Context, Result};
use beckon_web::ws_types::{Capability, Conversation, ItemBody, NoticeKind, SlashCommand, Trouble};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Definition,
    chat::{Chat, Voice},
    journal::{Fault, JournalLine, MAX_FRAME_BYTES},
    messages::{
        Failure, FormRequest, Frame, Greeting, Listed, PermissionRequest, SIGN_IN_NEEDED,
        SessionState, Update,
    },
    prompts,
    requests::{Request, Requests},
    settings::{Setting, Settings},
};
use crate::{Activity, ConversationRef, Event, RequestKey, UsageUpdate, support::files};

const PROTOCOL_VERSION: u64 = 1;
const INITIALIZE: &str = "initialize";
const NEW: &str = "session/new";
const LOAD: &str = "session/load";
const RESUME: &str = "session/resume";
const LIST: &str = "session/list";
const PROMPT: &str = "session/prompt";
const CANCEL: &str = "session/cancel";
/// Gemini CLI tells of a new mode in a reply that begins so.
const MODE_MARK: &str = "[MODE_UPDATE] ";

/// What a session is to be.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub definition: Definition,
    pub cwd: String,
    pub model: Option<String>,
    /// The conversation to go on with.
    pub resume: Option<String>,
    /// Beckon already shows that conversation's rows.
    pub has_rows: bool,
    pub lists_conversations: bool,
}

#[derive(Debug, Default, PartialEq)]
enum Stage {
    #[default]
    New,
    Greeted,
    /// The session is open, and is not yet on the model that was asked for.
    ChoosingModel,
    Ready,
    Failed(Trouble),
}

/// A call of the client's that has no reply yet.
struct Pending {
    method: String,
    params: Value,
}

/// Turns the journal's records into events, and builds the frames to send next.
#[derive(Default)]
pub struct Client {
    setup: Setup,
    stage: Stage,
    greeting: Greeting,
    session_id: String,
    last_id: u64,
    pending: HashMap<u64, Pending>,
    /// How the last change of a setting went, by its call's id.
    last_change: Option<(u64, Result<(), String>)>,
    is_cancelled: bool,
    /// Why the last turn failed, if it did.
    pub turn_failure: Option<String>,
    activity: Option<Activity>,
    pub chat: Chat,
    pub requests: Requests,
    settings: Settings,
}

impl Client {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            ..Self::default()
        }
    }

    fn awaits(&self, method: &str) -> bool {
        self.pending.values().any(|it| it.method == method)
    }

    pub fn is_in_turn(&self) -> bool {
        self.awaits(PROMPT)
    }

    pub fn is_idle(&self) -> bool {
        self.stage == Stage::Ready && !self.is_in_turn()
    }

    /// Why the session cannot go on.
    pub fn failure(&self) -> Option<&Trouble> {
        match &self.stage {
            Stage::Failed(trouble) => Some(trouble),
            _ => None,
        }
    }

    pub fn takes_images(&self) -> bool {
        self.greeting.takes_images()
    }

    /// How the call with this id changed a setting, once that is known.
    pub fn change_result(&self, id: &Value) -> Option<Result<(), String>> {
        let (known, result) = self.last_change.as_ref()?;
        (id == known).then(|| result.clone())
    }

    fn call(&self, method: &str, params: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": self.last_id + 1, "method": method, "params": params})
    }

    /// The frame to send next, with nobody's asking. It stays due until its record has been read.
    pub fn due(&self) -> Option<Value> {
        if let Some(reply) = self.requests.owed() {
            return Some(reply);
        }
        match self.stage {
            Stage::Ready if self.setup.lists_conversations && self.greeting.can_list() => {
                Some(self.call(LIST, json!({})))
            }
            _ if !self.pending.is_empty() => None,
            Stage::New => {
                let client = json!({"name": "beckon", "version": env!("CARGO_PKG_VERSION")});
                let params = json!({
                    "protocolVersion": PROTOCOL_VERSION,
                    "clientCapabilities": {"elicitation": {"form": {}}},
                    "clientInfo": client,
                });
                Some(self.call(INITIALIZE, params))
            }
            Stage::Greeted => Some(self.opening()),
            Stage::ChoosingModel => {
                let model = self.setup.model.as_ref()?;
                self.change(Setting::Model, model).ok()?
            }
            Stage::Ready | Stage::Failed(_) => None,
        }
    }

    fn opening(&self) -> Value {
        let mut params = json!({"cwd": self.setup.cwd, "mcpServers": []});
        let needs_replay = !self.setup.has_rows && self.greeting.can_load();
        let method = match &self.setup.resume {
            Some(_) if self.greeting.can_resume() && !needs_replay => RESUME,
            Some(_) if self.greeting.can_load() => LOAD,
            _ => return self.call(NEW, params),
        };
        params["sessionId"] = json!(self.setup.resume);
        self.call(method, params)
    }

    /// The frame that begins a turn with these blocks of content.
    pub fn prompt(&self, blocks: Vec<Value>) -> Value {
        let params = json!({"sessionId": self.session_id, "prompt": blocks});
        self.call(PROMPT, params)
    }

    /// The frame that stops the turn.
    pub fn cancel(&self) -> Value {
        json!({"jsonrpc": "2.0", "method": CANCEL, "params": {"sessionId": self.session_id}})
    }

    /// The frame that changes a setting, or `None` if it has that value.
    pub fn change(&self, setting: Setting, value: &str) -> Result<Option<Value>> {
        let change = self.settings.change(setting, value)?;
        Ok(change.map(|(method, mut params)| {
            params["sessionId"] = json!(self.session_id);
            self.call(method, params)
        }))
    }

    /// Takes in the next record, and gives what it means to the server.
    pub fn read(&mut self, record: JournalLine) -> Vec<Event> {
        let mut events = match record {
            JournalLine::Started { run } => {
                self.chat.run = run;
                Vec::new()
            }
            JournalLine::Agent(line) => match serde_json::from_str(&line) {
                Ok(frame) => self.read_agent(frame),
                Err(_) => self.fault(Fault::not_json(line.as_bytes())),
            },
            JournalLine::Client(line) => match serde_json::from_str(&line) {
                Ok(frame) => self.read_own(frame),
                Err(_) => Vec::new(),
            },
            JournalLine::Read(id) => Vec::from_iter(self.requests.read(&id)),
            JournalLine::Fault(fault) => self.fault(fault),
        };
        let activity = match self.stage {
            _ if self.is_in_turn() => Activity::Working,
            Stage::Ready => Activity::Idle,
            _ => Activity::Starting,
        };
        if self.activity.replace(activity) != Some(activity) {
            events.push(Event::Activity(activity));
        }
        events
    }

    fn fault(&mut self, fault: Fault) -> Vec<Event> {
        let label = &self.setup.definition.label;
        match fault {
            Fault::NotJson(start) => {
                let text = format!("{label} printed a line that is not ACP: {start}");
                self.chat.notice(NoticeKind::Error, text)
            }
            Fault::TooLong => {
                let text = format!(
                    "{label} sent a line of more than {} MiB, which was dropped. If it now waits, stop the turn.",
                    MAX_FRAME_BYTES >> 20
                );
                self.chat.notice(NoticeKind::Error, text)
            }
            Fault::OutputClosed => {
                let cause = format!("{label} has closed its output, and can say nothing more.");
                self.fail(Trouble::new(cause, "End the session, and resume it."))
            }
        }
    }

    fn fail(&mut self, trouble: Trouble) -> Vec<Event> {
        self.pending.clear();
        let mut events = self.requests.withdraw(None);
        events.extend(self.chat.end_turn());
        events.push(Event::Trouble(Some(trouble.clone())));
        self.stage = Stage::Failed(trouble);
        events
    }

    fn read_own(&mut self, frame: Frame) -> Vec<Event> {
        let Some(method) = frame.method else {
            let id = frame.id.unwrap_or_default();
            let denied = self.requests.replied(&id, &frame.result);
            return Vec::from_iter(denied.and_then(|call| self.chat.deny(&call)));
        };
        let mut params = frame.params;
        let events = match method.as_str() {
            CANCEL => {
                self.is_cancelled = true;
                self.requests.withdraw(None)
            }
            PROMPT => {
                self.is_cancelled = false;
                self.turn_failure = None;
                self.chat.add(user_row(&params["prompt"].take()))
            }
            LIST => {
                self.setup.lists_conversations = false;
                Vec::new()
            }
            _ => Vec::new(),
        };
        if let Some(id) = frame.id.as_ref().and_then(Value::as_u64) {
            self.last_id = id;
            self.pending.insert(id, Pending { method, params });
        }
        events
    }

    fn read_agent(&mut self, mut frame: Frame) -> Vec<Event> {
        match (frame.method.as_deref(), frame.id) {
            (Some(method), Some(id)) => self.request(id, method, frame.params),
            (Some("session/update"), None) => {
                match serde_json::from_value(frame.params["update"].take()) {
                    Ok(update) => self.update(update),
                    Err(_) => {
                        let text = "The agent sent an update that Beckon cannot read.";
                        self.chat.notice(NoticeKind::Error, text)
                    }
                }
            }
            (Some("$/cancel_request"), None) => {
                self.requests.withdraw(Some(&frame.params["requestId"]))
            }
            (None, Some(id)) => {
                let result = frame.error.map_or(Ok(frame.result), Err);
                id.as_u64()
                    .map_or_else(Vec::new, |id| self.reply(id, result))
            }
            _ => Vec::new(),
        }
    }

    fn request(&mut self, id: Value, method: &str, params: Value) -> Vec<Event> {
        // A reply could not say which of the two it is for.
        let mut clashing = self.requests.withdraw(Some(&id));
        if !clashing.is_empty() {
            let text = "The agent gave two requests one id, so both were refused.";
            clashing.extend(self.chat.notice(NoticeKind::Error, text));
            return clashing;
        }
        let asked = match method {
            "session/request_permission" => self.ask_permission(id.clone(), params),
            "elicitation/create" => self.ask_form(id.clone(), params),
            _ => {
                self.requests.refuse(id, -32601, "Method not found");
                return Vec::new();
            }
        };
        asked.unwrap_or_else(|_| {
            self.requests.refuse(id, -32602, "Invalid params");
            let text = format!("Beckon cannot read the agent's {method}, and so refused it.");
            self.chat.notice(NoticeKind::Error, text)
        })
    }

    fn ask_permission(&mut self, id: Value, params: Value) -> Result<Vec<Event>> {
        let asked: PermissionRequest = serde_json::from_value(params)?;
        let call_id = asked.tool_call.tool_call_id.clone();
        let mut events = self.chat.change_call(asked.tool_call);
        let call = self.chat.call(&call_id).context("it was just recorded")?;
        let (content, shape) = prompts::permission(call, asked.options);
        events.push(self.requests.ask(Request {
            id,
            key: RequestKey(format!("{}#{}", call.row, self.requests.count())),
            call: Some(call_id),
            content,
            shape,
        }));
        if self.is_cancelled && self.is_in_turn() {
            events.extend(self.requests.withdraw(None));
        }
        Ok(events)
    }

    fn ask_form(&mut self, id: Value, params: Value) -> Result<Vec<Event>> {
        let asked: FormRequest = serde_json::from_value(params)?;
        let (content, shape) = prompts::form(&self.setup.definition.label, asked);
        let key = RequestKey(format!("form:{}", self.chat.new_id()));
        let mut events = self.chat.end_passage();
        events.push(self.requests.ask(Request {
            id,
            key,
            call: None,
            content,
            shape,
        }));
        Ok(events)
    }

    fn settings_events(&self) -> Vec<Event> {
        self.settings.events(&self.setup.definition.asking_modes)
    }

    fn update(&mut self, update: Update) -> Vec<Event> {
        let in_turn = self.is_in_turn();
        let is_replay = self.awaits(LOAD);
        match update {
            Update::Commands { available_commands } => {
                let commands = available_commands.into_iter().map(|it| SlashCommand {
                    name: it.name,
                    description: it.description.unwrap_or_default(),
                });
                vec![Event::Commands(commands.collect())]
            }
            Update::Mode { current_mode_id } => {
                self.settings.note_mode(&current_mode_id);
                self.settings_events()
            }
            Update::Options { config_options } => {
                self.settings.read_options(config_options);
                self.settings_events()
            }
            Update::Usage { used, size, cost } => {
                let context = UsageUpdate::Context {
                    tokens: used,
                    limit: size,
                };
                let dollars = cost.filter(|it| it.currency == "USD").map(|it| it.amount);
                let cost = dollars.map(UsageUpdate::from_dollars);
                [context]
                    .into_iter()
                    .chain(cost)
                    .map(Event::Usage)
                    .collect()
            }
            _ if is_replay && self.setup.has_rows => Vec::new(),
            Update::AgentMessageChunk(chunk) => match chunk.content.text.strip_prefix(MODE_MARK) {
                Some(mode) if self.change(Setting::Mode, mode).is_ok() => {
                    self.settings.note_mode(mode);
                    self.settings_events()
                }
                _ => self.chat.chunk(Voice::Reply, chunk, in_turn),
            },
            Update::AgentThoughtChunk(chunk) => self.chat.chunk(Voice::Thought, chunk, in_turn),
            Update::UserMessageChunk(chunk) if is_replay => {
                self.chat.chunk(Voice::User, chunk, false)
            }
            Update::ToolCall(fields) => self.chat.begin_call(fields),
            Update::ToolCallChanged(fields) => self.chat.change_call(fields),
            Update::Plan { entries } => self.chat.tasks(entries),
            Update::UserMessageChunk(_) | Update::Other => Vec::new(),
        }
    }

    fn reply(&mut self, id: u64, result: Result<Value, Failure>) -> Vec<Event> {
        let Some(Pending { method, params }) = self.pending.remove(&id) else {
            return Vec::new();
        };
        match (method.as_str(), result) {
            (INITIALIZE, Ok(result)) => self.greeted(result),
            (NEW | LOAD | RESUME, Ok(result)) => self.opened(&method, &result),
            (INITIALIZE | NEW | LOAD | RESUME, Err(failure)) => {
                let trouble = self.trouble_of(&failure);
                self.fail(trouble)
            }
            (PROMPT, result) => self.end_turn(result),
            (LIST, result) => self.listed(&result.unwrap_or_default()),
            (_, result) => self.changed(id, &params, result),
        }
    }

    fn trouble_of(&self, failure: &Failure) -> Trouble {
        let label = &self.setup.definition.label;
        let said = failure.describe();
        if failure.code != SIGN_IN_NEEDED {
            let cause = format!("{label} could not open the session: {said}");
            return Trouble::new(cause, "End this session, and start another.");
        }
        let ways = self.greeting.auth_methods.iter();
        let ways: Vec<_> = ways
            .map(|it| it.description.as_deref().unwrap_or(&it.name))
            .collect();
        let how = match ways.is_empty() {
            true => format!("Sign in with {label}'s own program"),
            false => ways.join(". Or: "),
        };
        Trouble::new(
            format!("{label} needs you to sign in: {said}"),
            format!("{how}. Then start the session again."),
        )
    }

    fn greeted(&mut self, result: Value) -> Vec<Event> {
        self.greeting = serde_json::from_value(result).unwrap_or_default();
        if self.greeting.protocol_version != PROTOCOL_VERSION {
            let label = &self.setup.definition.label;
            let cause = format!("{label} does not speak version {PROTOCOL_VERSION} of ACP.");
            return self.fail(Trouble::new(cause, "Use a version of it that does."));
        }
        self.stage = Stage::Greeted;
        let mut capabilities = vec![Capability::Chat, Capability::Interrupt];
        capabilities.extend(self.takes_images().then_some(Capability::Images));
        vec![Event::Capabilities(capabilities)]
    }

    fn opened(&mut self, method: &str, result: &Value) -> Vec<Event> {
        let mut state = SessionState::deserialize(result).unwrap_or_default();
        let id = match method {
            NEW => state.session_id.take(),
            _ => self.setup.resume.clone(),
        };
        let Some(id) = id else {
            let cause = "Beckon cannot read the session that the agent opened.";
            return self.fail(Trouble::new(cause, "Use another version of the agent."));
        };
        self.session_id.clone_from(&id);
        self.settings.read_state(state);
        let mut events = self.chat.end_turn();
        if method == NEW && self.setup.resume.is_some() {
            let text = "This agent cannot resume a conversation, so it has begun a new one.";
            events.extend(self.chat.notice(NoticeKind::Cleared, text));
        }
        events.push(Event::Conversation(ConversationRef { id, file: None }));
        events.extend(self.settings_events());
        let model = self.setup.model.as_ref();
        match model.map(|model| self.change(Setting::Model, model)) {
            None | Some(Ok(None)) => self.stage = Stage::Ready,
            Some(Ok(Some(_))) => self.stage = Stage::ChoosingModel,
            Some(Err(error)) => events.extend(self.fail_for_model(&error.to_string())),
        }
        events
    }

    /// No message goes to a model that was not asked for.
    fn fail_for_model(&mut self, why: &str) -> Vec<Event> {
        let cause = format!("The model was not chosen: {why}.");
        self.fail(Trouble::new(cause, "End this session, and start another."))
    }

    fn changed(&mut self, id: u64, params: &Value, result: Result<Value, Failure>) -> Vec<Event> {
        let result = result.map_err(|failure| failure.describe());
        if let Ok(result) = &result {
            self.settings.note_change(params);
            let state = SessionState::deserialize(result).unwrap_or_default();
            self.settings.read_state(state);
        }
        match &result {
            Ok(_) if self.stage == Stage::ChoosingModel => self.stage = Stage::Ready,
            Err(why) if self.stage == Stage::ChoosingModel => return self.fail_for_model(why),
            _ => {}
        }
        self.last_change = Some((id, result.map(drop)));
        self.settings_events()
    }

    fn end_turn(&mut self, result: Result<Value, Failure>) -> Vec<Event> {
        let mut events = self.requests.withdraw(None);
        events.extend(self.chat.end_turn());
        if self.is_cancelled {
            events.extend(self.chat.notice(NoticeKind::Interrupted, ""));
            return events;
        }
        self.turn_failure = match result {
            Ok(result) => match result["stopReason"].as_str() {
                Some("refusal") => Some("The model refused to go on.".into()),
                Some("max_tokens") => Some("The reply reached the model's limit.".into()),
                Some("max_turn_requests") => Some("The turn reached the agent's limit.".into()),
                _ => None,
            },
            Err(failure) if failure.code == SIGN_IN_NEEDED => {
                let Trouble { cause, fix } = self.trouble_of(&failure);
                Some(format!("{cause}\n{fix}"))
            }
            Err(failure) => Some(failure.describe()),
        };
        if let Some(why) = self.turn_failure.clone() {
            events.extend(self.chat.notice(NoticeKind::Error, why));
        }
        events
    }

    fn listed(&self, result: &Value) -> Vec<Event> {
        let listed = Vec::<Listed>::deserialize(&result["sessions"]).unwrap_or_default();
        let agent = &self.setup.definition.name;
        let conversation = |it: Listed| {
            let time = it
                .updated_at
                .and_then(|it| it.parse::<jiff::Timestamp>().ok());
            Some(Conversation {
                updated_at: time.map_or(0, |it| it.as_millisecond().unsigned_abs()),
                ..files::conversation(agent, &it.session_id, &it.cwd, &it.title?)
            })
        };
        let all = listed.into_iter().filter_map(conversation).collect();
        vec![Event::Conversations(all)]
    }
}

fn user_row(blocks: &Value) -> ItemBody {
    let blocks = || blocks.as_array().into_iter().flatten();
    ItemBody::User {
        text: blocks().filter_map(|it| it["text"].as_str()).collect(),
        images: blocks().filter(|it| it["type"] == "image").count() as u32,
    }
}
