//! Tool calls, as the chat file records them.

use std::collections::BTreeMap;

use beckon_web::ws_types::{Outcome, ToolState};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::content::Content;

/// It is recorded before its dialog is drawn, and again when its whole batch has ended.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    #[serde(default)]
    pub args: Value,
    status: Option<Status>,
    display_name: Option<String>,
    result: Option<Content>,
    result_display: Option<ResultDisplay>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Success,
    Error,
    Cancelled,
    /// No status means "waiting for approval".
    #[serde(other)]
    Unfinished,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
enum ResultDisplay {
    Edit {
        #[serde(rename = "fileDiff")]
        diff: String,
    },
    Other(IgnoredAny),
}

/// A call's tool, with the arguments that Beckon has a use for.
#[derive(Debug)]
pub enum Tool {
    Shell(Shell),
    Write(Write),
    Edit(Edit),
    Read(Subject),
    Fetch(Subject),
    Ask(Vec<Question>),
    EnterPlan,
    ExitPlan(String),
    Todos(Vec<Todo>),
    SubAgent,
    Mcp {
        server: String,
        tool: String,
    },
    Other,
    /// A known tool with arguments that it does not take. Gemini CLI refuses it without asking.
    Malformed,
}

/// The arguments of a command.
#[derive(Debug, Deserialize)]
pub struct Shell {
    pub command: String,
    pub dir_path: Option<String>,
}

/// The arguments of writing a whole file.
#[derive(Debug, Deserialize)]
pub struct Write {
    pub file_path: String,
    pub content: String,
}

/// The arguments of replacing text in a file.
#[derive(Debug, Deserialize)]
pub struct Edit {
    pub file_path: String,
    pub old_string: String,
    pub new_string: String,
    #[serde(default)]
    pub allow_multiple: bool,
}

/// One line of the agent's list of tasks.
#[derive(Debug, Deserialize)]
pub struct Todo {
    pub description: String,
    pub status: String,
}

/// One of the questions that a call asks the user.
#[derive(Debug, Deserialize)]
pub struct Question {
    pub question: String,
    #[serde(rename = "type", default)]
    kind: QuestionKind,
    #[serde(default)]
    options: Vec<QuestionOption>,
    #[serde(rename = "multiSelect", default)]
    multi_select: bool,
    pub placeholder: Option<String>,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum QuestionKind {
    #[default]
    Choice,
    Text,
    YesNo,
}

#[derive(Clone, Debug, Deserialize)]
pub struct QuestionOption {
    pub label: String,
    #[serde(default)]
    pub description: String,
}

/// The arguments, of any tool, that say what it works on.
#[derive(Debug, Default, Deserialize)]
pub struct Subject {
    pub command: Option<String>,
    pub file_path: Option<String>,
    pub dir_path: Option<String>,
    pub pattern: Option<String>,
    pub query: Option<String>,
    pub url: Option<String>,
    pub prompt: Option<String>,
    pub description: Option<String>,
    pub reason: Option<String>,
}

#[derive(Deserialize)]
struct Ask {
    questions: Vec<Question>,
}

#[derive(Deserialize)]
struct ExitPlan {
    plan_filename: String,
}

#[derive(Deserialize)]
struct Todos {
    todos: Vec<Todo>,
}

#[derive(Deserialize)]
struct Answers {
    answers: BTreeMap<String, String>,
}

impl Question {
    /// The options as the dialog lists them, above its text field.
    pub fn options(&self) -> Vec<QuestionOption> {
        let bare = |label: &str| QuestionOption {
            label: label.into(),
            description: String::new(),
        };
        match self.kind {
            QuestionKind::Choice => self.options.clone(),
            QuestionKind::Text => Vec::new(),
            QuestionKind::YesNo => vec![bare("Yes"), bare("No")],
        }
    }

    pub fn is_multi_select(&self) -> bool {
        self.multi_select && self.kind == QuestionKind::Choice
    }
}

impl ToolCall {
    pub fn tool(&self) -> Tool {
        let args = &self.args;
        let known = match self.name.as_str() {
            "run_shell_command" => Shell::deserialize(args).map(Tool::Shell),
            "write_file" => Write::deserialize(args).map(Tool::Write),
            "replace" => Edit::deserialize(args).map(Tool::Edit),
            "read_file" | "list_directory" => Subject::deserialize(args).map(Tool::Read),
            "web_fetch" => Subject::deserialize(args).map(Tool::Fetch),
            "ask_user" => Ask::deserialize(args).map(|it| Tool::Ask(it.questions)),
            "exit_plan_mode" => {
                ExitPlan::deserialize(args).map(|it| Tool::ExitPlan(it.plan_filename))
            }
            "write_todos" => Todos::deserialize(args).map(|it| Tool::Todos(it.todos)),
            "enter_plan_mode" => Ok(Tool::EnterPlan),
            "invoke_agent" => Ok(Tool::SubAgent),
            _ => Ok(self.mcp_tool().unwrap_or(Tool::Other)),
        };
        known.unwrap_or(Tool::Malformed)
    }

    /// The tool's name runs the server and the tool together, and its label keeps them apart.
    fn mcp_tool(&self) -> Option<Tool> {
        let label = self.label().strip_suffix(" MCP Server)")?;
        let (tool, server) = label.split_once(" (")?;
        Some(Tool::Mcp {
            server: server.into(),
            tool: tool.into(),
        })
    }

    /// The tool's name in the terminal.
    pub fn label(&self) -> &str {
        self.display_name.as_deref().unwrap_or(&self.name)
    }

    /// Empty for a tool that uses these names for something other than text.
    pub fn subject(&self) -> Subject {
        Subject::deserialize(&self.args).unwrap_or_default()
    }

    pub fn state(&self) -> ToolState {
        match self.status {
            Some(Status::Success) => ToolState::Done,
            Some(Status::Error) => ToolState::Failed,
            Some(Status::Cancelled) => ToolState::Denied,
            Some(Status::Unfinished) | None => ToolState::Running,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.state() != ToolState::Running
    }

    /// What the model was told: the output, or else the error.
    pub fn output(&self) -> String {
        let response = self.result.as_ref().and_then(Content::response);
        match response.and_then(|it| it.output.as_ref().or(it.error.as_ref())) {
            Some(Value::String(text)) => text
                .trim_start_matches("<untrusted_context>\n")
                .trim_end_matches("\n</untrusted_context>")
                .to_owned(),
            Some(other) => other.to_string(),
            None => String::new(),
        }
    }

    /// The change that an edit made.
    pub fn applied_diff(&self) -> Option<&str> {
        match self.result_display.as_ref()? {
            ResultDisplay::Edit { diff } => Some(diff),
            ResultDisplay::Other(_) => None,
        }
    }

    /// The answers that a question got, in no order.
    pub fn answers(&self) -> Option<Vec<String>> {
        let given: Answers = serde_json::from_str(&self.output()).ok()?;
        Some(given.answers.into_values().collect())
    }

    /// What was decided at the dialog of a call that has ended.
    pub fn outcome(&self) -> Outcome {
        let is_cancelled = self.status == Some(Status::Cancelled);
        match self.tool() {
            Tool::Ask(_) if self.answers().is_some() => Outcome::Answered,
            Tool::ExitPlan(_) if self.output().starts_with("Plan approved") => Outcome::Allowed,
            Tool::Ask(_) | Tool::ExitPlan(_) => Outcome::Denied,
            _ if is_cancelled && self.output().contains("User denied") => Outcome::Denied,
            // A call that was allowed and then stopped is also recorded as cancelled.
            _ if is_cancelled => Outcome::Unknown,
            _ => Outcome::Allowed,
        }
    }
}
