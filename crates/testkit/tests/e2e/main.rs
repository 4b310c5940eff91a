//! End-to-end tests: the real agents in real tmux, and real browsers. Only the model is scripted.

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

/// The same, for each agent that is driven by HTTP or ACP.
macro_rules! for_each_protocol_agent {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test(flavor = "multi_thread")]
            async fn opencode() {
                super::$test("opencode").await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn copilot() {
                super::$test("copilot").await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn gemini_acp() {
                super::$test("gemini-acp").await;
            }
        }
    )*};
}

/// Makes a test for each browser engine out of a function that takes one.
macro_rules! for_each_engine {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use beckon_testkit::browser::Engine;

            #[tokio::test(flavor = "multi_thread")]
            async fn chromium() {
                super::$test(Engine::Chromium).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn firefox() {
                super::$test(Engine::Firefox).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn webkit() {
                super::$test(Engine::WebKit).await;
            }
        }
    )*};
}

mod acp;
mod alias;
mod app_states;
mod attach;
mod browser;
mod changes;
mod chat;
mod claude;
mod claude_features;
mod claude_settings;
mod cli;
mod codex;
mod codex_setups;
mod codex_truth;
mod crashes;
mod delegation;
mod devices;
mod fleet;
mod gemini;
mod gemini_setups;
mod headless;
mod inbox;
mod live_terminal;
mod machines;
mod mid_turn;
mod models;
mod network;
mod once;
mod opencode;
mod overlay;
mod phone;
mod prompts;
mod protocols;
mod push;
mod records;
mod resume;
mod rights;
mod rollback;
mod rules;
mod runs;
mod security;
mod service;
mod session_list;
mod setups;
mod shown;
mod signatures;
mod steering;
mod supervisor;
mod tui;
mod upgrade;
mod way_in;
mod worktrees;

use beckon_testkit::{
    Session, Terminal, World,
    browser::{Browser, Engine, Page, Screen, Target, button, css},
    eventually,
};
use beckon_web::ws_types::{
    Answer, InteractivePrompt, QuestionAnswer, access::ListDevices, calls::StartSession,
};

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
            QuestionAnswer {
                selected: selected.iter().map(|&it| it.into()).collect(),
                text: text.map(Into::into),
            },
        )
    };
    Answer {
        answers: answers.iter().map(one).collect(),
        ..Answer::default()
    }
}

fn command(prompt: &InteractivePrompt) -> &str {
    beckon_web::state::text::command(&prompt.content)
        .unwrap_or_else(|| panic!("no command in {prompt:?}"))
}

fn labels(prompt: &InteractivePrompt) -> Vec<&str> {
    prompt
        .content
        .options
        .iter()
        .map(|option| option.label.as_str())
        .collect()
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

/// A button of the overlay.
fn option(label: &str) -> Target {
    button(label).within(OVERLAY)
}

const OVERLAY: &str = "[role=dialog]";

/// A newly paired browser, showing a session.
async fn page_of(world: &World, session: &Session, screen: Screen) -> Page {
    page_in(Engine::Chromium, world, session, screen).await
}

/// The same in any engine.
async fn page_in(engine: Engine, world: &World, session: &Session, screen: Screen) -> Page {
    let page = Browser::start_with(engine).await.pair(world, screen).await;
    // WebKit can lock its storage for good if a page is left while it saves the device's first key.
    if matches!(engine, Engine::WebKit) {
        let signs = async || {
            world
                .call(&ListDevices {})
                .await
                .last()?
                .signs
                .then_some(())
        };
        eventually("the device has its key", signs).await;
    }
    page.open(&format!("s/{}", session.id)).await;
    // Until then a prompt has a sheet of its own, and a tap as that gives way is dropped.
    page.find(css(".chat")).await;
    page
}

/// An idle session with a title.
async fn titled(world: &World, agent: &str, title: &str) -> Session {
    let request = StartSession {
        title: title.into(),
        ..world.request(agent)
    };
    let session = world.launch(&request).await;
    session.idle().await;
    session
}

/// Runs a script in the project, and gives what it prints.
fn sh(world: &World, script: &str) -> String {
    let output = world.command("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Makes the project a repository, with all that it holds committed.
fn commit_all(world: &World) {
    let script =
        "git init -q; git config user.name Tester; git config user.email tester@example.com
        git add -A; git commit -q --allow-empty -m first; git branch -M main";
    sh(world, script);
}

/// Serves some routes on loopback, and gives the port.
async fn serve(routes: axum::Router) -> u16 {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(axum::serve(listener, routes).into_future());
    port
}

/// A port that was free a moment ago.
fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

/// Writes `cert.pem` and `key.pem` for the world's IP address above the project.
fn make_certificate(world: &World) {
    let script = format!(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
         -keyout ../key.pem -out ../cert.pem -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{}",
        world.ip
    );
    sh(world, &script);
}
