//! `ngram export`.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ngram_cli::export::{
    ATOMIC_BYTES, ArchiveHeader, ArchiveLayout, ArchiveWriter, Compression, Compressor, CsvWriter,
    Format, OpenRows, TabWriter,
};
use ngram_cli::model::ArpaWriter;
use ngram_cli::sort::SortArgs;
use ngram_store::Entry;
use ngram_store::chunk::Chunk;
use serde_json::json;

use crate::output::{Entries, Escaping, Output, Text, note};
use crate::progress::Progress;
use crate::server::Server;
use crate::signals;
use crate::table::{Placement, Snapshot};

/// How much is written at a time where no reader is waiting for it.
const FILE_PIECE_BYTES: usize = 128 * 1024;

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
        let Some(path) = self.file.as_deref().filter(|&path| path != Path::new("-")) else {
            ensure!(
                !output.is_json(),
                "an export is not JSON; give it a FILE to get a summary with --json"
            );
            let format = (self.format.unwrap_or(Format::Tab), Compression::None);
            // `Stdout` would cut what is written at its line ends.
            let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
            return self.write(server, format, &stdout).map(drop);
        };
        let format = Format::of_file(path, self.format)?;
        let entries = write_file(path, |file| self.write(server, format, file))?;
        let [name, file] = [&self.table, path.as_os_str()].map(|os| Text(os.as_encoded_bytes()));
        let json = json!({ "table": name.json(), "entries": entries, "file": file.json() });
        if output.is_json() {
            return Ok(output.record("", json)?);
        }
        // The file may be /dev/stdout.
        note(format_args!("Exported {} to {file}.", Entries(entries)));
        Ok(())
    }

    /// Returns how many entries it wrote.
    fn write(
        &self,
        server: &mut Server,
        (format, compression): (Format, Compression),
        file: &File,
    ) -> Result<u64> {
        let mut escaping = Escaping::new(file);
        let out: &mut dyn Write = if file.is_terminal() {
            ensure!(
                format != Format::Ngram && compression == Compression::None,
                "this export is not text, so a terminal cannot show it; give it a FILE"
            );
            &mut escaping
        } else {
            &mut &*file
        };
        let piece_bytes = match file.metadata()?.is_file() {
            true => FILE_PIECE_BYTES,
            false => ATOMIC_BYTES,
        };
        let reading = Reading {
            snapshot: Snapshot::take(server, self.table.as_encoded_bytes())?,
            server,
            sort: &self.sort,
        };
        let mut compressor = Compressor::new(out, compression)?;
        let mut rows = OpenRows::new(compressor.writer(), piece_bytes);
        let entries = match format {
            Format::Tab => reading.write_tabs(&mut rows),
            Format::Csv => reading.write_csv(&mut rows),
            Format::Arpa => reading.write_arpa(&mut rows),
            Format::Ngram => reading.write_archive(&mut rows),
        }?;
        rows.finish()?;
        compressor.finish()?;
        Ok(entries)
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

/// One state of a table, on its way out. Each method returns how many entries it had.
struct Reading<'a> {
    snapshot: Snapshot,
    server: &'a mut Server,
    sort: &'a SortArgs,
}

impl Reading<'_> {
    fn write_tabs(self, out: impl Write) -> Result<u64> {
        let mut writer = TabWriter::new(out, self.snapshot.table.schema);
        let entries = self.each_entry(|entry| writer.write(entry.gram, entry.value))?;
        writer.finish()?;
        Ok(entries)
    }

    fn write_csv(self, out: impl Write) -> Result<u64> {
        let mut writer = CsvWriter::new(out, self.snapshot.table.schema)?;
        let entries = self.each_entry(|entry| writer.write(entry.gram, entry.value))?;
        note(writer.finish()?);
        Ok(entries)
    }

    fn write_arpa(self, out: &mut dyn Write) -> Result<u64> {
        let mut writer = ArpaWriter::new(self.snapshot.table.schema, self.sort)?;
        self.each_chunk(|chunk, _| Ok(writer.add(chunk)?))?;
        let written = Progress::entries("writing", None).watch(|watch| writer.finish(out, watch));
        written.map_err(|error| match error {
            // A closed pipe is known by the kind of the outermost error.
            ngram_cli::Error::Write(cause) => anyhow::Error::from(cause),
            error => error.into(),
        })
    }

    fn write_archive(self, out: impl Write) -> Result<u64> {
        let table = &self.snapshot.table;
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
        self.each_chunk(|_, bytes| Ok(writer.write(bytes)?))?;
        Ok(writer.finish()?)
    }

    fn progress(&self) -> Progress {
        let expected = self.snapshot.stats.as_ref().map(|stats| stats.entries);
        Progress::entries("exporting", expected)
    }

    fn each_chunk(self, mut take: impl FnMut(&Chunk, &[u8]) -> Result<()>) -> Result<()> {
        let progress = self.progress();
        (self.snapshot).for_each_chunk(self.server, self.sort, |chunk, bytes| {
            progress.advance(chunk.len() as u64);
            take(chunk, bytes)
        })
    }

    fn each_entry(self, mut write: impl FnMut(Entry) -> io::Result<()>) -> Result<u64> {
        // Moving the bar takes longer than writing an entry.
        const STEP: u64 = 4096;
        let (progress, mut entries) = (self.progress(), 0);
        (self.snapshot).for_each_entry(self.server, self.sort, |entry| {
            entries += 1;
            if entries % STEP == 0 {
                progress.advance(STEP);
            }
            Ok(write(entry)?)
        })?;
        Ok(entries)
    }
}
