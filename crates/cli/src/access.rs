//! `pair`, `token` and `devices`.

use std::path::Path;

use anyhow::{Result, bail};
use beckon_server::address::is_only_local;
use beckon_web::ws_types::{
    DeviceId, Rights,
    access::{CreatePairing, CreateToken, Device, ListDevices, RenameDevice, RevokeDevice},
};

use crate::{
    args::{DeviceAction, Format},
    output, qr, server,
};

pub async fn pair(home: &Path, format: Format, rights: Rights) -> Result<()> {
    let pairing = server::started(home)
        .await?
        .call(&CreatePairing { rights })
        .await?;
    if format.json {
        return output::json(&pairing);
    }
    qr::show(&pairing)?;
    if is_only_local(&pairing.url.parse()?) {
        eprintln!("Only this machine can open that address. For a phone, run `beckon phone`.");
    }
    Ok(())
}

pub async fn token(home: &Path, name: String, rights: Rights) -> Result<()> {
    output::line(
        server::started(home)
            .await?
            .call(&CreateToken { name, rights })
            .await?
            .token,
    )
}

pub async fn devices(home: &Path, format: Format, action: Option<DeviceAction>) -> Result<()> {
    let client = server::started(home).await?;
    let devices = client.call(&ListDevices {}).await?;
    match action {
        Some(DeviceAction::Revoke { device }) => {
            let device_id = find_device(devices, &device)?;
            Ok(client.call(&RevokeDevice { device_id }).await?)
        }
        Some(DeviceAction::Rename { device, name }) => {
            let device_id = find_device(devices, &device)?;
            Ok(client.call(&RenameDevice { device_id, name }).await?)
        }
        None => output::list(
            format,
            &devices,
            ["ID", "NAME", "PAIRED", "LAST SEEN", "RIGHTS", "REQUESTS"],
            |it| {
                [
                    it.device_id.to_string(),
                    it.name.clone(),
                    output::time(it.created_at),
                    it.last_seen_at.map_or("never".into(), output::time),
                    it.rights.name().into(),
                    if it.signs { "signed" } else { "unsigned" }.into(),
                ]
            },
        ),
    }
}

fn find_device(mut devices: Vec<Device>, named: &str) -> Result<DeviceId> {
    devices.retain(|device| device.device_id.as_str() == named || device.name == named);
    match &devices[..] {
        [device] => Ok(device.device_id.clone()),
        [] => bail!("unknown device {named:?}: `beckon devices` lists them"),
        _ => bail!("{} devices are named {named:?}: give the id", devices.len()),
    }
}
