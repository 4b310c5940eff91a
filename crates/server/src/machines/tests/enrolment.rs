//! Invitations, and machines that come and go.

use beckon_link::{Refused, frames::FromHome};
use beckon_web::ws_types::machines::{ListMachineSessions, RemoveMachine, RevokeInvitations};

use super::*;
use crate::{config::Config, slim::Frames};

async fn try_to_join(home: &TestServer, invitation: &Invitation, name: &str) -> Result<Puppet> {
    Puppet::dial(
        home,
        &Keys::generate()?,
        joining(invitation, name),
        Vec::new(),
    )
    .await
}

fn refusal(joined: Result<Puppet>) -> String {
    joined.err().unwrap().to_string()
}

#[tokio::test(start_paused = true)]
async fn an_invitation_works_once_and_is_not_spent_by_a_bad_name() {
    let home = TestServer::new();
    let first = invite(&home, false).await;
    let second = invite(&home, false).await;
    let _box = try_to_join(&home, &first, "box").await.unwrap();
    assert!(refusal(try_to_join(&home, &first, "other").await).contains("used"));
    for name in ["BOX", "home", "", "a b", "<b>"] {
        assert!(
            refusal(try_to_join(&home, &second, name).await).contains("--name"),
            "{name}"
        );
    }
    let _other = try_to_join(&home, &second, "other").await.unwrap();
    let expired = invite(&home, false).await;
    sleep(Duration::from_secs(3601)).await;
    assert!(refusal(try_to_join(&home, &expired, "late").await).contains("expired"));
    let stranger = Puppet::dial(&home, &Keys::generate().unwrap(), None, Vec::new()).await;
    assert!(refusal(stranger).contains("does not know"));
    assert_eq!(
        listed(&home).await,
        [("box".into(), true), ("other".into(), true)]
    );
}

#[tokio::test(start_paused = true)]
async fn runners_share_an_invitation_and_leave_the_list_by_themselves() {
    let home = TestServer::with_config(toml::from_str::<Config>("max_machines = 2").unwrap());
    let invitation = invite(&home, true).await;
    let keys = Keys::generate().unwrap();
    let first = Puppet::dial(
        &home,
        &keys,
        joining(&invitation, "runner"),
        vec![session("a")],
    );
    let first = first.await.unwrap();
    let second = try_to_join(&home, &invitation, "runner").await.unwrap();
    assert!(second.welcome.name.starts_with("runner-"));
    assert!(refusal(try_to_join(&home, &invitation, "third").await).contains("max_machines"));
    let id = first.welcome.id.clone();
    drop(first);
    sleep(Duration::from_secs(125)).await;
    assert_eq!(listed(&home).await, [(second.welcome.name.clone(), true)]);
    assert_eq!(home.app.hub.merged_sessions(), []);

    assert_eq!(home.call(&RevokeInvitations {}).await, 1);
    assert!(refusal(try_to_join(&home, &invitation, "third").await).contains("revoked"));
    let returned = Puppet::dial(&home, &keys, None, Vec::new()).await.unwrap();
    assert_eq!(returned.welcome.id, id);
}

#[tokio::test(start_paused = true)]
async fn a_removed_machine_is_cut_off_at_once_and_told_so_whenever_it_dials() {
    let home = TestServer::new();
    let keys = Keys::generate().unwrap();
    let invitation = invite(&home, false).await;
    let puppet = Puppet::dial(
        &home,
        &keys,
        joining(&invitation, "box"),
        vec![session("a")],
    );
    let mut puppet = puppet.await.unwrap();
    let mut tab = home.connect(Frames::Slim).await;
    home.call(&RemoveMachine { name: "Box".into() }).await;
    tab.catch_up().await;
    assert!(tab.view.sessions().is_empty());
    let mut last = None;
    while let Ok(frame) = puppet.link.receiver.next().await {
        last = Some(frame);
    }
    assert!(matches!(
        last,
        Some(FromHome::Refused(Refused {
            is_removed: true,
            ..
        }))
    ));
    let again = Puppet::dial(&home, &keys, None, Vec::new()).await;
    assert!(
        again
            .err()
            .unwrap()
            .downcast::<Refused>()
            .unwrap()
            .is_removed
    );
}

#[tokio::test(start_paused = true)]
async fn a_slim_greeting_does_not_grow_with_idle_sessions_and_each_can_still_be_opened() {
    let home = TestServer::new();
    let sessions = || Vec::from_iter((100..150).map(|number| session(&number.to_string())));
    let _first = Puppet::new(&home, "box-1", sessions()).await;
    let before = home.connect(Frames::Slim).await.bytes();
    let _second = Puppet::new(&home, "box-2", sessions()).await;
    let mut tab = home.connect(Frames::Slim).await;
    assert_eq!(tab.bytes(), before);
    assert_eq!(home.connect(Frames::Whole).await.view.sessions().len(), 100);

    let all = home
        .call(&ListMachineSessions {
            name: "box-2".into(),
        })
        .await;
    let mut ids = all.into_iter().map(|it| it.session_id);
    let left_out = ids.find(|id| tab.view.session(id).is_none()).unwrap();
    tab.act(|view| view.subscribe(&left_out)).await;
    home.call(&RemoveMachine {
        name: "box-1".into(),
    })
    .await;
    tab.catch_up().await;
    assert_eq!(tab.view.session(&left_out).unwrap().machine, "box-2");
}
