//! The requests that a worker has made in its output, and which of them were denied.

use std::collections::HashMap;

use beckon_agents::{Event, RequestKey, headless::wire::FromRunner, prompts};
use beckon_web::{
    state::text::subject,
    ws_types::{Answer, Effect, Outcome, PromptContent, PromptOption},
};

#[derive(Default)]
pub struct Requests {
    open: HashMap<RequestKey, PromptContent>,
    denied: Vec<String>,
}

impl Requests {
    /// A run is given nothing that outlasts one request, and can always be refused.
    pub fn ask(&mut self, key: RequestKey, mut content: PromptContent) -> FromRunner {
        let lasts = |it: &PromptOption| matches!(it.effect, Effect::AllowAlways | Effect::Mode);
        content.options.retain(|it| !lasts(it));
        if content.option_with(Effect::Deny).is_none() {
            content.options.push(PromptOption::deny());
        }
        self.open.insert(key.clone(), content.clone());
        let content = Box::new(content);
        FromRunner::Ask { key, content }
    }

    pub fn withdraw(&mut self, key: RequestKey) -> Option<FromRunner> {
        self.open.remove(&key)?;
        Some(FromRunner::Withdraw(key))
    }

    /// The answer for the worker, and the message that gives a denial's reason. `None` if it no longer waits.
    pub fn decide(
        &mut self,
        key: &RequestKey,
        decided: Result<Answer, String>,
    ) -> Option<(Answer, Option<String>)> {
        let content = self.open.remove(key)?;
        let tool = content.tool_name.as_deref().unwrap_or("Request");
        let line = format!("{tool}: {}", subject(&content));
        let answer = match decided {
            Ok(answer) => answer,
            Err(why) => {
                self.denied.push(format!("{line} ({why})"));
                let deny = content.option_with(Effect::Deny)?;
                return Some((Answer::option(&deny.value), None));
            }
        };
        if content.outcome_of(&answer) == Outcome::Denied {
            self.denied.push(line);
        }
        let reason = match prompts::follow_up(&content, &answer) {
            Some(Event::FollowUp(text)) => Some(text),
            _ => None,
        };
        Some((answer, reason))
    }

    /// One line for each request that was denied.
    pub fn take_denied(&mut self) -> Vec<String> {
        std::mem::take(&mut self.denied)
    }
}
