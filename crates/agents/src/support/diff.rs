//! The change that an edit would make.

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_and_new_files() {
        assert_eq!(unified_diff("f", Some("a\nb\n"), "a\nc\n"), "--- f\n+++ f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n");
        assert_eq!(unified_diff("f", None, "a\n"), "--- /dev/null\n+++ f\n@@ -0,0 +1 @@\n+a\n");
        assert_eq!(unified_diff("f", Some("a\n"), "a\n"), "");
    }
}
