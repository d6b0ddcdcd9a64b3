//! Compares ciranda with the reference on generated programs, and saves each one that differs.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use ciranda_testkit::process::Interpreter;
use ciranda_testkit::{REFERENCE_VARIABLE, differential};
use clap::Parser;

/// Enough programs that starting a process costs little beside them.
const PROGRAMS_PER_PROCESS: u64 = 250;

/// Compares ciranda with Lua 5.4.8 on generated programs. Relative paths start at the root of the repository.
#[derive(Parser)]
struct Options {
    /// The ciranda to test
    #[arg(long, default_value = "target/release/ciranda")]
    ciranda: PathBuf,

    /// Lua 5.4.8
    #[arg(long, env = REFERENCE_VARIABLE)]
    reference: PathBuf,

    /// The first seed
    #[arg(long, default_value_t = 0)]
    first: u32,

    /// How many programs to run
    #[arg(long, default_value_t = 10_000)]
    count: u32,

    /// Stop once this many programs have differed
    #[arg(long, default_value_t = 20)]
    max_differences: usize,

    /// Where to save SEED.lua and SEED.diff for each of them
    #[arg(long, default_value = "target/differential")]
    save: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (ciranda, reference) =
        (Interpreter::new(options.ciranda), Interpreter::new(options.reference));
    let folder = ciranda_testkit::repository().join(options.save);
    let first = u64::from(options.first);
    let end = first + u64::from(options.count);

    let (mut next, mut differing) = (first, 0);
    while next < end && differing < options.max_differences {
        let seeds = next..end.min(next + PROGRAMS_PER_PROCESS);
        next = seeds.end;
        for differential::Difference { seed, report } in
            differential::compare(&ciranda, &reference, seeds)?
        {
            let path = folder.join(format!("{seed}.lua"));
            fs::create_dir_all(&folder)?;
            fs::write(&path, differential::script(seed..seed + 1))?;
            fs::write(path.with_extension("diff"), report)?;
            println!("seed {seed} differs: {}", path.display());
            differing += 1;
        }
    }
    ensure!(differing == 0, "{differing} of {} programs differ", next - first);
    println!("{} programs, no difference", next - first);
    Ok(())
}
