//! The server's end of the hook socket. A hook can say only which request it waits on.

use std::{collections::HashMap, fs, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    sync::{Notify, oneshot},
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

use super::hook;

const MAX_GREETING_BYTES: u64 = 128;
const PATIENCE: Duration = Duration::from_secs(5);

/// A reply, and where to say that the hook has taken it and exited.
type Reply = (String, oneshot::Sender<()>);

#[derive(Default)]
struct Lines {
    waiting: Mutex<HashMap<String, oneshot::Sender<Reply>>>,
    changed: Notify,
}

pub struct Switchboard {
    lines: Arc<Lines>,
    _listener: AbortOnDropHandle<()>,
}

impl Switchboard {
    pub fn open(dir: &Path) -> Result<Self> {
        let (path, token) = (
            dir.join(hook::SOCKET),
            fs::read_to_string(dir.join(hook::TOKEN))?,
        );
        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(&path)
            .with_context(|| format!("cannot listen on {}", path.display()))?;
        let lines = Arc::new(Lines::default());
        let shared = lines.clone();
        let accept = async move {
            let mut calls = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                while calls.try_join_next().is_some() {}
                calls.spawn(serve(stream, token.clone(), shared.clone()));
            }
        };
        Ok(Self {
            lines,
            _listener: AbortOnDropHandle::new(tokio::spawn(accept)),
        })
    }

    /// Returns when a hook has come or gone.
    pub async fn changed(&self) {
        self.lines.changed.notified().await;
    }

    pub fn is_waiting(&self, hook_id: &str) -> bool {
        self.lines.waiting.lock().contains_key(hook_id)
    }

    /// Lets a hook end with no decision.
    pub fn release(&self, hook_id: &str) {
        drop(self.reply(hook_id, &serde_json::json!({})));
    }

    /// Sends the reply at once. The future says whether the hook took it.
    pub fn reply(&self, hook_id: &str, reply: &Value) -> impl Future<Output = bool> + use<> {
        let (taken, receipt) = oneshot::channel();
        if let Some(line) = self.lines.waiting.lock().remove(hook_id) {
            let _ = line.send((format!("{reply}\n"), taken));
        }
        async { matches!(tokio::time::timeout(PATIENCE, receipt).await, Ok(Ok(()))) }
    }
}

async fn serve(stream: UnixStream, token: String, lines: Arc<Lines>) -> Option<()> {
    let (input, mut output) = stream.into_split();
    let (mut input, mut greeting) = (
        BufReader::new(input.take(MAX_GREETING_BYTES)),
        String::new(),
    );
    tokio::time::timeout(PATIENCE, input.read_line(&mut greeting))
        .await
        .ok()?
        .ok()?;
    let id = greeting.strip_prefix(&token)?.trim().to_owned();
    let (line, reply) = oneshot::channel();
    lines.waiting.lock().insert(id.clone(), line);
    lines.changed.notify_one();
    tokio::select! {
        biased;
        _ = input.read_u8() => {
            lines.waiting.lock().remove(&id);
            lines.changed.notify_one();
        }
        Ok((reply, taken)) = reply => {
            output.write_all(reply.as_bytes()).await.ok()?;
            // A hook killed before it read the reply resets the connection, and does not just close it.
            input.read_to_end(&mut Vec::new()).await.ok()?;
            let _ = taken.send(());
        }
    }
    Some(())
}
