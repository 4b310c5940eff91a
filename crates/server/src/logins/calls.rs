//! The calls for pairing and devices.

use anyhow::{Context, Result};
use beckon_web::ws_types::{
    Rights,
    access::{
        AddKey, CreatePairing, CreateToken, Device, GetServer, ListDevices, LogOut, Login, Pairing,
        RenameDevice, RevokeDevice, ServerInfo,
    },
    phone::{DrawQr, GetPairedDevice, QrDrawing},
};

use super::{LoginOwner, Logins};
use crate::caller::{Caller, Right};
use crate::{address::Address, api::Api, now, qr};

const NO_DEVICE: &str = "the command line has no login";

/// What these calls work with.
#[derive(Clone)]
pub struct LoginServices {
    pub logins: Logins,
    pub address: Address,
    pub listen: Option<std::net::SocketAddr>,
}

impl LoginServices {
    /// A new link that logs one browser in. The code is in the fragment, which browsers never send.
    pub fn pairing(&self, rights: Rights) -> Pairing {
        let (code, expires_at) = self.logins.issue_code(rights);
        Pairing {
            url: format!("{}#pair={code}", self.address.url()),
            code,
            expires_at,
        }
    }
}

/// The calls for pairing and devices.
pub fn routes() -> Api<LoginServices> {
    Api::new()
        .call(Right::Full, create_pairing)
        .call(Right::Full, paired_device)
        .call(Right::Full, draw_qr)
        .call(Right::Full, create_token)
        .call(Right::Full, list_devices)
        .call(Right::Full, rename_device)
        .call(Right::Full, revoke_device)
        .call(Right::View, log_out)
        .call(Right::View, add_key)
        .call(Right::View, describe_server)
}

async fn create_pairing(
    access: LoginServices,
    _: Caller,
    request: CreatePairing,
) -> Result<Pairing> {
    Ok(access.pairing(request.rights))
}

async fn paired_device(
    access: LoginServices,
    _: Caller,
    request: GetPairedDevice,
) -> Result<Option<Device>> {
    let id = access.logins.paired_with(&request.code);
    id.map(|id| access.logins.device(&id)).transpose()
}

async fn draw_qr(_: LoginServices, _: Caller, request: DrawQr) -> Result<QrDrawing> {
    qr::draw(&request.text)
}

async fn create_token(access: LoginServices, _: Caller, request: CreateToken) -> Result<Login> {
    access
        .logins
        .create(&request.name, request.rights, LoginOwner::Script)
}

async fn list_devices(
    access: LoginServices,
    caller: Caller,
    _: ListDevices,
) -> Result<Vec<Device>> {
    let mark = |device: Device| Device {
        current: caller.device.as_ref() == Some(&device.device_id),
        ..device
    };
    Ok(access.logins.list()?.into_iter().map(mark).collect())
}

async fn rename_device(access: LoginServices, _: Caller, request: RenameDevice) -> Result<()> {
    access.logins.rename(&request.device_id, &request.name)
}

async fn revoke_device(access: LoginServices, _: Caller, request: RevokeDevice) -> Result<()> {
    access.logins.revoke(&request.device_id)
}

async fn log_out(access: LoginServices, caller: Caller, _: LogOut) -> Result<()> {
    access.logins.revoke(&caller.device.context(NO_DEVICE)?)
}

async fn add_key(access: LoginServices, caller: Caller, request: AddKey) -> Result<()> {
    access
        .logins
        .add_key(&caller.device.context(NO_DEVICE)?, &request.public_key)
}

async fn describe_server(
    access: LoginServices,
    caller: Caller,
    _: GetServer,
) -> Result<ServerInfo> {
    let device = caller
        .device
        .map(|id| access.logins.device(&id))
        .transpose()?;
    Ok(ServerInfo {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        public_url: access.address.url().into(),
        listen: access.listen.map(|address| address.to_string()),
        now: now(),
        device: device.map(|device| Device {
            current: true,
            ..device
        }),
    })
}
