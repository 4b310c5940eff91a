//! The network requests that a prompt holds.

use crate::ws_types::{Action, PromptContent};

/// Requests to one host that wait at Beckon's proxy.
pub struct HeldRequests<'a> {
    /// The host and port.
    pub address: String,
    /// Each request's method and path, or that it is a tunnel.
    pub lines: Vec<&'a str>,
}

impl<'a> HeldRequests<'a> {
    /// `None` for any other prompt, such as an agent's own fetch.
    pub fn of(content: &'a PromptContent) -> Option<Self> {
        let (Some(Action::Network { url: None, .. }) | None) = &content.action else {
            return None;
        };
        let input = content.tool_input.as_ref()?;
        let is_the_proxys =
            content.tool_name.as_deref() == Some("Network") && input.as_object()?.len() == 3;
        let lines = input["requests"].as_array().filter(|_| is_the_proxys)?;
        Some(Self {
            address: format!("{}:{}", input["host"].as_str()?, input["port"].as_u64()?),
            lines: lines.iter().map(|it| it.as_str()).collect::<Option<_>>()?,
        })
    }

    /// One of the lines with its host: `DELETE example.com:80/items/7`.
    pub fn name(&self, line: &str) -> String {
        match line.split_once(" /") {
            Some((method, path)) => format!("{method} {}/{path}", self.address),
            None => format!("{}: {line}", self.address),
        }
    }

    /// All of them, run together.
    pub fn summary(&self) -> String {
        match self.lines[..] {
            [only] => self.name(only),
            _ => format!(
                "{} requests to {}: {}",
                self.lines.len(),
                self.address,
                self.lines.join(", ")
            ),
        }
    }
}
