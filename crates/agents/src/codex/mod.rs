//! Codex: prompts and the chat from a private app-server.
