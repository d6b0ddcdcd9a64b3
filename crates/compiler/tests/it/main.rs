//! The compiler, seen through its interface.

mod code;
mod errors;
mod limits;
mod options;
mod reuse;

use ciranda_bytecode::{Chunk, Verified};
use ciranda_compiler::{CompileError, Options, SyntaxError, compile};

/// Compiles `source` as the chunk `s`, and checks that the verifier accepts the result.
fn compile_with(source: &[u8], options: Options<'_>) -> Result<Chunk, CompileError> {
    let chunk = compile(source, b"=s", options)?;
    Verified::new(chunk.clone()).expect("compiled code is valid");
    Ok(chunk)
}

fn chunk(source: &str) -> Chunk {
    compile_with(source.as_bytes(), Options::default()).unwrap_or_else(|error| panic!("{error}"))
}

fn error(source: impl AsRef<[u8]>) -> SyntaxError {
    match compile_with(source.as_ref(), Options::default()) {
        Err(CompileError::Syntax(error)) => error,
        _ => panic!("no syntax error in {}", source.as_ref().escape_ascii()),
    }
}

fn message(source: impl AsRef<[u8]>) -> String {
    String::from_utf8_lossy(&error(source).message).into_owned()
}
