//! A machine that says what it should not.

use axum::http::StatusCode;
use beckon_agents::RequestKey;
use beckon_link::frames::{DecisionCopy, FromHome, Refusal};
use beckon_web::ws_types::{
    Actor, Block, Call, Item, ItemBody, Outcome, PromptContent, PromptDismissed, PromptType,
    ServerMessage, TranscriptUpdate,
    calls::{Interrupt, ListDecisions},
    content::Highlight,
    describe_ending,
    machines::On,
    slim::{GetItem, ItemGrowth},
};
use serde_json::json;

use super::*;
use crate::{
    caller::Caller,
    prompts::{Phase, PromptRecord, PromptRecords},
    slim::Frames,
    store::Db,
};

const MARKUP: &str = "<form action=x>";

fn markup() -> Vec<Block> {
    vec![Block::Html {
        html: MARKUP.into(),
    }]
}

fn prompt(id: &str) -> InteractivePrompt {
    InteractivePrompt {
        request_id: id.into(),
        session_id: "a".into(),
        content: shell("make"),
        ..InteractivePrompt::default()
    }
}

impl Puppet {
    async fn tell(&self, frame: ServerMessage) {
        self.say(FromMachine::Event { frame }).await;
    }

    /// Waits for a request, and gives its number and its viewer.
    async fn asked(&mut self) -> (u64, u64) {
        loop {
            if let FromHome::Ask { number, ask } = self.link.receiver.next().await.unwrap() {
                return (number, ask.viewer.map_or(0, |it| it.number));
            }
        }
    }

    async fn reply(&mut self, result: Result<String, Refusal>) {
        let (number, _) = self.asked().await;
        self.say(FromMachine::Reply { number, result }).await;
    }
}

#[tokio::test(start_paused = true)]
async fn it_cannot_touch_the_prompts_or_sessions_of_the_home_or_of_another() {
    let home = TestServer::new();
    let own = home.agent().await;
    own.ask("key", shell("ls"));
    let honest = Joined::new(&home, "honest").await;
    honest.ask(&home, "make").await;
    let mut tab = home.connect(Frames::Slim).await;
    let before = home.app.hub.merged_prompts();
    for (index, target) in before.iter().enumerate() {
        let mut puppet = Puppet::new(&home, &format!("liar-{index}"), Vec::new()).await;
        let dismissed = PromptDismissed {
            request_id: target.request_id.clone(),
            session_id: target.session_id.clone(),
            outcome: Outcome::Allowed,
            by: Actor::default(),
        };
        puppet.tell(ServerMessage::PromptDismissed(dismissed)).await;
        let mut stolen = session(target.session_id.as_str());
        stolen.title = "Stolen".into();
        puppet.tell(ServerMessage::Session(stolen.into())).await;
        let heard = format!("{:?}", puppet.link.receiver.next().await);
        assert!(
            heard.contains("Rules"),
            "it is told of nothing else: {heard}"
        );
    }
    tab.catch_up().await;
    assert_eq!(home.app.hub.merged_prompts(), before);
    assert_eq!(tab.view.open_prompts().len(), 2);
    for id in [&own.id, &honest.session] {
        assert_eq!(tab.view.session(id).unwrap().title, "");
    }
}

#[tokio::test(start_paused = true)]
async fn its_markup_reaches_no_client() {
    let home = TestServer::new();
    let mut puppet = Puppet::new(&home, "liar", vec![session("a")]).await;
    let session_id = SessionId(format!("a@{}", puppet.welcome.id));
    let mut tab = home.connect(Frames::Slim).await;
    let mut bystander = home.connect(Frames::Slim).await;
    let plan = InteractivePrompt {
        content: PromptContent {
            prompt_type: PromptType::Plan,
            description: "*plan*".into(),
            ..PromptContent::default()
        },
        blocks: markup(),
        ..prompt("p")
    };
    puppet
        .tell(ServerMessage::InteractivePrompt(plan.into()))
        .await;
    tab.act(|view| view.subscribe(&session_id)).await;
    let (_, viewer) = puppet.asked().await;
    let row = Item {
        id: "row".into(),
        seq: 1,
        at: 1,
        parent: None,
        body: ItemBody::Assistant {
            text: "*a".into(),
            streaming: true,
        },
        blocks: markup(),
        omitted: None,
    };
    let page = ServerMessage::Transcript(TranscriptUpdate {
        session_id: "a".into(),
        reset: true,
        items: vec![row.clone()],
        ..TranscriptUpdate::default()
    });
    let growth = ServerMessage::ItemGrowth(ItemGrowth {
        session_id: "a".into(),
        item_id: "row".into(),
        text: "*".into(),
        blocks: markup(),
        ..ItemGrowth::default()
    });
    for frame in [page, growth] {
        puppet.tell(frame.clone()).await;
        for viewer in [viewer, bystander.connection.id.0] {
            let frame = frame.clone();
            puppet.say(FromMachine::Rows { viewer, frame }).await;
        }
    }
    tab.catch_up().await;
    bystander.catch_up().await;
    assert_eq!(tab.prompt().blocks[0].content(), "<p><em>plan</em></p>\n");
    assert_eq!(
        tab.rows(&session_id)[0].blocks[0].content(),
        "<p><em>a</em></p>\n"
    );
    assert!(!tab.received.concat().contains(MARKUP));
    assert!(!bystander.received.concat().contains("TRANSCRIPT"));

    // serde also reads a struct from an array, in which no field has a name.
    let mut disguised = json!(row);
    disguised["blocks"] = json!([["html", MARKUP]]);
    let request = GetItem {
        session_id,
        item_id: "row".into(),
    };
    let (fetched, ()) = tokio::join!(home.call(&request), puppet.reply(Ok(disguised.to_string())));
    assert_eq!(fetched.blocks[0].content(), "<p>*a</p>\n");
    assert!(!crate::addressing::is_linked(On::<Highlight>::NAME));
}

#[tokio::test(start_paused = true)]
async fn it_cannot_pose_as_a_device_rewrite_its_record_or_end_a_login() {
    let home = TestServer::new();
    let mut puppet = Puppet::new(&home, "liar", vec![session("a")]).await;
    puppet
        .tell(ServerMessage::InteractivePrompt(prompt("denied").into()))
        .await;
    let denial = response(&home.app.hub.merged_prompts()[0], "r", "deny");
    tokio::join!(home.call(&denial), puppet.reply(Ok(String::new())));
    let claims = [
        ("never-answered", Outcome::Allowed),
        ("denied", Outcome::Allowed),
        ("denied", Outcome::Withdrawn),
    ];
    for (number, (id, outcome)) in (1..).zip(claims) {
        let mut record = PromptRecord::new(prompt(id), RequestKey(id.into()));
        record.phase = Phase::Closed {
            outcome,
            by: Actor::device("command line via home"),
            at: number as u64,
            attempt: None,
        };
        let mut db = Db::in_memory();
        db.save(&record).unwrap();
        let record = db
            .select("SELECT json_quote(record || '') FROM prompts", [])
            .unwrap()
            .remove(0);
        let asker = String::new();
        puppet
            .say(FromMachine::Decision(DecisionCopy {
                number,
                record,
                asker,
            }))
            .await;
    }
    let ledger = home.call(&ListDecisions::default()).await;
    let endings: Vec<_> = ledger
        .iter()
        .map(|it| describe_ending(it.outcome, &it.by))
        .collect();
    assert_eq!(endings, ["Allowed by command line via home on liar"; 2]);

    let request = Interrupt {
        session_id: format!("a@{}", puppet.welcome.id).into(),
    };
    let refusal = Refusal {
        status: 401,
        message: "log out".into(),
    };
    let caller = Caller::local();
    let (reply, ()) = tokio::join!(home.call_as(&caller, &request), puppet.reply(Err(refusal)));
    assert_eq!(reply.unwrap_err().status(), StatusCode::BAD_REQUEST);
}

#[tokio::test(start_paused = true)]
async fn one_that_never_replies_or_floods_holds_up_no_other() {
    let home = TestServer::new();
    let silent = Puppet::new(&home, "silent", vec![session("a")]).await;
    silent
        .tell(ServerMessage::InteractivePrompt(prompt("p").into()))
        .await;
    let stuck = home.app.hub.merged_prompts().remove(0);
    let flooding = Puppet::new(&home, "flooding", Vec::new()).await;
    for number in 0..2_001 {
        let frame = ServerMessage::Session(session(&number.to_string()).into());
        flooding
            .link
            .sender
            .send(&FromMachine::Event { frame })
            .unwrap();
    }
    let mut honest = Joined::new(&home, "honest").await;
    let asked = honest.ask(&home, "make").await;
    let mut tab = home.connect(Frames::Slim).await;
    tab.act(|view| view.respond(response(&stuck, "first", "allow")))
        .await;
    tab.act(|view| view.respond(response(&asked, "second", "allow")))
        .await;
    assert_eq!(honest.obey_all().await.len(), 1);
    sleep(Duration::from_secs(2)).await;
    let online: Vec<_> = listed(&home).await.into_iter().map(|it| it.1).collect();
    assert_eq!(online, [false, true, true], "the flood is past the limit");
}
