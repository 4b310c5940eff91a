//! A QR code, in a form that the app can draw.

use anyhow::{Context, Result};
use beckon_web::ws_types::phone::QrDrawing;
use qrcode::{Color, QrCode};

/// A scanner needs this many light squares around the code.
const MARGIN: usize = 4;

/// The code of a text.
pub fn draw(text: &str) -> Result<QrDrawing> {
    let code = QrCode::new(text).context("that is too long for a QR code")?;
    let width = code.width();
    let mut path = String::new();
    for (index, colour) in code.to_colors().into_iter().enumerate() {
        if colour == Color::Dark {
            path += &format!(
                "M{} {}h1v1h-1z",
                MARGIN + index % width,
                MARGIN + index / width
            );
        }
    }
    Ok(QrDrawing {
        size: width + 2 * MARGIN,
        path,
    })
}
