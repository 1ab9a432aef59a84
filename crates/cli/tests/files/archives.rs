//! `.ngram` files read back whole, or not at all.

use ngram_cli::export::{ArchiveHeader, ArchiveLayout, ArchiveWriter, Compression, Compressor};
use ngram_store::Entry;
use ngram_store::chunk::ChunkWriter;
use ngram_store::ids::Bits;

use super::*;

const HEADER_BYTES: usize = 21;
const END_BYTES: usize = 20;

fn header(layout: ArchiveLayout, is_ordered: bool) -> ArchiveHeader {
    ArchiveHeader {
        schema: Schema::default(),
        layout,
        is_ordered,
    }
}

fn chunk(gram: &str, count: i64) -> Vec<u8> {
    let mut writer = ChunkWriter::new(Schema::default());
    let entry = Entry {
        gram: gram.as_bytes(),
        value: Value::Int(count),
        deadline: None,
    };
    writer.push(entry).unwrap();
    writer.finish()
}

fn chunks() -> Vec<Vec<u8>> {
    vec![chunk("eel", 1), chunk("elk", 2), chunk("emu", 3)]
}

fn write(header: ArchiveHeader, chunks: &[Vec<u8>], compression: Compression) -> Vec<u8> {
    let mut file = Vec::new();
    let mut out = Compressor::new(&mut file, compression).unwrap();
    let mut writer = ArchiveWriter::new(out.writer(), header).unwrap();
    chunks.iter().for_each(|chunk| writer.write(chunk).unwrap());
    assert_eq!(writer.finish().unwrap(), chunks.len() as u64);
    out.finish().unwrap();
    file
}

fn read(file: &[u8]) -> Result<(ArchiveHeader, Vec<Vec<u8>>)> {
    with_files(&[file], |mut inputs| {
        let reader = inputs.archive()?.expect("it starts with the magic");
        let (header, mut chunks) = (reader.header(), Vec::new());
        let keep = |chunk| -> Result<()> {
            chunks.push(chunk);
            Ok(())
        };
        reader.for_each_chunk(Watch::none(), keep)?;
        Ok((header, chunks))
    })
}

#[track_caller]
fn assert_fault(file: &[u8], cause: &str) {
    let message = read(file).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

fn unordered_file() -> Vec<u8> {
    write(
        header(ArchiveLayout::Sharded(3), false),
        &chunks(),
        Compression::None,
    )
}

#[test]
fn the_header_and_the_chunks_come_back_under_any_compression() {
    let headers = [
        header(ArchiveLayout::Packed, true),
        header(ArchiveLayout::Sharded(4096), false),
        header(ArchiveLayout::Hashes(Bits::new(27).unwrap()), true),
    ];
    for header in headers {
        for compression in [Compression::None, Compression::Gzip, Compression::Zstd] {
            for chunks in [chunks(), Vec::new()] {
                assert_eq!(
                    read(&write(header, &chunks, compression)).unwrap(),
                    (header, chunks)
                );
            }
        }
    }
}

#[test]
fn every_cut_and_every_changed_bit_is_refused() {
    let file = unordered_file();
    for at in 8..file.len() {
        assert_fault(&file[..at], "cut short");
        for bit in 0..8 {
            let mut changed = file.clone();
            changed[at] ^= 1 << bit;
            assert!(read(&changed).is_err(), "bit {bit} of byte {at}");
        }
    }
    assert_fault(&[&file[..], b"\n"].concat(), "bytes follow the end mark");
    assert_fault(&[&file[..8], &[5], &file[9..]].concat(), "version 5");
}

#[test]
fn chunks_that_are_dropped_moved_or_exchanged_are_refused() {
    let file = unordered_file();
    let (head, rest) = file.split_at(HEADER_BYTES);
    let (records, end) = rest.split_at(rest.len() - END_BYTES);
    let [a, b, c] = [0, 1, 2].map(|n| records.chunks(records.len() / 3).nth(n).unwrap());
    assert_fault(&[head, a, c, end].concat(), "chunk 2 is missing");
    assert_fault(&[head, a, b, end].concat(), "chunk 3 is missing");
    assert_fault(
        &[head, b, a, c, end].concat(),
        "chunk 1 is missing or out of place",
    );
    assert_fault(
        &[head, a, &b[..8], &chunk("elk", 7), c, end].concat(),
        "end mark does not match",
    );
}

#[test]
fn chunks_that_belie_the_header_are_not_written() {
    let mut writer = ArchiveWriter::new(Vec::new(), header(ArchiveLayout::Packed, true)).unwrap();
    writer.write(&chunk("elk", 1)).unwrap();
    assert!(writer.write(&chunk("elk", 1)).is_err());
    let floats = Schema {
        values: ValueKind::Float,
        ..Schema::default()
    };
    assert!(writer.write(&ChunkWriter::new(floats).finish()).is_err());
}

#[test]
fn it_is_never_read_as_text_nor_text_as_one() {
    let shown = show(load_all(
        &[b"otter\t5\n", &unordered_file()],
        "--skip-bad-lines",
    ));
    assert!(shown.contains("file2: this is a .ngram file"), "{shown}");
    assert!(with_files(&[b"NGRAM\t5\n"], |mut inputs| inputs
        .archive()
        .unwrap()
        .is_none()));
}
