//! The order of the list of sessions.

use std::{cmp::Reverse, sync::Arc};

use crate::ws_types::{Millis, Session, SessionId, Status};

/// A part of the list. They come in this order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Section {
    NeedsYou,
    Pinned,
    /// The running sessions of the repository, or the folder, with this path.
    Project {
        machine: String,
        path: String,
    },
    Ended,
    Archived,
}

impl Section {
    fn of(session: &Session, is_open: bool) -> Self {
        let has_ended = session.status == Status::Ended;
        let is_stuck =
            session.status == Status::Waiting || (session.trouble.is_some() && !has_ended);
        if is_stuck && session.away_since.is_none() {
            Self::NeedsYou
        } else if session.archived_at.is_some() {
            Self::Archived
        } else if session.pinned {
            Self::Pinned
        } else if has_ended && !session.interrupted && !is_open {
            Self::Ended
        } else {
            Self::Project {
                machine: session.machine.clone(),
                path: project_of(session).into(),
            }
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::NeedsYou => 0,
            Self::Pinned => 1,
            Self::Project { .. } => 2,
            Self::Ended => 3,
            Self::Archived => 4,
        }
    }

    /// Whether its sessions show only once it is opened.
    pub fn is_folded(&self) -> bool {
        matches!(self, Self::Ended | Self::Archived)
    }
}

/// The repository that a session belongs to, or else its folder.
pub fn project_of(session: &Session) -> &str {
    match session.project.as_str() {
        "" => &session.cwd,
        project => project,
    }
}

/// When a session last had a message or a reply, or else when it began.
pub fn last_active(session: &Session) -> Millis {
    session.spoke_at.unwrap_or(session.created_at)
}

/// The sections that have sessions, each with the most lately active first. `open` is never folded away for having ended.
pub fn outline(
    mut sessions: Vec<Arc<Session>>,
    open: Option<&SessionId>,
) -> Vec<(Section, Vec<SessionId>)> {
    sessions.sort_by_key(|session| Reverse(last_active(session)));
    let mut sections: Vec<(Section, Vec<SessionId>)> = Vec::new();
    for session in sessions {
        let id = session.session_id.clone();
        let section = Section::of(&session, open == Some(&id));
        match sections.iter_mut().find(|(known, _)| *known == section) {
            Some((_, ids)) => ids.push(id),
            None => sections.push((section, vec![id])),
        }
    }
    sections.sort_by_key(|(section, _)| section.rank());
    sections
}

/// The projects of these sessions, the most lately used first.
pub fn recent_projects(mut sessions: Vec<Arc<Session>>, limit: usize) -> Vec<String> {
    sessions.sort_by_key(|session| Reverse(last_active(session)));
    let mut projects = Vec::new();
    for session in sessions {
        let project = project_of(&session).to_owned();
        if projects.len() < limit && !projects.contains(&project) {
            projects.push(project);
        }
    }
    projects
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_needs_you_is_first_worktrees_join_their_project_and_the_ended_are_last() {
        let session = |id: &str, created_at, status| Session {
            session_id: id.into(),
            cwd: format!("/app.worktrees/{id}"),
            project: "/app".into(),
            created_at,
            status,
            ..Session::default()
        };
        let all = [
            Session {
                archived_at: Some(1),
                ..session("archived", 9, Status::Ended)
            },
            session("ended", 8, Status::Ended),
            session("open", 7, Status::Ended),
            session("idle", 6, Status::Idle),
            Session {
                spoke_at: Some(20),
                ..session("busy", 5, Status::Working)
            },
            Session {
                pinned: true,
                ..session("pinned", 4, Status::Ended)
            },
            session("waiting", 3, Status::Waiting),
        ];
        let ids = |ids: &[&str]| Vec::from_iter(ids.iter().copied().map(SessionId::from));
        assert_eq!(
            outline(all.map(Arc::new).into(), Some(&"open".into())),
            [
                (Section::NeedsYou, ids(&["waiting"])),
                (Section::Pinned, ids(&["pinned"])),
                (
                    Section::Project {
                        machine: String::new(),
                        path: "/app".into()
                    },
                    ids(&["busy", "open", "idle"])
                ),
                (Section::Ended, ids(&["ended"])),
                (Section::Archived, ids(&["archived"])),
            ]
        );
    }
}
