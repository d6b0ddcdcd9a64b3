//! What a caller can ask of a compilation.

/// Settings for [`compile`](crate::compile).
#[derive(Default)]
pub struct Options<'a> {
    /// Called every few thousand tokens or instructions with an estimate of the bytes that the
    /// compilation holds, the source not included. Returning false ends the compilation with
    /// [`CompileError::Stopped`](crate::CompileError::Stopped).
    pub monitor: Option<Monitor<'a>>,
    /// Compiles one entry of a REPL, whose top-level locals outlive it.
    ///
    /// On the way in, the list holds the locals that earlier entries left, oldest first. After a
    /// successful compilation, the top-level locals of this entry have been appended to it.
    ///
    /// - Upvalue 1 of the main function is `_ENV`, as always.
    /// - Upvalue 2, named [`EXPORT_UPVALUE`], must be set to a function. After each top-level
    ///   `local` statement the chunk calls it once for each new variable, as `export(name, holder)`.
    ///   `holder` is a closure whose only upvalue is that variable. The calls come in the order in
    ///   which the variables were appended; an error or a `goto` can skip some.
    /// - Each further upvalue is an earlier local that this entry mentions, and has its name.
    ///   The caller joins it to upvalue 1 of the latest `holder` of that name.
    ///
    /// A `<close>` variable is closed at the end of its entry, and lasts as a constant.
    pub repl_locals: Option<&'a mut Vec<ReplLocal>>,
    /// Packs no entries of a constructor, so that a line hook sees each of their lines.
    pub keeps_every_line: bool,
}

/// Is told how many bytes a compilation holds, and says whether it may go on.
pub type Monitor<'a> = &'a mut dyn FnMut(usize) -> bool;

/// The name of the upvalue through which a REPL entry hands out its top-level locals.
pub const EXPORT_UPVALUE: &str = "(export)";

/// A top-level local of a REPL entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplLocal {
    /// Its name.
    pub name: String,
    /// Whether assigning to it is an error.
    pub is_const: bool,
}
