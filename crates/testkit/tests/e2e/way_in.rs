//! `beckon phone`. Tailscale and cloudflared are stand-ins, written from their docs. Caddy is real.

use std::process::Stdio;

use axum::http::StatusCode;
use beckon_client::Client;
use beckon_testkit::{Host, World, browser::PHONE, eventually, until};
use beckon_web::ws_types::{
    access::{GetServer, ListDevices, Pair},
    phone::{GetWayIn, PushArrived},
};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines, copy_bidirectional},
    net::{TcpListener, TcpStream},
    process::{Child, ChildStdout},
};

use crate::{allow, free_port, option, page_of, push::Service};

/// It has a route of the user's on port 443, and keeps any other in a file.
const TAILSCALE: &str = r#"
echo "$*" >> "$HOME/tailscale.log"
case "$*" in
"status --json") echo '{"BackendState": "Running", "CertDomains": ["desk.tailnet.test"]}' ;;
"serve status --json")
    echo '{"TCP": {"443": {"HTTPS": true}}, "Web": {'
    [ ! -f "$HOME/route" ] || echo '"desk.tailnet.test:8443": {"Handlers": {"/": {"Proxy": "'"$(cat "$HOME/route")"'"}}},'
    echo '"desk.tailnet.test:443": {"Handlers": {"/": {"Proxy": "http://127.0.0.1:3000"}}}}}' ;;
"serve --bg --https=8443 "*) echo "$4" > "$HOME/route" ;;
"serve --https=8443 --set-path=/ off") rm "$HOME/route" ;;
*) echo "unexpected: $*" >&2; exit 1 ;;
esac"#;

/// Each run has another address.
const CLOUDFLARED: &str = r#"
echo "INF Requesting new quick Tunnel on trycloudflare.com..." >&2
echo "INF |  https://run-$$.trycloudflare.com  |" >&2
while sleep 1; do [ -d "$HOME" ] || exit; done"#;

/// Runs Caddy with a certificate authority of its own, which the world then trusts.
async fn start_caddy(world: &mut World, sites: &str, port: u16) -> Child {
    let options = "{\nadmin off\nlocal_certs\nskip_install_trust\nauto_https disable_redirects\n}";
    world.write("../Caddyfile", &format!("{options}\n{sites}"));
    let mut caddy = tokio::process::Command::from(world.command("caddy"));
    caddy.args(["run", "--adapter", "caddyfile", "--config", "../Caddyfile"]);
    let caddy = caddy
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let root = "../home/.local/share/caddy/pki/authorities/local/root.crt";
    world.gains(root).await;
    world.env.insert(
        "SSL_CERT_FILE".into(),
        world.path(root).display().to_string(),
    );
    until("Caddy listens", || {
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
    })
    .await;
    caddy
}

/// Has the world's commands reach Beckon by HTTPS under a name, as through Tailscale or Cloudflare.
async fn serve_name(world: &mut World, name: &str) -> Child {
    let port = free_port();
    let site = format!(
        "https://{name}:{port} {{\nreverse_proxy 127.0.0.1:{}\n}}",
        world.port
    );
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    world.env.insert(
        "HTTPS_PROXY".into(),
        format!("http://{}", proxy.local_addr().unwrap()),
    );
    tokio::spawn(async move {
        while let Ok((client, _)) = proxy.accept().await {
            tokio::spawn(async move {
                let mut lines = BufReader::new(client).lines();
                while lines
                    .next_line()
                    .await?
                    .is_some_and(|line| !line.is_empty())
                {}
                let mut client = lines.into_inner();
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                copy_bidirectional(
                    &mut client,
                    &mut TcpStream::connect(("127.0.0.1", port)).await?,
                )
                .await
            });
        }
    });
    start_caddy(world, &site, port).await
}

/// A running `beckon phone`.
struct Setup {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
    said: String,
}

impl Setup {
    async fn start(world: &World, typed: &str) -> Self {
        let mut process = world.spawn(&["phone"]);
        process
            .stdin
            .take()
            .unwrap()
            .write_all(typed.as_bytes())
            .await
            .unwrap();
        Self {
            lines: BufReader::new(process.stdout.take().unwrap()).lines(),
            process,
            said: String::new(),
        }
    }

    /// Reads on to the line that has this text, and gives what follows it there.
    async fn says(&mut self, text: &str) -> String {
        while let Some(line) = self.lines.next_line().await.unwrap() {
            self.said += &format!("{line}\n");
            if let Some((_, rest)) = line.split_once(text) {
                return rest.into();
            }
        }
        panic!("it ended without {text:?}:\n{}", self.said);
    }

    /// Its error, if it fails.
    async fn end(self) -> Option<String> {
        let output = self.process.wait_with_output().await.unwrap();
        (!output.status.success()).then(|| String::from_utf8(output.stderr).unwrap())
    }
}

async fn pair(world: &World, code: String) -> Client {
    let request = Pair {
        code,
        name: "Pocket".into(),
        replaces: None,
    };
    let login = Client::remote(&world.url(), "")
        .unwrap()
        .call(&request)
        .await;
    Client::remote(&world.url(), &login.unwrap().token).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn through_tailscale_a_phone_pairs_and_is_notified_and_the_users_route_stays() {
    let mut world = World::start().await;
    world.write_script("../bin/tailscale", TAILSCALE);
    let _caddy = serve_name(&mut world, "desk.tailnet.test").await;
    let warning = world.try_cli(&["pair"]).await.stderr;
    assert!(String::from_utf8_lossy(&warning).contains("Only this machine"));
    let server = world.server_id();

    let mut setup = Setup::start(&world, "").await;
    let link = setup.says("Open ").await;
    assert!(
        link.starts_with("https://desk.tailnet.test:8443/#pair="),
        "{link}"
    );
    assert!(setup.said.contains("only the devices of your tailnet") && setup.said.contains('█'));
    pair(&world, link).await;
    let installed = pair(&world, setup.says("from there, and type the code ").await).await;
    let service = Service::default().subscribe(&installed).await;
    service.seen(1).await;
    let receipt = service.pushes.lock()[0]["receipt"].as_str().unwrap().into();
    installed.call(&PushArrived { receipt }).await.unwrap();
    setup.says("It has arrived").await;
    assert_eq!(setup.end().await, None);
    assert_eq!(world.server_id(), server);

    world.restart().await;
    assert_eq!(
        world.call(&GetServer {}).await.public_url,
        "https://desk.tailnet.test:8443/"
    );
    let mut setup = Setup::start(&world, "").await;
    let refusing = Service::default();
    refusing.refusals.lock().push_back(StatusCode::FORBIDDEN);
    refusing
        .subscribe(&pair(&world, setup.says("Open ").await).await)
        .await;
    assert!(
        setup
            .end()
            .await
            .unwrap()
            .contains("the push service answered 403")
    );
    assert!(world.call(&ListDevices {}).await[2].push_problem.is_some());

    world.cli(&["phone", "--off"]).await;
    assert_eq!(world.call(&GetServer {}).await.public_url, world.url());
    let log = world.read("../home/tailscale.log");
    let changes: Vec<_> = log
        .lines()
        .filter(|line| !line.contains("status"))
        .collect();
    let added = format!("serve --bg --https=8443 http://127.0.0.1:{}", world.port);
    assert_eq!(changes, [&added, "serve --https=8443 --set-path=/ off"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tunnel_needs_consent_outlives_a_restart_and_says_when_its_address_changes() {
    let mut world = World::start().await;
    let mut setup = Setup::start(&world, "").await;
    setup.says("install Tailscale").await;
    setup.says("install cloudflared").await;
    assert!(setup.end().await.unwrap().contains("no way in was opened"));

    world.write_script("../bin/cloudflared", CLOUDFLARED);
    let _caddy = serve_name(&mut world, "*.trycloudflare.com").await;
    let refusal = Setup::start(&world, "\n").await.end().await.unwrap();
    assert!(refusal.contains("to the internet?") && !world.has("../data/tunnel.log"));
    let mut setup = Setup::start(&world, "Y\r\n").await;
    let phone = pair(&world, setup.says("Open ").await).await;
    setup.says("Paired “Pocket”").await;
    drop(setup);
    let service = Service::default().subscribe(&phone).await;
    let first = world.call(&GetWayIn {}).await.url;
    let tunnel =
        |world: &World| Pid::from_raw(world.read("../data/tunnel.pid").parse().unwrap()).unwrap();
    let before = tunnel(&world);
    world.restart().await;
    let mut setup = Setup::start(&world, "").await;
    assert!(setup.says("Open ").await.starts_with(&first));
    assert_eq!(tunnel(&world), before);

    kill_process(before, Signal::KILL).unwrap();
    assert!(service.seen(1).await[0].contains("pair this phone again"));
    assert_ne!(world.call(&GetWayIn {}).await.url, first);
    assert!(world.cli(&["status"]).await.contains("must pair again"));
    Setup::start(&world, "")
        .await
        .says(&format!("no longer {first}"))
        .await;

    let last = format!("/proc/{}/cwd", tunnel(&world).as_raw_pid());
    world.cli(&["phone", "--off"]).await;
    until("the tunnel has ended", || {
        std::fs::read_link(&last).is_err()
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_local_network_opens_on_the_running_server_and_closes_again() {
    let [desk, pocket] = [Host::start(), Host::start()];
    let cable = desk.connect(&pocket, 0);
    let mut world = World::prepare_on(Some(&desk));
    world.serve(&[]).await;
    let root = format!("http://{}:{}/", cable.addresses[0], world.port);
    let post = |body: &str| {
        let mut curl = pocket.command("curl");
        curl.args([
            "--noproxy",
            "*",
            "-fsS",
            "-d",
            body,
            &format!("{root}api/pair"),
        ]);
        curl.output().unwrap()
    };
    let mut setup = Setup::start(&world, "yes\n").await;
    let link = setup.says("Open ").await;
    assert!(link.starts_with(&root) && setup.said.contains("plain HTTP"));
    assert!(
        post(&format!(r#"{{"code": "{link}", "name": "Pocket"}}"#))
            .status
            .success()
    );
    setup.says("no notifications over plain HTTP").await;
    assert_eq!(setup.end().await, None);
    world.cli(&["phone", "--off"]).await;
    const CURL_CANNOT_CONNECT: i32 = 7;
    until("the port has closed", || {
        post("{}").status.code() == Some(CURL_CANNOT_CONNECT)
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_caddy_recipe_serves_a_phone_and_a_machine() {
    let mut home = World::prepare().await;
    let port = free_port();
    let site = format!("localhost:{port}");
    home.serve(&["--public-url", &format!("https://{site}")])
        .await;
    let manual = include_str!("../../../../docs/phone.md");
    let recipe = manual
        .split("```")
        .find_map(|it| it.strip_prefix("caddyfile"))
        .unwrap();
    let recipe = recipe
        .replace("7373", &home.port.to_string())
        .replace("desk.example.com", &site);
    let _caddy = start_caddy(&mut home, &recipe, port).await;
    let mut machine = World::prepare().await;
    machine
        .env
        .insert("SSL_CERT_FILE".into(), home.env["SSL_CERT_FILE"].clone());
    machine.serve(&[]).await;
    let link = home.cli(&["machines", "invite"]).await;
    eventually("Caddy has its certificate", async || {
        machine
            .try_cli(&["join", &link, "--name", "box"])
            .await
            .status
            .success()
            .then_some(())
    })
    .await;

    let far = home.mirrored(&machine.session("codex").await).await;
    let page = page_of(&home, &far, PHONE).await;
    assert_eq!(
        page.eval("return location.origin").await,
        format!("https://{site}")
    );
    far.send("run: touch 1.txt ;; touch 2.txt").await;
    page.click(option("Allow")).await;
    machine.gains("1.txt").await;
    far.answer(&far.prompt().await, allow()).await;
    machine.gains("2.txt").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_address_that_leads_to_another_beckon_is_not_offered() {
    let mut other = World::prepare().await;
    other
        .serve(&["--public-url", "https://desk.example.test"])
        .await;
    let _caddy = serve_name(&mut other, "desk.example.test").await;
    let mut world = World::prepare().await;
    for name in ["HTTPS_PROXY", "SSL_CERT_FILE"] {
        world.env.insert(name.into(), other.env[name].clone());
    }
    world
        .serve(&["--public-url", "https://desk.example.test"])
        .await;
    assert!(
        world
            .cli_error(&["phone"])
            .await
            .contains("something other than this Beckon")
    );
    let mut setup = Setup::start(&other, "").await;
    assert!(
        setup
            .says("Open ")
            .await
            .starts_with("https://desk.example.test/#pair=")
    );
}
