//! A call of one of Claude Code's tools, with its input read according to the tool.

use std::path::{Component, Path, PathBuf};

use beckon_web::ws_types::Action;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A tool's name and input, as hooks, transcripts and the broker all give them.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: String,
    /// The whole input, for showing and for sending back.
    pub input: Value,
    pub tool: Tool,
}

/// The tools that Beckon knows more about than their names.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(tag = "name", content = "input")]
pub enum Tool {
    #[serde(rename = "Bash", alias = "PowerShell")]
    Shell {
        command: String,
        description: Option<String>,
        #[serde(default, rename = "dangerouslyDisableSandbox")]
        unsandboxed: bool,
    },
    Edit {
        file_path: String,
        old_string: String,
        new_string: String,
        #[serde(default)]
        replace_all: bool,
    },
    Write {
        file_path: String,
        content: String,
    },
    NotebookEdit {
        notebook_path: String,
    },
    Read {
        file_path: String,
    },
    #[serde(rename = "Grep", alias = "Glob")]
    Search {
        pattern: String,
        path: Option<String>,
    },
    WebFetch {
        url: String,
    },
    AskUserQuestion {
        questions: Vec<Question>,
    },
    ExitPlanMode {
        #[serde(default)]
        plan: String,
    },
    #[serde(alias = "Task")]
    Agent {},
    TodoWrite {
        todos: Vec<Todo>,
    },
    TaskCreate {
        subject: String,
    },
    TaskUpdate {
        #[serde(rename = "taskId")]
        task_id: String,
        status: Option<String>,
    },
    #[serde(skip)]
    Mcp {
        server: String,
        tool: String,
    },
    /// Another tool, or a known one whose input the model got wrong.
    #[serde(skip)]
    Other,
}

/// One question of an `AskUserQuestion` call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub question: String,
    #[serde(default)]
    pub options: Vec<QuestionOption>,
    #[serde(default)]
    pub multi_select: bool,
}

/// One of a question's ready answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuestionOption {
    pub label: String,
    #[serde(default)]
    pub description: String,
}

/// One line of a `TodoWrite` list.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Todo {
    pub content: String,
    pub status: String,
}

/// The fields that tend to say what an unfamiliar tool works on.
#[derive(Default, Deserialize)]
struct Topic {
    command: Option<String>,
    url: Option<String>,
    query: Option<String>,
    description: Option<String>,
    path: Option<String>,
}

impl Call {
    /// Reads a call. An input that does not fit its tool is kept whole, as [`Tool::Other`].
    pub fn new(name: &str, input: Value) -> Self {
        let mcp_names = name
            .strip_prefix("mcp__")
            .and_then(|it| it.split_once("__"));
        let tool = match mcp_names {
            Some((server, tool)) => Tool::Mcp {
                server: server.into(),
                tool: tool.into(),
            },
            None => Tool::deserialize(json!({"name": name, "input": input})).unwrap_or(Tool::Other),
        };
        Self {
            name: name.into(),
            input,
            tool,
        }
    }

    /// The file or folder that it works on.
    pub fn path(&self) -> Option<&str> {
        match &self.tool {
            Tool::Edit { file_path, .. }
            | Tool::Write { file_path, .. }
            | Tool::Read { file_path } => Some(file_path),
            Tool::NotebookEdit { notebook_path } => Some(notebook_path),
            Tool::Search { path, .. } => path.as_deref(),
            _ => None,
        }
    }

    /// Whether it changes a file.
    pub fn is_edit(&self) -> bool {
        matches!(
            self.tool,
            Tool::Edit { .. } | Tool::Write { .. } | Tool::NotebookEdit { .. }
        )
    }

    /// One line that says what it works on.
    pub fn summary(&self) -> String {
        match &self.tool {
            Tool::Shell { command, .. } => command.clone(),
            Tool::Search { pattern, .. } => pattern.clone(),
            Tool::AskUserQuestion { questions } => {
                let first = questions.first();
                first.map(|it| it.question.clone()).unwrap_or_default()
            }
            _ => {
                let topic = Topic::deserialize(&self.input).unwrap_or_default();
                let path = self.path().map(str::to_owned);
                let named = path.or(topic.command).or(topic.url).or(topic.query);
                named
                    .or(topic.description)
                    .or(topic.path)
                    .unwrap_or_default()
            }
        }
    }

    /// What allowing it does. `cwd` is where it runs, and `root` is the session's folder.
    pub fn action(&self, cwd: &Path, root: &Path) -> Action {
        let paths = || {
            let path = resolve(cwd, self.path().unwrap_or("."));
            vec![path.display().to_string()]
        };
        match &self.tool {
            Tool::Shell {
                command,
                unsandboxed,
                ..
            } => Action::Shell {
                command: command.clone(),
                cwd: (cwd != root).then(|| cwd.display().to_string()),
                permissions: Vec::from_iter(unsandboxed.then(|| "Run outside the sandbox".into())),
            },
            Tool::Read { .. } | Tool::Search { .. } => Action::Read { paths: paths() },
            Tool::WebFetch { url } => match host_of(url) {
                Some(host) => Action::Network {
                    host,
                    url: Some(url.clone()),
                },
                None => Action::Other,
            },
            Tool::Mcp { server, tool } => Action::Mcp {
                server: server.clone(),
                tool: tool.clone(),
            },
            _ if self.is_edit() => Action::Edit { paths: paths() },
            _ => Action::Other,
        }
    }
}

fn host_of(url: &str) -> Option<String> {
    Some(url::Url::parse(url).ok()?.host_str()?.to_owned())
}

/// `path` from the folder `base`, with no `.` or `..` left. Links are not followed.
pub fn resolve(base: &Path, path: &str) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in base.join(path).components() {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
        }
    }
    resolved
}

#[cfg(test)]
mod tests {
    use super::*;

    fn action(name: &str, input: Value) -> Action {
        Call::new(name, input).action(Path::new("/p/sub"), Path::new("/p"))
    }

    #[test]
    fn the_action_goes_by_the_tool_and_not_by_its_fields() {
        assert_eq!(
            action("mcp__ops__run", json!({"command": "ls", "host": "prod"})),
            Action::Mcp {
                server: "ops".into(),
                tool: "run".into()
            }
        );
        assert_eq!(action("Monitor", json!({"command": "ls"})), Action::Other);
        assert_eq!(action("Bash", json!({"command": 7})), Action::Other);
    }

    #[test]
    fn an_action_says_where_and_with_what() {
        let input = json!({"command": "ls", "dangerouslyDisableSandbox": true});
        assert_eq!(
            action("Bash", input),
            Action::Shell {
                command: "ls".into(),
                cwd: Some("/p/sub".into()),
                permissions: vec!["Run outside the sandbox".into()]
            }
        );
        let paths = vec!["/etc/hosts".to_owned()];
        let input = json!({"file_path": "../../etc/./hosts", "content": ""});
        assert_eq!(action("Write", input), Action::Edit { paths });
        let url = "https://docs.example@other.example/a";
        assert_eq!(
            action("WebFetch", json!({"url": url})),
            Action::Network {
                host: "other.example".into(),
                url: Some(url.into())
            }
        );
    }
}
