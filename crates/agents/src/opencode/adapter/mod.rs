//! One session's link to its OpenCode server.
//!
//! An event says what has changed, and the adapter then reads that from the server: see [`follow`]. So a new link only
//! has to read everything once. [`act`] has the calls that change something.

mod act;
mod follow;

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use anyhow::Result;
use async_trait::async_trait;
use beckon_web::ws_types::{Answer, ItemId, PromptContent, Trouble};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    api::Api,
    catalog::{Catalog, Manner},
    launch::{self, Address},
    messages::{ModelRef, Notice},
    requests::{Requests, Verdict},
};
use crate::{
    Adapter, Event, Launch, Link, Message, Prepared, Reading, RequestKey, RewindPoint, SendResult,
    support::Reporter, tmux::Screen,
};

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Something that the adapter has yet to act on.
enum Pending {
    Notice(Box<Notice>),
    Verdict(RequestKey, Verdict),
    /// Something to tell the server, after what it is being told now.
    Report(Box<Event>),
    StreamEnded,
}

enum Connection {
    Up {
        _stream: AbortOnDropHandle<()>,
    },
    Down {
        retry_at: Instant,
        why: Option<String>,
    },
}

/// What outlasts a restart of Beckon's server.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Memo {
    /// The conversation that was last spoken in.
    conversation: String,
    /// The server has heard all of its rows from before this message.
    heard_until: String,
}

/// The [`Adapter`] of one session. The parent module tells how an approval goes.
pub struct OpenCodeAdapter {
    api: Api,
    launch: Launch,
    report: Reporter,
    connection: Connection,
    sender: mpsc::UnboundedSender<Pending>,
    receiver: mpsc::UnboundedReceiver<Pending>,
    backlog: VecDeque<Pending>,
    memo: Memo,
    /// The conversation's folder.
    folder: String,
    catalog: Catalog,
    model: Option<ModelRef>,
    requests: Requests,
    /// The requests whose answers an earlier link may have sent.
    in_doubt: Vec<RequestKey>,
    /// The row that started each sub-agent's conversation.
    parents: HashMap<String, ItemId>,
    is_synced: bool,
    /// Why the model is being tried again, while it is.
    retrying: Option<String>,
}

impl OpenCodeAdapter {
    pub fn new(link: Link) -> Result<Self> {
        let address = Address::read(&link.launch.dir)?;
        let memo = link.recovery.memo.and_then(|it| Memo::deserialize(it).ok());
        let memo = memo.unwrap_or(Memo {
            conversation: address.conversation,
            heard_until: String::new(),
        });
        let in_doubt = link.recovery.in_doubt.into_iter().map(|(key, _)| key);
        let (sender, receiver) = mpsc::unbounded_channel();
        Ok(Self {
            api: Api::new(&address.url, &address.password)?,
            folder: link.launch.cwd.display().to_string(),
            launch: link.launch,
            report: Reporter::new(link.events),
            connection: Connection::Down {
                retry_at: Instant::now(),
                why: None,
            },
            sender,
            receiver,
            backlog: VecDeque::new(),
            memo,
            catalog: Catalog::default(),
            model: None,
            requests: Requests::default(),
            in_doubt: in_doubt.collect(),
            parents: HashMap::new(),
            is_synced: false,
            retrying: None,
        })
    }

    fn manner(&self) -> Manner {
        Manner {
            asks: launch::asks(&self.launch),
            allows_all: self.launch.args.iter().any(|it| it == "--auto"),
        }
    }

    /// A path below the conversation's own.
    fn path(&self, rest: &str) -> String {
        format!("session/{}/{rest}", self.memo.conversation)
    }

    /// Listens first and reads after, so that nothing falls between the two.
    async fn connect(&mut self) -> Result<()> {
        let events = self.api.events().await?;
        let sender = self.sender.clone();
        let listener = tokio::spawn(async move {
            let mut events = std::pin::pin!(events);
            while let Some(notice) = events.next().await {
                // The adapter outlives this task.
                let _ = sender.send(Pending::Notice(Box::new(notice)));
            }
            let _ = sender.send(Pending::StreamEnded);
        });
        self.connection = Connection::Up {
            _stream: AbortOnDropHandle::new(listener),
        };
        self.read_everything().await?;
        self.is_synced = true;
        Ok(())
    }

    fn disconnect(&mut self, why: String) {
        tracing::debug!("the link to OpenCode is down: {why}");
        self.connection = Connection::Down {
            retry_at: Instant::now() + RETRY_AFTER,
            why: Some(why),
        };
    }

    fn next_pending(&mut self) -> Option<Pending> {
        let earlier = self.backlog.pop_front();
        earlier.or_else(|| self.receiver.try_recv().ok())
    }

    async fn take_in(&mut self, pending: Pending) -> Result<()> {
        match pending {
            Pending::Notice(notice) => self.read_notice(*notice).await?,
            Pending::Verdict(key, verdict) => {
                let delivery = self.requests.judge(&key, verdict);
                self.report.send(Event::Delivery { key, delivery });
            }
            Pending::Report(event) => self.report.send(*event),
            Pending::StreamEnded => anyhow::bail!("it closed the connection"),
        }
        Ok(())
    }

    async fn keep_up(&mut self) -> Result<()> {
        if let Connection::Down { retry_at, .. } = self.connection
            && retry_at <= Instant::now()
        {
            self.connect().await?;
        }
        while let Some(pending) = self.next_pending() {
            self.take_in(pending).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Adapter for OpenCodeAdapter {
    fn is_synced(&self) -> bool {
        self.is_synced
    }

    /// Nothing is ever read from the pane.
    fn is_only_streaming(&self) -> bool {
        true
    }

    fn trouble(&self) -> Option<Trouble> {
        if let Connection::Down { why: Some(why), .. } = &self.connection {
            return Some(Trouble::new(
                format!("Beckon cannot reach OpenCode's server: {why}."),
                "It keeps trying. If this lasts, end the session and resume it.",
            ));
        }
        let cause = format!(
            "The model failed, and OpenCode is retrying: {}",
            self.retrying.as_ref()?
        );
        Some(Trouble::new(cause, "Wait for it, or stop the turn."))
    }

    async fn wait(&mut self) {
        if !self.backlog.is_empty() {
            return;
        }
        match self.connection {
            Connection::Down { retry_at, .. } => sleep_until(retry_at).await,
            Connection::Up { .. } => self.backlog.extend(self.receiver.recv().await),
        }
    }

    async fn observe(&mut self, _screen: &Screen) -> Result<Reading> {
        if let Err(error) = self.keep_up().await {
            self.disconnect(format!("{error:#}"));
        }
        Ok(Reading::Known)
    }

    async fn prepare<'a>(
        &'a mut self,
        key: &'a RequestKey,
        content: &'a PromptContent,
        answer: &'a Answer,
    ) -> Result<Prepared<'a>> {
        self.prepare_reply(key, content, answer)
    }

    async fn send(&mut self, message: &Message) -> Result<SendResult> {
        self.send_message(message).await
    }

    async fn interrupt(&mut self) -> Result<()> {
        self.stop_turn().await
    }

    async fn set_mode(&mut self, mode: &str) -> Result<()> {
        self.choose_agent(mode).await
    }

    async fn set_model(&mut self, model: Option<&str>, effort: Option<&str>) -> Result<()> {
        self.choose_model(model, effort).await
    }

    async fn rewind(&mut self, to: &RewindPoint) -> Result<()> {
        self.go_back(&to.item).await
    }
}
