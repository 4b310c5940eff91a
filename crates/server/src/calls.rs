//! The calls about sessions, messages and prompts.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use beckon_agents::{AGENTS, About, Launch, tmux::DEFAULT_SIZE};
use beckon_web::ws_types::{
    Actor, AgentInfo, Capability, Conversation, PromptResponse, SendMessage, Session, SlashCommand,
    calls::*,
};
use tokio::task::spawn_blocking;

use crate::{
    api::Api,
    app::App,
    hub::new_session_id,
    logins::Caller,
    system::{find_program, own_env, resolve_folder},
};

const DEFAULT_LIMIT: usize = 100;

pub fn routes(api: Api) -> Api {
    api.call(list_agents)
        .call(list_conversations)
        .call(start_session)
        .call(list_commands)
        .call(|app: App, _, _: ListSessions| async move { Ok(app.hub.sessions()) })
        .call(|app: App, _, it: EndSession| async move { app.hub.end(&it.session_id).await })
        .call(|app: App, _, it: RenameSession| async move { app.hub.rename(&it.session_id, &it.title) })
        .call(|app: App, _, it: Interrupt| async move { app.hub.interrupt(&it.session_id).await })
        .call(|app: App, _, it: SetMode| async move { app.hub.set_mode(&it.session_id, it.mode) })
        .call(|app: App, _, it: SendMessage| async move { app.hub.send(it) })
        .call(
            |app: App, _, it: EditMessage| async move { app.hub.revise(&it.session_id, &it.message_id, Some(it.text)) },
        )
        .call(|app: App, _, it: WithdrawMessage| async move { app.hub.revise(&it.session_id, &it.message_id, None) })
        .call(|app: App, _, _: ListPrompts| async move { Ok(app.hub.prompts()) })
        .call(|app: App, caller: Caller, it: PromptResponse| async move {
            app.hub.answer(it, Actor::device(caller.name)).await
        })
        .call(|app: App, _, it: ListDecisions| async move {
            app.db.ledger(it.session_id.as_ref(), it.limit.unwrap_or(DEFAULT_LIMIT))
        })
}

async fn list_agents(_: App, _: Caller, _: ListAgents) -> Result<Vec<AgentInfo>> {
    let describe = |about: About| AgentInfo {
        installed: find_program(&about, &own_env(), Path::new("/")).is_ok(),
        name: about.name.into(),
        label: about.label.into(),
        launch_modes: about.launch_modes,
    };
    Ok(AGENTS.iter().map(|agent| describe(agent.about())).collect())
}

async fn list_conversations(
    _: App,
    _: Caller,
    request: ListConversations,
) -> Result<Vec<Conversation>> {
    let (query, env) = (request.query.to_lowercase(), own_env());
    let mut all: Vec<_> = spawn_blocking(move || {
        AGENTS
            .iter()
            .flat_map(|it| it.conversations(&env))
            .collect()
    })
    .await?;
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
    app: App,
    _: Caller,
    request: ListSlashCommands,
) -> Result<Vec<SlashCommand>> {
    let launch = app
        .hub
        .runtime()
        .launch_of(&app.hub.session(&request.session_id)?.session_id)?;
    Ok(beckon_agents::find(&launch.agent)?.slash_commands(&launch.env, &launch.cwd))
}

async fn start_session(app: App, _: Caller, request: StartSession) -> Result<Session> {
    let profile = request
        .profile
        .as_deref()
        .map(|name| app.config.profile(name))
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
        .map(|parent| app.hub.session(parent))
        .transpose()?;
    let env = request.env.unwrap_or_else(own_env);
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
        beckon: app.program.to_path_buf(),
        dir: app.hub.runtime().session_dir(&id),
        proxy: if request.hold_network {
            Some(app.proxy.url_for(&app, &id).await?)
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
    let session = app.hub.start(session, launch).await?;
    if !request.message.trim().is_empty() {
        let (session_id, message_id) = (session.session_id.clone(), format!("first:{id}").into());
        app.hub.send(SendMessage {
            session_id,
            message_id,
            text: request.message,
            attachments: Vec::new(),
        })?;
    }
    Ok(session)
}
