//! Decides which processes are a session's own, and which are daemons that others may share.
//!
//! A process is the session's if it descends from one of its panes. An orphan has lost that link, and is known by the
//! session's variable in its environment. A daemon that the session happened to start first, such as an `ssh-agent`,
//! has the variable too, so an orphan that looks like a daemon is spared and named.

use std::collections::{BTreeSet, HashMap};

/// One row of the machine's process table.
#[derive(Clone, Debug, PartialEq)]
pub struct ProcessInfo {
    pub pid: u32,
    pub parent: Option<u32>,
    pub name: String,
    pub argv: Vec<String>,
    pub mark: SessionMark,
    /// It has detached itself, and has a socket that others could reach it by.
    pub looks_like_daemon: bool,
}

/// What a process's environment says of its session.
#[derive(Clone, Debug, PartialEq)]
pub enum SessionMark {
    Of(String),
    None,
    Unreadable,
}

/// Whether orphans count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrphanPolicy {
    /// Only what Beckon started, and all below that.
    Started,
    /// Also what the agent's commands left in the background.
    Everything,
}

/// What marks processes as one session's.
pub struct SessionMarks {
    pub session: String,
    /// The session's folder. Only a process that Beckon started for it has that in its arguments.
    pub folder: String,
    /// Processes already known to be the session's.
    pub roots: BTreeSet<u32>,
    pub reach: OrphanPolicy,
    pub is_shared: DaemonTest,
}

/// Whether these arguments are those of a vendor's shared daemon.
pub type DaemonTest = Box<dyn Fn(&[String]) -> bool + Send + Sync>;

/// The processes to end with a session, and those to leave running.
#[derive(Default)]
pub struct SortedProcesses<'a> {
    pub own: Vec<&'a ProcessInfo>,
    /// Daemons that the session started, without their children.
    pub spared: Vec<&'a ProcessInfo>,
}

impl SessionMarks {
    pub fn judge<'a>(&self, table: &'a [ProcessInfo]) -> SortedProcesses<'a> {
        let by_pid = index(table);
        let mut verdict = SortedProcesses::default();
        for process in table {
            let line = lineage(process, &by_pid);
            let Some(top) = line.iter().rposition(|it| self.covers(it)) else {
                continue;
            };
            let orphaned = !line.iter().any(|it| self.was_started(it));
            let daemon = (0..=top).rev().find(|&place| {
                let it = line[place];
                let is_stray_daemon = orphaned && place == top && it.looks_like_daemon;
                is_stray_daemon || (self.is_shared)(&it.argv) || it.pid == std::process::id()
            });
            match daemon {
                None => verdict.own.push(process),
                Some(0) if self.reach == OrphanPolicy::Everything => verdict.spared.push(process),
                Some(_) => {}
            }
        }
        verdict
    }

    fn covers(&self, process: &ProcessInfo) -> bool {
        self.was_started(process)
            || (self.reach == OrphanPolicy::Everything && process.is_of(&self.session))
    }

    fn was_started(&self, process: &ProcessInfo) -> bool {
        let may_be_ours = process.is_of(&self.session) || process.mark == SessionMark::Unreadable;
        let names_folder = process.argv.iter().any(|word| word.contains(&self.folder));
        self.roots.contains(&process.pid) || (may_be_ours && names_folder)
    }
}

impl ProcessInfo {
    fn is_of(&self, session: &str) -> bool {
        matches!(&self.mark, SessionMark::Of(id) if id == session)
    }
}

/// Whether a process of this session has a tmux server above it that the session did not start itself.
pub fn runs_under_tmux(table: &[ProcessInfo], session: &str) -> bool {
    let by_pid = index(table);
    let is_host = |it: &&ProcessInfo| it.name.starts_with("tmux") && !it.is_of(session);
    let mut marked = table.iter().filter(|process| process.is_of(session));
    marked.any(|process| lineage(process, &by_pid).iter().any(is_host))
}

fn index(table: &[ProcessInfo]) -> HashMap<u32, &ProcessInfo> {
    table.iter().map(|process| (process.pid, process)).collect()
}

/// A process, its parent, and so on. The table is not read in one instant, so a loop in it is cut.
fn lineage<'a>(
    process: &'a ProcessInfo,
    by_pid: &HashMap<u32, &'a ProcessInfo>,
) -> Vec<&'a ProcessInfo> {
    std::iter::successors(Some(process), |it| by_pid.get(&it.parent?).copied())
        .take(by_pid.len())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(pid: u32, parent: u32, command: &str, session: Option<&str>) -> ProcessInfo {
        ProcessInfo {
            pid,
            parent: Some(parent),
            name: command.split(' ').next().unwrap().into(),
            argv: command.split(' ').map(Into::into).collect(),
            mark: session.map_or(SessionMark::None, |id| SessionMark::Of(id.into())),
            looks_like_daemon: false,
        }
    }

    fn daemon(process: ProcessInfo) -> ProcessInfo {
        ProcessInfo {
            looks_like_daemon: true,
            ..process
        }
    }

    /// The ids are above any real one, so that none is this test's own.
    const BASE: u32 = 5_000_000;

    fn machine() -> Vec<ProcessInfo> {
        let rows = [
            process(10, 0, "tmux", None),
            process(11, 10, "agent", Some("s1")),
            daemon(process(12, 11, "dev-server", Some("s1"))),
            process(13, 12, "env -i sleep", None),
            process(14, 11, "agent daemon", Some("s1")),
            process(15, 14, "another-session", Some("s1")),
            process(20, 0, "nohup writer", Some("s1")),
            daemon(process(21, 0, "ssh-agent", Some("s1"))),
            process(22, 21, "ssh-helper", Some("s1")),
            daemon(process(23, 0, "app-server /run/s1/app.sock", Some("s1"))),
            process(30, 10, "agent", Some("s2")),
            process(31, 0, "tail /run/s1/hooks.log", None),
        ];
        let shift = |row: ProcessInfo| ProcessInfo {
            pid: BASE + row.pid,
            parent: row.parent.map(|parent| BASE + parent),
            ..row
        };
        rows.map(shift).into()
    }

    fn judged(reach: OrphanPolicy) -> [Vec<u32>; 2] {
        let claim = SessionMarks {
            session: "s1".into(),
            folder: "/run/s1".into(),
            roots: [BASE + 11].into(),
            reach,
            is_shared: Box::new(|argv| argv == ["agent", "daemon"]),
        };
        let table = machine();
        let verdict = claim.judge(&table);
        [verdict.own, verdict.spared].map(|list| list.iter().map(|it| it.pid - BASE).collect())
    }

    #[test]
    fn end_takes_the_tree_and_its_orphans_and_names_the_daemons() {
        let [own, spared] = judged(OrphanPolicy::Everything);
        assert_eq!(own, [11, 12, 13, 20, 23]);
        assert_eq!(spared, [14, 21]);
    }

    #[test]
    fn an_agent_that_exits_keeps_what_it_left_in_the_background() {
        let [own, spared] = judged(OrphanPolicy::Started);
        assert_eq!(own, [11, 12, 13, 23]);
        assert!(spared.is_empty());
    }

    #[test]
    fn orphans_alone_are_not_a_running_agent() {
        let mut table = machine();
        assert!(runs_under_tmux(&table, "s1"));
        table.retain(|process| process.name != "tmux");
        assert!(!runs_under_tmux(&table, "s1"));
    }
}
