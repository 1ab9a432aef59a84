//! An SVG bar chart: a row a store, a panel a measure, a bar a corpus.

use crate::corpus::LANGUAGES;
use crate::report::figure;

const MARGIN: f64 = 16.0;
const LABEL_WIDTH: f64 = 170.0;
const PANEL_WIDTH: f64 = 230.0;
/// Room after the longest bar for its number.
const NUMBER_WIDTH: f64 = 56.0;
const HEADER_HEIGHT: f64 = 76.0;
const ROW_HEIGHT: f64 = 40.0;
const BAR_HEIGHT: f64 = 14.0;
const COLOURS: [&str; 2] = ["#0072b2", "#e69f00"];

pub struct Row<const PANELS: usize> {
    pub label: &'static str,
    /// For each corpus, a value a panel.
    pub values: [[Option<f64>; PANELS]; 2],
}

pub fn draw<const PANELS: usize>(
    title: &str,
    panels: [&str; PANELS],
    rows: &[Row<PANELS>],
) -> String {
    let width = 2.0 * MARGIN + LABEL_WIDTH + PANEL_WIDTH * PANELS as f64;
    let height = HEADER_HEIGHT + ROW_HEIGHT * rows.len() as f64 + MARGIN / 2.0;
    let row_top = |row: usize| HEADER_HEIGHT + ROW_HEIGHT * row as f64;
    let mut shapes = vec![
        rectangle(0.0, 0.0, width, height, "#ffffff"),
        text(MARGIN, 28.0, r#"font-size="16" font-weight="bold""#, title),
    ];
    for (corpus, language) in LANGUAGES.iter().enumerate() {
        let left = width - 110.0 + 50.0 * corpus as f64;
        shapes.push(rectangle(left, 17.0, 12.0, 12.0, COLOURS[corpus]));
        shapes.push(text(left + 17.0, 28.0, "", language.name));
    }
    for (index, row) in rows.iter().enumerate() {
        shapes.push(text(MARGIN, row_top(index) + 19.0, "", row.label));
    }
    for (panel, heading) in panels.into_iter().enumerate() {
        let left = MARGIN + LABEL_WIDTH + PANEL_WIDTH * panel as f64;
        shapes.push(text(left, 62.0, r#"font-weight="bold""#, heading));
        let values = rows.iter().flat_map(|row| row.values);
        let largest = values.filter_map(|of| of[panel]).fold(0.0, f64::max);
        for (index, row) in rows.iter().enumerate() {
            for (corpus, values) in row.values.iter().enumerate() {
                let Some(value) = values[panel] else { continue };
                let top = row_top(index) + (BAR_HEIGHT + 1.0) * corpus as f64;
                let length = (PANEL_WIDTH - NUMBER_WIDTH) * value / largest;
                let number = figure(value, "").to_string();
                let after = left + length + 4.0;
                shapes.push(rectangle(left, top, length, BAR_HEIGHT, COLOURS[corpus]));
                shapes.push(text(after, top + 11.0, r#"font-size="11""#, &number));
            }
        }
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" font-family=\"sans-serif\" font-size=\"13\" \
         fill=\"#1f2328\" role=\"img\">\n<title>{title}</title>\n{}\n</svg>\n",
        shapes.join("\n")
    )
}

fn rectangle(x: f64, y: f64, width: f64, height: f64, colour: &str) -> String {
    format!(r#"<rect x="{x}" y="{y}" width="{width:.1}" height="{height}" fill="{colour}"/>"#)
}

fn text(x: f64, y: f64, style: &str, content: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y}" {style}>{content}</text>"#)
}
