//! Headless runs, and delegation over MCP.

use std::{os::unix::fs::PermissionsExt, path::PathBuf, sync::Arc};

use beckon_testkit::{
    Session, World,
    browser::{Browser, PHONE},
    eventually, until,
};
use beckon_web::ws_types::{Answer, InteractivePrompt, Status, calls::ListSessions};
use parking_lot::Mutex;
use rmcp::{
    ClientHandler, ErrorData, RoleClient, ServiceExt,
    model::{ClientConfig, ElicitRequestParams, ElicitResult, ProgressNotificationParam},
    service::{NotificationContext, PeerRequestOptions, RequestContext, RunningService},
    transport::TokioChildProcess,
};
use serde_json::{Value, from_value, json};

use crate::{allow, command, deny, option};

/// The newest headless session with a prompt, and that prompt.
async fn waiting(world: &World, about: &str) -> (Session, InteractivePrompt) {
    eventually("a worker asks", async || {
        let open = world
            .call(&beckon_web::ws_types::calls::ListPrompts {})
            .await;
        let prompt = open
            .into_iter()
            .find(|it| it.content.tool_name.is_some() && command(it).contains(about))?;
        let session = world
            .call(&ListSessions {})
            .await
            .into_iter()
            .find(|it| it.session_id == prompt.session_id)?;
        Some((Session::new(world, session), prompt))
    })
    .await
}

fn config_of(world: &World, session: &Session) -> (PathBuf, String) {
    let file = world
        .path(&format!("../data/run/{}", session.id))
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("mcp.json");
    let config: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    (
        file,
        config["mcpServers"]["beckon_broker"]["url"]
            .as_str()
            .unwrap()
            .to_owned(),
    )
}

/// Calls the broker's tool as a worker would.
async fn approve(url: String, command: &str) -> String {
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "approve", "arguments": {"tool_name": "Bash", "input": {"command": command}}}});
    let mut curl = tokio::process::Command::new("curl");
    curl.args([
        "-sS",
        "-H",
        "Accept: application/json, text/event-stream",
        "--json",
        &call.to_string(),
        &url,
    ]);
    String::from_utf8(curl.output().await.unwrap().stdout).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_tells_success_denial_and_failure_apart() {
    let world = World::start().await;
    let page = Browser::start().await.pair(&world, PHONE).await;
    let run = world.spawn(&["run", "claude", "run: touch allowed.txt"]);
    page.click(option("Allow")).await;
    let output = run.wait_with_output().await.unwrap();
    assert!(
        output.status.success() && output.stdout.starts_with(b"Done") && world.has("allowed.txt"),
        "{output:?}"
    );

    let run = world.spawn(&["run", "claude", "run: touch denied.txt"]);
    let (session, prompt) = waiting(&world, "denied").await;
    session
        .answer(&prompt, deny().with_text("use the Makefile"))
        .await;
    let output = run.wait_with_output().await.unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&output.stderr).contains("Denied: Bash: touch denied.txt"));
    session.reply("use the Makefile").await;
    assert_eq!(session.state().await.status, Status::Ended);

    assert_eq!(
        world
            .try_cli(&["run", "claude", "--timeout", "1", "run: touch late.txt"])
            .await
            .status
            .code(),
        Some(3)
    );
    world.model.hears_result("Nobody answered in time").await;
    assert_eq!(
        world
            .try_cli(&["run", "claude", "hello", "--", "--no-such-flag"])
            .await
            .status
            .code(),
        Some(1)
    );
    assert!(!world.has("denied.txt") && !world.has("late.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_grant_is_its_runs_alone_and_ends_with_it() {
    let world = World::start().await;
    let mut crashing = world.spawn(&["run", "claude", "run: touch one.txt"]);
    let surviving = world.spawn(&["run", "claude", "run: touch two.txt"]);
    let ((one, _), (two, prompt)) = (waiting(&world, "one").await, waiting(&world, "two").await);
    let ((file, url), (_, other_url)) = (config_of(&world, &one), config_of(&world, &two));
    assert!(url.starts_with("http://127.0.0.1:") && url != other_url);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let quick = tokio::spawn(approve(url.clone(), "quick"));
    let held = tokio::spawn(approve(url.clone(), "held"));
    let (asker, beside) = waiting(&world, "quick").await;
    assert_eq!(asker.id, one.id, "a token asks only in its own run's name");
    asker.answer(&beside, allow()).await;
    assert!(
        quick.await.unwrap().contains(r#"\"allow\""#),
        "a waiting request blocks no other"
    );
    waiting(&world, "held").await;

    crashing.kill().await.unwrap();
    assert!(held.await.unwrap().contains("This run is over"));
    assert!(approve(url, "later").await.contains("This run is over"));
    until("its configuration has gone", || !file.exists()).await;
    assert!(one.prompts().await.is_empty() && !world.has("one.txt"));

    two.answer(&prompt, allow()).await;
    assert!(surviving.wait_with_output().await.unwrap().status.success() && world.has("two.txt"));
    assert!(
        approve(other_url, "later")
            .await
            .contains("This run is over")
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it waits five and a half minutes"]
async fn a_wait_outlasts_claude_codes_own_limits() {
    let world = World::start().await;
    let run = world.spawn(&[
        "run",
        "claude",
        "--timeout",
        "900",
        "run: touch patient.txt",
    ]);
    let (session, prompt) = waiting(&world, "patient").await;
    tokio::time::sleep(std::time::Duration::from_secs(330)).await;
    session.answer(&prompt, allow()).await;
    assert!(run.wait_with_output().await.unwrap().status.success() && world.has("patient.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn claude_code_delegates_to_claude_code() {
    let world = World::start().await;
    let add = world
        .command("claude")
        .args(["mcp", "add", "beckon", "--"])
        .arg(&world.binary)
        .arg("mcp")
        .output()
        .unwrap();
    assert!(add.status.success());
    let session = world.session("claude").await;
    session
        .choose(
            &session
                .ask(r#"mcp: beckon.delegate {"task": "run: touch here.txt ;; touch inbox.txt"}"#)
                .await,
            "allow-always",
        )
        .await;

    let elicitation = session.prompt().await;
    assert!(
        elicitation.content.description.contains("touch here.txt"),
        "{elicitation:?}"
    );
    session.answer(&elicitation, allow()).await;
    world.gains("here.txt").await;

    let page = Browser::start().await.pair(&world, PHONE).await;
    waiting(&world, "inbox.txt").await;
    session.prompt().await;
    page.click(option("Allow")).await;
    world.gains("inbox.txt").await;
    session.idle().await;
    session.reply("Done").await;
}

#[derive(Clone, Default)]
struct Orchestrator {
    elicits: bool,
    /// The result of the next elicitation. With none, it waits to be withdrawn.
    reply: Arc<Mutex<Option<Value>>>,
    log: Arc<Mutex<Vec<String>>>,
}

impl ClientHandler for Orchestrator {
    fn get_info(&self) -> ClientConfig {
        let capabilities = if self.elicits {
            json!({"elicitation": {"form": {}}})
        } else {
            json!({})
        };
        from_value(json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": {"name": "test", "version": "0"}})).unwrap()
    }

    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let Some(reply) = self.reply.lock().take() else {
            self.log.lock().push("asked".into());
            context.ct.cancelled().await;
            self.log.lock().push("withdrawn".into());
            return Err(ErrorData::internal_error("withdrawn", None));
        };
        from_value(reply).map_err(|_| ErrorData::internal_error("broken", None))
    }

    async fn on_progress(
        &self,
        progress: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        self.log.lock().extend(progress.message);
    }
}

impl Orchestrator {
    async fn connect(&self, world: &World, args: &[&str]) -> RunningService<RoleClient, Self> {
        let mut command = tokio::process::Command::from(world.command(&world.binary));
        command.arg("mcp").args(args);
        self.clone()
            .serve(TokioChildProcess::new(command).unwrap())
            .await
            .unwrap()
    }

    async fn logs(&self, entry: &str) {
        until(entry, || {
            self.log
                .lock()
                .extract_if(.., |logged| logged == entry)
                .next()
                .is_some()
        })
        .await;
    }
}

fn task(file: &str) -> Value {
    json!({"name": "delegate", "arguments": {"task": format!("run: touch {file}")}})
}

async fn delegate(client: &RunningService<RoleClient, Orchestrator>, file: &str) -> String {
    json!(
        client
            .call_tool(from_value(task(file)).unwrap())
            .await
            .unwrap()
    )
    .to_string()
}

#[tokio::test(flavor = "multi_thread")]
async fn only_an_accepted_elicitation_allows() {
    let world = World::start().await;
    let orchestrator = Orchestrator {
        elicits: true,
        ..Default::default()
    };
    let client = orchestrator.connect(&world, &[]).await;
    let replies = [
        json!({"action": "decline"}),
        json!({"action": "cancel"}),
        json!({"action": "accept", "content": "?"}),
        json!("an error"),
        json!({"action": "accept"}),
    ];
    for (number, reply) in replies.into_iter().enumerate() {
        *orchestrator.reply.lock() = Some(reply);
        let result = delegate(&client, "a.txt").await;
        assert_eq!(
            (world.has("a.txt"), result.contains("Denied: Bash")),
            (number == 4, number != 4),
            "{result}"
        );
    }
    orchestrator
        .logs("Waiting for an answer: touch a.txt")
        .await;

    tokio::join!(delegate(&client, "inbox.txt"), async {
        let (session, prompt) = waiting(&world, "inbox").await;
        orchestrator.logs("asked").await;
        session.answer(&prompt, Answer::option("allow")).await;
        orchestrator.logs("withdrawn").await;
    });
    assert!(world.has("inbox.txt"));

    let start = async |file| {
        let request = from_value(json!({"method": "tools/call", "params": task(file)})).unwrap();
        (
            client
                .send_cancellable_request(request, PeerRequestOptions::no_options())
                .await
                .unwrap(),
            waiting(&world, file).await.0,
        )
    };
    let ((call, cancelled), (_call, abandoned)) =
        (start("cancelled.txt").await, start("abandoned.txt").await);
    call.cancel(None).await.unwrap();
    cancelled
        .until("it is cancelled", |it| it.status == Status::Ended)
        .await;
    client.cancel().await.unwrap();
    abandoned
        .until("it is abandoned", |it| it.status == Status::Ended)
        .await;
    assert!(!world.has("cancelled.txt") && !world.has("abandoned.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_cannot_elicit_is_denied_unless_the_inbox_is_chosen() {
    let world = World::start().await;
    let orchestrator = Orchestrator::default();
    assert!(
        delegate(&orchestrator.connect(&world, &[]).await, "a.txt")
            .await
            .contains("has no elicitation")
    );
    assert!(!world.has("a.txt"));
    let client = orchestrator.connect(&world, &["--inbox"]).await;
    tokio::join!(delegate(&client, "a.txt"), async {
        let (session, prompt) = waiting(&world, "a.txt").await;
        session.answer(&prompt, allow()).await;
    });
    assert!(world.has("a.txt"));
}
