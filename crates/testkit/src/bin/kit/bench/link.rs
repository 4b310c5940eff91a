//! A slow link, as a TCP relay. Unlike Chromium's own throttling, it also slows WebSockets and service workers.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::mpsc,
    time::{Instant, sleep_until},
};

pub const ROUND_TRIP: Duration = Duration::from_millis(150);

/// One direction, shared by every connection.
struct Wire {
    bits_per_second: f64,
    free_at: Mutex<Instant>,
    /// When each piece reached the far end, and its size.
    arrivals: Mutex<Vec<(SystemTime, usize)>>,
}

pub struct Link {
    pub url: String,
    down: Arc<Wire>,
}

impl Link {
    pub async fn to(port: u16) -> Self {
        let wire = |bits_per_second| {
            Arc::new(Wire {
                bits_per_second,
                free_at: Instant::now().into(),
                arrivals: Mutex::default(),
            })
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let up = wire(750e3);
        let down = wire(1.6e6);
        let link = Self {
            url: format!("http://{}/", listener.local_addr().unwrap()),
            down: down.clone(),
        };
        tokio::spawn(async move {
            while let (Ok((near, _)), Ok(far)) = (
                listener.accept().await,
                TcpStream::connect(("127.0.0.1", port)).await,
            ) {
                let _ = (near.set_nodelay(true), far.set_nodelay(true));
                let ((from_near, to_near), (from_far, to_far)) =
                    (near.into_split(), far.into_split());
                // The handshake takes one round trip.
                tokio::spawn(carry(
                    from_near,
                    to_far,
                    up.clone(),
                    Instant::now() + ROUND_TRIP,
                ));
                tokio::spawn(carry(from_far, to_near, down.clone(), Instant::now()));
            }
        });
        link
    }

    /// The bytes that reached the browser in this time.
    pub fn bytes_between(&self, start: SystemTime, end: SystemTime) -> usize {
        let arrivals = self.down.arrivals.lock();
        let within = arrivals.iter().filter(|(at, _)| (start..=end).contains(at));
        within.map(|(_, size)| size).sum()
    }
}

async fn carry(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    wire: Arc<Wire>,
    opens_at: Instant,
) {
    let (flight, mut landing) = mpsc::unbounded_channel::<(Instant, Vec<u8>)>();
    let far_end = wire.clone();
    tokio::spawn(async move {
        while let Some((due, bytes)) = landing.recv().await {
            sleep_until(due).await;
            let arrival = (SystemTime::now(), bytes.len());
            far_end.arrivals.lock().push(arrival);
            to.write_all(&bytes).await.ok()?;
        }
        Some(())
    });
    let mut buffer = [0; 4096];
    sleep_until(opens_at).await;
    while let Ok(size @ 1..) = from.read(&mut buffer).await {
        let sent = {
            let mut free_at = wire.free_at.lock();
            *free_at = Instant::now().max(*free_at)
                + Duration::from_secs_f64(size as f64 * 8.0 / wire.bits_per_second);
            *free_at
        };
        if flight
            .send((sent + ROUND_TRIP / 2, buffer[..size].to_vec()))
            .is_err()
        {
            return;
        }
        // Reading a little ahead keeps the wire full, and leaves other connections their turn.
        sleep_until(sent - Duration::from_millis(10)).await;
    }
}
