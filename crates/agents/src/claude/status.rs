//! Claude Code's status files: one for each running process, in `sessions/` of its config folder.
//!
//! They are written with hooks on or off, and say which conversation a process is in, where it works and whether it
//! is busy. A session that moves to Claude's daemon leaves its file parked, with the id of the job that took over.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use beckon_web::ws_types::Millis;
use serde::Deserialize;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::config_dir;
use crate::{
    Env, Launch, SESSION_VARIABLE,
    support::{Watch, files},
};

/// A process's start is known in whole seconds, and from another clock than Claude Code's.
const START_SLACK_SECONDS: u64 = 5;

/// One status file.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub pid: u32,
    /// The conversation.
    pub session_id: String,
    pub cwd: PathBuf,
    pub started_at: Millis,
    /// When it left its first conversation for this one.
    pub session_since: Option<Millis>,
    #[serde(default, rename = "status")]
    pub state: State,
    pub status_updated_at: Option<Millis>,
    pub waiting_for: Option<String>,
    /// When it last took a message.
    pub prompted_at: Option<Millis>,
    /// Its job, if it runs in the daemon.
    pub job_id: Option<String>,
    /// The job that its conversation has moved to.
    pub parked_job_id: Option<String>,
    /// No terminal shows this job.
    #[serde(default)]
    pub unwatched: bool,
    /// A job that was started in case it is needed.
    #[serde(default)]
    pub spare: bool,
}

/// What a process is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// `shell` is idle with a command running in the background.
    #[serde(alias = "shell")]
    Idle,
    /// A turn is running, or a sub-agent in the background.
    Busy,
    /// A dialog is open.
    Waiting,
    /// It does not say, so the screen must.
    #[default]
    #[serde(other)]
    Unknown,
}

impl Status {
    /// When it entered its conversation.
    pub fn since(&self) -> Millis {
        self.session_since.unwrap_or(self.started_at)
    }

    /// Whether it shows a menu or a panel, as opposed to a request.
    pub fn shows_panel(&self) -> bool {
        self.state == State::Waiting && self.waiting_for.as_deref() == Some("dialog open")
    }

    /// The process that wrote it, unless that has gone and left the file behind.
    pub fn process(&self) -> Option<ProcessFacts> {
        let pid = Pid::from_u32(self.pid);
        let wanted = ProcessRefreshKind::nothing()
            .with_environ(UpdateKind::Always)
            .with_cmd(UpdateKind::Always);
        let mut system = System::new();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
        let process = system
            .process(pid)
            .filter(|process| process.status() != ProcessStatus::Zombie)?;
        let is_another = process.start_time() > self.started_at / 1000 + START_SLACK_SECONDS;
        let words = |list: &[std::ffi::OsString]| {
            let words = list.iter().map(|word| word.to_string_lossy().into_owned());
            words.collect()
        };
        Some(ProcessFacts {
            argv: words(process.cmd()),
            environment: words(process.environ()),
            reuses_pid: is_another,
        })
    }
}

/// What the system says of a process.
pub struct ProcessFacts {
    pub argv: Vec<String>,
    environment: Vec<String>,
    /// It started after the status file was made.
    reuses_pid: bool,
}

fn folder(env: &Env) -> PathBuf {
    config_dir(env).join("sessions")
}

/// `None` also while the file is half written.
fn read(file: &Path) -> Option<Status> {
    let bytes = fs::read(file).ok()?;
    let parsed = serde_json::from_slice(&bytes);
    if let Err(error) = &parsed {
        tracing::debug!("cannot read {}: {error}", file.display());
    }
    parsed.ok()
}

fn read_all(folder: &Path) -> Vec<Status> {
    let found = files::below(folder, 0, "json");
    found.iter().filter_map(|file| read(file)).collect()
}

/// Every status file of this user's.
pub fn all(env: &Env) -> Vec<Status> {
    read_all(&folder(env))
}

/// Whether a running Claude Code has this conversation open.
pub fn is_open(env: &Env, conversation: &str) -> bool {
    all(env).iter().any(|status| {
        status.session_id == conversation
            && status.parked_job_id.is_none()
            && status.process().is_some_and(|process| !process.reuses_pid)
    })
}

/// Whose process a status file is about.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    ThisSession,
    Another,
    /// The process has gone, or cannot be seen from here.
    Unknown,
}

/// Follows the status of one session, into the daemon if it goes there.
pub struct StatusFile {
    folder: PathBuf,
    /// The entry that this session's processes have in their environment.
    mark: String,
    watch: Watch,
    watched: PathBuf,
    owners: HashMap<(u32, Millis), Owner>,
    pid: Option<u32>,
    job: Option<String>,
    latest: Option<Status>,
}

impl StatusFile {
    /// `pid` is the process in the pane, if it was found before.
    pub fn new(launch: &Launch, pid: Option<u32>) -> Self {
        let folder = folder(&launch.env);
        Self {
            mark: format!("{SESSION_VARIABLE}={}", launch.session_id),
            watch: Watch::new(&folder),
            watched: folder.clone(),
            folder,
            owners: HashMap::new(),
            pid,
            job: None,
            latest: None,
        }
    }

    /// Returns when the status may have changed.
    pub async fn changed(&mut self) {
        self.watch.changed().await;
    }

    /// As it was last read. After a move to the daemon it is the job's.
    pub fn latest(&self) -> Option<&Status> {
        self.latest.as_ref()
    }

    /// What the session is doing.
    pub fn state(&self) -> State {
        self.latest().map_or(State::Unknown, |status| status.state)
    }

    /// The process in the pane.
    pub fn pid(&self) -> Option<u32> {
        self.pid
    }

    /// The daemon's job that the conversation has moved to.
    pub fn job(&self) -> Option<&str> {
        self.job.as_deref()
    }

    /// Whether the conversation has moved to the daemon, and the terminal shows something else.
    pub fn is_out_of_view(&self) -> bool {
        let is_shown = |status: &Status| status.job_id.is_some() && !status.unwatched;
        self.job.is_some() && !self.latest().is_some_and(is_shown)
    }

    /// Reads it again. `conversation` is the one that the hooks have named, if they have.
    pub fn refresh(&mut self, conversation: Option<&str>) {
        let own = match self.pid {
            Some(pid) => read(&self.file_of(pid)),
            None => self.search(conversation),
        };
        let Some(own) = own else { return };
        self.job.clone_from(&own.parked_job_id);
        self.watch_what_matters();
        if self.job.is_none() {
            self.latest = Some(own);
            return;
        }
        let jobs = read_all(&self.folder).into_iter();
        let worker = jobs
            .filter(|status| status.job_id == self.job)
            .max_by_key(|status| status.started_at);
        match (worker, &mut self.latest) {
            (Some(worker), latest) => *latest = Some(worker),
            // Its file is half written.
            (None, Some(last)) if last.job_id.is_some() && is_there(&self.folder, last) => {}
            (None, Some(last)) => {
                last.state = State::Idle;
                last.unwatched = true;
            }
            (None, None) => {}
        }
    }

    fn file_of(&self, pid: u32) -> PathBuf {
        self.folder.join(format!("{pid}.json"))
    }

    /// The agent may be below a wrapper, so it is known by its environment. Any Claude that it runs starts later.
    fn search(&mut self, conversation: Option<&str>) -> Option<Status> {
        let mut candidates = read_all(&self.folder);
        candidates.retain(|status| status.job_id.is_none());
        candidates.sort_by_key(|status| status.started_at);
        let mut likeliest = None;
        for status in candidates {
            match self.owner_of(&status) {
                Owner::ThisSession => {
                    self.pid = Some(status.pid);
                    return Some(status);
                }
                Owner::Unknown if conversation == Some(&status.session_id) => {
                    likeliest = Some(status);
                }
                Owner::Unknown | Owner::Another => {}
            }
        }
        likeliest
    }

    fn owner_of(&mut self, status: &Status) -> Owner {
        let judge = || match status.process() {
            Some(process) if process.environment.contains(&self.mark) => Owner::ThisSession,
            Some(process) if !process.environment.is_empty() => Owner::Another,
            _ => Owner::Unknown,
        };
        let key = (status.pid, status.started_at);
        *self.owners.entry(key).or_insert_with(judge)
    }

    /// The folder changes with every session on the machine, so one file is watched where that is enough.
    fn watch_what_matters(&mut self) {
        let wanted = match self.pid {
            Some(pid) if self.job.is_none() => self.file_of(pid),
            _ => self.folder.clone(),
        };
        if wanted != self.watched {
            self.watch = Watch::new(&wanted);
            self.watch.wake();
            self.watched = wanted;
        }
    }
}

fn is_there(folder: &Path, status: &Status) -> bool {
    folder.join(format!("{}.json", status.pid)).exists()
}
