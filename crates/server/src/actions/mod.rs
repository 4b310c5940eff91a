//! What a permission request would really do: its commands parsed, its paths resolved, its risks named.
//!
//! [`ParsedRequest::read`] looks at the disk, so it runs before the hub's lock is taken. Rules then decide
//! on the result alone.

mod place;
mod programs;
mod risks;
mod shell;
#[cfg(test)]
mod tests;
mod word;

use std::{mem::discriminant, path::Path};

use beckon_web::ws_types::{Action, PromptContent, PromptType};

pub use self::{
    place::{RequestPath, Surroundings, follow_links},
    programs::name_of,
    risks::Risk,
    shell::{Script, Word},
};

/// A longer word is not a path.
const MAX_PATH_BYTES: usize = 4096;

/// A permission request, as rules see it.
#[derive(Debug)]
pub struct ParsedRequest {
    pub place: Surroundings,
    /// A rule must cover each of them to allow the request, and any one to deny it.
    pub steps: Vec<RequestStep>,
    /// The steps are all that it does, so a rule may allow it.
    pub is_complete: bool,
    /// At most one of each kind.
    pub risks: Vec<Risk>,
}

/// One thing that a request does.
#[derive(Debug)]
pub struct RequestStep {
    pub subject: Subject,
    pub care: Care,
}

/// What a step is done to.
#[derive(Debug)]
pub enum Subject {
    Command {
        words: Vec<Word>,
        /// Those of its arguments that could be paths.
        paths: Vec<RequestPath>,
    },
    Edit(RequestPath),
    Read(RequestPath),
    Host {
        host: String,
        port: Option<u16>,
    },
    Mcp {
        server: String,
        tool: String,
    },
}

/// How closely a rule must name a step to allow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Care {
    /// A wildcard will do.
    Usual,
    /// It leaves the project, so the rule must name where it goes.
    Outside,
    /// Only a rule for this very command or file.
    Exact,
}

impl ParsedRequest {
    /// Reads a prompt. A question, a plan or a request of no known kind gives `None`.
    pub fn read(content: &PromptContent, place: Surroundings) -> Option<Self> {
        let action = content.action.as_ref();
        let action = action.filter(|_| content.prompt_type == PromptType::Permission)?;
        let mut request = Self {
            place,
            steps: Vec::new(),
            is_complete: !content.clipped && !content.from_screen && content.warnings.is_empty(),
            risks: Vec::new(),
        };
        match action {
            Action::Shell {
                command,
                cwd,
                permissions,
            } => {
                let is_other_language = content.tool_name.as_deref() == Some("PowerShell");
                request.is_complete &= permissions.is_empty() && !is_other_language;
                request.add_line(command, cwd.as_deref().unwrap_or("."));
            }
            Action::Edit { paths } => request.add_files(paths, Subject::Edit),
            Action::Read { paths } => request.add_files(paths, Subject::Read),
            Action::Network { host, url } => {
                let host = host.trim_end_matches('.').to_lowercase();
                let port = port_of(content, url.as_deref());
                request.add(Subject::Host { host, port }, Care::Usual);
            }
            Action::Mcp { server, tool } => {
                let server = server.clone();
                let tool = tool.clone();
                request.add(Subject::Mcp { server, tool }, Care::Usual);
            }
            Action::Other => return None,
        }
        request.is_complete &= !request.steps.is_empty();
        // What was cut off could have made it anything, so it is not denied either.
        if content.clipped {
            request.steps.clear();
        }
        Some(request)
    }

    fn add(&mut self, subject: Subject, care: Care) {
        self.steps.push(RequestStep { subject, care });
    }

    /// Notes a risk, and gives the care that it calls for.
    fn note(&mut self, risk: Option<Risk>) -> Care {
        let Some(risk) = risk else {
            return Care::Usual;
        };
        let care = match risk {
            Risk::LeavesProject(_) => Care::Outside,
            _ => Care::Exact,
        };
        if self
            .risks
            .iter()
            .all(|it| discriminant(it) != discriminant(&risk))
        {
            self.risks.push(risk);
        }
        care
    }

    fn care_for(&mut self, location: &RequestPath, may_write: bool) -> Care {
        let care = self.note(risks::of_location(location, &self.place));
        if may_write && risks::is_setting(location, &self.place) {
            return Care::Exact;
        }
        care
    }

    fn add_files(&mut self, paths: &[String], subject: fn(RequestPath) -> Subject) {
        for path in paths {
            let location = self.place.locate(&self.place.folder, path);
            let subject = subject(location.clone());
            let care = self.care_for(&location, matches!(subject, Subject::Edit(_)));
            self.add(subject, care);
        }
    }

    fn add_line(&mut self, line: &str, cwd: &str) {
        let Some(script) = Script::read(line) else {
            self.note(Some(Risk::TooLongToRead));
            return;
        };
        let cwd = self.place.locate(&self.place.folder, cwd);
        self.care_for(&cwd, false);
        self.is_complete &= script.is_plain && cwd.real == [self.place.folder.as_path()];
        let mut base = cwd.written;
        let downloads = risks::flows_that_run_downloads(&script.commands);
        for command in script.commands {
            let runs_download = downloads.contains(&command.flow);
            let mut care = self.note(runs_download.then_some(Risk::RunsDownload));
            care = care.max(self.note(risks::of_command(&command)));
            if risks::changes_settings(&command) {
                care = Care::Exact;
            }
            let paths = self.paths_in(&command, &base);
            for location in &paths {
                care = care.max(self.care_for(location, true));
            }
            if let ("cd" | "pushd", Some(target)) = (command.program(), paths.last())
                && target.written.is_dir()
            {
                base.clone_from(&target.written);
            }
            let words = command.words;
            self.add(Subject::Command { words, paths }, care);
        }
        for target in &script.redirections {
            self.care_for(&self.place.locate(&base, &target.text), true);
        }
    }

    fn paths_in(&self, command: &shell::SimpleCommand, base: &Path) -> Vec<RequestPath> {
        let arguments = command.arguments();
        let mut paths: Vec<_> = arguments.iter().flat_map(|it| paths_of(it)).collect();
        paths.retain(|path| (1..=MAX_PATH_BYTES).contains(&path.len()));
        match command.program() {
            "echo" | "printf" => paths.clear(),
            // Their patterns often begin with a slash.
            "grep" | "rg" | "sed" | "awk" => {
                paths.retain(|path| Path::new(path).ancestors().any(is_below_root_or_relative));
            }
            _ => {}
        }
        let locate = |path| self.place.locate(base, path);
        paths.into_iter().map(locate).collect()
    }
}

fn is_below_root_or_relative(path: &Path) -> bool {
    path.is_relative() || (path.parent().is_some() && path.exists())
}

/// The paths that an argument could name: itself, or what follows `--out=`, `-o`, `@` or `file://`.
fn paths_of(argument: &str) -> Vec<&str> {
    let value = match argument.split_once('=') {
        Some((_, value)) => Some(value),
        None if argument.starts_with('-') => {
            argument.find(['/', '.', '~']).map(|at| &argument[at..])
        }
        None => None,
    };
    let words = [argument].into_iter().chain(value);
    let paths = words.map(|it| it.trim_start_matches('@').trim_start_matches("file://"));
    paths.filter(|it| !it.contains("://")).collect()
}

/// A fetch has it in its address, and a request that the proxy holds in its input.
fn port_of(content: &PromptContent, url: Option<&str>) -> Option<u16> {
    match url {
        Some(url) => url::Url::parse(url).ok()?.port_or_known_default(),
        None => content
            .tool_input
            .as_ref()?
            .get("port")?
            .as_u64()?
            .try_into()
            .ok(),
    }
}
