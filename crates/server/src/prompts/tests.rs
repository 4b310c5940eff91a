use beckon_agents::{
    Decider, Delivery, RequestKey, Resolution,
    prompts::{permission, questions},
};
use beckon_web::ws_types::{
    Actor, Answer, AnswerResult, InteractivePrompt, Millis, Outcome, PromptResponse, Question,
};

use super::{check::check, *};
use crate::store::Db;

const HOUR: Millis = 3_600_000;

fn with_prompt(disk: &Db, denies_at_deadline: bool) -> OpenPrompts<Db, ()> {
    let mut prompts = OpenPrompts::new(disk.clone(), 0).unwrap();
    let content = permission("", "", "ls".into(), None);
    let prompt = InteractivePrompt {
        request_id: "r".into(),
        content,
        deadline: Some(120_000),
        denies_at_deadline,
        ..Default::default()
    };
    prompts.ask(RequestKey("k".into()), prompt, None, 0);
    prompts.next_output();
    prompts
}

fn submit(prompts: &mut OpenPrompts<Db, ()>, id: &str, option: &str) {
    let response = PromptResponse {
        request_id: "r".into(),
        response_id: id.into(),
        answer: Answer::option(option),
        ..PromptResponse::default()
    };
    prompts.submit(
        Submission {
            proof: None,
            response,
            by: Actor::device(id),
            reply_to: (),
        },
        0,
    );
}

fn tell(prompts: &mut OpenPrompts<Db, ()>, input: Input) {
    prompts.tell(&"".into(), &RequestKey("k".into()), input, 0);
}

/// What has been asked for since the last call.
fn outputs(prompts: &mut OpenPrompts<Db, ()>) -> Vec<String> {
    let describe = |output| match output {
        Output::Deliver { attempt, .. } => {
            format!("deliver {}", attempt.answer.selected_option.unwrap())
        }
        Output::Closed(decision) => format!("closed {:?} {:?}", decision.outcome, decision.by.kind),
        Output::Result((), result) => format!("{} {:?}", result.response_id, result.result),
        Output::Overdue(_) => "remind".into(),
        _ => "show".into(),
    };
    std::iter::from_fn(|| prompts.next_output())
        .map(describe)
        .collect()
}

#[test]
fn a_prompt_left_for_eight_hours_is_undecided_and_still_answerable() {
    let mut prompts = with_prompt(&Db::in_memory(), false);
    (1..=8).for_each(|hours| prompts.tick(hours * HOUR));
    assert_eq!(
        (outputs(&mut prompts), prompts.next_deadline()),
        (vec!["remind".into()], None)
    );
    submit(&mut prompts, "a", "allow");
    tell(&mut prompts, Input::Delivery(Delivery::Taken));
    assert_eq!(
        outputs(&mut prompts),
        ["deliver allow", "closed Allowed Device", "a Delivered"]
    );
}

#[test]
fn a_deadline_that_acts_only_denies() {
    let mut prompts = with_prompt(&Db::in_memory(), true);
    prompts.tick(HOUR);
    tell(&mut prompts, Input::Delivery(Delivery::Taken));
    assert_eq!(
        outputs(&mut prompts),
        ["deliver deny", "closed Expired Timer"]
    );
}

#[test]
fn a_second_answer_gets_its_turn_only_if_the_first_fails() {
    let mut prompts = with_prompt(&Db::in_memory(), false);
    submit(&mut prompts, "a", "allow");
    submit(&mut prompts, "b", "deny");
    assert_eq!(outputs(&mut prompts), ["deliver allow"]);
    tell(&mut prompts, Input::Delivery(Delivery::Failed("no".into())));
    assert_eq!(outputs(&mut prompts), ["show", "a Failed", "deliver deny"]);
}

#[test]
fn an_unknown_outcome_is_corrected_when_the_agent_says() {
    let mut prompts = with_prompt(&Db::in_memory(), false);
    tell(&mut prompts, Input::Resolved(Resolution::UNKNOWN));
    tell(
        &mut prompts,
        Input::Resolved(Resolution::in_terminal(Outcome::Denied)),
    );
    tell(
        &mut prompts,
        Input::Resolved(Resolution::in_terminal(Outcome::Allowed)),
    );
    assert_eq!(
        outputs(&mut prompts),
        ["closed Unknown Unknown", "closed Denied Terminal"]
    );
}

#[test]
fn an_answer_that_cannot_be_stored_is_not_sent() {
    let disk = Db::in_memory();
    let mut prompts = with_prompt(&disk, false);
    disk.set_full(true);
    submit(&mut prompts, "a", "allow");
    assert!(
        matches!(prompts.next_output(), Some(Output::Result((), it)) if it.result == AnswerResult::Failed && it.message.contains("cannot record"))
    );
    assert!(prompts.next_output().is_none() && prompts.all()[0].phase == Phase::Open);
    disk.set_full(false);
    submit(&mut prompts, "a", "allow");
    submit(&mut prompts, "b", "deny");
    assert_eq!(outputs(&mut prompts), ["a Failed", "deliver deny"]);
}

#[test]
fn an_answer_must_fit_its_prompt() {
    let content = permission("", "", "ls".into(), None);
    assert_eq!(
        check(&content, Answer::text("why")),
        Ok(Answer::option("deny").with_text("why"))
    );
    assert_eq!(
        check(&content, Answer::option("allow").with_text(" ")),
        Ok(Answer::option("allow"))
    );
    assert!(
        check(&content, Answer::option("allow-always"))
            .unwrap_err()
            .contains("allow, deny")
    );
    assert!(check(&content, Answer::option("allow").with_text("only in tests")).is_err());
    assert!(check(&content, Answer::default()).is_err());
    let form = questions(vec![Question {
        id: "0".into(),
        title: "Which?".into(),
        multi_select: true,
        ..Question::default()
    }]);
    assert_eq!(
        check(&form, Answer::default()),
        Err("“Which?” needs an answer.".into())
    );
}

fn commit(prompts: &mut OpenPrompts<Db, ()>) -> anyhow::Result<()> {
    prompts.commit(&"".into(), &RequestKey("k".into()), 0)
}

/// Prompts on `disk` whose one answer, an Allow with the id `a`, is in doubt.
fn in_doubt(disk: &Db) -> OpenPrompts<Db, ()> {
    let mut prompts = with_prompt(disk, true);
    submit(&mut prompts, "a", "allow");
    commit(&mut prompts).unwrap();
    tell(
        &mut prompts,
        Input::Delivery(Delivery::InDoubt("No reply.".into())),
    );
    assert_eq!(outputs(&mut prompts), ["deliver allow", "show", "a Unsure"]);
    prompts
}

#[test]
fn doubt_outlasts_a_second_answer_a_deadline_and_a_restart() {
    let disk = Db::in_memory();
    let before = in_doubt(&disk);
    let after = OpenPrompts::new(disk.clone(), 0).unwrap();
    for mut prompts in [before, after] {
        tell(&mut prompts, Input::AskedAgain);
        tell(&mut prompts, Input::Synced);
        prompts.tick(HOUR);
        submit(&mut prompts, "b", "deny");
        submit(&mut prompts, "a", "allow");
        assert_eq!(outputs(&mut prompts), ["b TooLate", "a Unsure"]);
        let shown = prompts.all()[0].shown();
        assert_eq!(shown.unconfirmed.unwrap().outcome, Outcome::Allowed);
        assert_eq!(shown.deadline, None);
    }
}

#[test]
fn doubt_ends_with_what_the_agent_did() {
    let taken = Resolution {
        outcome: Outcome::Allowed,
        by: Decider::Beckon,
    };
    for (evidence, ending) in [
        (vec![Input::Resolved(taken)], "closed Allowed Device"),
        (
            vec![Input::Resolved(Resolution::in_terminal(Outcome::Denied))],
            "closed Denied Terminal",
        ),
        (vec![Input::SessionEnded], "closed Unknown Unknown"),
        (
            vec![
                Input::Resolved(Resolution::UNKNOWN),
                Input::Delivery(Delivery::Taken),
            ],
            "closed Allowed Device",
        ),
    ] {
        let mut prompts = in_doubt(&Db::in_memory());
        for input in evidence {
            tell(&mut prompts, input);
        }
        assert_eq!(outputs(&mut prompts).last().unwrap(), ending);
    }
}

#[test]
fn proof_that_an_answer_was_lost_reopens_the_prompt_but_not_for_a_refused_answer() {
    let mut prompts = in_doubt(&Db::in_memory());
    submit(&mut prompts, "b", "allow");
    tell(
        &mut prompts,
        Input::Delivery(Delivery::Failed("Lost.".into())),
    );
    submit(&mut prompts, "b", "allow");
    submit(&mut prompts, "c", "deny");
    assert_eq!(
        outputs(&mut prompts),
        ["b TooLate", "show", "b TooLate", "deliver deny"]
    );
}

#[test]
fn a_crash_reopens_the_prompt_only_before_the_commit_is_stored() {
    for (is_stored, expected) in [(false, "deliver deny"), (true, "b TooLate")] {
        let disk = Db::in_memory();
        let mut prompts = with_prompt(&disk, false);
        submit(&mut prompts, "a", "allow");
        disk.set_full(!is_stored);
        assert_eq!(commit(&mut prompts).is_ok(), is_stored);
        disk.set_full(false);

        let mut prompts = OpenPrompts::new(disk, 0).unwrap();
        tell(&mut prompts, Input::AskedAgain);
        submit(&mut prompts, "b", "deny");
        assert_eq!(outputs(&mut prompts).last().unwrap(), expected);
    }
}
