//! Programs built on the test kit.

mod demo;
mod mcp;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Run the real agents on the scripted model, with prompts waiting
    Demo(demo::Args),
    /// An MCP server for the tests, on stdio
    Mcp,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Demo(args) => demo::run(args).await,
        Command::Mcp => mcp::serve().await,
    }
}
