//! Pairing, reaching Beckon through a proxy or over plain HTTP, and the installed app.

use beckon_testkit::{
    World,
    browser::{Browser, PHONE, Screen, button, css, field},
    until,
};
use beckon_web::ws_types::access::CreatePairing;
use serde_json::json;

use crate::{OVERLAY, free_port, make_certificate, option, page_of};

#[tokio::test(flavor = "multi_thread")]
async fn behind_nginx_nothing_leaves_the_sub_path() {
    let mut world = World::prepare().await;
    let port = free_port();
    let public = format!("http://localhost:{port}/tools/beckon/");
    world.serve(&["--public-url", &public]).await;
    let manual = include_str!("../../../../docs/phone.md");
    let recipe = manual
        .split_once("```nginx\n")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0;
    let location = recipe
        .replace("/beckon/", "/tools/beckon/")
        .replace("7373", &world.port.to_string());
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path tmp;"))
        .concat();
    let config = format!(
        "user root; daemon off; master_process off; pid nginx.pid; events {{}} http {{ {temporary} access_log access.log; server {{ listen 127.0.0.1:{port}; {location} }} }}"
    );
    world.write("../nginx.conf", &config);
    let mut nginx = tokio::process::Command::new(
        which::which_in(
            "nginx",
            Some("/usr/sbin:/usr/bin:/usr/local/bin:/opt/homebrew/bin"),
            "/",
        )
        .unwrap(),
    );
    let _nginx = nginx
        .arg("-p")
        .arg(&world.root)
        .args(["-c", "nginx.conf", "-e", "stderr"])
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    until("nginx listens", || {
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
    })
    .await;

    let session = world.session("codex").await;
    let page = page_of(&world, &session, PHONE).await;
    session.send("run: touch proxied.txt").await;
    page.click(option("Allow")).await;
    world.gains("proxied.txt").await;
    assert_eq!(
        page.eval("return navigator.serviceWorker.ready.then((it) => it.scope)")
            .await,
        public
    );
    let manifest = page.cdp("Page.getAppManifest", json!({})).await;
    assert_eq!(
        (&manifest["errors"], &manifest["manifest"]["startUrl"]),
        (&json!([]), &json!(public))
    );
    assert_eq!(
        page.cdp("Page.getInstallabilityErrors", json!({})).await["installabilityErrors"],
        json!([])
    );
    let log = world.read("../access.log");
    assert!(
        log.contains("/tools/beckon/sw.js")
            && log.lines().all(|line| line.contains(" /tools/beckon/")),
        "{log}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn on_plain_http_a_typed_code_pairs_and_prompts_work() {
    let mut world = World::prepare().await;
    world.write("../data/config.toml", "allowed_hosts = ['lan.test']");
    world.serve(&[]).await;
    let session = world.session("codex").await;
    let page = Browser::start()
        .await
        .visit(
            &format!("http://lan.test:{}/s/{}", world.port, session.id),
            PHONE,
        )
        .await;
    assert_eq!(page.eval("return isSecureContext").await, false);
    page.type_text(field("Pairing code"), "wrong\n").await;
    page.shows("wrong, used or expired").await;
    page.assert_accessible().await;
    page.fill(
        field("Pairing code"),
        &world
            .call(&CreatePairing::default())
            .await
            .code
            .to_lowercase()
            .replace('-', " "),
    )
    .await;
    page.click(button("Pair")).await;

    page.type_text(field("Message"), "run: touch lan.txt").await;
    page.click(button("Send")).await;
    page.click(option("Allow")).await;
    world.gains("lan.txt").await;
    world.cli(&["token", "A script"]).await;
    page.click(button("All sessions")).await;
    page.click(button("Settings")).await;
    page.shows("browsers allow them only over HTTPS").await;
    page.click(button("Revoke")).await;
    page.click(button("Yes, revoke")).await;
    page.lacks(css(".entry").with_text("A script")).await;
    page.assert_accessible().await;
    world.cli(&["devices", "revoke", "Chrome on Linux"]).await;
    page.shows("Pair with Beckon").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_installed_app_opens_offline_updates_itself_and_fits_above_a_keyboard() {
    let mut world = World::start().await;
    let session = world.session("claude").await;
    let page = page_of(&world, &session, PHONE).await;
    page.until(
        "the worker has the page",
        "return navigator.serviceWorker.controller !== null",
    )
    .await;
    // A forced reload leaves the page without the worker, as does loading just while the worker becomes active.
    page.eval("window.before = true").await;
    page.cdp("Page.reload", json!({"ignoreCache": true})).await;
    page.until(
        "the worker has it again",
        "return !window.before && navigator.serviceWorker.controller !== null",
    )
    .await;
    page.type_text(field("Message"), "my draft").await;
    world.kill_server();
    page.reload().await;
    page.shows("Offline").await;

    // What an upgrade leaves: the cached page is of another build than the server's, under another worker.
    let build = page
        .eval("return document.querySelector('meta[name=beckon-build]').content")
        .await;
    let age = "return (async () => { const cache = await caches.open((await caches.keys()).find((it) => it.includes('shell')));
        const page = await (await cache.match(document.baseURI)).text();
        await cache.put(document.baseURI, new Response(page.replace(arguments[0], 'older'), { headers: { 'Content-Type': 'text/html' } })) })()";
    page.eval_with(age, vec![build.clone()]).await;
    world.serve(&[]).await;
    page.eval("return navigator.serviceWorker.register('sw.js?older').then((it) => void (window.older = it))").await;
    page.reload().await;
    page.until(
        "it is the server's build",
        &format!("return document.querySelector('meta[name=beckon-build]').content === {build}"),
    )
    .await;
    assert_eq!(page.value(field("Message")).await, "my draft");

    page.set_screen(Screen {
        height: 500,
        ..PHONE
    })
    .await;
    page.eval("document.documentElement.style.setProperty('--safe-top', '47px')")
        .await;
    let misfits = "const within = document.querySelector('[role=dialog]') ?? document.querySelector('.composer');
        return [...document.querySelectorAll('.chat:not(:has(.sheet.full)) > .bar button'), ...within.querySelectorAll('button, textarea, select')].filter((it) => it.offsetParent).filter((it) => {
            it.scrollIntoView({ block: 'nearest' });
            const box = it.getBoundingClientRect(), small = it.localName !== 'button' && parseFloat(getComputedStyle(it).fontSize) < 16;
            const covered = !it.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
            const least = it.matches('.option-detail') ? 24 : 44;
            return box.top < 47 || box.bottom > 500 || box.width < 44 || box.height < least || small || covered;
        }).map((it) => it.outerHTML)";
    assert_eq!(page.eval(misfits).await, json!([]));
    session.send("write: a.txt").await;
    page.find(css("button:enabled").with_text("Deny")).await;
    assert_eq!(page.eval(misfits).await, json!([]));

    // A socket that died in the device's sleep still looks open, and says nothing.
    page.eval("const send = WebSocket.prototype.send;
        WebSocket.prototype.send = function () { WebSocket.prototype.send = send; window.dead = this; this.send = () => {} };
        document.dispatchEvent(new Event('visibilitychange'))").await;
    page.until(
        "the dead socket is replaced",
        "return window.dead?.readyState > 1",
    )
    .await;
    page.click(option("Allow")).await;
    world.gains("a.txt").await;
    page.lacks(OVERLAY).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn tls_is_served_with_a_given_certificate() {
    let mut world = World::prepare().await;
    make_certificate(&world);
    world
        .serve(&["--tls-cert", "../cert.pem", "--tls-key", "../key.pem"])
        .await;
    let health = world
        .command("curl")
        .args([
            "-sS",
            "--cacert",
            "../cert.pem",
            &format!("https://127.0.0.1:{}/health", world.port),
        ])
        .output();
    assert_eq!(health.unwrap().stdout, b"ok\n");
    assert!(
        world
            .cli(&["pair", "--json"])
            .await
            .contains("https://127.0.0.1")
    );
}
