//! A file lock that is shared with other Beckon processes, any of which may be stopped.

use std::{
    fs::{File, TryLockError},
    time::Duration,
};

use tokio::time::{Instant, sleep};

const POLL: Duration = Duration::from_millis(5);

/// Locks a file until it is closed, or returns without the lock after `limit`.
pub async fn lock_within(file: &File, limit: Duration) {
    let deadline = Instant::now() + limit;
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && Instant::now() < deadline {
        sleep(POLL).await;
    }
}
