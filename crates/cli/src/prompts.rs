//! `prompts`, `answer`, `log` and `detect`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use beckon_client::new_id;
use beckon_web::{
    state::{
        disclosure::disclose,
        text::{on_machine, subject},
    },
    ws_types::{
        Answer, AnswerResult, InteractivePrompt, PromptOption, PromptResponse, ServerMessage,
        calls::{ListDecisions, ListPrompts},
        describe_ending,
        signature::VerifyLedger,
    },
};

use crate::{
    args::{AnswerArgs, Format},
    output, server, sessions,
};

fn frame(prompt: InteractivePrompt) -> ServerMessage {
    ServerMessage::InteractivePrompt(Box::new(prompt))
}

pub async fn list(home: &Path, format: Format) -> Result<()> {
    let prompts = server::running(home).await?.call(&ListPrompts {}).await?;
    if format.json {
        return output::json(&prompts.into_iter().map(frame).collect::<Vec<_>>());
    }
    if prompts.is_empty() {
        eprintln!("Nothing is waiting.");
    }
    prompts
        .iter()
        .try_for_each(|prompt| output::line(describe(prompt)))
}

fn describe(prompt: &InteractivePrompt) -> String {
    let content = &prompt.content;
    let option = |it: &PromptOption| {
        format!(
            "--option {}: {}. {}",
            it.value,
            it.label,
            it.detail.as_deref().unwrap_or_default()
        )
    };
    let mut lines = vec![content.description.clone(), disclose(content, "").to_text()];
    lines.extend(content.screen.iter().map(|screen| screen.text.clone()));
    for question in &content.questions {
        let values: Vec<_> = question
            .options
            .iter()
            .map(|option| option.value.as_str())
            .collect();
        lines.push(format!(
            "question {}: {} [{}]",
            question.id,
            question.title,
            values.join(", ")
        ));
    }
    if prompt.takes_answers() {
        lines.extend(content.options.iter().map(option));
    }
    lines.extend(prompt.note.clone());
    let body: String = lines
        .iter()
        .flat_map(|text| text.lines())
        .map(|line| format!("    {}\n", line.trim_end()))
        .collect();
    format!(
        "{}  {} (session {})\n{body}",
        prompt.request_id,
        on_machine(&prompt.machine, &content.title),
        prompt.session_id
    )
}

pub async fn answer(home: &Path, args: AnswerArgs) -> Result<()> {
    let answers = args
        .answers
        .map(|json| serde_json::from_str(&json))
        .transpose()
        .context("--answers is not valid")?;
    let answer = Answer {
        selected_option: args.option,
        text_value: args.text,
        answers: answers.unwrap_or_default(),
    };
    let response = PromptResponse {
        request_id: args.request.into(),
        response_id: new_id(),
        answer,
        ..PromptResponse::default()
    };
    let result = server::running(home).await?.call(&response).await?;
    let verdict = match result.result {
        AnswerResult::Delivered => return Ok(()),
        AnswerResult::TooLate => "came too late",
        AnswerResult::Invalid => "is invalid",
        AnswerResult::Failed => "was not taken, and the prompt is still open",
        AnswerResult::Unsure => "may not have been taken",
    };
    bail!("the answer {verdict}. {}", result.message)
}

pub async fn log(home: &Path, format: Format, session: Option<String>, limit: usize) -> Result<()> {
    let client = server::started(home).await?;
    let session_id = match session {
        Some(id) => Some(
            sessions::find(&client, &id)
                .await
                .map_or(id.into(), |session| session.session_id),
        ),
        None => None,
    };
    let decisions = client
        .call(&ListDecisions {
            session_id,
            limit: Some(limit),
        })
        .await?;
    output::list(
        format,
        &decisions,
        ["WHEN", "SESSION", "DECISION", "REQUEST"],
        |it| {
            let request = format!(
                "{}: {}",
                on_machine(&it.prompt.machine, &it.prompt.content.title),
                subject(&it.prompt.content)
            );
            [
                output::time(it.decided_at),
                it.prompt.session_id.to_string(),
                describe_ending(it.outcome, &it.by),
                request,
            ]
        },
    )
}

pub async fn verify(home: &Path, format: Format) -> Result<()> {
    let found = server::started(home).await?.call(&VerifyLedger {}).await?;
    if format.json {
        output::json(&found)?;
    } else {
        for entry in &found.wrong {
            output::line(format!("{}: {}", entry.request_id, entry.why))?;
        }
        output::line(format!(
            "Decisions: {} signed and verified, {} unsigned, {} wrong.",
            found.verified,
            found.unsigned,
            found.wrong.len()
        ))?;
    }
    ensure!(found.wrong.is_empty(), "the ledger is not as it was signed");
    Ok(())
}

pub fn detect(agent: &str) -> Result<()> {
    let content = beckon_agents::find(agent)?.detect(&output::text_or_stdin("-".into())?);
    output::json(&content.map(|content| {
        frame(InteractivePrompt {
            content,
            ..InteractivePrompt::default()
        })
    }))
}
