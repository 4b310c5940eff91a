//! Named places at which a test can have a debug build die, as `kill -9` would.

/// Does nothing unless this is a debug build and `BECKON_CRASH_AT` is `name`.
pub fn point(name: &str) {
    if cfg!(debug_assertions) && std::env::var("BECKON_CRASH_AT").is_ok_and(|at| at == name) {
        let _ =
            rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    }
}
