//! Calls for pairing, devices and notifications.

use serde::{Deserialize, Serialize};

use super::{DeviceId, Millis, calls::calls, is_default};

calls! {
    "pair": Pair => Login,
    "pairings/create": CreatePairing => Pairing,
    "tokens/create": CreateToken => Login,
    "devices/list": ListDevices => Vec<Device>,
    "devices/rename": RenameDevice => (),
    "devices/revoke": RevokeDevice => (),
    "server/describe": GetServer => ServerInfo,
    "push/key": GetPushKey => String,
    "push/subscribe": SubscribePush => (),
    "push/unsubscribe": UnsubscribePush => (),
}

/// Trades a pairing code for a login. It is the only call that needs none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pair {
    /// The code, or the link that holds it.
    pub code: String,
    /// What the ledger will call this device.
    pub name: String,
    /// The token that this device had until now. It stops working, and the device keeps its id and name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    pub device_id: DeviceId,
    pub token: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CreatePairing {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pairing {
    /// The app's address, with `#pair=CODE`.
    pub url: String,
    pub code: String,
    pub expires_at: Millis,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CreateToken {
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListDevices {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Device {
    pub device_id: DeviceId,
    pub name: String,
    pub created_at: Millis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_seen_at: Option<Millis>,
    /// It is the one asking.
    #[serde(default, skip_serializing_if = "is_default")]
    pub current: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RenameDevice {
    pub device_id: DeviceId,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RevokeDevice {
    pub device_id: DeviceId,
}

/// The reply is the server's VAPID public key, in base64url.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GetPushKey {}

/// What a browser's `PushSubscription.toJSON()` gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SubscribePush {
    pub endpoint: String,
    pub keys: PushKeys,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PushKeys {
    pub p256dh: String,
    pub auth: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UnsubscribePush {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GetServer {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerInfo {
    pub version: String,
    /// Where browsers find the app.
    pub public_url: String,
    /// The address and real port that it listens on. The first release does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listen: Option<String>,
}
