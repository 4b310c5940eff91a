//! `chat`, `login` and `logout`: which server the terminal client talks to.

use std::{
    fs,
    io::{self, IsTerminal},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use beckon_client::{Client, DeviceKey};
use beckon_web::ws_types::access::Pair;
use serde::{Deserialize, Serialize};

use crate::{output, server, sessions};

/// In the data folder, which only the user can read.
const LOGIN_FILE: &str = "login.json";

#[derive(Serialize, Deserialize)]
struct Login {
    url: String,
    token: String,
    /// The secret of its [`DeviceKey`]. A login from the first release gains one when it is next used.
    #[serde(default)]
    key: Option<String>,
}

impl Login {
    fn save(&self, home: &Path) -> Result<()> {
        beckon_server::home::prepare(home)?;
        let mut file = tempfile::NamedTempFile::new_in(home)?;
        serde_json::to_writer(&mut file, self)?;
        file.as_file().sync_all()?;
        file.persist(home.join(LOGIN_FILE))?;
        Ok(())
    }

    /// A client that signs. A new key is saved before the server hears of it.
    async fn client(mut self, home: &Path) -> Result<Client> {
        let key = match &self.key {
            Some(secret) => DeviceKey::from_secret(secret).context("its key is damaged")?,
            None => {
                let key = DeviceKey::generate();
                self.key = Some(key.secret());
                self.save(home)?;
                key
            }
        };
        Ok(Client::remote(&self.url, &self.token)?
            .with_key(key)
            .await?)
    }
}

pub async fn login(home: &Path, url: &str) -> Result<()> {
    let client = Client::remote(url, "")?;
    let mut code = url
        .split_once("#pair=")
        .map(|(_, code)| code.to_owned())
        .unwrap_or_default();
    if code.is_empty() {
        eprint!("Run `beckon pair` on the server, and type its code: ");
        io::stdin().read_line(&mut code)?;
    }
    let name = format!(
        "Terminal on {}",
        rustix::system::uname().nodename().to_string_lossy()
    );
    let stored = fs::read(home.join(LOGIN_FILE)).unwrap_or_default();
    let earlier = serde_json::from_slice::<Login>(&stored).ok();
    // A token goes only to the server that made it.
    let earlier = earlier.filter(|login| login.url == client.address());
    let request = Pair {
        code,
        name,
        replaces: earlier.map(|login| login.token),
    };
    let login = Login {
        url: client.address().into(),
        token: client.call(&request).await?.token,
        key: None,
    };
    login.client(home).await?;
    output::line(format!(
        "Logged in. `beckon chat` now uses {}.",
        client.address()
    ))
}

pub fn logout(home: &Path) -> Result<()> {
    fs::remove_file(home.join(LOGIN_FILE)).context("there is no login to forget")
}

pub async fn open(home: &Path, id: Option<String>, local: bool) -> Result<()> {
    ensure!(
        io::stdin().is_terminal() && io::stdout().is_terminal(),
        "the terminal client needs a terminal"
    );
    let again = "run `beckon pair` on the server, and `beckon login LINK` here. `beckon chat --local` uses this machine";
    let (client, host) = match fs::read(home.join(LOGIN_FILE)).ok().filter(|_| !local) {
        Some(file) => {
            let login: Login = serde_json::from_slice(&file)
                .with_context(|| format!("the login is damaged: {again}"))?;
            let url = login.url.clone();
            let client = login.client(home).await;
            let client = client.with_context(|| format!("cannot log in to {url}: {again}"))?;
            (client, None)
        }
        None => (
            server::started(home).await?,
            Some(crate::profiles::Local::new(home)),
        ),
    };
    let session = match id {
        Some(id) => Some(sessions::find(&client, &id).await?.session_id),
        None => None,
    };
    beckon_tui::run(
        beckon_tui::RealServer::new(client, host.map(|host| Box::new(host) as _)),
        session,
    )
    .await
}
