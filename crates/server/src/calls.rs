//! The calls about sessions, messages and prompts.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use beckon_agents::{AGENTS, About, Launch, tmux::DEFAULT_SIZE};
use beckon_web::ws_types::{
    Actor, AgentInfo, Capability, Conversation, Decision, InteractivePrompt, PromptResponse,
    PromptResult, SendMessage, Session, SlashCommand, calls::*,
};
use tokio::task::spawn_blocking;

use crate::{
    api::Api,
    config::Config,
    hub::{Hub, new_session_id},
    launches::Launches,
    logins::{Caller, Right},
    proxy::Proxy,
    store::Db,
    system::{find_program, own_env, resolve_folder},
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
    /// This binary, as it was named at start-up. An upgrade replaces the file, and hooks then run
    /// the new one.
    pub program: Arc<Path>,
}

/// The calls about sessions, messages and prompts.
pub fn routes() -> Api<Sessions> {
    Api::new()
        .call(Right::View, list_agents)
        .call(Right::Full, list_conversations)
        .call(Right::View, list_sessions)
        .call(Right::Full, start_session)
        .call(Right::Full, end_session)
        .call(Right::Full, rename_session)
        .call(Right::Full, interrupt)
        .call(Right::Full, set_mode)
        .call(Right::Full, list_commands)
        .call(Right::Full, send_message)
        .call(Right::Full, edit_message)
        .call(Right::Full, withdraw_message)
        .call(Right::View, list_prompts)
        .call(Right::Answer, answer_prompt)
        .call(Right::View, list_decisions)
}

async fn list_sessions(sessions: Sessions, _: Caller, _: ListSessions) -> Result<Vec<Session>> {
    Ok(sessions.hub.sessions())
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

async fn send_message(sessions: Sessions, _: Caller, request: SendMessage) -> Result<()> {
    sessions.hub.send(request)
}

async fn edit_message(sessions: Sessions, _: Caller, request: EditMessage) -> Result<()> {
    sessions
        .hub
        .revise(&request.session_id, &request.message_id, Some(request.text))
}

async fn withdraw_message(sessions: Sessions, _: Caller, request: WithdrawMessage) -> Result<()> {
    sessions
        .hub
        .revise(&request.session_id, &request.message_id, None)
}

async fn list_prompts(
    sessions: Sessions,
    _: Caller,
    _: ListPrompts,
) -> Result<Vec<InteractivePrompt>> {
    Ok(sessions.hub.prompts())
}

async fn answer_prompt(
    sessions: Sessions,
    caller: Caller,
    request: PromptResponse,
) -> Result<PromptResult> {
    sessions
        .hub
        .answer(request, Actor::device(caller.name))
        .await
}

async fn list_decisions(
    sessions: Sessions,
    _: Caller,
    request: ListDecisions,
) -> Result<Vec<Decision>> {
    let limit = request.limit.unwrap_or(DEFAULT_LIMIT);
    sessions.db.ledger(request.session_id.as_ref(), limit)
}

async fn list_agents(_: Sessions, _: Caller, _: ListAgents) -> Result<Vec<AgentInfo>> {
    let describe = |about: About| AgentInfo {
        installed: find_program(&about, &own_env(), Path::new("/")).is_ok(),
        name: about.name.into(),
        label: about.label.into(),
        launch_modes: about.launch_modes,
    };
    Ok(AGENTS.iter().map(|agent| describe(agent.about())).collect())
}

async fn list_conversations(
    sessions: Sessions,
    _: Caller,
    request: ListConversations,
) -> Result<Vec<Conversation>> {
    let (query, env) = (request.query.to_lowercase(), own_env());
    let mut all: Vec<_> =
        spawn_blocking(move || sessions.launches.list_conversations(&env)).await?;
    all.retain(|it: &Conversation| {
        [&it.title, &it.cwd]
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
    Ok(beckon_agents::find(&launch.agent)?.slash_commands(&launch.env, &launch.cwd))
}

async fn start_session(sessions: Sessions, _: Caller, request: StartSession) -> Result<Session> {
    let profile = request
        .profile
        .as_deref()
        .map(|name| sessions.config.profile(name))
        .transpose()?
        .unwrap_or_default();
    let name = profile
        .agent
        .filter(|_| request.agent.is_empty())
        .unwrap_or(request.agent);
    let (about, cwd, id) = (
        beckon_agents::find(&name)?.about(),
        resolve_folder(&request.cwd)?,
        new_session_id(),
    );
    let modes: Vec<_> = about
        .launch_modes
        .iter()
        .map(|mode| mode.id.as_str())
        .collect();
    if let Some(mode) = request.mode.as_deref().filter(|mode| !modes.contains(mode)) {
        anyhow::bail!(
            "unknown mode {mode:?}: {} starts in {}",
            about.label,
            modes.join(", ")
        );
    }
    let is_id = |id: &str| {
        !id.starts_with('-') && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    ensure!(
        request.resume.as_deref().is_none_or(is_id),
        "{:?} is not a conversation's id",
        request.resume.unwrap_or_default()
    );
    request
        .parent
        .as_ref()
        .map(|parent| sessions.hub.session(parent))
        .transpose()?;
    let env = match (request.env, &request.resume) {
        (Some(env), _) => env,
        (None, Some(resume)) => sessions.launches.env_to_resume(&name, resume, own_env()),
        (None, None) => own_env(),
    };
    let session = Session {
        session_id: id.clone(),
        agent: name.clone(),
        agent_label: about.label.into(),
        cwd: cwd
            .to_str()
            .context("the folder's name is not Unicode")?
            .into(),
        title: request.title,
        capabilities: [
            &[
                Capability::Chat,
                Capability::Terminal,
                Capability::Interrupt,
            ],
            &about.capabilities[..],
        ]
        .concat(),
        conversation_id: request.resume.clone(),
        parent: request.parent,
        // For an agent with no flag for it. The first mode needs no change.
        pending_mode: request.mode.clone().filter(|mode| mode != modes[0]),
        ..Session::default()
    };
    let launch = Launch {
        program: find_program(&about, &env, &cwd)?,
        beckon: sessions.program.to_path_buf(),
        dir: sessions.hub.runtime().session_dir(&id),
        proxy: if request.hold_network {
            Some(sessions.proxy.url_for(&id).await?)
        } else {
            None
        },
        session_id: id.clone(),
        agent: name,
        cwd,
        env,
        args: [profile.args, request.args].concat(),
        trust: request.trust,
        mode: request.mode,
        model: profile.model,
        gateway: profile.gateway,
        resume: request.resume,
        size: request.size.map_or(DEFAULT_SIZE, |(columns, rows)| {
            (columns.clamp(20, 1000), rows.clamp(10, 1000))
        }),
    };
    sessions.launches.save(&launch)?;
    let started = sessions.hub.start(session, launch).await;
    if !started.as_ref().is_ok_and(|it| it.session_id == id) {
        sessions.launches.remove(&id)?;
    }
    let session = started?;
    if !request.message.trim().is_empty() {
        let (session_id, message_id) = (session.session_id.clone(), format!("first:{id}").into());
        sessions.hub.send(SendMessage {
            session_id,
            message_id,
            text: request.message,
            attachments: Vec::new(),
        })?;
    }
    Ok(session)
}
