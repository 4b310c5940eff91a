//! Beckon's full-screen terminal client. It knows only the wire, through a [`Backend`], and runs no agent.

mod app;
mod backend;
mod commands;
mod editor;
mod render;
mod streaming_reply;

use std::{io::stdout, sync::Arc, time::Duration};

use anyhow::Result;
pub use backend::{Backend, Incoming, LocalMachine, Profile, RealServer};
use beckon_web::ws_types::{Millis, SessionId};
use crossterm::{
    event::{DisableBracketedPaste, EnableBracketedPaste, EventStream},
    execute,
};
use futures_util::StreamExt;
use ratatui::DefaultTerminal;
use tokio::sync::mpsc;

use crate::{
    app::{App, ExitReason},
    render::Theme,
};

/// How often the countdown is drawn while a prompt is up.
const TICK: Duration = Duration::from_millis(250);

fn now() -> Millis {
    std::time::UNIX_EPOCH
        .elapsed()
        .map_or(0, |since| since.as_millis() as Millis)
}

/// The terminal in full-screen mode. Dropping it, as a panic does, gives the terminal back as it was.
struct Screen(DefaultTerminal);

impl Screen {
    fn enter() -> Result<Self> {
        let screen = Self(ratatui::try_init()?);
        execute!(stdout(), EnableBracketedPaste)?;
        Ok(screen)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = execute!(stdout(), DisableBracketedPaste);
        ratatui::restore();
    }
}

pub async fn run(backend: impl Backend, session: Option<SessionId>) -> Result<()> {
    let backend: Arc<dyn Backend> = Arc::new(backend);
    let ((frames, outgoing), (incoming, mut news)) =
        (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let (replies, mut replied) = mpsc::unbounded_channel();
    let mut app = App::new(backend.clone(), frames, replies, session);
    let theme = Theme::from_environment();
    tokio::spawn(async move { backend.stay_connected(outgoing, incoming).await });
    loop {
        let mut screen = Screen::enter()?;
        let mut keys = EventStream::new();
        let exit = loop {
            if let Some(exit) = app.exit.take() {
                break exit;
            }
            if news.is_empty() {
                screen
                    .0
                    .draw(|frame| render::draw(frame, &mut app, &theme))?;
            }
            tokio::select! {
                event = keys.next() => match event {
                    Some(event) => app.input(event?),
                    None => return Ok(()),
                },
                Some(news) = news.recv() => app.receive(news),
                Some(then) = replied.recv() => then(&mut app),
                () = tokio::time::sleep(TICK), if app.overlay.is_some() => {}
            }
            app.refresh();
        };
        drop((screen, keys));
        match exit {
            ExitReason::Quit => return Ok(()),
            ExitReason::Refused(why) => anyhow::bail!("{why}, and then `beckon login LINK` here"),
            ExitReason::Attach(mut command) => drop(command.status()?),
        }
    }
}
