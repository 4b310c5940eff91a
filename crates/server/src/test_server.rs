//! A whole server in the test's process, with fake agents and no transport.
//!
//! Calls and frames go through the real dispatcher, and a [`TestClient`] runs the real reducer.

use std::sync::Arc;

use beckon_agents::prompts::permission;
use beckon_web::{
    state::{Change, Update, View},
    ws_types::{
        Action, Call, ClientMessage, InteractivePrompt, Item, PromptContent, Rights, ServerMessage,
        SessionId,
    },
};
use futures_util::FutureExt;
use tempfile::TempDir;

use crate::{
    app::App,
    caller::Caller,
    config::Config,
    dispatch::{ClientRequest, Dispatcher},
    failure::Failure,
    hub::{
        Connection,
        fake::{FakeAgent, FakeAgents},
    },
    slim::Frames,
    web_app::WebApp,
};

/// A server with a data folder of its own.
pub struct TestServer {
    pub app: App,
    pub dispatcher: Dispatcher,
    pub agents: FakeAgents,
    pub project: TempDir,
    _home: TempDir,
}

/// A request to run a command line.
pub fn shell(command: &str) -> PromptContent {
    let input = serde_json::json!({"command": command});
    PromptContent {
        action: Some(Action::shell(command)),
        ..permission("Run a command", "Bash", input, Some("everything".into()))
    }
}

/// A web app with no files.
pub fn no_web_app() -> WebApp {
    WebApp {
        get: |_| None,
        build: String::new(),
    }
}

impl TestServer {
    /// A server with the default settings, and none of its background services.
    pub fn new() -> Self {
        Self::with_config(Config::default())
    }

    /// The same with other settings.
    pub fn with_config(config: Config) -> Self {
        let home = tempfile::tempdir().unwrap();
        let agents = FakeAgents::default();
        let url = "http://localhost/".parse().unwrap();
        let launcher = Arc::new(agents.clone());
        let app = App::open_with(home.path(), config, url, no_web_app(), launcher);
        let app = app.unwrap();
        Self {
            dispatcher: Dispatcher::new(app.clone()),
            app,
            agents,
            project: tempfile::tempdir().unwrap(),
            _home: home,
        }
    }

    /// Opens the same data folder again, as after a restart.
    pub fn restart(&mut self) {
        let config = (*self.app.config).clone();
        let url = self.app.address.url();
        let launcher = Arc::new(self.agents.clone());
        self.app = App::open_with(&self.app.home, config, url, no_web_app(), launcher).unwrap();
        self.dispatcher = Dispatcher::new(self.app.clone());
    }

    /// Starts a session, and gives its agent.
    pub async fn agent(&self) -> FakeAgent {
        self.agents.start(&self.app.hub, self.project.path()).await
    }

    /// Makes a call from the command line, which must succeed.
    pub async fn call<C: Call>(&self, call: &C) -> C::Reply {
        self.call_as(&Caller::local(), call).await.unwrap()
    }

    /// Makes a call as someone.
    pub async fn call_as<C: Call>(&self, caller: &Caller, call: &C) -> Result<C::Reply, Failure> {
        let body = &serde_json::to_vec(call).unwrap();
        let name = C::NAME;
        let request = ClientRequest::Call {
            name,
            body,
            signature: None,
        };
        let reply = self.dispatcher.dispatch(caller, request).await?;
        Ok(serde_json::from_str(&reply).unwrap())
    }

    /// A client that has taken its greeting.
    pub async fn connect(&self, frames: Frames) -> TestClient {
        let mut client = TestClient {
            view: View::default(),
            received: Vec::new(),
            connection: self.app.hub.connect(frames, Rights::Full),
            dispatcher: self.dispatcher.clone(),
        };
        client.catch_up().await;
        client
    }
}

/// A connected client.
pub struct TestClient {
    pub view: View,
    /// Every frame so far, as it was on the wire.
    pub received: Vec<String>,
    pub connection: Connection,
    dispatcher: Dispatcher,
}

impl TestClient {
    /// Takes every frame that is queued, sends what the reducer says, and gives what changed.
    pub async fn catch_up(&mut self) -> Vec<Change> {
        let mut changes = Vec::new();
        while let Some(frame) = tokio::task::unconstrained(self.connection.next()).now_or_never() {
            let frame = frame.expect("the client was dropped");
            let message: ServerMessage = serde_json::from_str(&frame).unwrap();
            self.received.push(frame.to_string());
            let update = self.view.receive(message, 0);
            self.send(update.send).await;
            changes.extend(update.changes);
        }
        changes
    }

    /// Does something to the view, and takes the frames that come of it.
    pub async fn act(&mut self, action: impl FnOnce(&mut View) -> Update) {
        let update = action(&mut self.view);
        self.send(update.send).await;
        self.catch_up().await;
    }

    async fn send(&self, frames: Vec<ClientMessage>) {
        for frame in frames {
            let request = ClientRequest::Frame {
                client: self.connection.id,
                text: &serde_json::to_string(&frame).unwrap(),
            };
            let caller = Caller::local();
            self.dispatcher.dispatch(&caller, request).await.unwrap();
        }
    }

    /// How many bytes it has received.
    pub fn bytes(&self) -> usize {
        self.received.iter().map(String::len).sum()
    }

    /// The oldest open prompt.
    pub fn prompt(&self) -> Arc<InteractivePrompt> {
        self.view.open_prompts()[0].clone()
    }

    /// The rows that it holds of a chat.
    pub fn rows(&self, session: &SessionId) -> &[Arc<Item>] {
        self.view.transcript(session).unwrap().rows()
    }
}
