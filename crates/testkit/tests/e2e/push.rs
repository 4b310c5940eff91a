//! Web Push, against a stand-in service that checks each signature and decrypts each message itself.

use std::{collections::VecDeque, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use beckon_client::Client;
use beckon_testkit::{
    Tab, World,
    browser::{DESKTOP, PHONE, button},
    eventually, until,
};
use beckon_web::ws_types::{
    ClientMessage,
    access::{GetPushKey, ListDevices, PushKeys, SubscribePush},
    phone::TestPush,
};
use p256::{PublicKey, SecretKey, elliptic_curve::sec1::ToEncodedPoint};
use parking_lot::Mutex;
use ring::{aead, hmac, signature};
use serde_json::{Value, json};

use crate::{OVERLAY, allow, deny, page_of, serve};

const AUTH: [u8; 16] = [7; 16];

#[derive(Clone, Default)]
pub struct Service {
    key: Arc<Mutex<String>>,
    /// What to answer next, in place of 201.
    pub refusals: Arc<Mutex<VecDeque<StatusCode>>>,
    pub pushes: Arc<Mutex<Vec<Value>>>,
}

fn device_key() -> (SecretKey, Vec<u8>) {
    let secret = SecretKey::from_slice(&[9; 32]).unwrap();
    (
        secret.clone(),
        secret
            .public_key()
            .to_encoded_point(false)
            .as_bytes()
            .to_vec(),
    )
}

/// RFC 8291, section 3.4.
fn decrypt(body: &[u8]) -> Value {
    let (salt, sender, mut text, (secret, public)) = (
        &body[..16],
        &body[21..86],
        body[86..].to_vec(),
        device_key(),
    );
    let mac = |key: &[u8], data: &[u8]| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), data)
            .as_ref()
            .to_vec()
    };
    let shared = p256::ecdh::diffie_hellman(
        secret.to_nonzero_scalar(),
        PublicKey::from_sec1_bytes(sender).unwrap().as_affine(),
    );
    let root = mac(
        salt,
        &mac(
            &mac(&AUTH, shared.raw_secret_bytes()),
            &[b"WebPush: info\0", &public[..], sender, &[1]].concat(),
        ),
    );
    let key = mac(&root, b"Content-Encoding: aes128gcm\0\x01");
    let nonce = mac(&root, b"Content-Encoding: nonce\0\x01");
    let key =
        aead::LessSafeKey::new(aead::UnboundKey::new(&aead::AES_128_GCM, &key[..16]).unwrap());
    let plain = key
        .open_in_place(
            aead::Nonce::try_assume_unique_for_key(&nonce[..12]).unwrap(),
            aead::Aad::empty(),
            &mut text,
        )
        .unwrap();
    serde_json::from_slice(&plain[..plain.iter().rposition(|byte| *byte == 2).unwrap()]).unwrap()
}

async fn receive(
    State(service): State<Service>,
    headers: HeaderMap,
    body: Bytes,
) -> impl axum::response::IntoResponse {
    let header = |name: &str| headers[name].to_str().unwrap();
    let (token, key) = header("authorization")
        .strip_prefix("vapid t=")
        .unwrap()
        .split_once(", k=")
        .unwrap();
    let (signed, proof) = token.rsplit_once('.').unwrap();
    let verifier = signature::UnparsedPublicKey::new(
        &signature::ECDSA_P256_SHA256_FIXED,
        BASE64.decode(key).unwrap(),
    );
    verifier
        .verify(signed.as_bytes(), &BASE64.decode(proof).unwrap())
        .unwrap();
    let claims: Value =
        serde_json::from_slice(&BASE64.decode(signed.split_once('.').unwrap().1).unwrap()).unwrap();
    assert_eq!(
        (key, &claims["aud"]),
        (
            service.key.lock().as_str(),
            &json!(format!("http://{}", header("host")))
        )
    );
    assert!(
        header("content-encoding") == "aes128gcm"
            && header("ttl") != "0"
            && header("topic").len() <= 32
            && body.len() <= 4096
    );
    service.pushes.lock().push(decrypt(&body));
    (
        service
            .refusals
            .lock()
            .pop_front()
            .unwrap_or(StatusCode::CREATED),
        [("retry-after", "1")],
    )
}

impl Service {
    /// Subscribes a new device, named Phone.
    pub async fn subscribed_to(world: &World) -> Self {
        let token = world.cli(&["token", "Phone"]).await;
        Self::default()
            .subscribe(&Client::remote(&world.url(), &token).unwrap())
            .await
    }

    /// Subscribes a device.
    pub async fn subscribe(self, device: &Client) -> Self {
        let service = self;
        *service.key.lock() = device.call(&GetPushKey {}).await.unwrap();
        let endpoint = format!(
            "http://127.0.0.1:{}/push",
            serve(
                Router::new()
                    .route("/push", post(receive))
                    .with_state(service.clone())
            )
            .await
        );
        device
            .call(&SubscribePush {
                endpoint,
                keys: PushKeys {
                    p256dh: BASE64.encode(device_key().1),
                    auth: BASE64.encode(AUTH),
                },
            })
            .await
            .unwrap();
        service
    }

    /// Waits until there have been this many, and gives their titles and bodies.
    pub async fn seen(&self, count: usize) -> Vec<String> {
        until(&format!("there are {count} pushes"), || {
            self.pushes.lock().len() >= count
        })
        .await;
        self.pushes
            .lock()
            .iter()
            .map(|push| {
                format!(
                    "{}: {}",
                    push["title"].as_str().unwrap(),
                    push["body"].as_str().unwrap()
                )
            })
            .collect()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_prompt_pushes_once_unless_a_visible_tab_has_shown_it() {
    let mut world = World::prepare().await;
    world.write("../data/config.toml", "countdown_seconds = 5");
    world.serve(&[]).await;
    let service = Service::subscribed_to(&world).await;
    let session = world.session("codex").await;
    let mut tab = Tab::open(&world.client).await;

    for number in 0..50 {
        session.send(&format!("message {number}")).await;
    }
    let prompt = session.ask("run: touch a.txt").await;
    assert_eq!(
        service.seen(1).await,
        ["Codex asks in project: touch a.txt"],
        "a tab that presents nothing suppresses nothing"
    );
    session.answer(&prompt, allow()).await;
    assert!(service.seen(2).await[1].starts_with("Codex has finished in project: Done"));

    let prompt = session.ask("run: touch b.txt").await;
    tab.socket
        .send(&ClientMessage::PromptPresented {
            request_id: prompt.request_id.clone(),
        })
        .await
        .unwrap();
    service
        .refusals
        .lock()
        .extend([StatusCode::TOO_MANY_REQUESTS, StatusCode::GONE]);
    assert_eq!(
        service.seen(4).await[2..],
        ["Codex is still waiting in project: touch b.txt"; 2]
    );

    let witness = Service::subscribed_to(&world).await;
    witness.refusals.lock().push_back(StatusCode::NOT_FOUND);
    session.answer(&prompt, deny()).await;
    witness.seen(1).await;
    let last = Service::subscribed_to(&world).await;
    session.turn("hello").await;
    last.seen(1).await;
    assert_eq!(
        (service.seen(0).await.len(), witness.seen(0).await.len()),
        (4, 1),
        "404 and 410 end a subscription"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn one_that_will_be_denied_pushes_at_once_and_reaches_the_webhook() {
    let posts = Arc::new(Mutex::new(Vec::new()));
    let record =
        async |State(posts): State<Arc<Mutex<Vec<_>>>>, headers: HeaderMap, body: String| {
            let mut posts = posts.lock();
            posts.push((headers, body));
            match posts.len() {
                1 => StatusCode::SERVICE_UNAVAILABLE,
                _ => StatusCode::OK,
            }
        };
    let port = serve(
        Router::new()
            .route("/topic", post(record))
            .with_state(posts.clone()),
    )
    .await;
    let mut world = World::prepare().await;
    let notifications =
        format!("[notifications]\nonly_prompts = true\nwebhook = 'http://127.0.0.1:{port}/topic'");
    world.write(
        "../data/config.toml",
        &format!("countdown_seconds = 3\ndeny_at_deadline = true\n{notifications}"),
    );
    world.serve(&[]).await;
    let service = Service::subscribed_to(&world).await;
    let session = world.session("codex").await;
    let mut tab = Tab::open(&world.client).await;
    let prompt = session.ask("run: touch a.txt").await;
    tab.socket
        .send(&ClientMessage::PromptPresented {
            request_id: prompt.request_id.clone(),
        })
        .await
        .unwrap();
    session.idle().await;
    assert_eq!(
        service.seen(1).await,
        ["Codex asks in project: touch a.txt"]
    );
    let (headers, body) =
        eventually("it is posted again", async || posts.lock().get(1).cloned()).await;
    assert!(
        body == "touch a.txt"
            && headers["click"]
                .to_str()
                .unwrap()
                .ends_with(prompt.request_id.as_str())
    );
    assert!(
        !world.has("a.txt")
            && world
                .cli(&["log"])
                .await
                .contains("Denied when time ran out")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_worker_shows_every_push_closes_stale_ones_and_answers() {
    let world = World::start().await;
    let service = Service::subscribed_to(&world).await;
    let session = world.session("codex").await;
    let prompt = session.ask("run: touch a.txt ;; touch b.txt").await;
    service.seen(1).await;
    let page = page_of(&world, &session, PHONE).await;
    let origin = world.url().trim_end_matches('/').to_owned();
    page.cdp(
        "Browser.grantPermissions",
        json!({"origin": origin, "permissions": ["notifications"]}),
    )
    .await;
    page.until(
        "the worker has the page",
        "return navigator.serviceWorker.controller !== null",
    )
    .await;
    page.click(crate::option("Minimise")).await;
    page.cdp("ServiceWorker.enable", json!({})).await;
    let list = "return navigator.serviceWorker.ready.then((it) => it.getNotifications()).then((all) => all.map((it) => [it.body, it.actions.map((it) => it.title)]))";
    let deliver = async |data: String| {
        page.cdp(
            "ServiceWorker.deliverPushMessage",
            json!({"origin": origin, "registrationId": "0", "data": data}),
        )
        .await
    };
    // The page closes stale ones whenever its prompts change, which may come after a delivery.
    let keep_showing = async |data: &str| {
        eventually("the push is shown", async || {
            deliver(data.to_owned()).await;
            Some(page.eval(list).await).filter(|all| all[0].is_array())
        })
        .await
    };
    let push = service.pushes.lock()[0].to_string();
    assert_eq!(
        keep_showing(&push).await,
        json!([["touch a.txt", ["Allow", "Deny"]]])
    );

    // A delivery that is still on its way closes the notification before it shows it again.
    let tap = |action: &str| {
        format!(
            "(async () => {{
                let notification;
                for (let tries = 0; !notification && tries < 10000; tries++) [notification] = await registration.getNotifications();
                dispatchEvent(new NotificationEvent('notificationclick', {{ notification, action: '{action}' }}));
            }})()"
        )
    };
    page.eval_in_worker(&tap("")).await;
    page.find(OVERLAY).await;
    keep_showing(&push).await;
    page.eval_in_worker(&tap("allow")).await;
    world.gains("a.txt").await;
    assert_ne!(session.prompt().await.request_id, prompt.request_id);
    assert!(session.ledger().await[0].signed);

    keep_showing(&push).await;
    page.reload().await;
    eventually("the stale one is closed", async || {
        (page.eval(list).await == json!([])).then_some(())
    })
    .await;
    assert_eq!(keep_showing("not JSON").await[0][0], "An agent needs you.");

    let device_id = Some(world.call(&ListDevices {}).await.remove(0).device_id);
    let show_test = async {
        let is_test = |push: &&Value| push["receipt"].is_string();
        let push = eventually("the test is sent", async || {
            service.pushes.lock().iter().find(is_test).cloned()
        });
        deliver(push.await.to_string()).await;
    };
    let test = TestPush { device_id };
    tokio::join!(world.call(&test), show_test);

    // As on an iPhone: the closed app opens at its start, whatever address it is given.
    page.eval_in_worker("clients.matchAll = async () => []; clients.openWindow = async () => {}")
        .await;
    let link = json!({"url": format!("{origin}/s/tapped")});
    let tap = format!(
        "registration.showNotification('x', {{ tag: 'x', data: {link} }}).then(() => registration.getNotifications({{ tag: 'x' }}))
         .then(([notification]) => dispatchEvent(new NotificationEvent('notificationclick', {{ notification }})))"
    );
    page.eval_in_worker(&tap).await;
    let is_kept = "return caches.match(document.baseURI, { cacheName: document.baseURI + ' tapped' }).then(Boolean)";
    page.until("the link is kept", is_kept).await;
    page.open("").await;
    page.until(
        "the app follows it",
        "return location.pathname === '/s/tapped'",
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_prompt_behind_settings_pushes_and_so_does_a_finished_run() {
    let world = World::start().await;
    let service = Service::subscribed_to(&world).await;
    let session = world.session("codex").await;
    let page = page_of(&world, &session, DESKTOP).await;
    page.click(button("Settings")).await;
    page.shows("Devices").await;
    session.ask("run: touch a.txt").await;
    assert_eq!(
        service.seen(1).await,
        ["Codex asks in project: touch a.txt"]
    );

    world.cli(&["run", "claude", "hello"]).await;
    let seen = service.seen(2).await;
    assert_eq!(
        seen[1],
        "Claude Code (headless) has finished in project: You said: hello"
    );
}
