//! The calls for pairing and devices.

use std::time::Duration;

use anyhow::Result;
use axum::{Json, body::Body, extract::State, http::StatusCode};
use beckon_web::ws_types::access::{
    CreatePairing, CreateToken, Device, GetServer, ListDevices, Login, Pair, Pairing, RevokeDevice,
    ServerInfo,
};

use crate::{
    api::{Api, read_call},
    app::App,
    failure::Failure,
    logins::Caller,
};

/// Anyone can call `pair`, so it is given little room and little time.
const MAX_PAIR_BYTES: usize = 4 << 10;
const PAIR_PATIENCE: Duration = Duration::from_secs(10);

pub fn routes(api: Api) -> Api {
    api.call(create_pairing)
        .call(create_token)
        .call(list_devices)
        .call(revoke_device)
        .call(describe_server)
}

pub async fn pair(State(app): State<App>, body: Body) -> Result<Json<Login>, Failure> {
    let request: Pair = tokio::time::timeout(PAIR_PATIENCE, read_call(body, MAX_PAIR_BYTES))
        .await
        .map_err(|_| {
            Failure::new(
                StatusCode::REQUEST_TIMEOUT,
                "the request took too long to arrive",
            )
        })??;
    Ok(Json(app.logins.pair(&request.code, &request.name)?))
}

impl App {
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

async fn create_pairing(app: App, _: Caller, _: CreatePairing) -> Result<Pairing> {
    Ok(app.pairing())
}

async fn create_token(app: App, _: Caller, request: CreateToken) -> Result<Login> {
    app.logins.create(&request.name)
}

async fn list_devices(app: App, caller: Caller, _: ListDevices) -> Result<Vec<Device>> {
    let mark = |device: Device| Device {
        current: caller.device.as_ref() == Some(&device.device_id),
        ..device
    };
    Ok(app.logins.list()?.into_iter().map(mark).collect())
}

async fn revoke_device(app: App, _: Caller, request: RevokeDevice) -> Result<()> {
    app.logins.revoke(&request.device_id)
}

async fn describe_server(app: App, _: Caller, _: GetServer) -> Result<ServerInfo> {
    Ok(ServerInfo {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        public_url: app.public_url.to_string(),
    })
}
