//! Prompts made from the screen alone, which is what `beckon detect` prints.

use beckon_web::ws_types::{Action, Effect, PromptContent, PromptOption};
use serde_json::json;

use super::{Dialog, Kind, ScreenView};
use crate::support::{
    prompts,
    screen::{Choice, unwrap},
};

impl ScreenView {
    /// The prompt that it shows, as far as the screen tells.
    pub fn prompt(self) -> Option<PromptContent> {
        match self {
            Self::Dialog(dialog) => Some(match dialog.kind {
                Kind::Permission => permission(&dialog),
                Kind::Plan => plan(&dialog),
                Kind::Question | Kind::Form => question(&dialog),
            }),
            Self::Startup(dialog) => Some(dialog.content),
            _ => None,
        }
    }
}

fn permission(dialog: &Dialog) -> PromptContent {
    let subject = dialog.subject();
    let asks_to_proceed = dialog.text().contains("Do you want to proceed?");
    let is_command = dialog.heading().starts_with("Bash") || (dialog.clipped && asks_to_proceed);
    if is_command {
        let input = json!({"command": subject});
        return PromptContent {
            action: Some(Action::shell(subject)),
            clipped: dialog.clipped,
            from_screen: true,
            ..prompts::permission("Run a command", "Bash", input, dialog.grant())
        };
    }
    let heading = dialog.heading().split("  ").next();
    let tool = heading.filter(|it| !it.is_empty()).unwrap_or("Use a tool");
    PromptContent {
        action: Some(Action::Other),
        clipped: true,
        from_screen: true,
        ..prompts::permission(tool, tool, json!({"shown": subject}), dialog.grant())
    }
}

fn plan(dialog: &Dialog) -> PromptContent {
    let labels = dialog.choices.iter().map(Choice::label);
    let approvals = labels
        .filter(|label| label.starts_with("Yes"))
        .map(|label| PromptOption::new(&label, &label, Effect::Mode));
    prompts::plan(dialog.subject(), approvals.collect())
}

fn question(dialog: &Dialog) -> PromptContent {
    let text = unwrap(dialog.body.get(1..).unwrap_or_default());
    let choices = dialog.choices.iter();
    let details: Vec<_> = choices.clone().map(|it| it.lines[1..].join(" ")).collect();
    let labels = choices.map(|choice| choice.lines[0].as_str());
    let options = labels.zip(details.iter().map(String::as_str));
    prompts::questions(vec![prompts::question("0", &text, options)])
}
