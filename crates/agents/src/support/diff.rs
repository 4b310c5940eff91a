//! The change that an edit would make.

use std::{fs, path::Path};

use beckon_common::unified_diff;

/// A larger file is not read for context.
const MAX_FILE_BYTES: u64 = 4 << 20;

fn read(path: &Path) -> Option<String> {
    fs::metadata(path)
        .ok()
        .filter(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)?;
    fs::read_to_string(path).ok()
}

/// What writing `content` would do to the file as it is now.
pub fn write_diff(path: &Path, content: &str) -> String {
    unified_diff(&path.to_string_lossy(), read(path).as_deref(), content)
}

/// What replacing `old` would do to the file as it is now, or to `old` alone if the file does not hold it.
pub fn edit_diff(path: &Path, old: &str, new: &str, everywhere: bool) -> String {
    let before = read(path)
        .filter(|file| !old.is_empty() && file.contains(old))
        .unwrap_or_else(|| old.to_owned());
    let after = before.replacen(old, new, if everywhere { usize::MAX } else { 1 });
    unified_diff(&path.to_string_lossy(), Some(&before), &after)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_and_new_files() {
        assert_eq!(
            unified_diff("f", Some("a\nb\n"), "a\nc\n"),
            "--- f\n+++ f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"
        );
        assert_eq!(
            unified_diff("f", None, "a\n"),
            "--- /dev/null\n+++ f\n@@ -0,0 +1 @@\n+a\n"
        );
        assert_eq!(unified_diff("f", Some("a\n"), "a\n"), "");
    }
}
