//! Which of a data folder's tmux servers has a session.
//!
//! tmux has one thread, and at each event it visits every pane for every client. One server with fifty busy sessions
//! would keep each prompt waiting, so a server gets only a few. The first listens on `tmux.sock`, the next on
//! `tmux-2.sock`, and so on. A link in a session's folder leads to its socket; with no link, it is the first.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use beckon_common::files;
use parking_lot::Mutex;

/// The name of the first server's socket, and of the link in a session's folder.
pub(super) const FIRST_SOCKET: &str = "tmux.sock";
const SESSIONS_PER_SERVER: usize = 8;

/// Sessions that start together are counted one after the other.
static ASSIGNING: Mutex<()> = Mutex::new(());

/// The folder that holds each session's own.
pub(crate) fn sessions_folder(home: &Path) -> PathBuf {
    home.join("run")
}

/// Whether a path is that of one of this data folder's servers, running or not.
pub fn is_socket_of(home: &Path, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.parent() == Some(home) && name.starts_with("tmux") && name.ends_with(".sock")
}

/// The socket of the server that has a session.
pub(super) fn socket_of(home: &Path, session: &str) -> PathBuf {
    let linked = linked_name(&sessions_folder(home).join(session));
    home.join(linked.as_deref().unwrap_or(FIRST_SOCKET))
}

/// Gives a new session a place on the first server that has room.
pub(crate) fn assign(home: &Path, session: &str) -> io::Result<()> {
    let _alone = ASSIGNING.lock();
    let folders = files::entries(sessions_folder(home));
    let taken: Vec<_> = folders.filter_map(|folder| linked_name(&folder)).collect();
    link(home, session, &home.join(first_with_room(&taken)))
}

/// Notes that a session is on this socket's server, unless its place is noted already.
pub fn link(home: &Path, session: &str, socket: &Path) -> io::Result<()> {
    let folder = sessions_folder(home).join(session);
    fs::create_dir_all(&folder)?;
    match symlink(socket, folder.join(FIRST_SOCKET)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made,
    }
}

fn linked_name(session_folder: &Path) -> Option<String> {
    let socket = fs::read_link(session_folder.join(FIRST_SOCKET)).ok()?;
    Some(socket.file_name()?.to_str()?.to_owned())
}

/// `taken` has a socket's name once for each of its sessions.
fn first_with_room(taken: &[String]) -> String {
    let later = (2..).map(|number: usize| format!("tmux-{number}.sock"));
    let mut names = std::iter::once(FIRST_SOCKET.to_owned()).chain(later);
    let has_room =
        |name: &String| taken.iter().filter(|it| *it == name).count() < SESSIONS_PER_SERVER;
    names.find(has_room).expect("the names never run out")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_fill_in_turn_and_a_place_is_used_again() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path();
        let place = |session: &str| {
            assign(home, session).unwrap();
            socket_of(home, session)
        };
        for number in 0..SESSIONS_PER_SERVER {
            assert_eq!(place(&number.to_string()), home.join("tmux.sock"));
        }
        assert_eq!(place("later"), home.join("tmux-2.sock"));
        fs::remove_dir_all(home.join("run/3")).unwrap();
        assert_eq!(place("later"), home.join("tmux-2.sock"));
        assert_eq!(place("last"), home.join("tmux.sock"));
    }

    #[test]
    fn a_session_with_no_link_is_on_the_first_server() {
        let socket = socket_of("/data".as_ref(), "old");
        assert_eq!(socket, Path::new("/data/tmux.sock"));
    }

    #[test]
    fn a_shells_server_and_another_folders_are_not_the_agents() {
        let is_ours = |path: &str| is_socket_of("/data".as_ref(), path.as_ref());
        assert!(is_ours("/data/tmux.sock") && is_ours("/data/tmux-12.sock"));
        assert!(!is_ours("/data/run/a/shell/tmux.sock") && !is_ours("/other/tmux.sock"));
        assert!(!is_ours("/data/tmux.conf"));
    }
}
