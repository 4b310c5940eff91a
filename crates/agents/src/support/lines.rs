//! Lines of a JSONL file, and reading them from the end.

use std::{fs::File, io, os::unix::fs::FileExt, path::Path};

use serde::de::DeserializeOwned;

/// Longer lines are skipped. A line can hold an image of the largest size, twice, in base64.
pub const MAX_LINE_BYTES: usize = 64 << 20;

const BLOCK_BYTES: u64 = 64 << 10;

/// One complete line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// Where it starts in the file.
    pub offset: u64,
    /// Without the newline.
    pub bytes: Vec<u8>,
}

impl Line {
    /// Where the next line starts.
    pub fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64 + 1
    }

    /// The record on this line, if it is one.
    pub fn json<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.bytes)
            .ok()
            .or_else(|| serde_json::from_slice(after_torn_write(&self.bytes)?).ok())
    }
}

/// An agent killed in mid-write leaves half a line, and its next run appends a whole record to that.
fn after_torn_write(line: &[u8]) -> Option<&[u8]> {
    let mut depth = 0;
    let mut in_string = false;
    for (at, byte) in line.iter().enumerate().rev() {
        match byte {
            b'"' if line[..at]
                .iter()
                .rev()
                .take_while(|byte| **byte == b'\\')
                .count()
                % 2
                == 0 =>
            {
                in_string = !in_string;
            }
            b'}' if !in_string => depth += 1,
            b'{' if !in_string && depth > 1 => depth -= 1,
            // After one of these it may be a part of the torn record, and no record itself.
            b'{' if !in_string => {
                return (!b":,[".contains(line[..at].last()?)).then(|| &line[at..]);
            }
            _ => {}
        }
    }
    None
}

/// The complete lines above an offset, newest first. The cost is that of the lines taken, not of the file.
pub struct LinesBack {
    file: File,
    end: u64,
    /// The start of the last line given.
    position: u64,
    block: Vec<u8>,
    block_start: u64,
}

impl LinesBack {
    /// Starts above `before`, or with `None` at the end of the file.
    pub fn open(path: impl AsRef<Path>, before: Option<u64>) -> io::Result<Self> {
        let file = File::open(path)?;
        let limit = file.metadata()?.len().min(before.unwrap_or(u64::MAX));
        let mut lines = Self {
            file,
            end: 0,
            position: 0,
            block: Vec::new(),
            block_start: limit,
        };
        lines.end = lines.line_start(limit)?;
        lines.position = lines.end;
        Ok(lines)
    }

    /// The end of the newest complete line: where a [`super::Tail`] carries on.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// The start of the oldest line given so far: the cursor for the next page. Zero at the top.
    pub fn offset(&self) -> u64 {
        self.position
    }

    /// The offset just past the last newline above `limit`.
    fn line_start(&mut self, limit: u64) -> io::Result<u64> {
        loop {
            self.block
                .truncate(limit.saturating_sub(self.block_start) as usize);
            match self.block.iter().rposition(|byte| *byte == b'\n') {
                Some(at) => return Ok(self.block_start + at as u64 + 1),
                None if self.block_start == 0 => return Ok(0),
                None => {}
            }
            let size = self.block_start.min(BLOCK_BYTES);
            self.block_start -= size;
            self.block.resize(size as usize, 0);
            self.file.read_exact_at(&mut self.block, self.block_start)?;
        }
    }

    fn read(&mut self) -> io::Result<Option<Line>> {
        while let Some(newline) = self.position.checked_sub(1) {
            self.position = self.line_start(newline)?;
            let length = (newline - self.position) as usize;
            if length <= MAX_LINE_BYTES {
                let mut bytes = vec![0; length];
                self.file.read_exact_at(&mut bytes, self.position)?;
                return Ok(Some(Line {
                    offset: self.position,
                    bytes,
                }));
            }
        }
        Ok(None)
    }
}

impl Iterator for LinesBack {
    type Item = Line;

    fn next(&mut self) -> Option<Line> {
        self.read()
            .inspect_err(|error| tracing::warn!("cannot read a transcript: {error}"))
            .ok()?
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn record(line: &str) -> Option<Value> {
        Line {
            offset: 0,
            bytes: line.into(),
        }
        .json()
    }

    #[test]
    fn a_record_appended_to_a_torn_one_is_read() {
        assert_eq!(
            record(r#"{"a":{"text":"ha{"b":{"c":"}\"{\\"}}"#),
            Some(json!({"b": {"c": "}\"{\\"}}))
        );
        assert_eq!(record(r#"{"a":{"inner":1}"#), None);
        assert_eq!(record("not json"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn pages_give_every_complete_line_once(
            lengths in prop::collection::vec(prop_oneof![0..3usize, 65_530..65_540usize, Just(400_000)], 0..7),
            unfinished in 0..3usize,
        ) {
            let lines: Vec<Vec<u8>> = lengths.iter().zip(b'a'..).map(|(length, byte)| vec![byte; *length]).collect();
            let whole: Vec<u8> = lines.iter().flat_map(|line| [line.as_slice(), b"\n"].concat()).collect();
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, [whole.clone(), vec![b'{'; unfinished]].concat()).unwrap();

            let mut newest = LinesBack::open(&file, None).unwrap();
            prop_assert_eq!(newest.end(), whole.len() as u64);
            let mut read: Vec<_> = newest.by_ref().take(2).collect();
            read.extend(LinesBack::open(&file, Some(newest.offset())).unwrap());
            prop_assert!(read.into_iter().rev().map(|line| line.bytes).eq(lines));
        }
    }
}
