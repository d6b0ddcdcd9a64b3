//! Writes the JavaScript and the types for a WebAssembly module: `bind MODULE FOLDER`.
//!
//! The `wasm-bindgen` command does the same, but must be installed at exactly the library's
//! version. Here the lock file sees to that.

use std::error::Error;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, folder] = &arguments[..] else { return Err("usage: bind MODULE FOLDER".into()) };
    Ok(Bindgen::new().input_path(module).web(true)?.typescript(true).generate(folder)?)
}
