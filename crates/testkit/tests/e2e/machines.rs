//! A home and its machines, as real servers.

use beckon_testkit::{
    Session, Tab, Terminal, World,
    browser::{Browser, DESKTOP, PHONE, button, css, field},
    eventually,
};
use beckon_web::ws_types::{
    AnswerResult, Outcome,
    calls::{ListDecisions, ListPrompts},
    machines::{GetMembership, ListMachines},
};
use serde_json::Value;

use crate::{OVERLAY, allow, command, deny, dialog_is_read, option, push::Service};

async fn is_back(session: &Session) {
    session
        .until("its machine is back", |it| it.away_since.is_none())
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_home_a_tab_on_the_machine_and_its_terminal_race_and_one_wins() {
    let (home, machine, _cable) = World::home_and_machine().await;
    let own = machine.session("codex").await;
    let far = home.mirrored(&own).await;
    let terminal = Terminal::attach(&machine, &own).await;
    let mut tab = Tab::open(&machine.client).await;
    for round in 0..3 {
        let file = format!("{round}.txt");
        let prompt = far.ask(&format!("run: echo ran | tee -a {file}")).await;
        let own_prompt = own.prompt().await;
        dialog_is_read(&terminal, &own).await;
        let from_tab = async {
            // In the first round it leaves the home a head start.
            if round == 0 {
                far.idle().await;
            }
            tab.respond(&own_prompt, deny()).await;
            tab.result().await
        };
        if round == 2 {
            terminal.press("y");
        }
        let (from_home, from_tab) = tokio::join!(far.try_answer(&prompt, allow()), from_tab);
        far.idle().await;
        let runs = machine.read(&file).lines().count();
        let copy = eventually("the home has a copy", async || {
            far.ledger().await.into_iter().nth(round)
        })
        .await;
        assert!(runs <= 1 && (round > 0 || from_home.result == AnswerResult::Delivered));
        assert!(from_home.result != AnswerResult::Delivered || runs == 1);
        assert!(from_tab.result != AnswerResult::Delivered || runs == 0);
        assert!(
            copy.outcome == Outcome::Unknown || (copy.outcome == Outcome::Allowed) == (runs == 1)
        );
    }
    assert!(!home.has("0.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn through_a_cut_cable_and_the_death_of_either_end_nothing_is_lost() {
    let (mut home, mut machine, cable) = World::home_and_machine().await;
    let own = machine.session("claude").await;
    let far = home.mirrored(&own).await;
    let first = far
        .ask("run: touch 1.txt ;; touch 2.txt ;; touch 3.txt")
        .await;

    cable.cut();
    home.sees("box", false).await;
    assert!(far.prompt().await.out_of_reach);
    assert!(home.cli(&["prompts"]).await.contains("box is away"));
    assert_eq!(
        far.try_answer(&first, deny()).await.result,
        AnswerResult::Failed
    );
    home.cli(&["send", own.id.as_str(), "after all that"]).await;
    assert_eq!(far.state().await.queue[0].text, "after all that");
    own.answer(&own.prompt().await, allow()).await;
    machine.gains("1.txt").await;
    cable.mend();
    is_back(&far).await;

    let second = far.prompt().await;
    assert_eq!(command(&second), "touch 2.txt");
    home.restart().await;
    home.sees("box", true).await;
    far.answer(&second, allow()).await;

    let third = eventually("it asks again", async || {
        far.prompts()
            .await
            .into_iter()
            .find(|it| command(it) == "touch 3.txt")
    });
    let third = third.await;
    machine.kill_server();
    home.sees("box", false).await;
    machine.serve(&[]).await;
    is_back(&far).await;
    far.answer(&third, allow()).await;
    far.reply("You said: after all that").await;
    assert!(machine.has("2.txt") && machine.has("3.txt"));
    assert_eq!(own.messages().await.len(), 2);
    let names: Vec<_> = far
        .ledger()
        .await
        .into_iter()
        .filter_map(|it| it.by.name)
        .collect();
    assert_eq!(
        names,
        ["command line on box", "command line", "command line"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_runner_asks_the_phone_and_leaves_its_record() {
    let home = World::start().await;
    let phone = Service::subscribed_to(&home).await;
    let mut runner = World::start().await;
    let own_phone = Service::subscribed_to(&runner).await;
    let link = home
        .cli(&["machines", "invite", "--reusable", "--for", "30d"])
        .await;
    assert!(!link.contains(char::is_whitespace));
    let said = runner.cli(&["join", &link, "--name", "ci"]).await;
    assert!(said.contains("now controls this machine"), "{said}");
    let run = runner.spawn(&["run", "claude", "run: touch built.txt"]);
    assert_eq!(
        phone.seen(1).await,
        ["Claude Code (headless) asks in project on ci: touch built.txt"]
    );
    let prompt = home.call(&ListPrompts {}).await.remove(0);
    home.cli(&["answer", prompt.request_id.as_str(), "--option", "allow"])
        .await;
    assert!(run.wait_with_output().await.unwrap().status.success());
    assert!(runner.has("built.txt") && own_phone.seen(0).await.is_empty());

    assert_eq!(
        runner.cli(&["leave"]).await,
        "Left the home. The agents keep running."
    );
    runner.power_off();
    assert_eq!(home.cli(&["machines", "--json"]).await, "[]");
    assert_eq!(
        home.call(&ListDecisions::default()).await[0].prompt.machine,
        "ci"
    );
    assert!(home.cli(&["log"]).await.contains("touch built.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_line_works_on_a_machine_until_it_is_removed() {
    let mut home = World::prepare().await;
    home.write("../data/config.toml", "max_connections = 1");
    home.serve(&[]).await;
    let machine = World::start().await;
    let own_link = machine.cli(&["machines", "invite"]).await;
    assert!(
        machine
            .cli_error(&["join", &own_link])
            .await
            .contains("own invitation")
    );
    machine.join(&home, "box").await;
    assert!(
        home.cli_error(&["join", &own_link])
            .await
            .contains("itself the home")
    );
    let listed: Value = serde_json::from_str(&home.cli(&["machines", "--json"]).await).unwrap();
    assert!(listed[0]["name"] == "box" && listed[0]["online"] == true);
    let tab =
        beckon_client::Client::remote(&home.url(), &home.cli(&["token", "Tab"]).await).unwrap();
    assert_eq!(
        tab.call(&ListMachines {}).await.unwrap().len(),
        1,
        "a link takes no connection's place"
    );

    home.cli(&[
        "rules",
        "add",
        "--allow",
        "--command",
        "touch *",
        "--all-machines",
    ])
    .await;
    let folder = machine.path("").display().to_string();
    let id = home
        .cli(&[
            "new",
            "codex",
            "--machine",
            "BOX",
            "--cwd",
            &folder,
            "--detach",
        ])
        .await;
    let terminal = Terminal::run(&home, &["attach", &id]);
    terminal.shows("box: ").await;
    terminal.enter("run: touch ruled.txt").await;
    machine.gains("ruled.txt").await;
    terminal.shows("Done").await;
    eventually("the change is listed", async || {
        home.cli(&["changes", &id])
            .await
            .contains("ruled.txt")
            .then_some(())
    })
    .await;
    assert!(
        home.cli(&["sessions"])
            .await
            .contains(&format!("box: {}", folder.trim_end_matches('/')))
    );
    assert!(machine.cli(&["status"]).await.contains("as “box”, linked"));

    home.cli(&["machines", "remove", "box"]).await;
    eventually("the machine knows", async || {
        machine
            .call(&GetMembership {})
            .await
            .is_none()
            .then_some(())
    })
    .await;
    assert_eq!(machine.cli(&["rules", "--json", "--all"]).await, "[]");
    assert!(
        home.cli_error(&["send", &id, "hello"])
            .await
            .contains("unknown session")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_app_starts_answers_and_reads_a_session_on_a_machine_and_shows_it_away() {
    let home = World::start().await;
    let mut machine = World::start().await;
    let page = Browser::start().await.pair(&home, DESKTOP).await;
    page.click(button("Settings")).await;
    page.click(button("Add a machine")).await;
    let line = page.find(css(".join-command")).await;
    machine
        .cli(&[
            "join",
            line.split('\'').nth(1).unwrap(),
            "--name",
            "build-server",
        ])
        .await;
    page.find(css(".machine").with_text("Online")).await;
    page.click(button("Pair another device")).await;
    page.find(css(".invite:has(.qr path)")).await;
    page.assert_accessible().await;
    page.record("machines-settings", DESKTOP).await;
    page.click(button("Close")).await;

    page.click(button("New session")).await;
    page.find(css("select[aria-label=Machine]")).await;
    page.eval(
        "const picker = document.querySelector('select[aria-label=Machine]'); window.before = document.querySelector('.start-form');
         picker.value = '1'; picker.dispatchEvent(new Event('change', { bubbles: true }))",
    )
    .await;
    page.until(
        "its form is there",
        "return ![null, before].includes(document.querySelector('.start-form'))",
    )
    .await;
    page.click(css(".start-form label").with_text("Codex"))
        .await;
    page.fill(field("Folder"), &machine.path("").display().to_string())
        .await;
    page.fill(field("First message"), "run: echo far | tee far.txt")
        .await;
    page.record("machines-new", DESKTOP).await;
    page.click(button("Start")).await;
    page.find(css(".asker").with_text("build-server")).await;
    page.record("machines-prompt", DESKTOP).await;
    page.click(option("Allow")).await;
    machine.gains("far.txt").await;
    page.click(css(".totals")).await;
    page.shows("far.txt").await;
    page.click(button("Terminal")).await;
    page.find(css(".terminal").with_text("Done")).await;
    assert!(
        home.cli(&["log", "--verify"])
            .await
            .contains("1 signed and verified")
    );

    page.set_screen(PHONE).await;
    page.reload().await;
    page.fill(field("Message"), "run: touch later.txt").await;
    page.click(button("Send")).await;
    page.find(option("Allow")).await;
    machine.kill_server();
    page.find(css(OVERLAY).with_text("Out of reach")).await;
    page.lacks(option("Allow")).await;
    page.record("machines-away", PHONE).await;
    machine.serve(&[]).await;
    page.click(option("Allow")).await;
    machine.gains("later.txt").await;
}
