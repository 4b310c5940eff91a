//! The worker's process, and its two pipes.

use std::{io, process::ExitStatus, time::Duration};

use anyhow::{Context, Result};
use beckon_agents::MAX_LINE_BYTES;
use futures_util::StreamExt;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::AsyncWriteExt,
    process::{Child, ChildStdout, Command},
    sync::mpsc,
    time::timeout,
};
use tokio_util::codec::{FramedRead, LinesCodec};

/// How long a worker gets to exit once its input has closed, and again once it has been told to.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

/// Dropping it tells the worker to end.
pub struct Process {
    child: Child,
    lines: FramedRead<ChildStdout, LinesCodec>,
    input: Option<mpsc::UnboundedSender<String>>,
}

impl Process {
    pub fn spawn(command: std::process::Command) -> io::Result<Self> {
        let mut child = Command::from(command).spawn()?;
        let mut stdin = child.stdin.take().expect("stdin is piped");
        let stdout = child.stdout.take().expect("stdout is piped");
        let (input, mut texts) = mpsc::unbounded_channel::<String>();
        tokio::spawn(async move {
            while let Some(text) = texts.recv().await {
                stdin.write_all(text.as_bytes()).await?;
            }
            io::Result::Ok(())
        });
        Ok(Self {
            child,
            lines: FramedRead::new(stdout, LinesCodec::new_with_max_length(MAX_LINE_BYTES)),
            input: Some(input),
        })
    }

    /// `None` once the worker has closed its output. Cancelling it loses nothing.
    pub async fn next_line(&mut self) -> Result<Option<String>> {
        let line = self.lines.next().await.transpose();
        line.context("cannot read the worker's output")
    }

    pub fn write(&self, text: String) {
        if let Some(input) = self.input.as_ref().filter(|_| !text.is_empty()) {
            // A worker that has stopped reading is noticed when its output ends.
            let _ = input.send(text);
        }
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.close_input();
        self.child.wait().await
    }

    /// Ends a worker whose task is over, as gently as will do.
    pub async fn stop(&mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            if timeout(EXIT_TIMEOUT, self.wait()).await.is_ok() {
                return;
            }
            self.signal(signal);
        }
    }

    fn signal(&self, signal: Signal) {
        let id = self.child.id();
        if let Some(worker) = id.and_then(|id| Pid::from_raw(id.cast_signed())) {
            // It may have exited just now.
            let _ = kill_process(worker, signal);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Not SIGKILL: the worker has commands of its own to end.
        self.signal(Signal::TERM);
    }
}
