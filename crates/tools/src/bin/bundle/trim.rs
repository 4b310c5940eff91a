//! Takes out of the app's first part what no user needs and wasm-opt must leave in.

use std::cmp::Reverse;

use walrus::Module;

/// How the functions begin that make a panic's message, and never return.
const PANIC_FUNCTIONS: [&str; 7] = [
    "core::panicking::",
    "core::cell::panic_already",
    "core::option::expect_failed",
    "core::option::unwrap_failed",
    "core::result::unwrap_failed",
    "core::slice::index::slice_index_fail",
    "core::str::slice_error_fail",
];

/// A library of Leptos's exports these for streamed server calls, which the app does not make.
pub fn drop_stream_exports(module: &mut Module) {
    let exports = module.exports.iter();
    let unused = exports.filter(|it| it.name.contains("intounderlying"));
    for id in unused.map(|it| it.id()).collect::<Vec<_>>() {
        module.exports.delete(id);
    }
}

/// Each import's name ends in a hash, which cannot be compressed and is in the script too.
pub fn shorten_imports(module: &mut Module, glue: &mut String) {
    let imports = module.imports.iter_mut();
    let hashed = imports.filter(|it| it.name.starts_with("__wbg_"));
    shorten(hashed.map(|it| &mut it.name), 'i', glue);
}

/// The same for the exports that call closures, which have Rust's mangled names.
pub fn shorten_exports(module: &mut Module, glue: &mut String) {
    let exports = module.exports.iter_mut();
    let mut mangled: Vec<_> = exports.filter(|it| it.name.starts_with("_ZN")).collect();
    // One name can be the beginning of another.
    mangled.sort_by_key(|it| Reverse(it.name.len()));
    shorten(mangled.into_iter().map(|it| &mut it.name), 'e', glue);
}

/// Makes each name a letter and a number, in the script too.
fn shorten<'a>(names: impl Iterator<Item = &'a mut String>, letter: char, glue: &mut String) {
    for (number, name) in names.enumerate() {
        let short = format!("{letter}{number}");
        *glue = glue.replace(name.as_str(), &short);
        *name = short;
    }
}

/// Has a panic trap at once. The app sets no panic hook, so the message was made only to be thrown away.
pub fn drop_panic_messages(module: &mut Module) {
    for function in module.funcs.iter_mut() {
        let is_panic = function.name.as_deref().is_some_and(is_panic_function);
        if let (true, walrus::FunctionKind::Local(local)) = (is_panic, &mut function.kind) {
            let mut body = local.builder_mut().func_body();
            body.instrs_mut().clear();
            body.unreachable();
        }
    }
}

fn is_panic_function(symbol: &str) -> bool {
    let name = format!("{:#}", rustc_demangle::demangle(symbol));
    PANIC_FUNCTIONS.iter().any(|start| name.starts_with(start))
}
