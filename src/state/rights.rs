//! What may be done with a prompt, and by which login. The server refuses the rest, and clients do not offer it.

use crate::ws_types::{Action, Answer, Effect, PromptContent, PromptOption, PromptType, Rights};

/// The least rights that can give this answer.
pub fn to_answer(content: &PromptContent, answer: &Answer) -> Rights {
    let is_chosen = |option: &&PromptOption| Some(&option.value) == answer.selected_option.as_ref();
    let option = content.options.iter().find(is_chosen);
    let for_option = option.map_or(Rights::Answer, |option| to_choose(content, option));
    match &answer.text_value {
        Some(text) if !text.trim().is_empty() => for_option.max(to_write(content)),
        _ => for_option,
    }
}

/// The least rights that can choose this option.
pub fn to_choose(content: &PromptContent, option: &PromptOption) -> Rights {
    // Trust in a folder is asked with no tool, and is kept.
    let is_about_trust = content.folder.is_some() && content.tool_name.is_none();
    match option.effect {
        Effect::Deny => Rights::Answer,
        Effect::AllowAlways | Effect::Mode | Effect::Unknown => Rights::Full,
        // Going on turns the detection off for the session.
        _ if is_about_trust || content.prompt_type == PromptType::LoopDetected => Rights::Full,
        Effect::Allow | Effect::Answer => Rights::Answer,
    }
}

/// A reason for a denial, or feedback on a plan, can become a message.
fn to_write(content: &PromptContent) -> Rights {
    match content.prompt_type {
        PromptType::Question => Rights::Answer,
        _ => Rights::Full,
    }
}

/// Takes from a prompt the options and the text field that these rights cannot use.
pub fn restrict(content: &mut PromptContent, rights: Rights) {
    let mut options = std::mem::take(&mut content.options);
    options.retain(|option| to_choose(content, option) <= rights);
    content.options = options;
    if to_write(content) > rights {
        content.text_input = None;
    }
}

/// Whether another agent can be asked for a second opinion on it.
pub fn can_be_assessed(content: &PromptContent) -> bool {
    content.prompt_type == PromptType::Plan
        || matches!(
            content.action,
            Some(Action::Shell { .. } | Action::Edit { .. })
        )
}
