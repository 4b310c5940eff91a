//! Turns the compiled web app and its sources into the files that the server embeds.
