//! The proxy that a session's requests would have gone through, had Beckon not held them.

use anyhow::{Result, anyhow, bail};
use axum::http::{HeaderValue, Uri};
use base64::{Engine, engine::general_purpose::STANDARD};
use beckon_agents::Env;
use beckon_web::ws_types::SessionId;
use hyper_util::client::{
    legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    proxy::matcher::{Intercept, Matcher},
};
use tokio::net::TcpStream;
use tower_service::Service;

use super::{OwnPorts, Target};

const VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];

/// The part of an environment that chooses a proxy.
pub fn proxy_settings(mut env: Env) -> Env {
    env.retain(|name, _| VARIABLES.contains(&name.to_lowercase().as_str()));
    env
}

/// A proxy, with its credentials.
pub struct Upstream(Intercept);

/// An open connection for one request.
pub enum UpstreamConnection {
    /// It leads to the host itself.
    Host(TcpStream),
    /// It leads to an HTTP proxy, which wants the whole URL and perhaps these credentials.
    Proxy(TcpStream, Option<HeaderValue>),
}

impl Upstream {
    /// The proxy that these settings choose for a request, if any. A tunnel counts as HTTPS.
    pub fn choose(settings: &Env, target: &Target, is_tunnel: bool) -> Option<Self> {
        let [http, https, all, no] = VARIABLES.map(|name| {
            let mut values = [name.to_owned(), name.to_uppercase()]
                .into_iter()
                .filter_map(|name| settings.get(&name));
            let value = values.find(|value| !value.is_empty());
            value.cloned().unwrap_or_default()
        });
        // The matcher's own wildcard covers names, but not addresses.
        if no.trim() == "*" {
            return None;
        }
        let matcher = Matcher::builder().http(http).https(https).all(all).no(no);
        let destination = uri_of(target, is_tunnel).ok()?;
        matcher.build().intercept(&destination).map(Self)
    }

    /// Where the proxy listens.
    pub fn target(&self) -> Target {
        let uri = self.0.uri();
        Target {
            host: uri.host().unwrap_or_default().to_owned(),
            port: uri.port_u16().unwrap_or(match uri.scheme_str() {
                Some("http") => 80,
                Some("https") => 443,
                _ => 1080,
            }),
        }
    }

    /// If this is Beckon's own proxy, the session whose credentials it has.
    pub fn held_session(&self, own: &OwnPorts) -> Option<SessionId> {
        let Target { host, port } = self.target();
        if host != "127.0.0.1" || !own.has(port) {
            return None;
        }
        let encoded = self.0.basic_auth()?.as_bytes().strip_prefix(b"Basic ")?;
        let login = String::from_utf8(STANDARD.decode(encoded).ok()?).ok()?;
        Some(login.split_once(':')?.0.into())
    }

    /// Connects through the proxy, which looks the host's name up itself.
    pub async fn connect(&self, target: &Target, is_tunnel: bool) -> Result<UpstreamConnection> {
        let proxy = uri_of(&self.target(), false)?;
        let destination = uri_of(target, is_tunnel)?;
        let mut connector = HttpConnector::new();
        let stream = match self.0.uri().scheme_str().unwrap_or_default() {
            "http" if is_tunnel => {
                let mut tunnel = Tunnel::new(proxy, connector);
                if let Some(credentials) = self.0.basic_auth() {
                    tunnel = tunnel.with_auth(credentials.clone());
                }
                tunnel.call(destination).await?
            }
            "http" => {
                let stream = connector.call(proxy).await?.into_inner();
                return Ok(UpstreamConnection::Proxy(
                    stream,
                    self.0.basic_auth().cloned(),
                ));
            }
            "socks5" | "socks5h" => {
                let mut socks = SocksV5::new(proxy, connector);
                if let Some((user, password)) = self.0.raw_auth() {
                    socks = socks.with_auth(user.into(), password.into());
                }
                let connected = socks.call(destination).await;
                connected.map_err(|error| anyhow!("{error}"))?
            }
            scheme => bail!("Beckon can use an http:// or socks5:// proxy, but not {scheme}://"),
        };
        Ok(UpstreamConnection::Host(stream.into_inner()))
    }
}

fn uri_of(Target { host, port }: &Target, is_secure: bool) -> Result<Uri> {
    let scheme = if is_secure { "https" } else { "http" };
    Ok(format!("{scheme}://{host}:{port}").parse()?)
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpListener,
    };

    use super::*;

    fn choose(settings: &[(&str, &str)], host: &str, is_tunnel: bool) -> Option<Upstream> {
        let owned = |&(name, value): &(&str, &str)| (name.to_owned(), value.to_owned());
        let settings = proxy_settings(settings.iter().map(owned).collect());
        Upstream::choose(&settings, &target(host), is_tunnel)
    }

    fn target(host: &str) -> Target {
        Target {
            host: host.into(),
            port: 443,
        }
    }

    #[test]
    fn the_settings_choose_a_proxy_by_scheme_and_host() {
        let settings = [
            ("http_proxy", "plain.test:1"),
            ("https_proxy", ""),
            ("HTTPS_PROXY", "http://me:pw@secure.test:2"),
            ("NO_PROXY", ".corp.test, 10.0.0.0/8"),
        ];
        let port = |host, is_tunnel| choose(&settings, host, is_tunnel).map(|it| it.target().port);
        assert_eq!(port("a.test", false), Some(1));
        assert_eq!(port("a.test", true), Some(2));
        assert_eq!(port("git.corp.test", true), None);
        assert_eq!(port("10.1.2.3", false), None);
        assert!(choose(&[], "a.test", true).is_none());
        let nowhere = [("all_proxy", "all.test:3"), ("no_proxy", "*")];
        assert!(choose(&nowhere, "10.1.2.3", true).is_none());
    }

    #[tokio::test]
    async fn a_socks_proxy_is_given_the_hosts_name() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = format!("socks5h://{}", listener.local_addr().unwrap());
        let proxy = tokio::spawn(async move {
            let (mut client, _) = listener.accept().await.unwrap();
            client.read_exact(&mut [0; 3]).await.unwrap();
            client.write_all(&[5, 0]).await.unwrap();
            let mut request = [0; 13];
            client.read_exact(&mut request).await.unwrap();
            let granted = [5, 0, 0, 1, 0, 0, 0, 0, 0, 0];
            client.write_all(&granted).await.unwrap();
            request
        });
        let upstream = choose(&[("ALL_PROXY", &address)], "a.test", true).unwrap();
        let connection = upstream.connect(&target("a.test"), true).await.unwrap();
        assert!(matches!(connection, UpstreamConnection::Host(_)));
        assert_eq!(&proxy.await.unwrap(), b"\x05\x01\x00\x03\x06a.test\x01\xbb");
    }
}
