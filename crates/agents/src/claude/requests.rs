//! The requests that Claude Code waits on, and the evidence of how each ended. There is no I/O here.
//!
//! A request is raised by its hook. Where no hook runs, it is raised when a dialog fits a call that the transcript has
//! without a result. Either way its key is the call's id, which is also what the transcript's evidence goes by.

use std::{
    collections::{HashMap, VecDeque},
    path::{Path, PathBuf},
    time::Duration,
};

use beckon_web::ws_types::Outcome;
use tokio::time::Instant;

use super::{
    hook::event::{Form, Suggestion},
    matching::{self, Folders},
    screen::{Dialog, Kind},
    tools::{Call, Tool},
};
use crate::{RequestKey, support::screen::contains};

/// How long a hook may take to connect, after it is logged or after a restart.
pub const HOOK_DELAY: Duration = Duration::from_millis(1500);
/// How long the transcript gets to say how a request ended, once its dialog has gone.
pub const EVIDENCE_DELAY: Duration = Duration::from_millis(600);

/// Calls that never get a result are forgotten beyond this many.
const MAX_REMEMBERED: usize = 256;

/// Who asks, and from where.
#[derive(Clone, Debug)]
pub struct Asker {
    /// The sub-agent, unless it is the main agent.
    pub agent: Option<String>,
    pub cwd: PathBuf,
}

/// A call that has no result yet.
#[derive(Clone, Debug)]
pub struct PendingCall {
    pub key: RequestKey,
    pub call: Call,
    pub asker: Asker,
}

/// What a request is for.
#[derive(Clone, Debug)]
pub enum Subject {
    Call(Call),
    Form(Form),
}

/// The hook that told of a request.
#[derive(Clone, Debug, Default)]
pub struct Hook {
    pub id: String,
    pub suggestions: Vec<Suggestion>,
    pub agent_type: Option<String>,
}

/// One thing that the agent waits on.
#[derive(Clone, Debug)]
pub struct Request {
    pub key: RequestKey,
    pub subject: Subject,
    pub asker: Asker,
    pub hook: Option<Hook>,
    pub raised: Instant,
    pub reported: bool,
    /// Since when its dialog has been on the screen, if it is now.
    pub shown_since: Option<Instant>,
    pub was_shown: bool,
    /// Since when nothing has suggested that the agent still waits.
    pub missing_since: Option<Instant>,
}

/// An answer that Beckon has written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sent {
    pub route: AnswerRoute,
    pub outcome: Outcome,
}

/// How an answer goes to the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnswerRoute {
    Hook,
    Keys,
}

/// Whose a dialog is.
#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    Nobody,
    Only(RequestKey),
    Several(Vec<RequestKey>),
}

/// One session's requests and calls.
pub struct Requests {
    home: PathBuf,
    /// From PreToolUse, newest first. A request's hook takes its id from one of these.
    announced: VecDeque<PendingCall>,
    /// From the transcripts, oldest first.
    recorded: VecDeque<PendingCall>,
    /// Oldest first.
    pub open: Vec<Request>,
    /// Closed requests whose result may yet say more, newest first.
    closed: VecDeque<RequestKey>,
    /// Beckon's answers to open and closed requests. An open request that has one is in doubt.
    pub sent: HashMap<RequestKey, Sent>,
}

impl Requests {
    /// `home` is the user's folder, which dialogs call `~`.
    pub fn new(home: PathBuf) -> Self {
        Self {
            home,
            announced: VecDeque::new(),
            recorded: VecDeque::new(),
            open: Vec::new(),
            closed: VecDeque::new(),
            sent: HashMap::new(),
        }
    }

    /// Whether nothing is asked, and no call is under way that could ask.
    pub fn is_quiet(&self) -> bool {
        self.open.is_empty() && self.announced.is_empty() && self.recorded.is_empty()
    }

    /// The calls that have passed their first hook, and so could open a dialog at any moment.
    pub fn announced(&self) -> impl Iterator<Item = &PendingCall> {
        self.announced.iter()
    }

    /// A hook says that a call is about to run or ask.
    pub fn announce(&mut self, call: PendingCall) {
        self.announced.truncate(MAX_REMEMBERED);
        self.announced.push_front(call);
    }

    /// A transcript has a new call.
    pub fn record(&mut self, call: PendingCall) {
        if self.recorded.len() > MAX_REMEMBERED {
            self.recorded.pop_front();
        }
        self.recorded.push_back(call);
    }

    /// A call has begun to run or has ended, so it will not ask.
    pub fn forget_call(&mut self, key: &RequestKey) {
        self.announced.retain(|call| call.key != *key);
        self.recorded.retain(|call| call.key != *key);
    }

    /// No turn is running, so the main agent's calls will not ask. Nor will any, unless sub-agents work on.
    pub fn turn_ended(&mut self, subagents_work_on: bool) {
        let may_ask = |call: &PendingCall| subagents_work_on && call.asker.agent.is_some();
        self.announced.retain(may_ask);
        self.recorded.retain(may_ask);
    }

    /// A hook has asked.
    pub fn raise(&mut self, subject: Subject, asker: Asker, hook: Hook) {
        let call_id = match &subject {
            Subject::Call(call) => self.take_announced(call, &asker),
            Subject::Form(_) => None,
        };
        let key = call_id.unwrap_or_else(|| RequestKey(hook.id.clone()));
        // A slow hook can come after its dialog was matched to the call, and even after the answer.
        if let Some(request) = self.open.iter_mut().find(|it| it.key == key) {
            request.hook = Some(hook);
        } else if !self.closed.contains(&key) {
            let request = Request::new(key, subject, asker, Some(hook));
            self.open.push(request);
        }
    }

    fn take_announced(&mut self, call: &Call, asker: &Asker) -> Option<RequestKey> {
        let same_tool =
            |it: &PendingCall| it.asker.agent == asker.agent && it.call.name == call.name;
        let same_call = |it: &PendingCall| same_tool(it) && it.call.input == call.input;
        let exact = self.announced.iter().position(same_call);
        // Another hook may have changed the input.
        let place = exact.or_else(|| self.announced.iter().position(same_tool))?;
        Some(self.announced.remove(place)?.key)
    }

    /// Raises a request for a recorded call that no hook has told of, if there is such a call.
    pub fn raise_recorded(&mut self, key: &RequestKey) {
        let Some(pending) = self.unasked().find(|it| it.key == *key).cloned() else {
            return;
        };
        let subject = Subject::Call(pending.call);
        let request = Request::new(pending.key, subject, pending.asker, None);
        self.open.push(request);
    }

    fn unasked(&self) -> impl Iterator<Item = &PendingCall> {
        self.recorded.iter().filter(|it| !self.knows(&it.key))
    }

    /// The recorded call that a dialog is for, if only one can be.
    pub fn call_for(&self, dialog: &Dialog) -> Option<RequestKey> {
        let mut fitting = self.unasked().filter(|it| self.fits_call(dialog, it));
        let first = fitting.next()?;
        let is_next = fitting.all(|other| other.waits_behind(&first.call, &first.asker));
        is_next.then(|| first.key.clone())
    }

    fn fits_call(&self, dialog: &Dialog, pending: &PendingCall) -> bool {
        pending.asker.fits(dialog, &pending.call, &self.home)
    }

    /// The open requests that a dialog could be for. One with no hook also competes with the calls under way.
    pub fn owner_of(&self, dialog: &Dialog) -> Owner {
        let fitting = self.open.iter().filter(|it| it.fits(dialog, &self.home));
        let fitting: Vec<_> = fitting.collect();
        let has_rival = |request: &Request| match &request.subject {
            Subject::Call(call) if request.hook.is_none() => self
                .unasked()
                .any(|it| self.fits_call(dialog, it) && !it.waits_behind(call, &request.asker)),
            _ => false,
        };
        match fitting[..] {
            [] => Owner::Nobody,
            [only] if !has_rival(only) => Owner::Only(only.key.clone()),
            _ => Owner::Several(fitting.iter().map(|it| it.key.clone()).collect()),
        }
    }

    /// Whether a dialog could be this request's.
    pub fn could_be(&self, dialog: &Dialog, request: &Request) -> bool {
        request.fits(dialog, &self.home)
    }

    /// An open request.
    pub fn get(&self, key: &RequestKey) -> Option<&Request> {
        self.open.iter().find(|request| request.key == *key)
    }

    /// Whether a request is open, or was lately.
    pub fn knows(&self, key: &RequestKey) -> bool {
        self.get(key).is_some() || self.closed.contains(key)
    }

    /// The oldest open form of an MCP server's.
    pub fn form_of(&self, server: &str) -> Option<RequestKey> {
        let is_servers = |it: &&Request| matches!(&it.subject, Subject::Form(form) if form.mcp_server_name == server);
        Some(self.open.iter().find(is_servers)?.key.clone())
    }

    /// Closes a request, and gives it if it was open.
    pub fn close(&mut self, key: &RequestKey) -> Option<Request> {
        let place = self.open.iter().position(|request| request.key == *key)?;
        self.closed.push_front(key.clone());
        if self.closed.len() > MAX_REMEMBERED
            && let Some(oldest) = self.closed.pop_back()
        {
            self.sent.remove(&oldest);
        }
        Some(self.open.remove(place))
    }
}

impl Asker {
    fn fits(&self, dialog: &Dialog, call: &Call, home: &Path) -> bool {
        let folders = Folders {
            cwd: &self.cwd,
            home,
        };
        matching::fits(dialog, call, self.agent.is_some(), folders)
    }
}

impl PendingCall {
    /// An agent runs its commands, edits and questions one at a time, in the order in which it wrote them.
    fn waits_behind(&self, earlier: &Call, asker: &Asker) -> bool {
        let runs_alone = earlier.is_edit()
            || matches!(earlier.tool, Tool::Shell { .. })
            || matching::kind_of(earlier) != Kind::Permission;
        self.asker.agent == asker.agent && (runs_alone || self.call == *earlier)
    }
}

impl Request {
    fn new(key: RequestKey, subject: Subject, asker: Asker, hook: Option<Hook>) -> Self {
        Self {
            key,
            subject,
            asker,
            hook,
            raised: Instant::now(),
            reported: false,
            shown_since: None,
            was_shown: false,
            missing_since: None,
        }
    }

    /// The kind of dialog that it gets.
    pub fn kind(&self) -> Kind {
        match &self.subject {
            Subject::Call(call) => matching::kind_of(call),
            Subject::Form(_) => Kind::Form,
        }
    }

    /// Whether it asks to run a command.
    pub fn is_command(&self) -> bool {
        matches!(&self.subject, Subject::Call(call) if matches!(call.tool, Tool::Shell { .. }))
    }

    /// The id of its hook.
    pub fn hook_id(&self) -> Option<&str> {
        Some(&self.hook.as_ref()?.id)
    }

    /// Whether the terminal shows no dialog for as long as its hook waits.
    pub fn hides_dialog(&self) -> bool {
        self.kind() == Kind::Form || self.asker.agent.is_some()
    }

    fn fits(&self, dialog: &Dialog, home: &Path) -> bool {
        match &self.subject {
            Subject::Call(call) => self.asker.fits(dialog, call, home),
            Subject::Form(form) => {
                dialog.kind == Kind::Form && contains(&dialog.text(), &form.mcp_server_name)
            }
        }
    }
}
