//! The command's last searcher, which lets `require("name.lua")` name a file.

use std::path::Path;

use ciranda_stdlib::{Mode, file_chunk, load, os_string, read_chunk_file};
use ciranda_vm::{Call, Native, Result, Step, Vm};

static SEARCHER: Native = Native::new("searcher", search);

pub fn install(vm: &mut Vm) -> Result<()> {
    let package = vm.raw_get_field(vm.loaded(), "package").as_table();
    match package.and_then(|package| vm.raw_get_field(package, "searchers").as_table()) {
        Some(searchers) => vm.raw_set_int(searchers, vm.raw_len(searchers) + 1, (&SEARCHER).into()),
        None => Ok(()),
    }
}

fn search(call: &mut Call) -> Result<Step> {
    let name = call.arg_str(1)?;
    let path = name.as_bytes();
    if !path.ends_with(b".lua") {
        return call.ret([]);
    }
    if !Path::new(&os_string(path)).exists() {
        let miss = call.string(&[b"no file '", path, b"'"].concat())?;
        return call.ret1(miss);
    }
    let env = call.globals().into();
    let loaded = read_chunk_file(call, Some(path)).and_then(|(chunk_name, contents)| {
        load(call, file_chunk(&contents), &chunk_name, Mode::ANY, env)
    });
    match loaded {
        Ok(loader) => call.ret([loader.into(), name.into()]),
        Err(error) => Err(error.for_module(path, path)),
    }
}
