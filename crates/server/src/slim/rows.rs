//! Chat rows in slim frames.

use beckon_web::{
    state::record,
    ws_types::{
        Decision, Item, ItemBody, PromptOption, Question, QuestionAnswer, Task, ToolCall,
        slim::PREVIEW_BYTES,
    },
};

use super::{LINE_BYTES, cut_prompt, growth, json_size, truncate};
use crate::markdown::render_markdown;

/// A larger row is cut.
const MAX_ROW_BYTES: usize = 12 << 10;
/// The same for a row that shows as one line until it is opened.
pub const MAX_FOLDED_BYTES: usize = 3 << 10;
/// What is kept of a tool's output or diff.
const TOOL_PREVIEW_BYTES: usize = 1 << 10;
/// How many of a long list's tasks are kept.
const TASKS_KEPT: usize = 20;
/// The same for a decision's questions.
const QUESTIONS_KEPT: usize = 8;

/// A stored row, cut if it is large, and rendered. `is_growing` says that more of it will follow.
pub fn row(mut item: Item, is_growing: bool) -> Item {
    let bytes = json_size(&item.body);
    if let ItemBody::Assistant { text, streaming } = &mut item.body {
        *streaming = is_growing;
        if is_growing {
            let (start, blocks) = growth::end_of(text);
            text.drain(..start);
            item.blocks = blocks;
            item.omitted = (start > 0).then_some(bytes);
            return item;
        }
    }
    let limit = match item.body {
        ItemBody::Tool(_) | ItemBody::Decision(_) | ItemBody::Thinking { .. } => MAX_FOLDED_BYTES,
        _ => MAX_ROW_BYTES,
    };
    if bytes > limit {
        cut(&mut item.body);
        item.omitted = Some(bytes);
    }
    if let ItemBody::Assistant { text, .. } = &item.body {
        item.blocks = render_markdown(text);
    }
    item
}

fn cut(body: &mut ItemBody) {
    match body {
        ItemBody::User { text, .. }
        | ItemBody::Assistant { text, .. }
        | ItemBody::Notice { text, .. } => truncate(text, PREVIEW_BYTES),
        ItemBody::Thinking { text } => truncate(text, LINE_BYTES),
        ItemBody::Tool(call) => cut_call(call),
        ItemBody::Tasks { tasks } => cut_tasks(tasks),
        ItemBody::Decision(decision) => cut_decision(decision),
        ItemBody::Review { .. } | ItemBody::Changes { .. } | ItemBody::Unknown => {}
    }
}

fn cut_call(call: &mut ToolCall) {
    call.input = None;
    truncate(&mut call.summary, LINE_BYTES);
    truncate(&mut call.output, TOOL_PREVIEW_BYTES);
    if let Some(diff) = &mut call.diff {
        truncate(diff, TOOL_PREVIEW_BYTES);
    }
}

fn cut_tasks(tasks: &mut Vec<Task>) {
    tasks.truncate(TASKS_KEPT);
    for task in tasks {
        truncate(&mut task.text, LINE_BYTES);
    }
}

/// Keeps what a decision's row shows: its subject, and what was chosen.
pub fn cut_decision(decision: &mut Decision) {
    decision.outcome = record::outcome(decision);
    let whole = decision.prompt.content.clone();
    cut_prompt(&mut decision.prompt, 0);
    if let Some(answer) = &mut decision.answer {
        let content = &mut decision.prompt.content;
        content.options = whole.options;
        content
            .options
            .retain(|it| Some(&it.value) == answer.selected_option.as_ref());
        content.options.iter_mut().for_each(cut_option);
        content.questions = whole.questions;
        content.questions.truncate(QUESTIONS_KEPT);
        answer
            .answers
            .retain(|id, _| content.questions.iter().any(|it| it.id == *id));
        for question in &mut content.questions {
            cut_question(question, answer.answers.get_mut(&question.id));
        }
        if let Some(text) = &mut answer.text_value {
            truncate(text, LINE_BYTES);
        }
    }
}

fn cut_question(question: &mut Question, given: Option<&mut QuestionAnswer>) {
    truncate(&mut question.title, LINE_BYTES);
    let selected = given.as_ref().map_or(&[][..], |it| &it.selected);
    question.options.retain(|it| selected.contains(&it.value));
    question.options.iter_mut().for_each(cut_option);
    if let Some(text) = given.and_then(|it| it.text.as_mut()) {
        truncate(text, LINE_BYTES);
    }
}

fn cut_option(option: &mut PromptOption) {
    truncate(&mut option.label, LINE_BYTES);
    if let Some(detail) = &mut option.detail {
        truncate(detail, LINE_BYTES);
    }
}
