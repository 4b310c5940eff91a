//! The form that has another agent review something.

use leptos::prelude::*;

use super::{
    controls::{form, loaded, nothing, problem, text_area},
    start_form::{agent_choice, asking_mode},
};
use crate::{
    hooks::{CallState, Chat, use_call, use_route},
    state::text::agent_label,
    ws_types::{
        calls::{ListAgents, StartSession},
        content::WorkingDiff,
        machines::On,
    },
};

/// The form that sends `subject`, or with `None` the working tree's diff, to a reviewer.
pub fn start_review(chat: Chat, subject: Option<String>, open: RwSignal<bool>) -> AnyView {
    let Some(subject) = subject else {
        return loaded(
            use_call(move || {
                Some(WorkingDiff {
                    session_id: chat.session_id(),
                })
            }),
            move |diff| {
                let cut = if diff.cut {
                    "\nThe diff is cut short here. Run git diff for the rest."
                } else {
                    ""
                };
                match diff.text.is_empty() {
                    true => problem("There are no uncommitted changes in this folder.".into()),
                    false => untrack(|| {
                        start_review(
                            chat,
                            Some(format!("````diff\n{}````{cut}", diff.text)),
                            open,
                        )
                    }),
                }
            },
        );
    };
    let (route, action, Some(parent)) = (
        use_route(),
        CallState::default(),
        chat.session.get_untracked(),
    ) else {
        return nothing();
    };
    let instruction = RwSignal::new(format!(
        "Review this work by {}. Say what is wrong or missing, and change no files.",
        agent_label(&parent)
    ));
    let on_its_machine = On::new(&parent.machine, ListAgents {});
    loaded(
        use_call(move || Some(on_its_machine.clone())),
        move |agents| {
            let other = agents
                .iter()
                .find(|agent| agent.installed && agent.name != parent.agent);
            let agent = RwSignal::new(other.map_or(&parent.agent, |it| &it.name).clone());
            let parent = parent.clone();
            let subject = subject.clone();
            let fields = vec![
                agent_choice(&agents, agent),
                text_area("Instruction", "", instruction),
                view! { <pre class="quoted" tabindex="0">{subject.clone()}</pre> }.into_any(),
            ];
            form(action, "Start review", fields, move || {
                let request = StartSession {
                    mode: asking_mode(&agents, &agent.read()),
                    agent: agent.get(),
                    cwd: parent.cwd.clone(),
                    parent: Some(parent.session_id.clone()),
                    title: format!("Review of {}", crate::state::text::session_title(&parent)),
                    message: format!("{subject}\n\n{}", instruction.get()),
                    ..Default::default()
                };
                action.run(request, move |review| {
                    route.review.set(Some(review.session_id));
                    open.set(false);
                });
            })
        },
    )
}
