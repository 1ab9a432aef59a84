//! `ngram export`.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ngram_cli::export::{
    ArchiveHeader, ArchiveLayout, ArchiveWriter, Compression, Compressor, CsvWriter, Format,
    TabWriter,
};
use ngram_cli::model::ArpaWriter;
use ngram_cli::sort::{SortArgs, Sorter};
use ngram_store::chunk::{Chunk, ChunkWriter};
use ngram_store::{Entry, Value, ValueKind};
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
    /// Where to write; .csv, .arpa and .ngram set the format, .gz and .zst compress [default: standard output]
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
            let entries = each_entry(server, table, sort, |entry| {
                Ok(writer.write(entry.gram, entry.value)?)
            })?;
            writer.finish()?;
            entries
        }
        Format::Csv => {
            let mut writer = CsvWriter::new(out.writer(), table.schema)?;
            let entries = each_entry(server, table, sort, |entry| {
                Ok(writer.write(entry.gram, entry.value)?)
            })?;
            writer.finish()?.iter().for_each(note);
            entries
        }
        Format::Arpa => export_arpa(server, table, sort, out.writer())?,
        Format::Ngram => export_archive(server, table, sort, out.writer())?,
    };
    out.finish()?;
    Ok(entries)
}

fn export_archive(
    server: &mut Server,
    table: &Table,
    sort: &SortArgs,
    out: &mut dyn Write,
) -> Result<u64> {
    let layout = match table.layout {
        Placement::Hashes { bits, .. } => ArchiveLayout::Hashes(bits),
        _ => (table.shards()).map_or(ArchiveLayout::Packed, ArchiveLayout::Sharded),
    };
    let header = ArchiveHeader {
        schema: table.schema,
        layout,
        is_ordered: table.shards().is_none(),
    };
    let mut writer = ArchiveWriter::new(out, header)?;
    if table.is_hashes() {
        let mut chunk = ChunkWriter::new(table.schema);
        each_entry(server, table, sort, |entry| {
            if chunk.is_full() {
                writer.write(&chunk.finish())?;
            }
            Ok(chunk.push(entry)?)
        })?;
        writer.write(&chunk.finish())?;
    } else {
        let progress = progress(server, table)?;
        table.dump(server, |chunk, _| {
            progress.advance(chunk.len() as u64);
            Ok(writer.write(&encode(chunk)?)?)
        })?;
    }
    Ok(writer.finish()?)
}

fn encode(chunk: &Chunk) -> Result<Vec<u8>> {
    let mut writer = ChunkWriter::new(chunk.schema());
    for (index, entry) in chunk.entries().enumerate() {
        match chunk.schema().model {
            None => writer.push(entry)?,
            Some(_) => {
                let statistics =
                    ngram_store::statistics::Statistics::read(&mut chunk.record(index).0);
                writer.push_statistics(entry.gram, &statistics.context("a record is damaged")?)?;
            }
        }
    }
    Ok(writer.finish())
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
    mut write: impl FnMut(Entry) -> Result<()>,
) -> Result<u64> {
    let progress = progress(server, table)?;
    let mut entries = 0;
    if matches!(table.layout, Placement::Packed | Placement::Shard { .. }) {
        table.dump(server, |chunk, _| {
            chunk.entries().try_for_each(&mut write)?;
            entries += chunk.len() as u64;
            progress.advance(chunk.len() as u64);
            Ok(())
        })?;
    } else {
        // Values are sorted as text, so that a gram that a scan returns twice is not added up.
        // Deadlines are sorted apart, since a value may leave no room for one.
        let sort = SortArgs {
            memory: sort.memory / 2,
        };
        let [mut values, mut deadlines] = [(); 2].map(|()| Sorter::new(ValueKind::Bytes, &sort));
        let mut text = Vec::new();
        table.dump(server, |chunk, _| {
            for entry in chunk.entries() {
                text.clear();
                entry.value.write_text(&mut text);
                values.push(entry.gram, Value::Bytes(&text))?;
                if let Some(deadline) = entry.deadline {
                    deadlines.push(entry.gram, Value::Bytes(deadline.to_string().as_bytes()))?;
                }
            }
            progress.advance(chunk.len() as u64);
            Ok(())
        })?;
        let (mut values, mut deadlines) = (values.finish()?, deadlines.finish()?);
        let mut expiring = deadlines.next_entry()?;
        while let Some(Entry { gram, value, .. }) = values.next_entry()? {
            signals::check()?;
            let mut deadline = None;
            if let Some(entry) = expiring.filter(|entry| entry.gram == gram) {
                if let Value::Int(at) = super::from_text(ValueKind::Int, entry.value)? {
                    deadline = Some(at as u64);
                }
                expiring = deadlines.next_entry()?;
            }
            let value = super::from_text(table.schema.values, value)?;
            write(Entry {
                gram,
                value,
                deadline,
            })?;
            entries += 1;
        }
    }
    Ok(entries)
}
