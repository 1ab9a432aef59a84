//! `ngram export`.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ngram_cli::export::{Compression, Compressor, CsvWriter, Format, TabWriter};
use ngram_cli::model::ArpaWriter;
use ngram_cli::sort::{SortArgs, Sorter};
use ngram_store::{Value, ValueKind};
use serde_json::json;

use crate::output::{Entries, Output, Text, note};
use crate::progress::Progress;
use crate::server::Server;
use crate::signals;
use crate::table::{Placement, Table};

#[derive(clap::Args)]
pub struct Export {
    /// The table's key
    table: OsString,
    /// Where to write; .csv and .arpa set the format, .gz and .zst compress [default: standard output]
    file: Option<PathBuf>,
    /// What to write, whatever the file's name
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    sort: SortArgs,
}

impl Export {
    pub fn run(self, server: &mut Server, output: &mut Output) -> Result<()> {
        let table = Table::open(server, self.table.as_encoded_bytes())?;
        let Some(path) = self.file.as_deref().filter(|&path| path != Path::new("-")) else {
            ensure!(
                !output.is_json(),
                "an export is not JSON; give it a FILE to get a summary with --json"
            );
            let format = (self.format.unwrap_or(Format::Tab), Compression::None);
            return export(server, &table, format, &self.sort, io::stdout().lock()).map(drop);
        };
        let format = Format::of_file(path, self.format)?;
        let entries = write_file(path, |file| {
            export(server, &table, format, &self.sort, file)
        })?;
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

/// Returns how many entries it wrote.
fn export(
    server: &mut Server,
    table: &Table,
    (format, compression): (Format, Compression),
    sort: &SortArgs,
    out: impl Write,
) -> Result<u64> {
    let mut out = Compressor::new(out, compression)?;
    let entries = match format {
        Format::Tab => {
            let mut writer = TabWriter::new(out.writer(), table.schema);
            let entries = each_entry(server, table, sort, |gram, value| writer.write(gram, value))?;
            writer.finish()?;
            entries
        }
        Format::Csv => {
            let mut writer = CsvWriter::new(out.writer(), table.schema)?;
            let entries = each_entry(server, table, sort, |gram, value| writer.write(gram, value))?;
            writer.finish()?.iter().for_each(note);
            entries
        }
        Format::Arpa => export_arpa(server, table, sort, out.writer())?,
    };
    out.finish()?;
    Ok(entries)
}

fn export_arpa(
    server: &mut Server,
    table: &Table,
    sort: &SortArgs,
    out: &mut dyn Write,
) -> Result<u64> {
    let mut writer = ArpaWriter::new(table.schema, sort)?;
    let progress = progress(server, table)?;
    table.dump(server, |chunk, _| {
        progress.advance(chunk.len() as u64);
        Ok(writer.add(chunk)?)
    })?;
    drop(progress);
    let written = Progress::entries("writing", None).watch(|watch| writer.finish(out, watch));
    let written = written.map_err(|error| match error {
        // A closed pipe is known by the kind of the outermost error.
        ngram_cli::Error::Write(cause) => anyhow::Error::from(cause),
        error => error.into(),
    })?;
    if written.left_out > 0 {
        note(format_args!(
            "left out {} whose shorter grams are missing, as the model learnt during the export; \
             for one exact state, COPY the key and export the copy",
            Entries(written.left_out)
        ));
    }
    Ok(written.grams)
}

fn progress(server: &mut Server, table: &Table) -> Result<Progress> {
    let expected = table.stats(server)?.map(|tally| tally.entries);
    Ok(Progress::entries("exporting", expected))
}

/// Gives `write` every entry once, in byte order, and returns how many.
fn each_entry(
    server: &mut Server,
    table: &Table,
    sort: &SortArgs,
    mut write: impl FnMut(&[u8], Value) -> io::Result<()>,
) -> Result<u64> {
    let progress = progress(server, table)?;
    let mut entries = 0;
    if matches!(table.layout, Placement::Packed | Placement::Shard { .. }) {
        table.dump(server, |chunk, _| {
            for entry in chunk.entries() {
                write(entry.gram, entry.value)?;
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
            write(
                entry.gram,
                super::from_text(table.schema.values, entry.value)?,
            )?;
            entries += 1;
        }
    }
    Ok(entries)
}
