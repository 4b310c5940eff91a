//! Whether an address leads to this very server.

use std::time::Duration;

use anyhow::{Result, bail};
use beckon_web::ws_types::phone::INSTANCE_HEADER;
use tokio::time::{Instant, sleep};
use url::Url;

/// A new name may take this long to resolve, and to get its certificate.
const REACH_TIMEOUT: Duration = Duration::from_secs(45);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_secs(1);

/// Waits until the server of this instance answers there.
pub async fn wait_for(url: &Url, instance: &str) -> Result<()> {
    let deadline = Instant::now() + REACH_TIMEOUT;
    loop {
        match instance_at(url).await {
            Ok(Some(found)) if found == instance => return Ok(()),
            Ok(_) => bail!("{url} leads to something other than this Beckon"),
            Err(error) if Instant::now() > deadline => {
                return Err(error.context(format!("{url} does not reach Beckon")));
            }
            Err(_) => sleep(RETRY).await,
        }
    }
}

/// It sends no login, so it may go through the proxy that the environment names.
async fn instance_at(url: &Url) -> Result<Option<String>> {
    let mut client = reqwest::Client::builder().timeout(REQUEST_TIMEOUT);
    if url.scheme() == "http" {
        client = client.tls_certs_only([]).no_proxy();
    }
    let response = client
        .build()?
        .get(url.join("health")?)
        .send()
        .await?
        .error_for_status()?;
    let header = response.headers().get(INSTANCE_HEADER);
    Ok(header.and_then(|it| it.to_str().ok()).map(Into::into))
}
