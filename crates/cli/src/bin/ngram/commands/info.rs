//! `ngram info`.

use std::ffi::OsString;
use std::fmt::Display;

use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};
use ngram_store::{Schema, Step, Tokens, ValueKind};
use serde_json::{Map, Value as Json, json};

use crate::output::{Entries, Output, Text};
use crate::server::Server;
use crate::table::{JobStatus, Placement, Table, TableStats, warn_if_immovable};

#[derive(clap::Args)]
pub struct Info {
    /// The table's key
    table: OsString,
}

impl Info {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let sheet = Table::read(server, self.table.as_encoded_bytes(), |server, table| {
            let mut sheet = Sheet::default();
            sheet.settings(&table);
            let stats = table.stats(server)?;
            match &stats {
                Some(stats) => {
                    sheet.contents(stats, table.schema);
                    sheet.storage(stats, table.schema);
                    warn_if_immovable(server, &table, stats.largest_part);
                }
                None => sheet.contents(&table.count_by_scanning(server)?, table.schema),
            }
            // Opening the table may have finished a job, so this takes another look.
            let job = Table::find(server, &table.key)?.and_then(|table| table.job);
            sheet.job(job, stats);
            Ok(sheet)
        })?;
        Ok(output.record(sheet.lines.join("\n"), sheet.json.into())?)
    }
}

/// The same facts for a person and for a script, under the names that `NGRAM.INFO` uses.
#[derive(Default)]
struct Sheet {
    lines: Vec<String>,
    json: Map<String, Json>,
}

impl Sheet {
    fn settings(&mut self, table: &Table) {
        let Schema {
            values,
            tokens,
            ids,
            model,
            is_frozen,
            preparation,
        } = table.schema;
        self.fact("table", table, Text(&table.key).json());
        self.plain("layout", Some(table.layout.name()));
        self.plain("values", Some(values.name()));
        self.plain("tokens", tokens.map(Tokens::name));
        self.plain("ids", ids.map(|ids| ids.get()));
        if let Some(order) = model {
            let order = order.get();
            let kind = if is_frozen { "frozen" } else { "Kneser-Ney" };
            self.fact("model", format_args!("{kind}, order {order}"), order);
            self.json.insert("frozen".to_owned(), is_frozen.into());
        }
        if table.schema.is_prepared() {
            let steps: Vec<_> = preparation.steps().map(Step::name).collect();
            let text = if steps.is_empty() {
                "none".into()
            } else {
                steps.join(", ")
            };
            self.fact("preparation", text, steps);
            self.plain("order", preparation.order());
        }
        self.json.insert("bits".to_owned(), Json::Null);
        self.json.insert("prefix".to_owned(), Json::Null);
        match &table.layout {
            Placement::Packed => {}
            Placement::Shard { index, count } => {
                self.plain("shard", Some(*index));
                self.plain("shards", Some(*count));
            }
            Placement::Sharded { keys, .. } => {
                self.plain("shards", Some(keys.len()));
                let keys = keys.iter().map(|key| Text(key).json());
                self.json.insert("shard-keys".to_owned(), keys.collect());
            }
            Placement::Hashes {
                bits,
                prefix,
                owns_buckets,
            } => {
                self.plain("bits", Some(bits.get()));
                let prefix = Text(prefix);
                self.fact("prefix", format_args!("\"{prefix}\""), prefix.json());
                self.plain("owns-buckets", Some(*owns_buckets));
            }
        }
    }

    fn contents(&mut self, stats: &TableStats, schema: Schema) {
        self.count("entries", stats.entries);
        if schema.values == ValueKind::Int {
            // A string, since it can pass 64 bits.
            self.fact("total", grouped(stats.total), stats.total.to_string());
        }
        self.count("expiring", stats.expiring);
        if let Some(ids) = schema.ids {
            self.count("collisions", ids.expected_collisions(stats.entries));
        }
    }

    fn storage(&mut self, stats: &TableStats, schema: Schema) {
        let mut size = HumanBytes(stats.bytes).to_string();
        if stats.entries > 0 {
            size += &format!(
                ", {:.1} an entry",
                stats.bytes as f64 / stats.entries as f64
            );
        }
        self.fact("bytes", size, stats.bytes);
        self.count("buckets", stats.buckets);
        if schema.values == ValueKind::Int && schema.tokens.is_some() && schema.ids.is_none() {
            let mut orders = Vec::new();
            for (order, &(entries, total)) in &stats.orders {
                let figures = format_args!("{}, total {}", Entries(entries), grouped(total));
                self.line(&format!("order {order}"), figures);
                orders.push(
                    json!({ "order": order, "entries": entries, "total": total.to_string() }),
                );
            }
            self.json.insert("orders".to_owned(), orders.into());
        }
    }

    /// A descriptor knows its job's name and state, and its shards how far they have got.
    fn job(&mut self, job: Option<JobStatus>, stats: Option<TableStats>) {
        let Some(job) = job else {
            self.json.insert("job".to_owned(), Json::Null);
            return;
        };
        let parts = stats.map_or_else(|| vec![job.clone()], |stats| stats.jobs);
        let left: u64 = (parts
            .iter()
            .map(|part| part.total.saturating_sub(part.done)))
        .sum();
        let (id, state, error) = (Text(&job.id), &job.state, job.error.as_deref().map(Text));
        let stuck = error.map_or(String::new(), |why| format!(", stuck: {why}"));
        let text = match state.as_str() {
            "checking" => format!("{id}, being checked; the entries do not show it yet"),
            _ => format!("{id}, {state}, {} to go{stuck}", Entries(left)),
        };
        let json = json!({ "id": id.json(), "state": state, "left": left, "error": error.map(Text::json) });
        self.fact("job", text, json);
    }

    fn plain(&mut self, name: &str, value: Option<impl Display + Into<Json>>) {
        let text = value.as_ref().map_or("none".to_owned(), |v| v.to_string());
        self.fact(name, text, value);
    }

    fn count(&mut self, name: &str, count: u64) {
        self.fact(name, HumanCount(count), count);
    }

    fn fact(&mut self, name: &str, text: impl Display, json: impl Into<Json>) {
        self.line(name, text);
        self.json.insert(name.to_owned(), json.into());
    }

    fn line(&mut self, name: &str, text: impl Display) {
        self.lines.push(format!("{name:<13}{text}"));
    }
}

/// With thousands separators, unless it is negative or past 64 bits.
fn grouped(total: i128) -> String {
    u64::try_from(total).map_or_else(|_| total.to_string(), |n| HumanCount(n).to_string())
}
