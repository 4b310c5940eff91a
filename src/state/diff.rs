//! A unified diff as numbered lines.

/// What a line of a diff is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    /// Lines are left out here.
    Gap,
    Same,
    Added,
    Removed,
}

/// One line of a unified diff, without its mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    pub kind: Kind,
    /// In the new file, or for a removed line in the old.
    pub number: Option<u32>,
    pub text: &'a str,
}

/// Counts each hunk's lines, so that a removed `-- comment` is not taken for a file's header.
pub fn lines(diff: &str) -> Vec<Line<'_>> {
    let mut all = Vec::<Line>::new();
    let mut old_path = "";
    // For the old file and the new: the next line's number, and how many lines the hunk has left.
    let mut sides = [(0u32, 0u32); 2];
    for line in diff.split_terminator('\n') {
        let (mark, text) = line.split_at_checked(1).unwrap_or((" ", line));
        let in_hunk = sides.iter().any(|(_, left)| *left > 0);
        let mut take = |side: usize| {
            let (number, left) = sides[side];
            sides[side] = (number.saturating_add(1), left.saturating_sub(1));
            Some(number)
        };
        let (kind, number, text) = match mark {
            "+" if in_hunk => (Kind::Added, take(1), text),
            "-" if in_hunk => (Kind::Removed, take(0), text),
            " " if in_hunk => (Kind::Same, take(0).and(take(1)), text),
            "-" if line.starts_with("--- ") => {
                old_path = &line[4..];
                continue;
            }
            "+" if line.starts_with("+++ ") => (
                Kind::File,
                None,
                if line.ends_with("/dev/null") {
                    old_path
                } else {
                    &line[4..]
                },
            ),
            "@" if line.starts_with("@@ ") => {
                for (side, range) in sides.iter_mut().zip(line.split(' ').skip(1)) {
                    let range = range.get(1..).unwrap_or_default();
                    let (start, count) = range.split_once(',').unwrap_or((range, "1"));
                    *side = (start.parse().unwrap_or(0), count.parse().unwrap_or(0));
                }
                if all.last().is_none_or(|last| last.kind == Kind::File) {
                    continue;
                }
                (Kind::Gap, None, "")
            }
            _ if ["\\", "diff ", "index ", "Index: ", "====="]
                .iter()
                .any(|start| line.starts_with(start)) =>
            {
                continue;
            }
            _ => (Kind::Same, None, line),
        };
        all.push(Line { kind, number, text });
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_look_like_headers_keep_their_numbers() {
        let diff = "--- a.sql\n+++ a.sql\n@@ -7,2 +7,2 @@\n--- old\n+++ new\n same\n@@ -20 +20,0 @@\n-gone\n";
        let read: Vec<_> = lines(diff)
            .iter()
            .map(|line| (line.kind, line.number, line.text))
            .collect();
        use Kind::*;
        let hunk = [
            (Removed, Some(7), "-- old"),
            (Added, Some(7), "++ new"),
            (Same, Some(8), "same"),
        ];
        assert_eq!(
            read,
            [
                &[(File, None, "a.sql")][..],
                &hunk,
                &[(Gap, None, ""), (Removed, Some(20), "gone")]
            ]
            .concat()
        );
    }
}
