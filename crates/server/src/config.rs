//! The optional `config.toml`. Every setting has a default, and an unknown key is an error.

mod agents;

use std::{
    collections::BTreeMap,
    io::ErrorKind,
    net::{Ipv4Addr, SocketAddr, SocketAddrV4, ToSocketAddrs},
    num::{NonZeroU16, NonZeroU32},
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use anyhow::{Context, Error, Result, anyhow, ensure};
use beckon_link::nats;
use serde::Deserialize;
use url::Url;

/// The file's name in the data folder.
pub const FILE_NAME: &str = "config.toml";

pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 7373));

/// The server's settings. The manual's settings page describes each.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: Option<Listen>,
    pub public_url: Option<PublicUrl>,
    /// Host names to answer to, besides the public address's and `localhost`.
    pub allowed_hosts: Vec<String>,
    pub tls: Option<Tls>,
    pub countdown_seconds: NonZeroU32,
    pub deny_at_deadline: bool,
    /// A login with no key may change nothing.
    pub require_signatures: bool,
    pub max_connections: NonZeroU16,
    /// The most machines that may join this home. Their links do not count as connections.
    pub max_machines: NonZeroU32,
    pub fleet: nats::FleetSettings,
    /// Hold the machine awake while a turn runs or a prompt waits.
    pub keep_awake: bool,
    /// How long the login shell gets to start. With zero, it is not run.
    pub login_shell_seconds: u16,
    /// An archived session is deleted after this long. Without it, none is.
    pub keep_archived_days: Option<NonZeroU32>,
    pub log_level: LogLevel,
    pub notifications: Notifications,
    /// As they were at start-up. [`Config::profile`] has them as they are now.
    pub profiles: BTreeMap<String, Profile>,
    /// As they were at start-up. [`Config::agents`] has them as they are now.
    agents: BTreeMap<agents::AgentName, agents::AgentEntry>,
    #[serde(skip)]
    home: PathBuf,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: None,
            public_url: None,
            allowed_hosts: Vec::new(),
            tls: None,
            countdown_seconds: const { NonZeroU32::new(120).unwrap() },
            deny_at_deadline: false,
            require_signatures: false,
            max_connections: const { NonZeroU16::new(512).unwrap() },
            max_machines: const { NonZeroU32::new(2_000).unwrap() },
            fleet: nats::FleetSettings::default(),
            keep_awake: true,
            login_shell_seconds: 8,
            keep_archived_days: None,
            log_level: LogLevel::default(),
            notifications: Notifications::default(),
            profiles: BTreeMap::new(),
            agents: BTreeMap::new(),
            home: PathBuf::new(),
        }
    }
}

/// The most detailed lines that the log keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

/// Two PEM files. A relative path starts at the data folder.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub cert: PathBuf,
    pub key: PathBuf,
}

/// The `[notifications]` table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notifications {
    /// Notify of prompts alone, and not of finished turns.
    pub only_prompts: bool,
    /// Gets a POST for each notification.
    pub webhook: Option<WebUrl>,
    pub webhook_format: WebhookFormat,
    /// Sent to the webhook as a bearer token.
    pub webhook_token: Option<String>,
    /// A `mailto:` or `https:` address at which a push service can reach this server's owner.
    pub contact: Option<String>,
}

/// How a webhook's body is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WebhookFormat {
    /// The message as the body, and the rest in the headers that ntfy reads.
    #[default]
    Text,
    Json,
}

/// A named way to start an agent.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub agent: Option<String>,
    pub model: Option<String>,
    pub args: Vec<String>,
    /// A base URL that stands in for the vendor's API.
    pub gateway: Option<String>,
}

impl Config {
    /// Reads a data folder's settings. No file means the defaults.
    pub fn load(home: &Path) -> Result<Self> {
        let path = home.join(FILE_NAME);
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let mut config: Self =
            toml::from_str(&text).with_context(|| format!("cannot use {}", path.display()))?;
        config.home = home.to_owned();
        let fleet = &mut config.fleet;
        let files = [
            &mut fleet.credentials,
            &mut fleet.ca,
            &mut fleet.cert,
            &mut fleet.key,
        ];
        for file in files.into_iter().flatten() {
            *file = home.join(&*file);
        }
        Ok(config)
    }

    /// How long the login shell gets to start.
    pub fn login_shell_limit(&self) -> Duration {
        Duration::from_secs(self.login_shell_seconds.into())
    }

    /// The profiles that can start an agent, as the file now has them.
    pub fn profiles_for(&self, agent: &str) -> Vec<String> {
        let mut profiles = Self::load(&self.home).unwrap_or_default().profiles;
        profiles.retain(|_, profile| profile.agent.as_ref().is_none_or(|it| it == agent));
        profiles.into_keys().collect()
    }

    /// Reads the file again, because profiles are edited while the server runs.
    pub fn profile(&self, name: &str) -> Result<Profile> {
        let mut profiles = Self::load(&self.home)?.profiles;
        profiles.remove(name).ok_or_else(|| {
            let known: Vec<_> = profiles.into_keys().collect();
            let known = if known.is_empty() {
                "none".to_owned()
            } else {
                known.join(", ")
            };
            anyhow!(
                "unknown profile {name:?}: {} has {known}",
                self.home.join(FILE_NAME).display()
            )
        })
    }
}

/// A host and port to listen on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Listen(pub SocketAddr);

impl FromStr for Listen {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = text
            .to_socket_addrs()
            .ok()
            .and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
        found
            .map(Self)
            .with_context(|| format!("{text:?} is not a host and port, such as {DEFAULT_LISTEN}"))
    }
}

/// An `http` or `https` address.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct WebUrl(pub Url);

impl FromStr for WebUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let url = Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).with_context(|| {
            format!("{text:?} is not an address that starts with http:// or https://")
        })
    }
}

/// Where browsers find the app. Its path ends in a slash.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct PublicUrl(pub Url);

impl FromStr for PublicUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let WebUrl(mut url) = text.parse()?;
        ensure!(
            url.username().is_empty()
                && url.password().is_none()
                && url.query().is_none()
                && url.fragment().is_none(),
            "the public address takes no user name, password, query or fragment"
        );
        let path = format!("{}/", url.path().trim_end_matches('/'));
        ensure!(
            !path.contains("//"),
            "the public address has two slashes in a row in its path"
        );
        url.set_path(&path);
        Ok(Self(url))
    }
}

macro_rules! parsed_from_a_string {
    ($($name:ty),*) => {$(
        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }
    )*};
}
parsed_from_a_string!(Listen, WebUrl, PublicUrl);

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str) -> Result<Config> {
        let home = tempfile::tempdir()?;
        std::fs::write(home.path().join(FILE_NAME), text)?;
        Config::load(home.path())
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, cause) in [
            ("# mine\ncountdown_secs = 5", "countdown_secs"),
            ("[profiles.work]\nmodle = 'x'", "modle"),
            ("[notifications]\nwebhook = 'ntfy.example/x'", "http://"),
            ("\ncountdown_seconds = 0", "nonzero"),
            ("\nlog_level = 'loud'", "`debug`"),
            ("[fleet]\nnats = ['a.test:4222']", "nats://HOST"),
            (
                "[fleet]\nnats = ['nats://me:secret@a.test']",
                "no credentials",
            ),
            ("\nlisten = '7373'", "host and port"),
            ("\npublic_url = 'https://a.example/?x'", "query"),
        ] {
            let error = format!("{:#}", load(text).unwrap_err());
            assert!(
                error.contains("line 2") && error.contains(cause) && error.contains(FILE_NAME),
                "{error}"
            );
        }
    }

    #[test]
    fn the_public_path_ends_in_one_slash() {
        for text in [
            "https://a.example/beckon",
            "https://a.example/beckon/",
            "https://A.example:443/beckon//",
        ] {
            assert_eq!(
                text.parse::<PublicUrl>().unwrap().0.as_str(),
                "https://a.example/beckon/"
            );
        }
    }

    #[test]
    fn a_profile_added_after_start_up_is_found() {
        let home = tempfile::tempdir().unwrap();
        let config = Config::load(home.path()).unwrap();
        assert!(
            config
                .profile("work")
                .unwrap_err()
                .to_string()
                .contains("unknown profile \"work\"")
        );
        std::fs::write(
            home.path().join(FILE_NAME),
            "[profiles.work]\nmodel = 'big'",
        )
        .unwrap();
        assert_eq!(
            config.profile("work").unwrap().model.as_deref(),
            Some("big")
        );
    }
}
