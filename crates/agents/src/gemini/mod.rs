//! Gemini CLI: dialogs from the pane, arguments and the chat from its chat file.
