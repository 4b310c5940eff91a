//! Naming, revoking and pairing devices again.

use beckon_testkit::{
    World,
    browser::{Browser, PHONE, button, css, field},
};
use beckon_web::ws_types::access::{CreatePairing, ListDevices};

#[tokio::test(flavor = "multi_thread")]
async fn a_device_is_renamed_paired_again_and_revoked_only_on_purpose() {
    let world = World::start().await;
    let names = async || {
        let devices = world.call(&ListDevices {}).await;
        Vec::from_iter(devices.into_iter().map(|it| it.name))
    };
    for name in ["Old laptop", "Build script"] {
        world.cli(&["token", name]).await;
    }
    let page = Browser::start().await.visit(&world.url(), PHONE).await;
    let link = world.call(&CreatePairing::default()).await.url;
    page.fill(field("Pairing code"), &link).await;
    page.click(button("Pair")).await;
    page.click(button("Settings")).await;
    page.click(".entry:last-child [aria-label=Rename]").await;
    page.fill(field("Name"), "Kitchen tablet").await;
    page.click(button("Save")).await;
    page.find(css(".entry").with_text("Kitchen tablet")).await;

    let first_revoke = "const it = [...document.querySelectorAll('.entry .danger')][0].getBoundingClientRect();
        const tap = () => document.elementFromPoint(it.x + it.width / 2, it.y + it.height / 2).click();
        tap(); return new Promise((done) => setTimeout(() => done(tap()), 100))";
    page.eval(first_revoke).await;
    page.lacks(button("Yes, revoke")).await;
    page.click(button("Revoke")).await;
    page.record("devices", PHONE).await;
    assert_eq!(names().await.len(), 3, "a double tap revokes nothing");
    page.click(button("Yes, revoke")).await;
    page.lacks(css(".entry").with_text("Old laptop")).await;

    let token = "return localStorage.getItem('beckon:/token')";
    let old_token = page.eval(token).await;
    page.goto(&world.call(&CreatePairing::default()).await.url)
        .await;
    page.until("it has paired again", &format!("{token} !== {old_token}"))
        .await;
    assert_eq!(names().await, ["Build script", "Kitchen tablet"]);
    page.click(button("Settings")).await;
    page.click(button("Log out")).await;
    page.click(button("Yes, log out")).await;
    assert!(!page.find(".pairing").await.contains("revoked"));
    assert_eq!(names().await, ["Build script"]);

    page.goto(&world.call(&CreatePairing::default()).await.url)
        .await;
    page.find(button("Settings")).await;
    world
        .cli(&["devices", "rename", "Chrome on Linux", "Phone"])
        .await;
    world.cli(&["devices", "revoke", "Phone"]).await;
    page.shows("This device's login was revoked").await;
}
