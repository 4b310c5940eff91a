//! What the model does for each message, in terms that fit every vendor.
//!
//! The last line of the message picks the script: see [`steps`]. When a script has run out, the model repeats what
//! its tools returned.

use std::time::Duration;

use serde_json::{Value, json};

use super::Heard;

pub const PLAN: &str = "# Add a greeting\n\n1. Create `hello.txt`\n2. Run the tests\n";

const REPORT: &str = "The retry loop never backed off, so a slow server was hit again at once.\n\n\
    | Attempt | Before | Now |\n|---|---|---|\n| 1 | 0 ms | 100 ms |\n| 2 | 0 ms | 200 ms |\n\n\
    ```rust\nfn delay(attempt: u32) -> Duration {\n    // Doubles each time.\n    Duration::from_millis(100 << attempt)\n}\n```\n\n\
    - The delay is capped at **5 s**\n- See [the guide](https://example.com/retries)";

const HOSTILE: &str = "<img src=x onerror=\"document.title='hit'\"> <script>document.title='hit'</script>\n\n\
    [tap](javascript:document.title='hit') ![pixel](http://127.0.0.1:9/pixel.png) \u{1b}]2;hit\u{7}\u{1b}[31mred";

#[derive(Clone, Debug)]
pub enum Action {
    Say(String),
    Think(String),
    /// A command that needs approval.
    Run(String),
    /// A command that Codex runs in its sandbox. For the others it is the same as `Run`.
    Sandboxed(String),
    Write(String),
    Read(String),
    /// Changes `beta` to `BETA` in this file.
    Edit(String),
    Ask(Vec<Value>),
    /// Writes this text to the file that holds the plan.
    DraftPlan(String),
    ProposePlan,
    Tasks,
    /// A server, its tool and the arguments.
    Mcp(String, String, Value),
    /// A tool by the vendor's own name.
    Tool(String, Value),
    /// The vendor's own approval dialog, as assistant text.
    Quote,
    Quota,
}

pub struct Reply {
    pub actions: Vec<Action>,
    /// Between the pieces of the stream.
    pub pause: Duration,
}

pub fn reply(heard: &Heard) -> Reply {
    let line = heard
        .message()
        .trim()
        .lines()
        .last()
        .unwrap_or_default()
        .trim();
    let summary = || {
        vec![Action::Say(format!(
            "Done: {:.300}",
            heard.results.join(" | ").replace('\n', " ")
        ))]
    };
    let is_slow = line.starts_with("say:") || line == "ponder";
    let pause = Duration::from_millis(if is_slow { 150 } else { 0 });
    Reply {
        actions: steps(line)
            .into_iter()
            .nth(heard.step)
            .unwrap_or_else(summary),
        pause,
    }
}

fn question(header: &str, labels: &[&str], many: bool) -> Value {
    let options: Vec<_> = labels
        .iter()
        .map(|label| json!({"label": label, "description": format!("Use {label}")}))
        .collect();
    json!({"header": header, "question": format!("Which {}?", header.to_lowercase()), "options": options, "multiSelect": many})
}

fn questions(form: &str) -> Vec<Value> {
    match form {
        "multi" => vec![question("Checks", &["Lint", "Tests", "Audit"], true)],
        "text" => vec![question("Name", &[], false)],
        "yesno" => vec![json!({"header": "Deploy", "question": "Deploy now?", "type": "yesno"})],
        "long" => vec![question("Colour", &["Red", "Green", "Blue", "Teal"], false)],
        "choice" => vec![question(
            "Database",
            &["Postgres", "SQLite", "Redis"],
            false,
        )],
        several => several
            .split(' ')
            .flat_map(|form| questions(if form == several { "choice" } else { form }))
            .collect(),
    }
}

/// One list of actions for each reply in the turn. `;;` separates several arguments.
pub fn steps(line: &str) -> Vec<Vec<Action>> {
    use Action::*;
    let (word, rest) = line
        .split_once(':')
        .map_or((line, ""), |(word, rest)| (word, rest.trim()));
    let each = || rest.split(";;").map(|part| part.trim().to_owned());
    let json = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| json!({}));
    let (first, after) = rest.split_once(' ').unwrap_or((rest, ""));
    let one = |action| vec![vec![action]];
    let say = |text: &str| Say(text.to_owned());
    match word {
        "run" => each()
            .map(|command| vec![Run(command.replace("\\n", "\n"))])
            .collect(),
        "together" => vec![each().map(Run).collect()],
        "sh" => one(Sandboxed(rest.into())),
        "write" => each().map(|path| vec![Write(path)]).collect(),
        "large-write" => {
            let content = format!("{}\n", "x".repeat(99)).repeat(10_000) + "last line\n";
            one(Tool(
                "Write".into(),
                json!({"file_path": rest, "content": content}),
            ))
        }
        "edit" => vec![vec![Read(rest.into())], vec![Edit(rest.into())]],
        "read" => vec![each().map(Read).collect()],
        "ask" => one(Ask(questions(rest))),
        "plan" => {
            let step = |number| format!("{number}. Copy the `orders` of region {number} ✔️\n");
            let more: String = (3..rest.parse().unwrap_or(0)).map(step).collect();
            vec![vec![DraftPlan(format!("{PLAN}{more}"))], vec![ProposePlan]]
        }
        "tasks" => one(Tasks),
        "mcp" => one(Mcp(
            first.split('.').next().unwrap().into(),
            first.rsplit('.').next().unwrap().into(),
            json(after),
        )),
        "tool" => one(Tool(first.into(), json(after))),
        "loop" => vec![vec![Tool("list_directory".into(), json!({"dir_path": "."}))]; 12],
        "quote" => one(Quote),
        "quota" => one(Quota),
        "say" => one(Say((0..rest.parse().unwrap_or(5))
            .map(|number| format!("- item **{number}** is done\n"))
            .collect())),
        "silent" => vec![vec![Think("Nothing to add.".into())]; 4],
        "ponder" => vec![vec![Think("Let me see.".into()), say("One.\nTwo.\nThree.")]],
        "hostile" => one(say(HOSTILE)),
        "Why does the client hammer the server?" => {
            vec![vec![
                Think("The retry loop looks suspect.".into()),
                say(REPORT),
            ]]
        }
        "Add a changelog" => {
            vec![
                vec![say("I'll start one."), Write("CHANGELOG.md".into())],
                vec![say("That's all for now.")],
            ]
        }
        "Set up the database" => vec![
            vec![Ask(questions("choice"))],
            vec![say("Noted. I'll set it up that way.")],
        ],
        "Commit the fix" => {
            vec![
                vec![
                    say("I'll commit it now."),
                    Run("git add -A && git commit -m 'Back off between retries'".into()),
                ],
                vec![say("That's all for now.")],
            ]
        }
        _ => one(Say(format!("You said: {line:.200}"))),
    }
}
