//! Builds the web app into a folder. Run it from the repository's root.

use std::{
    env, fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use beckon_tools::{Bundle, Program, Sources};
use clap::Parser;

const WASM: &str = "wasm32-unknown-unknown";

/// Less inlining and no reordering compress better. Stripping removes the section that lists the features rustc used,
/// so wasm-opt has to be told.
const WASM_OPT: &str = "-Oz --converge --one-caller-inline-max-function-size 40 --skip-pass=reorder-functions \
    --enable-bulk-memory --enable-multivalue --enable-mutable-globals \
    --enable-nontrapping-float-to-int --enable-reference-types --enable-sign-ext";

#[derive(Parser)]
struct Args {
    /// The folder to write. An earlier bundle there is replaced.
    out: PathBuf,
    /// Make it small, not quickly.
    #[arg(long)]
    release: bool,
    /// Use this compiled app and build none.
    #[arg(long)]
    wasm: Option<PathBuf>,
    /// Print each file's size with brotli, and fail if together they pass this many bytes.
    #[arg(long)]
    budget: Option<usize>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let wasm = args.wasm.map_or_else(|| compile(args.release), Ok)?;
    let mut program = bind(&wasm, args.release)?;
    clear(&args.out)?;
    if args.release {
        program.wasm = shrink(program.wasm, &args.out.join("unoptimised.wasm"))?;
    }
    let bundle = Bundle::new(Sources::read(Path::new("."))?, program)?;
    let sizes = write(&bundle, &args.out, args.release)?;
    if let Some(budget) = args.budget {
        let total: usize = sizes.iter().map(|(_, size)| size).sum();
        for (path, size) in sizes.into_iter().chain([("in all", total)]) {
            println!("{size:>8} {path}");
        }
        ensure!(
            total <= budget,
            "the web app is {total} bytes on the wire, over its budget of {budget}"
        );
    }
    Ok(())
}

fn compile(release: bool) -> Result<PathBuf> {
    let (profile, folder) = if release {
        ("wasm-release", "wasm-release")
    } else {
        ("dev", "debug")
    };
    let status = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
        .args([
            "build",
            "--package",
            "beckon-web",
            "--bin",
            "beckon-web",
            "--target",
            WASM,
            "--profile",
            profile,
        ])
        .status()?;
    ensure!(status.success(), "the web app did not compile");
    let target = PathBuf::from(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    Ok(target.join(WASM).join(folder).join("beckon-web.wasm"))
}

fn bind(wasm: &Path, release: bool) -> Result<Program> {
    let mut output = wasm_bindgen_cli_support::Bindgen::new()
        .input_path(wasm)
        .web(true)?
        .omit_default_module_path(true)
        .demangle(false)
        .remove_name_section(true)
        .remove_producers_section(true)
        .debug(!release)
        .generate_output()?;
    let imports_scripts =
        !output.local_modules().is_empty() || output.snippets().values().any(|js| !js.is_empty());
    ensure!(
        !imports_scripts,
        "wasm-bindgen's JavaScript snippets are not bundled; put the script in public/"
    );
    Ok(Program {
        glue: output.js().to_owned(),
        wasm: output.wasm_mut().emit_wasm(),
    })
}

/// Runs wasm-opt, if it is installed.
fn shrink(wasm: Vec<u8>, scratch: &Path) -> Result<Vec<u8>> {
    fs::write(scratch, &wasm)?;
    let run = Command::new("wasm-opt")
        .args(WASM_OPT.split_whitespace())
        .arg(scratch)
        .args(["-o", "-"])
        .output();
    fs::remove_file(scratch)?;
    match run {
        Ok(run) if run.status.success() => Ok(run.stdout),
        Ok(run) => bail!(
            "wasm-opt failed; update it or take it off PATH: {}",
            String::from_utf8_lossy(&run.stderr)
        ),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(wasm),
        Err(error) => Err(error).context("cannot run wasm-opt"),
    }
}

/// Leaves an empty folder, and deletes nothing but an earlier bundle.
fn clear(out: &Path) -> Result<()> {
    if out.join("manifest.tsv").exists() {
        fs::remove_dir_all(out)?;
    }
    Ok(fs::create_dir_all(out)?)
}

/// Writes each file in each encoding, and returns the sizes with brotli.
fn write<'a>(bundle: &'a Bundle, out: &Path, release: bool) -> Result<Vec<(&'a str, usize)>> {
    let mut sizes = Vec::new();
    for (path, bytes) in &bundle.files {
        fs::create_dir_all(out.join(path).parent().unwrap_or(out))?;
        fs::write(out.join(path), bytes)?;
        let (gzip, brotli) = (
            gzip(bytes, if release { 9 } else { 1 })?,
            brotli(bytes, if release { 11 } else { 1 })?,
        );
        sizes.push((path.as_str(), brotli.len().min(bytes.len())));
        for (suffix, packed) in [("gz", gzip), ("br", brotli)] {
            if packed.len() < bytes.len() {
                fs::write(out.join(format!("{path}.{suffix}")), packed)?;
            }
        }
    }
    fs::write(out.join("build-id"), &bundle.id)?;
    fs::write(out.join("manifest.tsv"), bundle.manifest())?;
    Ok(sizes)
}

fn gzip(bytes: &[u8], level: u32) -> Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(level));
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}

fn brotli(mut bytes: &[u8], quality: i32) -> Result<Vec<u8>> {
    let mut packed = Vec::new();
    let params = brotli::enc::BrotliEncoderParams {
        quality,
        ..Default::default()
    };
    brotli::BrotliCompress(&mut bytes, &mut packed, &params)?;
    Ok(packed)
}
