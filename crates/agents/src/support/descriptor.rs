//! Waiting on a file descriptor.

use std::{io, os::fd::OwnedFd};

use tokio::io::{Interest, unix::AsyncFd};

/// Has tokio say when the descriptor is ready.
#[expect(
    deprecated,
    reason = "it is sound for an `OwnedFd`, and its successor needs `unsafe`"
)]
pub fn register(fd: OwnedFd, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    AsyncFd::with_interest(fd, interest)
}
