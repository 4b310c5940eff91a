//! The MCP tool that a worker calls for each permission.

use std::sync::Arc;

use axum::http::request::Parts;
use beckon_agents::claude::headless::{self, Approval};
use beckon_web::ws_types::{ActorKind, InteractivePrompt};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, ListToolsResult, PaginatedRequestParams,
        ServerConfig,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde_json::{Value, json};

use super::{Broker, Grant, ToRunner};

const OVER: &str = "This run is over, or was never granted, so nothing can be allowed.";
/// How many of a run's requests may wait at once.
const MAX_WAITING: usize = 64;

pub struct Approver(Broker);

pub fn service(broker: Broker) -> StreamableHttpService<Approver, NeverSessionManager> {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .enforce_origin_validation();
    StreamableHttpService::new(move || Ok(Approver(broker.clone())), Arc::default(), config)
}

/// MCP's own shapes, written as they are on the wire.
pub fn mcp<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("it has the shape that MCP specifies")
}

impl Approver {
    /// The tool's answer, or the reason for a denial.
    async fn decide(&self, grant: &Grant, arguments: &Value) -> Result<Value, String> {
        grant.start.refusal.clone().map_or(Ok(()), Err)?;
        if self
            .0
            .hub
            .prompts()
            .iter()
            .filter(|prompt| prompt.session_id == grant.session)
            .count()
            >= MAX_WAITING
        {
            return Err(format!("{MAX_WAITING} requests are already waiting."));
        }
        let approval = Approval::new(arguments, grant.start.cwd.as_ref())
            .map_err(|error| error.to_string())?;
        let mut held = self
            .0
            .hub
            .hold(
                &grant.session,
                approval.content.clone(),
                grant.start.timeout,
            )
            .map_err(|_| OVER)?;
        let prompt = InteractivePrompt {
            request_id: held.request_id.clone(),
            content: held.content.clone(),
            ..Default::default()
        };
        let _ = grant.runner.send(ToRunner::Asked(Box::new(prompt)));
        let answer = held.answer().await;
        let _ = grant.runner.send(ToRunner::Closed(held.request_id.clone()));
        match answer.ok_or(OVER)? {
            (_, by) if by.kind == ActorKind::Timer => {
                Err("Nobody answered in time, so this was denied.".into())
            }
            (answer, _) => Ok(approval.reply(&answer)),
        }
    }
}

impl ServerHandler for Approver {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(mcp(json!({"tools": {}})))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![mcp(headless::tool())]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let token = context
            .extensions
            .get::<Parts>()
            .map_or("", |request| request.uri.path().trim_matches('/'));
        let grant = self.0.grants.lock().get(token).cloned();
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let decision = match grant {
            None => Err(OVER.into()),
            Some(grant) => tokio::select! {
                biased;
                () = grant.revoked.cancelled() => Err(OVER.into()),
                () = context.ct.cancelled() => Err("The request was withdrawn.".into()),
                decision = self.decide(&grant, &arguments) => decision,
            },
        };
        let text = decision
            .unwrap_or_else(|reason| headless::denial(&reason))
            .to_string();
        Ok(
            rmcp::model::CallToolResult::success(vec![mcp(json!({"type": "text", "text": text}))])
                .into(),
        )
    }
}
