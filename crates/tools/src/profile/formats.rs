//! The files that a profile can be written as.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use inferno::flamegraph::{self, color};
use serde_json::json;

use super::{Profile, Unit};
use crate::names::printable;

/// inferno refuses to draw nothing.
const EMPTY_GRAPH: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="600" height="40">
<text x="10" y="25">There are no samples: too little has run.</text></svg>
"#;

impl Unit {
    fn name(self) -> &'static str {
        match self {
            Unit::Microseconds => "microseconds",
            Unit::Bytes => "bytes",
        }
    }

    fn title(self) -> &'static str {
        match self {
            Unit::Microseconds => "Time",
            Unit::Bytes => "Allocations",
        }
    }
}

impl Profile {
    /// Writes the format that suits a file's name: a flame graph for `.svg`, speedscope's for
    /// `.json`, and otherwise folded stacks.
    pub fn write_as(&self, name: impl AsRef<Path>, output: impl Write) -> io::Result<()> {
        match name.as_ref().extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("svg") => self.write_flame_graph(output),
            Some("json") => self.write_speedscope(output),
            _ => self.write_folded(output),
        }
    }

    /// Writes a line for each stack: its names between semicolons, a space, and its amount.
    pub fn write_folded(&self, mut output: impl Write) -> io::Result<()> {
        output.write_all(self.folded().as_bytes())
    }

    /// Writes an SVG image, in which a browser can zoom and search.
    pub fn write_flame_graph(&self, output: impl Write) -> io::Result<()> {
        let mut output = BufWriter::new(output);
        let mut options = flamegraph::Options::default();
        (options.title, options.count_name) = (self.unit.title().into(), self.unit.name().into());
        options.text_truncate_direction = flamegraph::TextTruncateDirection::Right;
        options.deterministic = true;
        if self.unit == Unit::Bytes {
            options.colors = color::Palette::Basic(color::BasicPalette::Mem);
        }
        match self.stacks.is_empty() {
            true => output.write_all(EMPTY_GRAPH.as_bytes())?,
            false => flamegraph::from_lines(&mut options, self.folded().lines(), &mut output)?,
        }
        output.flush()
    }

    /// Writes the JSON that speedscope reads.
    pub fn write_speedscope(&self, output: impl Write) -> io::Result<()> {
        let (mut frames, mut indices) = (Vec::new(), HashMap::new());
        let (stacks, weights): (Vec<_>, Vec<u64>) = self.stacks().into_iter().unzip();
        let mut index_of = |name: &String| {
            *indices.entry(name.clone()).or_insert_with(|| {
                frames.push(json!({ "name": name }));
                frames.len() - 1
            })
        };
        let samples: Vec<Vec<usize>> =
            stacks.iter().map(|stack| stack.iter().map(&mut index_of).collect()).collect();
        let file = json!({
            "$schema": "https://www.speedscope.app/file-format-schema.json",
            "exporter": concat!("ciranda@", env!("CARGO_PKG_VERSION")),
            "shared": { "frames": frames },
            "profiles": [{
                "type": "sampled",
                "name": self.unit.title(),
                "unit": self.unit.name(),
                "startValue": 0,
                "endValue": weights.iter().sum::<u64>(),
                "samples": samples,
                "weights": weights,
            }],
        });
        let mut output = BufWriter::new(output);
        serde_json::to_writer(&mut output, &file)?;
        output.flush()
    }

    fn folded(&self) -> String {
        let lines = self.stacks().into_iter().map(|(names, amount)| {
            let names: Vec<_> = names.iter().map(|name| foldable(name)).collect();
            format!("{} {amount}\n", names.join(";"))
        });
        lines.collect()
    }
}

/// A name in which readers of folded stacks find no separator, comment or amount.
fn foldable(name: &str) -> String {
    let name = printable(name.trim()).replace(';', ",");
    let last_word = name.rsplit(' ').next().unwrap_or_default();
    let is_numeric = last_word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    if is_numeric || name.starts_with('#') { format!("'{name}'") } else { name }
}
