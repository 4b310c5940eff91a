//! Line icons, each one path on a grid of 24.

use leptos::{prelude::*, svg};

/// Draws one of [`icons`]. It is decoration: name the control that holds it.
pub fn icon(path: &'static str) -> AnyView {
    let shape = svg::path().attr("d", path);
    svg::svg()
        .attr("class", "icon")
        .attr("viewBox", "0 0 24 24")
        .attr("aria-hidden", "true")
        .child(shape)
        .into_any()
}

pub mod icons {
    pub const ALERT: &str = "M12 4 2.5 20h19zM12 10v4.5M12 17.3v.2";
    pub const ARCHIVE: &str = "M3 5h18v4H3zM5 9v10h14V9M10 13h4";
    pub const ATTACH: &str = "m19 11-7.5 7.5a4.6 4.6 0 0 1-6.5-6.5l8-8a3.2 3.2 0 0 1 4.5 4.5l-8 8a1.5 1.5 0 0 1-2.2-2.2l7.2-7.3";
    pub const BACK: &str = "m15 5-7 7 7 7";
    pub const BELL: &str = "M6 16v-5a6 6 0 0 1 12 0v5l1.5 2h-15zM10 21h4";
    pub const CAMERA: &str = "M3 8h4l2-3h6l2 3h4v11H3zM12 10a3 3 0 1 0 0 6 3 3 0 0 0 0-6";
    pub const CHANGES: &str = "M12 4v10M7 9h10M7 19h10";
    pub const CHECK: &str = "m5 12.5 4.5 4.5L19 7.5";
    pub const CLOCK: &str = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 7v5l3 2";
    pub const CLOSE: &str = "m6 6 12 12M18 6 6 18";
    pub const COPY: &str = "M9 9h11v11H9zM5 15H4V4h11v1";
    pub const DEVICE: &str =
        "M8 3h8a2 2 0 0 1 2 2v14a2 2 0 0 1-2 2H8a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2M11 18h2";
    pub const DOWN: &str = "m6 9 6 6 6-6";
    pub const EDIT: &str = "m4 20 1-4L16.5 4.5l3 3L8 19zM14 7l3 3";
    pub const EXPAND: &str = "M14 4h6v6M10 20H4v-6M20 4l-6 6M4 20l6-6";
    pub const FILE: &str = "M6 3h8l4 4v14H6zM14 3v4h4";
    pub const FOLDER: &str =
        "M3 7a2 2 0 0 1 2-2h4l2 2.5h8a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2z";
    pub const FORWARD: &str = "m14 6 6 6-6 6M20 12H10a6 6 0 0 0-6 6";
    pub const IMAGE: &str = "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 5M15.5 9h.1";
    pub const INBOX: &str = "M3 13 6 5h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5";
    pub const LOGO: &str = "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-6l-5 4v-4H6a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3M8.5 10.5l2.5 2.5 4.5-5";
    pub const MIC: &str =
        "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V21";
    pub const MORE: &str = "M5 11.5v1M12 11.5v1M19 11.5v1";
    pub const NEXT: &str = "m9 5 7 7-7 7";
    pub const PIN: &str = "M8 4h8M10 4v6l-3 4h10l-3-4V4M12 14v6";
    pub const PLUS: &str = "M12 5v14M5 12h14";
    pub const REFRESH: &str = "M19.5 12a7.5 7.5 0 1 1-2.4-5.5L19.5 9M19.5 4v5h-5";
    pub const REPLY: &str = "m10 6-6 6 6 6M4 12h10a6 6 0 0 1 6 6";
    pub const REVIEW: &str = "M2.5 12S6 5.5 12 5.5 21.5 12 21.5 12 18 18.5 12 18.5 2.5 12 2.5 12M12 9.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5";
    pub const SEARCH: &str = "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14M20 20l-4-4";
    pub const SEND: &str = "M12 19V5M6 11l6-6 6 6";
    pub const SETTINGS: &str = "M4 7h9M17 7h3M4 17h3M11 17h9M15 5a2 2 0 1 0 0 4 2 2 0 0 0 0-4M9 15a2 2 0 1 0 0 4 2 2 0 0 0 0-4";
    pub const SHRINK: &str = "M20 10h-6V4M4 14h6v6M14 10l6-6M10 14l-6 6";
    pub const STOP: &str = "M7 7h10v10H7z";
    pub const TERMINAL: &str = "m5 7 5 5-5 5M13 17h6";
    pub const TRASH: &str = "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13";
    pub const UNDO: &str = "M9 5 4 10l5 5M4 10h11a5 5 0 0 1 0 10h-3";
    pub const UP: &str = "m6 15 6-6 6 6";
}
