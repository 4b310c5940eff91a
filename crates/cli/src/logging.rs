//! The server's log: `server.log` in the data folder, and stderr.
//!
//! A full log is copied to `server.log.1` and emptied in place. It is never renamed, because a
//! server in the background also has it open as its stderr.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::{
        fd::AsFd,
        unix::fs::{MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result};
use beckon_common::{Env, mask_secrets};
use beckon_server::{config::LogLevel, system::own_env};
use tracing::Level;
use tracing_subscriber::{filter::filter_fn, layer::SubscriberExt};

const MAX_FILE_BYTES: u64 = 5 << 20;
const MAX_LINE_CHARS: usize = 2000;

/// The log's path.
pub fn path(home: &Path) -> PathBuf {
    home.join("server.log")
}

/// The path of the lines before those.
pub fn older_path(home: &Path) -> PathBuf {
    home.join("server.log.1")
}

/// Opens the log for appending.
pub fn open(home: &Path) -> Result<File> {
    let path = path(home);
    let mut options = File::options();
    options.create(true).append(true).mode(0o600);
    options
        .open(&path)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Sends this process's events to the log. Those of libraries are left out: they quote requests.
pub fn start(home: &Path, level: LogLevel) -> Result<()> {
    let most_detailed = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    // Spans are kept at every level, so that a warning still names its session.
    let wanted = filter_fn(move |it| {
        it.target().starts_with("beckon") && (it.is_span() || *it.level() <= most_detailed)
    });
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(Arc::new(Log::new(home, own_env(), MAX_FILE_BYTES)))
        .with_ansi(false)
        .with_target(false)
        // Otherwise a log on a full disk is a panic.
        .log_internal_errors(false);
    let subscriber = tracing_subscriber::registry().with(wanted).with(lines);
    tracing::subscriber::set_global_default(subscriber)?;

    let usual_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if let Some(place) = panic.location() {
            tracing::error!("a task panicked at {place}");
        }
        usual_hook(panic);
    }));
    Ok(())
}

struct Log {
    home: PathBuf,
    /// A server that cannot write its log still serves.
    file: Option<Mutex<File>>,
    /// False when stderr is the file itself.
    copies_to_stderr: bool,
    /// Its secrets are masked, should an error quote one.
    env: Env,
    max_bytes: u64,
}

impl Log {
    fn new(home: &Path, env: Env, max_bytes: u64) -> Self {
        let file = open(home).ok();
        Self {
            home: home.to_owned(),
            copies_to_stderr: !file
                .as_ref()
                .is_some_and(|it| is_stderr(it).unwrap_or(false)),
            file: file.map(Mutex::new),
            env,
            max_bytes,
        }
    }

    fn append(&self, line: &str) -> io::Result<()> {
        let Some(file) = &self.file else {
            return Ok(());
        };
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        if file.metadata()?.len() + line.len() as u64 > self.max_bytes {
            // On a full disk, the new lines matter more than the old.
            let _ = fs::copy(path(&self.home), older_path(&self.home));
            file.set_len(0)?;
        }
        file.write_all(line.as_bytes())
    }
}

/// The subscriber writes each event in one call.
impl Write for &Log {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event).replace(char::is_control, " ");
        let masked = mask_secrets(text.trim_end(), &self.env);
        let line: String = masked.chars().take(MAX_LINE_CHARS).chain(['\n']).collect();
        if self.copies_to_stderr {
            let _ = io::stderr().write_all(line.as_bytes());
        }
        self.append(&line)?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn is_stderr(file: &File) -> io::Result<bool> {
    let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?).metadata()?;
    let file = file.metadata()?;
    Ok(file.dev() == stderr.dev() && file.ino() == stderr.ino())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quiet_log(home: &Path, max_bytes: u64) -> Log {
        let env = Env::from([("API_KEY".into(), "plain-words".into())]);
        Log {
            copies_to_stderr: false,
            ..Log::new(home, env, max_bytes)
        }
    }

    #[test]
    fn an_event_is_one_line_without_secrets() {
        let home = tempfile::tempdir().unwrap();
        let mut log = &quiet_log(home.path(), 1000);
        log.write_all(b"refused plain-words\nINFO forged\n")
            .unwrap();
        assert_eq!(
            fs::read_to_string(path(home.path())).unwrap(),
            "refused ••••••••••• INFO forged\n"
        );
    }

    #[test]
    fn the_log_is_bounded_and_keeps_the_newest_lines() {
        let home = tempfile::tempdir().unwrap();
        let mut log = &quiet_log(home.path(), 16);
        for number in 1..=7 {
            log.write_all(format!("line {number}\n").as_bytes())
                .unwrap();
        }
        let read = |path| fs::read_to_string(path).unwrap();
        assert_eq!(read(older_path(home.path())), "line 5\nline 6\n");
        assert_eq!(read(path(home.path())), "line 7\n");
        assert_eq!(
            older_path(home.path()).metadata().unwrap().mode() & 0o777,
            0o600
        );
    }
}
