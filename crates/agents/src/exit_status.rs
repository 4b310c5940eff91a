//! How a process ended, and ending in the same way.

use std::os::unix::process::ExitStatusExt;

use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGTERM};

/// What a shell learns of a command that has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExitStatus {
    Code(i32),
    Signal(i32),
}

impl ExitStatus {
    /// Ends this process with the same status.
    pub fn exit(self) -> ! {
        match self {
            Self::Code(code) => std::process::exit(code),
            Self::Signal(signal) => {
                // Raising any other could dump Beckon's core. A shell's `$?` is the same either way.
                if [SIGHUP, SIGINT, SIGKILL, SIGTERM].contains(&signal) {
                    let _ = signal_hook::low_level::emulate_default_handler(signal);
                }
                std::process::exit(128 + signal)
            }
        }
    }

    /// Reads tmux's `pane_dead_status` and `pane_dead_signal`. The signal is a name on the BSDs and macOS.
    pub(crate) fn of_pane(code: &str, signal: &str) -> Option<Self> {
        if let Ok(code) = code.parse() {
            return Some(Self::Code(code));
        }
        let name = format!("SIG{}", signal.to_uppercase());
        let is_named = |number: &i32| signal_hook::low_level::signal_name(*number) == Some(&name);
        let number = signal.parse().ok().or_else(|| (1..32).find(is_named));
        number.map(Self::Signal)
    }
}

impl From<std::process::ExitStatus> for ExitStatus {
    fn from(status: std::process::ExitStatus) -> Self {
        match status.signal() {
            Some(signal) => Self::Signal(signal),
            None => Self::Code(status.code().unwrap_or(1)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ExitStatus::{self, Code, Signal};

    #[test]
    fn a_dead_pane_has_a_code_a_signal_or_neither_yet() {
        assert_eq!(ExitStatus::of_pane("0", ""), Some(Code(0)));
        assert_eq!(ExitStatus::of_pane("", "9"), Some(Signal(9)));
        assert_eq!(ExitStatus::of_pane("", "term"), Some(Signal(15)));
        assert_eq!(ExitStatus::of_pane("", ""), None);
    }
}
