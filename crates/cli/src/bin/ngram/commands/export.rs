//! `ngram export`.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ngram_cli::input::ExportWriter;
use ngram_cli::sort::{SortArgs, Sorter};
use ngram_store::{Value, ValueKind};
use serde_json::json;

use crate::output::{Entries, Output, Text, note};
use crate::progress::Progress;
use crate::server::Server;
use crate::signals;
use crate::table::{Layout, Table};

#[derive(clap::Args)]
pub struct Export {
    /// The table's key
    table: OsString,
    /// Where to write [default: standard output]
    file: Option<PathBuf>,
    #[command(flatten)]
    sort: SortArgs,
}

impl Export {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let table = Table::open(server, self.table.as_encoded_bytes())?;
        let Some(path) = self.file.filter(|path| path != Path::new("-")) else {
            ensure!(
                !output.is_json(),
                "an export is gram<TAB>value lines; give it a FILE to get a summary with --json"
            );
            return export(server, &table, &self.sort, io::stdout().lock()).map(drop);
        };
        let entries = write_file(&path, |file| export(server, &table, &self.sort, file))?;
        let (name, file) = (Text(&table.key), Text(path.as_os_str().as_encoded_bytes()));
        let json = json!({ "table": name.json(), "entries": entries, "file": file.json() });
        if output.is_json() {
            return Ok(output.record("", json)?);
        }
        // The file may be /dev/stdout.
        note(format_args!("Exported {} to {file}.", Entries(entries)));
        Ok(())
    }
}

/// Writes beside the file and renames, so that a failure neither harms an earlier export nor leaves
/// one that looks complete. A pipe or device is simply written to.
fn write_file<T>(path: &Path, write: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    let cannot = || format!("cannot write {}", path.display());
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|found| !found.is_file()) || path.starts_with("/dev") {
        return write(&File::create(path).with_context(cannot)?);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path));
    let target = target.with_context(cannot)?;
    let permissions = existing.map_or(Permissions::from_mode(0o666), |found| found.permissions());
    signals::defer()?;
    let draft = (tempfile::Builder::new().prefix(".ngram-export-"))
        .permissions(permissions)
        .tempfile_in(target.parent().with_context(cannot)?)
        .with_context(cannot)?;
    let written =
        write(draft.as_file()).with_context(|| format!("{} is unchanged", path.display()))?;
    draft.as_file().sync_all().with_context(cannot)?;
    draft.persist(&target).with_context(cannot)?;
    Ok(written)
}

/// Writes every entry once, in byte order, and returns how many.
fn export(server: &mut Server, table: &Table, sort: &SortArgs, out: impl Write) -> Result<u64> {
    let expected = table.tally(server)?.map(|tally| tally.entries);
    let progress = Progress::entries("exporting", expected);
    let mut writer = ExportWriter::new(out, table.schema);
    let mut entries = 0;
    if matches!(table.layout, Layout::Packed | Layout::Shard { .. }) {
        table.dump(server, |chunk, _| {
            for entry in chunk.entries() {
                writer.write(entry.gram, entry.value)?;
            }
            entries += chunk.len() as u64;
            progress.advance(chunk.len() as u64);
            Ok(())
        })?;
    } else {
        // Values are sorted as text, so that a gram that a scan returns twice is not added up.
        let mut sorter = Sorter::new(ValueKind::Bytes, sort);
        let mut text = Vec::new();
        table.dump(server, |chunk, _| {
            for entry in chunk.entries() {
                text.clear();
                entry.value.write_text(&mut text);
                sorter.push(entry.gram, Value::Bytes(&text))?;
            }
            progress.advance(chunk.len() as u64);
            Ok(())
        })?;
        let mut sorted = sorter.finish()?;
        while let Some(entry) = sorted.next_entry()? {
            signals::check()?;
            writer.write(
                entry.gram,
                super::from_text(table.schema.values, entry.value)?,
            )?;
            entries += 1;
        }
    }
    writer.finish()?.flush()?;
    Ok(entries)
}
