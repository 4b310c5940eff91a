//! Calls with which a phone is set up: its way in, its pairing, and a test notification.

use serde::{Deserialize, Serialize};

use super::{DeviceId, access::Device, calls::calls, is_default};

calls! {
    "way-in/describe": GetWayIn => WayInState as Reads,
    "way-in/set": SetWayIn => WayInState,
    "pairings/device": GetPairedDevice => Option<Device> as Reads,
    "qr/draw": DrawQr => QrDrawing as Reads,
    "push/test": TestPush => (),
    "push/arrived": PushArrived => () as Reads,
}

/// The header of `health` that has [`WayInState::instance`].
pub const INSTANCE_HEADER: &str = "beckon-instance";

/// How other devices reach a server that has no `public_url`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum WayIn {
    /// A route of `tailscale serve`. `is_own` says that Beckon made it.
    Tailscale { url: String, is_own: bool },
    /// A quick tunnel, by this `cloudflared`.
    Tunnel { program: String },
    /// Plain HTTP on this IP address of the local network. On another network it stays closed.
    Lan { address: String },
}

/// How this server is reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GetWayIn {}

/// Saves a way in and opens it, or with none closes the one that is open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SetWayIn {
    pub way: Option<WayIn>,
}

/// The reply to [`GetWayIn`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WayInState {
    pub way: Option<WayIn>,
    /// Where browsers find the app.
    pub url: String,
    /// That address comes from `public_url`, or from where the server was told to listen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_configured: bool,
    /// Where a proxy on this machine reaches the server.
    pub origin: String,
    /// Why the way is not open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// The address that phones were paired at, if it has changed since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_url: Option<String>,
    /// Differs for each run of each server.
    pub instance: String,
}

/// The device that has used a pairing code, if one has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GetPairedDevice {
    pub code: String,
}

/// A QR code of a text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DrawQr {
    pub text: String,
}

/// The reply to [`DrawQr`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QrDrawing {
    /// How many squares it has on each side, with its margin.
    pub size: usize,
    /// The dark squares, as an SVG path.
    pub path: String,
}

/// Sends a notification to a device. It succeeds once the device says that it has arrived.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TestPush {
    /// Without it, the caller's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device_id: Option<DeviceId>,
}

/// A test notification has been shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PushArrived {
    /// From the push.
    pub receipt: String,
}
