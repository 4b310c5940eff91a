//! The calls about sessions, messages and prompts.

pub mod rules;
mod start;

use std::{collections::HashMap, path::Path, sync::Arc};

use anyhow::Result;
use beckon_agents::{About, Agent, Interface};
use beckon_web::state::rights;
use beckon_web::ws_types::{
    AgentInfo, Conversation, Decision, InteractivePrompt, PromptResponse, PromptResult,
    SendMessage, Session, SlashCommand,
    calls::*,
    usage::{ListModels, ModelChoice, SetModel},
};
use tokio::task::spawn_blocking;

pub use self::start::start_session;
use crate::{
    api::Api,
    caller::{Caller, Right},
    config::Config,
    failure::Failure,
    hub::Hub,
    launches::Launches,
    proxy::Proxy,
    store::Db,
    system::{find_program, shell::LoginShell},
};

const DEFAULT_LIMIT: usize = 100;

/// What these calls work with.
#[derive(Clone)]
pub struct Sessions {
    pub hub: Hub,
    pub db: Db,
    pub config: Arc<Config>,
    pub proxy: Proxy,
    pub launches: Launches,
    pub shell: LoginShell,
    /// The data folder.
    pub home: Arc<Path>,
    /// The data folder's copy of this binary. A newer server replaces it, and hooks then run that.
    pub program: Arc<Path>,
}

/// The calls about sessions, messages and prompts.
pub fn routes() -> Api<Sessions> {
    Api::new()
        .call(Right::View, list_agents)
        .call(Right::Full, list_conversations)
        .call(Right::View, list_sessions)
        .call(Right::Full, start_session)
        .call(Right::Full, start::resume_session)
        .call(Right::Full, end_session)
        .call(Right::Full, rename_session)
        .call(Right::Full, interrupt)
        .call(Right::Full, set_mode)
        .call(Right::Full, cancel_mode)
        .call(Right::Full, list_models)
        .call(Right::Full, set_model)
        .call(Right::Full, list_commands)
        .call(Right::Full, send_message)
        .call(Right::Full, edit_message)
        .call(Right::Full, send_now)
        .call(Right::Full, withdraw_message)
        .call(Right::Full, hold_message)
        .call(Right::Full, release_message)
        .call(Right::Full, send_back)
        .call(Right::View, list_prompts)
        .call(Right::Answer, answer_prompt)
        .call(Right::View, list_decisions)
}

async fn list_sessions(sessions: Sessions, _: Caller, _: ListSessions) -> Result<Vec<Session>> {
    Ok(sessions.hub.merged_sessions())
}

async fn end_session(sessions: Sessions, _: Caller, request: EndSession) -> Result<()> {
    sessions.hub.end(&request.session_id).await
}

async fn rename_session(sessions: Sessions, _: Caller, request: RenameSession) -> Result<()> {
    sessions.hub.rename(&request.session_id, &request.title)
}

async fn interrupt(sessions: Sessions, _: Caller, request: Interrupt) -> Result<()> {
    sessions.hub.interrupt(&request.session_id).await
}

async fn set_mode(sessions: Sessions, _: Caller, request: SetMode) -> Result<()> {
    sessions.hub.set_mode(&request.session_id, request.mode)
}

async fn cancel_mode(sessions: Sessions, _: Caller, request: CancelMode) -> Result<()> {
    sessions.hub.cancel_mode(&request.session_id)
}

async fn list_models(
    sessions: Sessions,
    _: Caller,
    request: ListModels,
) -> Result<Vec<ModelChoice>> {
    sessions.hub.models(&request.session_id)
}

/// A resume starts with the model that was chosen last.
async fn set_model(sessions: Sessions, _: Caller, request: SetModel) -> Result<()> {
    sessions.hub.set_model(request.clone()).await?;
    if request.model.is_some()
        && let Some(mut launch) = sessions.launches.load(&request.session_id)?
    {
        launch.model = request.model;
        sessions.launches.save(&launch)?;
    }
    Ok(())
}

async fn send_now(sessions: Sessions, _: Caller, request: SendNow) -> Result<()> {
    sessions
        .hub
        .send_now(&request.session_id, &request.message_id)
}

async fn send_message(sessions: Sessions, _: Caller, request: SendMessage) -> Result<()> {
    sessions.hub.send(request)
}

async fn edit_message(sessions: Sessions, _: Caller, request: EditMessage) -> Result<()> {
    sessions
        .hub
        .edit_message(&request.session_id, &request.message_id, request.text)
}

async fn withdraw_message(sessions: Sessions, _: Caller, request: WithdrawMessage) -> Result<()> {
    sessions
        .hub
        .withdraw_message(&request.session_id, &request.message_id)
}

async fn hold_message(sessions: Sessions, _: Caller, request: HoldMessage) -> Result<()> {
    sessions
        .hub
        .hold_message(&request.session_id, &request.message_id, &request.editor)
}

async fn release_message(sessions: Sessions, _: Caller, request: ReleaseMessage) -> Result<()> {
    sessions
        .hub
        .release_message(&request.session_id, &request.message_id, &request.editor)
}

async fn send_back(sessions: Sessions, _: Caller, request: SendBack) -> Result<SentBack> {
    sessions
        .hub
        .send_back(&request.session_id, &request.item_id)
}

async fn list_prompts(
    sessions: Sessions,
    _: Caller,
    _: ListPrompts,
) -> Result<Vec<InteractivePrompt>> {
    Ok(sessions.hub.merged_prompts())
}

async fn answer_prompt(
    sessions: Sessions,
    caller: Caller,
    request: PromptResponse,
) -> Result<PromptResult> {
    let hub = &sessions.hub;
    require_right_to_answer(hub, &caller, &request)?;
    hub.answer(request, caller.actor(), caller.proof).await
}

/// Refuses an answer that would reach further than the caller's right to answer.
pub fn require_right_to_answer(
    hub: &Hub,
    caller: &Caller,
    response: &PromptResponse,
) -> Result<(), Failure> {
    if caller.right >= Right::Full {
        return Ok(());
    }
    let prompt = hub.prompt(&response.request_id);
    let needed = prompt.map(|it| rights::to_answer(&it.content, &response.answer));
    caller.require(needed.map_or(Right::Answer, Right::from))
}

async fn list_decisions(
    sessions: Sessions,
    _: Caller,
    request: ListDecisions,
) -> Result<Vec<Decision>> {
    let limit = request.limit.unwrap_or(DEFAULT_LIMIT);
    sessions.db.ledger(request.session_id.as_ref(), limit)
}

async fn list_agents(sessions: Sessions, _: Caller, _: ListAgents) -> Result<Vec<AgentInfo>> {
    Ok(sessions.agents().await)
}

impl Sessions {
    /// Every agent that Beckon knows, installed or not. Of the built-in ACP agents, only those that are installed.
    pub async fn agents(&self) -> Vec<AgentInfo> {
        let env = self.shell.recent().await;
        let built_in = beckon_agents::built_in();
        let is_optional = |agent: &dyn Agent| {
            let is_same = |it: &Arc<dyn Agent>| it.definition() == agent.definition();
            agent.about().interface == Interface::Acp && built_in.iter().any(is_same)
        };
        let describe = |about: About| AgentInfo {
            installed: find_program(&about, &env, Path::new("/")).is_ok(),
            profiles: self.config.profiles_for(&about.name),
            name: about.name,
            label: about.label,
            launch_modes: about.launch_modes,
            can_hold_network: about.can_hold_network,
            models: about.models.into_iter().map(String::from).collect(),
        };
        // Starting one of the user's agents says what is wrong with the file.
        let all = self.config.agents().unwrap_or_else(|_| built_in.clone());
        let listed = all.iter().filter_map(|agent| {
            let info = describe(agent.about());
            (info.installed || !is_optional(&**agent)).then_some(info)
        });
        listed.collect()
    }
}

async fn list_conversations(
    sessions: Sessions,
    _: Caller,
    request: ListConversations,
) -> Result<Vec<Conversation>> {
    let query = request.query.to_lowercase();
    let env = sessions.shell.recent().await;
    let titled = |session: Session| {
        let conversation = session
            .conversation_id
            .filter(|_| !session.title.is_empty());
        Some((conversation?, session.title))
    };
    let known = sessions.db.all_sessions()?.into_iter();
    let titles: HashMap<_, _> = known.filter_map(titled).collect();
    let mut all = sessions.hub.listed_conversations();
    all.extend(spawn_blocking(move || sessions.launches.list_conversations(&env)).await?);
    all.retain_mut(|it: &mut Conversation| {
        let agents_title = it.title.clone();
        if let Some(title) = titles.get(&it.conversation_id) {
            it.title.clone_from(title);
        }
        [&it.title, &agents_title, &it.cwd]
            .iter()
            .any(|text| text.to_lowercase().contains(&query))
    });
    all.sort_by_key(|conversation| std::cmp::Reverse(conversation.updated_at));
    all.truncate(request.limit.unwrap_or(DEFAULT_LIMIT));
    Ok(all)
}

async fn list_commands(
    sessions: Sessions,
    _: Caller,
    request: ListSlashCommands,
) -> Result<Vec<SlashCommand>> {
    if let Some(commands) = sessions.hub.slash_commands(&request.session_id)? {
        return Ok(commands);
    }
    let launch = sessions.hub.runtime().launch_of(&request.session_id)?;
    Ok(launch.agent()?.slash_commands(&launch.env, &launch.cwd))
}
