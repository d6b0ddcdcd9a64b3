//! Running Cranelift, and giving its code executable memory.

use std::sync::OnceLock;

use ciranda_vm::tier::Refusal;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::Function;
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, isa::TargetIsa};
use memmap2::{Mmap, MmapMut};

/// Cranelift runs on a thread of its own, since a host's may have too little stack left for it.
const STACK_BYTES: usize = 8 << 20;
/// Where one function of a mapping may start.
const ALIGNMENT: usize = 32;
/// The smallest page of the systems that are compiled for.
const PAGE_BYTES: usize = 4 << 10;
/// A unit that needs more native stack is refused, so that checking for a fixed reserve is enough.
const MOST_FRAME_BYTES: u32 = 4 << 10;

/// The processor that this runs on, if code is made for it.
fn target() -> Option<&'static dyn TargetIsa> {
    static TARGET: OnceLock<Option<OwnedTargetIsa>> = OnceLock::new();
    let detect = || {
        let is_known = cfg!(all(
            unix,
            target_endian = "little",
            any(target_arch = "x86_64", target_arch = "aarch64")
        ));
        let mut flags = settings::builder();
        let verifies = if cfg!(debug_assertions) { "true" } else { "false" };
        // The IR is optimised already, so Cranelift's own passes would only take time.
        let choices = [
            ("opt_level", "none"),
            ("enable_pinned_reg", "true"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
            ("enable_verifier", verifies),
        ];
        choices
            .into_iter()
            .for_each(|(name, value)| flags.set(name, value).expect("Cranelift has this setting"));
        cranelift_native::builder()
            .ok()
            .filter(|_| is_known)?
            .finish(settings::Flags::new(flags))
            .ok()
    };
    TARGET.get_or_init(detect).as_deref()
}

/// The convention of C functions.
pub fn system_convention() -> Result<CallConv, Refusal> {
    target().map(|it| it.default_call_conv()).ok_or(Refusal::Unavailable)
}

/// Machine code that can be run and never written. Dropping it gives its pages back.
pub struct Executable {
    pages: Mmap,
    /// Where each function starts.
    starts: Vec<usize>,
}

impl Executable {
    /// Compiles `functions` into one mapping.
    pub fn new(functions: Vec<Function>) -> Result<Executable, Refusal> {
        let worker =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| assemble(functions));
        let assembled = worker.map_err(|_| Refusal::Unsuitable)?.join();
        let (bytes, starts) = match assembled {
            Ok(outcome) => outcome.ok_or(Refusal::Unsuitable)?,
            Err(panic) if cfg!(debug_assertions) => std::panic::resume_unwind(panic),
            // The interpreter can still run the code.
            Err(_) => return Err(Refusal::Unsuitable),
        };
        let mut pages = MmapMut::map_anon(bytes.len()).map_err(|_| Refusal::Unsuitable)?;
        pages.copy_from_slice(&bytes);
        // Making fresh pages executable also brings the instruction caches up to date.
        Ok(Executable { pages: pages.make_exec().map_err(|_| Refusal::Unavailable)?, starts })
    }

    pub fn address(&self, function: usize) -> u64 {
        (self.pages.as_ptr().expose_provenance() + self.starts[function]) as u64
    }

    pub fn code_bytes(&self) -> usize {
        self.pages.len()
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.pages.len().next_multiple_of(PAGE_BYTES)
    }
}

fn assemble(functions: Vec<Function>) -> Option<(Vec<u8>, Vec<usize>)> {
    let (mut bytes, mut starts) = (Vec::new(), Vec::new());
    for function in functions {
        let mut context = Context::for_function(function);
        let compiled = match context.compile(target()?, &mut ControlPlane::default()) {
            Ok(compiled) => compiled,
            Err(error) if cfg!(debug_assertions) => panic!("{:?}\n{}", error.inner, error.func),
            Err(_) => return None,
        };
        // A relocation is a call of a library function, for an instruction that the processor lacks.
        if !compiled.buffer.relocs().is_empty()
            || compiled.buffer.frame_layout()?.frame_to_fp_offset > MOST_FRAME_BYTES
        {
            return None;
        }
        bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
        starts.push(bytes.len());
        bytes.extend_from_slice(compiled.code_buffer());
    }
    Some((bytes, starts))
}
