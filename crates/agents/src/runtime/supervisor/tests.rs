//! A supervisor over a driver and a host that each test works by hand.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use beckon_web::ws_types::{Answer, PromptContent};

use super::*;
use crate::{Activity, Delivery, Message, Recovery, RequestKey, Resolution, SendResult};

#[expect(clippy::large_enum_variant, reason = "a test has a handful")]
enum Step {
    Report(Event),
    TakeCommand,
    Fail,
    Panic,
}

struct Puppet {
    steps: tokio::sync::Mutex<mpsc::UnboundedReceiver<Step>>,
    recoveries: Mutex<Vec<Recovery>>,
    taken: Mutex<Vec<Command>>,
    alive: AtomicBool,
    endings: Mutex<Vec<SessionEnd>>,
}

#[async_trait]
impl Driver for Puppet {
    async fn run(
        &self,
        recovery: Recovery,
        commands: &mut dyn Commands,
        events: Events,
    ) -> Result<()> {
        self.recoveries.lock().push(recovery);
        let mut steps = self.steps.lock().await;
        while let Some(step) = steps.recv().await {
            match step {
                Step::Report(event) => events.send(event),
                Step::TakeCommand => {
                    let command = commands.next().await;
                    self.taken.lock().extend(command);
                }
                Step::Fail => bail!("tmux went away"),
                Step::Panic => panic!("a driver's bug"),
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Host for Puppet {
    async fn is_running(&self) -> bool {
        self.alive.load(Ordering::SeqCst)
    }

    async fn end(&self, ending: SessionEnd) -> Exit {
        self.endings.lock().push(ending);
        Exit::default()
    }
}

struct Stage {
    puppet: Arc<Puppet>,
    steps: mpsc::UnboundedSender<Step>,
    commands: mpsc::UnboundedSender<Command>,
    heard: Arc<Mutex<Vec<Event>>>,
}

impl Stage {
    fn new() -> Self {
        let (steps, step_receiver) = mpsc::unbounded_channel();
        let (commands, command_receiver) = mpsc::unbounded_channel();
        let puppet = Arc::new(Puppet {
            steps: step_receiver.into(),
            recoveries: Mutex::default(),
            taken: Mutex::default(),
            alive: true.into(),
            endings: Mutex::default(),
        });
        let heard = Arc::new(Mutex::new(Vec::new()));
        let sink = heard.clone();
        let events = Events::new(move |event| sink.lock().push(event));
        let journal = Journal::new("s1".into(), Recovery::default(), Instant::now());
        let own = puppet.clone();
        tokio::spawn(
            async move { supervise(&*own, &*own, journal, command_receiver, events).await },
        );
        Self {
            puppet,
            steps,
            commands,
            heard,
        }
    }

    /// Plays steps, lets a second pass, and gives what the server heard.
    async fn play(&self, steps: impl IntoIterator<Item = Step>) -> Vec<Event> {
        for step in steps {
            self.steps.send(step).unwrap();
        }
        self.wait(1).await
    }

    async fn wait(&self, seconds: u64) -> Vec<Event> {
        sleep(Duration::from_secs(seconds)).await;
        std::mem::take(&mut self.heard.lock())
    }

    /// A session that is idle, with these requests open.
    async fn asking(names: &[&str]) -> Self {
        let stage = Self::new();
        let ready = [Event::Activity(Activity::Idle), Event::Synced];
        let events = names.iter().map(|name| asked(name)).chain(ready);
        stage.play(events.map(Step::Report)).await;
        stage
    }
}

fn key(name: &str) -> RequestKey {
    RequestKey(name.into())
}

fn asked(name: &str) -> Event {
    Event::Asked {
        key: key(name),
        content: Box::default(),
    }
}

fn allow(name: &str) -> Command {
    Command::Answer {
        key: key(name),
        content: Box::default(),
        answer: Answer::option("allow"),
    }
}

fn message() -> Command {
    Command::Send(Message {
        id: "m1".into(),
        text: "hello".into(),
        ..Message::default()
    })
}

fn troubles(events: Vec<Event>) -> Vec<Option<String>> {
    let cause = |event| match event {
        Event::Trouble(trouble) => Some(trouble.map(|it| it.cause)),
        _ => None,
    };
    events.into_iter().filter_map(cause).collect()
}

#[tokio::test(start_paused = true)]
async fn a_lost_link_or_a_panic_ends_nothing() {
    for stop in [Step::Fail, Step::Panic] {
        let stage = Stage::asking(&["a"]).await;
        let memo = Step::Report(Event::Memo(7.into()));
        assert_eq!(stage.play([memo, stop]).await, [Event::Memo(7.into())]);
        let expected = Recovery {
            open: vec![(key("a"), PromptContent::default())],
            in_doubt: Vec::new(),
            memo: Some(7.into()),
        };
        assert_eq!(stage.puppet.recoveries.lock()[1], expected);
        assert_eq!(*stage.puppet.endings.lock(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_request_that_the_new_link_does_not_ask_again_is_closed() {
    let stage = Stage::asking(&["a", "b"]).await;
    let steps = [
        Step::Fail,
        Step::Report(asked("b")),
        Step::Report(Event::Synced),
    ];
    let closed = Event::Resolved {
        key: key("a"),
        resolution: Resolution::UNKNOWN,
    };
    assert_eq!(stage.play(steps).await, [asked("b"), closed, Event::Synced]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_cut_short_fails_before_its_commit_and_is_in_doubt_after() {
    let stage = Stage::asking(&["a"]).await;
    stage.commands.send(allow("a")).unwrap();
    let heard = stage.play([Step::TakeCommand, Step::Fail]).await;
    let [Event::Delivery { delivery, .. }] = &heard[..] else {
        panic!("{heard:?}")
    };
    assert!(matches!(delivery, Delivery::Failed(_)));

    stage.commands.send(allow("a")).unwrap();
    let committing = Step::Report(Event::Committing { key: key("a") });
    let heard = stage
        .play([Step::TakeCommand, committing, Step::Panic])
        .await;
    let [_, Event::Delivery { delivery, .. }] = &heard[..] else {
        panic!("{heard:?}")
    };
    assert!(matches!(delivery, Delivery::InDoubt(_)));
    let in_doubt = stage.puppet.recoveries.lock()[2].in_doubt.clone();
    assert_eq!(in_doubt, [(key("a"), Answer::option("allow"))]);
}

#[tokio::test(start_paused = true)]
async fn a_command_that_was_not_taken_waits_for_the_next_link() {
    let stage = Stage::asking(&[]).await;
    stage.commands.send(message()).unwrap();
    assert_eq!(stage.play([Step::Fail, Step::TakeCommand]).await, []);
    assert_eq!(*stage.puppet.taken.lock(), [message()]);
}

#[tokio::test(start_paused = true)]
async fn end_does_not_wait_for_a_stuck_driver() {
    let stage = Stage::asking(&["a"]).await;
    stage.commands.send(Command::End).unwrap();
    assert_eq!(stage.wait(1).await, [Event::Exited(Exit::default())]);
    assert_eq!(
        *stage.puppet.endings.lock(),
        [SessionEnd::Ordered { memo: None }]
    );
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_has_exited_ends_its_session() {
    let stage = Stage::asking(&[]).await;
    stage.puppet.alive.store(false, Ordering::SeqCst);
    assert_eq!(
        stage.play([Step::Fail]).await,
        [Event::Exited(Exit::default())]
    );
    assert_eq!(*stage.puppet.endings.lock(), [SessionEnd::Exited]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_start_is_reported_within_ten_seconds_and_then_withdrawn() {
    let stage = Stage::new();
    let [Some(cause)] = &troubles(stage.wait(9).await)[..] else {
        panic!("no trouble")
    };
    assert!(cause.contains("not finished starting"));
    let idle = Step::Report(Event::Activity(Activity::Idle));
    assert_eq!(troubles(stage.play([idle]).await), [None]);
}

#[tokio::test(start_paused = true)]
async fn a_start_that_waits_for_its_user_is_no_trouble() {
    let stage = Stage::new();
    stage.play([Step::Report(asked("trust"))]).await;
    assert_eq!(stage.wait(60).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_message_that_keeps_being_refused_says_why_until_it_is_withdrawn() {
    let stage = Stage::asking(&[]).await;
    let refused = Event::Sent {
        id: "m1".into(),
        result: SendResult::NotNow(Trouble::new("A draft is in the way.", "Clear it.")),
    };
    let mut heard = Vec::new();
    for _ in 0..7 {
        heard.extend(stage.play([Step::Report(refused.clone())]).await);
    }
    assert_eq!(troubles(heard), [Some("A draft is in the way.".into())]);
    assert_eq!(troubles(stage.wait(5).await), [None]);
}

#[tokio::test(start_paused = true)]
async fn a_link_that_stays_down_says_why() {
    let stage = Stage::asking(&[]).await;
    stage.play([Step::Fail]).await;
    let [Some(cause)] = &troubles(stage.wait(2).await)[..] else {
        panic!("no trouble")
    };
    assert!(cause.contains("tmux went away"));
    assert_eq!(
        troubles(stage.play([Step::Report(Event::Synced)]).await),
        [None]
    );
}
