//! A user's machine in a temporary folder: a fresh home, a project, the scripted model and a Beckon server.

mod agents;
mod machines;

use std::{
    collections::BTreeMap,
    fs::{self, File},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
};

use beckon_agents::tmux::sockets;
use beckon_client::Client;
use beckon_common::files;
use beckon_web::ws_types::{Call, access::GetServer, calls::StartSession};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Host, Session, eventually, model::Model};

/// The agents whose terminals Beckon reads, all of which the first release had.
pub const AGENTS: [&str; 3] = ["claude", "codex", "gemini"];
/// The agents that Beckon drives by HTTP or ACP. The last is Gemini CLI in its ACP mode, from `config.toml`.
pub const PROTOCOL_AGENTS: [&str; 3] = ["opencode", "copilot", "gemini-acp"];

const KEY: &str = "dummy-key-for-the-scripted-model";

fn built(name: &str) -> PathBuf {
    let here = std::env::current_exe().unwrap();
    let found = here
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join(name))
        .find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("{name} is not built: use scripts/test"))
}

pub fn kit_binary() -> PathBuf {
    built("kit")
}

pub struct World {
    pub model: Model,
    /// The whole environment of the server, the command line and the agents.
    pub env: BTreeMap<String, String>,
    pub binary: PathBuf,
    pub root: PathBuf,
    /// Zero until the server has first started.
    pub port: u16,
    pub client: Client,
    /// The IP address that the server listens on.
    pub ip: String,
    /// Where all of it runs, unless that is the test's own network namespace.
    host: Option<Host>,
    server: Option<Child>,
    _folder: TempDir,
}

impl World {
    pub async fn start() -> Self {
        let mut world = Self::prepare().await;
        world.serve(&[]).await;
        world
    }

    /// A world whose server has not started. It must be in a network namespace that has only loopback.
    pub async fn prepare() -> Self {
        Self::prepare_on(None)
    }

    /// The same, on a host of its own if one is given.
    pub fn prepare_on(host: Option<&Host>) -> Self {
        let devices = fs::read_to_string("/proc/self/net/route").unwrap_or_default();
        assert!(
            devices
                .lines()
                .skip(1)
                .all(|route| route.starts_with("lo\t")),
            "the agents could reach outside hosts: use scripts/test"
        );
        // Short, since it is part of the paths of sockets.
        let folder = tempfile::Builder::new()
            .prefix("bk")
            .tempdir_in("/tmp")
            .unwrap();
        let root = folder.path().canonicalize().unwrap();
        let model = Model::start(match host {
            Some(host) => host.listen(),
            None => TcpListener::bind("127.0.0.1:0").unwrap(),
        });
        let at = |path: &str| root.join(path).display().to_string();
        let needed = AGENTS
            .into_iter()
            .chain(["opencode", "copilot", "node", "tmux"])
            .map(|name| which::which(name).unwrap_or_else(|_| panic!("{name} is missing")));
        let folders = needed.map(|program| program.parent().unwrap().display().to_string());
        let path = [at("bin")]
            .into_iter()
            .chain(folders)
            .chain(["/usr/bin:/bin".into()])
            .collect::<Vec<_>>()
            .join(":");
        let env = [
            ("PATH", &*path),
            ("HOME", &at("home")),
            ("TMPDIR", &at("tmp")),
            ("BECKON_HOME", &at("data")),
            ("LANG", "C.UTF-8"),
            ("SHELL", "/bin/bash"),
            ("COLORTERM", "truecolor"),
            ("ANTHROPIC_API_KEY", KEY),
            ("ANTHROPIC_BASE_URL", &model.url),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("CODEX_HOME", &at("home/.codex")),
            ("MOCK_KEY", KEY),
            ("GEMINI_API_KEY", KEY),
            ("GOOGLE_GEMINI_BASE_URL", &model.url),
            ("METADATA_SERVER_DETECTION", "none"),
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_AUTO_UPDATE", "false"),
            ("COPILOT_PROVIDER_BASE_URL", &format!("{}/v1", model.url)),
            ("COPILOT_PROVIDER_API_KEY", KEY),
            ("COPILOT_MODEL", "scripted"),
        ];
        let env = env
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        let binary = std::env::var_os("BECKON_BIN").map_or_else(|| built("beckon"), PathBuf::from);
        let world = Self {
            client: Client::local(root.join("data")),
            model,
            env,
            binary,
            root,
            port: 0,
            ip: "127.0.0.1".into(),
            host: host.cloned(),
            server: None,
            _folder: folder,
        };
        world.furnish();
        world.use_tmux(&which::which("tmux").unwrap());
        world
    }

    /// Makes this the tmux of Beckon, of the user's terminals and of the test's own commands.
    pub fn use_tmux(&self, program: &Path) {
        assert!(
            program.is_file(),
            "{program:?} is missing: use scripts/test"
        );
        let link = self.path("../bin/tmux");
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        if link.is_symlink() {
            fs::remove_file(&link).unwrap();
        }
        std::os::unix::fs::symlink(program, link).unwrap();
    }

    /// A path from the project's folder.
    pub fn path(&self, name: &str) -> PathBuf {
        name.strip_prefix("../").map_or_else(
            || self.root.join("project").join(name),
            |above| self.root.join(above),
        )
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn write_script(&self, name: &str, body: &str) {
        self.write(name, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(
            self.path(name),
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn edit_json(&self, name: &str, change: impl FnOnce(&mut Value)) {
        let mut value = serde_json::from_str(&self.read(name)).unwrap_or_default();
        change(&mut value);
        self.write(name, &value.to_string());
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub async fn gains(&self, name: &str) {
        crate::until(&format!("{name} exists"), || self.has(name)).await;
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = match &self.host {
            Some(host) => host.command(program),
            None => Command::new(program),
        };
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(self.path(""))
            .stdin(Stdio::null());
        command
    }

    /// Starts `beckon`, with its output piped.
    pub fn spawn(&self, args: &[&str]) -> tokio::process::Child {
        let mut command = tokio::process::Command::from(self.command(&self.binary));
        command
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap()
    }

    pub async fn try_cli(&self, args: &[&str]) -> Output {
        self.spawn(args).wait_with_output().await.unwrap()
    }

    /// The output of a `beckon` command that must succeed.
    pub async fn cli(&self, args: &[&str]) -> String {
        let output = self.try_cli(args).await;
        assert!(
            output.status.success(),
            "beckon {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// The error of a `beckon` command that must fail.
    pub async fn cli_error(&self, args: &[&str]) -> String {
        let output = self.try_cli(args).await;
        assert!(!output.status.success(), "beckon {args:?} succeeded");
        String::from_utf8(output.stderr).unwrap()
    }

    /// Starts the server, on the port that it had before.
    pub async fn serve(&mut self, args: &[&str]) {
        self.serve_with(self.command(&self.binary), args).await;
    }

    /// The same, through a command that ends in the binary.
    pub async fn serve_with(&mut self, mut command: Command, args: &[&str]) {
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.path("../server.log"))
            .unwrap();
        let said = self.read("../server.log").len();
        command
            .args(["serve", "--listen", &format!("{}:{}", self.ip, self.port)])
            .args(args);
        self.server = Some(
            command
                .stdout(log.try_clone().unwrap())
                .stderr(log)
                .spawn()
                .unwrap(),
        );
        let announced = async || {
            self.read("../server.log")[said..]
                .split_once(&format!("{}:", self.ip))?
                .1
                .split_once('\n')?
                .0
                .parse()
                .ok()
        };
        self.port = eventually("the server listens", announced).await;
        eventually("the server answers", async || {
            self.client.call(&GetServer {}).await.ok()
        })
        .await;
    }

    /// `kill -9`.
    pub fn kill_server(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = server.kill();
            server.wait().unwrap();
        }
    }

    pub async fn restart(&mut self) {
        self.kill_server();
        self.serve(&[]).await;
    }

    pub fn server_id(&self) -> u32 {
        self.server.as_ref().expect("the server is running").id()
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    pub async fn call<C: Call>(&self, call: &C) -> C::Reply {
        self.client
            .call(call)
            .await
            .unwrap_or_else(|error| panic!("{}: {error}", C::NAME))
    }

    /// What starts an agent in the project, in a mode in which it asks.
    pub fn request(&self, agent: &str) -> StartSession {
        let mode = match agent {
            "claude" => Some("manual".into()),
            "opencode" => Some("build".into()),
            _ => None,
        };
        if agent == "gemini-acp" {
            self.define_agent(
                agent,
                "command = ['gemini', '--acp']\nasking_modes = ['default', 'plan']",
            );
        }
        StartSession {
            agent: agent.into(),
            cwd: self.path("").display().to_string(),
            mode,
            ..StartSession::default()
        }
    }

    pub async fn launch(&self, request: &StartSession) -> Session {
        Session::new(self, self.call(request).await)
    }

    /// An agent that is ready for its first message.
    pub async fn session(&self, agent: &str) -> Session {
        let session = self.launch(&self.request(agent)).await;
        session.idle().await;
        session
    }

    /// Ends a session, and starts another on its conversation.
    pub async fn resume(&self, session: &Session) -> Session {
        let resume = session.state().await.conversation_id;
        self.cli(&["end", session.id.as_str()]).await;
        let resumed = self
            .launch(&StartSession {
                resume,
                ..self.request(&session.agent)
            })
            .await;
        resumed.idle().await;
        resumed
    }

    fn show_state(&self) {
        for socket in self.tmux_sockets() {
            for pane in tmux(&socket, &["list-panes", "-a", "-F", "#{pane_id}"]).lines() {
                let screen = tmux(&socket, &["capture-pane", "-p", "-t", pane]);
                eprintln!("--- pane {pane}\n{}", screen.trim_end());
            }
        }
        let said = |args: &[&str]| {
            self.command(&self.binary)
                .args(args)
                .output()
                .map(|it| it.stdout)
                .unwrap_or_default()
        };
        eprintln!(
            "--- prompts\n{}{}",
            String::from_utf8_lossy(&said(&["prompts"])),
            String::from_utf8_lossy(&said(&["sessions"]))
        );
        eprintln!(
            "--- model\n{:.1500}\n--- server\n{}",
            format!("{:?}", self.model.heard().last()),
            self.read("../server.log")
        );
    }
}

/// tmux 3.6a, which `scripts/setup` installs beside the system's own.
pub fn new_tmux() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools/tmux-3.6a/bin/tmux")
}

/// Runs the tmux of the world that a socket is in, since a client must be of its server's version.
pub(crate) fn tmux(socket: &Path, args: &[&str]) -> String {
    let mut programs = socket.ancestors().map(|folder| folder.join("bin/tmux"));
    let program = programs.find(|program| program.exists()).unwrap();
    let output = Command::new(program)
        .env_remove("TMUX")
        .arg("-u")
        .arg("-S")
        .arg(socket)
        .args(args)
        .output()
        .unwrap();
    String::from_utf8_lossy(&output.stdout).into_owned()
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.show_state();
            self._folder
                .disable_cleanup(std::env::var_os("BECKON_KEEP").is_some());
        }
        self.power_off();
    }
}

impl World {
    /// Kills the server, tmux and every agent, and leaves the files as they are.
    pub fn power_off(&mut self) {
        self.kill_server();
        for socket in self.tmux_sockets() {
            kill_tmux(&socket);
        }
    }

    /// The sockets of the agents' tmux servers, and of their shells'.
    fn tmux_sockets(&self) -> Vec<PathBuf> {
        let home = self.root.join("data");
        let agents = files::entries(&home).filter(|path| sockets::is_socket_of(&home, path));
        let shells = files::entries(home.join("run")).map(|it| it.join("shell/tmux.sock"));
        agents.chain(shells.filter(|it| it.exists())).collect()
    }
}

fn kill_tmux(socket: &Path) {
    // Each pane and each of the server's clients leads a group. tmux would wait for ever for such a client.
    let live_pane = "#{?pane_dead,,#{pane_pid}}";
    let own_client = "#{?#{==:#{client_termname},beckon},#{client_pid},}";
    let panes = tmux(socket, &["list-panes", "-a", "-F", live_pane]);
    let clients = tmux(socket, &["list-clients", "-F", own_client]);
    let leaders = panes.lines().chain(clients.lines());
    for group in leaders.filter_map(|leader| Pid::from_raw(leader.parse().ok()?)) {
        // It may have exited since.
        let _ = kill_process_group(group, Signal::KILL);
    }
    tmux(socket, &["kill-server"]);
}
