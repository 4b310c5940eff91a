//! One route of `tailscale serve`, beside whatever others the user has.

use std::{collections::HashMap, process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use tokio::{process::Command, time::timeout};
use url::Url;

/// The Mac app has its command inside it.
const PROGRAMS: [&str; 2] = [
    "tailscale",
    "/Applications/Tailscale.app/Contents/MacOS/Tailscale",
];
const TIMEOUT: Duration = Duration::from_secs(20);
const HTTPS_PORT: u16 = 443;
/// Beckon takes a whole port, so that no other page shares its origin and with that its login.
const OTHER_PORTS: std::ops::Range<u16> = 8443..8500;

/// A route to Beckon that exists or can be made.
#[derive(Debug, PartialEq)]
pub struct ServeRoute {
    pub url: String,
    pub exists: bool,
    port: u16,
}

/// `tailscale status --json`
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Status {
    backend_state: String,
    /// Absent unless HTTPS is turned on for the tailnet.
    cert_domains: Option<Vec<String>>,
}

/// `tailscale serve status --json`
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Routes {
    #[serde(rename = "TCP")]
    ports: HashMap<u16, IgnoredAny>,
    /// By `HOST:PORT`.
    web: HashMap<String, Site>,
    /// The sites that are open to the internet.
    allow_funnel: HashMap<String, bool>,
    /// Those of each `tailscale serve` that runs in a terminal.
    foreground: HashMap<String, Routes>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Site {
    /// By path.
    handlers: HashMap<String, Handler>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Handler {
    proxy: Option<String>,
}

impl Routes {
    fn is_free(&self, port: u16) -> bool {
        !self.ports.contains_key(&port) && self.foreground.values().all(|it| it.is_free(port))
    }

    /// Whether a site's root goes to this target.
    fn leads_to(&self, site: &str, target: &str) -> bool {
        let root = self.web.get(site).and_then(|it| it.handlers.get("/"));
        let proxy = root.and_then(|it| it.proxy.as_deref());
        proxy.is_some_and(|it| {
            it.trim_end_matches('/')
                .replace("//localhost:", "//127.0.0.1:")
                == target
        })
    }

    /// A private route to the target that exists, or else one on a free port.
    fn choose(&self, name: &str, target: &str) -> Option<ServeRoute> {
        let site = |port: &u16| format!("{name}:{port}");
        let is_private = |port: &u16| self.allow_funnel.get(&site(port)) != Some(&true);
        let leads_there = |port: &u16| self.leads_to(&site(port), target);
        let mut ports = [HTTPS_PORT]
            .into_iter()
            .chain(OTHER_PORTS)
            .filter(is_private);
        let existing = ports.clone().find(leads_there);
        let port = existing.or_else(|| ports.find(|port| self.is_free(*port)))?;
        Some(ServeRoute {
            url: Url::parse(&format!("https://{}", site(&port))).ok()?.into(),
            exists: existing.is_some(),
            port,
        })
    }
}

/// The route that Beckon would use. It changes nothing.
pub async fn plan(origin: &str) -> Result<ServeRoute> {
    let status: Status = read(&["status", "--json"]).await?;
    ensure!(
        status.backend_state == "Running",
        "Tailscale is not connected ({}): run `tailscale up`",
        status.backend_state
    );
    let name = status.cert_domains.unwrap_or_default().into_iter().next();
    let name = name.context("turn on HTTPS certificates under DNS in Tailscale's admin console")?;
    let route = routes().await?.choose(&name, &target(origin));
    route.context("Tailscale has no free port")
}

/// Makes a route, unless it exists.
pub async fn add_route(route: &ServeRoute, origin: &str) -> Result<()> {
    if !route.exists {
        let port = format!("--https={}", route.port);
        run(&["serve", "--bg", &port, &target(origin)]).await?;
    }
    Ok(())
}

/// Removes the route at this address, if it still goes to Beckon.
pub async fn remove_route(url: &str, origin: &str) -> Result<()> {
    let url = Url::parse(url)?;
    let port = url.port().unwrap_or(HTTPS_PORT);
    let site = format!("{}:{port}", url.host_str().unwrap_or_default());
    if routes().await?.leads_to(&site, &target(origin)) {
        run(&["serve", &format!("--https={port}"), "--set-path=/", "off"]).await?;
    }
    Ok(())
}

/// A certificate of the server's own is not for the address by which Tailscale reaches it.
fn target(origin: &str) -> String {
    origin.replace("https:", "https+insecure:")
}

async fn routes() -> Result<Routes> {
    let routes: Option<Routes> = read(&["serve", "status", "--json"]).await?;
    Ok(routes.unwrap_or_default())
}

async fn read<T: DeserializeOwned>(args: &[&str]) -> Result<T> {
    let json = run(args).await?;
    serde_json::from_slice(&json)
        .with_context(|| format!("cannot read what `tailscale {}` said", args.join(" ")))
}

async fn run(args: &[&str]) -> Result<Vec<u8>> {
    let program = PROGRAMS.into_iter().find_map(|it| which::which(it).ok());
    let program = program
        .context("install Tailscale here and on the phone (https://tailscale.com/download)")?;
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::null()).kill_on_drop(true);
    let line = format!("`tailscale {}`", args.join(" "));
    let ended = timeout(TIMEOUT, command.output()).await;
    let output = ended.with_context(|| {
        format!("{line} does not end: run it yourself to see what it waits for")
    })??;
    ensure!(
        output.status.success(),
        "{line} failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(output.stdout)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const TARGET: &str = "http://127.0.0.1:7373";

    fn chosen(routes: Value) -> (u16, bool) {
        let routes: Routes = serde_json::from_value(routes).unwrap();
        let route = routes.choose("desk.ts.net", TARGET).unwrap();
        (route.port, route.exists)
    }

    fn site(path: &str, proxy: &str) -> Value {
        json!({"TCP": {"443": {"HTTPS": true}}, "Web": {"desk.ts.net:443": {"Handlers": {path: {"Proxy": proxy}}}}})
    }

    #[test]
    fn a_port_that_has_another_route_or_a_funnel_is_left_alone() {
        assert_eq!(chosen(json!({})), (443, false));
        assert_eq!(chosen(site("/", "http://localhost:7373/")), (443, true));
        assert_eq!(chosen(site("/", "http://127.0.0.1:3000")), (8443, false));
        assert_eq!(
            chosen(site("/blog", "http://127.0.0.1:3000")),
            (8443, false)
        );
        assert_eq!(
            chosen(json!({"Foreground": {"id": site("/", TARGET)}})),
            (8443, false)
        );
        let mut public = site("/", TARGET);
        public["AllowFunnel"] = json!({"desk.ts.net:443": true});
        assert_eq!(chosen(public), (8443, false));
    }
}
