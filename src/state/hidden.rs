//! Characters that can make text read differently from what it is, and how they are spelt out.

/// Whether a character draws nothing, passes for a plain space, or changes how its neighbours are drawn.
/// Such characters can make a command read differently from how it runs.
pub fn is_hidden(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || (c.is_whitespace() && !c.is_ascii())
        // Unicode's Default_Ignorable_Code_Point, the blank braille cell, and the annotation marks.
        || matches!(c,
            '\u{AD}' | '\u{34F}' | '\u{61C}' | '\u{115F}'..='\u{1160}' | '\u{17B4}'..='\u{17B5}'
            | '\u{180B}'..='\u{180F}' | '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{206F}'
            | '\u{2800}' | '\u{3164}' | '\u{FE00}'..='\u{FE0F}' | '\u{FEFF}' | '\u{FFA0}' | '\u{FFF0}'..='\u{FFFB}'
            | '\u{1BCA0}'..='\u{1BCA3}' | '\u{1D173}'..='\u{1D17A}' | '\u{E0000}'..='\u{E0FFF}')
}

/// The hidden characters that even prose must not keep: controls, and those that reorder the text around them.
pub fn is_disruptive(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// How a hidden character is spelt out: `‹U+202E›`.
pub fn spell(c: char) -> String {
    format!("‹U+{:04X}›", u32::from(c))
}

/// The text with every hidden character spelt out.
pub fn reveal(text: &str) -> String {
    spell_out(text, is_hidden)
}

/// The text with each of these characters spelt out.
pub fn spell_out(text: &str, is_spelt: fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_spelt(c) {
            shown.push_str(&spell(c))
        } else {
            shown.push(c)
        }
    }
    shown
}
