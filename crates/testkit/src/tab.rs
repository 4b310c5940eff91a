//! A client with no browser: a socket, and the reducer that the web app runs.

use beckon_client::{Client, Socket, new_id};
use beckon_web::{
    state::{Change, Link, Update, View},
    ws_types::{Answer, InteractivePrompt, PromptResponse, PromptResult, ServerMessage, SessionId},
};

use crate::WAIT_TIMEOUT;

pub struct Tab {
    pub view: View,
    pub socket: Socket,
    /// Every frame so far.
    pub frames: Vec<ServerMessage>,
    results: Vec<PromptResult>,
}

impl Tab {
    pub async fn open(client: &Client) -> Self {
        let mut tab = Self {
            view: View::default(),
            socket: client.connect().await.unwrap(),
            frames: Vec::new(),
            results: Vec::new(),
        };
        tab.until("HELLO comes", |tab| tab.view.sessions_loaded())
            .await;
        tab
    }

    /// Replaces the socket. What is in the outbox is sent again.
    pub async fn reconnect(&mut self, client: &Client) {
        let _ = self.view.disconnected();
        self.socket = client.connect().await.unwrap();
        self.until("HELLO comes", |tab| tab.view.link() == Link::Online)
            .await;
    }

    pub async fn apply(&mut self, update: Update) {
        for frame in update.send {
            let _ = self.socket.send(&frame).await;
        }
        self.results
            .extend(update.changes.into_iter().filter_map(|it| {
                if let Change::Answered(result) = it {
                    Some(result)
                } else {
                    None
                }
            }));
    }

    /// Takes one frame, unless the socket has closed.
    pub async fn receive(&mut self) -> Option<&ServerMessage> {
        let frame = self.socket.recv().await.ok()??;
        let update = self.view.receive(frame.clone(), 0);
        self.apply(update).await;
        self.frames.push(frame);
        self.frames.last()
    }

    pub async fn until(&mut self, what: &str, done: impl Fn(&Self) -> bool) {
        let follow = async {
            while !done(self) {
                assert!(
                    self.receive().await.is_some(),
                    "the socket closed before {what}"
                );
            }
        };
        tokio::time::timeout(WAIT_TIMEOUT, follow)
            .await
            .unwrap_or_else(|_| panic!("gave up waiting until {what}"));
    }

    pub async fn subscribe(&mut self, session: &SessionId) {
        let update = self.view.subscribe(session);
        self.apply(update).await;
        self.until("the chat loads", |tab| {
            tab.view
                .transcript(session)
                .is_some_and(|it| it.is_loaded())
        })
        .await;
    }

    /// Answers, without waiting for the result.
    pub async fn respond(&mut self, prompt: &InteractivePrompt, answer: Answer) -> PromptResponse {
        let response = PromptResponse {
            request_id: prompt.request_id.clone(),
            response_id: new_id(),
            answer,
            ..PromptResponse::default()
        };
        let update = self.view.respond(response.clone());
        self.apply(update).await;
        response
    }

    pub async fn result(&mut self) -> PromptResult {
        self.until("a result comes", |tab| !tab.results.is_empty())
            .await;
        self.results.remove(0)
    }

    /// The next error frame's message.
    pub async fn error(&mut self) -> String {
        self.frames.clear();
        self.until("an error comes", |tab| {
            matches!(tab.frames.last(), Some(ServerMessage::Error { .. }))
        })
        .await;
        let Some(ServerMessage::Error { message }) = self.frames.pop() else {
            unreachable!()
        };
        message
    }
}
