//! The part that the user does on the phone.

use std::time::Duration;

use anyhow::{Context, Result};
use beckon_client::Client;
use beckon_web::ws_types::{
    Rights,
    access::{CreatePairing, Device, ListDevices},
    phone::{GetPairedDevice, TestPush},
};
use tokio::time::{sleep, timeout};
use url::Url;

use crate::{output, qr};

/// As long as a pairing code works.
const PHONE_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const POLL: Duration = Duration::from_millis(300);

/// Shows the QR code, and waits until a phone has paired and shown a test notification.
pub async fn pair_and_test(client: &Client, url: &Url, rights: Rights) -> Result<()> {
    let pairing = client.call(&CreatePairing { rights }).await?;
    qr::show(&pairing)?;
    output::line("Waiting for the phone…")?;
    let paired = wait(async || {
        Ok(client
            .call(&GetPairedDevice {
                code: pairing.code.clone(),
            })
            .await?)
    });
    let phone = paired
        .await?
        .context("no phone paired in ten minutes: run `beckon phone` again")?;
    output::line(format!("Paired “{}”.", phone.name))?;
    if url.scheme() == "http" {
        return output::line(
            "Prompts and chat work. Browsers allow no notifications over plain HTTP.",
        );
    }

    // An iPhone's installed app has a storage of its own, and so pairs as another device.
    let code = client.call(&CreatePairing { rights }).await?.code;
    output::line(format!(
        "Now open Settings on the phone, and turn notifications on. Ctrl+C skips this.\n\
         On an iPhone, first choose Share and Add to Home Screen, open Beckon from there, and type the code {code}."
    ))?;
    let notified = wait(async || {
        let installed = client.call(&GetPairedDevice { code: code.clone() }).await?;
        let mut devices = client.call(&ListDevices {}).await?;
        devices.retain(|it| it.device_id == phone.device_id);
        Ok(installed
            .into_iter()
            .chain(devices)
            .find(|it| it.is_notified))
    });
    let device = notified
        .await?
        .context("the phone is paired, but did not turn notifications on")?;
    output::line("Sending a test notification…")?;
    let test = TestPush {
        device_id: Some(device.device_id),
    };
    client
        .call(&test)
        .await
        .context("the phone is paired, but the test notification failed")?;
    output::line("It has arrived. The phone is ready.")
}

async fn wait(mut look: impl AsyncFnMut() -> Result<Option<Device>>) -> Result<Option<Device>> {
    let looking = async {
        loop {
            match look().await? {
                Some(device) => return Ok(device),
                None => sleep(POLL).await,
            }
        }
    };
    timeout(PHONE_TIMEOUT, looking).await.ok().transpose()
}
