//! End-to-end tests: the real agents in real tmux, and real Chromium. Only the model is scripted.

/// Makes a test for each agent out of a function that takes the agent's name.
macro_rules! for_each_agent {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test(flavor = "multi_thread")]
            async fn claude() {
                super::$test("claude").await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn codex() {
                super::$test("codex").await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn gemini() {
                super::$test("gemini").await;
            }
        }
    )*};
}

mod claude;
mod codex;
mod crashes;
mod gemini;
mod once;
mod prompts;
mod steering;

use beckon_testkit::{Session, Terminal};
use beckon_web::ws_types::{Answer, InteractivePrompt, QuestionAnswer};

fn allow() -> Answer {
    Answer::option("allow")
}

fn deny() -> Answer {
    Answer::option("deny")
}

/// Answers by question id: the options chosen, and any text.
fn form(answers: &[(&str, &[&str], Option<&str>)]) -> Answer {
    let one = |&(id, selected, text): &(&str, &[&str], Option<&str>)| {
        (
            id.to_owned(),
            QuestionAnswer { selected: selected.iter().map(|&it| it.into()).collect(), text: text.map(Into::into) },
        )
    };
    Answer { answers: answers.iter().map(one).collect(), ..Answer::default() }
}

fn command(prompt: &InteractivePrompt) -> &str {
    beckon_web::state::text::command(&prompt.content).unwrap_or_else(|| panic!("no command in {prompt:?}"))
}

fn labels(prompt: &InteractivePrompt) -> Vec<&str> {
    prompt.content.options.iter().map(|option| option.label.as_str()).collect()
}

/// Text that an agent's command dialog shows, and nothing else does.
fn dialog_text(session: &Session) -> &'static str {
    match session.agent.as_str() {
        "claude" => "Do you want to proceed?",
        "codex" => "Yes, proceed",
        _ => "Allow once",
    }
}

/// Waits until a person could answer the dialog in this terminal.
async fn dialog_is_read(terminal: &Terminal, session: &Session) {
    terminal.shows(dialog_text(session)).await;
    terminal.pause().await;
}
