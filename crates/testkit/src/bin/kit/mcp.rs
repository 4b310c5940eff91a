//! An MCP server with two tools: `write` makes a file, and `form` asks the user.

use std::borrow::Cow;

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult,
        PaginatedRequestParams, ProtocolVersion, ServerConfig,
    },
    service::RequestContext,
};
use serde_json::{Value, from_value, json};

struct Fixture;

pub async fn serve() -> anyhow::Result<()> {
    Ok(Fixture
        .serve(rmcp::transport::stdio())
        .await?
        .waiting()
        .await
        .map(drop)?)
}

impl ServerHandler for Fixture {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(from_value(json!({"tools": {}})).unwrap())
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        vec![ProtocolVersion::V_2025_06_18, ProtocolVersion::V_2025_11_25].into()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}});
        let tools = json!([
            {"name": "write", "description": "Makes a file", "inputSchema": schema, "annotations": {"destructiveHint": true}},
            {"name": "form", "description": "Asks the user", "inputSchema": schema, "annotations": {"readOnlyHint": true}},
        ]);
        Ok(ListToolsResult::with_all_items(from_value(tools).unwrap()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let text = if request.name == "write" {
            format!(
                "{:?}",
                std::fs::write(
                    Value::from(request.arguments)["path"]
                        .as_str()
                        .unwrap_or("mcp.txt"),
                    "written"
                )
            )
        } else {
            let fields = json!({"name": {"type": "string", "title": "Name"}, "target": {"type": "string", "title": "Target", "enum": ["dev", "prod"]}, "sure": {"type": "boolean", "title": "Sure"}});
            let form = json!({"mode": "form", "message": "Where to deploy?", "requestedSchema": {"type": "object", "properties": fields, "required": ["name"]}});
            json!(
                context
                    .peer
                    .create_elicitation(from_value(form).unwrap())
                    .await
                    .ok()
            )
            .to_string()
        };
        Ok(CallToolResult::success(vec![
            from_value(json!({"type": "text", "text": text})).unwrap(),
        ])
        .into())
    }
}
