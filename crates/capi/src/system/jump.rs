//! A call that can be left by a jump. It is `setjmp` and `longjmp`, which Rust cannot call, as one
//! function that returns only once.

use std::arch::naked_asm;
use std::mem::MaybeUninit;
use std::sync::LazyLock;

use ciranda_vm::foreign::CCode;

/// The stack pointer of a [`call`], below the registers that it has saved.
pub(crate) type Point = MaybeUninit<usize>;

/// How a [`call`] ended.
#[repr(C)]
pub(crate) struct End {
    pub result: usize,
    /// What [`back_to`] was given, or null if the code has returned.
    pub payload: *mut (),
}

/// Calls `code(a, b, c, d)`, which [`back_to`] can leave by way of `point`.
///
/// # Safety
/// `code` must be sound to call so, and `point` must be writable.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn call(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    code: CCode,
    point: *mut Point,
) -> End {
    // A function that returns has kept the saved registers, so only a jump loads them again.
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_def_cfa_offset 64",
        "mov [rsp], rbx",
        "mov [rsp + 8], rbp",
        "mov [rsp + 16], r12",
        "mov [rsp + 24], r13",
        "mov [rsp + 32], r14",
        "mov [rsp + 40], r15",
        "mov [r9], rsp",
        "call r8",
        "xor edx, edx",
        "add rsp, 56",
        ".cfi_def_cfa_offset 8",
        "ret",
        ".cfi_endproc",
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, -160]!",
        ".cfi_def_cfa_offset 160",
        ".cfi_offset x29, -160",
        ".cfi_offset x30, -152",
        "mov x29, sp",
        "stp x19, x20, [sp, 16]",
        "stp x21, x22, [sp, 32]",
        "stp x23, x24, [sp, 48]",
        "stp x25, x26, [sp, 64]",
        "stp x27, x28, [sp, 80]",
        "stp d8, d9, [sp, 96]",
        "stp d10, d11, [sp, 112]",
        "stp d12, d13, [sp, 128]",
        "stp d14, d15, [sp, 144]",
        "str x29, [x5]",
        "blr x4",
        "mov x1, 0",
        "ldp x29, x30, [sp], 160",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    );
}

#[unsafe(naked)]
unsafe extern "C" fn restore(point: *const Point, payload: *mut ()) -> ! {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "mov rsp, [rdi]",
        "pop rbx",
        "pop rbp",
        "pop r12",
        "pop r13",
        "pop r14",
        "pop r15",
        "pop rax",
        "mov rdx, rsi",
        "ret",
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "ldr x9, [x0]",
        "mov sp, x9",
        "ldp x19, x20, [sp, 16]",
        "ldp x21, x22, [sp, 32]",
        "ldp x23, x24, [sp, 48]",
        "ldp x25, x26, [sp, 64]",
        "ldp x27, x28, [sp, 80]",
        "ldp d8, d9, [sp, 96]",
        "ldp d10, d11, [sp, 112]",
        "ldp d12, d13, [sp, 128]",
        "ldp d14, d15, [sp, 144]",
        "ldp x29, x30, [sp], 160",
        "ret",
    );
}

/// Makes the [`call`] that set `point` return, with a `payload` that is not null.
///
/// # Safety
/// That call must still be running on this OS thread, and no frame since may need cleaning up.
pub(crate) unsafe fn back_to(point: *const Point, payload: *mut ()) -> ! {
    /// AddressSanitizer, if the C code was built with it, must hear that frames are abandoned.
    static FORGET_FRAMES: LazyLock<Option<extern "C" fn()>> = LazyLock::new(|| {
        // SAFETY: the name is a C string, and the function of that name has this type.
        unsafe {
            std::mem::transmute(libc::dlsym(
                libc::RTLD_DEFAULT,
                c"__asan_handle_no_return".as_ptr(),
            ))
        }
    });
    FORGET_FRAMES.inspect(|forget| forget());
    // SAFETY: passed on from the caller.
    unsafe { restore(point, payload) }
}
