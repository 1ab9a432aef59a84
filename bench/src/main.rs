//! Side-by-side benchmarks. Every figure is measured beside its peer, on private servers, and every
//! reply is checked. A missed target is reported; a wrong reply fails the run.

mod chart;
mod corpus;
mod headline;
mod held_out;
mod kenlm;
mod measure;
mod ranking;
mod readonly;
mod report;
mod requests;
mod sections;
mod sentences;
mod server;
mod setup;
mod store;
mod subject;
mod synthetic;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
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
    /// Only write the scale section's largest table to standard output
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
        let entries = setup.scale.iter().max().expect("it has a default");
        Generator::new(*entries, SEED).stream(io::stdout().lock())?;
        return Ok(());
    }
    if sections.is_empty() {
        sections = Section::standard();
    }
    // Later sections change the tables whose memory earlier ones measure.
    sections.sort();
    sections.dedup();

    let report = Report::start(&setup)?;
    let mut subjects = Subjects::new(&setup);
    let mut failed = Vec::new();
    for section in sections {
        let (name, started) = (section.name(), Instant::now());
        let outcome = catch_unwind(AssertUnwindSafe(|| section.run(&setup, &subjects, &report)));
        match outcome.unwrap_or_else(|_| Err(anyhow!("the benchmark panicked"))) {
            Ok(page) => report.publish(&name, &page)?,
            Err(error) => {
                report.publish(&name, &format!("### {name} failed\n\n{error:#}\n"))?;
                failed.push(name);
                // It may have left a shared table changed, or its server dead.
                subjects.forget_stores();
            }
        }
        headline::publish(&report, subjects.take_headlines())?;
        eprintln!("({} took {:.0?})\n", section.name(), started.elapsed());
    }
    eprintln!("Saved in {}", report.folder().display());
    ensure!(failed.is_empty(), "failed sections: {}", failed.join(", "));
    Ok(())
}
