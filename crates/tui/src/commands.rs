//! The one table of slash commands. The palette, the help and the handler all read it.

use beckon_web::ws_types::{Capability, ModeKind, Rights, Session};

/// A slash command of the terminal client's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnCommand {
    Help,
    Plan,
    Files,
    Queue,
    Sessions,
    Resume,
    Attach,
    Provider,
    Rollback,
    Changes,
    Now,
    Model,
    Mode,
    Quit,
}

#[derive(Clone, Copy)]
enum Needs {
    Nothing,
    Session,
    PlanMode,
    Resumable,
    Rollback,
    LocalServer,
}

/// A row of the table.
pub struct CommandRow {
    pub command: OwnCommand,
    pub name: &'static str,
    pub about: &'static str,
    needs: Needs,
}

const TABLE: [CommandRow; 14] = [
    CommandRow {
        command: OwnCommand::Help,
        name: "/help",
        about: "Show the keys and commands",
        needs: Needs::Nothing,
    },
    CommandRow {
        command: OwnCommand::Plan,
        name: "/plan",
        about: "Turn Plan mode on or off",
        needs: Needs::PlanMode,
    },
    CommandRow {
        command: OwnCommand::Files,
        name: "/files",
        about: "Pick a file to mention",
        needs: Needs::Session,
    },
    CommandRow {
        command: OwnCommand::Sessions,
        name: "/sessions",
        about: "Pick, resume or start a session",
        needs: Needs::Nothing,
    },
    CommandRow {
        command: OwnCommand::Attach,
        name: "/attach",
        about: "Attach the image at a path, or with none open the agent's terminal",
        needs: Needs::Session,
    },
    CommandRow {
        command: OwnCommand::Provider,
        name: "/provider",
        about: "Pick or edit a launch profile",
        needs: Needs::LocalServer,
    },
    CommandRow {
        command: OwnCommand::Rollback,
        name: "/rollback",
        about: "Return the chat and the files to an earlier message",
        needs: Needs::Rollback,
    },
    CommandRow {
        command: OwnCommand::Resume,
        name: "/resume",
        about: "Go on with this ended session",
        needs: Needs::Resumable,
    },
    CommandRow {
        command: OwnCommand::Quit,
        name: "/quit",
        about: "Leave. The agents keep running",
        needs: Needs::Nothing,
    },
    CommandRow {
        command: OwnCommand::Queue,
        name: "/queue",
        about: "Edit or withdraw a message that the agent has not taken",
        needs: Needs::Session,
    },
    CommandRow {
        command: OwnCommand::Changes,
        name: "/changes",
        about: "Read what the session, a turn or the branch has changed",
        needs: Needs::Session,
    },
    CommandRow {
        command: OwnCommand::Now,
        name: "/now",
        about: "Send the text after it into the running turn",
        needs: Needs::Session,
    },
    CommandRow {
        command: OwnCommand::Model,
        name: "/models",
        about: "Pick the model and the effort, for this session",
        needs: Needs::Session,
    },
    CommandRow {
        command: OwnCommand::Mode,
        name: "/modes",
        about: "Pick any of the agent's modes",
        needs: Needs::Session,
    },
];

/// What decides which commands exist.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub session: Option<&'a Session>,
    pub is_local: bool,
    pub rights: Rights,
}

impl Context<'_> {
    fn has(self, needs: Needs) -> bool {
        match needs {
            Needs::Nothing => true,
            _ if self.rights < Rights::Full => false,
            Needs::Session => self.session.is_some(),
            Needs::PlanMode => self
                .session
                .is_some_and(|it| it.modes.iter().any(|mode| mode.kind == ModeKind::Plan)),
            Needs::Resumable => self.session.is_some_and(Session::can_resume),
            Needs::Rollback => self.session.is_some_and(|it| it.can(Capability::Rollback)),
            Needs::LocalServer => self.is_local,
        }
    }

    pub fn available(self) -> impl Iterator<Item = &'static CommandRow> {
        TABLE.iter().filter(move |entry| self.has(entry.needs))
    }

    /// `None` for a word that is not in the table, which is the agent's to deal with.
    pub fn find(self, word: &str) -> Option<Result<OwnCommand, String>> {
        let entry = TABLE.iter().find(|entry| entry.name == word)?;
        Some(if self.has(entry.needs) {
            Ok(entry.command)
        } else {
            Err(format!("{word} is not available here."))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_handled_exactly_when_it_is_listed() {
        let able = Session {
            capabilities: vec![Capability::Rollback],
            ..Session::default()
        };
        for (session, is_local) in [
            (None, true),
            (Some(&able), false),
            (Some(&Session::default()), true),
        ] {
            let context = Context {
                session,
                is_local,
                rights: Rights::Full,
            };
            let listed: Vec<_> = context.available().map(|entry| entry.name).collect();
            assert!(
                TABLE
                    .iter()
                    .all(|entry| context.find(entry.name).unwrap().is_ok()
                        == listed.contains(&entry.name))
            );
            assert_eq!(
                (listed.contains(&"/provider"), listed.contains(&"/rollback")),
                (is_local, session == Some(&able))
            );
        }
    }
}
