//! Opens and closes requests, from the hooks, the transcripts and the screen.

use std::time::Duration;

use beckon_web::ws_types::Outcome;
use tokio::time::Instant;

use super::{ClaudeAdapter, Hooks};
use crate::{
    Decider, Delivery, Event, Reading, RequestKey, Resolution,
    claude::{
        chat::{ChatFiles, Written, record::Block},
        evidence::{self, DecisionSource, Evidence},
        hook::{
            event::{HookEvent, HookKind},
            server::ReplyProgress,
        },
        keys, prompts,
        requests::{
            AnswerRoute, Asker, EVIDENCE_DELAY, HOOK_DELAY, Hook, Owner, PendingCall, Request,
            Subject,
        },
        screen::{Dialog, Kind, ScreenView},
        status::State,
        tools::Call,
    },
};

/// With no hook, a dialog is matched to a call once the transcript has had this long to catch up with the screen.
const TRANSCRIPT_DELAY: Duration = Duration::from_millis(300);

/// What the screen and the status file say of all requests at one moment.
struct Scene<'a> {
    now: Instant,
    dialog: Option<&'a Dialog>,
    owner: Owner,
    /// Nothing suggests that any dialog is open.
    is_clear: bool,
    attached: bool,
}

impl ClaudeAdapter {
    /// Takes in all that the files have gained.
    pub(super) fn catch_up(&mut self) {
        let updates = self.sources.read(&self.report);
        self.report_folder();
        for hook_id in &updates.foreign_hooks {
            self.hook_server.release(hook_id);
        }
        for event in updates.events {
            self.receipts.note_event(&event);
            self.openings.note_event(&event);
            self.on_hook(event);
        }
        for written in updates.records {
            self.receipts.note_record(&written);
            self.on_record(&written);
        }
    }

    /// Stores how far the files have been read.
    pub(super) fn remember(&mut self) {
        let is_idle = self.sources.status.state() == State::Idle;
        let rows_are_quiet = self.sources.chat.as_ref().is_none_or(ChatFiles::is_quiet);
        let is_quiet = self.requests.is_quiet() && (is_idle || rows_are_quiet);
        let requests = &self.requests;
        self.sources
            .memo
            .typed
            .retain(|key| requests.get(key).is_some());
        self.sources.remember(&mut self.report, !is_quiet);
    }

    fn on_hook(&mut self, event: HookEvent) {
        let asker = Asker {
            agent: event.agent_id,
            cwd: event.cwd.unwrap_or_else(|| self.folder.clone()),
        };
        let mut hook = Hook {
            id: event.hook_id,
            suggestions: Vec::new(),
            agent_type: event.agent_type,
        };
        match event.kind {
            HookKind::PreToolUse {
                tool_name,
                tool_input,
                tool_use_id,
            } => self.requests.announce(PendingCall {
                key: RequestKey(tool_use_id),
                call: Call::new(&tool_name, tool_input),
                asker,
            }),
            HookKind::PermissionRequest {
                tool_name,
                tool_input,
                permission_suggestions,
            } => {
                hook.suggestions = permission_suggestions.unwrap_or_default();
                let call = Call::new(&tool_name, tool_input);
                self.requests.raise(Subject::Call(call), asker, hook);
            }
            HookKind::Elicitation(form) => self.requests.raise(Subject::Form(form), asker, hook),
            HookKind::ElicitationResult {
                mcp_server_name,
                action,
            } => self.on_form_result(&mcp_server_name, &action),
            _ => {}
        }
    }

    fn on_form_result(&mut self, server: &str, action: &str) {
        let outcome = match action {
            "accept" => Outcome::Answered,
            _ => Outcome::Denied,
        };
        if let Some(key) = self.requests.form_of(server) {
            let source = DecisionSource::Unsaid;
            self.on_evidence(&key, Evidence { outcome, source });
        }
    }

    fn on_record(&mut self, written: &Written) {
        let record = &written.record;
        for block in record.blocks() {
            if let Block::ToolUse { id, name, input } = block {
                let cwd = record.header.cwd.as_ref().unwrap_or(&self.folder);
                self.requests.record(PendingCall {
                    key: RequestKey(id.clone()),
                    call: Call::new(name, input.clone()),
                    asker: Asker {
                        agent: written.agent.clone(),
                        cwd: cwd.clone(),
                    },
                });
                // With no hook to raise it again, a request from before a restart is known by its call.
                let key = RequestKey(id.clone());
                if self.recovered.contains(&key) {
                    self.requests.raise_recorded(&key);
                }
            }
        }
        for (key, evidence) in evidence::in_record(record) {
            self.requests.forget_call(&key);
            if self.requests.knows(&key) {
                self.on_evidence(&key, evidence);
            }
        }
    }

    fn on_evidence(&mut self, key: &RequestKey, evidence: Evidence) {
        let sent = self.requests.sent.get(key).copied();
        let mut resolution = evidence.resolution(sent);
        let was_open = self.close(key);
        if let Some(answering) = self.answering.as_mut().filter(|it| it.key == *key) {
            answering.evidence = Some(resolution);
            return;
        }
        if was_open && resolution.by == Decider::Unknown {
            let is_as_sent = sent.is_some_and(|sent| sent.outcome == resolution.outcome);
            if is_as_sent && !self.attended {
                resolution.by = Decider::Beckon;
            } else if !is_as_sent && self.attended && self.synced {
                resolution.by = Decider::Terminal;
            }
        }
        self.report.resolve(key, resolution);
    }

    /// Says whether the request was open.
    pub(super) fn close(&mut self, key: &RequestKey) -> bool {
        let request = self.requests.close(key);
        // A hook is not told that the terminal answered, and would wait for a week.
        if let Some(hook_id) = request.as_ref().and_then(Request::hook_id) {
            self.hook_server.release(hook_id);
        }
        request.is_some()
    }

    /// Whether a request's hook is connected, and could take an answer.
    pub(super) fn is_hooked(&self, request: &Request) -> bool {
        request
            .hook_id()
            .is_some_and(|id| self.hook_server.is_waiting(id))
    }

    /// Reports new requests and closes those that have gone. Says whether the screen is a known one.
    pub(super) fn review_requests(&mut self, view: &ScreenView, attached: bool) -> Reading {
        let dialog = match view {
            ScreenView::Dialog(dialog) => Some(dialog),
            _ => None,
        };
        let is_matching = self.match_to_call(dialog);
        let is_clear = match self.sources.status.state() {
            State::Waiting => false,
            State::Unknown => matches!(view, ScreenView::Composer(_)),
            State::Idle | State::Busy => dialog.is_none(),
        };
        let scene = Scene {
            now: Instant::now(),
            dialog,
            owner: dialog.map_or(Owner::Nobody, |it| self.requests.owner_of(it)),
            is_clear,
            attached,
        };
        let keys: Vec<_> = self.requests.open.iter().map(|it| it.key.clone()).collect();
        for key in &keys {
            self.review_doubt(key, &scene);
            self.review_request(key, &scene);
        }
        self.synced |= self.requests.open.iter().all(|request| request.reported);
        let is_handled = match view {
            ScreenView::Dialog(dialog) => is_matching || self.can_answer(dialog, &scene.owner),
            view => *view != ScreenView::Unknown,
        };
        if is_handled {
            Reading::Known
        } else {
            Reading::Unknown
        }
    }

    fn can_answer(&self, dialog: &Dialog, owner: &Owner) -> bool {
        let is_hooked = |key| self.requests.get(key).is_some_and(|it| self.is_hooked(it));
        match owner {
            Owner::Nobody => false,
            Owner::Only(key) => is_hooked(key) || keys::dialog::can_work(dialog),
            Owner::Several(keys) => keys.iter().all(is_hooked),
        }
    }

    /// Raises a request for a dialog that no hook has claimed. Says whether it is too early to tell.
    fn match_to_call(&mut self, dialog: Option<&Dialog>) -> bool {
        let agent_waits = matches!(self.sources.status.state(), State::Waiting | State::Unknown);
        let unclaimed = dialog.filter(|it| self.requests.owner_of(it) == Owner::Nobody);
        let Some(dialog) = unclaimed.filter(|it| agent_waits && keys::dialog::can_work(it)) else {
            self.unclaimed_since = None;
            return false;
        };
        let delay = match self.hooks() {
            Hooks::Off(_) => TRANSCRIPT_DELAY,
            Hooks::Expected | Hooks::Running => HOOK_DELAY,
        };
        let due = *self.unclaimed_since.get_or_insert_with(Instant::now) + delay;
        if Instant::now() < due {
            self.look_again_at(due);
            return true;
        }
        if let Some(key) = self.requests.call_for(dialog) {
            self.requests.raise_recorded(&key);
            self.unclaimed_since = None;
        }
        false
    }

    /// Ends the doubt about an answer by hook, where the hook's own fate tells.
    fn review_doubt(&mut self, key: &RequestKey, scene: &Scene) {
        let sent = self.requests.sent.get(key).copied();
        let Some(sent) = sent.filter(|sent| sent.route == AnswerRoute::Hook) else {
            return;
        };
        let Some(request) = self.requests.get(key) else {
            return;
        };
        let progress = request
            .hook_id()
            .and_then(|id| self.hook_server.progress(id));
        let is_shown = scene
            .dialog
            .is_some_and(|it| self.requests.could_be(it, request));
        // A hook that has had a reply exits, so one that connects again never had it.
        if self.is_hooked(request) || (progress == Some(ReplyProgress::Lost) && is_shown) {
            self.requests.sent.remove(key);
            let delivery = Delivery::Failed("The answer did not reach Claude Code.".into());
            let key = key.clone();
            self.report.send(Event::Delivery { key, delivery });
        } else if progress == Some(ReplyProgress::Collected) && !is_shown && !self.attended {
            self.close(key);
            let outcome = sent.outcome;
            let by = Decider::Beckon;
            self.report.resolve(key, Resolution { outcome, by });
        }
    }

    fn review_request(&mut self, key: &RequestKey, scene: &Scene) {
        let Some(place) = self.requests.open.iter().position(|it| it.key == *key) else {
            return;
        };
        let is_hooked = self.is_hooked(&self.requests.open[place]);
        let is_in_doubt = self.requests.sent.contains_key(key);
        let is_idle = self.sources.status.state() == State::Idle;
        let request = &mut self.requests.open[place];
        let own_dialog = scene
            .dialog
            .filter(|_| scene.owner == Owner::Only(key.clone()));
        request.shown_since = own_dialog.map(|_| request.shown_since.unwrap_or(scene.now));
        request.was_shown |= own_dialog.is_some();

        let is_young = scene.now < request.raised + HOOK_DELAY;
        if let Some(dialog) = own_dialog.filter(|_| request.is_command()) {
            self.has_auto_mode = Some(prompts::offers_auto_mode(dialog));
        }
        // Only a dialog shows which modes there are, so a plan's is waited for, and the first command's.
        let needs_dialog = request.kind() == Kind::Plan
            || (request.is_command() && self.has_auto_mode.is_none() && !request.hides_dialog());
        let is_ready = is_hooked && (!needs_dialog || !is_young);
        let is_unexplained = !is_young && !scene.is_clear;
        let must_stay_open = is_in_doubt && self.recovered.contains(key);
        let is_due = is_ready || own_dialog.is_some() || is_unexplained || must_stay_open;
        if is_due && !request.reported {
            request.reported = true;
            let content = prompts::content(
                request,
                own_dialog,
                &self.folder,
                self.has_auto_mode == Some(true),
            );
            self.report.ask(key, content);
        }
        if is_hooked && scene.attached && request.hides_dialog() {
            self.hook_server
                .release(request.hook_id().unwrap_or_default());
            request.raised = scene.now;
        }

        // A stalled agent looks the same as one that has moved on, if it never drew the dialog.
        let may_be_hidden = is_hooked || is_young || (is_in_doubt && !is_idle);
        let is_missing = scene.is_clear && (request.was_shown || !may_be_hidden);
        request.missing_since = is_missing.then(|| request.missing_since.unwrap_or(scene.now));
        let hook_due = request.raised + HOOK_DELAY;
        let evidence_due = request.missing_since.map(|since| since + EVIDENCE_DELAY);
        self.look_again_at(hook_due);
        match evidence_due {
            Some(due) if scene.now < due => self.look_again_at(due),
            Some(_) => {
                self.close(key);
                self.report.resolve(key, Resolution::UNKNOWN);
            }
            None => {}
        }
    }
}
