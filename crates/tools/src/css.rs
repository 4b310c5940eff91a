//! Drops comments and spaces from CSS. It rewrites nothing, so it needs to know no CSS feature.

/// Space beside these never matters. Before a colon it does: `a :hover` is not `a:hover`.
const TIGHT: [char; 5] = ['{', '}', ';', ',', '>'];

pub fn minify(css: &str) -> String {
    let mut out = String::with_capacity(css.len());
    let mut rest = css;
    let mut spaced = false;
    while let Some(first) = rest.chars().next() {
        if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").map_or("", |(_, after)| after);
            continue;
        }
        let (token, after) = rest.split_at(token_len(rest, first));
        rest = after;
        if first.is_ascii_whitespace() {
            spaced = true;
            continue;
        }
        let needs_space = !out.is_empty() && !out.ends_with(TIGHT) && !out.ends_with(':') && !TIGHT.contains(&first);
        if std::mem::take(&mut spaced) && needs_space {
            out.push(' ');
        }
        out.push_str(token);
    }
    out
}

/// A whole quoted string, or one character.
fn token_len(css: &str, first: char) -> usize {
    if !matches!(first, '"' | '\'') {
        return first.len_utf8();
    }
    let mut escaped = false;
    for (at, c) in css.char_indices().skip(1) {
        if c == first && !escaped {
            return at + 1;
        }
        escaped = c == '\\' && !escaped;
    }
    css.len()
}

#[cfg(test)]
mod tests {
    use super::minify;

    #[test]
    fn spaces_that_mean_something_stay() {
        let css = "/* it's */\n.a :not(b) > c,\nd {\n  width: calc(1px + 2%);\n  content: \"a ; /* \\\" */ \";\n}\n";
        assert_eq!(minify(css), r#".a :not(b)>c,d{width:calc(1px + 2%);content:"a ; /* \" */ ";}"#);
    }
}
