//! Programs built on the test kit.

mod bench;
mod demo;
mod mcp;
mod replay;
mod screenshots;
mod smoke;
mod soak;
mod upgrade;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Run the real agents on the scripted model, with prompts waiting
    Demo(demo::Args),
    /// An MCP server for the tests, on stdio
    Mcp,
    /// Measure Beckon beside its peers, and print a table
    Bench(bench::Args),
    /// Answer this many prompts of the real agents through races, rules, stalls, kills and a cut link
    Soak {
        #[arg(default_value_t = 10_000)]
        prompts: usize,
    },
    /// Check that the binary which BECKON_BIN names serves the app and delivers an answer
    Smoke,
    /// Replace a released binary with this build while the real agents wait for answers
    Upgrade(upgrade::Args),
    /// Save the app's screens into a folder
    Screenshots { folder: std::path::PathBuf },
    /// Stand in for Gemini CLI by replaying its screens, for the benchmark
    Replay,
}

#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Demo(args) => demo::run(args).await,
        Command::Mcp => mcp::serve().await,
        Command::Bench(args) => bench::run(args).await,
        Command::Soak { prompts } => soak::run(prompts).await,
        Command::Smoke => smoke::run().await,
        Command::Upgrade(args) => upgrade::run(args).await,
        Command::Screenshots { folder } => screenshots::run(&folder).await,
        Command::Replay => replay::run(),
    }
}
