//! The perplexity of each document in a parcel.

use anyhow::Result;
use ngram_cli::count::{Content, Parcel};
use ngram_store::language::{TextError, perplexity};

use super::windows::{Term, add_terms};
use crate::commands::lines::parts_of;
use crate::commands::scorer::Scorer;
use crate::server::Server;

/// What one record is.
pub enum Verdict {
    Perplexity(f64),
    Header(String),
    Title,
    Blank,
    /// With the cause.
    Bad(String),
}

pub fn judge(server: &mut Server, scorer: &mut Scorer, parcel: &Parcel) -> Result<Vec<Verdict>> {
    let contents = Vec::from_iter((0..parcel.records()).map(|index| parcel.content(index)));
    let (mut verdicts, mut terms) = (Vec::with_capacity(contents.len()), Vec::new());
    for (document, content) in contents.iter().enumerate() {
        verdicts.push(match content {
            Ok(Content::Text(text)) => {
                for part in parts_of(text.as_bytes(), parcel.has_fields()) {
                    add_terms(scorer, document, part, &mut terms);
                }
                Verdict::Perplexity(f64::NAN)
            }
            Ok(Content::Header(header)) => Verdict::Header(header.clone()),
            Ok(Content::Title) => Verdict::Title,
            Ok(Content::Blank) => Verdict::Blank,
            Err(cause) => Verdict::Bad(cause.clone()),
        });
    }
    // Few parcels have a text that is refused, so only then is each text checked by itself.
    let scores = match scorer.score(server, &texts(&terms)) {
        Err(error) if error.is::<TextError>() => {
            for term in &terms {
                if let Err(cause) = scorer.check(term.text) {
                    verdicts[term.document] = Verdict::Bad(cause.to_string());
                }
            }
            terms.retain(|term| matches!(verdicts[term.document], Verdict::Perplexity(_)));
            scorer.score(server, &texts(&terms))?
        }
        scores => scores?,
    };
    let mut scores = scores.iter();
    for terms in terms.chunk_by(|a, b| a.document == b.document) {
        let (mut log10, mut tokens) = (0.0, 0.0);
        for (term, scored) in terms.iter().zip(&mut scores) {
            (log10, tokens) = (
                log10 + term.sign * scored.log10,
                tokens + term.sign * scored.len as f64,
            );
        }
        verdicts[terms[0].document] = Verdict::Perplexity(perplexity(log10, tokens as usize));
    }
    Ok(verdicts)
}

fn texts<'a>(terms: &[Term<'a>]) -> Vec<&'a [u8]> {
    terms.iter().map(|term| term.text).collect()
}
