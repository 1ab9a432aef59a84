//! `ngram weights`: the weights for `MIX` that suit a held-out text best.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
use indicatif::HumanCount;
use ngram_cli::model::HeldOut;
use ngram_store::language::perplexity;
use ngram_store::limits::MAX_MIXED_MODELS;
use ngram_store::model::Mixture;
use serde_json::json;

use super::lines::{Document, FieldArgs};
use super::scorer::{BULK_BATCH_BYTES, MarkerArgs, MethodArgs, Scorer};
use crate::output::{Output, Text, note};
use crate::server::Server;

/// Weights are given in millionths.
const WHOLE: f64 = 1e6;

#[derive(clap::Args)]
pub struct Weights {
    /// The keys of the models. The text is standard input, a sentence a line
    #[arg(required = true, value_name = "MODEL", num_args = 2..=MAX_MIXED_MODELS)]
    models: Vec<OsString>,
    #[command(flatten)]
    fields: FieldArgs,
    #[command(flatten)]
    markers: MarkerArgs,
}

impl Weights {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let (method, mut scorers) = (MethodArgs::from(self.markers), Vec::<Scorer>::new());
        for key in &self.models {
            let scorer =
                Scorer::open_model(server, key.as_encoded_bytes(), &method, true, "weights")?;
            let table = &scorer.table;
            Mixture::check_alike(
                scorers.first().unwrap_or(&scorer).table.schema,
                table.schema,
            )
            .with_context(|| table.to_string())?;
            ensure!(
                table.stats(server)?.is_some_and(|stats| stats.entries > 0),
                "{table} has learnt nothing, so MIX would leave it out"
            );
            scorers.push(scorer);
        }
        let (mut records, mut held_out) = (self.fields.records()?, HeldOut::new(scorers.len()));
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(record) = records.next()? {
            let place = || format!("standard input, line {}", record.first_line);
            let Some(document) = record.document.with_context(place)? else {
                continue;
            };
            (document.parts().into_iter())
                .try_for_each(|text| scorers[0].check(text).map(drop))
                .with_context(place)?;
            bytes += document.text.len() + 1;
            batch.push(document);
            if bytes >= BULK_BATCH_BYTES {
                add(
                    server,
                    &mut scorers,
                    &std::mem::take(&mut batch),
                    &mut held_out,
                )?;
                bytes = 0;
            }
        }
        add(server, &mut scorers, &batch, &mut held_out)?;
        ensure!(
            held_out.tokens() > 0,
            "standard input has no text; give some that no model has learnt"
        );

        let weights = rounded(&held_out.best_weights());
        output.start_list();
        for (key, weight) in self.models.iter().zip(&weights) {
            let key = Text(key.as_encoded_bytes());
            output.row(
                format_args!("{weight:.6}\t{key}"),
                || json!({ "model": key.json(), "weight": weight }),
            )?;
        }
        let (whole, tokens) = (
            perplexity(held_out.log10(&weights), held_out.tokens()),
            HumanCount(held_out.tokens() as u64),
        );
        note(format_args!("Perplexity: {whole:.6}, over {tokens} tokens"));
        Ok(())
    }
}

fn add(
    server: &mut Server,
    scorers: &mut [Scorer],
    documents: &[Document],
    held_out: &mut HeldOut,
) -> Result<()> {
    let texts = Vec::from_iter(documents.iter().flat_map(Document::parts));
    let mut columns = Vec::new();
    for scorer in scorers {
        let tokens = scorer
            .score(server, &texts)?
            .into_iter()
            .flat_map(|text| text.tokens);
        columns.push(Vec::from_iter(
            tokens.map(|(_, log10, order)| (log10, order > 0)),
        ));
    }
    ensure!(
        columns
            .iter()
            .all(|column| column.len() == columns[0].len()),
        "a model was replaced by one that prepares texts in another way"
    );
    for token in 0..columns[0].len() {
        held_out.push(&Vec::from_iter(columns.iter().map(|column| column[token])));
    }
    Ok(())
}

/// Whole millionths that add up to 1. None is 0, since `MIX` would then leave that model's tokens out.
fn rounded(weights: &[f64]) -> Vec<f64> {
    let mut parts = Vec::from_iter(
        weights
            .iter()
            .map(|weight| (weight * WHOLE).round().max(1.0)),
    );
    let excess = parts.iter().sum::<f64>() - WHOLE;
    if let Some(largest) = parts.iter_mut().max_by(|a, b| a.total_cmp(b)) {
        *largest -= excess;
    }
    parts.into_iter().map(|part| part / WHOLE).collect()
}
