//! The chat, the composer and the session list, in Chromium.

use beckon_testkit::{
    World,
    browser::{Browser, BrowserKey, DESKTOP, PHONE, button, css, field},
};
use beckon_web::ws_types::{Status, calls::StartSession};
use serde_json::json;

use crate::{OVERLAY, allow, option, page_of, steering::pixel};

#[tokio::test(flavor = "multi_thread")]
async fn rows_are_drawn_and_hostile_text_stays_text() {
    let world = World::start().await;
    let session = world.session("claude").await;
    let page = page_of(&world, &session, DESKTOP).await;
    page.shows("Ready when you are").await;
    page.assert_accessible().await;

    page.block(&["*code/highlight"]).await;
    session.turn("Why does the client hammer the server?").await;
    page.find(css("td").with_text("200 ms")).await;
    page.find(css(".code pre").with_text("fn delay")).await;
    let size = "const { width, height } = document.querySelector('.code').getBoundingClientRect(); return [width, height]";
    let plain = page.eval(size).await;
    page.shows("Highlighting is not ready").await;
    page.block(&[]).await;
    page.reload().await;
    page.find(css(".highlighted .h-comment").with_text("Doubles"))
        .await;
    assert_eq!(page.eval(size).await, plain, "highlighting moves nothing");
    page.lacks(".thought").await;
    page.click(button("Thinking")).await;
    page.shows("looks suspect").await;

    session.exchange("edit: notes.txt", allow()).await;
    assert_eq!(
        page.find(".diff .added")
            .await
            .split_whitespace()
            .collect::<Vec<_>>(),
        ["2", "+", "BETA"]
    );
    session.turn("tasks").await;
    page.find(css(".tasks").with_text("Write the test")).await;
    for screen in [DESKTOP.dark(), DESKTOP] {
        page.set_screen(screen).await;
        page.assert_accessible().await;
    }

    page.console_errors().await;
    session.turn("hostile").await;
    page.shows("<script>document.title='hit'</script>").await;
    assert_eq!(
        page.eval(
            "return [document.title, document.querySelectorAll('main img, main script, a[href^=javascript]').length]"
        )
        .await,
        json!(["Beckon", 0])
    );
    assert_eq!(
        page.console_errors().await,
        [""; 0],
        "nothing was even tried"
    );
    session
        .send(r#"tool: Bash {"command": "touch a\u202etxt.sh"}"#)
        .await;
    page.find(css(OVERLAY).with_text("touch a‹U+202E›txt.sh"))
        .await;
    page.assert_accessible().await;
    page.click(option("Deny")).await;

    session.send("silent").await;
    page.click(button("Ask what happened")).await;
    world.model.hears_message("What happened?").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn times_follow_the_device_into_another_time_zone() {
    let world = World::start().await;
    let session = world.session("claude").await;
    let page = page_of(&world, &session, DESKTOP).await;
    let mut hours = Vec::new();
    for zone in ["Etc/UTC", "Etc/GMT-6"] {
        page.cdp("Emulation.setTimezoneOverride", json!({"timezoneId": zone}))
            .await;
        session.turn("hello").await;
        let replies = hours.len() + 1;
        let hour_of_reply = format!(
            "const times = [...document.querySelectorAll('main time')];
            return times.length == {replies} && [parseInt(times.at(-1).textContent)]"
        );
        let hour = page.until("the reply has a time", &hour_of_reply).await;
        hours.push(hour[0].as_i64().unwrap());
    }
    // An hour may turn between the replies, and the clock may be of 12 hours.
    let later = (hours[1] - hours[0]).rem_euclid(12);
    assert!([6, 7].contains(&later), "{hours:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_composer_keeps_drafts_queues_completes_and_attaches() {
    let world = World::start().await;
    let session = world.session("codex").await;
    let page = page_of(&world, &session, DESKTOP).await;
    let message = || field("Message");

    page.type_text(message(), "see @not").await;
    page.find(button("@notes.txt")).await;
    page.press(&[BrowserKey::Home]).await;
    page.lacks(button("@notes.txt")).await;
    page.press(&[BrowserKey::End]).await;
    page.click(button("@notes.txt")).await;
    page.press(&[BrowserKey::Shift, BrowserKey::Enter]).await;
    page.eval("document.activeElement.dispatchEvent(new KeyboardEvent('keydown', { key: 'Enter', isComposing: true, bubbles: true }))").await;
    std::fs::write(world.path("../pixel.png"), pixel()).unwrap();
    page.choose_file("input[type=file]", &world.path("../pixel.png"))
        .await;
    page.find(css(".chip").with_text("pixel.png")).await;
    page.reload().await;
    assert_eq!(page.value(message()).await, "see @notes.txt \n");
    let paste = "const clipboardData = new DataTransfer(); clipboardData.items.add(new File([new Uint8Array(arguments[0])], arguments[1]));
        document.querySelector('textarea').dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true }))";
    page.eval_with(paste, vec![json!(pixel()), json!("pasted.png")])
        .await;
    page.eval_with(paste, vec![json!(20_000_001), json!("huge.png")])
        .await;
    page.shows("huge.png was not attached: it is larger than 20 MB")
        .await;
    page.find(css(".chip").with_text("pasted.png")).await;
    page.click(button("Send")).await;
    assert_eq!(world.model.hears_message("see @notes.txt").await.images, 2);

    page.eval("const area = document.querySelector('textarea'); area.value = 'x'.repeat(1024 * 1024 + 1); area.dispatchEvent(new Event('input', { bubbles: true }))").await;
    page.click(button("Send")).await;
    page.shows("longer than 1 MiB").await;
    assert_eq!(
        page.eval("return document.querySelector('textarea').value.length")
            .await,
        1024 * 1024 + 1
    );
    page.eval("const area = document.querySelector('textarea'); area.value = ''; area.dispatchEvent(new Event('input', { bubbles: true }))").await;

    page.type_text(message(), "say: 900\nnever mind\nwrong words\n")
        .await;
    page.find(css(".queued").with_text("wrong words")).await;
    page.shows("item 2 is done").await;
    page.click(button("Withdraw")).await;
    page.lacks(css(".queued").with_text("never mind")).await;
    page.click(button("Edit")).await;
    page.fill(field("Queued message"), "right words").await;
    page.click(button("Save")).await;
    page.find(css(".queued").with_text("right words")).await;
    page.click(button("Stop")).await;
    page.shows("You said: right words").await;
    assert_eq!(session.messages().await[1..], ["say: 900", "right words"]);

    page.eval("const mode = document.querySelector('select'); mode.value = 'plan'; mode.dispatchEvent(new Event('change', { bubbles: true }))").await;
    session.shows("Plan mode").await;
    page.until(
        "the label follows",
        "return document.querySelector('select').value === 'plan'",
    )
    .await;
    page.type_text(message(), "/comp").await;
    page.find(css("[role=option]").with_text("/compact")).await;
    page.assert_accessible().await;

    page.set_screen(PHONE).await;
    let recogniser = "window.SpeechRecognition = class extends EventTarget {
        start() { this.dispatchEvent(Object.assign(new Event('result'), { results: [[{ transcript: 'spoken' }]] })) } }";
    page.cdp(
        "Page.addScriptToEvaluateOnNewDocument",
        json!({"source": recogniser}),
    )
    .await;
    page.reload().await;
    page.fill(message(), "one").await;
    page.press(&[BrowserKey::Enter]).await;
    page.click(button("Dictate")).await;
    assert_eq!(
        page.value(message()).await,
        "one\nspoken ",
        "on a touch keyboard, Enter is a new line"
    );
    page.find(button("Take a photo")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_conversation_pages_without_a_jump_and_survives_bad_lines() {
    let world = World::start().await;
    let first = world.session("claude").await;
    first.turn("the very start").await;
    let conversation = first.state().await.conversation_id.unwrap();
    world.cli(&["end", first.id.as_str()]).await;
    let file = format!(
        "../home/.claude/projects/{}/{conversation}.jsonl",
        world
            .path("")
            .to_str()
            .unwrap()
            .trim_end_matches('/')
            .replace('/', "-")
    );
    let mut text = world.read(&file);
    let last = text.lines().rev().find_map(|line| {
        serde_json::from_str::<serde_json::Value>(line).ok()?["uuid"]
            .as_str()
            .map(str::to_owned)
    });
    let mut parent = last.unwrap();
    for number in 0..300 {
        let id = uuid::Uuid::new_v4().to_string();
        let words = if number == 150 {
            "wide ".repeat(80_000)
        } else {
            format!("old message {number}")
        };
        let record = json!({"type": "user", "uuid": id, "parentUuid": parent, "sessionId": conversation, "timestamp": "2026-01-01T00:00:00Z",
            "message": {"role": "user", "content": words}});
        text += &format!(
            "{}{record}\n",
            ["{\"type\":\"user\",\"half", "not json\n", ""][number.min(2)]
        );
        parent = id;
    }
    // Claude Code goes on from the record that this names.
    let leaf = json!({"type": "last-prompt", "lastPrompt": "old", "leafUuid": parent, "sessionId": conversation});
    world.write(&file, &format!("{text}{leaf}\n"));
    let session = world
        .launch(&StartSession {
            resume: Some(conversation),
            ..world.request("claude")
        })
        .await;
    let page = page_of(&world, &session, DESKTOP).await;
    page.shows("old message 299").await;
    page.lacks(css(".bubble").with_text("old message 100"))
        .await;

    let scroll_up = "const list = document.querySelector('.transcript'); window.mark = list.querySelector('.row'); list.scrollTop = 0;
        window.seen = new Set([...list.querySelectorAll('.bubble')].map((it) => it.textContent));
        return mark.getBoundingClientRect().top";
    let before = page.eval(scroll_up).await.as_f64().unwrap();
    page.until(
        "older rows come",
        "return mark.previousElementSibling && document.querySelector('.transcript').scrollTop > 0",
    )
    .await;
    session.turn("say: 5").await;
    let after = page
        .eval("return mark.getBoundingClientRect().top")
        .await
        .as_f64()
        .unwrap();
    assert!(
        (after - before).abs() < 2.0,
        "neither older rows nor new ones move the view: {before} to {after}"
    );
    let read_to_the_top = "return (async () => {
        const list = document.querySelector('.transcript');
        while (!list.textContent.includes('You said: the very start')) {
            list.querySelectorAll('.bubble').forEach((it) => seen.add(it.textContent));
            list.scrollTop = 0;
            await new Promise(requestAnimationFrame);
        }
        list.querySelectorAll('.bubble').forEach((it) => seen.add(it.textContent));
        return [...seen].filter((it) => /^(old|wide)/.test(it)).length
    })()";
    assert_eq!(page.eval(read_to_the_top).await, 300);

    page.click(button("Latest")).await;
    session.idle().await;
    session.send("say: 30").await;
    page.until(
        "it streams",
        "return document.querySelectorAll('.markdown li').length > 7",
    )
    .await;
    page.eval(
        "window.others = 0; const own = [...document.querySelectorAll('.assistant')].pop();
        new MutationObserver((all) => { others += all.filter((it) => !own.contains(it.target)).length })
            .observe(document.querySelector('.rows'), { subtree: true, childList: true, characterData: true })",
    )
    .await;
    page.shows("item 20 is done").await;
    assert_eq!(
        page.eval("return others").await,
        0,
        "a token redraws only its own message"
    );
    page.until("the view follows", "const list = document.querySelector('.transcript'); return list.scrollHeight - list.scrollTop - list.clientHeight < 40").await;

    session.idle().await;
    page.eval("document.querySelector('.transcript').scrollTop = 0")
        .await;
    page.find(button("Latest")).await;
    page.type_text(field("Message"), "sent from far above\n")
        .await;
    page.shows("You said: sent from far above").await;
    page.lacks(button("Latest")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn sessions_are_started_renamed_searched_rolled_back_ended_and_resumed() {
    let world = World::start().await;
    let page = Browser::start().await.pair(&world, PHONE).await;
    page.shows("No sessions yet").await;
    page.assert_accessible().await;
    page.click(button("New session")).await;
    page.fill(field("Folder"), "/no/such/folder").await;
    page.click(button("Start")).await;
    page.shows("cannot use the folder /no/such/folder").await;
    page.fill(field("Folder"), world.root.to_str().unwrap())
        .await;
    page.click(button("Browse")).await;
    page.click(button("project")).await;
    page.assert_accessible().await;
    page.click(button("Start")).await;

    page.type_text(field("Message"), "good morning").await;
    page.click(button("Send")).await;
    page.shows("You said: good morning").await;
    page.type_text(field("Message"), "write: made.txt").await;
    page.click(button("Send")).await;
    page.click(option("Allow")).await;
    let session = beckon_testkit::Session::new(
        &world,
        world
            .call(&beckon_web::ws_types::calls::ListSessions {})
            .await
            .remove(0),
    );
    session.idle().await;
    page.click(".user:nth-last-child(1 of .user) .row-actions button")
        .await;
    page.find(css(".modal").with_text("made.txt")).await;
    page.assert_accessible().await;
    page.click(button("Go back").within(".modal")).await;
    beckon_testkit::until("the file has gone", || !world.has("made.txt")).await;
    page.click(button("Undo for files")).await;
    page.click(button("Undo").within(".modal")).await;
    world.gains("made.txt").await;
    session.turn("remember the milk").await;

    page.click(button("Session menu")).await;
    page.fill(field("Title"), "Groceries").await;
    page.click(button("Rename")).await;
    page.find(css("h2").with_text("Groceries")).await;
    page.click(button("Session menu")).await;
    page.click(button("End session")).await;
    session
        .until("it has ended", |it| it.status == Status::Ended)
        .await;
    page.shows("This session has ended").await;
    page.click(button("All sessions")).await;
    page.type_text(field("Search sessions"), "groc").await;
    page.find(css("a").with_text("You said: remember the milk"))
        .await;
    page.type_text(field("Search sessions"), "x").await;
    page.shows("No session matches").await;

    page.click(button("New session")).await;
    page.click(css("label").with_text("Resume")).await;
    page.click(css(".modal .item").with_text("Claude Code · project"))
        .await;
    page.find(css(".assistant").with_text("You said: remember the milk"))
        .await;
    page.lacks(css(".bubble").with_text("made.txt")).await;
}
