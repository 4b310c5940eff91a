//! The calls for pairing and devices.

use std::sync::Arc;

use anyhow::Result;
use beckon_web::ws_types::access::{
    CreatePairing, CreateToken, Device, GetServer, ListDevices, Login, Pairing, RenameDevice,
    RevokeDevice, ServerInfo,
};
use url::Url;

use super::{Caller, Logins, Right};
use crate::api::Api;

/// What these calls work with.
#[derive(Clone)]
pub struct Access {
    pub logins: Logins,
    pub public_url: Arc<Url>,
    pub listen: Option<std::net::SocketAddr>,
}

impl Access {
    /// A new link that logs one browser in. The code is in the fragment, which browsers never send.
    pub fn pairing(&self) -> Pairing {
        let (code, expires_at) = self.logins.issue_code();
        Pairing {
            url: format!("{}#pair={code}", self.public_url),
            code,
            expires_at,
        }
    }
}

/// The calls for pairing and devices.
pub fn routes() -> Api<Access> {
    Api::new()
        .call(Right::Full, create_pairing)
        .call(Right::Full, create_token)
        .call(Right::Full, list_devices)
        .call(Right::Full, rename_device)
        .call(Right::Full, revoke_device)
        .call(Right::View, describe_server)
}

async fn create_pairing(access: Access, _: Caller, _: CreatePairing) -> Result<Pairing> {
    Ok(access.pairing())
}

async fn create_token(access: Access, _: Caller, request: CreateToken) -> Result<Login> {
    access.logins.create(&request.name)
}

async fn list_devices(access: Access, caller: Caller, _: ListDevices) -> Result<Vec<Device>> {
    let mark = |device: Device| Device {
        current: caller.device.as_ref() == Some(&device.device_id),
        ..device
    };
    Ok(access.logins.list()?.into_iter().map(mark).collect())
}

async fn rename_device(access: Access, _: Caller, request: RenameDevice) -> Result<()> {
    access.logins.rename(&request.device_id, &request.name)
}

async fn revoke_device(access: Access, _: Caller, request: RevokeDevice) -> Result<()> {
    access.logins.revoke(&request.device_id)
}

async fn describe_server(access: Access, _: Caller, _: GetServer) -> Result<ServerInfo> {
    Ok(ServerInfo {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        public_url: access.public_url.to_string(),
        listen: access.listen.map(|address| address.to_string()),
    })
}
