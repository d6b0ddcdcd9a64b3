//! Compares ciranda with the reference on generated programs, and saves each one that differs.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use ciranda_testkit::differential::{Batch, Difference};
use ciranda_testkit::generator::SEEDS_PER_STATE;
use ciranda_testkit::process::Interpreter;
use ciranda_testkit::{REFERENCE_VARIABLE, differential};
use clap::Parser;

/// Compares ciranda with Lua 5.4.8 on generated programs. Relative paths start at the root of the repository.
#[derive(Parser)]
struct Options {
    /// The ciranda to test
    #[arg(long, default_value = "target/release/ciranda")]
    ciranda: PathBuf,

    /// Lua 5.4.8
    #[arg(long, env = REFERENCE_VARIABLE)]
    reference: PathBuf,

    /// The values of CIRANDA_JIT to test it with
    #[arg(long, value_delimiter = ',', default_value = "off,eager,faulty,baseline")]
    jit: Vec<String>,

    /// The first seed
    #[arg(long, default_value_t = 0)]
    first: u32,

    /// How many programs to run
    #[arg(long, default_value_t = 10_000)]
    count: u32,

    /// Stop once there are this many differences
    #[arg(long, default_value_t = 20)]
    max_differences: usize,

    /// Where to save SEED-MODE.lua and SEED-MODE.diff for each of them
    #[arg(long, default_value = "target/differential")]
    save: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (ciranda, reference) =
        (Interpreter::new(options.ciranda), Interpreter::new(options.reference));
    // glibc then overwrites what is freed, so that a stale pointer shows.
    let ciranda = ciranda.variable("MALLOC_PERTURB_", "165");
    let folder = ciranda_testkit::repository().join(options.save);
    let first = u64::from(options.first);
    let end = first + u64::from(options.count);

    let (mut next, mut differing) = (first, 0);
    while next < end && differing < options.max_differences {
        let seeds = next..end.min((next + 1).next_multiple_of(SEEDS_PER_STATE));
        next = seeds.end;
        let batch = Batch::new(&reference, seeds)?;
        for mode in &options.jit {
            let subject = ciranda.clone().variable("CIRANDA_JIT", mode);
            for Difference { seed, first_seed, report } in batch.differences(&subject)? {
                let differs_alone =
                    !differential::compare(&subject, &reference, seed..seed + 1)?.is_empty();
                let start = if differs_alone { seed } else { first_seed };
                let path = folder.join(format!("{seed}-{mode}.lua"));
                fs::create_dir_all(&folder)?;
                fs::write(&path, differential::script(start..seed + 1))?;
                fs::write(path.with_extension("diff"), report)?;
                println!("seed {seed} differs with CIRANDA_JIT={mode}: {}", path.display());
                differing += 1;
            }
        }
    }
    ensure!(differing == 0, "{differing} differences in {} programs", next - first);
    println!("{} programs, no difference", next - first);
    Ok(())
}
