//! The options that concern the compiler of hot code.

use ciranda::{Builder, Jit, Lua};

use crate::console::write_error;

#[derive(Default)]
pub struct JitOptions {
    choice: Option<Jit>,
    pub logs: bool,
    pub lists_ir: bool,
    pub perf_map: bool,
}

impl JitOptions {
    /// Takes the value of an option or a variable, which `source` names.
    pub fn choose(&mut self, source: &str, word: &[u8]) -> Result<(), String> {
        let text = String::from_utf8_lossy(word);
        let wrong = |_| format!("{source} needs 'on', 'off' or 'eager', not '{text}'");
        self.choice = Some(text.parse().map_err(wrong)?);
        Ok(())
    }

    /// Lets the variable choose, if no option has.
    pub fn read_environment(&mut self) -> Result<(), String> {
        match std::env::var_os("CIRANDA_JIT").filter(|it| self.choice.is_none() && !it.is_empty()) {
            Some(value) => self.choose("CIRANDA_JIT", value.as_encoded_bytes()),
            None => Ok(()),
        }
    }

    /// A builder with these options.
    pub fn builder(&self) -> Builder {
        let mut builder = Lua::builder().jit_perf_map(self.perf_map);
        if let Some(choice) = self.choice {
            builder = builder.jit(choice);
        }
        if self.logs {
            let log = |line: &str| write_error(format!("jit: {line}\n").as_bytes());
            builder = builder.jit_log(self.lists_ir, log);
        }
        builder
    }
}
