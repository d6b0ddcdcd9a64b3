//! C's variable arguments, which stable Rust can neither take nor read.
//!
//! The layouts are those of the System V ABI for x86-64, and of the AArch64 procedure call standard.

/// A `va_list`. As an argument, it is passed by address on both processors.
#[cfg(target_arch = "x86_64")]
#[repr(C)]
pub(crate) struct Arguments {
    /// Where the next of each kind is among the saved registers.
    integer_offset: u32,
    float_offset: u32,
    stack: *const u64,
    registers: *const u64,
}

/// A `va_list`. As an argument, it is passed by address on both processors.
#[cfg(target_arch = "aarch64")]
#[repr(C)]
pub(crate) struct Arguments {
    stack: *const u64,
    integers_end: *const u64,
    floats_end: *const u64,
    /// Where the next of each kind is, before the end of its saved registers.
    integer_offset: i32,
    float_offset: i32,
}

impl Arguments {
    /// The next argument, which is an integer or a pointer. Beyond its own size it holds anything.
    ///
    /// # Safety
    /// There must be one.
    pub(crate) unsafe fn integer(&mut self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        let saved = (self.integer_offset < 48).then_some(self.registers);
        #[cfg(target_arch = "aarch64")]
        let saved = (self.integer_offset < 0).then_some(self.integers_end);
        let saved = saved.map(|start| start.wrapping_byte_offset(self.integer_offset as isize));
        self.integer_offset += if saved.is_some() { 8 } else { 0 };
        // SAFETY: passed on from the caller.
        unsafe { saved.unwrap_or_else(|| self.next_on_stack()).read() }
    }

    /// The next argument, which is a `double`.
    ///
    /// # Safety
    /// There must be one.
    pub(crate) unsafe fn float(&mut self) -> f64 {
        #[cfg(target_arch = "x86_64")]
        let saved = (self.float_offset < 176).then_some(self.registers);
        #[cfg(target_arch = "aarch64")]
        let saved = (self.float_offset < 0).then_some(self.floats_end);
        let saved = saved.map(|start| start.wrapping_byte_offset(self.float_offset as isize));
        self.float_offset += if saved.is_some() { 16 } else { 0 };
        // SAFETY: passed on from the caller.
        f64::from_bits(unsafe { saved.unwrap_or_else(|| self.next_on_stack()).read() })
    }

    fn next_on_stack(&mut self) -> *const u64 {
        let next = self.stack.wrapping_add(1);
        std::mem::replace(&mut self.stack, next)
    }
}

/// The body of a naked `f(a, b, ...)` that returns `$target(a, b, &mut Arguments)`.
#[cfg(target_arch = "x86_64")]
macro_rules! forward_variadic {
    ($target:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "sub rsp, 200",
            ".cfi_def_cfa_offset 208",
            "mov [rsp + 16], rdx",
            "mov [rsp + 24], rcx",
            "mov [rsp + 32], r8",
            "mov [rsp + 40], r9",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
            "movaps [rsp + 48 + 16 * \\n], xmm\\n",
            ".endr",
            "mov dword ptr [rsp + 176], 16",
            "mov dword ptr [rsp + 180], 48",
            "lea rax, [rsp + 208]",
            "mov [rsp + 184], rax",
            "mov [rsp + 192], rsp",
            "lea rdx, [rsp + 176]",
            "call {target}",
            "add rsp, 200",
            ".cfi_def_cfa_offset 8",
            "ret",
            ".cfi_endproc",
            target = sym $target,
        )
    };
}

/// The body of a naked `f(a, b, ...)` that returns `$target(a, b, &mut Arguments)`.
#[cfg(target_arch = "aarch64")]
macro_rules! forward_variadic {
    ($target:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "stp x29, x30, [sp, -224]!",
            ".cfi_def_cfa_offset 224",
            ".cfi_offset x29, -224",
            ".cfi_offset x30, -216",
            "mov x29, sp",
            "stp q0, q1, [sp, 48]",
            "stp q2, q3, [sp, 80]",
            "stp q4, q5, [sp, 112]",
            "stp q6, q7, [sp, 144]",
            "stp x2, x3, [sp, 176]",
            "stp x4, x5, [sp, 192]",
            "stp x6, x7, [sp, 208]",
            "add x9, sp, 224",
            "stp x9, x9, [sp, 16]",
            "add x9, sp, 176",
            "str x9, [sp, 32]",
            "mov w9, -48",
            "mov w10, -128",
            "stp w9, w10, [sp, 40]",
            "add x2, sp, 16",
            "bl {target}",
            "ldp x29, x30, [sp], 224",
            ".cfi_def_cfa_offset 0",
            ".cfi_restore x29",
            ".cfi_restore x30",
            "ret",
            ".cfi_endproc",
            target = sym $target,
        )
    };
}

pub(crate) use forward_variadic;
