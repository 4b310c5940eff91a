//! Claude Code: prompts by hooks, the chat from its transcript file.
