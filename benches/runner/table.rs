//! Prints Markdown tables that also line up in a terminal.

/// Prints a titled table whose first row is its header. Every column but the first holds figures.
pub fn print(title: &str, rows: &[Vec<String>]) {
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).max(3)
    };
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    let line = |cells: &[String]| {
        let figures =
            cells.iter().zip(&widths).skip(1).map(|(cell, width)| format!(" {cell:>width$} |"));
        println!("| {:<1$} |{2}", cells[0], widths[0], figures.collect::<String>());
    };
    let mut rule: Vec<String> = widths.iter().map(|width| format!("{:->width$}", ":")).collect();
    rule[0] = "-".repeat(widths[0]);

    println!("### {title}\n");
    line(&rows[0]);
    line(&rule);
    rows[1..].iter().for_each(|row| line(row));
    println!();
}

/// A row: its label, then its figures.
pub fn row(label: &str, figures: impl IntoIterator<Item = String>) -> Vec<String> {
    std::iter::once(label.to_owned()).chain(figures).collect()
}
