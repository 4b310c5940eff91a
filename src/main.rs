//! Starts the web app.

#[cfg(target_arch = "wasm32")]
fn main() {
    leptos::mount::mount_to_body(beckon_web::components::App);
}

#[cfg(not(target_arch = "wasm32"))]
fn main() -> std::process::ExitCode {
    eprintln!(
        "This is Beckon's web app, which runs in a browser. For the server, run `scripts/run`."
    );
    std::process::ExitCode::FAILURE
}
