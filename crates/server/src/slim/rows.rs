//! Chat rows in slim frames.

use beckon_web::ws_types::{Decision, Item, ItemBody, Task, ToolCall, slim::PREVIEW_BYTES};

use super::{LINE_BYTES, cut_prompt, growth, json_size, truncate};
use crate::markdown::render_markdown;

/// A larger row is cut.
const MAX_ROW_BYTES: usize = 12 << 10;
/// The same for a row that shows as one line until it is opened.
const MAX_FOLDED_BYTES: usize = 3 << 10;
/// What is kept of a tool's output or diff.
const TOOL_PREVIEW_BYTES: usize = 1 << 10;
/// How many of a long list's tasks are kept.
const TASKS_KEPT: usize = 20;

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
        ItemBody::Review { .. } | ItemBody::Unknown => {}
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

fn cut_decision(decision: &mut Decision) {
    cut_prompt(&mut decision.prompt, 0);
    if let Some(answer) = &mut decision.answer {
        answer.answers.clear();
        if let Some(text) = &mut answer.text_value {
            truncate(text, LINE_BYTES);
        }
    }
}
