//! The MCP tool that a worker calls for each permission.

use std::sync::Arc;

use axum::http::request::Parts;
use beckon_agents::headless::approval_tool::{self, Approval};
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

use super::{Broker, Grant, grant::OVER};

/// The MCP server that offers the tool.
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
        let approval = Approval::new(arguments, grant.start.cwd.as_ref())
            .map_err(|error| error.to_string())?;
        let answer = grant.ask(&self.0.hub, approval.content.clone()).await?;
        Ok(approval.reply(&answer))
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
        Ok(ListToolsResult::with_all_items(vec![mcp(
            approval_tool::tool(),
        )]))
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
            .unwrap_or_else(|reason| approval_tool::denial(&reason))
            .to_string();
        Ok(
            rmcp::model::CallToolResult::success(vec![mcp(json!({"type": "text", "text": text}))])
                .into(),
        )
    }
}
