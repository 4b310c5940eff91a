//! Frames as chunks, and back. Everything here is pure.
//!
//! A frame goes in one of two lanes. Each lane keeps its order, and their chunks are interleaved, so a prompt never
//! waits for the whole of a file. The receiver says how much it has taken, and the sender keeps within a window of
//! that. NATS has no such control of its own.

use std::collections::VecDeque;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;

/// The largest frame, which has room for an attachment in base64.
pub const MAX_FRAME_BYTES: usize = 32 << 20;

/// A smaller chunk counts as this many bytes, so that the limits on bytes also limit the number of frames.
pub const LEAST_COST: u64 = 4 << 10;
/// The most that is under way in one direction.
pub const WINDOW: u64 = 1 << 20;
/// Bulk keeps to this part of it.
const BULK_WINDOW: u64 = WINDOW / 2;

const TAKEN: u8 = 0;
const URGENT_PART: u8 = 1;
const URGENT_END: u8 = 2;
const BULK_PART: u8 = 3;
const BULK_END: u8 = 4;

/// How soon a frame must arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Urgent,
    Bulk,
}

/// What a chunk counts as, against the window and the pace.
pub fn cost(chunk: &[u8]) -> u64 {
    LEAST_COST.max(chunk.len() as u64)
}

/// The chunk that says how much has been taken in all. It is also the heartbeat.
pub fn receipt(taken: u64) -> Vec<u8> {
    [&[TAKEN], &taken.to_be_bytes()[..]].concat()
}

/// The frames that wait to be sent.
#[derive(Default)]
pub struct Splitter {
    urgent: VecDeque<Bytes>,
    bulk: VecDeque<Bytes>,
    waiting_bytes: usize,
    sent: u64,
    taken: u64,
}

impl Splitter {
    /// Queues a frame.
    pub fn push(&mut self, lane: Lane, frame: Bytes) {
        self.waiting_bytes += frame.len();
        match lane {
            Lane::Urgent => self.urgent.push_back(frame),
            Lane::Bulk => self.bulk.push_back(frame),
        }
    }

    /// How much has yet to be sent.
    pub fn waiting_bytes(&self) -> usize {
        self.waiting_bytes
    }

    /// Takes the other end's receipt.
    pub fn confirm(&mut self, taken: u64) {
        self.taken = taken.clamp(self.taken, self.sent);
    }

    /// The next chunk, of at most `max_bytes`, if the window has room for one.
    pub fn next_chunk(&mut self, max_bytes: usize) -> Option<Vec<u8>> {
        let under_way = self.sent - self.taken;
        let (frames, part, end) = if !self.urgent.is_empty() && under_way < WINDOW {
            (&mut self.urgent, URGENT_PART, URGENT_END)
        } else if under_way < BULK_WINDOW {
            (&mut self.bulk, BULK_PART, BULK_END)
        } else {
            return None;
        };
        let frame = frames.front_mut()?;
        let piece = frame.split_to(frame.len().min(max_bytes - 1));
        let kind = match frames.pop_front_if(|frame| frame.is_empty()) {
            Some(_) => end,
            None => part,
        };
        let chunk = [&[kind], &piece[..]].concat();
        self.waiting_bytes -= piece.len();
        self.sent += cost(&chunk);
        Some(chunk)
    }
}

/// What a chunk turned out to be.
#[derive(Debug, PartialEq, Eq)]
pub enum Received {
    Receipt(u64),
    Part,
    Frame(Vec<u8>),
}

/// The frames that have arrived in part.
#[derive(Default)]
pub struct Joiner {
    urgent: Vec<u8>,
    bulk: Vec<u8>,
}

impl Joiner {
    /// Takes one chunk. After an error the link must end.
    pub fn take(&mut self, chunk: &[u8]) -> Result<Received> {
        let (&kind, piece) = chunk.split_first().context("a chunk is empty")?;
        let frame = match kind {
            TAKEN => {
                let number = piece.try_into().context("a receipt is malformed")?;
                return Ok(Received::Receipt(u64::from_be_bytes(number)));
            }
            URGENT_PART | URGENT_END => &mut self.urgent,
            BULK_PART | BULK_END => &mut self.bulk,
            _ => bail!("a chunk is of the unknown kind {kind}"),
        };
        ensure!(
            frame.len() + piece.len() <= MAX_FRAME_BYTES,
            "a frame is larger than {} MiB",
            MAX_FRAME_BYTES >> 20
        );
        frame.extend(piece);
        Ok(match kind {
            URGENT_END | BULK_END => Received::Frame(std::mem::take(frame)),
            _ => Received::Part,
        })
    }
}
