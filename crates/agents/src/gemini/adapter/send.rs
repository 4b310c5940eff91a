//! Sending a message: type it, see it echoed, submit it, and find it in Gemini CLI's files.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use beckon_web::ws_types::Trouble;

use super::GeminiAdapter;
use crate::{
    Activity, Message, SendResult,
    gemini::{
        chat_file::TurnState,
        claim::Claim,
        keys::{BoundKeys, movable_draft},
        record::IMAGE_PREFIX,
        screen::{ScreenView, plain},
    },
    support::may_be_command,
};

/// How long Gemini CLI may take to show that it has a message.
const RECEIPT_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a logged message is given to reach the chat file, or to be blocked. Before that come the user's hooks,
/// and a request that chooses the model and may be retried for minutes.
const RECORD_TIMEOUT: Duration = Duration::from_secs(3);

/// A message on its way in.
pub struct Typing {
    pub text: String,
    /// Whether the chat file has it.
    pub is_recorded: bool,
    /// Why a hook blocked it.
    pub refusal: Option<String>,
}

impl Typing {
    fn has_result(&self) -> bool {
        self.is_recorded || self.refusal.is_some()
    }
}

fn not_now(cause: &str, fix: &str) -> SendResult {
    SendResult::NotNow(Trouble::new(cause, fix))
}

impl GeminiAdapter {
    pub(super) async fn send_message(&mut self, message: &Message) -> Result<SendResult> {
        let text = self.with_attachments(message)?;
        // A session's file is known by its messages, so two in one folder must not type the same at once.
        let Some(_claim) = Claim::take(format!("{}\0{}", self.cwd().display(), plain(&text)))
        else {
            return Ok(not_now(
                "Another session in this folder is sending the same message.",
                "This one goes next.",
            ));
        };
        let screen = self.pane.capture().await?;
        let (mut keyboard, view) = match BoundKeys::lock(&self.pane, &self.bindings).await {
            Ok(locked) => locked,
            Err(_) if self.pane.has_unread_input() => {
                return Ok(not_now(
                    "Gemini CLI is not reading its terminal.",
                    "Open the terminal to see why. If it is suspended, continue it.",
                ));
            }
            Err(error) => return Err(error),
        };
        self.catch_up(&screen, &view);
        let Some(composer) = view.composer().filter(|it| it.is_idle()) else {
            return Ok(SendResult::composer_busy());
        };
        let Some(draft) = movable_draft(&composer, screen.size.0) else {
            return Ok(not_now(
                "Gemini CLI's terminal holds a draft that Beckon could not put back.",
                "Send or clear the draft in the terminal.",
            ));
        };
        let typed = keyboard.type_message(&composer, &text).await?;
        self.inputs.take_unrecorded();
        self.search.begin();
        self.typing = Some(Typing {
            text: text.clone(),
            is_recorded: false,
            refusal: None,
        });
        // From here on the message may have gone, so nothing is an error.
        let submitted = keyboard.submit(typed, &text).await;
        let has_left = matches!(submitted, Ok(true));
        if has_left
            && !draft.is_empty()
            && let Err(error) = keyboard.restore_draft(draft).await
        {
            tracing::warn!("cannot put the terminal's draft back: {error:#}");
        }
        drop(keyboard);
        let result = self.await_receipt(has_left, may_be_command(&text)).await;
        Ok(result.unwrap_or_else(|error| SendResult::Unsure(format!("{error:#}"))))
    }

    async fn await_receipt(&mut self, has_left: bool, is_command: bool) -> Result<SendResult> {
        let has_result = |this: &Self| this.typing.as_ref().is_some_and(Typing::has_result);
        // A dialog about an `@` file comes before the log, and so does Gemini CLI's own queue.
        let is_held = |view: &ScreenView| match view {
            ScreenView::Dialog(_) => has_left,
            ScreenView::Composer(composer) => has_left && composer.has_queue(),
            _ => false,
        };
        let is_received = |this: &Self, view: &ScreenView| {
            let is_logged = this.inputs.unrecorded().is_some();
            (has_result(this) || is_logged || is_held(view)).then_some(())
        };
        let limit = if is_command && has_left {
            RECORD_TIMEOUT
        } else {
            RECEIPT_TIMEOUT
        };
        let received = match self.follow(limit, is_received).await {
            // As after `/quit`.
            Err(_) if is_command && self.pane.has_exited().await => {
                return Ok(SendResult::Delivered);
            }
            other => other?,
        };
        // Enter may have completed a command to another name, which is then not known in the log.
        if received.is_none() && !(is_command && has_left) {
            let why = "Gemini CLI has not shown the message.";
            return Ok(SendResult::Unsure(why.into()));
        }
        if !is_command {
            let is_done =
                |this: &Self, view: &ScreenView| (has_result(this) || is_held(view)).then_some(());
            if self.follow(RECORD_TIMEOUT, is_done).await?.is_none() {
                self.chat.expect(TurnState::ReplyDue);
            }
        }
        let typing = self.typing.take().context("no message is being typed")?;
        if let Some(reason) = typing.refusal {
            return Ok(SendResult::Failed(format!("A hook blocked it: {reason}")));
        }
        if is_command && !typing.is_recorded {
            self.chat.expect(TurnState::CommandRunning);
        }
        self.status.begin_work();
        self.report.activity(Activity::Working);
        Ok(SendResult::Delivered)
    }

    /// Gemini CLI attaches nothing by itself, but its file tool can read the project's temporary folder.
    fn with_attachments(&self, message: &Message) -> Result<String> {
        let mut text = String::new();
        for image in &message.images {
            let copy = self.copy_to_project(image, "images")?;
            text += &format!("{IMAGE_PREFIX}{}\n", copy.display());
        }
        let files = message.files.iter();
        let copies = files.map(|file| self.copy_to_project(file, "attachments"));
        let with_copies = Message {
            files: copies.collect::<Result<_>>()?,
            ..message.clone()
        };
        Ok(text + &with_copies.with_files_named().text)
    }

    fn copy_to_project(&self, file: &Path, folder: &str) -> Result<PathBuf> {
        let newest = self.project.as_ref().and_then(|it| it.folders.last());
        let folder = self
            .chat
            .project_folder()
            .or(newest.map(AsRef::as_ref))
            .context("Gemini CLI has no folder for this project yet")?
            .join(folder);
        fs::create_dir_all(&folder)?;
        let copy = folder.join(file.file_name().unwrap_or_default());
        fs::copy(file, &copy)?;
        Ok(copy)
    }
}
