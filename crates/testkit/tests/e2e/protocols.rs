//! What holds for every agent that is driven by HTTP or ACP.

use beckon_testkit::{Tab, World};
use beckon_web::ws_types::{
    ActorKind, AnswerResult, ItemBody, NoticeKind, Outcome, SendMessage, Status, ToolState,
    calls::Interrupt,
};

use crate::{allow, command, crashes::at_each_step_of_delivery, deny, steering::pixel};

for_each_protocol_agent!(
    commands_edits_and_rules,
    a_session_outlives_the_server_and_resumes,
    at_each_step_of_delivery,
);

async fn commands_edits_and_rules(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    assert!(!session.state().await.acts_unasked());

    let prompt = session.ask("run: touch raced.txt && echo made").await;
    assert_eq!(command(&prompt), "touch raced.txt && echo made");
    let mut one = Tab::open(&world.client).await;
    let mut other = Tab::open(&world.client).await;
    tokio::join!(
        one.respond(&prompt, allow()),
        other.respond(&prompt, allow())
    );
    let results = [one.result().await.result, other.result().await.result];
    assert!(results.contains(&AnswerResult::Delivered), "{results:?}");
    assert!(results.contains(&AnswerResult::TooLate), "{results:?}");
    session.reply("Done: ").await;
    assert!(world.has("raced.txt"));

    let refusal = deny().with_text("use the Makefile");
    session.exchange("run: touch denied.txt", refusal).await;
    let told = |text: &String| text.contains("use the Makefile");
    (world.model)
        .hears("the reason", |it| {
            it.results.iter().chain(&it.messages).any(told)
        })
        .await;
    session.idle().await;

    let edit = format!("edit: {}", world.path("notes.txt").display());
    let prompt = session.exchange(&edit, allow()).await;
    let diff = prompt.content.diff.unwrap();
    assert!(diff.contains("-beta\n+BETA"), "{diff}");
    assert_eq!(world.read("notes.txt"), "alpha\nBETA\ngamma\n");
    let changes = world.cli(&["changes", session.id.as_str()]).await;
    assert!(changes.contains("notes.txt") && changes.contains("raced.txt"));

    world
        .cli(&["rules", "add", "--allow", "--command", "mkdir *"])
        .await;
    session.turn("run: mkdir ruled").await;
    assert!(world.has("ruled"));

    session.ask("run: touch stopped.txt").await;
    let session_id = session.id.clone();
    world.call(&Interrupt { session_id }).await;
    session.idle().await;
    let with_image = SendMessage {
        session_id: session.id.clone(),
        message_id: beckon_client::new_id(),
        text: "look".into(),
        attachments: vec![world.client.upload(pixel()).await.unwrap()],
        ..SendMessage::default()
    };
    world.call(&with_image).await;
    assert_eq!(world.model.hears_message("look").await.images, 1);
    session.idle().await;
    assert!(!world.has("denied.txt") && !world.has("stopped.txt"));

    let ledger = session.ledger().await;
    let outcomes: Vec<_> = ledger.iter().map(|it| it.outcome).collect();
    use Outcome::{Allowed, Denied, Withdrawn};
    assert_eq!(outcomes, [Allowed, Denied, Allowed, Allowed, Withdrawn]);
    assert_eq!(ledger[3].by.kind, ActorKind::Rule);
    let rows = session.rows().await;
    let state_of = |subject: &str| {
        rows.iter().find_map(|row| match &row.body {
            ItemBody::Tool(call) if call.summary.contains(subject) => Some(call.state),
            _ => None,
        })
    };
    assert_eq!(state_of("raced.txt"), Some(ToolState::Done));
    assert_eq!(state_of("denied.txt"), Some(ToolState::Denied));
    assert_ne!(state_of("stopped.txt"), Some(ToolState::Running));
    let is_error = |body: &ItemBody| {
        matches!(
            body,
            ItemBody::Notice {
                notice: NoticeKind::Error,
                ..
            }
        )
    };
    assert!(!rows.iter().any(|row| is_error(&row.body)), "{rows:?}");
}

async fn a_session_outlives_the_server_and_resumes(agent: &str) {
    let mut world = World::start().await;
    let session = world.session(agent).await;
    let process = session.process_id();
    let prompt = session.ask("run: touch kept.txt").await;
    world.restart().await;
    assert_eq!(session.prompts().await, std::slice::from_ref(&prompt));
    session.answer(&prompt, allow()).await;
    session.reply("Done").await;
    session.idle().await;

    session.send("say: 20").await;
    let is_streaming = |body: &ItemBody| {
        matches!(
            body,
            ItemBody::Assistant {
                streaming: true,
                ..
            }
        )
    };
    session
        .row("a growing reply", |row| is_streaming(&row.body))
        .await;
    world.restart().await;
    session.reply("item **19**").await;
    session.idle().await;
    let rows = session.rows().await;
    let lists = rows.iter().filter_map(|row| match &row.body {
        ItemBody::Assistant { text, .. } if text.contains("item") => {
            Some(text.trim().lines().count())
        }
        _ => None,
    });
    assert_eq!(lists.collect::<Vec<_>>(), [20]);
    assert_eq!(session.process_id(), process);

    let resumed = world.resume(&session).await;
    assert_eq!(resumed.id, session.id);
    resumed.exchange("run: touch later.txt", allow()).await;
    let heard = world.model.hears_message("later.txt").await;
    assert!(
        heard.messages.iter().any(|it| it.contains("kept.txt")),
        "{heard:?}"
    );
    assert_eq!(
        resumed.messages().await,
        ["run: touch kept.txt", "say: 20", "run: touch later.txt"]
    );
    world.cli(&["end", resumed.id.as_str()]).await;
    let ended = resumed
        .until("it has ended", |it| it.status == Status::Ended)
        .await;
    assert_eq!(ended.exit.unwrap().survivors, [""; 0]);
}
