//! Writing a message: completions, commands, and the files that it mentions.

use anyhow::{Context, Result, ensure};
use beckon_client::new_id;
use beckon_web::{
    state::{Tone, usage::why_not_now},
    ws_types::{
        MAX_ATTACHMENT_BYTES, MAX_TEXT_BYTES, ModeKind, SendMessage, SessionId,
        content::{CompleteFile, FileText, ReadFile},
    },
};
use crossterm::event::{KeyCode, KeyEvent};

use super::{App, ExitReason};
use crate::commands::OwnCommand;

/// How many files one message can inline. The server cuts each at 100 kB.
const MAX_MENTIONS: usize = 8;

/// Completions for the word at the cursor.
#[derive(Default)]
pub struct Offers {
    /// Each with what it means.
    pub all: Vec<(String, String)>,
    pub cursor: usize,
}

/// The messages that were sent, for going back through them.
#[derive(Default)]
pub struct History {
    /// Oldest first.
    pub sent: Vec<String>,
    /// How many messages back the editor is.
    pub back: usize,
}

/// The paths after each `@` that starts a word, with `\ ` for a space.
fn mentions(text: &str) -> Vec<String> {
    let spaced = text.replace("\\ ", "\0");
    let paths = spaced
        .split_whitespace()
        .filter_map(|word| word.strip_prefix('@'));
    paths
        .map(|path| {
            path.trim_end_matches([',', '.', '?', '!', ':', ';', ')'])
                .replace('\0', " ")
        })
        .filter(|it| !it.is_empty())
        .collect()
}

pub fn mention(path: &str) -> String {
    format!("@{}", path.replace(' ', "\\ "))
}

/// The message with its files above it, and what the user should know of them. The `@` goes, or the agent would
/// inline the file again.
fn inline(mut text: String, files: Vec<(String, FileText)>) -> (String, Vec<String>) {
    let mut above = String::new();
    let mut notes = Vec::new();
    for (path, file) in files {
        text = text.replacen(&mention(&path), &format!("`{path}`"), 1);
        let note = if file.binary {
            "is binary, and was left out"
        } else if file.cut {
            "was cut at 100 kB"
        } else {
            ""
        };
        notes.extend((!note.is_empty()).then(|| format!("{path} {note}.")));
        above += &match file.binary {
            true => format!("The file {path} {note}.\n\n"),
            false => format!(
                "{}:\n````\n{}\n````\n\n",
                format!("The file {path} {note}").trim_end(),
                file.text.trim_end_matches('\n')
            ),
        };
    }
    (above + &text, notes)
}

impl App {
    pub(super) fn complete(&mut self) {
        let word = self.editor.word_before_cursor();
        let commands = self.context().available().filter(|it| {
            word.starts_with('/') && word == self.editor.text() && it.name.starts_with(&word)
        });
        let commands = commands.map(|entry| (entry.name.to_owned(), entry.about.to_owned()));
        // Paths that still fit stay until the server replies, so that a quick Tab is not lost.
        let paths = self
            .offers
            .all
            .iter()
            .filter(|(offer, _)| word.starts_with('@') && offer.starts_with(&word));
        self.offers = Offers {
            all: commands.chain(paths.cloned()).collect(),
            cursor: 0,
        };
        if let (Some(query), Some(session_id)) = (word.strip_prefix('@'), self.current.clone())
            && self.may_steer()
        {
            self.call(
                &CompleteFile {
                    session_id,
                    query: query.into(),
                },
                move |app, paths| {
                    if app.editor.word_before_cursor() == word {
                        app.offers = Offers {
                            all: paths
                                .iter()
                                .map(|path| (mention(path), String::new()))
                                .collect(),
                            cursor: 0,
                        };
                    }
                },
            );
        }
    }

    /// Returns whether the key was the palette's.
    pub(super) fn completion_key(&mut self, key: KeyEvent) -> bool {
        let Offers {
            all: offers,
            cursor,
        } = &mut self.offers;
        match key.code {
            _ if offers.is_empty() => return false,
            KeyCode::Down => *cursor = (*cursor + 1) % offers.len(),
            KeyCode::Up => *cursor = (*cursor + offers.len() - 1) % offers.len(),
            KeyCode::Esc => offers.clear(),
            KeyCode::Tab | KeyCode::Enter => {
                let (chosen, _) = std::mem::take(offers).swap_remove(*cursor);
                self.editor.replace_word(&format!("{chosen} "));
                if key.code == KeyCode::Enter && chosen.starts_with('/') {
                    self.submit();
                }
            }
            _ => return false,
        }
        true
    }

    pub(super) fn submit(&mut self) {
        let text = self.editor.text();
        let (word, rest) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
        let problem = match (self.context().find(word), self.current.clone()) {
            _ if text.trim().is_empty() => return,
            (Some(Err(why)), _) => why,
            (Some(Ok(OwnCommand::Now)), Some(session_id)) if !rest.trim().is_empty() => {
                if let Some(why) = self.session().and_then(why_not_now) {
                    self.tell(Tone::Info, why);
                }
                return self.send_text(session_id, rest.into(), true);
            }
            (Some(Ok(command)), _) => {
                self.editor.set("");
                return self.obey(command, rest.trim());
            }
            _ if !self.may_steer() => "This login cannot send messages.".into(),
            (None, None) => "There is no session yet: pick one with /sessions.".into(),
            _ if text.len() > MAX_TEXT_BYTES => "The message is longer than 1 MiB.".into(),
            (None, Some(session_id)) => return self.send_text(session_id, text, false),
        };
        self.tell(Tone::Problem, problem);
    }

    fn send_text(&mut self, session_id: SessionId, text: String, now: bool) {
        let attachments = std::mem::take(&mut self.attachments);
        self.send(SendMessage {
            session_id,
            message_id: new_id(),
            text,
            attachments,
            now,
        });
    }

    fn send(&mut self, message: SendMessage) {
        self.history.sent.push(message.text.clone());
        (self.history.back, self.scroll) = (0, None);
        self.editor.set("");
        let read = |path: String| {
            let reply = self.request(&ReadFile {
                session_id: message.session_id.clone(),
                path: path.clone(),
            });
            // A word that names no file, such as a handle, stays as it is.
            async { Some((path, reply.await.ok()?)) }
        };
        let reads: Vec<_> = mentions(&message.text)
            .into_iter()
            .take(MAX_MENTIONS)
            .map(read)
            .collect();
        if reads.is_empty() {
            return self.change(|view| view.send_message(message));
        }
        self.after(
            async { Ok(futures_util::future::join_all(reads).await) },
            move |app, files| {
                let (text, notes) = inline(message.text, files.into_iter().flatten().collect());
                notes
                    .into_iter()
                    .for_each(|note| app.tell(Tone::Info, note));
                app.change(|view| view.send_message(SendMessage { text, ..message }));
            },
        );
    }

    fn obey(&mut self, command: OwnCommand, argument: &str) {
        match command {
            OwnCommand::Help => self.show_help(),
            OwnCommand::Plan => self.next_mode(&[ModeKind::Plan, ModeKind::Normal]),
            OwnCommand::Files => self.pick_file(argument),
            OwnCommand::Sessions => self.pick_session(),
            OwnCommand::Provider => self.pick_profile(),
            OwnCommand::Rollback => self.pick_rollback(),
            OwnCommand::Changes => self.pick_scope(),
            OwnCommand::Now => self.editor.set("/now "),
            OwnCommand::Model => self.pick_model(),
            OwnCommand::Mode => self.pick_mode(),
            OwnCommand::Queue => self.pick_queued(),
            OwnCommand::Resume => self.resume_current(),
            OwnCommand::Quit => self.exit = Some(ExitReason::Quit),
            OwnCommand::Attach => self
                .attach(argument)
                .unwrap_or_else(|error| self.tell(Tone::Problem, format!("{error:#}"))),
        }
    }

    fn attach(&mut self, path: &str) -> Result<()> {
        if path.is_empty() {
            let host = self.backend.host().context(
                "The agent's terminal is on another machine. For an image, use /attach PATH.",
            )?;
            self.exit = Some(ExitReason::Attach(Box::new(
                host.attach_command(&self.current.clone().unwrap_or_default())?,
            )));
            return Ok(());
        }
        let size = std::fs::metadata(path)
            .with_context(|| format!("Cannot read {path}"))?
            .len();
        ensure!(
            size <= MAX_ATTACHMENT_BYTES as u64,
            "{path} is larger than 20 MB."
        );
        let backend = self.backend.clone();
        let image = std::fs::read(path)?;
        let refused = format!("{path} was not attached");
        self.after(
            async move { backend.upload(image).await.context(refused) },
            |app, id| app.attachments.push(id),
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_or_binary_file_says_so() {
        let text = "see @a\\ b.txt, @logo.png and me@example.com";
        assert_eq!(mentions(text), ["a b.txt", "logo.png"]);
        let cut = FileText {
            text: "start".into(),
            cut: true,
            binary: false,
        };
        let (message, notes) = inline(
            text.into(),
            vec![
                ("a b.txt".into(), cut),
                (
                    "logo.png".into(),
                    FileText {
                        binary: true,
                        ..Default::default()
                    },
                ),
            ],
        );
        assert!(message.starts_with("The file a b.txt was cut at 100 kB:\n````\nstart\n````"));
        assert!(message.ends_with("see `a b.txt`, `logo.png` and me@example.com"));
        assert_eq!(
            notes,
            [
                "a b.txt was cut at 100 kB.",
                "logo.png is binary, and was left out."
            ]
        );
    }
}
