//! HAPI and CloudCLI, each behind an nginx that compresses with brotli at its best.

use std::{
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Stdio},
    time::{Duration, Instant},
};

use beckon_testkit::World;
use serde_json::{Value, json};

const HAPI_TOKEN: &str = "a-long-enough-token-for-the-benchmark-0123456789";

pub struct Peer {
    pub name: &'static str,
    pub port: u16,
    /// Text that its first usable screen shows.
    pub usable: &'static str,
    command: &'static [&'static str],
}

pub const PEERS: [Peer; 2] = [
    Peer {
        name: "HAPI",
        port: 3006,
        usable: "Start a session",
        command: &["hapi", "hub", "--no-relay"],
    },
    Peer {
        name: "CloudCLI",
        port: 3001,
        usable: "Choose Your Project",
        command: &["cloudcli"],
    },
];

/// A process group, killed when this is dropped.
pub struct Group(pub Child);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::KILL,
        );
        let _ = self.0.wait();
    }
}

pub fn http() -> reqwest::Client {
    reqwest::Client::builder()
        .tls_certs_only([])
        .no_proxy()
        .build()
        .unwrap()
}

/// Starts a server, and gives the milliseconds until its first HTTP 200.
pub async fn time_start(command: &mut std::process::Command, port: u16) -> (Group, f64) {
    let client = http();
    let began = Instant::now();
    let server = Group(
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap(),
    );
    while !client
        .get(format!("http://127.0.0.1:{port}/"))
        .send()
        .await
        .is_ok_and(|page| page.status() == 200)
    {
        assert!(began.elapsed().as_secs() < 60, "{command:?} did not start");
        tokio::time::sleep(Duration::from_millis(1) + began.elapsed() / 100).await;
    }
    (server, super::millis(began))
}

impl Peer {
    /// With a fresh home, and no agent on `PATH`.
    pub async fn start(&self, world: &World, installed: &Path) -> (Group, f64) {
        let home = world.path(&format!("../{}", self.name));
        let node = which::which("node").unwrap();
        std::fs::create_dir_all(&home).unwrap();
        let mut command = world.command(installed.join("node_modules/.bin").join(self.command[0]));
        command
            .args(&self.command[1..])
            .env_clear()
            .env("HOME", home)
            .env("HOST", "127.0.0.1")
            // CloudCLI asks npm for updates before it listens, and npm would keep retrying.
            .env("npm_config_offline", "true")
            .env("CLI_API_TOKEN", HAPI_TOKEN);
        time_start(
            command.env(
                "PATH",
                format!("{}:/usr/bin:/bin", node.parent().unwrap().display()),
            ),
            self.port,
        )
        .await
    }

    /// A script that logs a page in.
    pub async fn login(&self) -> String {
        if self.name == "HAPI" {
            return format!(
                "localStorage['hapi_access_token::' + location.origin] = '{HAPI_TOKEN}'"
            );
        }
        let post = |path: &str| http().post(format!("http://127.0.0.1:{}/api/{path}", self.port));
        let account = post("auth/register")
            .json(&json!({"username": "bench", "password": "benchmark"}))
            .send()
            .await
            .unwrap();
        let token = account.json::<Value>().await.unwrap()["token"].take();
        post("user/complete-onboarding")
            .bearer_auth(token.as_str().unwrap())
            .send()
            .await
            .unwrap();
        format!("localStorage['auth-token'] = {token}")
    }

    /// Gives the port of the compressing proxy. A second one in front caches, so that compressing costs no time.
    pub async fn compress(&self, world: &World) -> (Group, u16) {
        let own = self.port;
        let inner = self.port + 100;
        let outer = self.port + 200;
        let name = self.name;
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path tmp;"))
            .concat();
        let config = format!(
            "load_module /usr/lib/nginx/modules/ngx_http_brotli_filter_module.so; user root; daemon off; master_process off; pid {name}.pid; events {{}}
             http {{ {temporary} access_log off; proxy_cache_path {name}-cache keys_zone=assets:1m;
               proxy_http_version 1.1; proxy_buffering off; proxy_set_header Host $http_host;
               proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $http_connection;
               server {{ listen 127.0.0.1:{inner}; brotli on; brotli_comp_level 11; brotli_types text/css text/javascript application/javascript application/json;
                 location / {{ proxy_pass http://127.0.0.1:{own}; proxy_buffering on; }} }}
               server {{ listen 127.0.0.1:{outer}; location / {{ proxy_pass http://127.0.0.1:{own}; }}
                 location ~ \\.(js|css)$ {{ proxy_pass http://127.0.0.1:{inner}; proxy_buffering on; proxy_cache assets; proxy_cache_valid 1h;
                   proxy_ignore_headers Cache-Control Expires Vary; }} }} }}"
        );
        world.write(&format!("../{name}.conf"), &config);
        let mut nginx = world.command("/usr/sbin/nginx");
        nginx
            .arg("-p")
            .arg(&world.root)
            .args(["-c", &format!("{name}.conf"), "-e", "stderr"]);
        (time_start(&mut nginx, outer).await.0, outer)
    }
}
