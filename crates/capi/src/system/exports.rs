//! Lets C modules find the API in a program that was linked with no special flag.
//!
//! A module leaves `lua_gettop` and the rest for the dynamic linker to find, but a Rust executable
//! exports nothing, and a library cannot add flags to its link. So this makes a shared object in
//! memory that has no code, only those names with their addresses, and loads it first.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};

use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Sym};

use crate::modules::open_library;

// The tags of the dynamic section.
const DT_NULL: u64 = 0;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_STRSZ: u64 = 10;
const DT_SYMENT: u64 = 11;

/// The section of a symbol whose value is an address already.
const SHN_ABS: u16 = 0xfff1;
/// `STB_GLOBAL`, with no type.
const GLOBAL_SYMBOL: u8 = 1 << 4;
const LARGEST_PAGE: u64 = 64 << 10;

/// The start of the shared object. The symbols, their hash table and their names follow.
#[repr(C)]
struct Headers {
    file: Elf64_Ehdr,
    segments: [Elf64_Phdr; 3],
    dynamic: [[u64; 2]; 6],
}

/// Makes each name stand for its address in the libraries that are loaded from now on.
pub(crate) fn export(symbols: &[(&CStr, *const ())]) -> Result<(), String> {
    let (name, address) = symbols[0];
    // SAFETY: the name is a C string.
    match unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.cast_const().cast() {
        found if found == address => return Ok(()),
        found if !found.is_null() => return Err("the process has another Lua library".into()),
        _ => {}
    }
    let file = memory_file(&shared_object(symbols)).map_err(|error| error.to_string())?;
    // A debugger opens this path too. Under `/proc/self` it would find a pipe of its own, and hang.
    let process = std::fs::canonicalize("/proc/self").map_err(|error| error.to_string())?;
    let path = format!("{}/fd/{}", process.display(), file.as_raw_fd());
    let path = CString::new(path).unwrap_or_default();
    // The linker knows a library by its path, so no other may get this descriptor.
    std::mem::forget((open_library(&path, true)?, file));
    Ok(())
}

fn memory_file(contents: &[u8]) -> io::Result<File> {
    // SAFETY: the name is a C string, and the descriptor is a new one.
    let mut file = unsafe {
        match libc::memfd_create(c"ciranda-capi".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => File::from_raw_fd(descriptor),
        }
    };
    file.write_all(contents).map(|()| file)
}

fn shared_object(symbols: &[(&CStr, *const ())]) -> Vec<u8> {
    let symbol = |name: usize, info, section, address: usize| Elf64_Sym {
        st_name: name as u32,
        st_info: info,
        st_other: 0,
        st_shndx: section,
        st_value: address as u64,
        st_size: 0,
    };
    let (mut table, mut names) = (vec![symbol(0, 0, 0, 0)], vec![0]);
    for (name, address) in symbols {
        table.push(symbol(names.len(), GLOBAL_SYMBOL, SHN_ABS, address.expose_provenance()));
        names.extend(name.to_bytes_with_nul());
    }
    // One bucket, whose chain runs from the last symbol down to the first.
    let count = table.len() as u32;
    let hash: Vec<u32> = [1, count, count - 1, 0].into_iter().chain(0..count - 1).collect();

    let table_at = size_of::<Headers>();
    let hash_at = table_at + size_of_val(&table[..]);
    let names_at = hash_at + size_of_val(&hash[..]);
    let dynamic = [
        (DT_SYMTAB, table_at),
        (DT_SYMENT, size_of::<Elf64_Sym>()),
        (DT_HASH, hash_at),
        (DT_STRTAB, names_at),
        (DT_STRSZ, names.len()),
        (DT_NULL, 0),
    ];
    let dynamic = dynamic.map(|(tag, value)| [tag, value as u64]);
    let segment = |kind, start: usize, size: usize, alignment| Elf64_Phdr {
        p_type: kind,
        p_flags: libc::PF_R | libc::PF_W,
        p_offset: start as u64,
        p_vaddr: start as u64,
        p_paddr: start as u64,
        p_filesz: size as u64,
        p_memsz: size as u64,
        p_align: alignment,
    };
    let segments = [
        segment(libc::PT_LOAD, 0, names_at + names.len(), LARGEST_PAGE),
        segment(libc::PT_DYNAMIC, std::mem::offset_of!(Headers, dynamic), size_of_val(&dynamic), 8),
        // Without this, the linker would make the stack executable.
        segment(libc::PT_GNU_STACK, 0, 0, 16),
    ];
    let headers = [Headers { file: file_header(segments.len()), segments, dynamic }];
    // SAFETY: none of these types has padding.
    unsafe { [bytes_of(&headers), bytes_of(&table), bytes_of(&hash), &names].concat() }
}

fn file_header(segments: usize) -> Elf64_Ehdr {
    let mut identity = [0; libc::EI_NIDENT];
    identity[..7].copy_from_slice(&[
        0x7f,
        b'E',
        b'L',
        b'F',
        libc::ELFCLASS64,
        libc::ELFDATA2LSB,
        1,
    ]);
    Elf64_Ehdr {
        e_ident: identity,
        e_type: libc::ET_DYN,
        e_machine: if cfg!(target_arch = "x86_64") { libc::EM_X86_64 } else { libc::EM_AARCH64 },
        e_version: libc::EV_CURRENT,
        e_entry: 0,
        e_phoff: size_of::<Elf64_Ehdr>() as u64,
        e_shoff: 0,
        e_flags: 0,
        e_ehsize: size_of::<Elf64_Ehdr>() as u16,
        e_phentsize: size_of::<Elf64_Phdr>() as u16,
        e_phnum: segments as u16,
        e_shentsize: 0,
        e_shnum: 0,
        e_shstrndx: 0,
    }
}

/// # Safety
/// `T` must have no padding.
unsafe fn bytes_of<T>(items: &[T]) -> &[u8] {
    // SAFETY: every byte is initialised, as the caller promises.
    unsafe { std::slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) }
}
