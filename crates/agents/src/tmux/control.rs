//! One control-mode client: commands in, replies and notifications out.

use std::{collections::VecDeque, process::Stdio, time::Duration};

use anyhow::{Context, Result, anyhow};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Child,
    sync::{mpsc, oneshot, watch},
};
use tokio_util::sync::CancellationToken;

use super::{Tmux, server::LEAVING};

const GONE: &str = "the agent's terminal has closed";
/// The terminal type that tells Beckon's clients from anyone else's.
const MARK: &str = "beckon";

/// Clones share the client, which detaches when the last is dropped.
#[derive(Clone)]
pub struct ControlClient {
    requests: mpsc::UnboundedSender<Request>,
    /// Changes whenever tmux reports anything, and closes with the client.
    pub changes: watch::Receiver<()>,
    process: Option<u32>,
    /// Cancelled when the client has left tmux.
    left: CancellationToken,
}

struct Request {
    line: String,
    /// How many of its commands have not replied.
    remaining: usize,
    output: Vec<u8>,
    reply: oneshot::Sender<Result<String>>,
}

impl ControlClient {
    /// Beckon's own client, which hears of all output and leaves the window's size alone.
    pub fn attach(tmux: &Tmux, session: &str) -> Result<Self> {
        Self::start(tmux, session, "ignore-size", MARK)
    }

    /// A client that types for a person, and hears no output.
    pub fn attach_for_person(tmux: &Tmux, session: &str) -> Result<Self> {
        Self::start(tmux, session, "no-output", "person")
    }

    fn start(tmux: &Tmux, session: &str, flags: &str, terminal_type: &str) -> Result<Self> {
        let child = tmux
            .command()
            .args(["-C", "attach-session", "-f", flags, "-t"])
            .arg(format!("={session}"))
            .env("TERM", terminal_type)
            .stderr(Stdio::null())
            .spawn()
            .context("cannot run tmux")?;
        let (requests, queue) = mpsc::unbounded_channel();
        let (announce, changes) = watch::channel(());
        let process = child.id();
        let left = CancellationToken::new();
        let conversation = converse(tmux.clone(), child, queue, announce);
        let on_leaving = left.clone().drop_guard();
        tokio::spawn(async move {
            conversation.await;
            drop(on_leaving);
        });
        Ok(Self {
            requests,
            changes,
            process,
            left,
        })
    }

    /// Drops the last clone, and waits until the client has left.
    pub async fn close(self) {
        drop(self.requests);
        self.left.cancelled().await;
    }

    /// Ends the session's clients that a killed server left. tmux keeps one for ever if it had output for it.
    pub async fn end_leftovers(&self, session: &str) -> Result<()> {
        let list = format!("list-clients -t ={session} -F '#{{client_termname}} #{{client_pid}}'");
        let clients = self.run(&[&list]).await?;
        let ours = clients
            .lines()
            .filter_map(|line| line.strip_prefix(MARK)?.trim().parse::<u32>().ok());
        for leftover in ours
            .filter(|id| Some(*id) != self.process)
            .filter_map(|id| Pid::from_raw(id.cast_signed()))
        {
            let _ = kill_process(leftover, Signal::KILL);
            tokio::time::sleep(LEAVING).await;
        }
        Ok(())
    }

    /// Queues commands as one list, between which tmux lets nothing else in. They run even if the reply is dropped.
    pub fn run(&self, commands: &[&str]) -> impl Future<Output = Result<String>> + use<> {
        let (reply, replied) = oneshot::channel();
        let line = commands.join(" ; ") + "\n";
        let _ = self.requests.send(Request {
            line,
            remaining: commands.len(),
            output: Vec::new(),
            reply,
        });
        async { replied.await.context(GONE)? }
    }
}

async fn converse(
    tmux: Tmux,
    mut child: Child,
    mut queue: mpsc::UnboundedReceiver<Request>,
    announce: watch::Sender<()>,
) {
    let mut input = child.stdin.take().expect("stdin is piped");
    let mut lines = BufReader::new(child.stdout.take().expect("stdout is piped")).split(b'\n');
    let mut replies = Replies::default();
    loop {
        tokio::select! {
            // A command sent sooner could run before the client has its session.
            request = queue.recv(), if replies.attached => {
                let Some(request) = request else { break };
                if input.write_all(request.line.as_bytes()).await.is_err() {
                    break;
                }
                replies.waiting.push_back(request);
            }
            line = lines.next_segment() => {
                let Ok(Some(line)) = line else { break };
                if replies.read(&line) == Line::Notification {
                    announce.send_replace(());
                }
            }
        }
    }
    drop((replies, queue, announce));
    let _alone = tmux.alone().await;
    drop((input, lines));
    let _ = tokio::time::timeout(Duration::from_secs(1), child.wait()).await;
}

#[derive(Debug, PartialEq, Eq)]
enum Line {
    Reply,
    Notification,
}

#[derive(Default)]
struct Replies {
    attached: bool,
    waiting: VecDeque<Request>,
    /// The time, number and flag of the open block. Only a line that repeats them ends it, so a pane's text cannot.
    block: Option<Vec<u8>>,
}

impl Replies {
    fn read(&mut self, line: &[u8]) -> Line {
        let Some(stamp) = &self.block else {
            self.block = line.strip_prefix(b"%begin ").map(<[u8]>::to_vec);
            self.attached |= line.starts_with(b"%session-changed");
            return if self.block.is_some() {
                Line::Reply
            } else {
                Line::Notification
            };
        };
        let ends = |word: &[u8]| line.strip_prefix(word) == Some(stamp);
        let done = ends(b"%end ");
        let failed = ends(b"%error ");
        // The flag is 0 on the blocks of commands that this client did not send.
        let request = self.waiting.front_mut().filter(|_| stamp.ends_with(b" 1"));
        if done || failed {
            self.block = None;
        }
        let Some(request) = request else {
            return Line::Reply;
        };
        if done || failed {
            // tmux drops the rest of a list after an error.
            request.remaining = if failed { 0 } else { request.remaining - 1 };
        } else {
            request.output.extend_from_slice(line);
            request.output.push(b'\n');
        }
        if let Some(request) = self.waiting.pop_front_if(|request| request.remaining == 0) {
            let output = String::from_utf8_lossy(&request.output).into_owned();
            let _ = request.reply.send(if failed {
                Err(anyhow!("tmux: {}", output.trim()))
            } else {
                Ok(output)
            });
        }
        Line::Reply
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply_to(commands: usize, lines: &str) -> Result<String> {
        let (reply, mut replied) = oneshot::channel();
        let request = Request {
            line: String::new(),
            remaining: commands,
            output: Vec::new(),
            reply,
        };
        let mut replies = Replies {
            waiting: [request].into(),
            ..Replies::default()
        };
        for line in lines.lines() {
            replies.read(line.as_bytes());
        }
        replied.try_recv().expect("the reply is complete")
    }

    #[test]
    fn a_screen_that_imitates_the_protocol_stays_text() {
        let lines = "%begin 5 1 0\n%end 5 1 0\n%begin 5 7 1\n%end 5 6 1\n%output %1 x\n%end 5 7 1";
        assert_eq!(reply_to(1, lines).unwrap(), "%end 5 6 1\n%output %1 x\n");
    }

    #[test]
    fn an_error_ends_its_whole_list() {
        let error = reply_to(
            3,
            "%begin 5 7 1\n%end 5 7 1\n%begin 5 8 1\nno pane\n%error 5 8 1",
        )
        .unwrap_err();
        assert_eq!(error.to_string(), "tmux: no pane");
    }
}
