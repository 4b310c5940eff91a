//! A cheap stand-in for Gemini CLI: it draws screens captured from the real one, and writes its chat file.
//!
//! The message `ask N TAG` raises N dialogs and `stream TAG` streams for ever. It logs when each dialog was drawn and
//! answered, in microseconds, to `TAG.times`.

use std::{
    cell::Cell,
    fs::{self, File},
    io::{Read, Write, stdin, stdout},
    os::fd::AsFd,
    path::PathBuf,
    process::Command,
    thread::sleep,
    time::{Duration, UNIX_EPOCH},
};

use anyhow::{Result, ensure};
use beckon_testkit::{World, kit_binary};
use serde_json::{Value, json};

const IDLE: &str = include_str!("../../../../agents/tests/screens/gemini/none-idle.120.txt");
const DIALOG: &str =
    include_str!("../../../../agents/tests/screens/gemini/permission-command.120.txt");

pub fn micros() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_micros() as u64
}

/// As the real one does, it redraws line by line, and sets the title only when that changes.
fn draw(title: &'static str, screen: &str) -> Result<()> {
    thread_local!(static TITLE: Cell<&'static str> = const { Cell::new("") });
    let title = if TITLE.replace(title) == title {
        String::new()
    } else {
        format!("\x1b]2;{title}\x07")
    };
    let lines: Vec<_> = screen
        .trim_end()
        .lines()
        .map(|line| format!("\x1b[2K{line}"))
        .collect();
    let frame = format!("{title}\x1b[H{}\r\n\x1b[J", lines.join("\r\n"));
    // Past the line buffer, so that a frame is one write.
    Ok(File::from(stdout().as_fd().try_clone_to_owned()?).write_all(frame.as_bytes())?)
}

/// The composer, below this reply.
fn working(reply: &str) -> Result<()> {
    let lines: Vec<_> = IDLE.trim_end().lines().collect();
    draw(
        "Working",
        &format!("{reply}\n\n{}", lines[lines.len() - 8..].join("\n")),
    )
}

struct Chat(File);

impl Chat {
    fn record(&mut self, mut record: Value) -> Result<()> {
        record["timestamp"] = jiff::Timestamp::now().to_string().into();
        Ok(self.0.write_all(format!("{record}\n").as_bytes())?)
    }
}

/// All that has been typed. As in the real one, a paste shows at once and not letter by letter.
fn keys() -> Result<String> {
    let mut bytes = [0; 4096];
    let count = stdin().read(&mut bytes)?;
    ensure!(count > 0, "the terminal has closed");
    Ok(String::from_utf8_lossy(&bytes[..count]).into_owned())
}

pub fn run() -> Result<()> {
    Command::new("stty").args(["raw", "-echo"]).status()?;
    let id = uuid::Uuid::new_v4().to_string();
    let folder = PathBuf::from(std::env::var("HOME")?).join(".gemini/tmp/project/chats");
    fs::create_dir_all(&folder)?;
    let mut chat = Chat(File::create(
        folder.join(format!("session-{}.jsonl", &id[..8])),
    )?);
    chat.record(json!({"sessionId": id, "kind": "main"}))?;
    let mut message = String::new();
    draw("Ready", IDLE)?;
    loop {
        match keys()?.as_str() {
            "\r" => {
                chat.record(
                    json!({"id": micros().to_string(), "type": "user", "content": message}),
                )?;
                working("")?;
                match std::mem::take(&mut message)
                    .split_whitespace()
                    .collect::<Vec<_>>()[..]
                {
                    ["ask", count, tag] => ask(&mut chat, count.parse()?, tag)?,
                    _ => stream(&mut chat)?,
                }
                draw("Ready", IDLE)?;
            }
            text => {
                message += text;
                draw(
                    "Ready",
                    &IDLE.replace("  Type your message or @path/to/file", &message),
                )?;
            }
        }
    }
}

fn ask(chat: &mut Chat, count: u32, tag: &str) -> Result<()> {
    let mut log = File::create(format!("../{tag}.times"))?;
    for number in 0..count {
        sleep(Duration::from_millis(rand::random_range(100..600)));
        let id = format!("{tag}-{number}");
        let command = format!("touch {number:07}.txt");
        let call = |status| json!({"id": id, "type": "gemini", "toolCalls": [{"id": id, "name": "run_shell_command", "args": {"command": command}, "status": status}]});
        chat.record(call("scheduled"))?;
        sleep(Duration::from_millis(60));
        let drawn = micros();
        draw(
            "Action Required",
            &DIALOG.replace("touch allowed.txt", &command),
        )?;
        keys()?;
        writeln!(log, "{drawn} {}", micros())?;
        working("")?;
        chat.record(call("success"))?;
    }
    Ok(())
}

/// Ten words a second, in replies of two seconds.
fn stream(chat: &mut Chat) -> Result<()> {
    for number in 0u64.. {
        let mut reply = format!(
            "{} reply",
            number
                .to_string()
                .bytes()
                .map(|digit| char::from(digit + 49))
                .collect::<String>()
        );
        for _ in 0..20 {
            reply += " word";
            working(&format!("✦ {reply}"))?;
            sleep(Duration::from_millis(100));
        }
        chat.record(json!({"id": format!("reply-{number}"), "type": "gemini", "content": reply}))?;
    }
    Ok(())
}

/// A world in which `gemini` is this replay.
pub async fn replaying_world() -> World {
    let world = World::start().await;
    world.write_script("../bin/gemini", &format!("exec {:?} replay", kit_binary()));
    world.write(
        "../home/.gemini/projects.json",
        &json!({"projects": {world.root.join("project").to_str().unwrap(): "project"}}).to_string(),
    );
    world
}
