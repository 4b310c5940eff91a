//! Builds the web app into a folder. Run it from the repository's root.

mod trim;

use std::{
    env, fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use beckon_tools::{Bundle, Files, LOADER_SCRIPT, MAIN_SCRIPT, Program, Sources};
use clap::Parser;

const WASM: &str = "wasm32-unknown-unknown";

/// Less inlining, no reordering and control flow that is built anew compress better. Stripping removes the section that
/// lists the features rustc used, so wasm-opt has to be told.
const WASM_OPT: &str = "-Oz -Oz --flatten --rereloop -Oz -Oz --coalesce-locals-learning \
    --strip-debug --strip-producers --one-caller-inline-max-function-size 40 \
    --skip-pass=reorder-functions --skip-pass=merge-similar-functions --low-memory-unused \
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
    /// Print each file's size with brotli, and fail if the first load passes this many bytes.
    #[arg(long)]
    budget: Option<usize>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let wasm = args.wasm.map_or_else(|| compile(args.release), Ok)?;
    let scratch = tempfile::tempdir()?;
    let mut program = split_and_bind(&wasm, scratch.path(), args.release)?;
    if args.release {
        for wasm in program.parts.values_mut().chain([&mut program.wasm]) {
            shrink(wasm, scratch.path())?;
        }
    }
    let bundle = Bundle::new(Sources::read(Path::new("."))?, program)?;
    clear(&args.out)?;
    let sizes = write(&bundle, &args.out, args.release)?;
    match args.budget {
        Some(budget) => check_budget(&bundle, &sizes, budget),
        None => Ok(()),
    }
}

fn check_budget(bundle: &Bundle, sizes: &[(&str, usize)], budget: usize) -> Result<()> {
    let mut total = 0;
    for (path, size) in sizes {
        if bundle.first_load.iter().any(|first| first == path) {
            total += size;
            println!("{size:>8} {path}");
        } else {
            println!("{size:>8} {path} (later)");
        }
    }
    println!("{total:>8} before a prompt shows");
    ensure!(
        total <= budget,
        "the first load is {total} bytes on the wire, over its budget of {budget}"
    );
    Ok(())
}

fn compile(release: bool) -> Result<PathBuf> {
    let (profile, folder) = if release {
        ("wasm-release", "wasm-release")
    } else {
        ("dev", "debug")
    };
    let status = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
        .args(["rustc", "--package", "beckon-web", "--bin", "beckon-web"])
        .args([
            "--features",
            "split",
            "--target",
            WASM,
            "--profile",
            profile,
        ])
        // The splitter follows the relocations to find what each part needs.
        .args(["--", "-Clink-arg=--emit-relocs"])
        .status()?;
    ensure!(status.success(), "the web app did not compile");
    let target = PathBuf::from(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    Ok(target.join(WASM).join(folder).join("beckon-web.wasm"))
}

/// Cuts the later parts out of the compiled app, and makes the JavaScript for what is left.
fn split_and_bind(wasm: &Path, scratch: &Path, release: bool) -> Result<Program> {
    let whole = fs::read(wasm)?;
    let first_part = scratch.join("main.wasm");
    let loader_address = format!("./{LOADER_SCRIPT}");
    let main_address = format!("./{MAIN_SCRIPT}");
    let mut options = wasm_split_cli_support::Options::new(&whole);
    options.output_dir = scratch;
    options.main_out_path = &first_part;
    options.link_name = &loader_address;
    options.main_module = &main_address;
    let split = wasm_split_cli_support::transform(options)
        .map_err(|error| anyhow::anyhow!("cannot split the web app: {error:#}"))?;
    let mut parts = Files::new();
    for file in split.split_modules {
        let name = file.strip_prefix(scratch)?.display().to_string();
        parts.insert(name, fs::read(&file)?);
    }

    let mut output = wasm_bindgen_cli_support::Bindgen::new()
        .input_path(&first_part)
        .keep_lld_exports(true)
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
    let mut glue = output.js().to_owned();
    trim::drop_stream_exports(output.wasm_mut());
    trim::shorten_imports(output.wasm_mut(), &mut glue);
    trim::shorten_exports(output.wasm_mut(), &mut glue);
    if release {
        trim::drop_panic_messages(output.wasm_mut());
    }
    Ok(Program {
        glue,
        wasm: output.wasm_mut().emit_wasm(),
        loader: fs::read_to_string(scratch.join(LOADER_SCRIPT))?,
        parts,
    })
}

/// Runs wasm-opt, if it is installed.
fn shrink(wasm: &mut Vec<u8>, scratch: &Path) -> Result<()> {
    let input = scratch.join("unoptimised.wasm");
    fs::write(&input, &wasm)?;
    let run = Command::new("wasm-opt")
        .args(WASM_OPT.split_whitespace())
        .arg(input)
        .args(["-o", "-"])
        .output();
    match run {
        Ok(run) if run.status.success() => *wasm = run.stdout,
        Ok(run) => bail!(
            "wasm-opt failed; update it or take it off PATH: {}",
            String::from_utf8_lossy(&run.stderr)
        ),
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(error).context("cannot run wasm-opt"),
    }
    Ok(())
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
        let gzip = gzip(bytes, if release { 9 } else { 1 })?;
        let brotli = brotli(bytes, if release { 11 } else { 1 })?;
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
