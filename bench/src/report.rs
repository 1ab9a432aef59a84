//! Markdown tables, with each figure judged against its target.

use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};
use std::thread::available_parallelism;

use anyhow::Result;

use crate::server::Server;
use crate::setup::Setup;

/// A folder of results for one server, with a file a section, so that one can be run again alone.
pub struct Report {
    pub server_name: String,
    folder: PathBuf,
}

impl Report {
    pub fn start(setup: &Setup) -> Result<Self> {
        let server = Server::plain(setup)?;
        let server_name = match server.info::<String>("valkey_version") {
            Ok(version) => format!("Valkey {version}"),
            Err(_) => format!("Redis {}", server.info::<String>("redis_version")?),
        };
        let mut folder_name = server_name.to_lowercase().replace(' ', "-");
        let mut page = format!(
            "## {server_name}\n\n{}, {} cores; {}; {}.\n",
            processor().unwrap_or_else(|| std::env::consts::ARCH.into()),
            available_parallelism()?,
            server.info::<String>("mem_allocator")?,
            setup.python_versions()?,
        );
        if setup.baseline().is_none() {
            page += "\nNo baseline was given, so its columns are empty.\n";
        }
        if let Some(entries) = setup.entries {
            folder_name += "-quick";
            page += &format!(
                "\nA quick look at no more than {} entries. The targets are meant for full sizes.\n",
                grouped(entries)
            );
        }
        let folder = setup.output.join(folder_name);
        fs::create_dir_all(&folder)?;
        let report = Self {
            server_name,
            folder,
        };
        report.publish("machine", &page)?;
        Ok(report)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn publish(&self, name: &str, page: &str) -> Result<()> {
        println!("{page}");
        Ok(fs::write(self.folder.join(format!("{name}.md")), page)?)
    }
}

fn processor() -> Option<String> {
    let info = fs::read_to_string("/proc/cpuinfo").ok()?;
    let line = info.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}

/// A section's text: its heading, its method and its tables.
pub fn page(title: &str, method: &str, tables: &[&Table]) -> String {
    let tables: String = tables.iter().map(|table| format!("\n{table}")).collect();
    format!("### {title}\n\n{method}\n{tables}")
}

pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(header: &[&str]) -> Self {
        let mut table = Self { rows: Vec::new() };
        table.row(header);
        table.row(header.iter().map(|_| "---"));
        table
    }

    /// A table whose rows are added by `judge` and `show`.
    pub fn of_targets(header: &[&str]) -> Self {
        Self::new(&[header, &["target", "result"]].concat())
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item: Display>) {
        let cells = cells.into_iter().map(|cell| cell.to_string());
        self.rows.push(cells.collect());
    }

    /// Adds the cells, then the target and whether `figure` meets it.
    pub fn judge(&mut self, cells: &[&dyn Display], figure: Figure, target: Target) {
        let (relation, bound, met) = match target {
            Target::AtMost(bound) => ("≤", bound, figure.value <= bound),
            Target::Under(bound) => ("<", bound, figure.value < bound),
            Target::AtLeast(bound) => ("≥", bound, figure.value >= bound),
        };
        let bound = if bound < 1e3 {
            ((bound * 1e3).round() / 1e3).to_string()
        } else {
            grouped(bound)
        };
        let target = format!("{relation} {bound}{}", figure.unit);
        let verdict = if met { "met" } else { "**missed**" };
        self.row([cells, &[&target, &verdict]].concat());
    }

    /// Adds a row that has no target.
    pub fn show(&mut self, cells: &[&dyn Display]) {
        self.row([cells, &[&"", &""]].concat());
    }

    /// Adds the labels, two costs, and how many times lower ours is, which the target is for.
    pub fn gain(
        &mut self,
        labels: &[&dyn Display],
        ours: Figure,
        peer: Option<f64>,
        target: Option<Target>,
    ) {
        let gain = peer.map(|peer| ratio(peer, ours.value));
        self.compare(labels, ours, peer, gain, target);
    }

    /// Adds the labels, two costs, and how many times higher ours is, which the target is for.
    pub fn excess(
        &mut self,
        labels: &[&dyn Display],
        ours: Figure,
        peer: Option<f64>,
        target: Option<Target>,
    ) {
        let excess = peer.map(|peer| ratio(ours.value, peer));
        self.compare(labels, ours, peer, excess, target);
    }

    fn compare(
        &mut self,
        labels: &[&dyn Display],
        ours: Figure,
        peer: Option<f64>,
        ratio: Option<Figure>,
        target: Option<Target>,
    ) {
        let (peer, shown) = (optional(peer, ours.unit), ratio.map(|of| of.value));
        let shown = optional(shown, "×");
        let cells = [labels, &[&ours, &peer, &shown]].concat();
        match ratio {
            Some(ratio) => self.judge_if(&cells, ratio, target),
            None => self.show(&cells),
        }
    }

    /// `judge` where there is a target, and `show` where there is none.
    pub fn judge_if(&mut self, cells: &[&dyn Display], figure: Figure, target: Option<Target>) {
        match target {
            Some(target) => self.judge(cells, figure, target),
            None => self.show(cells),
        }
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        (self.rows.iter()).try_for_each(|row| writeln!(out, "| {} |", row.join(" | ")))
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    Under(f64),
    AtLeast(f64),
}

/// A number with its unit, shown to about three digits.
#[derive(Clone, Copy)]
pub struct Figure {
    value: f64,
    unit: &'static str,
}

pub fn figure(value: f64, unit: &'static str) -> Figure {
    Figure { value, unit }
}

/// A figure, or a dash for one that was not measured.
pub fn optional(value: Option<f64>, unit: &'static str) -> String {
    value.map_or("–".into(), |value| figure(value, unit).to_string())
}

pub fn ratio(value: f64, base: f64) -> Figure {
    figure(value / base, "×")
}

impl Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { value, unit } = *self;
        match value {
            ..10.0 => write!(out, "{value:.2}{unit}"),
            10.0..100.0 => write!(out, "{value:.1}{unit}"),
            _ => write!(out, "{}{unit}", grouped(value.round())),
        }
    }
}

/// A whole number with commas between its thousands.
pub fn grouped(number: impl Display) -> String {
    let mut text = number.to_string();
    for at in (1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(at, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_is_judged_before_it_is_rounded() {
        let mut table = Table::of_targets(&["bytes"]);
        for value in [5.0, 5.004] {
            let bytes = figure(value, " B");
            table.judge(&[&bytes], bytes, Target::AtMost(5.0));
        }
        let rows = "| 5.00 B | ≤ 5 B | met |\n| 5.00 B | ≤ 5 B | **missed** |\n";
        assert!(table.to_string().ends_with(rows));
    }

    #[test]
    fn a_comparison_is_judged_only_if_the_peer_was_measured() {
        let mut table = Table::of_targets(&["ours", "peer", "ratio"]);
        table.gain(
            &[],
            figure(2.0, " s"),
            Some(3.0),
            Some(Target::AtLeast(2.0)),
        );
        table.excess(&[], figure(2.0, " s"), Some(4.0), Some(Target::AtMost(1.0)));
        table.gain(&[], figure(2.0, " s"), None, Some(Target::AtLeast(2.0)));
        let rows = "| 2.00 s | 3.00 s | 1.50× | ≥ 2× | **missed** |\n\
            | 2.00 s | 4.00 s | 0.50× | ≤ 1× | met |\n| 2.00 s | – | – |  |  |\n";
        assert!(table.to_string().ends_with(rows), "{table}");
    }

    #[test]
    fn thousands_are_grouped() {
        let numbers = [7, 999, 1000, 123_456, 1_234_567].map(grouped);
        assert_eq!(numbers, ["7", "999", "1,000", "123,456", "1,234,567"]);
    }
}
