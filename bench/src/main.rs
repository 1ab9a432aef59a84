//! Side-by-side benchmarks. Every figure is measured beside its peer, on private servers, and every
//! reply is checked. A missed target is reported; a wrong reply fails the run.

mod chart;
mod corpus;
mod measure;
mod report;
mod requests;
mod sections;
mod server;
mod setup;
mod store;
mod subject;
mod synthetic;

use std::io;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;

use crate::report::Report;
use crate::sections::Section;
use crate::setup::Setup;
use crate::subject::Subjects;
use crate::synthetic::{Generator, SEED};

/// Measures ngram beside its peers and prints Markdown tables.
#[derive(Parser)]
struct Arguments {
    /// The sections to run [default: all but scale]
    sections: Vec<Section>,
    /// Only write the scale section's generated entries to standard output
    #[arg(long, conflicts_with = "sections")]
    generate: bool,
    #[command(flatten)]
    setup: Setup,
}

fn main() -> Result<()> {
    let Arguments {
        mut sections,
        generate,
        setup,
    } = Arguments::parse();
    if generate {
        Generator::new(setup.scale, SEED).stream(io::stdout().lock())?;
        return Ok(());
    }
    if sections.is_empty() {
        sections = Section::standard();
    }
    // Later sections change the tables whose memory earlier ones measure.
    sections.sort();
    sections.dedup();

    let report = Report::start(&setup)?;
    let subjects = Subjects::new(&setup);
    let mut failed = Vec::new();
    for section in sections {
        let started = Instant::now();
        match section.run(&setup, &subjects, &report) {
            Ok(page) => report.publish(&section.name(), &page)?,
            Err(error) => {
                eprintln!("{} failed: {error:#}", section.name());
                failed.push(section.name());
            }
        }
        eprintln!("({} took {:.0?})\n", section.name(), started.elapsed());
    }
    eprintln!("Saved in {}", report.folder().display());
    ensure!(failed.is_empty(), "failed sections: {}", failed.join(", "));
    Ok(())
}
