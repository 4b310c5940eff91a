//! The keys for Gemini CLI's dialogs and composer.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::{Answer, Effect, Key, PromptContent, QuestionAnswer};
use serde_json::Value;
use tokio::time::sleep;

use super::{
    prompts::{plain, session_key, spelt_out},
    screen::{self, Composer, Kind, Shown},
};
use crate::{
    RewindPoint,
    support::{
        Json, may_be_command, prompts,
        screen::{choices, contains, lines, shows, unbox},
    },
    tmux::{Guard, Pane},
};

/// An Enter that follows text more closely is taken as a new line.
const AFTER_TEXT: Duration = Duration::from_millis(80);
/// Gemini CLI draws a frame before it is ready for the next key, and can drop one that comes at once.
const AFTER_FRAME: Duration = Duration::from_millis(150);

pub fn composer(screen: &str) -> Option<Composer> {
    screen::read(screen).composer()
}

/// Locks the terminal if it shows an idle composer.
pub async fn lock_idle(pane: &Pane) -> Result<Option<(Guard, Composer)>> {
    pane.guard(|screen| {
        composer(&screen.text)
            .filter(|it| !it.working && !it.shell && !screen.title.contains("Working"))
    })
    .await
}

async fn press_when_ready(guard: &mut Guard, key: Key) -> Result<()> {
    sleep(AFTER_FRAME).await;
    guard.press(key).await
}

async fn see(
    guard: &mut Guard,
    what: &str,
    test: impl Fn(&Shown) -> bool + Send + Sync,
) -> Result<Shown> {
    guard
        .expect(what, |it| screen::read(it).call().filter(&test))
        .await
}

async fn move_to(guard: &mut Guard, kind: Kind, row: usize) -> Result<()> {
    guard
        .move_to(row, |it| {
            screen::read(it)
                .call()
                .filter(|shown| shown.kind == kind)?
                .cursor()
        })
        .await
}

/// Replaces what the focused field holds, and submits it.
async fn write(guard: &mut Guard, kind: Kind, text: &str) -> Result<()> {
    guard.control('u').await?;
    let before = see(guard, "the text field", |it| it.kind == kind).await?;
    guard.paste(text).await?;
    let tail: String = plain(text)
        .chars()
        .rev()
        .take(6)
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
        .collect();
    let echoed =
        |it: &Shown| plain(&it.text()).contains(&tail) || contains(&it.text(), "[Pasted Text");
    see(guard, "the text", |it| {
        it.kind == kind && it.body != before.body && echoed(it)
    })
    .await?;
    sleep(AFTER_TEXT).await;
    guard.press(Key::Enter).await
}

pub async fn answer(
    guard: &mut Guard,
    shown: &Shown,
    call: &Value,
    content: &PromptContent,
    answer: &Answer,
) -> Result<()> {
    let key = match (shown.kind, content.effect_of(answer), &answer.text_value) {
        (Kind::Question, ..) => return answer_questions(guard, call, content, answer).await,
        (Kind::Confirmation, Some(Effect::Allow), _) => shown.digit("Allow once"),
        (Kind::Confirmation, Some(Effect::AllowAlways | Effect::Mode), _) => session_key(shown),
        (Kind::Confirmation, ..) => shown.digit("No"),
        (Kind::Plan, Some(effect @ (Effect::Allow | Effect::Mode)), _) => {
            // On the feedback row, a digit would be typed.
            move_to(guard, Kind::Plan, 0).await?;
            shown.digit(if effect == Effect::Allow {
                "Yes, manually"
            } else {
                "Yes, automatically"
            })
        }
        (Kind::Plan, _, None) => Some(Key::Escape),
        (Kind::Plan, _, Some(feedback)) => {
            move_to(guard, Kind::Plan, 2).await?;
            return write(guard, Kind::Plan, feedback).await;
        }
    };
    guard
        .press(key.context("the terminal's dialog does not offer that")?)
        .await
}

async fn answer_questions(
    guard: &mut Guard,
    call: &Value,
    content: &PromptContent,
    answer: &Answer,
) -> Result<()> {
    let asked = call["args"]["questions"].list();
    let start = |question: &Value| {
        plain(question["question"].text())
            .chars()
            .take(60)
            .collect::<String>()
    };
    let asks = |shown: &Shown, question: &Value| {
        shown.kind == Kind::Question && plain(&shown.text()).contains(&start(question))
    };
    // Someone at the terminal may have moved on to a later question.
    for _ in 0..asked.len() {
        let shown = see(guard, "the question", |it| it.kind == Kind::Question).await?;
        if asks(&shown, &asked[0]) {
            break;
        }
        guard.press(Key::BackTab).await?;
        see(guard, "the question before", |it| it.body != shown.body).await?;
    }
    for (question, given) in asked.iter().zip(prompts::answers(content, answer)) {
        see(guard, "the next question", |it| asks(it, question)).await?;
        answer_question(guard, &spelt_out(question), &given).await?;
    }
    if asked.len() > 1 {
        see(guard, "the review", |it| {
            contains(&it.text(), "Review your answers")
        })
        .await?;
        guard.press(Key::Enter).await?;
    }
    Ok(())
}

/// Goes by the cursor, which is read back at each step, since the list scrolls and hides its numbers.
async fn answer_question(
    guard: &mut Guard,
    question: &Value,
    given: &QuestionAnswer,
) -> Result<()> {
    let labels: Vec<_> = question["options"]
        .list()
        .iter()
        .map(|option| option["label"].text())
        .collect();
    let is_chosen = |label: &str| given.selected.iter().any(|selected| selected == label);
    let text = given.text.as_deref();
    if labels.is_empty() {
        return write(guard, Kind::Question, text.unwrap_or_default()).await;
    }
    if question["multiSelect"] != true {
        let row = labels.iter().position(|label| is_chosen(label));
        move_to(guard, Kind::Question, row.unwrap_or(labels.len())).await?;
        return if row.is_some() {
            guard.press(Key::Enter).await
        } else {
            write(guard, Kind::Question, text.unwrap_or_default()).await
        };
    }
    let ticked = |shown: &Shown| {
        shown
            .choices
            .iter()
            .any(|it| it.selected && it.label().starts_with("[x]"))
    };
    for (row, label) in labels.iter().enumerate() {
        move_to(guard, Kind::Question, row).await?;
        if ticked(&see(guard, "the option", |it| it.cursor() == Some(row)).await?)
            != is_chosen(label)
        {
            guard.press(Key::Enter).await?;
            see(guard, "the tick", |it| {
                it.cursor() == Some(row) && ticked(it) == is_chosen(label)
            })
            .await?;
        }
    }
    // Below the options come "All of the above", the text field, and an unnumbered Done, to which Up wraps.
    if let Some(text) = text {
        move_to(
            guard,
            Kind::Question,
            labels.len() + usize::from(labels.len() > 1),
        )
        .await?;
        return write(guard, Kind::Question, text).await;
    }
    move_to(guard, Kind::Question, 0).await?;
    guard.press(Key::Up).await?;
    see(guard, "Done", |it| {
        it.body
            .iter()
            .any(|line| line.contains('●') && line.contains("Done"))
    })
    .await?;
    guard.press(Key::Enter).await
}

/// A draft that can be read back from the screen exactly, and so can be taken out and put back.
pub fn movable_draft(composer: &Composer, columns: u16) -> Option<&str> {
    match &composer.draft[..] {
        [] => Some(""),
        [line]
            if !line.contains("[Pasted")
                && !line.contains("[Image")
                && line.len() + 8 < columns.into() =>
        {
            Some(line)
        }
        _ => None,
    }
}

async fn clear_draft(guard: &mut Guard) -> Result<()> {
    guard.control('c').await?;
    guard
        .expect("an empty composer", |it| {
            composer(it).filter(|it| it.draft.is_empty())
        })
        .await
        .map(drop)
}

/// Types a message in place of the draft, and presses Enter. Returns whether it left the composer.
pub async fn submit(guard: &mut Guard, draft: &str, text: &str) -> Result<bool> {
    if !draft.is_empty() {
        clear_draft(guard).await?;
    }
    // The space closes completions, and keeps a last `\` from escaping Enter.
    guard.paste(&format!("{text} ")).await?;
    let mut typed = guard
        .expect("the message", |it| {
            composer(it).filter(|it| !it.draft.is_empty() && !it.shell)
        })
        .await?;
    for _ in 0..3 {
        sleep(AFTER_TEXT).await;
        guard.press(Key::Enter).await?;
        let changed = |it: &str| match screen::read(it) {
            screen::Pane::Composer(now) => (now.draft != typed.draft).then_some(Some(now)),
            // The composer is away, and takes no Enter, while a resumed conversation loads.
            screen::Pane::Unknown | screen::Pane::Blank if !may_be_command(text) => None,
            _ => Some(None),
        };
        match guard
            .wait_for(Duration::from_secs(8), |it| changed(&it.text))
            .await?
        {
            // Enter is pressed again only at the composer, and only if the last one was read.
            None => {
                let at_composer = guard
                    .wait_for(Duration::ZERO, |it| composer(&it.text))
                    .await?
                    .is_some();
                if !at_composer || guard.has_unread_input() {
                    return Ok(false);
                }
            }
            // On a busy machine, the Enter can still become a new line.
            Some(Some(now)) if now.draft.len() > typed.draft.len() && !now.working => typed = now,
            Some(_) => return Ok(true),
        }
    }
    Ok(false)
}

pub async fn set_mode(pane: &Pane, mode: &str) -> Result<()> {
    let (mut guard, start) = lock_idle(pane).await?.context("the agent is not idle")?;
    let mut current = start.mode;
    for _ in 0..=super::MODES.len() {
        if current == mode {
            return Ok(());
        }
        press_when_ready(&mut guard, Key::BackTab).await?;
        current = guard
            .expect("the next mode", |it| {
                composer(it).filter(|now| now.mode != current)
            })
            .await?
            .mode;
    }
    anyhow::bail!("this session does not offer that mode")
}

pub async fn rewind(pane: &Pane, to: &RewindPoint) -> Result<()> {
    let (mut guard, idle) = lock_idle(pane).await?.context("the agent is not idle")?;
    ensure!(
        idle.draft.is_empty(),
        "the terminal holds a draft: send or clear it first"
    );
    submit(&mut guard, "", "/rewind").await?;
    let chosen = choose_rewind(&mut guard, to).await;
    if chosen.is_err() {
        guard.press(Key::Escape).await?;
    }
    chosen?;
    // The message comes back as a draft.
    guard
        .expect("the rewound chat", |it| {
            composer(it).filter(|now| !now.draft.is_empty())
        })
        .await?;
    clear_draft(&mut guard).await
}

/// The chosen row of the rewind list, and what is below it, which tells two identical messages apart.
fn rewind_cursor(screen: &str) -> Option<(String, String)> {
    let rows: Vec<_> = lines(screen).into_iter().map(unbox).collect();
    let end = rows
        .iter()
        .rposition(|row| row.contains("(Use Enter to select"))?;
    let place = rows[..end].iter().rposition(|row| row.starts_with(" ● "))?;
    Some((
        rows[place].replacen(" ● ", "", 1),
        rows[place..end].concat(),
    ))
}

async fn choose_rewind(guard: &mut Guard, to: &RewindPoint) -> Result<()> {
    let mut at = guard.expect("the list of messages", rewind_cursor).await?;
    for _ in 0..to.back {
        press_when_ready(guard, Key::Up).await?;
        at = guard
            .expect("an earlier message", |it| {
                rewind_cursor(it).filter(|now| *now != at)
            })
            .await?;
    }
    let row = format!("{}…", at.0.trim_end_matches(['…', '.']));
    ensure!(
        shows(&row, &to.text),
        "Gemini CLI's list does not have that message where Beckon expects it"
    );
    press_when_ready(guard, Key::Enter).await?;
    let only_chat = |it: &str| {
        choices(lines(it))
            .into_iter()
            .find(|it| it.label() == "Rewind conversation")?
            .digit()
    };
    let digit = guard.expect("the way to rewind", only_chat).await?;
    press_when_ready(guard, Key::Char(digit)).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_moved_cursor_is_a_step_in_the_rewind_list() {
        let at = |above: &str, cursor: usize| {
            let row = |place| format!("│ {} again │\n", if place == cursor { '●' } else { ' ' });
            rewind_cursor(&format!(
                "{above}\n{}{}│ (Use Enter to select a message) │",
                row(0),
                row(1)
            ))
            .unwrap()
        };
        assert_eq!(at("", 1).0, "again");
        assert_eq!(at("", 1), at(" > /rewind", 1));
        assert_ne!(at("", 1), at("", 0));
    }
}
