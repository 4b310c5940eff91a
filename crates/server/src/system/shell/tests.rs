use tempfile::TempDir;

use super::*;

/// Long enough for a busy machine.
const AMPLE: Duration = Duration::from_secs(60);

/// A login shell whose home folder holds one start-up file.
fn shell_with(shell: &str, file: &str, text: &str, limit: Duration) -> (LoginShell, TempDir) {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join(file);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
    let program = which::which(shell).unwrap_or_else(|_| panic!("{shell} is missing"));
    let base = [
        ("SHELL", program.to_str().unwrap()),
        ("HOME", home.path().to_str().unwrap()),
        ("PATH", "/opt/mine:/usr/bin:/bin"),
        ("FROM_SERVER", "yes"),
        ("CLAUDE_CODE_CHILD_SESSION", "1"),
    ];
    let base = base.map(|(name, value)| (name.to_owned(), value.to_owned()));
    (LoginShell::new(base.into(), limit), home)
}

#[tokio::test]
async fn each_shell_gives_its_exports_whatever_it_prints() {
    let posix = "echo A=1; echo oops >&2; no-such-command; read -r reply\nset -o noclobber\n\
                 [[ $- == *i* ]] && export KEY='two\nlines=x' PATH=/opt/new:$PATH\nfalse\n";
    let fish = "echo A=1; echo oops >&2\n\
                status is-interactive; and set -gx KEY 'two\nlines=x'\nset -gx PATH /opt/new $PATH\n";
    for (name, file, text) in [
        ("bash", ".bash_profile", posix),
        ("zsh", ".zshrc", posix),
        ("fish", ".config/fish/config.fish", fish),
    ] {
        let (shell, _home) = shell_with(name, file, text, AMPLE);
        let LoginEnv { env, problem } = shell.current().await;
        assert_eq!(problem, None, "{name}");
        assert_eq!(env["KEY"], "two\nlines=x", "{name}");
        assert_eq!(env["FROM_SERVER"], "yes", "{name}");
        assert!(env["PATH"].starts_with("/opt/new:"), "{name}");
        assert!(env["PATH"].contains("/opt/mine:"), "{name}");
        for absent in ["A", "CLAUDE_CODE_CHILD_SESSION", MARK, FILE_VARIABLE] {
            assert!(!env.contains_key(absent), "{name} gave {absent}");
        }
    }
}

#[tokio::test]
async fn an_edit_reaches_the_next_session() {
    let (shell, home) = shell_with("bash", ".bash_profile", "export KEY=old", AMPLE);
    assert_eq!(shell.recent().await["KEY"], "old");
    fs::write(home.path().join(".bash_profile"), "export KEY=new").unwrap();
    assert_eq!(shell.current().await.env["KEY"], "new");
}

#[tokio::test]
async fn a_file_that_leaves_the_shell_still_gives_its_plain_part() {
    let text = "export KEY=plain\n[[ $- == *i* ]] && exec false\n";
    let (shell, _home) = shell_with("bash", ".bash_profile", text, AMPLE);
    let LoginEnv { env, problem } = shell.current().await;
    assert_eq!(env["KEY"], "plain");
    assert!(problem.unwrap().contains("ended before it ran a command"));
}

#[tokio::test]
async fn a_shell_that_hangs_is_given_up_on() {
    let limit = Duration::from_millis(500);
    let (shell, _home) = shell_with("bash", ".bash_profile", "sleep 600", limit);
    let LoginEnv { env, problem } = shell.current().await;
    assert_eq!(env["FROM_SERVER"], "yes");
    let problem = problem.unwrap();
    assert!(problem.contains("did not finish within 0.5 s"), "{problem}");
    assert!(
        problem.contains("the server's own environment"),
        "{problem}"
    );
}

#[tokio::test]
async fn a_limit_of_zero_runs_no_shell() {
    let (shell, _home) = shell_with("bash", ".bash_profile", "export KEY=1", Duration::ZERO);
    let LoginEnv { env, problem } = shell.current().await;
    assert!(problem.is_none() && !env.contains_key("KEY"));
}

#[test]
fn folders_that_the_shell_dropped_keep_their_side_of_the_systems() {
    assert_eq!(
        merge_paths(
            "/old/node:/usr/bin:/snap/bin",
            "/new/node:/usr/local/bin:/usr/bin"
        ),
        "/new/node:/old/node:/usr/local/bin:/usr/bin:/snap/bin"
    );
}
