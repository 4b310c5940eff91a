//! What a relay and its terminal say to each other. Both are started together, from one binary.

use std::ffi::OsString;

use rustix::termios::Winsize;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::net::UnixStream;
use tokio_util::{
    bytes::{BufMut, Bytes, BytesMut},
    codec::{Framed, LengthDelimitedCodec},
};

use super::ExitStatus;

/// Frames, each with its length in front.
pub type FrameStream = Framed<UnixStream, LengthDelimitedCodec>;

/// Marks a frame of output, which is too plentiful for JSON.
const OUTPUT: u8 = 0;

pub fn connection(stream: UnixStream) -> FrameStream {
    Framed::new(stream, LengthDelimitedCodec::new())
}

/// The terminal's first frame: what an agent inherits from a shell and a launch does not hold.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub size: Size,
    pub umask: u16,
    /// The variables that are not Unicode.
    pub raw_env: Vec<(OsString, OsString)>,
    pub stderr_is_redirected: bool,
}

/// What the user's terminal tells the relay.
#[derive(Serialize, Deserialize)]
pub enum ToRelay {
    /// Replies and other reports of the terminal's own.
    Reports(Vec<u8>),
    Resize(Size),
    Signal(i32),
    /// The terminal is back after `fg`.
    Continue,
}

/// What the relay tells the user's terminal.
#[derive(Serialize, Deserialize)]
pub enum ToTerminal {
    Output(Vec<u8>),
    /// What the agent wrote to a redirected stderr.
    Errors(Vec<u8>),
    Suspended,
    Exited(ExitStatus),
}

impl ToTerminal {
    pub fn encode(&self) -> Bytes {
        let Self::Output(bytes) = self else {
            return encode(self);
        };
        let mut frame = BytesMut::with_capacity(1 + bytes.len());
        frame.put_u8(OUTPUT);
        frame.put_slice(bytes);
        frame.freeze()
    }

    pub fn decode(frame: &[u8]) -> Option<Self> {
        match frame {
            [OUTPUT, bytes @ ..] => Some(Self::Output(bytes.to_vec())),
            _ => decode(frame),
        }
    }
}

pub fn encode(message: &impl Serialize) -> Bytes {
    let json = serde_json::to_vec(message).expect("frames are plain data");
    json.into()
}

pub fn decode<T: DeserializeOwned>(frame: &[u8]) -> Option<T> {
    serde_json::from_slice(frame).ok()
}

/// A terminal's size in cells and in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Size {
    pub columns: u16,
    pub rows: u16,
    pub width: u16,
    pub height: u16,
}

impl Size {
    /// What fits both this and `other`.
    pub fn within(self, other: Self) -> Self {
        Self {
            columns: self.columns.min(other.columns),
            rows: self.rows.min(other.rows),
            ..self
        }
    }
}

impl From<Size> for Winsize {
    fn from(size: Size) -> Self {
        Self {
            ws_col: size.columns,
            ws_row: size.rows,
            ws_xpixel: size.width,
            ws_ypixel: size.height,
        }
    }
}
