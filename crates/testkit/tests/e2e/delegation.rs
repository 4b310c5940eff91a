//! `beckon run` and `delegate` with workers other than Claude Code.

use beckon_testkit::{World, eventually};
use beckon_web::ws_types::{
    Answer, AnswerResult, Effect, InteractivePrompt, PromptResponse, calls::ListPrompts,
};

use crate::{allow, command, deny};

async fn answer_next(world: &World, answer: Answer) -> InteractivePrompt {
    let open = async || world.call(&ListPrompts {}).await.into_iter().next();
    let prompt = eventually("a prompt is open", open).await;
    let response = PromptResponse {
        request_id: prompt.request_id.clone(),
        response_id: beckon_client::new_id(),
        answer,
        ..PromptResponse::default()
    };
    assert_eq!(world.call(&response).await.result, AnswerResult::Delivered);
    prompt
}

async fn runs_with_the_same_answers_and_exit_codes(agent: &str) {
    let world = World::start().await;
    let run = world.spawn(&["run", agent, "run: touch yes.txt"]);
    let prompt = answer_next(&world, allow()).await;
    assert_eq!(command(&prompt), "touch yes.txt");
    assert_eq!(prompt.content.option_with(Effect::AllowAlways), None);
    let output = run.wait_with_output().await.unwrap();
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("Done:"));
    assert!(world.has("yes.txt"));

    let run = world.spawn(&["run", agent, "--timeout", "30", "run: touch no.txt"]);
    answer_next(&world, deny().with_text("use the Makefile")).await;
    let output = run.wait_with_output().await.unwrap();
    assert_eq!(output.status.code(), Some(3), "{output:?}");
    world.model.hears_message("use the Makefile").await;

    let unanswered = ["run", agent, "--timeout", "1", "run: touch late.txt"];
    let output = world.try_cli(&unanswered).await;
    assert_eq!(output.status.code(), Some(3), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("touch late.txt"));
    assert!(!world.has("no.txt") && !world.has("late.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn codex() {
    runs_with_the_same_answers_and_exit_codes("codex").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn gemini() {
    runs_with_the_same_answers_and_exit_codes("gemini").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn opencode() {
    runs_with_the_same_answers_and_exit_codes("opencode").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn copilot() {
    runs_with_the_same_answers_and_exit_codes("copilot").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn claude_hands_a_task_to_codex_and_none_to_an_agent_that_may_not_ask() {
    let world = World::start().await;
    world.add_mcp_server("beckon", &world.binary, &["mcp", "--inbox"]);
    world.define_agent("wild", "command = ['true']");
    world
        .cli(&["rules", "add", "--allow", "--mcp", "beckon.delegate"])
        .await;
    let session = world.session("claude").await;
    session
        .send(r#"mcp: beckon.delegate {"agent": "codex", "task": "run: touch handed.txt"}"#)
        .await;
    let prompt = eventually("Codex asks", async || {
        let open = world.call(&ListPrompts {}).await;
        open.into_iter().find(|it| it.session_id != session.id)
    })
    .await;
    assert_eq!(command(&prompt), "touch handed.txt");
    session.answer(&prompt, allow()).await;
    world.model.hears_result("Done:").await;
    assert!(world.has("handed.txt"));
    session.idle().await;

    session
        .send(r#"mcp: beckon.delegate {"agent": "wild", "task": "hello"}"#)
        .await;
    world.model.hears_result("may act without asking").await;
}
