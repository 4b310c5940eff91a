//! Unified diffs.

use std::time::Duration;

/// Past this, the diff is still right but no longer the shortest.
const EFFORT: Duration = Duration::from_millis(200);

/// A unified diff of the file at `path`. `old` is `None` for a new file. Equal texts give an empty string.
pub fn unified_diff(path: &str, old: Option<&str>, new: &str) -> String {
    similar::TextDiff::configure()
        .timeout(EFFORT)
        .diff_lines(old.unwrap_or_default(), new)
        .unified_diff()
        .header(old.map_or("/dev/null", |_| path), path)
        .to_string()
}
