//! Numbers as programs and spreadsheets write them: `12.0`, `1,234`, `0,25`, `1.2e+01`.

use ngram_store::{Value, ValueKind, parse_integer};

use crate::error::quote;

/// What a file puts before decimals, which settles `1,234` and `1.234`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum DecimalMark {
    Point,
    Comma,
    /// No number has shown it. `1,234` is taken as a count, and `1.234` as a float.
    #[default]
    Unknown,
    /// No number has shown it, and semicolons between the fields suggest a comma.
    Doubtful,
}

impl DecimalMark {
    /// What a file's separator suggests, where no number shows the mark.
    pub fn beside(separator: u8) -> Self {
        match separator {
            b';' => Self::Doubtful,
            _ => Self::Unknown,
        }
    }

    /// The mark that a number shows, if only one fits it.
    pub fn shown_by(text: &[u8]) -> Option<Self> {
        match (Decimal::split(text, '.'), Decimal::split(text, ',')) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }
}

/// Whether the text is a number in any of these styles, whatever its size.
pub fn is_number(text: &[u8]) -> bool {
    ['.', ',']
        .into_iter()
        .any(|mark| Decimal::split(text, mark).is_some())
}

/// Whether the text may be a damaged number, such as `12x`. A date or a time is none.
pub fn starts_like_number(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text.trim_ascii());
    let is_date = text.matches(['-', '/', ':']).count() >= 2;
    !is_date
        && text
            .strip_prefix('-')
            .unwrap_or(&text)
            .starts_with(char::is_numeric)
}

/// Whether the texts are row numbers: 0 or 1, and then each one more than the last.
pub fn counts_up(texts: &[&[u8]]) -> bool {
    let numbers = texts.iter().map(|text| parse_integer(text.trim_ascii()));
    let mut offsets = numbers
        .zip(0..)
        .map(|(number, row)| number?.checked_sub(row));
    let first = offsets.next().flatten();
    matches!(first, Some(0 | 1)) && offsets.all(|offset| offset == first)
}

/// Reads a value, or says what is wrong with it.
#[inline]
pub fn parse(text: &[u8], kind: ValueKind, mark: DecimalMark) -> Result<Value<'_>, String> {
    if kind == ValueKind::Bytes {
        return kind.parse(text).map_err(|error| error.to_string());
    }
    let text = text.trim_ascii();
    if let Some(count) = parse_integer(text.strip_suffix(b".0").unwrap_or(text))
        && kind == ValueKind::Int
    {
        return Ok(Value::Int(count));
    }
    if mark != DecimalMark::Comma
        && let Ok(value) = kind.parse(text)
    {
        return Ok(value);
    }
    if text.is_empty() {
        return Err("the count is missing".to_owned());
    }
    parse_styled(text, kind, mark).map_err(|fault| format!("{} {fault}", quote(text)))
}

fn parse_styled(text: &[u8], kind: ValueKind, mark: DecimalMark) -> Result<Value<'static>, Fault> {
    use DecimalMark::{Comma, Doubtful, Point, Unknown};
    let decimal = match (Decimal::split(text, '.'), Decimal::split(text, ','), mark) {
        (None, None, _) => Err("is not a number"),
        (Some(decimal), _, Point) | (_, Some(decimal), Comma) => Ok(decimal),
        (Some(decimal), None, Unknown | Doubtful) | (None, Some(decimal), Unknown | Doubtful) => {
            Ok(decimal)
        }
        (Some(point), Some(comma), _) if point == comma => Ok(point),
        (Some(point), Some(_), Unknown) if kind == ValueKind::Int && text.contains(&b',') => {
            Ok(point)
        }
        (Some(_), Some(_), _) if text.contains(&b'.') => Err(
            "may be a fraction or have a thousands separator; pass --values float, \
             or save the counts as plain digits",
        ),
        (Some(_), Some(_), _) => Err(
            "may have a decimal comma or a thousands separator; save the numbers with \
             a decimal point and no separators",
        ),
        _ => Err("has another decimal mark than the file's first numbers"),
    }?;
    match kind {
        ValueKind::Int => decimal.to_integer().map(Value::Int),
        _ => decimal.to_float().map(Value::Float),
    }
}

/// The rest of a sentence about a number.
type Fault = &'static str;

/// `digits` times ten to the power of `scale`.
#[derive(PartialEq)]
struct Decimal {
    negative: bool,
    digits: String,
    scale: i32,
}

impl Decimal {
    fn split(text: &[u8], mark: char) -> Option<Self> {
        let text = str::from_utf8(text.trim_ascii()).ok()?;
        let unsigned = text.strip_prefix(['-', '\u{2212}']);
        let negative = unsigned.is_some();
        let text = unsigned.or(text.strip_prefix('+')).unwrap_or(text);
        if !text.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            return None;
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = match mantissa.split_once(mark) {
            Some((_, "")) => return None,
            Some(parts) => parts,
            None => (mantissa, ""),
        };
        let digits = ungroup(whole, mark)? + fraction;
        let scale =
            i32::from(exponent.parse::<i16>().ok()?) - i32::try_from(fraction.len()).ok()?;
        (is_digits(&digits)).then_some(Self {
            negative,
            digits,
            scale,
        })
    }

    fn to_integer(&self) -> Result<i64, Fault> {
        const ROUNDED: Fault = "has lost digits to rounding; save the counts in full \
            (in a spreadsheet, format the column as a number with no decimals)";
        let (mut whole, mut zeros) = (&self.digits[..], 0);
        match usize::try_from(self.scale) {
            // R writes an exact 100000 as 1e+05. Programs that round keep six digits or more.
            Ok(scale) if scale == 0 || whole.len() == 1 && scale <= 5 => zeros = scale,
            Ok(_) => return Err(ROUNDED),
            Err(_) => {
                let places = self.scale.unsigned_abs() as usize;
                let fraction;
                (whole, fraction) = whole.split_at(whole.len().saturating_sub(places));
                if fraction.bytes().any(|digit| digit != b'0') {
                    return Err("is not a whole number; pass --values float to load fractions");
                }
            }
        }
        let text = format!("{}0{whole}{}", self.sign(), "0".repeat(zeros));
        (text.parse()).map_err(|_| "is out of range: counts are signed 64-bit integers")
    }

    fn to_float(&self) -> Result<f64, Fault> {
        let number = format!("{}{}e{}", self.sign(), self.digits, self.scale).parse();
        (number.ok().filter(|number: &f64| number.is_finite())).ok_or("is out of range for a float")
    }

    fn sign(&self) -> &'static str {
        if self.negative { "-" } else { "" }
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Removes thousands separators, if they stand where thousands separators do.
fn ungroup(whole: &str, mark: char) -> Option<String> {
    let Some(separator) = whole.chars().find(|char| !char.is_ascii_digit()) else {
        return Some(whole.to_owned());
    };
    let mut groups = whole.split(separator);
    let first = groups.next()?;
    let grouped = separator != mark
        && ",.' \u{a0}\u{202f}\u{2019}".contains(separator)
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3);
    grouped.then(|| whole.replace(separator, ""))
}
