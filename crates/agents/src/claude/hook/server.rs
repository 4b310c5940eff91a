//! The server's end of the hook socket. A hook can say only which request it waits on.
//!
//! A hook is a process of its own, and takes a reply even while the agent is stalled. What shows that the agent has
//! the reply is that it has collected the exited hook.

use std::{collections::HashMap, fs, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rustix::process::{Pid, test_kill_process};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    sync::{Notify, oneshot},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{CONFIRMATION, SOCKET, TOKEN, WILL_CONFIRM};

/// All that a hook ever says fits in this.
const MAX_BYTES: u64 = 256;
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);

/// Nothing announces that another's child was collected, so it is polled, less and less often.
const FIRST_POLL: Duration = Duration::from_millis(1);
const SLOWEST_POLL: Duration = Duration::from_millis(250);

/// How far a reply has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyProgress {
    OnItsWay,
    /// The hook printed it and exited, and the agent has seen it exit.
    Collected,
    /// The hook ended without printing it.
    Lost,
}

#[derive(Default)]
struct Hooks {
    waiting: Mutex<HashMap<String, oneshot::Sender<String>>>,
    replies: Mutex<HashMap<String, ReplyProgress>>,
    changed: Notify,
}

/// Listens for one session's waiting hooks, until it is dropped.
pub struct HookServer {
    hooks: Arc<Hooks>,
    _listener: AbortOnDropHandle<()>,
}

impl HookServer {
    /// Listens in the session's folder.
    pub fn open(dir: &Path) -> Result<Self> {
        let path = dir.join(SOCKET);
        let token = fs::read_to_string(dir.join(TOKEN))?;
        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(&path)
            .with_context(|| format!("cannot listen on {}", path.display()))?;
        let hooks = Arc::new(Hooks::default());
        let shared = hooks.clone();
        let accept = async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(serve(stream, token.clone(), shared.clone()));
            }
        };
        Ok(Self {
            hooks,
            _listener: AbortOnDropHandle::new(tokio::spawn(accept)),
        })
    }

    /// Returns when a hook has come or gone, or a reply has got further.
    pub async fn changed(&self) {
        self.hooks.changed.notified().await;
    }

    /// Whether this hook is connected, and has had no reply.
    pub fn is_waiting(&self, hook_id: &str) -> bool {
        self.hooks.waiting.lock().contains_key(hook_id)
    }

    /// Lets a hook end with no decision, and forgets it.
    pub fn release(&self, hook_id: &str) {
        self.hooks.replies.lock().remove(hook_id);
        self.hand_over(hook_id, "{}");
    }

    /// Sends a decision. [`HookServer::progress`] tells what becomes of it.
    pub fn reply(&self, hook_id: &str, reply: &Value) {
        let progress = ReplyProgress::OnItsWay;
        self.hooks.replies.lock().insert(hook_id.into(), progress);
        if !self.hand_over(hook_id, &reply.to_string()) {
            self.hooks.note(hook_id, ReplyProgress::Lost);
        }
    }

    /// `None` if this server has sent the hook no decision.
    pub fn progress(&self, hook_id: &str) -> Option<ReplyProgress> {
        self.hooks.replies.lock().get(hook_id).copied()
    }

    fn hand_over(&self, hook_id: &str, reply: &str) -> bool {
        let hook = self.hooks.waiting.lock().remove(hook_id);
        hook.is_some_and(|hook| hook.send(format!("{reply}\n")).is_ok())
    }
}

impl Hooks {
    fn note(&self, hook_id: &str, progress: ReplyProgress) {
        if let Some(known) = self.replies.lock().get_mut(hook_id) {
            *known = progress;
        }
        self.changed.notify_one();
    }
}

async fn serve(stream: UnixStream, token: String, hooks: Arc<Hooks>) {
    let pid = stream.peer_cred().ok().and_then(|peer| peer.pid());
    let (input, mut output) = stream.into_split();
    let mut input = BufReader::new(input.take(MAX_BYTES));
    let mut greeting = String::new();
    let _ = timeout(GREETING_TIMEOUT, input.read_line(&mut greeting)).await;
    let words: Vec<_> = greeting.split_whitespace().collect();
    let id = match words[..] {
        [given, id, ..] if given == token && greeting.ends_with('\n') => id,
        _ => return,
    };
    let (sender, reply) = oneshot::channel();
    hooks.waiting.lock().insert(id.to_owned(), sender);
    hooks.changed.notify_one();

    let reply = tokio::select! {
        biased;
        _ = input.read_u8() => None,
        reply = reply => reply.ok(),
    };
    let Some(reply) = reply else {
        hooks.waiting.lock().remove(id);
        return hooks.note(id, ReplyProgress::Lost);
    };
    if output.write_all(reply.as_bytes()).await.is_err() {
        return hooks.note(id, ReplyProgress::Lost);
    }
    let mut said = String::new();
    let closed = input.read_to_string(&mut said).await;
    let printed = if words.contains(&WILL_CONFIRM) {
        said == CONFIRMATION
    } else {
        closed.is_ok()
    };
    if !printed {
        return hooks.note(id, ReplyProgress::Lost);
    }
    if let Some(pid) = pid.and_then(Pid::from_raw) {
        until_collected(pid).await;
    }
    hooks.note(id, ReplyProgress::Collected);
}

/// A process that has exited keeps its id until its parent collects it.
async fn until_collected(pid: Pid) {
    let mut pause = FIRST_POLL;
    while test_kill_process(pid).is_ok() {
        sleep(pause).await;
        pause = SLOWEST_POLL.min(pause * 2);
    }
}
