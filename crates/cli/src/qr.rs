//! A pairing link, as a terminal shows it.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use beckon_web::ws_types::access::Pairing;
use qrcode::{QrCode, render::unicode::Dense1x2};

use crate::output;

/// Prints its QR code, its address and its code.
pub fn show(pairing: &Pairing) -> Result<()> {
    // A scanner needs dark on light, whatever the terminal's own colours are.
    let (paper, plain) = if io::stdout().is_terminal() {
        ("\x1b[30;107m", "\x1b[0m")
    } else {
        ("", "")
    };
    let code = QrCode::new(&pairing.url)?.render::<Dense1x2>().build();
    code.lines()
        .try_for_each(|row| writeln!(io::stdout(), "{paper}{row}{plain}"))?;
    output::line(format!(
        "Open {}\nor type the code {} in the app. It works once, for ten minutes.",
        pairing.url, pairing.code
    ))
}
