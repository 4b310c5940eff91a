//! Bundles the web app with nothing but cargo, so that `cargo install --git` gives a whole Beckon.

use std::{
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const WASM: &str = "wasm32-unknown-unknown";
const SOURCES: [&str; 8] = [
    "src",
    "style",
    "public",
    "index.html",
    "Cargo.toml",
    "Cargo.lock",
    ".cargo",
    "crates/tools",
];

/// What the outer build sets for native code, and what would stop the inner build from being reused.
const OUTER_SETTINGS: [&str; 6] = [
    "RUSTFLAGS",
    "CARGO_ENCODED_RUSTFLAGS",
    "RUSTC_WORKSPACE_WRAPPER",
    "CLIPPY_ARGS",
    "CARGO_BUILD_TARGET",
    "CARGO_BUILD_BUILD_DIR",
];

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            println!("cargo::error={error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    println!("cargo::rerun-if-env-changed=BECKON_APP_DIST");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?)
        .join("../..")
        .canonicalize()?;
    let release = env::var("PROFILE")? == "release";
    let source = match env::var_os("BECKON_APP_DIST").map(|dist| root.join(dist)) {
        Some(dist) if release => {
            println!("cargo::rerun-if-changed={}", dist.display());
            embed(&dist)?
        }
        Some(dist) => format!("Source::Folder({dist:?})"),
        None => embed(&bundle(&root, &out, release)?)?,
    };
    Ok(fs::write(out.join("source.rs"), source)?)
}

fn bundle(root: &Path, out: &Path, release: bool) -> Result<PathBuf> {
    for source in SOURCES
        .map(|name| root.join(name))
        .iter()
        .filter(|path| path.exists())
    {
        println!("cargo::rerun-if-changed={}", source.display());
    }
    require_wasm_target()?;
    // The outer build holds its own folder's lock. This one is outside `OUT_DIR`, so builds and lints share it.
    let target = out
        .ancestors()
        .find(|folder| folder.join("CACHEDIR.TAG").exists())
        .unwrap_or(out)
        .join("web");
    let dist = out.join("dist");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root).env("CARGO_TARGET_DIR", target);
    cargo.args(
        "run --package beckon-tools --features bindgen --profile tools --bin bundle --".split(' '),
    );
    cargo.arg(&dist).args(release.then_some("--release"));
    for name in OUTER_SETTINGS {
        cargo.env_remove(name);
    }
    if !cargo.status()?.success() {
        return Err("the web app did not build; the cause is in the output below".into());
    }
    Ok(dist)
}

fn require_wasm_target() -> Result<()> {
    let rustc = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", WASM])
        .output()?;
    if Path::new(String::from_utf8(rustc.stdout)?.trim()).is_dir() {
        return Ok(());
    }
    Err(format!(
        "Beckon's web app needs Rust's {WASM} target. Run `rustup target add {WASM}` and try again."
    )
    .into())
}

/// An expression that holds every file of a bundle.
fn embed(dist: &Path) -> Result<String> {
    let manifest = fs::read_to_string(dist.join("manifest.tsv"))
        .map_err(|error| format!("{} holds no bundle of the web app: {error}", dist.display()))?;
    let served = manifest.lines().filter_map(|line| line.split('\t').next());
    let encoded =
        served.flat_map(|path| ["", ".gz", ".br"].map(|suffix| format!("{path}{suffix}")));
    let entries: Vec<_> = (encoded.chain(["manifest.tsv".into(), "build-id".into()]))
        .filter(|name| dist.join(name).exists())
        .map(|name| format!("({name:?}, include_bytes!({:?}))", dist.join(&name)))
        .collect();
    Ok(format!("Source::Embedded(&[{}])", entries.join(",\n")))
}
