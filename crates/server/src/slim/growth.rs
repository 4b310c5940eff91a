//! A streaming reply in slim frames, at a cost in proportion to its length.
//!
//! Only the reply's open [segment](Segments) is rendered again, and only the bytes of its blocks
//! that changed are sent.

use beckon_web::{
    state::segments::Segments,
    ws_types::{Block, slim::ItemGrowth},
};

use crate::markdown::render_markdown;

/// How many segments a client gets of a reply that is already streaming.
const SEGMENTS_KEPT: usize = 6;

/// Where the last few segments of a streaming reply begin, and their blocks.
pub fn end_of(text: &str) -> (usize, Vec<Block>) {
    let mut segments = Segments::default();
    let mut places = vec![segments.clone()];
    while segments.close(text).is_some() {
        places.push(segments.clone());
    }
    let mut first = places.swap_remove(places.len().saturating_sub(SEGMENTS_KEPT));
    (first.start(), render_from(&mut first, text))
}

/// What a client must do to its blocks now that `text` has grown from `old_length`. The ids are
/// left empty.
pub fn growth(segments: &mut Segments, text: &str, old_length: usize) -> ItemGrowth {
    let (old_text, added) = text.split_at(old_length);
    // It falls behind while no slim client is subscribed.
    while segments.close(old_text).is_some() {}
    let old = render_markdown(&segments.open(old_text));
    let mut blocks = render_from(segments, text);
    let same = old.iter().zip(&blocks).take_while(|(a, b)| a == b).count();
    blocks.drain(..same);
    let keep_bytes = match (old.get(same), blocks.first_mut()) {
        (Some(old), Some(new)) => remove_shared_start(old, new),
        _ => 0,
    };
    ItemGrowth {
        text: added.to_owned(),
        drop_blocks: old.len() - same,
        keep_bytes,
        blocks,
        ..ItemGrowth::default()
    }
}

/// The blocks of the open segment and of all that follow it.
fn render_from(segments: &mut Segments, text: &str) -> Vec<Block> {
    let mut blocks = Vec::new();
    while let Some(closed) = segments.close(text) {
        blocks.extend(render_markdown(&closed));
    }
    blocks.extend(render_markdown(&segments.open(text)));
    blocks
}

/// Takes off `new` the start that it shares with `old`, and says how many bytes that was.
fn remove_shared_start(old: &Block, new: &mut Block) -> usize {
    let Some(content) = new.content_mut() else {
        return 0;
    };
    let pairs = old.content().bytes().zip(content.bytes());
    let shared = content.floor_char_boundary(pairs.take_while(|(a, b)| a == b).count());
    content.drain(..shared);
    shared
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 24,
            rng_seed: RngSeed::Fixed(1),
            ..Default::default()
        })]

        #[test]
        fn a_client_that_joins_at_any_time_has_the_blocks_of_one_that_joins_last(
            pieces in prop::collection::vec(
                r"(```|\n|\n\n|- |1\. |\|a\|b\|\n|\|-\|-\|\n|\*\*|\[a\]\(https://a\.test\)|語|  |words and words ){1,120}",
                1..40,
            ),
            joins_after in 0..20usize,
        ) {
            let (before, after) = pieces.split_at(joins_after.min(pieces.len()));
            let mut text = before.concat();
            let mut blocks = render_from(&mut Segments::default(), &text);
            let mut segments = Segments::default();
            for piece in after {
                text.push_str(piece);
                growth(&mut segments, &text, text.len() - piece.len()).apply(&mut blocks);
            }
            prop_assert!(blocks.ends_with(&end_of(&text).1));
            prop_assert_eq!(blocks, render_from(&mut Segments::default(), &text));
        }
    }
}
