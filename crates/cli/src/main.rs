//! The `beckon` binary: arguments and wiring.

mod access;
mod alias;
mod args;
mod asking;
mod attach;
mod chat;
mod control;
mod doctor;
mod help;
mod logging;
mod machines;
mod mcp;
mod output;
mod phone;
mod profiles;
mod prompts;
mod qr;
mod reading;
mod resume;
mod rules;
mod server;
mod server_process;
mod service;
mod sessions;
mod start;
mod worker;

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use args::{Cli, Command};
use beckon_agents::SESSION_VARIABLE;
use clap::CommandFactory;

fn main() -> ExitCode {
    run(Cli::read()).unwrap_or_else(|error| {
        // Whoever was reading, such as `head`, has seen enough.
        if error
            .downcast_ref::<io::Error>()
            .is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe)
        {
            eprintln!(
                "beckon: {}",
                beckon_web::state::text::reveal(&format!("{error:#}"))
            );
        }
        ExitCode::FAILURE
    })
}

fn home() -> Result<PathBuf> {
    match std::env::var_os("BECKON_HOME").filter(|home| !home.is_empty()) {
        Some(home) => Ok(std::path::absolute(home)?),
        None => Ok(dirs::data_dir()
            .context("there is no data folder: set BECKON_HOME")?
            .join("beckon")),
    }
}

fn run(cli: Cli) -> Result<ExitCode> {
    let command = match cli.command {
        Some(Command::Claude(it)) => alias::session_or_exec("claude", it.args)?,
        Some(Command::Codex(it)) => alias::session_or_exec("codex", it.args)?,
        Some(Command::Gemini(it)) => alias::session_or_exec("gemini", it.args)?,
        Some(Command::Opencode(it)) => alias::session_or_exec("opencode", it.args)?,
        Some(command) => command,
        None if io::stdin().is_terminal() && io::stdout().is_terminal() => Command::Chat {
            id: None,
            local: false,
        },
        None => {
            return Ok(help::grouped(Cli::command())
                .print_help()
                .map(|()| ExitCode::SUCCESS)?);
        }
    };
    ensure!(
        !command.needs_a_person() || std::env::var_os(SESSION_VARIABLE).is_none(),
        "this command is refused inside a session that Beckon started, so that an agent cannot answer for you"
    );
    // An agent waits for these, so they start no runtime.
    match command {
        Command::Hook { dir } => beckon_agents::claude::hook::run(&dir).map(|()| ExitCode::SUCCESS),
        Command::StatusLine { dir } => {
            beckon_agents::claude::status_line::run(&dir).map(|()| ExitCode::SUCCESS)
        }
        Command::ReadOnlyHook => beckon_agents::codex::ask::run_hook().map(|()| ExitCode::SUCCESS),
        Command::Exec { file, lead: false } => match beckon_agents::runtime::exec(&file)? {},
        Command::Exec { file, lead: true } => match beckon_agents::runtime::lead(&file)? {},
        Command::Hold { dir, argv } => beckon_agents::acp::holder::run(&dir, &argv),
        command => {
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(2)
                .enable_all()
                .build()?;
            let outcome = runtime.block_on(dispatch(command, &home()?));
            runtime.shutdown_background();
            outcome
        }
    }
}

async fn dispatch(command: Command, home: &Path) -> Result<ExitCode> {
    match command {
        Command::Serve(args) => server::serve(home, args).await?,
        Command::Stop => control::stop(home).await?,
        Command::Restart => control::restart(home).await?,
        Command::Status(format) => return control::status(home, format).await,
        Command::Resume(args) => return resume::run(home, args).await,
        Command::New(args) => return start::new(home, args).await,
        Command::Attach { id } => return attach::attach(home, id.as_deref()).await,
        Command::End { id } => sessions::end(home, &id).await?,
        Command::Sessions(format) => sessions::list(home, format).await?,
        Command::Send { id, text, now } => sessions::send(home, &id, text, now).await?,
        Command::Changes { id, scope, format } => {
            reading::changes(home, &id, scope, format).await?
        }
        Command::Search {
            text,
            limit,
            format,
        } => reading::search(home, text.join(" "), limit, format).await?,
        Command::Prompts(format) => prompts::list(home, format).await?,
        Command::Answer(args) => prompts::answer(home, args).await?,
        Command::Log {
            format,
            verify: true,
            ..
        } => prompts::verify(home, format).await?,
        Command::Log {
            format,
            session,
            limit,
            verify: false,
        } => prompts::log(home, format, session, limit).await?,
        Command::Detect { agent } => prompts::detect(&agent)?,
        Command::Pair { format, login } => access::pair(home, format, login.rights).await?,
        Command::Phone(args) => phone::run(home, args).await?,
        Command::Machines { format, action } => machines::run(home, format, action).await?,
        Command::Join { link, name } => machines::join(home, link, name).await?,
        Command::Leave => machines::leave(home).await?,
        Command::Token { name, login } => access::token(home, name, login.rights).await?,
        Command::Devices { format, action } => access::devices(home, format, action).await?,
        Command::Rules {
            format,
            all,
            machine,
            action,
        } => rules::run(home, format, all, machine, action).await?,
        Command::Run(args) => return worker::run(home, args).await,
        Command::Mcp(args) => mcp::serve(home, args).await?,
        Command::Chat { id, local } => chat::open(home, id, local).await?,
        Command::Login { url } => chat::login(home, &url).await?,
        Command::Logout => chat::logout(home)?,
        Command::Doctor(args) => return doctor::run(home, args).await,
        Command::Service { action } => service::run(home, action).await?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "beckon", &mut script);
            output::line(String::from_utf8(script)?)?;
        }
        Command::ManPages { folder } => help::write_man_pages(Cli::command(), &folder)?,
        Command::Claude(_)
        | Command::Codex(_)
        | Command::Gemini(_)
        | Command::Opencode(_)
        | Command::Hold { .. }
        | Command::Hook { .. }
        | Command::StatusLine { .. }
        | Command::ReadOnlyHook
        | Command::Exec { .. } => {
            unreachable!("they run before the runtime starts")
        }
    }
    Ok(ExitCode::SUCCESS)
}
