//! Draws each group's geometric means as horizontal bars, all on one scale from zero.

use svg::Document;
use svg::node::element::{Rectangle, Text, Title};

use crate::peers::{self, Peer, Role};
use crate::programs::Group;

const WIDTH: f64 = 720.0;
const MARGIN: f64 = 16.0;
const BARS_LEFT: f64 = 130.0;
const LONGEST_BAR: f64 = 520.0;
const ROW_HEIGHT: f64 = 22.0;
const BAR_HEIGHT: f64 = 16.0;
/// From the top of a row to the baseline of its text.
const TEXT_DROP: f64 = 12.5;
const GAP: f64 = 8.0;

fn text(content: &str, x: f64, row_top: f64) -> Text {
    Text::new(content).set("x", x).set("y", row_top + TEXT_DROP).set("fill", "#1f2328")
}

/// The chart. It has its own background, so it reads on light and dark pages.
pub fn draw(groups: &[Group], peers: &[Peer]) -> Document {
    let baseline = peers::baseline(peers);
    let means = |group: &Group| -> Vec<(&Peer, f64)> {
        let mean = |(index, peer)| Some((peer, group.mean_speed(index, baseline)?));
        peers.iter().enumerate().filter_map(mean).collect()
    };
    let fastest = groups.iter().flat_map(means).map(|(_, speed)| speed).fold(1.0, f64::max);
    let title = format!(
        "Speed against {} (geometric mean of CPU time; longer is faster)",
        peers[baseline].name
    );

    let mut chart = Document::new()
        .add(Title::new(&title))
        .add(
            Rectangle::new()
                .set("width", "100%")
                .set("height", "100%")
                .set("rx", GAP)
                .set("fill", "#ffffff"),
        )
        .add(text(&title, MARGIN, MARGIN).set("font-size", 15).set("font-weight", "bold"));
    let mut top = MARGIN + ROW_HEIGHT;
    for group in groups {
        top += GAP;
        let heading = format!("{} (mean of {})", group.name, group.timings.len());
        chart = chart.add(text(&heading, MARGIN, top).set("font-weight", "bold"));
        top += ROW_HEIGHT;
        for (peer, speed) in means(group) {
            let length = (LONGEST_BAR * speed / fastest).round();
            let colour = if peer.role == Role::Ciranda { "#d9480f" } else { "#9aa4af" };
            let bar = Rectangle::new()
                .set("x", BARS_LEFT)
                .set("y", top)
                .set("width", length)
                .set("height", BAR_HEIGHT);
            chart = chart
                .add(text(&peer.name, BARS_LEFT - GAP, top).set("text-anchor", "end"))
                .add(bar.set("fill", colour))
                .add(text(&format!("{speed:.2}x"), BARS_LEFT + length + GAP, top));
            top += ROW_HEIGHT;
        }
    }
    let height = top + MARGIN;
    let chart =
        chart.set("viewBox", (0.0, 0.0, WIDTH, height)).set("width", WIDTH).set("height", height);
    chart.set("role", "img").set("font-family", "system-ui, sans-serif").set("font-size", 13)
}
