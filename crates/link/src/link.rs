//! A running link: a task that encrypts, paces and watches one pipe.
//!
//! It ends when the pipe fails, falls silent or carries anything but the next packet of the other end's. It never
//! resumes: the two ends make a new one, and compare their state.

use std::{marker::PhantomData, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use snow::StatelessTransportState;
use tokio::{
    sync::{Notify, mpsc},
    task::spawn_blocking,
    time::{Instant, sleep, sleep_until, timeout, timeout_at},
};

use crate::{
    Pipe,
    chunks::{self, Joiner, MAX_FRAME_BYTES, Received, Splitter},
    frames::Frame,
    pipe::{CLOSED, Incoming, Outgoing},
};

const HEARTBEAT: Duration = Duration::from_secs(3);
/// An end that has said nothing for this long is away.
const SILENCE: Duration = Duration::from_secs(8);
/// How long the last frames get to leave, once the receiver has been dropped.
const PARTING: Duration = Duration::from_secs(2);
/// A receipt is sent whenever this much more has been taken.
const RECEIPT_STEP: u64 = chunks::WINDOW / 8;
/// An end that is this far behind is cut off.
const MAX_WAITING_BYTES: usize = 2 * MAX_FRAME_BYTES;
/// A link is read no faster than this, after a burst of one second's worth.
const BYTES_PER_SECOND: f64 = (8 << 20) as f64;
/// A larger frame is decoded on a thread that nothing else waits for.
const LARGE_FRAME_BYTES: usize = 256 << 10;
/// What encryption adds to a chunk.
const TAG_BYTES: usize = 16;
const FRAMES_READ_AHEAD: usize = 2;

/// One end of a link, which receives `In` and sends `Out`.
pub struct Link<In, Out> {
    pub sender: Sender<Out>,
    pub receiver: Receiver<In>,
}

/// Queues frames. Those that are queued when the link ends are lost.
pub struct Sender<Out> {
    shared: Arc<Shared>,
    frames: PhantomData<fn(Out)>,
}

/// Gives the other end's frames. Dropping it ends the link.
pub struct Receiver<In>(mpsc::Receiver<Result<In>>);

/// A frame is over the limit, and was not sent.
#[derive(Debug, thiserror::Error)]
#[error("it is larger than the {} MiB that a link carries", MAX_FRAME_BYTES >> 20)]
pub struct TooLarge;

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Wakes the writer.
    changed: Notify,
    overflowed: Notify,
}

#[derive(Default)]
struct State {
    splitter: Splitter,
    /// The cost of all the chunks that have been read.
    taken: u64,
}

impl<In: DeserializeOwned + Send + 'static, Out> Link<In, Out> {
    pub(crate) fn start(pipe: Pipe, noise: StatelessTransportState) -> Self {
        let shared = Arc::<Shared>::default();
        let (frames, receiver) = mpsc::channel(FRAMES_READ_AHEAD);
        tokio::spawn(run(pipe, noise, shared.clone(), frames));
        Self {
            sender: Sender {
                shared,
                frames: PhantomData,
            },
            receiver: Receiver(receiver),
        }
    }
}

impl<Out> Clone for Sender<Out> {
    fn clone(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            frames: PhantomData,
        }
    }
}

impl<Out: Frame> Sender<Out> {
    /// Queues a frame, without waiting.
    pub fn send(&self, frame: &Out) -> Result<(), TooLarge> {
        let json = serde_json::to_vec(frame).expect("frames serialise");
        if json.len() > MAX_FRAME_BYTES {
            return Err(TooLarge);
        }
        let splitter = &mut self.shared.state.lock().splitter;
        if splitter.waiting_bytes() > MAX_WAITING_BYTES {
            self.shared.overflowed.notify_one();
        } else {
            splitter.push(frame.lane(), json.into());
            self.shared.changed.notify_one();
        }
        Ok(())
    }
}

impl<In> Receiver<In> {
    /// The next frame, or why the link has ended. It is safe to cancel.
    pub async fn next(&mut self) -> Result<In> {
        self.0.recv().await.context("the link has ended")?
    }
}

async fn run<In: DeserializeOwned + Send + 'static>(
    pipe: Pipe,
    noise: StatelessTransportState,
    shared: Arc<Shared>,
    frames: mpsc::Sender<Result<In>>,
) {
    let Pipe {
        mut outgoing,
        incoming,
        max_packet,
    } = pipe;
    let writing = async {
        let max_chunk = max_packet - TAG_BYTES;
        let written = write(&mut outgoing, &noise, &shared, max_chunk, frames.closed()).await;
        // What the other end said before it closed is still to be read.
        if written.is_err() {
            sleep(PARTING).await;
        }
        written
    };
    let parting = async {
        frames.closed().await;
        sleep(PARTING).await;
    };
    let ended = tokio::select! {
        read = read(incoming, &noise, &shared, &frames) => read,
        written = writing => written,
        () = parting => Ok(()),
        () = shared.overflowed.notified() => Err(anyhow!("the other end has fallen too far behind")),
    };
    let tell = async {
        if let Err(error) = ended {
            let _ = frames.send(Err(error)).await;
        }
    };
    let _ = tokio::join!(tell, timeout(PARTING, outgoing.close()));
}

/// Returns once `parting` has come and nothing waits.
async fn write(
    outgoing: &mut Outgoing,
    noise: &StatelessTransportState,
    shared: &Shared,
    max_chunk: usize,
    parting: impl Future<Output = ()>,
) -> Result<()> {
    let mut parting = std::pin::pin!(parting);
    let mut is_parting = false;
    let mut nonce = 0;
    let mut confirmed = 0;
    let mut next_beat = Instant::now() + HEARTBEAT;
    loop {
        let chunk = {
            let mut state = shared.state.lock();
            if state.taken - confirmed >= RECEIPT_STEP || Instant::now() >= next_beat {
                confirmed = state.taken;
                next_beat = Instant::now() + HEARTBEAT;
                Some(chunks::receipt(confirmed))
            } else {
                state.splitter.next_chunk(max_chunk)
            }
        };
        if let Some(chunk) = chunk {
            let mut packet = vec![0; chunk.len() + TAG_BYTES];
            noise.write_message(nonce, &chunk, &mut packet)?;
            nonce += 1;
            outgoing.send(packet.into()).await?;
        } else if is_parting && shared.state.lock().splitter.waiting_bytes() == 0 {
            return Ok(());
        } else {
            tokio::select! {
                _ = timeout_at(next_beat, shared.changed.notified()) => {}
                () = &mut parting, if !is_parting => is_parting = true,
            }
        }
    }
}

async fn read<In: DeserializeOwned + Send + 'static>(
    mut incoming: Incoming,
    noise: &StatelessTransportState,
    shared: &Shared,
    frames: &mpsc::Sender<Result<In>>,
) -> Result<()> {
    let mut joiner = Joiner::default();
    let mut pace = Pace(Instant::now());
    for nonce in 0.. {
        let packet = timeout(SILENCE, incoming.next()).await;
        let packet = packet.context("the other end has fallen silent")?;
        let packet = packet.context(CLOSED)?;
        let mut chunk = vec![0; packet.len()];
        let length = noise.read_message(nonce, &packet, &mut chunk);
        chunk.truncate(length.context("a packet was lost or changed on the way")?);
        let cost = chunks::cost(&chunk);
        match joiner.take(&chunk)? {
            Received::Receipt(taken) => shared.state.lock().splitter.confirm(taken),
            Received::Part => shared.state.lock().taken += cost,
            Received::Frame(json) => {
                shared.state.lock().taken += cost;
                // Without a receiver, only receipts still matter.
                let _ = frames.send(Ok(decode(json).await?)).await;
            }
        }
        shared.changed.notify_one();
        pace.pay(cost).await;
    }
    bail!("the link has used up its nonces")
}

async fn decode<In: DeserializeOwned + Send + 'static>(json: Vec<u8>) -> Result<In> {
    let decoded = match json.len() > LARGE_FRAME_BYTES {
        true => spawn_blocking(move || serde_json::from_slice(&json)).await?,
        false => serde_json::from_slice(&json),
    };
    decoded.context("a frame cannot be read: upgrade Beckon at both ends")
}

/// The time by which all that has been read would have come, at the allowed rate.
struct Pace(Instant);

impl Pace {
    const BURST: Duration = Duration::from_secs(1);

    async fn pay(&mut self, cost: u64) {
        let now = Instant::now();
        self.0 = self.0.max(now) + Duration::from_secs_f64(cost as f64 / BYTES_PER_SECOND);
        if self.0 > now + Self::BURST {
            sleep_until(self.0 - Self::BURST).await;
        }
    }
}
