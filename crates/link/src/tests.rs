use std::{sync::Arc, time::Duration};

use beckon_web::ws_types::ServerMessage;
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use proptest::{prelude::*, test_runner::RngSeed};
use tokio::time::{Instant, timeout};

use crate::{
    HomeAddress, Invitation, Pipe, ToHome, ToMachine,
    chunks::{Joiner, Lane, Received, Splitter, WINDOW},
    frames::{FromHome, FromMachine, Greeting, PROTOCOL},
    handshake::{self, Keys},
};

/// Links a machine to a home through a relay, which passes on what `relay` makes of each packet of the machine's.
async fn linked(
    mut relay: impl FnMut(Bytes) -> Vec<Bytes> + Send + 'static,
) -> (ToHome, ToMachine) {
    let (machines_end, mut near) = Pipe::pair();
    let (mut far, homes_end) = Pipe::pair();
    tokio::spawn(far.incoming.map(Ok).forward(near.outgoing));
    tokio::spawn(async move {
        while let Some(packet) = near.incoming.next().await {
            for packet in relay(packet) {
                let _ = far.outgoing.send(packet).await;
            }
        }
    });
    let home = Keys::generate().unwrap();
    let machine = Keys::generate().unwrap();
    let dialling = async {
        let reached = handshake::reach(machines_end, &machine, &home.public).await;
        reached.unwrap().greet(&Greeting::new(None)).await.unwrap()
    };
    let (to_home, arrival) = tokio::join!(dialling, handshake::accept(homes_end, &home));
    let arrival = arrival.unwrap();
    assert_eq!(arrival.key, machine.public);
    (to_home, arrival.link)
}

fn event(text: &str) -> FromMachine {
    let message = text.to_owned();
    FromMachine::Event {
        frame: ServerMessage::Error { message },
    }
}

#[tokio::test]
async fn a_relay_reads_nothing() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let (to_home, mut to_machine) = linked(move |packet| {
        record.lock().push(packet.clone());
        vec![packet]
    })
    .await;
    to_home.sender.send(&event("rm -r secrets")).unwrap();
    let arrived = to_machine.receiver.next().await.unwrap();
    assert!(format!("{arrived:?}").contains("rm -r secrets"));
    let all = seen.lock().concat();
    let text = String::from_utf8_lossy(&all);
    assert!(!text.contains("secrets") && !text.contains("protocol"));
}

#[tokio::test]
async fn a_changed_dropped_or_repeated_packet_ends_the_link() {
    let faults: [fn(Bytes) -> Vec<Bytes>; 3] = [
        |packet| vec![packet.iter().map(|byte| byte ^ 1).collect()],
        |_| Vec::new(),
        |packet| vec![packet.clone(), packet],
    ];
    for (fault, whole_frames) in faults.into_iter().zip([0, 0, 1]) {
        let mut count = 0;
        let (to_home, mut to_machine) = linked(move |packet| {
            count += 1;
            // The first two are the handshake's.
            if count == 3 {
                fault(packet)
            } else {
                vec![packet]
            }
        })
        .await;
        to_home.sender.send(&event("first")).unwrap();
        to_home.sender.send(&event("second")).unwrap();
        for _ in 0..whole_frames {
            to_machine.receiver.next().await.unwrap();
        }
        let error = to_machine.receiver.next().await.unwrap_err();
        assert!(error.to_string().contains("lost or changed"), "{error}");
    }
}

#[tokio::test]
async fn another_home_cannot_answer_for_the_invited_one() {
    let (machines_end, homes_end) = Pipe::pair();
    let [machine, home, other] = [(); 3].map(|()| Keys::generate().unwrap());
    let (reached, accepted) = tokio::join!(
        handshake::reach(machines_end, &machine, &home.public),
        handshake::accept(homes_end, &other)
    );
    assert!(reached.err().unwrap().to_string().contains("not the home"));
    assert!(accepted.is_err());
}

#[tokio::test(start_paused = true)]
async fn an_idle_link_stays_and_a_silent_one_ends_within_ten_seconds() {
    let cut_at = Instant::now() + Duration::from_secs(60);
    let (_to_home, mut to_machine) =
        linked(move |packet| Vec::from_iter((Instant::now() < cut_at).then_some(packet))).await;
    let error = to_machine.receiver.next().await.unwrap_err();
    assert!(error.to_string().contains("silent"));
    assert!((cut_at..cut_at + Duration::from_secs(10)).contains(&Instant::now()));
}

#[tokio::test(start_paused = true)]
async fn a_prompt_overtakes_a_large_reply_and_last_words_arrive() {
    let (to_home, mut to_machine) = linked(|packet| vec![packet]).await;
    let result = Ok("x".repeat(3 * WINDOW as usize));
    let reply = FromMachine::Reply { number: 1, result };
    to_home.sender.send(&reply).unwrap();
    to_home.sender.send(&event("urgent")).unwrap();
    drop(to_home);
    let first = to_machine.receiver.next().await.unwrap();
    assert!(matches!(first, FromMachine::Event { .. }));
    let second = to_machine.receiver.next().await.unwrap();
    assert!(matches!(second, FromMachine::Reply { .. }));
}

#[tokio::test(start_paused = true)]
async fn a_flood_is_read_at_a_limited_pace() {
    let (to_home, mut to_machine) = linked(|packet| vec![packet]).await;
    for _ in 0..10_000 {
        to_home.sender.send(&FromMachine::Leave).unwrap();
    }
    let mut count = 0;
    let reading = async {
        while to_machine.receiver.next().await.is_ok() {
            count += 1;
        }
    };
    assert!(timeout(Duration::from_secs(1), reading).await.is_err());
    assert!((2_000..4_500).contains(&count), "{count}");
}

#[test]
fn a_newer_end_works_or_is_told_which_to_upgrade() {
    let greeting = |oldest_protocol, protocol| Greeting {
        oldest_protocol,
        protocol,
        ..Greeting::new(None)
    };
    assert_eq!(greeting(PROTOCOL, PROTOCOL + 1).mismatch(), None);
    let too_new = greeting(PROTOCOL + 1, PROTOCOL + 1).mismatch().unwrap();
    assert!(too_new.ends_with("upgrade the home"));
    assert!(
        greeting(0, 0)
            .mismatch()
            .unwrap()
            .ends_with("upgrade the machine")
    );
    let frame = serde_json::from_str(r#"{"type":"newer","with":[1]}"#);
    assert!(matches!(frame, Ok(FromHome::Unknown)));
}

#[test]
fn an_invitation_survives_copying_and_a_cut_one_says_so() {
    for address in ["https://a.test/b,c/", "nats://a.test:1,tls://b.test:2"] {
        let route: HomeAddress = address.parse().unwrap();
        let invitation = Invitation::new(route, Keys::generate().unwrap().public);
        let text = invitation.to_string();
        let (start, end) = text.split_at(40);
        let copied = format!("\u{feff}'{start}\r\n  {end}'\n");
        assert_eq!(copied.parse::<Invitation>().unwrap(), invitation);
        let error = text[..text.len() - 4].parse::<Invitation>().unwrap_err();
        assert!(error.to_string().contains("cut short"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn frames_come_whole_and_in_their_lanes_order(
        frames in prop::collection::vec((any::<bool>(), 0..3000usize), 0..40),
        max_bytes in 2..700usize,
    ) {
        let mut splitter = Splitter::default();
        let mut joiner = Joiner::default();
        let mut sent = Vec::new();
        let mut arrived = Vec::new();
        for (index, (is_urgent, length)) in frames.into_iter().enumerate() {
            let mut frame = vec![index as u8; length + 1];
            frame[0] = is_urgent.into();
            let lane = if is_urgent { Lane::Urgent } else { Lane::Bulk };
            splitter.push(lane, frame.clone().into());
            sent.push(frame);
            arrived.extend(splitter.next_chunk(max_bytes));
        }
        while splitter.waiting_bytes() > 0 {
            splitter.confirm(u64::MAX);
            arrived.extend(splitter.next_chunk(max_bytes));
        }
        let mut joined = Vec::new();
        for chunk in arrived {
            prop_assert!(chunk.len() <= max_bytes);
            if let Received::Frame(frame) = joiner.take(&chunk).unwrap() {
                joined.push(frame);
            }
        }
        sent.sort_by_key(|frame| frame[0]);
        joined.sort_by_key(|frame| frame[0]);
        prop_assert_eq!(joined, sent);
    }
}
