//! The screen readers, on screens captured from the real agents.
//!
//! A fixture is `screens/AGENT/KIND-NAME.COLUMNS.txt`. `KIND` is the type of prompt that it shows, `none` if it shows
//! none, or `long` if a narrow terminal may cut it beyond reading.

use std::{fs, path::Path};

use beckon_agents::{Agent, claude::Claude, codex::Codex, gemini::Gemini};
use beckon_common::files;
use beckon_web::ws_types::{Effect, PromptContent};
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};

/// The agents whose screens Beckon reads.
const AGENTS: &[&dyn Agent] = &[&Claude, &Codex, &Gemini];

fn fixtures(agent: &dyn Agent) -> Vec<(String, String)> {
    let mut files = files::below(
        &Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/screens")
            .join(agent.about().name),
        0,
        "txt",
    );
    files.sort();
    assert!(files.len() > 10);
    files
        .iter()
        .map(|file| (files::stem(file), fs::read_to_string(file).unwrap()))
        .collect()
}

fn summary(prompt: &PromptContent) -> String {
    let options = prompt.options.iter().chain(
        prompt
            .questions
            .iter()
            .flat_map(|question| &question.options),
    );
    let labels: Vec<_> = options.map(|option| option.label.as_str()).collect();
    format!(
        "{}: {} {labels:?}",
        prompt.title,
        beckon_web::state::text::subject(prompt)
    )
}

#[test]
fn captured_screens() {
    for agent in AGENTS {
        let mut read = String::new();
        for (name, screen) in fixtures(*agent) {
            let prompt = agent.detect(&screen);
            let kind = prompt.as_ref().map_or("none".into(), |it| {
                serde_json::to_string(&it.prompt_type)
                    .unwrap()
                    .replace('"', "")
            });
            assert!(
                name.starts_with(&kind) || name.starts_with("long"),
                "{} {name} was read as {kind}",
                agent.about().name
            );
            assert_eq!(
                agent.detect(&format!("{}\r\n\r\n", screen.replace('\n', "  \r\n"))),
                prompt,
                "{name} with other line ends"
            );
            read += &format!(
                "{name}\n    {}\n",
                prompt.as_ref().map_or("none".into(), summary)
            );
        }
        insta::assert_snapshot!(agent.about().name, read);
    }
}

#[test]
fn a_file_that_quotes_a_command_dialog_is_still_an_edit() {
    let gemini = &Gemini;
    let edit = include_str!("screens/gemini/permission-edit.120.txt");
    let title = |screen: &str| gemini.detect(screen).unwrap().title;
    assert_eq!(
        title(&edit.replace("gamma", "Allow execution of [ls]?")),
        title(edit)
    );
}

fn can_approve(prompt: Option<PromptContent>) -> bool {
    prompt.is_some_and(|it| {
        it.options.iter().any(|option| {
            matches!(
                option.effect,
                Effect::Allow | Effect::AllowAlways | Effect::Mode
            )
        })
    })
}

/// An agent's index, with one of its fixtures.
fn fixture() -> impl Strategy<Value = (usize, (String, String))> {
    let all = AGENTS
        .iter()
        .enumerate()
        .flat_map(|(index, agent)| fixtures(*agent).into_iter().map(move |it| (index, it)));
    select(all.collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn arbitrary_text_is_no_approval(screen in "(([─│╭╰▄▀╌❯›●> ?!1-4.]|Yes|No|Allow once|esc to cancel|\\PC){0,40}\n){0,30}") {
        prop_assert!(AGENTS.iter().all(|agent| !can_approve(agent.detect(&screen))));
    }

    /// As when the pane is captured in the middle of a frame.
    #[test]
    fn a_screen_cut_short_is_no_approval_unless_its_options_are_all_there((agent, (name, screen)) in fixture(), cut: Index) {
        let characters: Vec<_> = screen.trim_end().chars().collect();
        let start: String = characters[..cut.index(characters.len())].iter().collect();
        let whole = AGENTS[agent].detect(&screen);
let read = AGENTS[agent].detect(&start);
        prop_assert!(!can_approve(read.clone()) || read == whole, "{name}");
    }

    #[test]
    fn lines_in_any_order_cause_no_panic((agent, (name, screen)) in fixture(), picks: Vec<Index>, top: Index) {
        let lines: Vec<_> = screen.lines().collect();
        AGENTS[agent].detect(&picks.iter().map(|pick| *pick.get(&lines)).collect::<Vec<_>>().join("\n"));
        let scrolled = AGENTS[agent].detect(&lines[top.index(lines.len())..].join("\n"));
        prop_assert!(!name.starts_with("none") || !can_approve(scrolled), "{name}");
    }
}
