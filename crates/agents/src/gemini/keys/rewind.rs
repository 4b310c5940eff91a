//! Going back to an earlier message, through `/rewind`.

use anyhow::{Result, ensure};
use tokio::time::sleep;

use super::{AFTER_FRAME, BoundKeys, DecidingKey};
use crate::{
    RewindPoint,
    gemini::{
        bindings::BoundAction,
        record::{IMAGE_PREFIX, is_internal},
        screen::Composer,
    },
    support::screen::{choices, lines, shows, unbox},
};

const COMMAND: &str = "/rewind";

/// The highlighted row of the list of messages.
#[derive(Debug, PartialEq, Eq)]
struct ListCursor {
    text: String,
    /// It and the rows below, which tell two identical messages apart.
    rest: String,
}

impl ListCursor {
    fn read(screen: &str) -> Option<Self> {
        let rows: Vec<_> = lines(screen).into_iter().map(unbox).collect();
        let is_footer = |row: &&str| row.contains("(Use Enter to select");
        let end = rows.iter().rposition(is_footer)?;
        (0..end).rev().find_map(|place| {
            let row = rows[place];
            let text = row.strip_prefix(" ● ")?;
            Some(Self {
                text: text.trim().to_owned(),
                rest: rows[place..end].concat(),
            })
        })
    }

    fn shows(&self, message: &str) -> bool {
        let start = format!("{}…", self.text.trim_end_matches(['…', '.']));
        self.text.starts_with(IMAGE_PREFIX.trim_end()) || shows(&start, message)
    }
}

impl BoundKeys {
    /// Drops a message and all after it from the conversation, and leaves the files alone.
    pub async fn rewind(&mut self, composer: &Composer, to: &RewindPoint) -> Result<()> {
        ensure!(
            composer.draft.is_empty(),
            "the terminal holds a draft: send or clear it first"
        );
        let typed = self.type_message(composer, COMMAND).await?;
        self.submit(typed, COMMAND).await?;
        if let Err(error) = self.choose_message(to).await {
            self.press(BoundAction::Cancel).await?;
            return Err(error);
        }
        // The message comes back as a draft.
        self.expect_composer("the rewound chat", |it| !it.draft.is_empty())
            .await?;
        self.clear_draft().await
    }

    async fn choose_message(&mut self, to: &RewindPoint) -> Result<()> {
        let list = self.guard.expect("the list of messages", ListCursor::read);
        let mut cursor = list.await?;
        let mut passed = 0;
        while passed < to.back {
            sleep(AFTER_FRAME).await;
            self.press(BoundAction::Up).await?;
            let has_moved = |screen: &str| ListCursor::read(screen).filter(|now| *now != cursor);
            cursor = self.guard.expect("an earlier message", has_moved).await?;
            // The list also has `!` commands, and what Gemini CLI said in the user's name.
            if !is_internal(&cursor.text) {
                passed += 1;
            }
        }
        ensure!(
            cursor.shows(&to.text),
            "Gemini CLI's list does not have that message where Beckon expects it"
        );
        sleep(AFTER_FRAME).await;
        self.decide(&DecidingKey::Named("Enter".into())).await?;
        let only_chat = |screen: &str| {
            let mut ways = choices(lines(screen)).into_iter();
            ways.find(|it| it.label() == "Rewind conversation")?.digit()
        };
        let digit = self.guard.expect("the way to rewind", only_chat).await?;
        sleep(AFTER_FRAME).await;
        self.press_digit(digit).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_moved_cursor_is_a_step_in_the_rewind_list() {
        let at = |above: &str, cursor: usize| {
            let row = |place| format!("│ {} again │\n", if place == cursor { '●' } else { ' ' });
            let footer = "│ (Use Enter to select a message) │";
            ListCursor::read(&format!("{above}\n{}{}{footer}", row(0), row(1))).unwrap()
        };
        assert_eq!(at("", 1).text, "again");
        assert_eq!(at("", 1), at(" > /rewind", 1));
        assert_ne!(at("", 1), at("", 0));
    }
}
