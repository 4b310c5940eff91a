//! Which part of a chat is drawn, so that a long one costs no more than a short one.
//!
//! Rows come and go in chunks, one chunk at each end at a time. That keeps each frame short, and it is the only
//! change at the top for which Leptos's keyed list leaves the other rows where they are.

use std::ops::Range;

/// A chunk holds the rows of this many `seq` numbers, so no row ever changes its chunk.
pub const CHUNK_ROWS: i64 = 2;
/// More is drawn when the view is this near an end.
pub const EDGE_PX: i32 = 800;
const FIRST_CHUNKS: usize = 15;
/// With no more than this many, none is dropped.
const KEPT_CHUNKS: usize = 18;
/// A hidden tab takes no steps, and must not pile up rows.
const MOST_CHUNKS: usize = 120;

pub fn chunk_of(seq: i64) -> i64 {
    seq.div_euclid(CHUNK_ROWS)
}

/// The first and the last chunk that are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window(i64, i64);

/// The pixels that are drawn beyond one side of the view.
#[derive(Clone, Copy, Debug)]
pub struct Slack {
    pub all: i32,
    /// At least this many would be left without the outermost chunk.
    pub inner: i32,
}

impl Window {
    pub const NEWEST: Self = Self(i64::MAX, i64::MAX);

    /// A window that begins with this chunk.
    pub fn starting_at(chunk: i64) -> Self {
        Self(chunk, chunk + FIRST_CHUNKS as i64)
    }

    /// Its place among `chunks`, which are in order. If its rows have gone, that is the newest.
    pub fn within(self, chunks: &[i64]) -> Range<usize> {
        let start = chunks.partition_point(|it| *it < self.0);
        let end = chunks.partition_point(|it| *it <= self.1);
        if start < end {
            start..end.min(start + MOST_CHUNKS)
        } else {
            chunks.len().saturating_sub(FIRST_CHUNKS)..chunks.len()
        }
    }

    /// One step towards having enough on both sides of the view, and not much more.
    pub fn step(self, chunks: &[i64], above: Slack, below: Slack) -> Self {
        let Range { start, end } = self.within(chunks);
        let growth = |slack: Slack| match slack {
            Slack { all: ..EDGE_PX, .. } => 1,
            Slack { inner, .. } if inner > EDGE_PX && end - start > KEPT_CHUNKS => -1,
            _ => 0,
        };
        let start = start.saturating_add_signed(-growth(above));
        let end = end.saturating_add_signed(growth(below));
        let Some(&first) = chunks.get(start) else {
            return Self::NEWEST;
        };
        // At the end it stays open, so that new rows are drawn as they come.
        Self(
            first,
            if end < chunks.len() {
                chunks[end - 1]
            } else {
                i64::MAX
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEAR: Slack = Slack { all: 0, inner: 0 };
    const FAR: Slack = Slack {
        all: 9000,
        inner: 8000,
    };

    #[test]
    fn it_slides_a_chunk_at_a_time_over_gaps_to_either_end() {
        let (chunks, mut window): (Vec<i64>, _) =
            ((-50..50).map(|it| it * 7).collect(), Window::NEWEST);
        for (above, below, last) in [
            (NEAR, FAR, 0..KEPT_CHUNKS),
            (FAR, NEAR, 100 - KEPT_CHUNKS..100),
        ] {
            for _ in 0..120 {
                let before = window.within(&chunks);
                window = window.step(&chunks, above, below);
                let after = window.within(&chunks);
                assert!(
                    before.start.abs_diff(after.start) <= 1 && before.end.abs_diff(after.end) <= 1
                );
            }
            assert_eq!(window.within(&chunks), last);
        }
    }

    #[test]
    fn a_tall_chunk_that_reaches_the_view_is_kept() {
        let (chunks, tall): (Vec<i64>, _) = (
            (0..40).collect(),
            Slack {
                all: 9000,
                inner: -10,
            },
        );
        assert_eq!(Window(5, 30).step(&chunks, tall, tall), Window(5, 30));
    }

    #[test]
    fn it_takes_new_rows_at_the_end_and_outlives_its_own() {
        assert_eq!(
            Window::NEWEST.step(&[1, 2], NEAR, NEAR).within(&[1, 2, 3]),
            0..3
        );
        assert_eq!(Window(7, 9).within(&[1, 2]), 0..2);
        assert_eq!(Window(7, 9).step(&[], NEAR, NEAR), Window::NEWEST);
    }
}
