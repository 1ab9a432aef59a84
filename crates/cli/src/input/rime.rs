//! Rime's dictionaries: YAML that names the columns, then comments and rows between tabs.

use super::lines::{self, MAX_LINE_BYTES};

/// Rewrites a dictionary, line for line, as `gram<TAB>count` rows and blank lines.
pub struct Rime {
    /// The gram's columns, then the weight's. One that the file lacks is past any row's end.
    columns: Vec<usize>,
    /// How many lines of the YAML are still to come.
    yaml_lines: usize,
    has_comments: bool,
}

impl Rime {
    /// `wanted` is `--columns`, by number or by Rime's names.
    pub fn of(text: &[u8], wanted: &[String]) -> Option<Self> {
        let lines = lines::sample(text).map(|(_, line)| String::from_utf8_lossy(line));
        let lines = Vec::from_iter(lines);
        let mut yaml = Vec::from_iter(lines.iter().filter_map(|line| line.split('#').next()));
        let first = yaml.iter().find(|line| !line.trim().is_empty())?;
        let opens = first.trim() == "---" || first.starts_with("name:");
        // A table of custom phrases has this first line, and no YAML.
        let is_table = lines[0].trim() == "# Rime table";
        let end = lines.iter().position(|line| opens && line.trim() == "...");
        yaml.truncate(end.map(|end| end + 1).or(is_table.then_some(0))?);
        let list = yaml.iter().skip_while(|line| !line.starts_with("columns:"));
        let words = list.flat_map(|line| line.split([' ', '\t', '-', ',', '[', ']', '"', '\'']));
        let names = words.filter(|word| !word.is_empty()).skip(1);
        let mut names = Vec::from_iter(names.take_while(|word| !word.ends_with([':', '.'])));
        if names.is_empty() {
            names = vec!["text", "code", "weight"];
        }
        let column = |name: &str| match name.parse::<usize>() {
            Ok(number) => number.checked_sub(1),
            Err(_) => names.iter().position(|known| *known == name),
        };
        let columns = match wanted {
            [] => vec![column("text")?, column("weight").unwrap_or(usize::MAX)],
            _ => (wanted.iter().map(|name| column(name))).collect::<Option<_>>()?,
        };
        Some(Self {
            columns,
            yaml_lines: yaml.len(),
            has_comments: true,
        })
    }

    pub fn rewrite(&mut self, text: &[u8]) -> Vec<u8> {
        let mut rows = Vec::with_capacity(text.len());
        for (start, line) in lines::split(text) {
            if self.yaml_lines > 0 {
                self.yaml_lines -= 1;
            } else if line.len() > MAX_LINE_BYTES {
                rows.extend(line);
            } else if self.has_comments && line.starts_with(b"#") {
                self.has_comments = line.trim_ascii_end() != b"# no comment";
            } else {
                let cells = Vec::from_iter(line.trim_ascii_end().split(|&byte| byte == b'\t'));
                let cell = |&column: &usize| cells.get(column).copied().unwrap_or_default();
                let mut gram = Vec::from_iter(self.columns.iter().map(cell));
                // A weight such as `50%` is a share of a count that another file holds.
                let weight = gram.pop().filter(|weight| !weight.ends_with(b"%"));
                rows.extend([&gram.join(&b' '), weight.unwrap_or_default()].join(&b'\t'));
            }
            rows.extend((start + line.len() < text.len()).then_some(b'\n'));
        }
        rows
    }
}
