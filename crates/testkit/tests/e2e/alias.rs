//! `alias claude='beckon claude'`: each use is compared with the bare CLI's.

use std::collections::BTreeSet;

use beckon_testkit::{Session, Shell, World, eventually, new_tmux, until};
use beckon_web::ws_types::{Status, calls::ListSessions};
use regex_lite::Regex;

use crate::allow;

const CTRL_Z: &str = "\x1b[122;5u";
const SHIFT_ENTER: &str = "\x1b[13;2u";
/// A shell's `$?` after Ctrl+Z.
pub const STOPPED: i32 = 148;

/// Puts a bash script in Claude Code's place, to see exactly what an agent gets from its terminal.
pub fn stand_in(world: &World, script: &str) {
    world.write("../stand-in", script);
    world.write_script("../bin/claude", r#"exec bash ../stand-in "$@""#);
}

async fn live_session(world: &World) -> Session {
    let live = async || {
        let sessions = world.call(&ListSessions {}).await;
        sessions.into_iter().find(|it| it.status != Status::Ended)
    };
    Session::new(world, eventually("a session runs", live).await)
}

#[tokio::test(flavor = "multi_thread")]
async fn what_opens_no_session_is_the_real_cli() {
    let world = World::prepare().await;
    let shell = Shell::start(&world).await;
    for line in [
        "claude --help",
        "claude mcp get nothing",
        "codex login status",
        "codex exec --no-such-flag",
        "gemini --version",
    ] {
        let printed = || shell.output().split_once(line).unwrap().1.to_owned();
        shell.run(line).await;
        let bare = printed();
        shell.run(&format!("beckon {line}")).await;
        assert_eq!(printed(), bare);
    }
    let piped = "echo 'say: 3' | claude -p >bare; echo 'say: 3' | beckon claude -p >aliased";
    assert_eq!(shell.run(piped).await, 0);
    assert!(!world.read("bare").is_empty());
    assert_eq!(world.read("aliased"), world.read("bare"));

    stand_in(&world, r#"printf '<%q>' "$@"; exit 9"#);
    world.write_script("../plain/claude", r#"exec beckon claude "$@""#);
    world.write_script("../hidden/claude", r#"it=beckon; $it "${0##*/}" "$@""#);
    for (line, arguments) in [
        ("beckon claude -- -h '' -- </dev/null", "<--><-h><''><-->"),
        (r"beckon claude $'\xff'", r"<$'\377'>"),
        ("BECKON_SESSION=1 beckon claude hello", "<hello>"),
        ("PATH=../plain:../hidden:$PATH claude -p a", "<-p><a>"),
    ] {
        assert_eq!(shell.run(line).await, 9, "{line}");
        shell.receives(arguments).await;
    }
    assert!(!world.has("../data"));
}

for_each_agent!(a_session_looks_and_acts_as_the_bare_cli_does);

async fn a_session_looks_and_acts_as_the_bare_cli_does(agent: &str) {
    let mut world = World::prepare().await;
    // Codex would leave its shared daemon running.
    let command = match agent {
        "claude" => "claude --permission-mode manual",
        "codex" => "codex --no-daemon",
        _ => agent,
    };
    world.env.insert("TERM_PROGRAM".into(), "ghostty".into());
    world.serve(&[]).await;
    let shell = Shell::start(&world).await;
    start(&shell, command).await;
    suspend(&shell, agent).await;
    come_back(&shell).await;
    let bare = converse(&world, &shell, "bare").await;
    let bare_end = quit(&shell).await;

    let command = format!("beckon {}", command.trim_end_matches(" --no-daemon"));
    start(&shell, &command).await;
    let session = live_session(&world).await;
    session.idle().await;
    suspend(&shell, agent).await;
    session
        .until("it says why", |it| it.trouble.is_some())
        .await;
    assert!(world.cli(&["sessions"]).await.contains("Run `fg` there"));
    come_back(&shell).await;
    session.until("it is back", |it| it.trouble.is_none()).await;
    assert_eq!(converse(&world, &shell, "aliased").await, bare);
    session.exchange("run: touch a.txt", allow()).await;
    world.gains("a.txt").await;
    session.idle().await;
    assert_eq!(quit(&shell).await, bare_end);
    assert_eq!(bare_end, (0, true));
}

async fn start(shell: &Shell, command: &str) {
    shell.enter(command);
    let composers = ["?forshortcuts", "Typeyourmessage", "❯"];
    until("the composer is drawn", || {
        composers.iter().any(|it| shell.text().contains(it))
    })
    .await;
}

/// Sends the agent two lines. Gives the modes that it has set, and the first light background that it drew.
async fn converse(world: &World, shell: &Shell, word: &str) -> BTreeSet<String> {
    press(shell, &format!("{word}-one")).await;
    shell.shows("-one").await;
    press(shell, SHIFT_ENTER).await;
    shell.send("say: 1");
    press(shell, "\r").await;
    let message = format!("{word}-one\nsay: 1");
    world.model.hears_message(&message).await;
    shell.shows("is done").await;
    let modes = Regex::new(r"\x1b\[(\?(10|2004)\d*h|>\d+u)").unwrap();
    let light = Regex::new(r"48;2;2\d\d;2\d\d;2\d\d").unwrap();
    let output = shell.output();
    let found = modes.find_iter(&output).chain(light.find(&output));
    found.map(|it| it.as_str().to_owned()).collect()
}

/// A CLI takes a key that follows text at once for part of a paste.
async fn press(shell: &Shell, key: &str) {
    tokio::time::sleep(std::time::Duration::from_millis(900)).await;
    shell.send(key);
}

async fn suspend(shell: &Shell, agent: &str) {
    press(shell, CTRL_Z).await;
    if agent == "gemini" {
        shell.shows("again to suspend").await;
        shell.send(CTRL_Z);
    }
    assert_eq!(shell.status().await, STOPPED);
}

async fn come_back(shell: &Shell) {
    shell.enter("fg");
    shell.receives("\x1b[?2004h").await;
}

/// Gives the exit code, and whether the conversation's id was left on the terminal for a resume.
async fn quit(shell: &Shell) -> (i32, bool) {
    press(shell, "/quit").await;
    press(shell, "\r").await;
    let status = shell.status().await;
    let hint = Regex::new(r"resume[0-9a-f]{8}-").unwrap();
    (status, hint.is_match(&shell.text()))
}

/// Notes what it is given, and writes what tmux would lose.
const PROBE: &str = r#"
env | grep -av -e ^BECKON_ -e ^_= | sort >seen; umask >>seen; stty size >>seen
stty raw -echo
printf '\e]11;?\a\e[?u\e[c'; read -rd c replies; echo "$replies" >>seen
printf '\e]9;done\a\e]777;notify;a;b\a\a\e]52;c;aGk=\a\e_Gi=31,a=q;AAAA\e\\ready'
read -rd . keys; echo "$keys" >>seen
stty sane; echo complaint >&2; exit 7"#;

#[tokio::test(flavor = "multi_thread")]
async fn every_byte_and_status_passes_on_both_tmux_versions() {
    for is_new in [false, true] {
        let mut world = World::prepare().await;
        if is_new {
            world.use_tmux(&new_tmux());
        }
        world.serve(&[]).await;
        let shell = Shell::start(&world).await;
        bytes_pass(&world, &shell).await;
        the_lock_holds_and_a_suspended_agent_is_woken(&world, &shell).await;
        statuses_pass(&mut world, &shell).await;
    }
}

async fn bytes_pass(world: &World, shell: &Shell) {
    stand_in(world, PROBE);
    shell.run(r"umask 027; export RAW=$'\xff' TMUX=mine").await;
    let paste = "é paste".repeat(3000);
    let keys = format!("a{SHIFT_ENTER}\x1b[<64;3;3M\x1b[200~{paste}\x1b[201~.");
    let mut runs = Vec::new();
    for command in ["claude 2>errors", "beckon claude 2>errors"] {
        shell.enter(command);
        shell.receives("ready").await;
        shell.send(&keys);
        assert_eq!(shell.status().await, 7);
        let output = shell.output().replace("\x1b[22;0t", "");
        let output = output.replace("\x1b[23;0t", "").replace(command, "");
        let seen = std::fs::read(world.path("seen")).unwrap();
        let seen = seen.escape_ascii().to_string();
        runs.push((output, world.read("errors"), seen));
    }
    assert!(runs[0].2.contains("fdfd/f6f6/e3e3") && runs[0].1 == "complaint\n");
    assert_eq!(runs[1], runs[0]);
    let ended = async || {
        let sessions = world.call(&ListSessions {}).await;
        sessions[0].exit.as_ref()?.code
    };
    assert_eq!(eventually("the exit is recorded", ended).await, 7);
}

async fn the_lock_holds_and_a_suspended_agent_is_woken(world: &World, shell: &Shell) {
    let script = r#"printf '\e[?1000h\e_Ga=q;AAAA\e\\ready'; stty -icanon
        read -rd c; touch fenced; read -r line; echo "got $line at $(stty size)"
        kill -TSTP 0; touch woken; read -r"#;
    stand_in(world, script);
    shell.enter("beckon claude");
    shell.shows("ready").await;
    let session = live_session(world).await;
    session.until("it is slow", |it| it.trouble.is_some()).await;
    let describe = |format| session.tmux("display-message", &["-p", format]);
    assert!(!describe("#{pane_title}").contains("AAAA"));
    session.tmux("select-pane", &["-d"]);
    shell.send("locked out\x1b[?1c");
    world.gains("fenced").await;
    shell.resize(100, 35);
    until("tmux has the size, and so the keys before it", || {
        describe("#{pane_width}").trim() == "100"
    })
    .await;
    session.tmux("select-pane", &["-e"]);
    shell.send("let in\r");
    shell.shows("got let in at 35 100").await;
    assert_eq!(shell.status().await, STOPPED);
    assert!(!world.has("woken"));

    let other = Shell::start(world).await;
    other.enter(&format!("beckon attach {}", session.id));
    world.gains("woken").await;
    shell.enter("fg");
    shell.shows("got let in").await;
    shell.send("\r");
    assert_eq!(shell.status().await, 0);
    assert_eq!(other.status().await, 0);
}

async fn statuses_pass(world: &mut World, shell: &Shell) {
    for (script, status) in [("exit 3", 3), ("kill $$", 143), ("kill -9 $$", 137)] {
        stand_in(world, script);
        assert_eq!(shell.run("beckon claude").await, status, "{script}");
    }
    stand_in(
        world,
        "trap 'touch killed; exit' TERM; kill -TSTP 0; read -r",
    );
    assert_eq!(shell.run("beckon claude").await, STOPPED);
    shell.run("kill %%").await;
    world.gains("killed").await;

    stand_in(world, r"printf '\e[?1049h\e[>1uready'; read -r; exit 5");
    shell.enter("beckon claude");
    shell.shows("ready").await;
    shell.send("\x1b[92;5u");
    assert_eq!(shell.status().await, 0);
    shell.receives("\x1b[<1u\x1b[r\x1b[?1049l").await;
    shell.shows("still running").await;

    shell.enter("beckon claude");
    shell.shows("ready").await;
    world.kill_server();
    shell.send("\r");
    assert_eq!(shell.status().await, 5);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_wakes_an_agent_that_was_suspended_at_its_prompt() {
    let world = World::start().await;
    let shell = Shell::start(&world).await;
    shell.resize(80, 24);
    start(&shell, "beckon claude --permission-mode manual").await;
    let session = live_session(&world).await;
    let prompt = session.ask("run: touch a.txt").await;
    shell.shows("Do you want to proceed?").await;
    suspend(&shell, "claude").await;
    session
        .until("it says why", |it| it.trouble.is_some())
        .await;
    session.answer(&prompt, allow()).await;
    world.gains("a.txt").await;
    shell.enter("fg");
    shell.shows("Done:").await;
    world.cli(&["end", session.id.as_str()]).await;
    assert_ne!(shell.status().await, STOPPED);
}
