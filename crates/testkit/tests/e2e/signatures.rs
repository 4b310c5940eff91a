//! Keys in real browsers and in the terminal client.

use beckon_client::{Client, Error};
use beckon_testkit::{
    Terminal, World,
    browser::{Browser, DESKTOP, Engine, Page, field},
    eventually,
};
use beckon_web::ws_types::{
    PromptResponse,
    access::{CreatePairing, ListDevices, Pair},
};

use crate::{allow, option};

for_each_engine!(a_browser_signs_and_its_copied_token_cannot_act);

/// A login as the first release made it: paired, and with no key.
async fn keyless_token(world: &World) -> String {
    let request = Pair {
        code: world.call(&CreatePairing::default()).await.code,
        name: "Old phone".into(),
        replaces: None,
    };
    world.call(&request).await.token
}

async fn visit_with(browser: &Browser, url: &str, token: &str) -> Page {
    let page = browser.visit(url, DESKTOP).await;
    let store = "localStorage.setItem('beckon:/token', arguments[0])";
    page.eval_with(store, vec![token.into()]).await;
    page.reload().await;
    page
}

async fn a_browser_signs_and_its_copied_token_cannot_act(engine: Engine) {
    let world = World::start().await;
    let session = world.session("codex").await;
    let token = keyless_token(&world).await;
    let browser = Browser::start_with(engine).await;
    let page = visit_with(
        &browser,
        &format!("{}s/{}", world.url(), session.id),
        &token,
    )
    .await;
    eventually("the device has a key", async || {
        world.call(&ListDevices {}).await[0].signs.then_some(())
    })
    .await;
    page.type_text(field("Message"), "run: touch a.txt\n").await;
    let prompt = session.prompt().await;

    let response = PromptResponse {
        request_id: prompt.request_id,
        content_hash: prompt.content_hash,
        answer: allow(),
        ..PromptResponse::default()
    };
    let copied = Client::remote(&world.url(), &token)
        .unwrap()
        .call(&response)
        .await;
    assert!(
        matches!(copied, Err(Error::Refused { status: 403, .. })),
        "{copied:?}"
    );
    page.reload().await;
    page.click(option("Allow")).await;
    world.gains("a.txt").await;
    session.idle().await;

    world.cli(&["devices", "revoke", "Old phone"]).await;
    assert!(
        world
            .cli(&["log", "--verify"])
            .await
            .contains("1 signed and verified")
    );
    let db = rusqlite::Connection::open(world.path("../data/beckon.db")).unwrap();
    db.execute(
        "UPDATE prompts SET record = replace(record, 'a.txt', 'b.txt')",
        [],
    )
    .unwrap();
    assert!(
        world
            .cli_error(&["log", "--verify"])
            .await
            .contains("not as it was signed")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn where_signatures_are_required_plain_http_is_told_so_and_an_old_terminal_login_gains_a_key()
{
    let mut world = World::prepare().await;
    world.write(
        "../data/config.toml",
        "require_signatures = true\nallowed_hosts = ['lan.test']\n",
    );
    world.serve(&[]).await;
    let session = world.session("codex").await;
    session.ask("run: touch a.txt").await;

    let plain = world.url().replace("127.0.0.1", "lan.test");
    let page = visit_with(
        &Browser::start().await,
        &plain,
        &keyless_token(&world).await,
    )
    .await;
    page.click(option("Allow")).await;
    page.shows("Your answer to “touch a.txt” was refused").await;
    page.find(option("Allow")).await;
    assert!(world.cli(&["devices"]).await.contains("unsigned") && !world.has("a.txt"));

    let login = serde_json::json!({"url": world.url(), "token": keyless_token(&world).await});
    world.write("../laptop/login.json", &login.to_string());
    let laptop = world.path("../laptop").display().to_string();
    world.env.insert("BECKON_HOME".into(), laptop);
    let terminal = Terminal::run(&world, &["chat", session.id.as_str()]);
    terminal.shows("Enter chooses").await;
    terminal.press("y");
    world.gains("a.txt").await;
    session.idle().await;
    assert!(session.ledger().await[0].signed);
}
