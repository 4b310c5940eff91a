//! Calls for pairing, devices and notifications.

use serde::{Deserialize, Serialize};

use super::{DeviceId, Millis, calls::calls, is_default};

calls! {
    "pair": Pair => Login,
    "pairings/create": CreatePairing => Pairing,
    "tokens/create": CreateToken => Login,
    "devices/list": ListDevices => Vec<Device> as Reads,
    "devices/rename": RenameDevice => (),
    "devices/revoke": RevokeDevice => (),
    "devices/log-out": LogOut => (),
    "devices/add-key": AddKey => (),
    "server/describe": GetServer => ServerInfo as Reads,
    "push/key": GetPushKey => String as Reads,
    "push/subscribe": SubscribePush => (),
    "push/unsubscribe": UnsubscribePush => (),
}

/// What a login may do. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rights {
    /// Follows sessions, chats and prompts.
    View,
    /// Answers prompts, but with nothing that outlasts the request or becomes a message.
    Answer,
    #[default]
    Full,
}

impl Rights {
    pub const ALL: [Self; 3] = [Self::View, Self::Answer, Self::Full];

    /// As it is on the wire and the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::View => "view",
            Self::Answer => "answer",
            Self::Full => "full",
        }
    }

    /// The rights with this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|rights| rights.name() == name)
    }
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

/// What a device keeps to prove who it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    pub device_id: DeviceId,
    pub token: String,
}

/// Makes a code that logs one browser in, once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CreatePairing {
    #[serde(default, skip_serializing_if = "is_default")]
    pub rights: Rights,
}

/// The reply to [`CreatePairing`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pairing {
    /// The app's address, with `#pair=CODE`.
    pub url: String,
    pub code: String,
    pub expires_at: Millis,
}

/// Makes a login for a script.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CreateToken {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rights: Rights,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListDevices {}

/// One login, as Settings lists it.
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
    #[serde(default)]
    pub rights: Rights,
    /// It has a key, without which its token changes nothing.
    #[serde(default)]
    pub signs: bool,
    /// It has turned notifications on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_notified: bool,
    /// Why its push service refused the last one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub push_problem: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RenameDevice {
    pub device_id: DeviceId,
    pub name: String,
}

/// Ends a login, and closes its sockets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RevokeDevice {
    pub device_id: DeviceId,
}

/// Ends the caller's own login.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogOut {}

/// Gives the caller's device its key. It is never signed, and any other key is then refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AddKey {
    /// An uncompressed P-256 point, in hex.
    pub public_key: String,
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

/// The keys that a browser gives for encrypting its pushes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PushKeys {
    pub p256dh: String,
    pub auth: String,
}

/// Stops the pushes to the device that calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UnsubscribePush {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GetServer {}

/// The reply to [`GetServer`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerInfo {
    pub version: String,
    /// Where browsers find the app.
    pub public_url: String,
    /// The address and real port that it listens on. The first release does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listen: Option<String>,
    /// The time on its clock, which signatures are dated by.
    #[serde(default)]
    pub now: Millis,
    /// The caller's own login. The command line has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<Device>,
}
