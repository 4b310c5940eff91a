//! A headless run with no worker, whose reply streams as its owner says.

use beckon_agents::{Activity, Event};
use beckon_client::Socket;
use beckon_server::broker::{self, FromRunner, Start, ToRunner};
use beckon_web::ws_types::SessionId;

use crate::World;

/// Stands in for `beckon run`.
pub struct Runner {
    pub session: SessionId,
    socket: Socket<ToRunner, FromRunner>,
}

impl Runner {
    /// Starts a run in the world's project.
    pub async fn start(world: &World, task: &str) -> Self {
        let mut socket = Socket::open(&world.client, broker::PATH).await.unwrap();
        let start = Start {
            cwd: world.path(".").display().to_string(),
            task: task.into(),
            ..Start::default()
        };
        socket.send(&FromRunner::Start(start)).await.unwrap();
        match socket.recv().await.unwrap() {
            Some(ToRunner::Granted { session, .. }) => Self { session, socket },
            other => panic!("the run was not granted: {other:?}"),
        }
    }

    /// Adds text to its reply.
    pub async fn say(&mut self, text: &str) {
        let append = Event::Append {
            id: "reply".into(),
            text: text.into(),
        };
        self.send(append).await;
    }

    /// Ends its reply.
    pub async fn finish(&mut self) {
        self.send(Event::Activity(Activity::Idle)).await;
    }

    async fn send(&mut self, event: Event) {
        let message = FromRunner::Event(Box::new(event));
        self.socket.send(&message).await.unwrap();
    }
}
