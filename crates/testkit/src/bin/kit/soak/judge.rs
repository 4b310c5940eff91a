//! Compares what was answered, what Beckon said of it, and what happened.
//!
//! Each command and edit writes a file of its own, so the files say what ran and how often. The model says which
//! option a question got, and the agent's mode whether a plan was approved.

use std::{collections::BTreeMap, fmt, fs};

use anyhow::Result;
use beckon_testkit::{Session, World, model::Heard};
use beckon_web::{
    state::text::command,
    ws_types::{
        Action, ActorKind, AnswerResult, Decision, InteractivePrompt, Outcome, PromptType,
        RequestId,
    },
};

use super::{answers::Given, stall::processes_of};

/// One prompt, and each answer that it got.
#[derive(Debug)]
pub struct Trial {
    pub request_id: RequestId,
    /// The file that it writes, or else the name of its turn.
    pub subject: String,
    pub kind: PromptType,
    pub answers: Vec<Given>,
    pub has_left_plan_mode: bool,
}

/// The counts of a whole soak.
#[derive(Default)]
pub struct Tally {
    by_kind: BTreeMap<&'static str, usize>,
    by_agent: BTreeMap<String, usize>,
    answers: usize,
    unsure: usize,
    pub unsure_messages: usize,
    stalls: usize,
    pub kills: usize,
    pub cuts: usize,
    /// Each broken promise.
    pub faults: Vec<String>,
}

/// The name of the file that a prompt would write, up to its first dot.
pub fn file_of(prompt: &InteractivePrompt) -> Option<&str> {
    let path = match &prompt.content.action {
        Some(Action::Edit { paths }) => paths.first()?,
        _ => command(&prompt.content)?,
    };
    path.rsplit([' ', '/']).next()?.split('.').next()
}

/// How often each of a session's files was written. They are then removed.
fn take_files(world: &World, session: &Session) -> Result<BTreeMap<String, usize>> {
    let mut runs = BTreeMap::new();
    for file in world.path("").read_dir()? {
        let path = file?.path();
        let name = path.file_prefix().unwrap_or_default().to_string_lossy();
        if name.starts_with(session.id.as_str()) {
            let appended = fs::read_to_string(&path)?.matches("ran\n").count();
            *runs.entry(name.into_owned()).or_default() += appended.max(1);
            fs::remove_file(&path)?;
        }
    }
    Ok(runs)
}

impl Trial {
    /// What each answer with this result said.
    fn said(&self, result: AnswerResult) -> Vec<bool> {
        let given = self.answers.iter().filter(|it| it.result == result);
        given.map(|it| it.is_yes).collect()
    }

    /// What is wrong, if its yes took effect this many times.
    fn fault(&self, effects: usize) -> Option<&'static str> {
        let delivered = self.said(AnswerResult::Delivered);
        let unsure = self.said(AnswerResult::Unsure);
        let may_be_yes = delivered == [true] || (delivered.is_empty() && unsure.contains(&true));
        if effects > 1 || delivered.len() > 1 {
            Some("doubled")
        } else if effects == 1 && !may_be_yes {
            Some("misdirected")
        } else if (delivered == [true] && effects == 0)
            || (delivered.is_empty() && unsure.is_empty())
        {
            Some("lost")
        } else {
            None
        }
    }
}

impl Tally {
    /// How many prompts there have been.
    pub fn prompts(&self) -> usize {
        self.by_kind.values().sum()
    }

    /// Counts a prompt that was shown.
    pub fn count(&mut self, prompt: &InteractivePrompt, is_stalled: bool) {
        let kind = match (prompt.content.prompt_type, &prompt.content.action) {
            (PromptType::Question, _) => "questions",
            (PromptType::Plan, _) => "plans",
            (_, Some(Action::Edit { .. })) => "edits",
            _ => "commands",
        };
        *self.by_kind.entry(kind).or_default() += 1;
        self.stalls += usize::from(is_stalled);
    }

    /// One line, for while it runs.
    pub fn progress(&self) -> String {
        format!("{} prompts, {} faults", self.prompts(), self.faults.len())
    }

    fn note(&mut self, session: &Session, fault: String) {
        println!("{}: {fault}", session.agent);
        self.faults.push(fault);
    }

    /// Judges a session that has ended.
    pub fn judge(
        &mut self,
        world: &World,
        session: &Session,
        trials: &[Trial],
        ledger: &[Decision],
    ) -> Result<()> {
        let files = take_files(world, session)?;
        let runs_of = |file: &str| files.get(file).copied().unwrap_or(0);
        let heard = world.model.take_heard(|it| {
            it.messages
                .iter()
                .any(|text| text.contains(session.id.as_str()))
        });
        for trial in trials {
            let has_first_option = |it: &Heard| {
                it.message().lines().any(|line| line == trial.subject)
                    && it.results.concat().contains("Postgres")
            };
            let effects = match trial.kind {
                PromptType::Question => heard.iter().any(has_first_option).into(),
                PromptType::Plan => trial.has_left_plan_mode.into(),
                _ => runs_of(&trial.subject),
            };
            self.answers += trial.answers.len();
            self.unsure += trial.said(AnswerResult::Unsure).len();
            if let Some(fault) = trial.fault(effects) {
                self.note(session, format!("{fault}: {effects} effects of {trial:?}"));
            }
            if ledger
                .iter()
                .all(|it| it.prompt.request_id != trial.request_id)
            {
                self.note(session, format!("not in the ledger: {trial:?}"));
            }
        }
        for decision in ledger.iter().filter(|it| it.outcome != Outcome::Unknown) {
            if let Some(file) = file_of(&decision.prompt)
                && runs_of(file) != usize::from(decision.outcome == Outcome::Allowed)
            {
                self.note(
                    session,
                    format!(
                        "misrecorded: {file} ran {} times, and is {:?}",
                        runs_of(file),
                        decision.outcome
                    ),
                );
            }
        }
        for file in files.keys() {
            if ledger.iter().all(|it| file_of(&it.prompt) != Some(file)) {
                self.note(session, format!("{file} was written unasked"));
            }
        }
        for id in processes_of(&session.id) {
            self.note(session, format!("process {id} is left behind"));
        }
        let ruled = ledger
            .iter()
            .filter(|it| it.by.kind == ActorKind::Rule)
            .count();
        *self
            .by_kind
            .entry("commands that a rule allowed")
            .or_default() += ruled;
        *self.by_agent.entry(session.agent.clone()).or_default() += ruled + trials.len();
        Ok(())
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} prompts: {:?}, {:?}",
            self.prompts(),
            self.by_kind,
            self.by_agent
        )?;
        writeln!(
            f,
            "{} answers, of which {} were reported as unsure",
            self.answers, self.unsure
        )?;
        writeln!(
            f,
            "{} messages were reported as unsure",
            self.unsure_messages
        )?;
        writeln!(
            f,
            "{} kills, {} cuts, {} stalls",
            self.kills, self.cuts, self.stalls
        )?;
        write!(f, "{} faults", self.faults.len())
    }
}
