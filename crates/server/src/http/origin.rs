//! Refuses requests made for another site.
//!
//! The `Host` check stops DNS rebinding, and the `Origin` check stops other sites' pages, among
//! them a development server on another port of this machine.

use std::net::IpAddr;

use axum::http::{HeaderMap, HeaderValue, header, uri::Authority};
use url::Url;

/// The names that this server answers to.
pub struct Site<'a> {
    pub public_url: &'a Url,
    pub allowed_hosts: &'a [String],
    /// This machine's end of the connection.
    pub reached_at: IpAddr,
}

impl Site<'_> {
    pub fn check(&self, headers: &HeaderMap) -> Result<(), String> {
        let host = headers
            .get(header::HOST)
            .ok_or("the request has no Host header")?;
        let host = self.own(host).ok_or_else(|| {
            format!(
                "the host {host:?} is not this server's: set public_url, or add it to allowed_hosts"
            )
        })?;
        let Some(origin) = headers.get(header::ORIGIN) else {
            return Ok(());
        };
        // A page cannot set this header on a socket, nor on a request without a preflight, which is refused.
        let forwarded = headers
            .get("x-forwarded-host")
            .and_then(|host| self.own(host));
        let is_own = |origin: Url| {
            origin.origin() == self.public_url.origin()
                || [Some(host), forwarded]
                    .iter()
                    .flatten()
                    .any(|host| serves(host, &origin))
        };
        match origin
            .to_str()
            .ok()
            .and_then(|origin| Url::parse(origin).ok())
            .is_some_and(is_own)
        {
            true => Ok(()),
            false => Err(format!(
                "the origin {origin:?} is not this server's: if it should be, set public_url"
            )),
        }
    }

    /// Any port will do, since tunnels and proxies change it.
    fn own(&self, host: &HeaderValue) -> Option<Authority> {
        let authority = Authority::try_from(host.as_bytes())
            .ok()
            .filter(|host| !host.as_str().contains('@'))?;
        let name = authority.host();
        let by_address = name
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|address| {
                address.is_loopback() || address.to_canonical() == self.reached_at.to_canonical()
            });
        let mut names = self
            .allowed_hosts
            .iter()
            .map(String::as_str)
            .chain(self.public_url.host_str());
        let by_name = name.eq_ignore_ascii_case("localhost")
            || names.any(|own| own.eq_ignore_ascii_case(name));
        (by_address || by_name).then_some(authority)
    }
}

/// Whether a page at `origin` came from `host`.
fn serves(host: &Authority, origin: &Url) -> bool {
    Url::parse(&format!("{}://{host}", origin.scheme()))
        .is_ok_and(|page| page.origin() == origin.origin())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(host: &str, origin: &str, forwarded_host: &str) -> bool {
        let headers = [
            ("host", host),
            ("origin", origin),
            ("x-forwarded-host", forwarded_host),
        ]
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
        .collect();
        let site = Site {
            public_url: &"https://box.example/beckon/".parse().unwrap(),
            allowed_hosts: &["Box.local".to_owned()],
            reached_at: "::ffff:192.0.2.7".parse().unwrap(),
        };
        site.check(&headers).is_ok()
    }

    #[test]
    fn only_its_own_hosts_are_admitted() {
        for host in [
            "localhost:9000",
            "127.0.0.1:7373",
            "[::1]:7373",
            "192.0.2.7:7373",
            "BOX.example",
            "box.local:1",
        ] {
            assert!(admits(host, "", ""), "{host}");
        }
        for host in [
            "",
            "other.example",
            "localhost.other.example",
            "192.0.2.8",
            "other.example@localhost",
            "a b",
        ] {
            assert!(!admits(host, "", "localhost"), "{host}");
        }
    }

    #[test]
    fn only_its_own_pages_are_admitted() {
        assert!(admits("127.0.0.1:7373", "http://127.0.0.1:7373", ""));
        assert!(admits("127.0.0.1:7373", "https://box.example", ""));
        assert!(admits("box.local", "https://box.local", ""));
        assert!(admits(
            "127.0.0.1:7373",
            "http://localhost:8080",
            "localhost:8080"
        ));
        for origin in [
            "null",
            "http://127.0.0.1:3000",
            "http://box.example",
            "https://box.example:8443",
            "file:///",
        ] {
            assert!(!admits("127.0.0.1:7373", origin, ""), "{origin}");
        }
        assert!(!admits(
            "127.0.0.1:7373",
            "https://other.example",
            "other.example"
        ));
    }
}
