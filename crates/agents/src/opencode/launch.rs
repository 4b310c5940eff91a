//! The processes of a session: a server with a password of its own, and a terminal UI that joins it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    api::{self, Api},
    asking,
    catalog::AS_CONFIGURED,
    messages::{ModelRef, SessionInfo},
};
use crate::{
    Env, Launch, LaunchPlan, ProcessSpec, Ready, SESSION_VARIABLE, Sidecar,
    attach::TERMINAL_VARIABLE, support::files,
};

const PASSWORD_VARIABLE: &str = "OPENCODE_SERVER_PASSWORD";
/// Begins the line in which the server says where it listens.
const LISTENING: &str = "server listening on ";
const ADDRESS_FILE: &str = "opencode-server.json";

/// How to reach a session's server. It is kept in the session's folder.
#[derive(Serialize, Deserialize)]
pub struct Address {
    pub url: String,
    pub password: String,
    /// The conversation that the terminal UI started in.
    pub conversation: String,
}

impl Address {
    pub fn read(dir: &Path) -> Result<Self> {
        let file = std::fs::read(dir.join(ADDRESS_FILE));
        let file = file.context("the address of OpenCode's server has been lost")?;
        Ok(serde_json::from_slice(&file)?)
    }
}

/// The user's arguments, with those that choose the conversation and the folder taken out.
#[derive(Debug, Default, PartialEq)]
struct Arguments {
    conversation: Option<String>,
    continues: bool,
    folder: Option<String>,
    rest: Vec<String>,
}

impl Arguments {
    fn read(args: &[String]) -> Self {
        let mut read = Self::default();
        let mut args = args.iter().cloned();
        while let Some(arg) = args.next() {
            match arg.as_str() {
                "-s" | "--session" => read.conversation = args.next(),
                "-c" | "--continue" => read.continues = true,
                "--standalone" => {}
                "--" => read.folder = args.next(),
                "--prompt" | "--log-level" => {
                    read.rest.push(arg);
                    read.rest.extend(args.next());
                }
                _ if !arg.starts_with('-') => read.folder = Some(arg),
                _ => match arg.strip_prefix("--session=") {
                    Some(id) => read.conversation = Some(id.into()),
                    None => read.rest.push(arg),
                },
            }
        }
        read
    }
}

fn folder(launch: &Launch) -> Result<PathBuf> {
    let named = Arguments::read(&launch.args).folder.unwrap_or_default();
    let folder = launch.cwd.join(&named).canonicalize();
    folder.with_context(|| format!("cannot open the folder {named:?}"))
}

/// Whether Beckon has made this session's OpenCode ask.
pub fn asks(launch: &Launch) -> bool {
    launch.mode.as_ref().is_some_and(|it| it != AS_CONFIGURED)
}

pub async fn plan(launch: &Launch) -> Result<LaunchPlan> {
    ensure!(
        launch.proxy.is_none(),
        "OpenCode's network requests cannot be held"
    );
    ensure!(
        launch.gateway.is_none(),
        "OpenCode takes no gateway: name it as a provider in OpenCode's own settings"
    );
    let password = hex::encode(rand::random::<[u8; 32]>());
    let env = Env::from([(PASSWORD_VARIABLE.into(), password)]);
    let mut server = ProcessSpec {
        argv: launch.command_line(&[]),
        env: env.clone(),
    };
    let serve = ["serve", "--hostname", "127.0.0.1", "--port", "0"];
    server.argv.extend(serve.map(String::from));
    if asks(launch) {
        let (name, value) =
            asking::variable(&launch.program, &folder(launch)?, &launch.env).await?;
        server.env.insert(name, value);
    }
    Ok(LaunchPlan {
        main: ProcessSpec {
            argv: launch.command_line(&[]),
            env,
        },
        sidecar: Some(Sidecar {
            process: server,
            ready: Ready::Prints(LISTENING),
            fallback: None,
        }),
    })
}

/// Opens the conversation on the server at `url`, and points the terminal UI at it.
pub async fn join(launch: &Launch, mut main: ProcessSpec, url: &str) -> Result<ProcessSpec> {
    let password = main.env[PASSWORD_VARIABLE].clone();
    let api = Api::new(url, &password)?;
    let arguments = Arguments::read(&launch.args);
    let folder = folder(launch)?.display().to_string();
    let conversation = open_conversation(&api, launch, &arguments, &folder).await;
    let conversation = conversation.context("cannot open a conversation in OpenCode 2")?;
    if let Some(model) = &launch.model {
        let body = json!({"model": ModelRef::parse(model)?});
        let path = format!("session/{conversation}/model");
        api.post(&path, body).await?;
    }
    hide_password(&api, launch, &conversation).await?;
    let own = ["--server", url, "--session", &conversation];
    main.argv.extend(own.map(String::from));
    main.argv.extend(arguments.rest);
    main.argv.push(folder);
    let address = Address {
        url: url.into(),
        password,
        conversation,
    };
    let file = launch.dir.join(ADDRESS_FILE);
    files::write_private(&file, &serde_json::to_vec(&address)?)?;
    Ok(main)
}

async fn open_conversation(
    api: &Api,
    launch: &Launch,
    arguments: &Arguments,
    folder: &str,
) -> Result<String> {
    if let Some(id) = launch.resume.as_ref().or(arguments.conversation.as_ref()) {
        let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        ensure!(is_plain, "{id:?} is not a conversation's id");
        return Ok(api.get::<SessionInfo>(&format!("session/{id}")).await?.id);
    }
    if arguments.continues {
        let query = [("directory", folder), ("parentID", "null"), ("limit", "1")];
        let newest: Vec<SessionInfo> = api.get(&api::with_query("session", &query)).await?;
        if let Some(newest) = newest.into_iter().next() {
            return Ok(newest.id);
        }
    }
    let body = json!({"location": {"directory": folder}});
    let created: SessionInfo = api::data(api.post("session", body).await?).await?;
    Ok(created.id)
}

/// Gives a conversation's commands the user's environment in place of the server's, which has the password.
pub async fn hide_password(api: &Api, launch: &Launch, conversation: &str) -> Result<()> {
    let mut variables = launch.env.clone();
    variables.remove(TERMINAL_VARIABLE);
    variables.insert(SESSION_VARIABLE.into(), launch.session_id.to_string());
    let path = format!("session/{conversation}/environment");
    let body = json!({"variables": variables});
    api.call(Method::PUT, &path, Some(body)).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_chooses_a_conversation_or_folder_is_taken_out() {
        let line = "--auto --prompt -c --standalone --session=ses_1 sub --log-level info";
        let expected = Arguments {
            conversation: Some("ses_1".into()),
            continues: false,
            folder: Some("sub".into()),
            rest: shlex::split("--auto --prompt -c --log-level info").unwrap(),
        };
        assert_eq!(Arguments::read(&shlex::split(line).unwrap()), expected);
    }
}
