//! Cuts growing markdown into pieces that can each be rendered alone.
//!
//! Rendering all of a reply for each few words costs the square of its length. So only the last
//! segment of a streaming reply is open, and once that is full it is closed and never rendered
//! again. A cut falls between two blocks where it can. Inside a long code block or table, the next
//! segment repeats the fence or the header. The finished reply is rendered whole, with no seams.

/// The most text in one segment.
pub const SEGMENT_BYTES: usize = 4 << 10;

/// A longer fence or table header is not repeated.
const MAX_LEAD_BYTES: usize = SEGMENT_BYTES / 4;

/// A place in a text that only ever grows. The cuts depend on the text alone, not on how it came.
#[derive(Clone, Debug, Default)]
pub struct Segments {
    /// Where the open segment begins.
    start: usize,
    /// The lines that put the open segment in its code block or table.
    lead: String,
}

impl Segments {
    /// Where the open segment begins.
    pub fn start(&self) -> usize {
        self.start
    }

    /// The open segment's markdown.
    pub fn open(&self, text: &str) -> String {
        [&self.lead, &text[self.start..]].concat()
    }

    /// Closes the open segment if it is over full, and gives its markdown.
    pub fn close(&mut self, text: &str) -> Option<String> {
        let rest = &text[self.start..];
        if rest.len() <= SEGMENT_BYTES {
            return None;
        }
        let window = &rest[..rest.floor_char_boundary(SEGMENT_BYTES)];
        let (length, context) = best_cut(&self.lead, window);
        let closed = [&self.lead, &window[..length]].concat();
        self.lead = context.lead();
        self.start += length;
        Some(closed)
    }
}

/// How little a cut before a line disturbs, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Seam {
    InsideItem,
    BetweenLines,
    BetweenBlocks,
}

/// Where to end a segment, and what is open at that place.
fn best_cut<'a>(lead: &'a str, window: &'a str) -> (usize, Context<'a>) {
    let mut context = Context::default();
    for line in lead.lines() {
        context.read(line);
    }
    let mut best: Option<(Seam, usize, Context)> = None;
    let mut offset = 0;
    for line in window.split_inclusive('\n') {
        let seam = context.seam_before(line);
        let is_far_enough = match seam {
            Seam::BetweenBlocks => offset > 0,
            _ => offset >= window.len() / 2,
        };
        if is_far_enough && best.is_none_or(|(so_far, ..)| seam >= so_far) {
            best = Some((seam, offset, context));
        }
        if line.ends_with('\n') {
            context.read(line);
        }
        offset += line.len();
    }
    if let Some((_, offset, context)) = best {
        return (offset, context);
    }
    let space = window.rfind(' ').filter(|at| *at >= window.len() / 2);
    (space.map_or(window.len(), |at| at + 1), context)
}

/// What the lines so far have left open.
#[derive(Clone, Copy, Default)]
struct Context<'a> {
    /// The line that opened a code block.
    fence: Option<&'a str>,
    /// A table's first two lines.
    header: Option<[&'a str; 2]>,
    previous: &'a str,
}

impl<'a> Context<'a> {
    fn read(&mut self, line: &'a str) {
        let line = line.trim();
        if let Some(opening) = self.fence {
            if line.starts_with(fence_of(opening)) && fence_of(line) == line {
                self.fence = None;
            }
        } else if opens_code(line) {
            self.fence = Some(line);
            self.header = None;
        } else if line.is_empty() {
            self.header = None;
        } else if self.header.is_none() && self.previous.contains('|') && is_table_rule(line) {
            self.header = Some([self.previous, line]);
        }
        self.previous = line;
    }

    fn seam_before(&self, line: &str) -> Seam {
        if self.fence.is_some() {
            Seam::BetweenLines
        } else if line.starts_with(char::is_whitespace) {
            Seam::InsideItem
        } else if self.previous.is_empty() {
            Seam::BetweenBlocks
        } else {
            Seam::BetweenLines
        }
    }

    fn lead(&self) -> String {
        let lead = match (self.fence, self.header) {
            (Some(fence), _) => format!("{fence}\n"),
            (None, Some([names, rule])) => format!("{names}\n{rule}\n"),
            (None, None) => String::new(),
        };
        if lead.len() > MAX_LEAD_BYTES {
            return String::new();
        }
        lead
    }
}

/// The run of backticks or tildes that a line starts with.
fn fence_of(line: &str) -> &str {
    let mark = if line.starts_with('~') { '~' } else { '`' };
    &line[..line.len() - line.trim_start_matches(mark).len()]
}

fn opens_code(line: &str) -> bool {
    let fence = fence_of(line);
    fence.len() >= 3 && !line[fence.len()..].contains('`')
}

fn is_table_rule(line: &str) -> bool {
    line.contains('-') && line.chars().all(|c| matches!(c, '|' | '-' | ':' | ' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(text: &str) -> Vec<String> {
        let mut segments = Segments::default();
        let mut all = Vec::from_iter(std::iter::from_fn(|| segments.close(text)));
        all.push(segments.open(text));
        all
    }

    #[test]
    fn prose_is_cut_between_paragraphs_and_loses_nothing() {
        let text = "Ein schöner Satz.\nUnd noch einer.\n\n".repeat(1000);
        let all = cut(&text);
        assert!(all.len() > 8 && all.iter().all(|it| it.ends_with("\n\n")));
        assert_eq!(all.concat(), text);
    }

    #[test]
    fn one_long_line_is_cut_between_words_or_characters() {
        let words = cut(&"word ".repeat(3000));
        assert!(words.len() > 2 && words.iter().all(|it| it.starts_with("word ")));
        let text = "語".repeat(5000);
        assert_eq!(cut(&text).concat(), text);
    }

    #[test]
    fn a_code_block_and_a_table_go_on_in_the_next_segment() {
        for (lead, line) in [("````rust\n", "```\n\nx\n"), ("|a|b|\n|-|:-|\n", "|1|2|\n")] {
            let text = format!("{lead}{}", line.repeat(3000));
            let all = cut(&text);
            let rest: Vec<_> = all
                .iter()
                .map(|it| it.strip_prefix(lead).unwrap())
                .collect();
            assert!(all.len() > 3);
            assert_eq!(rest.concat(), line.repeat(3000));
        }
    }

    #[test]
    fn a_closed_code_block_is_not_repeated() {
        let text = format!("```\nx\n```\n{}", "- item\n".repeat(2000));
        assert_eq!(cut(&text).concat(), text);
    }
}
