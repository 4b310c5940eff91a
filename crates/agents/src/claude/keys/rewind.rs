//! Going back to an earlier message, through `/rewind`.

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::Key;

use super::{WARM_UP, bindings::ChatAction, composer::LockedComposer};
use crate::{
    Message, RewindPoint,
    support::screen::{choices, contains, lines, shows},
    tmux::Guard,
};

const CURSOR: &str = "  ❯ ";
const CURRENT: &str = "(current)";
const NUMBER_PROMPT: &str = "Select with numbers";
const NOT_LISTED: &str = "Claude Code's list does not have that message where Beckon expects it";

/// The highlighted row of the list of messages.
#[derive(PartialEq)]
struct Row {
    text: String,
    /// What is below the cursor tells two identical messages apart.
    from_here_down: String,
}

/// Drops a message and all after it, and leaves the files alone.
pub async fn rewind(mut composer: LockedComposer, to: &RewindPoint) -> Result<()> {
    composer.fill(&Message::command("/rewind")).await?;
    composer.press(ChatAction::Submit).await?;
    if let Err(error) = choose(&mut composer.guard, to).await {
        composer.guard.press(Key::Escape).await?;
        return Err(error);
    }
    // The message comes back as a draft.
    let has_text = |it: &crate::claude::screen::Composer| !it.text.is_empty();
    composer.expect("the rewound chat", has_text).await?;
    if composer.has_draft().await? {
        composer.clear().await?;
    }
    Ok(())
}

async fn choose(guard: &mut Guard, to: &RewindPoint) -> Result<()> {
    let layout = |screen: &str| match highlighted(screen) {
        Some(_) => Some(false),
        None => (screen.contains(NUMBER_PROMPT) && screen.contains(CURRENT)).then_some(true),
    };
    let is_flat = guard.expect("the list of messages", layout).await?;
    if is_flat {
        let number = |screen: &str| Some(number_of(screen, to));
        let number = guard.expect("the list of messages", number).await?;
        enter_number(guard, number.context(NOT_LISTED)?).await?;
    } else {
        move_up_to(guard, to).await?;
        guard.press(Key::Enter).await?;
    }
    let restore = |screen: &str| {
        let mut ways = choices(lines(screen)).into_iter();
        ways.find(|way| way.label() == "Restore conversation")
    };
    let way = guard.expect("the way to restore", restore).await?;
    if is_flat {
        return enter_number(guard, way.number).await;
    }
    tokio::time::sleep(WARM_UP).await;
    let digit = way.digit().context("the way to restore has no key")?;
    guard.press(Key::Char(digit)).await
}

async fn move_up_to(guard: &mut Guard, to: &RewindPoint) -> Result<()> {
    let mut row = guard.expect("the list of messages", highlighted).await?;
    let mut steps = to.back;
    while steps > 0 {
        guard.press(Key::Up).await?;
        let moved =
            |screen: &str| highlighted(screen).filter(|it| *it != row && it.text != CURRENT);
        row = guard.expect("an earlier message", moved).await?;
        steps -= usize::from(counts(&row.text, to));
    }
    ensure!(is_target(&row.text, to), NOT_LISTED);
    Ok(())
}

fn highlighted(screen: &str) -> Option<Row> {
    let rows = lines(screen);
    let place = rows.iter().rposition(|row| row.starts_with(CURSOR))?;
    let ending = rows[rows.len().saturating_sub(2)..].concat();
    contains(&ending, "to continue").then(|| Row {
        text: rows[place].replacen(CURSOR, "", 1),
        from_here_down: rows[place..].concat(),
    })
}

/// The message's number in the screen reader's list.
fn number_of(screen: &str, to: &RewindPoint) -> Option<u32> {
    let newest_first = choices(lines(screen)).into_iter().rev();
    let mut messages = newest_first.filter(|it| it.label() != CURRENT && counts(&it.label(), to));
    let message = messages.nth(to.back.checked_sub(1)?)?;
    is_target(&message.label(), to).then_some(message.number)
}

async fn enter_number(guard: &mut Guard, number: u32) -> Result<()> {
    tokio::time::sleep(WARM_UP).await;
    for digit in number.to_string().chars() {
        guard.press(Key::Char(digit)).await?;
    }
    let echo = |screen: &str| {
        let (_, prompt) = screen.rsplit_once(NUMBER_PROMPT)?;
        contains(prompt, &format!(": {number}")).then_some(())
    };
    guard.expect("the number", echo).await?;
    guard.press(Key::Enter).await
}

/// The list also has slash commands and `!` commands, which are no messages of the chat.
fn counts(row: &str, to: &RewindPoint) -> bool {
    !row.starts_with(['/', '!']) || is_target(row, to)
}

fn is_target(row: &str, to: &RewindPoint) -> bool {
    let first_line = to.text.lines().next().unwrap_or_default();
    shows(row, first_line) || shows(row, &to.text) || contains(row, first_line)
}
