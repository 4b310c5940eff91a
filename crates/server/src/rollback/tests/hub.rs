//! The calls, on the real hub with a fake agent.

use std::sync::Arc;

use beckon_agents::{Activity, Command, Entry, Event, notice};
use beckon_web::ws_types::{
    ItemBody, NoticeKind, SendMessage,
    rollback::{ApplyRollback, ListRollbacks, PreviewRollback, PreviewUndo, UndoRollback},
};

use super::*;
use crate::{
    hub::{
        Hub, HubSettings,
        fake::{FakeAgent, FakeAgents},
    },
    rollback::Rollback,
    store::Db,
};

/// A hub with one fake agent, which works in the project.
pub struct Server {
    pub project: Project,
    pub rollback: Rollback,
    pub agent: FakeAgent,
}

fn open(project: &Project, db: Db) -> (Rollback, FakeAgents) {
    let home = project.root.with_file_name("data");
    let settings = HubSettings {
        home: home.clone(),
        countdown: Duration::from_secs(60),
        deny_at_deadline: false,
        build: String::new(),
    };
    let agents = FakeAgents::default();
    let hub = Hub::open_with(settings, db.clone(), Arc::new(agents.clone())).unwrap();
    (Rollback::start(&home, &hub, &db), agents)
}

impl Server {
    async fn start() -> Self {
        let project = Project::new();
        let (rollback, agents) = open(&project, Db::in_memory());
        Self {
            agent: agents.start(&rollback.hub, &project.root).await,
            rollback,
            project,
        }
    }

    /// Takes charge of a session that an earlier server left running.
    pub async fn recover(project: Project, db: Db, session: &str) -> Self {
        let (rollback, agents) = open(&project, db);
        let agent = agents.take(&session.into()).await;
        agent.become_ready("default");
        Self {
            project,
            rollback,
            agent,
        }
    }

    fn send(&self, message: &str) {
        let message = SendMessage {
            session_id: self.agent.id.clone(),
            message_id: message.into(),
            text: message.into(),
            ..SendMessage::default()
        };
        self.rollback.hub.send(message).unwrap();
    }

    /// The agent takes its next message, and runs this script.
    async fn work(&mut self, script: &str) {
        self.agent.obey().await;
        self.project.sh(script);
        later_moment();
        self.agent.send(Event::Activity(Activity::Idle));
    }

    pub async fn turn(&mut self, message: &str, script: &str) {
        self.send(message);
        self.work(script).await;
    }

    pub async fn preview(&self, message: &str) -> anyhow::Result<RollbackPlan> {
        let call = PreviewRollback {
            session_id: self.agent.id.clone(),
            item_id: message.into(),
        };
        self.rollback.clone().preview(call).await
    }

    /// Goes back, with this reply from the agent.
    pub async fn apply(
        &mut self,
        message: &str,
        result: Result<(), &str>,
    ) -> anyhow::Result<RollbackPlan> {
        let call = ApplyRollback {
            session_id: self.agent.id.clone(),
            item_id: message.into(),
            ..ApplyRollback::default()
        };
        let applied = tokio::spawn(self.rollback.clone().apply(call));
        let Some(Command::Rewind { ticket, .. }) = self.agent.commands.recv().await else {
            panic!("the agent was not asked to go back");
        };
        let result = result.map_err(String::from);
        self.agent.send(Event::Done { ticket, result });
        applied.await.unwrap()
    }

    pub async fn undo(&self, rollback_id: Option<RollbackId>) -> anyhow::Result<RollbackPlan> {
        let call = UndoRollback {
            session_id: self.agent.id.clone(),
            rollback_id,
            ..UndoRollback::default()
        };
        self.rollback.clone().undo(call).await
    }

    /// The text of each row, oldest first.
    fn chat(&self) -> Vec<String> {
        let rows = self.rollback.db.items(&self.agent.id).before(i64::MAX, 100);
        let text = |body| match body {
            ItemBody::User { text, .. } | ItemBody::Notice { text, .. } => Some(text),
            _ => None,
        };
        let rows = rows.unwrap().into_iter().rev();
        let texts = rows.filter_map(|row| text(row.body));
        texts.filter(|text| !text.is_empty()).collect()
    }
}

#[tokio::test]
async fn an_undo_takes_the_rollbacks_id_or_else_is_of_the_last() {
    let mut server = Server::start().await;
    let error = server.undo(None).await.unwrap_err();
    assert_eq!(error.to_string(), "this session has no rollback to undo");
    server.turn("first", "touch a").await;
    server.turn("second", "touch b").await;
    let first = server.apply("second", Ok(())).await.unwrap().rollback_id;
    server.apply("first", Ok(())).await.unwrap();
    let has = |server: &Server| ["a", "b"].map(|path| server.project.has(path));

    let call = PreviewUndo {
        session_id: server.agent.id.clone(),
        rollback_id: first.clone(),
        finish: false,
    };
    let preview = server.rollback.clone().preview_undo(call).await.unwrap();
    assert_eq!(actions(&preview.files), ["Bring back b"]);
    assert_eq!(has(&server), [false, false]);
    server.undo(None).await.unwrap();
    assert_eq!(has(&server), [true, false]);
    server.undo(first.clone()).await.unwrap();
    assert_eq!(has(&server), [true, true]);
    assert_eq!(server.undo(first).await.unwrap(), RollbackPlan::default());
    server.undo(None).await.unwrap();
    assert_eq!(has(&server), [true, false]);
    let error = server.undo(Some("../other".into())).await.unwrap_err();
    assert_eq!(error.to_string(), "unknown rollback \"../other\"");
}

#[tokio::test]
async fn a_failed_go_back_changes_nothing_and_spoils_no_undo() {
    let mut server = Server::start().await;
    server.turn("first", "touch a").await;
    server.turn("second", "touch b").await;
    server.apply("second", Ok(())).await.unwrap();
    let error = server
        .apply("first", Err("no such turn"))
        .await
        .unwrap_err();
    assert!(error.to_string().contains("no file was changed"));
    server.undo(None).await.unwrap();
    assert!(server.project.has("a") && server.project.has("b"));
}

#[tokio::test]
async fn queued_turns_and_an_edit_as_the_agent_stops_have_their_owners() {
    let mut server = Server::start().await;
    server.send("first");
    server.send("second");
    server.work("touch a").await;
    server.work("touch b").await;
    server.project.write("hand", "");
    let first = server.preview("first").await.unwrap();
    assert_eq!(actions(&first.files), ["Delete a", "Delete b"]);
    assert_eq!(whose(&first.left), ["hand: Changed between turns"]);
    let second = server.preview("second").await.unwrap();
    assert_eq!(actions(&second.files), ["Delete b"]);
}

#[tokio::test]
async fn a_message_that_is_heard_of_late_is_judged_by_its_own_time() {
    let mut server = Server::start().await;
    server.turn("first", "echo old > a").await;
    server.preview("first").await.unwrap();
    let body = ItemBody::User {
        text: "typed".into(),
        images: 0,
    };
    let typed = Entry {
        at: Some(later_moment()),
        ..Entry::new("typed", body)
    };
    server.project.write("a", "new");
    later_moment();
    server.agent.send(Event::Item(typed));
    let preview = server.preview("typed").await.unwrap();
    assert_eq!(whose(&preview.left), ["a: Uncertain whose change it is"]);
}

#[tokio::test]
async fn the_conversation_goes_back_even_if_the_store_cannot_be_written() {
    let mut server = Server::start().await;
    server.project.write("../data/snapshots", "not a folder");
    server.turn("first", "touch a").await;
    let note = server.preview("first").await.unwrap().note.unwrap();
    assert!(note.starts_with("Files stay as they are"), "{note}");
    let error = server.apply("first", Ok(())).await.unwrap_err().to_string();
    assert!(error.starts_with("The conversation went back, but no file did"));
    assert_eq!(server.chat(), [error]);
    assert!(server.project.has("a"));
}

#[tokio::test]
async fn a_rollback_that_partly_fails_says_which_files_did() {
    let mut server = Server::start().await;
    server.project.write("folder/a", "");
    server.turn("first", "rm folder/a; touch b").await;
    server.preview("first").await.unwrap();
    server.project.sh("rmdir folder; touch folder");
    let error = server.apply("first", Ok(())).await.unwrap_err().to_string();
    assert!(
        error.contains("these files did not change: folder/a ("),
        "{error}"
    );
    assert!(error.starts_with(&server.chat()[0]));
    assert!(!server.project.has("b"));
    let session_id = server.agent.id.clone();
    let list = server.rollback.clone().list(ListRollbacks { session_id });
    assert!(list.await.unwrap()[0].unfinished);
}

#[tokio::test]
async fn a_message_from_before_a_new_conversation_is_refused() {
    let mut server = Server::start().await;
    server.turn("first", "true").await;
    server
        .agent
        .send(Event::Item(notice("new", NoticeKind::Cleared, "")));
    let error = server.preview("first").await.unwrap_err();
    assert!(error.to_string().contains("begun a new conversation"));
}
