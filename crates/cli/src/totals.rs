//! Notices a row of totals, which would load as one more gram and double the sum.

use ngram_store::Value;

/// An export marks a row that [`is_exact`], and no other. So this list cannot grow, or stored
/// exports would be refused.
const LABELS: &str = "|total|totals|total:|grand total|sum|合计|总计|合計|總計|summe|gesamt";
const MORE_LABELS: &str = "all|总数|總數";

/// The largest row of a file, which is the only one that can be its total.
#[derive(Default)]
pub struct Row {
    pub line: u64,
    /// `None` if the row is escaped, and so is meant.
    pub gram: Option<Vec<u8>>,
    pub amount: f64,
    /// Whether its gram comes after that of the row above, as in an export.
    pub is_in_order: bool,
}

/// Whether a row is labelled as a total, and holds the sum of the other rows.
pub fn is_exact(gram: &[u8], amount: f64, others: f64, other_rows: u64) -> bool {
    let is_sum = amount != 0.0 && (amount - others).abs() <= amount.abs() * 1e-12;
    other_rows >= 2 && is_sum && is_among(LABELS, gram.trim_ascii())
}

/// The same for a published total, such as `[TOTAL]`. That often exceeds the sum, since it also
/// counts the rare grams that the list leaves out.
pub fn is_near(gram: &[u8], amount: f64, others: f64, other_rows: u64) -> bool {
    let text = String::from_utf8_lossy(gram);
    let label = text
        .trim_matches(|mark| " []()<>*_#:=-".contains(mark))
        .as_bytes();
    let is_label = !label.is_empty() && (is_among(LABELS, label) || is_among(MORE_LABELS, label));
    other_rows >= 2 && is_label && (0.99 * others..=2.0 * others).contains(&amount)
        || gram.is_empty() && is_exact(gram, amount, others, other_rows)
}

fn is_among(labels: &str, gram: &[u8]) -> bool {
    (labels.split('|')).any(|label| gram.eq_ignore_ascii_case(label.as_bytes()))
}

#[inline]
pub fn amount(value: Value) -> f64 {
    match value {
        Value::Int(number) => number as f64,
        Value::Float(number) => number,
        Value::Bytes(_) => 0.0,
    }
}
