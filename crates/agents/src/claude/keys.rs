//! What Claude Code takes only by keys: messages, modes and rewinds.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::Key;

use super::screen::{self, Composer};
use crate::{
    Message, RewindPoint,
    support::{
        self,
        screen::{contains, lines, shows},
    },
    tmux::{Guard, Pane, pasteable},
};

/// A new dialog ignores digits for about this long.
pub const WARM_UP: Duration = Duration::from_millis(700);
/// A paste of more lines or characters reaches the model wrapped in `<pasted_content>`.
const PASTE_LINES: usize = 3;
const PASTE_CHARS: usize = 700;
/// Typing more than this in pieces would hold the terminal too long, so it goes as one paste.
const MAX_PIECES: usize = 400;

const ECHO: Duration = Duration::from_millis(500);

fn composer(screen: &str) -> Option<Composer> {
    screen::read(screen).composer()
}

/// Locks the terminal if it shows an idle composer.
pub async fn lock_idle(pane: &Pane) -> Result<Option<(Guard, Composer)>> {
    pane.guard(|screen| composer(&screen.text).filter(|it| !it.working && !it.shell))
        .await
}

/// Claude Code puts a stashed draft back after the next message.
async fn stash_draft(pane: &Pane, guard: &mut Guard, composer_before: &Composer) -> Result<()> {
    if screen::has_draft(&pane.capture_styled().await?) {
        guard.control('s').await?;
        guard
            .expect("the draft put aside", |it| {
                composer(it).filter(|now| now.text != composer_before.text)
            })
            .await?;
    }
    Ok(())
}

fn pieces(text: &str) -> Vec<&str> {
    let (mut all, mut start, mut lines, mut chars) = (Vec::new(), 0, 1, 0);
    for (at, c) in text.char_indices() {
        if chars >= PASTE_CHARS || (c == '\n' && lines == PASTE_LINES) {
            all.push(&text[start..at]);
            (start, lines, chars) = (at, 1, 0);
        }
        lines += usize::from(c == '\n');
        chars += c.len_utf16();
    }
    all.push(&text[start..]);
    if all.len() > MAX_PIECES {
        vec![text]
    } else {
        all
    }
}

async fn paste_and_see(pane: &Pane, guard: &mut Guard, text: &str) -> Result<()> {
    let before = composer(&pane.capture().await?.text)
        .context("a dialog opened while the message was being typed")?;
    guard.paste(text).await?;
    // White space, or a repeated line, can leave the screen as it was.
    guard
        .wait_for(ECHO, |it| {
            composer(&it.text).filter(|now| now.text != before.text)
        })
        .await
        .map(drop)
}

/// Types a message and presses Enter. Returns the composer as it was just before.
pub async fn submit(
    pane: &Pane,
    guard: &mut Guard,
    idle: &Composer,
    message: &Message,
) -> Result<Composer> {
    stash_draft(pane, guard, idle).await?;
    for (count, image) in (1..).zip(&message.images) {
        guard.paste(&image.to_string_lossy()).await?;
        guard
            .expect("the image", |it| {
                composer(it).filter(|now| now.text.matches("[Image").count() >= count)
            })
            .await?;
    }
    // A leading `!` would run a command. The last space closes completions, and keeps `\` from escaping Enter.
    let text = pasteable(&message.text);
    let text = format!("{}{text} ", if text.starts_with('!') { " " } else { "" });
    for piece in pieces(&text) {
        paste_and_see(pane, guard, piece).await?;
    }
    let tail: String = text
        .trim_end()
        .chars()
        .rev()
        .take_while(char::is_ascii_alphanumeric)
        .take(8)
        .collect();
    let tail: String = tail.chars().rev().collect();
    let typed = |it: &Composer| {
        !it.shell && (contains(&it.text, &tail) || it.text.contains("[Pasted text"))
    };
    let typed = guard
        .expect("the message", |it| composer(it).filter(typed))
        .await?;
    guard.press(Key::Enter).await?;
    Ok(typed)
}

pub async fn set_mode(pane: &Pane, mode: &str) -> Result<()> {
    let (mut guard, start) = lock_idle(pane).await?.context("the agent is not idle")?;
    let mut current = start.mode;
    while current != Some(mode) {
        guard.press(Key::BackTab).await?;
        current = guard
            .expect("the next mode", |it| {
                composer(it).filter(|now| now.mode != current)
            })
            .await?
            .mode;
        ensure!(
            current != start.mode,
            "this session does not offer that mode"
        );
    }
    Ok(())
}

pub async fn rewind(pane: &Pane, to: &RewindPoint) -> Result<()> {
    let (mut guard, idle) = lock_idle(pane).await?.context("the agent is not idle")?;
    submit(
        pane,
        &mut guard,
        &idle,
        &Message {
            id: "".into(),
            text: "/rewind".into(),
            images: Vec::new(),
        },
    )
    .await?;
    let chosen = choose_rewind(&mut guard, to).await;
    if chosen.is_err() {
        guard.press(Key::Escape).await?;
    }
    chosen?;
    // The message comes back as a draft.
    guard
        .expect("the rewound chat", |it| {
            composer(it).filter(|now| !now.text.is_empty())
        })
        .await?;
    if screen::has_draft(&pane.capture_styled().await?) {
        guard.control('c').await?;
    }
    Ok(())
}

async fn choose_rewind(guard: &mut Guard, to: &RewindPoint) -> Result<()> {
    let list = |it: &str| {
        let rows = lines(it);
        let place = rows.iter().rposition(|row| row.starts_with("  ❯ "))?;
        // What is below the cursor tells two identical messages apart.
        contains(rows.last()?, "enter to continue")
            .then(|| (rows[place].replacen("  ❯ ", "", 1), rows[place..].concat()))
    };
    let mut at = guard.expect("the list of messages", list).await?;
    let start = to.text.lines().next().unwrap_or_default();
    let is_target = |row: &str| shows(row, start) || shows(row, &to.text) || contains(row, start);
    // Its list also has slash commands, which are no rows of the chat.
    let mut steps = to.back;
    while steps > 0 {
        guard.press(Key::Up).await?;
        at = guard
            .expect("an earlier message", |it| {
                list(it).filter(|now| now.1 != at.1 && now.0 != "(current)")
            })
            .await?;
        steps -= usize::from(!at.0.starts_with('/') || is_target(&at.0));
    }
    ensure!(
        is_target(&at.0),
        "Claude Code's list does not have that message where Beckon expects it"
    );
    guard.press(Key::Enter).await?;
    let restore = |it: &str| {
        support::screen::choices(lines(it))
            .into_iter()
            .find(|it| it.label() == "Restore conversation")
    };
    let digit = guard
        .expect("the way to restore", |it| restore(it)?.digit())
        .await?;
    tokio::time::sleep(WARM_UP).await;
    guard.press(Key::Char(digit)).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_small_and_make_the_whole() {
        let text = format!("{}\n\n\n\n{}", "line\n".repeat(9), "😀".repeat(900));
        let pieces = pieces(&text);
        assert_eq!(pieces.concat(), text);
        assert!(
            pieces
                .iter()
                .all(|it| it.split('\n').count() <= PASTE_LINES && it.encode_utf16().count() < 790)
        );
    }
}
