//! `beckon attach` on a session that was started with no terminal.

use beckon_testkit::{Shell, World, new_tmux, until};
use beckon_web::ws_types::Status;

use crate::alias::{STOPPED, stand_in};

/// Asks for the background before and after a terminal joins, and then notes its keys.
const PROBE: &str = r#"
stty raw -echo; seq -f $'line %g\r' 100
background() { printf '\e]11;?\a\e[c'; read -rd c reply; echo "$reply" >"$1"; }
read -rd .; background unattended
read -rd .; background attended
printf '\e]9;done\a\e]777;notify;a;b\a\e]52;c;aGk=\a\e]0;Mine\a\e[38;2;1;2;3mready\e[m'
read -rd . keys; printf '\e_Ga=q;AAAA\e\\\aasked'; echo "$keys" >keys
read -rd .; printf '\r\nResume with 42\r\n'; exit 6"#;

/// Exits a moment after it has closed its terminal, which is when tmux 3.3 does not listen.
const EXITS_UNHEARD: &str = "stty raw -echo; echo waiting; read -rd .
exec <&- >&- 2>&-; for _ in {1..150}; do :; done; exit 6";

/// The settings of the first release that have changed since.
const RELEASED_SETTINGS: &str = "set -s extended-keys on\nset -as terminal-features ',*:RGB'\n\
    set -g set-titles-string '#{pane_title}'\nunbind -n C-z\nunbind -T copy-mode Any\n";

#[tokio::test(flavor = "multi_thread")]
async fn a_later_terminal_on_the_systems_tmux() {
    a_later_terminal(World::start().await, false).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_later_terminal_on_a_new_tmux_with_the_server_down() {
    let mut world = World::prepare().await;
    world.use_tmux(&new_tmux());
    world.serve(&[]).await;
    a_later_terminal(world, true).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_exit_that_tmux_misses_is_noticed_by_the_server_and_by_a_terminal() {
    let mut world = World::start().await;
    stand_in(&world, EXITS_UNHEARD);
    let unattended = world.launch(&world.request("claude")).await;
    unattended.shows("waiting").await;
    unattended.tmux("send-keys", &["."]);
    let ended = unattended.until("it has ended", |it| it.status == Status::Ended);
    assert_eq!(ended.await.exit.unwrap().code, Some(6));

    let attended = world.launch(&world.request("claude")).await;
    let shell = Shell::start(&world).await;
    shell.enter(&format!("beckon attach {}", attended.id));
    shell.shows("waiting").await;
    world.kill_server();
    shell.send(".");
    assert_eq!(shell.status().await, 6);
}

async fn a_later_terminal(mut world: World, kills_server: bool) {
    stand_in(&world, PROBE);
    let session = world.launch(&world.request("claude")).await;
    session.until("it is slow", |it| it.trouble.is_some()).await;
    world.write("../old.conf", RELEASED_SETTINGS);
    let load = format!("source-file {}", world.path("../old.conf").display());
    session.tmux("if-shell", &["-F", "1", &load]);
    session.tmux("send-keys", &["."]);
    until("it has asked", || !world.read("unattended").is_empty()).await;
    assert!(!world.read("unattended").contains("0000/0000/0000"));

    let shell = Shell::start(&world).await;
    shell.enter(&format!("beckon attach {}", session.id));
    shell.shows("line 100").await;
    shell.send(".");
    shell.shows("ready").await;
    assert!(world.read("attended").contains("fdfd/f6f6/e3e3"));
    for bytes in [
        "]9;done\x07",
        "]777;notify;a;b\x07",
        ";aGk=",
        "]0;Mine",
        "38;2;1;2;3",
    ] {
        shell.receives(bytes).await;
    }

    shell.send(&"\x1b[<64;3;3M".repeat(3));
    until("the wheel has scrolled", || {
        let position = session.tmux("display-message", &["-p", "#{scroll_position}"]);
        position.trim().parse().is_ok_and(|lines: u32| lines > 0)
    })
    .await;
    shell.send("one\x1b[13;2utwo.");
    until("it has the keys", || !world.read("keys").is_empty()).await;
    assert_eq!(world.read("keys"), "one\x1b[13;2utwo\n");
    shell.shows("asked").await;

    shell.send("\x1a");
    assert_eq!(shell.status().await, STOPPED);
    assert!(!shell.output().contains("AAAA") && shell.output().contains("\x1b[23;0t"));
    shell.enter("fg");
    shell.shows("asked").await;
    if kills_server {
        world.kill_server();
    }
    shell.send(".");
    assert_eq!(shell.status().await, 6);
    let output = shell.output();
    let (_, left_on_screen) = output.rsplit_once("\x1b[?1049l").unwrap();
    assert!(left_on_screen.contains("Resume with 42"));
}
