//! The built web app, which the binary hands to the server.

use std::borrow::Cow;

/// The app's files, and the id of their build.
#[derive(Clone)]
pub struct WebApp {
    /// Finds a file by its path below the app's root.
    pub get: fn(&str) -> Option<Asset>,
    /// Changes whenever a file does.
    pub build: String,
}

/// One file of the app, in each encoding.
#[derive(Clone, Debug)]
pub struct Asset {
    pub identity: Cow<'static, [u8]>,
    /// Absent where compressing gains nothing.
    pub gzip: Option<Cow<'static, [u8]>>,
    pub brotli: Option<Cow<'static, [u8]>>,
    pub mime: String,
    /// Hex digits that change with the content, for an `ETag`.
    pub hash: String,
    /// Its name holds its hash, so it can be cached for ever.
    pub immutable: bool,
}
