//! Following a JSONL file as it grows.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    mem,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;

use super::{Line, MAX_LINE_BYTES, Watch};

/// The lines of a file from an offset on. The file need not exist yet; one that shrinks is read again from the top.
pub struct Tail {
    path: PathBuf,
    watch: Watch,
    /// The start of the first line not given yet.
    offset: u64,
    /// How far the file has been read.
    position: u64,
    /// What there is of that line, unless it is too long.
    partial: Vec<u8>,
}

impl Tail {
    pub fn new(path: impl Into<PathBuf>, offset: u64) -> Self {
        let path = path.into();
        let watch = Watch::new(&path);
        watch.wake();
        Self {
            path,
            watch,
            offset,
            position: offset,
            partial: Vec::new(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where a new tail would carry on.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Returns when there may be more to read, and at once the first time. Cancelling it loses nothing.
    pub async fn changed(&mut self) {
        self.watch.changed().await;
    }

    /// The complete lines written so far, each read as it is asked for. Lines not taken come next time.
    pub fn lines(&mut self) -> impl Iterator<Item = Line> + Send + '_ {
        let mut reader = self.open().inspect_err(|error| self.report(error)).ok();
        std::iter::from_fn(move || {
            self.read(reader.as_mut()?)
                .inspect_err(|error| self.report(error))
                .ok()?
        })
    }

    /// [`Tail::lines`] as records, skipping any line that is not one.
    pub fn records<T: DeserializeOwned>(&mut self) -> impl Iterator<Item = T> + Send + '_ {
        self.lines().filter_map(|line| line.json())
    }

    fn open(&mut self) -> io::Result<BufReader<File>> {
        let mut file = File::open(&self.path)?;
        if file.metadata()?.len() < self.position {
            (self.offset, self.position, self.partial) = (0, 0, Vec::new());
        }
        file.seek(SeekFrom::Start(self.position))?;
        Ok(BufReader::new(file))
    }

    fn read(&mut self, reader: &mut BufReader<File>) -> io::Result<Option<Line>> {
        loop {
            let read = reader.take(1 << 20).read_until(b'\n', &mut self.partial)?;
            if read == 0 {
                return Ok(None);
            }
            self.position += read as u64;
            let complete = self.partial.pop_if(|byte| *byte == b'\n').is_some();
            let too_long =
                self.position - self.offset - u64::from(complete) > MAX_LINE_BYTES as u64;
            if too_long {
                self.partial = Vec::new();
            }
            if complete {
                let offset = mem::replace(&mut self.offset, self.position);
                if !too_long {
                    return Ok(Some(Line {
                        offset,
                        bytes: mem::take(&mut self.partial),
                    }));
                }
            }
        }
    }

    fn report(&self, error: &io::Error) {
        if error.kind() != io::ErrorKind::NotFound {
            tracing::warn!("cannot read {}: {error}", self.path.display());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, io::Write, time::Duration};

    use super::*;

    fn append(path: &Path, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        File::options()
            .create(true)
            .append(true)
            .open(path)
            .unwrap()
            .write_all(bytes.as_ref())
            .unwrap();
    }

    /// Reads only when woken, so a missed change fails the test.
    async fn next(tail: &mut Tail) -> Vec<String> {
        loop {
            tokio::time::timeout(Duration::from_secs(60), tail.changed())
                .await
                .expect("a change is noticed");
            let records: Vec<_> = tail.records().collect();
            if !records.is_empty() {
                return records;
            }
        }
    }

    #[tokio::test]
    async fn follows_a_file_whose_folders_come_and_go() {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join("a/b/chat.jsonl");
        let mut tail = Tail::new(&path, 0);
        tail.changed().await;
        drop(Tail::new(&path, 0));

        append(&path, "\"first\"\n\"sec");
        assert_eq!(next(&mut tail).await, ["first"]);
        assert_eq!(tail.offset(), 8);
        append(&path, "ond\"\n");
        assert_eq!(next(&mut tail).await, ["second"]);

        fs::remove_dir_all(home.path().join("a")).unwrap();
        append(&path, "\"new\"\n");
        assert_eq!(next(&mut tail).await, ["new"]);
        append(&path, "\"more\"\n");
        assert_eq!(next(&mut tail).await, ["more"]);
    }

    #[tokio::test]
    async fn bad_and_huge_lines_lose_no_other() {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join("chat.jsonl");
        let long = "x".repeat(400_000);
        append(&path, b"\"seen\"\n\xff{oops\n");
        append(
            &path,
            format!("\"{long}\"\n\"{}\"\n\"last\"\n", "y".repeat(MAX_LINE_BYTES)),
        );
        assert!(next(&mut Tail::new(&path, 7)).await == [long.as_str(), "last"]);
    }
}
