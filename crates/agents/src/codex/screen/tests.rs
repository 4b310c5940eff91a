//! The composer, in each of its looks.

use super::*;
use crate::codex::recorded;

fn composer_in(name: &str) -> Composer {
    let view = read_pane(&recorded::screen(name));
    view.composer().cloned().expect(name)
}

#[test]
fn an_idle_composer_is_found_in_a_band_and_inline() {
    for name in ["band-idle", "band-after-turn", "inline-idle"] {
        let composer = composer_in(name);
        assert_eq!(composer.text, "Ask Codex to do anything", "{name}");
        assert!(!composer.is_working() && !composer.is_typed_in, "{name}");
    }
}

#[test]
fn its_mark_and_its_suggestion_may_be_any() {
    let mut screen = recorded::screen("band-after-turn");
    screen.text = screen.text.replace("› Ask Codex", "❱ Tell me");
    let view = read_pane(&screen);
    assert_eq!(view.composer().unwrap().text, "Tell me to do anything");
}

#[test]
fn a_draft_may_have_empty_lines() {
    let composer = composer_in("band-draft");
    assert_eq!(composer.text, "one\n\n  three");
    assert!(composer.has_message());
    assert!(composer_in("band-completions").has_command());
}

#[test]
fn a_running_turn_names_its_key_and_its_retries() {
    let working = composer_in("inline-working");
    assert_eq!(working.interrupt_key.as_deref(), Some("esc"));
    let text = recorded::screen("inline-retrying").text;
    let (status, detail) = retry(&text, &composer_in("inline-retrying")).unwrap();
    assert_eq!(status, "Reconnecting... 1/5");
    assert!(detail.starts_with("We’re currently"), "{detail}");
}

#[test]
fn a_dialog_or_a_panel_is_no_composer_wherever_the_cursor_is() {
    for name in ["inline-approval", "band-status"] {
        let mut screen = recorded::screen(name);
        for row in 0..30 {
            screen.cursor = ScreenCursor {
                column: 4,
                row,
                visible: true,
            };
            assert_eq!(read_pane(&screen).composer(), None, "{name}, row {row}");
        }
    }
    assert_eq!(
        read_pane(&recorded::screen("band-status")),
        ScreenView::Menu
    );
}
