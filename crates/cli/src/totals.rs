//! Notices a row of totals, which would load as one more gram and double the sum.

use ngram_store::Value;

const LABELS: &str = "total|totals|grand total|sum|all|合计|总计|总数|合計|總計|總數|summe|gesamt";
/// What people put around a label to set it apart from the grams, as in `[TOTAL]`.
const DECORATION: &[u8] = b" []()<>*_#:=-";

/// Whether a gram is what a row of totals is called. That may be nothing at all.
pub fn is_label(gram: &[u8]) -> bool {
    let is_word = |byte: &u8| !DECORATION.contains(byte);
    let Some(first) = gram.iter().position(is_word) else {
        return gram.is_empty();
    };
    let word = &gram[first..=gram.iter().rposition(is_word).unwrap_or(first)];
    (LABELS.as_bytes().split(|&byte| byte == b'|')).any(|label| word.eq_ignore_ascii_case(label))
}

/// Whether a row is large enough to be the total of the others, whose amounts have this sum.
pub fn covers(amount: f64, others: f64) -> bool {
    amount > 0.0 && amount >= 0.99 * others
}

/// Whether a row is the total of the other rows. A published total often exceeds their sum, as it
/// also counts the rare grams that the list leaves out.
pub fn is_total(gram: &[u8], amount: f64, others: f64, other_rows: u64) -> bool {
    let is_near = match gram {
        // With no label to go by, only the exact sum will do.
        [] => (amount - others).abs() <= amount * 1e-12,
        _ => amount <= 2.0 * others,
    };
    other_rows >= 2 && covers(amount, others) && is_near && is_label(gram)
}

/// A value's size, without its sign, so that a sum of them only grows.
#[inline]
pub fn amount(value: Value) -> f64 {
    match value {
        Value::Int(number) => number.unsigned_abs() as f64,
        Value::Float(number) => number.abs(),
        Value::Bytes(_) => 0.0,
    }
}
