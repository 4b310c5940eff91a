//! Starting a session, and resuming one.
//!
//! A resume continues the session that ran the conversation, with the launch that was kept for it.
//! Only a conversation that Beckon has never run gets a new session.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use axum::http::StatusCode;
use beckon_agents::{
    About, Agent, Env, Launch, enclosing::without_enclosing_session, tmux::DEFAULT_SIZE,
};
use beckon_web::ws_types::{
    SendMessage, Session, SessionId, Status,
    calls::{ResumeSession, StartSession},
};
use tokio::task::spawn_blocking;

use super::Sessions;
use crate::{
    caller::Caller,
    config::Profile,
    failure::Failure,
    git::{UsersGit, worktrees},
    hub::new_session_id,
    system::{find_program, programs, resolve_folder, shell::LoginEnv},
};

pub async fn start_session(
    sessions: Sessions,
    _: Caller,
    mut request: StartSession,
) -> Result<Session> {
    let profile = match &request.profile {
        Some(name) => sessions.config.profile(name)?,
        None => Profile::default(),
    };
    if request.agent.is_empty() {
        request.agent = profile.agent.clone().unwrap_or_default();
    }
    let agent = sessions.config.agent(&request.agent)?;
    check(&request, &agent.about())?;
    if let Some(parent) = &request.parent {
        sessions.hub.session(parent)?;
    }

    if request.worktree.as_deref() == Some("") {
        let subject = format!("{} {}", request.title, request.message);
        request.worktree = Some(worktrees::name_for(&subject));
    }
    let message = std::mem::take(&mut request.message);
    let earlier = match &request.resume {
        Some(conversation) => sessions.session_of(&request.agent, conversation)?,
        None => None,
    };
    let session = match earlier {
        Some(running) if running.status != Status::Ended => running,
        Some(ended) => sessions.resume_as_asked(ended, request, profile).await?,
        None => sessions.start(agent, request, profile).await?,
    };
    if !message.trim().is_empty() {
        sessions.hub.send(SendMessage {
            session_id: session.session_id.clone(),
            message_id: format!("first:{}", uuid::Uuid::new_v4()).into(),
            text: message,
            ..SendMessage::default()
        })?;
    }
    Ok(session)
}

pub async fn resume_session(
    sessions: Sessions,
    _: Caller,
    request: ResumeSession,
) -> Result<Session> {
    let session = sessions.hub.session(&request.session_id)?;
    if session.status != Status::Ended {
        return Ok(session);
    }
    ensure!(
        session.can_resume(),
        "the session {} cannot be resumed: it took no messages",
        session.session_id
    );
    let mut launch = sessions.launch_to_resume(&session).await?;
    launch.size = terminal_size(request.size);
    let holds_network = session.holds_network;
    sessions.resume(launch, holds_network, request.force).await
}

impl Sessions {
    /// The session that runs this conversation, or else the newest that ran it.
    fn session_of(&self, agent: &str, conversation: &str) -> Result<Option<Session>> {
        if let Some(running) = self.hub.runner_of(conversation) {
            return Ok(Some(running));
        }
        let newest = self.db.session_of_conversation(agent, conversation)?;
        let session = newest.map(|id| self.hub.session(&id)).transpose()?;
        Ok(session.filter(Session::can_resume))
    }

    async fn start(
        &self,
        agent: Arc<dyn Agent>,
        request: StartSession,
        profile: Profile,
    ) -> Result<Session> {
        let about = agent.about();
        let id = new_session_id();
        let resume = request.resume.as_deref();
        let login = match &request.env {
            Some(env) => LoginEnv {
                env: without_enclosing_session(env.clone()),
                problem: None,
            },
            None => self.login_env(&request.agent, resume).await?,
        };
        let mut launch = plain_launch(&id, &request.agent, resume, login.env.clone());
        launch.definition = agent.definition().cloned();
        apply(&mut launch, &request, profile)?;
        let program = find_program(&about, &launch.env, &launch.cwd);
        launch.program = program.map_err(|error| login.explain(error))?;
        if !request.force {
            refuse_if_live_elsewhere(agent, &launch).await?;
        }
        let git = UsersGit {
            folder: launch.cwd.clone(),
            env: launch.env.clone(),
        };
        let mut worktree = None;
        if let Some(branch) = &request.worktree {
            launch.cwd = worktrees::create(&git, branch).await?;
            worktree = Some(git.at(launch.cwd.clone()));
        }
        let cwd = launch.cwd.to_str();
        let session = Session {
            session_id: id.clone(),
            agent: request.agent,
            agent_label: about.label.clone(),
            cwd: cwd.context("the folder's name is not Unicode")?.into(),
            title: request.title,
            capabilities: about.session_capabilities(),
            conversation_id: request.resume,
            parent: request.parent,
            // For an agent with no flag for it. The first mode needs no change.
            pending_mode: request.mode.filter(|mode| !is_first_mode(&about, mode)),
            holds_network: request.hold_network,
            ..Session::default()
        };
        let launch = self.finish_launch(launch, request.hold_network).await?;
        let started = self.hub.start(session, launch).await;
        if !started.as_ref().is_ok_and(|it| it.session_id == id) {
            self.launches.remove(&id)?;
            if let Some(worktree) = &worktree
                && let Err(error) = worktrees::discard(worktree).await
            {
                tracing::warn!("cannot remove the new worktree: {error:#}");
            }
        } else if let Some(problem) = &login.problem {
            self.hub.add_notice(&id, problem);
        }
        started
    }

    /// Resumes a session for `sessions/start`. What the request says replaces what was kept.
    async fn resume_as_asked(
        &self,
        session: Session,
        mut request: StartSession,
        profile: Profile,
    ) -> Result<Session> {
        let about = self.config.agent(&session.agent)?.about();
        let mut launch = self.launch_to_resume(&session).await?;
        // An app preselects the first mode, so from there it is no choice of the user's.
        let is_from_app = request.env.is_none();
        if is_from_app && launch.mode.is_some() {
            request.mode.take_if(|mode| is_first_mode(&about, mode));
        }
        // New arguments may choose a mode of their own.
        if !request.args.is_empty() {
            launch.mode.take_if(|mode| is_first_mode(&about, mode));
        }
        if let Some(env) = &request.env {
            launch.env.extend(without_enclosing_session(env.clone()));
        }
        apply(&mut launch, &request, profile)?;
        let holds_network = session.holds_network || request.hold_network;
        let resumed = self.resume(launch, holds_network, request.force).await?;
        if request.title.is_empty() {
            return Ok(resumed);
        }
        self.hub.rename(&resumed.session_id, &request.title)?;
        self.hub.session(&resumed.session_id)
    }

    async fn resume(
        &self,
        mut launch: Launch,
        holds_network: bool,
        force: bool,
    ) -> Result<Session> {
        let agent = launch.agent()?;
        launch.cwd = resolve_folder(&launch.cwd.to_string_lossy())?;
        launch.program = find_program(&agent.about(), &launch.env, &launch.cwd)?;
        if let Some(running) = launch.resume.as_ref().and_then(|it| self.hub.runner_of(it)) {
            return Ok(running);
        }
        if !force {
            refuse_if_live_elsewhere(agent, &launch).await?;
        }
        let id = launch.session_id.clone();
        let mode = launch.mode.clone();
        let launch = self.finish_launch(launch, holds_network);
        self.hub.resume(&id, mode, launch).await
    }

    /// The login shell's environment, or the one that a resumed conversation needs.
    async fn login_env(&self, agent: &str, resume: Option<&str>) -> Result<LoginEnv> {
        let mut login = self.shell.current().await;
        if let Some(conversation) = resume.map(str::to_owned) {
            let launches = self.launches.clone();
            let agent = agent.to_owned();
            let locate = move || launches.env_to_resume(&agent, &conversation, login.env);
            login.env = spawn_blocking(locate).await?;
        }
        Ok(login)
    }

    /// How an ended session was started, in the folder, conversation and mode that it had reached.
    async fn launch_to_resume(&self, session: &Session) -> Result<Launch> {
        let id = &session.session_id;
        let agent = self.config.agent(&session.agent)?;
        let conversation = session.conversation_id.as_deref();
        let mut launch = match self.launches.load(id)? {
            Some(launch) => launch,
            None => {
                let login = self.login_env(&session.agent, conversation).await?;
                plain_launch(id, &session.agent, conversation, login.env)
            }
        };
        // An agent cannot resume a conversation in which nothing was said, so it begins another.
        let was_resumed = launch.resume.as_deref() == conversation;
        let is_blank = !was_resumed && self.db.items(id).is_conversation_blank()?;
        launch.resume = conversation.filter(|_| !is_blank).map(str::to_owned);
        if Path::new(&session.cwd).is_dir() || !launch.cwd.is_dir() {
            launch.cwd = session.cwd.clone().into();
        }
        if let Some(mode) = session.pending_mode.as_ref().or(session.mode.as_ref()) {
            // Any other mode came from the agent's own arguments or settings, which still apply.
            launch.mode = agent.can_resume_in(mode).then(|| mode.clone());
        }
        launch.definition = agent.definition().cloned();
        launch.has_rows = true;
        launch.args = agent.args_to_resume(&launch);
        Ok(launch)
    }

    /// Adds what belongs to this run of the agent, and keeps the launch.
    async fn finish_launch(&self, mut launch: Launch, holds_network: bool) -> Result<Launch> {
        programs::link_tmux(&self.home, &launch.env);
        launch.beckon = self.program.to_path_buf();
        launch.dir = self.hub.runtime().session_dir(&launch.session_id);
        launch.proxy = None;
        if holds_network {
            launch.proxy = Some(self.proxy.url_for(&launch.session_id).await?);
        }
        self.launches.save(&launch)?;
        Ok(launch)
    }
}

/// A launch with no settings of its own, and as yet no program or folder.
fn plain_launch(id: &SessionId, agent: &str, resume: Option<&str>, env: Env) -> Launch {
    Launch {
        session_id: id.clone(),
        agent: agent.into(),
        program: Default::default(),
        beckon: Default::default(),
        dir: Default::default(),
        cwd: Default::default(),
        env,
        args: Vec::new(),
        trust: false,
        mode: None,
        model: None,
        gateway: None,
        resume: resume.map(str::to_owned),
        proxy: None,
        size: DEFAULT_SIZE,
        definition: None,
        has_rows: false,
    }
}

fn check(request: &StartSession, about: &About) -> Result<()> {
    if let Some(mode) = &request.mode {
        let modes: Vec<_> = about.launch_modes.iter().map(|it| it.id.as_str()).collect();
        ensure!(
            !modes.is_empty(),
            "{} tells its modes only once it runs: choose one then",
            about.label
        );
        ensure!(
            modes.contains(&mode.as_str()),
            "unknown mode {mode:?}: {} starts in {}",
            about.label,
            modes.join(", ")
        );
    }
    if let Some(model) = &request.model {
        let is_word = !model.contains(|c: char| c.is_whitespace() || c.is_control());
        ensure!(
            is_word && !model.is_empty() && !model.starts_with('-'),
            "{model:?} is not a model's name"
        );
    }
    if let Some(id) = &request.resume {
        ensure!(
            request.worktree.is_none(),
            "a conversation resumes where it was, and not in a new worktree"
        );
        let is_plain = id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.' | ':'));
        ensure!(
            is_plain && !id.starts_with('-'),
            "{id:?} is not a conversation's id"
        );
    }
    Ok(())
}

/// Puts what a request and its profile say into a launch. Where they are silent, it stays as it is.
fn apply(launch: &mut Launch, request: &StartSession, profile: Profile) -> Result<()> {
    launch.cwd = resolve_folder(&request.cwd)?;
    launch.size = terminal_size(request.size);
    launch.trust |= request.trust;
    let args = [profile.args, request.args.clone()].concat();
    if !args.is_empty() {
        launch.args = args;
    }
    launch.mode = request.mode.clone().or(launch.mode.take());
    let model = request.model.clone().or(profile.model);
    launch.model = model.or(launch.model.take());
    launch.gateway = profile.gateway.or(launch.gateway.take());
    Ok(())
}

fn is_first_mode(about: &About, mode: &str) -> bool {
    about.launch_modes.first().is_some_and(|it| it.id == mode)
}

fn terminal_size(asked: Option<(u16, u16)>) -> (u16, u16) {
    let (columns, rows) = asked.unwrap_or(DEFAULT_SIZE);
    (columns.clamp(20, 1000), rows.clamp(10, 1000))
}

async fn refuse_if_live_elsewhere(agent: Arc<dyn Agent>, launch: &Launch) -> Result<()> {
    let Some(conversation) = launch.resume.clone() else {
        return Ok(());
    };
    let env = launch.env.clone();
    let label = agent.about().label;
    if !spawn_blocking(move || agent.is_live_elsewhere(&env, &conversation)).await? {
        return Ok(());
    }
    let warning = format!(
        "this conversation is open in {label} outside Beckon. Resuming it here too would fork it, and \
         messages could be lost: close it there first, or resume anyway (--force)"
    );
    Err(Failure::new(StatusCode::CONFLICT, warning).into())
}
