//! The real hub and store over fake agents, on a paused clock.

use std::path::Path;

use beckon_agents::{Activity, Command, Entry, Event};
use beckon_web::ws_types::{EDIT_LEASE_MS, Exit, ItemBody, QueueState, SendMessage};
use tokio::time::sleep;

use super::{
    fake::{FakeAgent, FakeAgents, launch_for},
    *,
};

struct Server {
    hub: Hub,
    db: Db,
    agents: FakeAgents,
}

impl Server {
    fn on(db: Db) -> Self {
        let settings = HubSettings {
            home: "unused".into(),
            countdown: Duration::from_secs(120),
            deny_at_deadline: false,
            build: String::new(),
        };
        let agents = FakeAgents::default();
        let hub = Hub::open_with(settings, db.clone(), Arc::new(agents.clone())).unwrap();
        Self { hub, db, agents }
    }

    /// A server with one session, whose agent is at work.
    async fn working() -> (Self, FakeAgent) {
        let server = Self::on(Db::in_memory());
        let agent = server.agents.start(&server.hub, Path::new("/")).await;
        agent.send(Event::Activity(Activity::Working));
        (server, agent)
    }

    fn restart(self) -> Self {
        Self::on(self.db.clone())
    }

    /// Sends a message whose id is its text.
    fn send(&self, agent: &FakeAgent, text: &str) -> Result<()> {
        self.hub.send(SendMessage {
            session_id: agent.id.clone(),
            message_id: text.into(),
            text: text.into(),
            ..SendMessage::default()
        })
    }

    fn session(&self, agent: &FakeAgent) -> Session {
        self.hub.session(&agent.id).unwrap()
    }

    async fn resume(&self, agent: &FakeAgent, mode: &str) -> Result<Session> {
        let launch = launch_for(&self.session(agent));
        let launch = async { Ok(launch) };
        self.hub.resume(&agent.id, Some(mode.into()), launch).await
    }
}

async fn assert_gets_nothing(agent: &FakeAgent) {
    sleep(Duration::from_secs(10)).await;
    assert!(agent.commands.is_empty());
}

async fn next_message(agent: &mut FakeAgent) -> String {
    match agent.obey().await {
        Command::Send(message) => message.text,
        other => panic!("{other:?}"),
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_waits_for_its_editor_until_the_lease_runs_out() {
    let (server, mut agent) = Server::working().await;
    server.send(&agent, "a").unwrap();
    server.hub.hold_message(&agent.id, &"a".into(), "").unwrap();
    let held_at = now();
    agent.send(Event::Activity(Activity::Idle));
    assert_gets_nothing(&agent).await;
    assert!(server.session(&agent).queue[0].editing);
    assert_eq!(next_message(&mut agent).await, "a");
    assert!(now() >= held_at + EDIT_LEASE_MS);
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_holds_a_message_back_and_never_lets_it_go_twice() {
    let (server, mut agent) = Server::working().await;
    server.send(&agent, "a").unwrap();
    server.db.set_full(true);
    assert!(server.send(&agent, "b").is_err());
    assert!(server.hub.withdraw_message(&agent.id, &"a".into()).is_err());
    agent.send(Event::Activity(Activity::Idle));
    assert_gets_nothing(&agent).await;
    let trouble = server.session(&agent).trouble.unwrap();
    assert!(trouble.fix.contains("disk"));

    server.db.set_full(false);
    sleep(Duration::from_secs(1)).await;
    assert_eq!(server.session(&agent).trouble, None);
    server.db.set_full(true);
    assert_eq!(next_message(&mut agent).await, "a");

    let server = server.restart();
    server.db.set_full(false);
    let agent = server.agents.take(&agent.id).await;
    agent.become_ready("default");
    assert_gets_nothing(&agent).await;
    assert_eq!(server.session(&agent).queue[0].state, QueueState::Unsure);
}

#[tokio::test(start_paused = true)]
async fn a_refused_message_can_be_sent_again_under_its_id() {
    let (server, agent) = Server::working().await;
    let refused = server.hub.send(SendMessage {
        session_id: agent.id.clone(),
        message_id: "a".into(),
        text: " ".into(),
        ..SendMessage::default()
    });
    assert!(refused.is_err());
    server.send(&agent, "a").unwrap();
    server.send(&agent, "a").unwrap();
    assert_eq!(server.session(&agent).queue.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_reply_goes_back_once_and_only_to_a_running_parent() {
    let (server, parent) = Server::working().await;
    let as_review = |session: &mut Session| session.parent = Some(parent.id.clone());
    let review = server
        .agents
        .start_with(&server.hub, Path::new("/"), as_review)
        .await;
    let reply = ItemBody::Assistant {
        text: "Looks good".into(),
        streaming: false,
    };
    review.send(Event::Item(Entry::new("reply", reply)));
    let send_back = || server.hub.send_back(&review.id, &"reply".into());

    parent.send(Event::Exited(Exit::default()));
    assert!(send_back().unwrap_err().to_string().contains("has ended"));
    server.resume(&parent, "default").await.unwrap();
    assert!(!send_back().unwrap().already);
    assert!(send_back().unwrap().already);
    let queue = server.session(&parent).queue;
    assert_eq!(queue.len(), 1);
    assert_eq!(queue[0].text, "Fake reviewed this and says:\n\nLooks good");

    let message = &queue[0].message_id;
    server.hub.withdraw_message(&parent.id, message).unwrap();
    assert!(!send_back().unwrap().already);
}

#[tokio::test(start_paused = true)]
async fn a_resume_restores_the_mode_before_it_sends_what_was_queued() {
    let (server, agent) = Server::working().await;
    server.send(&agent, "a").unwrap();
    let server = server.restart();
    let agent = server.agents.take(&agent.id).await;
    agent.send(Event::Exited(Exit::default()));
    let interrupted = server.session(&agent);
    assert!(interrupted.interrupted);

    server.agents.fail_next_start("no such program");
    assert!(server.resume(&agent, "ask").await.is_err());
    assert_eq!(server.session(&agent), interrupted);

    let (first, second) = tokio::join!(server.resume(&agent, "ask"), server.resume(&agent, "ask"));
    assert_eq!(first.unwrap().session_id, second.unwrap().session_id);
    assert_eq!(server.agents.launches().len(), 1);
    let session = server.session(&agent);
    assert!(!session.interrupted);
    assert_eq!(session.mode, None, "no agent has said so yet");

    let mut agent = server.agents.take(&agent.id).await;
    agent.become_ready("default");
    assert!(matches!(agent.obey().await, Command::SetMode { mode, .. } if mode == "ask"));
    assert_eq!(next_message(&mut agent).await, "a");
    assert_eq!(server.hub.sessions().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_session_that_a_user_or_its_agent_ended_was_not_interrupted() {
    let (server, mut agent) = Server::working().await;
    let id = agent.id.clone();
    let (ended, _) = tokio::join!(server.hub.end(&id), agent.obey());
    ended.unwrap();
    assert!(!server.session(&agent).interrupted);

    let (server, agent) = Server::working().await;
    agent.send(Event::Exited(Exit {
        code: Some(1),
        ..Exit::default()
    }));
    assert!(!server.session(&agent).interrupted);
}
