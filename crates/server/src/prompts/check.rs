//! Whether an answer fits what was asked.

use beckon_web::ws_types::{
    Answer, Effect, MAX_TEXT_BYTES, PromptContent, PromptOption, PromptType, Question,
    QuestionAnswer,
};

/// The answer as an adapter may rely on it, or why it is refused.
pub fn check(content: &PromptContent, mut answer: Answer) -> Result<Answer, String> {
    let mut bytes = 0;
    for text in answer
        .answers
        .values_mut()
        .map(|given| &mut given.text)
        .chain([&mut answer.text_value])
    {
        text.take_if(|text| text.trim().is_empty());
        bytes += text.as_ref().map_or(0, String::len);
    }
    answer
        .answers
        .retain(|_, given| *given != QuestionAnswer::default());
    if bytes > MAX_TEXT_BYTES {
        return Err("The text is longer than 1 MiB.".into());
    }
    if answer.text_value.is_some() && content.text_input.is_none() {
        return Err("This prompt takes no text.".into());
    }
    if let Some(id) = answer
        .answers
        .keys()
        .find(|id| content.questions.iter().all(|question| question.id != **id))
    {
        return Err(format!("This prompt has no question {id:?}."));
    }
    if content.prompt_type == PromptType::Permission
        && answer.text_value.is_some()
        && answer.selected_option.is_none()
    {
        answer.selected_option = content
            .option_with(Effect::Deny)
            .map(|option| option.value.clone());
    }
    match &answer.selected_option {
        Some(value) => {
            offered(&content.options, value)?;
            for request in content.questions.iter().filter(|_| content.is_burst()) {
                if let Some(tick) = answer.answers.get(&request.id) {
                    check_question(request, Some(tick))?;
                }
            }
            // The text would be lost, and may have been meant as a condition.
            if answer.text_value.is_some() && content.effect_of(&answer) != Some(Effect::Deny) {
                return Err("Text goes alone or with a denial, not with this option.".into());
            }
        }
        None if !content.questions.is_empty() => {
            content.questions.iter().try_for_each(|question| {
                check_question(question, answer.answers.get(&question.id))
            })?;
        }
        None if answer.text_value.is_none() => {
            return Err("The answer chooses nothing and has no text.".into());
        }
        None => {}
    }
    Ok(answer)
}

fn offered(options: &[PromptOption], value: &str) -> Result<(), String> {
    let values: Vec<_> = options.iter().map(|option| option.value.as_str()).collect();
    match values.contains(&value) {
        true => Ok(()),
        false => Err(format!(
            "The option {value:?} was not offered. The options are: {}.",
            values.join(", ")
        )),
    }
}

fn check_question(question: &Question, given: Option<&QuestionAnswer>) -> Result<(), String> {
    let title = &question.title;
    let Some(given) = given else {
        return if question.optional {
            Ok(())
        } else {
            Err(format!("“{title}” needs an answer."))
        };
    };
    given
        .selected
        .iter()
        .try_for_each(|value| offered(&question.options, value))?;
    match () {
        () if given.text.is_some() && question.text_input.is_none() => {
            Err(format!("“{title}” takes no text."))
        }
        () if !question.multi_select
            && given.selected.len() + usize::from(given.text.is_some()) > 1 =>
        {
            Err(format!("“{title}” takes one answer."))
        }
        () => Ok(()),
    }
}
