//! The last thing that an agent said, which tells why it asks.

/// Only this much of a reply's end is looked at.
const TAIL_BYTES: usize = 2_000;
const MAX_CHARS: usize = 200;

/// The last sentence of some markdown, as plain words. Code blocks are passed over.
pub fn last_sentence(markdown: &str) -> String {
    let start = markdown.ceil_char_boundary(markdown.len().saturating_sub(TAIL_BYTES));
    let mut text = markdown[start..].trim_end();
    while let Some((before, _code)) = text
        .strip_suffix("```")
        .and_then(|it| it.rsplit_once("```"))
    {
        text = before.trim_end();
    }
    let line = text.lines().next_back().unwrap_or_default();
    let ends = [". ", "! ", "? ", "。"];
    let body = line.trim_end_matches('。');
    let after = |end: &str| body.rfind(end).map(|at| at + end.len());
    let sentence = &line[ends.into_iter().filter_map(after).max().unwrap_or(0)..];
    let words = sentence.trim_start_matches(['#', '-', '>', ' ']);
    let words = words.replace("**", "").replace('`', "");
    beckon_web::state::text::excerpt(&words, MAX_CHARS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_end_of_the_prose() {
        for (reply, sentence) in [
            (
                "It fails. I will edit `a.rs` **now**:\n",
                "I will edit a.rs now:",
            ),
            ("# Plan\n\n- Read it\n- Run v1.2 again.", "Run v1.2 again."),
            ("First. Run this:\n```sh\nrm a. b\n```\n", "Run this:"),
            ("读完了。现在运行测试。", "现在运行测试。"),
            ("", ""),
        ] {
            assert_eq!(last_sentence(reply), sentence);
        }
    }
}
