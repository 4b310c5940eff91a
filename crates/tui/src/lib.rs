mod backend;
pub use backend::*;
pub async fn run(_: impl Backend, _: Option<beckon_web::ws_types::SessionId>) -> anyhow::Result<()> {
    anyhow::bail!("not built")
}
