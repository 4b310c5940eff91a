//! Printing. Text from agents never reaches the terminal as escapes.

use std::{
    fmt::Display,
    io::{self, Read, Write},
};

use anyhow::{Context, Result, ensure};
use beckon_web::{
    state::text::reveal,
    ws_types::{MAX_TEXT_BYTES, Millis},
};
use serde::Serialize;

use crate::args::Format;

pub fn line(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", reveal(&text.to_string()))?)
}

pub fn json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(
        io::stdout(),
        "{}",
        serde_json::to_string_pretty(value)?
    )?)
}

/// The items as JSON, or as aligned columns.
pub fn list<T: Serialize, const N: usize>(
    format: Format,
    items: &[T],
    head: [&str; N],
    row: impl Fn(&T) -> [String; N],
) -> Result<()> {
    if format.json {
        return json(&items);
    }
    let rows: Vec<_> = [head.map(str::to_owned)]
        .into_iter()
        .chain(items.iter().map(row))
        .collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    rows.iter().try_for_each(|row| {
        let cells: Vec<_> = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}"))
            .collect();
        line(cells.join("  ").trim_end())
    })
}

pub fn time(at: Millis) -> String {
    let at = jiff::Timestamp::from_millisecond(at as i64).unwrap_or_default();
    at.to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%Y-%m-%d %H:%M:%S")
        .to_string()
}

/// The argument, or stdin if it is `-`.
pub fn text_or_stdin(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut bytes = Vec::new();
    io::stdin()
        .take(MAX_TEXT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MAX_TEXT_BYTES,
        "the input is longer than 1 MiB"
    );
    let text = String::from_utf8(bytes).context("the input is not UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
