//! The pickers for the model and the effort. In both, `s` chooses for this session, and Enter would save a default.

use anyhow::{Context, Result, bail, ensure};
use beckon_web::ws_types::Key;

use super::{WARM_UP, bindings::ChatAction, composer::LockedComposer};
use crate::{Message, claude::screen, support::screen::contains};

/// A picker's choices, and which of them has the cursor.
#[derive(Debug, PartialEq)]
struct Picker {
    choices: Vec<String>,
    cursor: usize,
}

/// Chooses the model whose row begins with this name.
pub async fn choose_model(composer: &mut LockedComposer, name: &str) -> Result<()> {
    let fits = |choice: &str| choice.starts_with(name);
    choose(composer, "/model", read_models, fits, [Key::Up, Key::Down]).await
}

/// Chooses an effort.
pub async fn choose_effort(composer: &mut LockedComposer, effort: &str) -> Result<()> {
    let fits = |choice: &str| choice == effort;
    choose(
        composer,
        "/effort",
        read_efforts,
        fits,
        [Key::Left, Key::Right],
    )
    .await
}

async fn choose(
    composer: &mut LockedComposer,
    command: &str,
    read: fn(&str) -> Option<Picker>,
    fits: impl Fn(&str) -> bool + Send,
    [back, forward]: [Key; 2],
) -> Result<()> {
    composer.fill(&Message::command(command)).await?;
    composer.press(ChatAction::Submit).await?;
    let guard = &mut composer.guard;
    let mut picker = guard.expect("its list of choices", read).await?;
    tokio::time::sleep(WARM_UP).await;
    let has_closed = |screen: &str| read(screen).is_none().then_some(());
    let Some(wanted) = picker.choices.iter().position(|it| fits(it)) else {
        guard.press(Key::Escape).await?;
        guard.expect("the composer", has_closed).await?;
        bail!("Claude Code offers only {}", picker.choices.join(", "));
    };
    let choice = picker.choices[wanted].clone();
    for _ in 0..wanted.abs_diff(picker.cursor) {
        let before = picker.cursor;
        let key = if wanted < before { back } else { forward };
        guard.press(key).await?;
        let has_moved = |screen: &str| read(screen).filter(|now| now.cursor != before);
        picker = guard.expect("the next choice", has_moved).await?;
    }
    let reached = picker.choices.get(picker.cursor);
    let reached = reached.context("the list has changed")?;
    ensure!(*reached == choice, "the list has changed");
    guard.press(Key::Char('s')).await?;
    let next = |screen: &str| match screen::composer(screen) {
        Some(_) => Some(false),
        None => warns_of_cache(screen).then_some(true),
    };
    if guard.expect("that it has the choice", next).await? {
        tokio::time::sleep(WARM_UP).await;
        guard
            .expect("its warning", |screen| warns_of_cache(screen).then_some(()))
            .await?;
        guard.press(Key::Enter).await?;
        guard.expect("the composer", screen::composer).await?;
    }
    Ok(())
}

/// In a conversation that has begun, a change is confirmed, since the model must then read it all again.
fn warns_of_cache(screen: &str) -> bool {
    let text = screen::panel_text(screen);
    contains(&text, "This conversation is cached") && contains(&text, "❯ 1. Yes, switch to")
}

/// The text of a picker that can choose for this session alone.
fn picker_text(screen: &str) -> Option<String> {
    let text = screen::panel_text(screen);
    let is_picker = screen::composer(screen).is_none() && contains(&text, "this session only");
    is_picker.then_some(text)
}

fn read_models(screen: &str) -> Option<Picker> {
    let mut choices = Vec::new();
    let mut cursor = None;
    for line in picker_text(screen)?.lines() {
        let row = line.trim_start_matches([' ', '❯', '↑', '↓']);
        let Some((number, rest)) = row.split_once(". ") else {
            continue;
        };
        if number.parse::<u8>().is_ok() {
            if line.trim_start().starts_with('❯') {
                cursor = Some(choices.len());
            }
            choices.push(rest.trim_start().split("  ").next()?.to_owned());
        }
    }
    Some(Picker {
        choices,
        cursor: cursor?,
    })
}

/// The efforts stand in a line, below a scale with a pointer.
fn read_efforts(screen: &str) -> Option<Picker> {
    let text = picker_text(screen)?;
    let mut lines = text.lines().skip_while(|line| !line.contains('▲'));
    let pointer = lines.next()?.chars().position(|c| c == '▲')?;
    let mut choices = Vec::new();
    let mut distances = Vec::new();
    let mut column = 0;
    for word in lines.next()?.split(' ') {
        let width = word.chars().count();
        if width > 0 {
            choices.push(word.to_owned());
            distances.push(pointer.abs_diff(column + width / 2));
        }
        column += width + 1;
    }
    let cursor = (0..choices.len()).min_by_key(|place| distances[*place])?;
    Some(Picker { choices, cursor })
}
