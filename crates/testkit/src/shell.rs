//! A person's shell in a light terminal with kitty's keyboard protocol, which keeps every byte that it is sent.

use std::{
    fs::File,
    io::{Read, Write},
    process::Child,
    sync::Arc,
};

use parking_lot::Mutex;
use regex_lite::Regex;
use rustix::{
    fs::{Mode, OFlags},
    process::{Pid, Signal, kill_process},
    pty::{self, OpenptFlags},
    termios::{Winsize, tcsetwinsize},
};

use crate::{World, eventually, until};

/// The queries that the terminal answers.
const REPLIES: [(&str, &str); 5] = [
    ("\x1b[c", "\x1b[?62;22c"),
    ("\x1b[?u", "\x1b[?0u"),
    ("\x1b[6n", "\x1b[1;1R"),
    ("\x1b]10;?", "\x1b]10;rgb:1111/2222/3333\x1b\\"),
    ("\x1b]11;?", "\x1b]11;rgb:fdfd/f6f6/e3e3\x1b\\"),
];

/// An interactive bash, with the `beckon` under test on its `PATH`.
pub struct Shell {
    pty: File,
    bash: Child,
    output: Arc<Mutex<Vec<u8>>>,
}

impl Shell {
    /// Starts it in the project, at 120 columns by 40 rows.
    pub async fn start(world: &World) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let pty = File::from(pty::openpt(flags).unwrap());
        pty::unlockpt(&pty).unwrap();
        let name = pty::ptsname(&pty, Vec::new()).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let tty = rustix::fs::open(name, flags, Mode::empty()).unwrap();
        let binaries = world.binary.parent().unwrap().display();
        let bash = world
            .command("setsid")
            .args(["--ctty", "bash", "--norc", "--noediting"])
            .env("PATH", format!("{}:{binaries}", world.env["PATH"]))
            .env("TERM", "xterm-256color")
            .env("PS1", "[status $?] ")
            .stdin(tty.try_clone().unwrap())
            .stdout(tty.try_clone().unwrap())
            .stderr(tty)
            .spawn()
            .unwrap();
        let output = Arc::default();
        let far_end = pty.try_clone().unwrap();
        let kept = Arc::clone(&output);
        std::thread::spawn(move || act_as_terminal(far_end, &kept));
        let shell = Self { pty, bash, output };
        shell.resize(120, 40);
        shell.status().await;
        shell
    }

    /// Resizes the window.
    pub fn resize(&self, columns: u16, rows: u16) {
        let size = Winsize {
            ws_col: columns,
            ws_row: rows,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        tcsetwinsize(&self.pty, size).unwrap();
    }

    /// Sends these bytes as keys.
    pub fn send(&self, keys: &str) {
        (&self.pty).write_all(keys.as_bytes()).unwrap();
    }

    /// Forgets the output so far, and enters a command.
    pub fn enter(&self, command: &str) {
        self.output.lock().clear();
        self.send(&format!("{command}\n"));
    }

    /// Enters a command, and gives its `$?`.
    pub async fn run(&self, command: &str) -> i32 {
        self.enter(command);
        self.status().await
    }

    /// Waits for the prompt that follows the last command, and gives its `$?`.
    pub async fn status(&self) -> i32 {
        let prompt = Regex::new(r"\[status (\d+)\] ").unwrap();
        let status = async || prompt.captures(&self.output())?[1].parse().ok();
        eventually("the shell prompts", status).await
    }

    /// All that was written since the last command was entered.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.output.lock()).into_owned()
    }

    /// The same without control sequences, and without the spaces that a program may draw as movements.
    pub fn text(&self) -> String {
        let unseen = Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]|\s").unwrap();
        unseen.replace_all(&self.output(), "").into_owned()
    }

    /// Waits until some words have been drawn.
    pub async fn shows(&self, words: &str) {
        let text = words.replace(' ', "");
        until(&format!("the shell shows {words:?}"), || {
            self.text().contains(&text)
        })
        .await;
    }

    /// Waits until these very bytes have been written.
    pub async fn receives(&self, bytes: &str) {
        until(&format!("the terminal receives {bytes:?}"), || {
            self.output().contains(bytes)
        })
        .await;
    }
}

fn act_as_terminal(mut pty: File, output: &Mutex<Vec<u8>>) {
    let mut buffer = [0; 4096];
    let mut recent = Vec::new();
    while let Ok(length @ 1..) = pty.read(&mut buffer) {
        output.lock().extend(&buffer[..length]);
        for &byte in &buffer[..length] {
            if byte == 0x1b {
                recent.clear();
            }
            recent.push(byte);
            if let Some((_, reply)) = REPLIES.iter().find(|it| it.0.as_bytes() == recent) {
                let _ = pty.write_all(reply.as_bytes());
            }
        }
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let output = self.output();
            let tail = output.floor_char_boundary(output.len().saturating_sub(3000));
            eprintln!("--- shell\n{:?}", &output[tail..]);
        }
        // It passes the hangup on to its jobs.
        let _ = kill_process(Pid::from_child(&self.bash), Signal::HUP);
        let _ = self.bash.wait();
    }
}
