//! A person's terminal: a `beckon` command inside a tmux server of their own.

use std::path::PathBuf;

use crate::{Session, World, until, world::tmux};

pub struct Terminal {
    socket: PathBuf,
}

impl Terminal {
    pub fn run(world: &World, args: &[&str]) -> Self {
        let socket = world
            .root
            .join(format!("user-{:x}.sock", rand::random::<u32>()));
        let mut command = world.command("tmux");
        command
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(&socket)
            .args("set -g status off ; set -s escape-time 0 ;".split(' '));
        command
            .args("new-session -d -x 120 -y 40 sh -c".split(' '))
            .arg(r#""$@"; echo "[exit $?]"; exec cat"#)
            .arg("sh");
        assert!(
            command
                .arg(&world.binary)
                .args(args)
                .status()
                .unwrap()
                .success()
        );
        Self { socket }
    }

    pub async fn attach(world: &World, session: &Session) -> Self {
        let terminal = Self::run(world, &["attach", session.id.as_str()]);
        until("the terminal is attached", || {
            session
                .tmux("list-clients", &["-F", "#{client_control_mode}"])
                .contains('0')
        })
        .await;
        terminal
    }

    pub fn tmux(&self, args: &[&str]) -> String {
        tmux(&self.socket, args)
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    pub async fn shows(&self, text: &str) {
        until(&format!("the terminal shows {text:?}"), || {
            self.screen().contains(text)
        })
        .await;
    }

    pub async fn lacks(&self, text: &str) {
        until(&format!("the terminal no longer shows {text:?}"), || {
            !self.screen().contains(text)
        })
        .await;
    }

    /// A key by tmux's name for it.
    pub fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    pub fn type_text(&self, text: &str) {
        self.tmux(&["send-keys", "-l", "--", text]);
    }

    pub fn paste(&self, text: &str) {
        self.tmux(&["set-buffer", "--", text, ";", "paste-buffer", "-p", "-r"]);
    }

    /// Waits as long as a person takes to read a dialog or to reach for Enter. A CLI drops keys that come sooner.
    pub async fn pause(&self) {
        tokio::time::sleep(std::time::Duration::from_millis(900)).await;
    }

    /// Enters a line, as a person would.
    pub async fn enter(&self, text: &str) {
        self.paste(text);
        self.shows(text.trim()).await;
        self.pause().await;
        self.press("Enter");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- terminal\n{}", self.screen().trim_end());
        }
        self.tmux(&["kill-server"]);
    }
}
