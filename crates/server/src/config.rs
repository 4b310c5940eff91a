//! The optional `config.toml`.

#[derive(Clone, Debug, Default)]
pub struct Config {}
