//! The `ciranda` command.

fn main() -> std::process::ExitCode {
    eprintln!("ciranda: the interpreter is not linked yet");
    std::process::ExitCode::FAILURE
}
