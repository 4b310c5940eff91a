//! `mcp`: a stdio MCP server whose tool hands a task to a headless worker.
//!
//! Each of the worker's requests is put to the client as an elicitation, and is in Beckon's inbox meanwhile.

use std::{
    borrow::Cow,
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use beckon_agents::{Agent, form};
use beckon_client::new_id;
use beckon_server::{broker::mcp, config::Config};
use beckon_web::ws_types::{InteractivePrompt, PromptResponse};
use beckon_worker::{Progress, TaskEnd};
use rmcp::{
    ErrorData, Peer, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult,
        PaginatedRequestParams, ProgressNotificationParam, ProtocolVersion, ServerConfig,
        ServerRequest,
    },
    service::{ElicitationMode, PeerRequestOptions, RequestContext},
};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{args::Mcp, server, worker};

const CANNOT_ELICIT: &str = "Denied: the session that delegated this task cannot show permission requests, because its MCP \
    client has no elicitation. Start `beckon mcp` with --inbox to answer them in Beckon.";

/// Progress also keeps a client from timing the call out.
const HEARTBEAT: Duration = Duration::from_secs(10);

struct Delegator {
    home: PathBuf,
    args: Mcp,
}

pub async fn serve(home: &Path, args: Mcp) -> Result<()> {
    let service = Delegator {
        home: home.to_owned(),
        args,
    }
    .serve(rmcp::transport::stdio())
    .await?;
    tokio::select! {
        _ = service.waiting() => Ok(()),
        stopped = server::stop_signal() => stopped.map(drop),
    }
}

impl ServerHandler for Delegator {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(mcp(json!({"tools": {}}))).with_server_info(mcp(
            json!({"name": "beckon", "version": env!("CARGO_PKG_VERSION")}),
        ))
    }

    /// In later versions a server cannot ask anything while a call is running.
    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        ProtocolVersion::KNOWN_VERSIONS
            .iter()
            .filter(|it| **it <= ProtocolVersion::LATEST_WITH_INITIALIZE)
            .cloned()
            .collect()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let task = json!({"type": "string", "description": "The whole task. The worker sees nothing else."});
        let cwd = json!({"type": "string", "description": "The folder to work in. The default is this one."});
        let about = format!(
            "Which agent does it, such as claude, codex, gemini, opencode or copilot. The default is {}.",
            self.args.agent
        );
        let agent = json!({"type": "string", "description": about});
        Ok(ListToolsResult::with_all_items(vec![mcp(json!({
            "name": "delegate",
            "description": "Hands a task to a headless coding agent and returns its result. The user approves what it does.",
            "inputSchema": {"type": "object", "properties": {"task": task, "cwd": cwd, "agent": agent}, "required": ["task"]},
        }))]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name != "delegate" {
            return Err(ErrorData::invalid_params(
                format!("unknown tool {:?}", request.name),
                None,
            ));
        }
        let (text, failed) = match self
            .delegate(&request.arguments.unwrap_or_default().into(), &context)
            .await
        {
            Ok(TaskEnd {
                text,
                failed,
                denied,
            }) => (
                denied
                    .iter()
                    .fold(text, |text, call| format!("{text}\nDenied: {call}")),
                failed,
            ),
            Err(error) => (format!("{error:#}"), true),
        };
        let content = vec![mcp(json!({"type": "text", "text": text}))];
        Ok(if failed {
            CallToolResult::error(content)
        } else {
            CallToolResult::success(content)
        }
        .into())
    }
}

impl Delegator {
    /// Naming another agent must not shed the limits that the user has set for workers.
    fn agent(&self, named: Option<&str>) -> Result<Arc<dyn Agent>> {
        let usual = &self.args.agent;
        let name = named.unwrap_or(usual);
        ensure!(
            name == usual || self.args.worker.args.is_empty(),
            "this server was started with arguments for {usual}, so it delegates to no other agent"
        );
        let agent = Config::agent_in(&self.home, name)?;
        match worker::may_act_unasked(&*agent) {
            Some(why) => bail!(why),
            None => Ok(agent),
        }
    }

    async fn delegate(
        &self,
        arguments: &Value,
        context: &RequestContext<RoleServer>,
    ) -> Result<TaskEnd> {
        let task = arguments["task"].as_str().context("the task is missing")?;
        let cwd = arguments["cwd"].as_str().unwrap_or(".");
        let elicits = context
            .peer
            .supported_elicitation_modes()
            .contains(&ElicitationMode::Form);
        let refusal = (!elicits && !self.args.inbox).then(|| CANNOT_ELICIT.to_owned());
        let agent = self.agent(arguments["agent"].as_str())?;
        let mut worker = worker::start(
            &self.home,
            &*agent,
            task.into(),
            cwd.as_ref(),
            &self.args.worker,
            refusal,
        )
        .await?;
        // Dropping a guard withdraws its elicitation.
        let mut asking = JoinSet::new();
        let mut open = HashMap::new();
        let mut heartbeat = tokio::time::interval(HEARTBEAT);
        let mut status = "Working".to_owned();
        let mut steps = 0.0;
        let ending = loop {
            tokio::select! {
                () = context.ct.cancelled() => break None,
                Some(answered) = asking.join_next() => if let Some(response) = answered? {
                    worker.answer(response).await?;
                },
                _ = heartbeat.tick() => if let Some(token) = context.meta.get_progress_token() {
                    steps += 1.0;
                    context.peer.notify_progress(ProgressNotificationParam::new(token, steps).with_message(&status)).await?;
                },
                happening = worker.wait() => match worker.handle(happening).await? {
                    Progress::Finished(ending) => break Some(ending),
                    Progress::Asked(prompt) => {
                        status = format!("Waiting for an answer: {}", beckon_web::state::text::subject(&prompt.content));
                        heartbeat.reset_immediately();
                        let withdrawn = CancellationToken::new();
                        open.insert(prompt.request_id.clone(), withdrawn.clone().drop_guard());
                        if elicits {
                            asking.spawn(elicit(context.peer.clone(), *prompt, withdrawn));
                        }
                    }
                    Progress::Closed(request) => {
                        open.remove(&request);
                        status = "Working".into();
                    }
                    Progress::Said(_) | Progress::Other => {}
                },
            }
        };
        drop((open, worker));
        asking.join_all().await;
        let Some(ending) = ending else {
            bail!("the task was cancelled")
        };
        Ok(ending)
    }
}

/// Anything but a well-formed acceptance is a denial.
async fn elicit(
    client: Peer<RoleServer>,
    prompt: InteractivePrompt,
    withdrawn: CancellationToken,
) -> Option<PromptResponse> {
    let request: ServerRequest =
        mcp(json!({"method": "elicitation/create", "params": form::elicitation(&prompt.content)}));
    let result = match client
        .send_cancellable_request(request, PeerRequestOptions::no_options())
        .await
    {
        Ok(mut pending) => tokio::select! {
            reply = &mut pending.rx => reply.ok().and_then(Result::ok).and_then(|it| serde_json::to_value(it).ok()),
            () = withdrawn.cancelled() => {
                let _ = pending.cancel(Some("It was answered in Beckon, or is no longer needed.".into())).await;
                return None;
            }
        },
        Err(_) => None,
    };
    let answer = form::elicited(&prompt.content, &result.unwrap_or_default());
    Some(PromptResponse {
        request_id: prompt.request_id,
        response_id: new_id(),
        answer,
        ..PromptResponse::default()
    })
}
