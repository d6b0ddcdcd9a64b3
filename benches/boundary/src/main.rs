//! Runs the contenders in turn, and prints their figures side by side.
//!
//! The arguments are a part of a case's name, and then each contender as `NAME=COMMAND`, for `sh`.

use std::process::{Command, Stdio};

use ciranda_boundary_bench::{CASES, HEAP, RUNS_IN_A_ROW};

const ROUNDS: usize = 5;

fn measure(command: &str, row: &str) -> f64 {
    let output = Command::new("sh")
        .args(["-c", &format!("{command} '{row}'")])
        .stderr(Stdio::inherit())
        .output()
        .expect("sh starts");
    assert!(output.status.success(), "{command} failed at {row}");
    String::from_utf8_lossy(&output.stdout).trim().parse().expect("a contender prints a number")
}

fn print_row(name: &str, unit: &str, figures: &[f64]) {
    print!("{name:<20}{:>9.1} {unit}", figures[0]);
    for figure in &figures[1..] {
        print!("{figure:>10.1} {unit}{:>6.2}x", figure / figures[0]);
    }
    println!();
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (filter, contenders) = arguments.split_first().expect("the first argument picks cases");
    let (names, commands): (Vec<&str>, Vec<&str>) = contenders
        .iter()
        .map(|contender| contender.split_once('=').expect("a contender is NAME=COMMAND"))
        .unzip();

    let others: String = names[1..].iter().map(|name| format!("{name:>20}")).collect();
    println!("{:<20}{:>12}{others}", format!("best of {}", ROUNDS * RUNS_IN_A_ROW), names[0]);
    for (case, _) in CASES.into_iter().filter(|case| case.0.contains(filter)) {
        let mut best = vec![f64::INFINITY; commands.len()];
        for _ in 0..ROUNDS {
            for (command, best) in commands.iter().zip(&mut best) {
                *best = best.min(measure(command, case));
            }
        }
        print_row(case, "ns", &best);
    }
    let sizes: Vec<f64> = commands.iter().map(|command| measure(command, HEAP)).collect();
    print_row(HEAP, "KB", &sizes);
}
