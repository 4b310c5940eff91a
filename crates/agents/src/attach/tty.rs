//! The terminal on this process's stdin, and other descriptors that are waited on.

use std::{
    io::{self, IsTerminal, Write},
    os::fd::{AsFd, OwnedFd},
};

use anyhow::Result;
use rustix::{
    process::{Signal, getpgrp, kill_current_process_group},
    termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcgetwinsize, tcsetattr},
};
use tokio::{
    io::{Interest, unix::AsyncFd},
    signal::unix::{self, SignalKind, signal},
};

use super::frames::Size;
use crate::support::descriptor::register;
use crate::tmux::DEFAULT_SIZE;

const READ_BYTES: usize = 16 * 1024;

/// The terminal passes every byte through until this is dropped.
pub struct RawMode {
    before: Termios,
}

impl RawMode {
    pub fn enter() -> Result<Self> {
        let before = tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self { before })
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.before);
    }
}

/// Has the terminal keep its title, and show it again when this is dropped.
pub struct SavedTitle;

impl SavedTitle {
    pub fn save() -> Self {
        print(b"\x1b[22;0t");
        Self
    }
}

impl Drop for SavedTitle {
    fn drop(&mut self) {
        print(b"\x1b[23;0t");
    }
}

/// Writes to the terminal on stdout at once. One that has closed is noticed by whoever reads it.
pub fn print(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    if stdout.is_terminal() {
        let _ = stdout.write_all(bytes).and_then(|()| stdout.flush());
    }
}

/// The terminal's size, or a usual one if it has none.
pub fn size() -> Size {
    match tcgetwinsize(io::stdin()) {
        Ok(size) if size.ws_col > 0 && size.ws_row > 0 => Size {
            columns: size.ws_col,
            rows: size.ws_row,
            width: size.ws_xpixel,
            height: size.ws_ypixel,
        },
        _ => Size {
            columns: DEFAULT_SIZE.0,
            rows: DEFAULT_SIZE.1,
            width: 0,
            height: 0,
        },
    }
}

/// Stops this job as Ctrl+Z would, and returns when it is continued. With no shell to do that, it returns at once.
pub fn suspend() {
    let _ = kill_current_process_group(Signal::TSTP);
}

/// Whether another job has the terminal.
pub fn is_in_background() -> bool {
    tcgetpgrp(io::stdin()).is_ok_and(|group| group != getpgrp())
}

/// The signals that would end this process.
pub struct Signals {
    hangup: unix::Signal,
    interrupt: unix::Signal,
    quit: unix::Signal,
    terminate: unix::Signal,
}

impl Signals {
    /// From now on they do not.
    pub fn catch() -> Result<Self> {
        Ok(Self {
            hangup: signal(SignalKind::hangup())?,
            interrupt: signal(SignalKind::interrupt())?,
            quit: signal(SignalKind::quit())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    /// Cancelling it loses nothing.
    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.hangup.recv() => Signal::HUP,
            _ = self.interrupt.recv() => Signal::INT,
            _ = self.quit.recv() => Signal::QUIT,
            _ = self.terminate.recv() => Signal::TERM,
        }
    }
}

/// Reads stdin without making it non-blocking, which would change it for the shell too.
pub struct Stdin(AsyncFd<OwnedFd>);

impl Stdin {
    pub fn open() -> Result<Self> {
        let fd = io::stdin().as_fd().try_clone_to_owned()?;
        Ok(Self(register(fd, Interest::READABLE)?))
    }

    /// `None` once the terminal has closed. Cancelling it loses nothing.
    pub async fn read(&self) -> Option<Vec<u8>> {
        loop {
            let mut ready = self.0.readable().await.ok()?;
            if rustix::io::ioctl_fionread(self.0.get_ref()).ok()? > 0 {
                return read_once(self.0.get_ref()).ok();
            }
            if ready.ready().is_read_closed() {
                return None;
            }
            ready.clear_ready();
        }
    }
}

/// A non-blocking descriptor that is this process's alone.
pub struct TtyStream(AsyncFd<OwnedFd>);

impl TtyStream {
    pub fn new(fd: impl Into<OwnedFd>) -> Result<Self> {
        let fd = fd.into();
        rustix::io::ioctl_fionbio(&fd, true)?;
        Ok(Self(register(fd, Interest::READABLE | Interest::WRITABLE)?))
    }

    pub fn fd(&self) -> &OwnedFd {
        self.0.get_ref()
    }

    /// `None` at its end. Cancelling it loses nothing.
    pub async fn read(&self) -> Option<Vec<u8>> {
        self.0.async_io(Interest::READABLE, read_once).await.ok()
    }

    /// What can be read without waiting.
    pub fn read_now(&self) -> Option<Vec<u8>> {
        read_once(self.fd()).ok()
    }

    /// How many of the bytes were written. Cancelling it writes nothing.
    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let write = |fd: &OwnedFd| Ok(rustix::io::write(fd, bytes)?);
        self.0.async_io(Interest::WRITABLE, write).await
    }

    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[self.write(bytes).await?..];
        }
        Ok(())
    }
}

fn read_once(fd: &OwnedFd) -> io::Result<Vec<u8>> {
    let mut buffer = [0; READ_BYTES];
    match rustix::io::retry_on_intr(|| rustix::io::read(fd, &mut buffer))? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        length => Ok(buffer[..length].to_vec()),
    }
}
