//! Where a session works, and where a path leads from there. This is the part that reads the disk.

use std::path::{Component, Path, PathBuf};

use beckon_web::ws_types::Session;

use crate::repository::Repository;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// A session's surroundings. No path here has a link in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Surroundings {
    /// The session's own folder.
    pub folder: PathBuf,
    /// The top of its checkout, or outside git the folder itself.
    pub top: PathBuf,
    /// The top of the main checkout, which all of a repository's worktrees share.
    pub project: PathBuf,
    pub home: PathBuf,
}

/// One path of a request.
#[derive(Clone, Debug, PartialEq)]
pub struct RequestPath {
    /// As it reads, made absolute and with no `..` left.
    pub written: PathBuf,
    /// Where it leads. Programs differ on whether `..` or a link comes first, so there may be two.
    pub real: Vec<PathBuf>,
}

impl Surroundings {
    /// The surroundings of a folder.
    pub fn of(folder: &Path) -> Self {
        let folder = follow_links(folder);
        let home = follow_links(&std::env::home_dir().unwrap_or_else(|| "/".into()));
        // A repository of dotfiles does not make all that is in the home folder one project.
        let repository = Repository::around(&folder).filter(|it| !home.starts_with(&it.top));
        let (top, project) = match repository {
            Some(repository) => (repository.top.clone(), repository.main_top()),
            None => (folder.clone(), folder.clone()),
        };
        Self {
            folder,
            top,
            project,
            home,
        }
    }

    /// Whether this is still the project that a session started in, or a worktree of it.
    pub fn is_home_of(&self, session: &Session) -> bool {
        let project = Path::new(&session.project);
        self.project == project || self.folder.starts_with(project)
    }

    /// Where a path leads from `base`.
    pub fn locate(&self, base: &Path, path: &str) -> RequestPath {
        let in_home = ["~", "$HOME", "${HOME}"]
            .iter()
            .find_map(|name| Path::new(path).strip_prefix(name).ok());
        let whole = in_home.map_or_else(|| base.join(path), |rest| self.home.join(rest));
        let written = without_dots(&whole);
        let mut real = vec![follow_links(&whole)];
        if written != whole {
            real.push(follow_links(&written));
            real.dedup();
        }
        RequestPath { written, real }
    }
}

/// A path with each `..` taken as it reads.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => {
                plain.pop();
            }
            Component::CurDir => {}
            part => plain.push(part),
        }
    }
    plain
}

/// Where the system would arrive. Unlike `canonicalize`, this follows a link to a file that does
/// not exist yet, as a write does.
pub fn follow_links(path: &Path) -> PathBuf {
    let parts_of = |path: &Path| -> Vec<PathBuf> {
        let parts = path.components().rev();
        parts.map(|part| part.as_os_str().into()).collect()
    };
    let mut reached = PathBuf::new();
    let mut pending = parts_of(path);
    let mut links = 0;
    while let Some(part) = pending.pop() {
        if part == Path::new("..") {
            reached.pop();
        } else if part != Path::new(".") {
            reached.push(part);
            if links < MAX_LINKS
                && let Ok(target) = reached.read_link()
            {
                links += 1;
                reached.pop();
                pending.extend(parts_of(&target));
            }
        }
    }
    reached
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_is_at_home_only_in_its_own_repository() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        let script = "git init -q project && git init -q other && cd project &&
            git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m Start &&
            git worktree add -q ../apart && ln -s ../other link";
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", script]).current_dir(&root);
        assert!(shell.status().unwrap().success());
        let session = Session {
            project: root.join("project").display().to_string(),
            ..Session::default()
        };
        let is_home = |folder| Surroundings::of(&root.join(folder)).is_home_of(&session);
        let folders = ["project", "apart", "other", "project/link", ""];
        assert_eq!(folders.map(is_home), [true, true, false, false, false]);
    }
}
