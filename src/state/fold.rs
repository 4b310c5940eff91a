//! Which rows of a chat stand by themselves.
//!
//! A sub-agent's rows go under the call that started it, a decision into its tool's row, and a run of tool calls into
//! one row that opens.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::ws_types::{Item, ItemBody, ItemId};

/// Fewer calls than this are not folded.
const SHORTEST_RUN: usize = 3;
/// An open run is drawn whole, so a longer one is split.
const LONGEST_RUN: usize = 50;

/// The rows at the top level of a chat, and the runs of calls that are folded into one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Folds {
    /// The `seq` of each row that stands by itself or begins a run.
    pub top_level: Vec<i64>,
    /// The calls of each run, by the first of them.
    pub runs: BTreeMap<ItemId, Vec<ItemId>>,
}

/// The row that this one is drawn in, if that is loaded.
pub fn container(row: &Item) -> Option<&ItemId> {
    match &row.body {
        ItemBody::Decision(decision) => decision.tool_row.as_ref(),
        _ => row.parent.as_ref(),
    }
}

/// Lays out a chat's rows, which are in order.
pub fn fold(rows: &[Arc<Item>]) -> Folds {
    let is_call = |row: &Item| matches!(row.body, ItemBody::Tool(_));
    let mut calls = BTreeSet::new();
    for row in rows.iter().filter(|row| is_call(row)) {
        calls.insert(&row.id);
    }
    let is_inside = |row: &Item| container(row).is_some_and(|id| calls.contains(id));
    let standing: Vec<_> = rows.iter().filter(|row| !is_inside(row)).collect();
    // The newest row is what the agent is doing now.
    let (earlier, newest) = standing.split_at(standing.len().saturating_sub(1));

    let mut folds = Folds::default();
    let neighbours = earlier.chunk_by(|one, next| is_call(one) && is_call(next));
    for run in neighbours.flat_map(|all| all.chunks(LONGEST_RUN)) {
        if run.len() < SHORTEST_RUN {
            folds.top_level.extend(run.iter().map(|row| row.seq));
        } else {
            folds.top_level.push(run[0].seq);
            let ids = run.iter().map(|row| row.id.clone()).collect();
            folds.runs.insert(run[0].id.clone(), ids);
        }
    }
    folds.top_level.extend(newest.iter().map(|row| row.seq));
    folds
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ws_types::{Decision, ToolCall};

    /// `t` is a call, `d` the decision on the row before it, `x` one on a row that is not loaded.
    fn chat(kinds: &str) -> Vec<Arc<Item>> {
        let decision = |on: i64| {
            ItemBody::Decision(Box::new(Decision {
                tool_row: Some(on.to_string().into()),
                ..Decision::default()
            }))
        };
        let row = |(seq, kind): (i64, char)| Item {
            id: seq.to_string().into(),
            seq,
            at: 0,
            parent: None,
            body: match kind {
                't' => ItemBody::Tool(ToolCall::default()),
                'd' => decision(seq - 1),
                'x' => decision(-1),
                _ => ItemBody::Unknown,
            },
            blocks: Vec::new(),
            omitted: None,
        };
        (0..).zip(kinds.chars()).map(row).map(Arc::new).collect()
    }

    #[test]
    fn a_decision_stands_alone_only_without_its_call() {
        assert_eq!(fold(&chat(".tdx.")).top_level, [0, 1, 3, 4]);
    }

    #[test]
    fn three_calls_fold_across_their_decisions_but_never_the_newest() {
        let folds = fold(&chat(".tdtdt.tt."));
        assert_eq!(folds.top_level, [0, 1, 6, 7, 8, 9]);
        assert_eq!(
            folds.runs[&"1".into()],
            ["1".into(), "3".into(), "5".into()]
        );
        assert_eq!(fold(&chat("ttt")).top_level, [0, 1, 2]);
        assert_eq!(fold(&chat("ttttd")).top_level, [0, 3]);
        assert_eq!(fold(&chat(&"t".repeat(61))).top_level, [0, 50, 60]);
    }
}
