//! `pair`, `token` and `devices`.

use std::{
    io::{self, IsTerminal, Write},
    path::Path,
};

use anyhow::{Result, bail};
use beckon_server::address::is_only_local;
use beckon_web::ws_types::{
    DeviceId, Rights,
    access::{
        CreatePairing, CreateToken, Device, ListDevices, Pairing, RenameDevice, RevokeDevice,
    },
};
use qrcode::{QrCode, render::unicode::Dense1x2};

use crate::{
    args::{DeviceAction, Format},
    output, server,
};

pub fn show(pairing: &Pairing) -> Result<()> {
    // A scanner needs dark on light, whatever the terminal's own colours are.
    let (paper, plain) = if io::stdout().is_terminal() {
        ("\x1b[30;107m", "\x1b[0m")
    } else {
        ("", "")
    };
    let code = QrCode::new(&pairing.url)?.render::<Dense1x2>().build();
    code.lines()
        .try_for_each(|row| writeln!(io::stdout(), "{paper}{row}{plain}"))?;
    output::line(format!(
        "Open {}\nor type the code {} in the app. It works once, for ten minutes.",
        pairing.url, pairing.code
    ))
}

pub async fn pair(home: &Path, format: Format, rights: Rights) -> Result<()> {
    let pairing = server::started(home)
        .await?
        .call(&CreatePairing { rights })
        .await?;
    if format.json {
        return output::json(&pairing);
    }
    show(&pairing)?;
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
