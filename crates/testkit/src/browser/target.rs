//! Ways to name an element.

use serde::Serialize;

/// The first visible element that fits. A plain `&str` is a CSS selector.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Target {
    selector: String,
    name: Option<String>,
    text: Option<String>,
    scope: Option<String>,
}

pub fn css(selector: &str) -> Target {
    Target {
        selector: selector.into(),
        ..Target::default()
    }
}

/// A button, link or the like, by its label: its `aria-label` or `aria-labelledby`, else the first line of its text.
pub fn button(name: &str) -> Target {
    let roles = "button, a, summary, [role=button], [role=tab], [role=option], [role^=menuitem]";
    Target {
        name: Some(name.into()),
        ..css(roles)
    }
}

/// An input by its label or placeholder.
pub fn field(name: &str) -> Target {
    Target {
        name: Some(name.into()),
        ..css("input, textarea, select")
    }
}

impl Target {
    /// Only inside an element that matches this selector.
    pub fn within(self, scope: &str) -> Self {
        Self {
            scope: Some(scope.into()),
            ..self
        }
    }

    /// Only if its visible text contains this.
    pub fn with_text(self, text: &str) -> Self {
        Self {
            text: Some(text.into()),
            ..self
        }
    }
}

impl From<&str> for Target {
    fn from(selector: &str) -> Self {
        css(selector)
    }
}

/// Defines `found`: the elements that fit the target in `arguments[0]`.
pub(super) const FIND: &str = r#"
    const { selector, name, text, scope } = arguments[0];
    const names = (e) => [
        e.ariaLabel, e.ariaLabelledByElements?.[0]?.innerText, e.labels?.[0]?.innerText, e.placeholder, e.innerText,
    ];
    const found = [...document.querySelectorAll(selector)].filter((e) =>
        e.checkVisibility({ visibilityProperty: true })
        && (scope === null || e.parentElement.closest(scope))
        && (name === null || names(e).some((label) => label?.trim().split("\n")[0] === name))
        && (text === null || e.innerText.includes(text)));
"#;
