use beckon_agents::{
    Command, Delivery, RequestKey, Resolution,
    support::prompts::{permission, questions},
};
use beckon_web::ws_types::{
    Actor, Answer, AnswerResult, InteractivePrompt, Millis, Outcome, PromptResponse, Question,
};

use super::{check::check, simulation::Disk, *};

const HOUR: Millis = 3_600_000;

fn desk_with_prompt(disk: &Disk, denies_at_deadline: bool) -> Desk<Disk, ()> {
    let mut desk = Desk::new(disk.clone(), 0).unwrap();
    let content = permission("", "", "ls".into(), None);
    let prompt = InteractivePrompt {
        request_id: "r".into(),
        content,
        deadline: Some(120_000),
        denies_at_deadline,
        ..Default::default()
    };
    desk.ask(RequestKey("k".into()), prompt, 0);
    desk.next_output();
    desk
}

fn submit(desk: &mut Desk<Disk, ()>, id: &str, option: &str) {
    let response = PromptResponse {
        request_id: "r".into(),
        response_id: id.into(),
        answer: Answer::option(option),
    };
    desk.submit(
        Submission {
            response,
            by: Actor::device(id),
            reply_to: (),
        },
        0,
    );
}

fn tell(desk: &mut Desk<Disk, ()>, input: Input) {
    desk.tell(&"".into(), &RequestKey("k".into()), input, 0);
}

/// What the desk has asked for since the last call.
fn outputs(desk: &mut Desk<Disk, ()>) -> Vec<String> {
    let describe = |output| match output {
        Output::Deliver(_, Command::Answer { answer, .. }) => {
            format!("deliver {}", answer.selected_option.unwrap())
        }
        Output::Closed(decision) => format!("closed {:?} {:?}", decision.outcome, decision.by.kind),
        Output::Result((), result) => format!("{} {:?}", result.response_id, result.result),
        Output::Overdue(_) => "remind".into(),
        _ => "show".into(),
    };
    std::iter::from_fn(|| desk.next_output())
        .map(describe)
        .collect()
}

#[test]
fn a_prompt_left_for_eight_hours_is_undecided_and_still_answerable() {
    let mut desk = desk_with_prompt(&Disk::default(), false);
    (1..=8).for_each(|hours| desk.tick(hours * HOUR));
    assert_eq!(
        (outputs(&mut desk), desk.next_deadline()),
        (vec!["remind".into()], None)
    );
    submit(&mut desk, "a", "allow");
    tell(&mut desk, Input::Delivery(Delivery::Taken));
    assert_eq!(
        outputs(&mut desk),
        ["deliver allow", "closed Allowed Device", "a Delivered"]
    );
}

#[test]
fn a_deadline_that_acts_only_denies() {
    let mut desk = desk_with_prompt(&Disk::default(), true);
    desk.tick(HOUR);
    tell(&mut desk, Input::Delivery(Delivery::Taken));
    assert_eq!(outputs(&mut desk), ["deliver deny", "closed Expired Timer"]);
}

#[test]
fn a_second_answer_gets_its_turn_only_if_the_first_fails() {
    let mut desk = desk_with_prompt(&Disk::default(), false);
    submit(&mut desk, "a", "allow");
    submit(&mut desk, "b", "deny");
    assert_eq!(outputs(&mut desk), ["deliver allow"]);
    tell(&mut desk, Input::Delivery(Delivery::Failed("no".into())));
    assert_eq!(outputs(&mut desk), ["show", "a Failed", "deliver deny"]);
}

#[test]
fn an_unknown_outcome_is_corrected_when_the_agent_says() {
    let mut desk = desk_with_prompt(&Disk::default(), false);
    tell(&mut desk, Input::Resolved(Resolution::UNKNOWN));
    tell(
        &mut desk,
        Input::Resolved(Resolution::in_terminal(Outcome::Denied)),
    );
    tell(
        &mut desk,
        Input::Resolved(Resolution::in_terminal(Outcome::Allowed)),
    );
    assert_eq!(
        outputs(&mut desk),
        ["closed Unknown Unknown", "closed Denied Terminal"]
    );
}

#[test]
fn an_answer_that_cannot_be_stored_is_not_sent() {
    let disk = Disk::default();
    let mut desk = desk_with_prompt(&disk, false);
    disk.0.borrow_mut().full = true;
    submit(&mut desk, "a", "allow");
    assert!(
        matches!(desk.next_output(), Some(Output::Result((), it)) if it.result == AnswerResult::Failed && it.message.contains("disk is full"))
    );
    assert!(desk.next_output().is_none() && desk.open()[0].phase == Phase::Open);
    disk.0.borrow_mut().full = false;
    submit(&mut desk, "a", "allow");
    submit(&mut desk, "b", "deny");
    assert_eq!(outputs(&mut desk), ["a Failed", "deliver deny"]);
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
