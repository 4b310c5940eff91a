//! A request as a prompt, and an answer as a hook's reply.

use std::path::Path;

use anyhow::Result;
use beckon_web::ws_types::{Answer, Effect, FolderAccess, PromptContent, PromptOption};
use serde_json::{Value, json};

use super::{
    hook::event::{Form, Rule, Suggestion},
    requests::{Request, Subject},
    screen::Dialog,
    tools::{Call, Question, Tool, resolve},
};
use crate::support::{edit_diff, form, prompts, write_diff};

/// A mode that a plan can be approved into.
pub struct NextMode {
    /// The option's value.
    pub id: &'static str,
    label: &'static str,
    /// What hooks call it.
    hook_name: &'static str,
    /// What the dialog's choice says.
    pub words: &'static str,
}

/// The first is always there.
pub const AFTER_PLAN: [NextMode; 3] = [
    NextMode {
        id: "manual",
        label: "Approve, and ask before edits",
        hook_name: "default",
        words: "manually approve",
    },
    NextMode {
        id: "acceptEdits",
        label: "Approve, and accept edits",
        hook_name: "acceptEdits",
        words: "accept edits",
    },
    NextMode {
        id: "auto",
        label: "Approve, and use auto mode",
        hook_name: "auto",
        words: AUTO_MODE_WORDS,
    },
];

/// A plan says "use auto mode", and a command "switch to auto mode".
const AUTO_MODE_WORDS: &str = "auto mode";

const NO_REASON: &str = "The user denied this request.";

/// Whether a dialog offers to switch to auto mode, which not every account has.
pub fn offers_auto_mode(dialog: &Dialog) -> bool {
    dialog.choice(|it| it.contains(AUTO_MODE_WORDS)).is_some()
}

/// The prompt for a request. `dialog` is its own, if that is on the screen, and `root` is the session's folder.
/// `has_auto_mode` says that the last command's dialog offered it.
pub fn content(
    request: &Request,
    dialog: Option<&Dialog>,
    root: &Path,
    has_auto_mode: bool,
) -> PromptContent {
    let call = match &request.subject {
        Subject::Form(form) => return form_prompt(form),
        Subject::Call(call) => call,
    };
    let offers =
        |words: &str| dialog.is_some_and(|it| it.choice(|it| it.contains(words)).is_some());
    match &call.tool {
        Tool::AskUserQuestion { questions } => return question_prompt(questions),
        Tool::ExitPlanMode { plan } => {
            // A hook can set any mode that the account has. Only the dialog tells whether it has auto mode.
            let by_hook = |mode: &NextMode| request.hook.is_some() && mode.id != "auto";
            return plan_prompt(plan, |mode| by_hook(mode) || offers(mode.words));
        }
        _ => {}
    }
    let (grant, offers_accept_edits) = match &request.hook {
        Some(hook) => {
            let mut modes = hook.suggestions.iter().filter_map(|it| it.mode.as_deref());
            let grant = grant(call, &hook.suggestions).map(|it| describe_grant(&it));
            (grant, modes.any(|mode| mode == "acceptEdits"))
        }
        None => (dialog.and_then(Dialog::grant), offers("accept edits")),
    };
    let mut content = permission(call, &request.asker.cwd, root, grant);
    if request.asker.agent.is_some() {
        let asker = match request.hook.as_ref().and_then(|it| it.agent_type.as_ref()) {
            Some(kind) => format!("Asked by the {kind} sub-agent."),
            None => "Asked by a sub-agent.".into(),
        };
        content.description = format!("{asker} {}", content.description).trim().into();
    }
    if offers_accept_edits && content.diff.is_some() {
        let option = PromptOption::new("acceptEdits", "Allow, and accept edits", Effect::Mode);
        let detail = "Changes the mode: file edits no longer ask";
        content.options.push(option.with_detail(detail));
    }
    if dialog.map_or(has_auto_mode && request.is_command(), offers_auto_mode) {
        let option = PromptOption::new("auto", "Allow, and use auto mode", Effect::Mode);
        let detail = "Changes the mode: Claude Code then decides on such requests by itself";
        content.options.push(option.with_detail(detail));
    }
    content
}

/// The prompt for a call whose decision covers that call alone.
pub fn one_off(call: &Call, root: &Path) -> PromptContent {
    match &call.tool {
        Tool::AskUserQuestion { questions } => question_prompt(questions),
        Tool::ExitPlanMode { plan } => plan_prompt(plan, |_| false),
        _ => permission(call, root, root, None),
    }
}

fn form_prompt(asked: &Form) -> PromptContent {
    let message = match &asked.url {
        Some(url) => format!("{}\n{url}", asked.message),
        None => asked.message.clone(),
    };
    form::prompt(&asked.mcp_server_name, &message, &asked.requested_schema)
}

fn question_prompt(questions: &[Question]) -> PromptContent {
    let all = questions.iter().enumerate().map(|(index, asked)| {
        let options = asked.options.iter();
        let options = options.map(|it| (it.label.as_str(), it.description.as_str()));
        let mut question = prompts::question(&index.to_string(), &asked.question, options);
        question.multi_select = asked.multi_select;
        question
    });
    prompts::questions(all.collect())
}

fn plan_prompt(plan: &str, is_offered: impl Fn(&NextMode) -> bool) -> PromptContent {
    let [manual, others @ ..] = &AFTER_PLAN;
    let mut options = vec![PromptOption::new(manual.id, manual.label, Effect::Allow)];
    for mode in others.iter().filter(|mode| is_offered(mode)) {
        options.push(PromptOption::new(mode.id, mode.label, Effect::Mode));
    }
    prompts::plan(plan.into(), options)
}

fn permission(call: &Call, cwd: &Path, root: &Path, grant: Option<String>) -> PromptContent {
    let outside = call.path().filter(|it| !resolve(cwd, it).starts_with(root));
    let title = match call.tool {
        Tool::Shell { .. } => "Run a command",
        Tool::Edit { .. } | Tool::NotebookEdit { .. } => "Edit a file",
        Tool::Write { .. } => "Write a file",
        Tool::Read { .. } | Tool::Search { .. } if outside.is_some() => "Read outside the folder",
        Tool::Read { .. } => "Read a file",
        Tool::WebFetch { .. } => "Fetch a web page",
        Tool::Mcp { .. } => "Use an MCP tool",
        _ => "Use a tool",
    };
    let description = match &call.tool {
        Tool::Shell { description, .. } => description.as_deref(),
        Tool::WebFetch { url } => Some(url.as_str()),
        _ => call.path(),
    };
    PromptContent {
        description: description.unwrap_or_default().into(),
        action: Some(call.action(cwd, root)),
        diff: diff(&call.tool, cwd),
        folder: outside.map(|path| FolderAccess {
            requested: path.into(),
            root: root.display().to_string(),
        }),
        ..prompts::permission(title, &call.name, call.input.clone(), grant)
    }
}

fn diff(tool: &Tool, cwd: &Path) -> Option<String> {
    match tool {
        Tool::Write { file_path, content } => Some(write_diff(&cwd.join(file_path), content)),
        Tool::Edit {
            file_path,
            old_string,
            new_string,
            replace_all,
        } => {
            let file = cwd.join(file_path);
            Some(edit_diff(&file, old_string, new_string, *replace_all))
        }
        _ => None,
    }
}

/// The narrowest lasting grant: Claude Code's own rule, or else one for exactly this file or command.
pub fn grant(call: &Call, suggestions: &[Suggestion]) -> Option<Suggestion> {
    let allows =
        |it: &&Suggestion| it.kind == "addRules" && it.behavior.as_deref() == Some("allow");
    if let Some(suggested) = suggestions.iter().find(allows) {
        return Some(suggested.clone());
    }
    let (tool_name, pattern) = match &call.tool {
        Tool::Shell { command, .. } => (call.name.as_str(), command.clone()),
        Tool::Edit { file_path, .. } | Tool::Write { file_path, .. } => {
            ("Edit", format!("/{file_path}"))
        }
        _ => return None,
    };
    if pattern.contains(|c| "*?[]()\\;&|<>$`\n".contains(c)) {
        return None;
    }
    Some(Suggestion {
        kind: "addRules".into(),
        rules: vec![Rule {
            tool_name: tool_name.into(),
            rule_content: Some(pattern),
        }],
        behavior: Some("allow".into()),
        destination: Some("session".into()),
        ..Suggestion::default()
    })
}

/// A grant in words: `Bash(git *) in this project`.
pub fn describe_grant(grant: &Suggestion) -> String {
    let describe = |rule: &Rule| match rule.rule_content.as_deref() {
        Some(path) if path.starts_with("//") => format!("{}({})", rule.tool_name, &path[1..]),
        Some(pattern) => format!("{}({pattern})", rule.tool_name),
        None => rule.tool_name.clone(),
    };
    let rules: Vec<_> = grant.rules.iter().map(describe).collect();
    let lasting = match grant.destination.as_deref() {
        Some("session") => "for this session",
        Some("userSettings") => "in every project",
        _ => "in this project",
    };
    format!("{} {lasting}", rules.join(", "))
}

/// The lasting grant that a request's hook can make.
pub fn hook_grant(request: &Request) -> Option<Suggestion> {
    let Subject::Call(call) = &request.subject else {
        return None;
    };
    grant(call, &request.hook.as_ref()?.suggestions)
}

/// What Always Allow was said to grant, in the prompt that the user saw.
pub fn promised_grant(content: &PromptContent) -> Option<&str> {
    content.option_with(Effect::AllowAlways)?.detail.as_deref()
}

/// What a request's hook prints to give this answer.
pub fn reply(request: &Request, content: &PromptContent, answer: &Answer) -> Result<Value> {
    let output = match &request.subject {
        Subject::Form(asked) => {
            let result = form::result(&asked.requested_schema, answer)?;
            with_field(&result, "hookEventName", "Elicitation".into())
        }
        Subject::Call(call) => {
            let decision = decision(call, hook_grant(request), content, answer);
            json!({"hookEventName": "PermissionRequest", "decision": decision})
        }
    };
    Ok(json!({"hookSpecificOutput": output}))
}

/// An answer as both a hook and a permission-prompt tool give it.
pub fn decision(
    call: &Call,
    grant: Option<Suggestion>,
    content: &PromptContent,
    answer: &Answer,
) -> Value {
    let effect = content.effect_of(answer);
    if let Tool::AskUserQuestion { questions } = &call.tool
        && effect != Some(Effect::Deny)
    {
        let given = questions.iter().zip(prompts::answers(content, answer));
        let answers = given.map(|(asked, it)| (&asked.question, prompts::words(&it).join(", ")));
        let input = with_field(&call.input, "answers", answers.collect());
        return json!({"behavior": "allow", "updatedInput": input});
    }
    match (effect, next_mode(answer)) {
        // A plan is approved only by a reply that repeats its input.
        (Some(_), Some(mode)) => {
            let change =
                json!({"type": "setMode", "mode": mode.hook_name, "destination": "session"});
            json!({"behavior": "allow", "updatedInput": call.input, "updatedPermissions": [change]})
        }
        (Some(Effect::Allow), _) => json!({"behavior": "allow"}),
        (Some(Effect::AllowAlways), _) => {
            json!({"behavior": "allow", "updatedPermissions": Vec::from_iter(grant)})
        }
        _ => {
            let message = answer.text_value.as_deref().unwrap_or(NO_REASON);
            json!({"behavior": "deny", "message": message})
        }
    }
}

/// The mode that an answer switches to.
pub fn next_mode(answer: &Answer) -> Option<&'static NextMode> {
    let chosen = answer.selected_option.as_deref()?;
    AFTER_PLAN.iter().find(|mode| mode.id == chosen)
}

fn with_field(object: &Value, name: &str, value: Value) -> Value {
    let mut fields = object.as_object().cloned().unwrap_or_default();
    fields.insert(name.into(), value);
    fields.into()
}
