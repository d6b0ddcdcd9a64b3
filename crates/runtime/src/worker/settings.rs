//! What a job takes over from the VM that made it.

use std::time::Instant;

use ciranda::Cx;
use ciranda::debug::LineCounts;
use ciranda_scheduler::scheduler;
use ciranda_stdlib::support::set_text_field;
use ciranda_vm::{HasVm, Result, Table, Vm};

/// The fields of `package` that say where modules are.
const SEARCH_PATHS: [&str; 2] = ["path", "cpath"];

pub(super) struct Settings {
    memory_limit: Option<usize>,
    fuel: Option<u64>,
    deadline: Option<Instant>,
    search_paths: [Option<Vec<u8>>; 2],
    line_counts: Option<LineCounts>,
}

fn package(vm: &Vm) -> Option<Table> {
    vm.raw_get_field(vm.loaded(), "package").as_table()
}

impl Settings {
    pub fn of(vm: &mut Vm) -> Self {
        let deadline =
            scheduler(vm).embedder().time_left().and_then(|left| Instant::now().checked_add(left));
        let search_paths = SEARCH_PATHS
            .map(|field| Some(vm.raw_get_field(package(vm)?, field).as_str()?.as_bytes().to_vec()));
        let line_counts = vm.data::<Option<LineCounts>>().cloned().flatten();
        Self {
            memory_limit: vm.memory_limit(),
            fuel: vm.fuel_left(),
            deadline,
            search_paths,
            line_counts,
        }
    }

    /// `fuel_owed` is what the workers have burnt and the parent has not yet paid for.
    pub fn apply(&self, cx: &mut Cx, fuel_owed: u64) -> Result<()> {
        let fuel = self.fuel.map(|fuel| fuel.saturating_sub(fuel_owed));
        cx.set_memory_limit(self.memory_limit);
        cx.set_fuel_limit(fuel);
        cx.count_lines(self.line_counts.as_ref());
        cx.set_timeout(
            self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())),
        );
        let vm = cx.vm();
        for (field, path) in SEARCH_PATHS.into_iter().zip(&self.search_paths) {
            if let (Some(package), Some(path)) = (package(vm), path) {
                set_text_field(vm, package, field, path)?;
            }
        }
        Ok(())
    }
}
