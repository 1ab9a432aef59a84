//! Notices a spreadsheet's row of totals, which would load as one more gram and double the sum.

use ngram_store::Value;

const LABELS: &str = "|total|totals|total:|grand total|sum|合计|总计|合計|總計|summe|gesamt";

/// Whether a row is labelled as a total, and holds the sum of the rows before it.
pub fn is_total(gram: &[u8], value: f64, sum_before: f64, rows_before: u64) -> bool {
    rows_before >= 2
        && value != 0.0
        && (value - sum_before).abs() <= value.abs() * 1e-12
        && (LABELS.split('|')).any(|label| gram.trim_ascii().eq_ignore_ascii_case(label.as_bytes()))
}

#[inline]
pub fn amount(value: Value) -> f64 {
    match value {
        Value::Int(number) => number as f64,
        Value::Float(number) => number,
        Value::Bytes(_) => 0.0,
    }
}
