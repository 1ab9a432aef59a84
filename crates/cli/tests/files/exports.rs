//! Whatever is exported reads back exactly.

use std::io::{self, Write};

use fastrand::Rng;
use ngram_cli::Watch;
use ngram_cli::export::{CsvWriter, OpenRows, TabWriter};
use ngram_cli::input::{Inputs, ReadArgs};
use ngram_store::ids::Digits;
use ngram_store::{Schema, Value};

use crate::{SORT, Table, assert_loads, assert_refused, load, show, text, with_files};

fn export(schema: Schema, entries: &[(&[u8], Value)]) -> Vec<u8> {
    let mut writer = TabWriter::new(Vec::new(), schema);
    for (gram, value) in entries {
        writer.write(gram, *value).unwrap();
    }
    writer.finish().unwrap()
}

#[track_caller]
fn assert_round_trip(entries: &[(&[u8], Value)]) {
    let schema = Schema {
        values: entries[0].1.kind(),
        ..Schema::default()
    };
    let expected: Table = entries
        .iter()
        .map(|(gram, value)| (gram.to_vec(), text(*value)))
        .collect();
    for file in [Some(export(schema, entries)), export_csv(schema, entries)] {
        let Some(file) = file else { continue };
        let loaded = load(&file, "").map(|loaded| loaded.0);
        let file = file.escape_ascii().to_string();
        assert!(
            loaded.as_ref().is_ok_and(|table| *table == expected),
            "{file:.300} gave {loaded:?}"
        );
    }
}

/// `None` if an entry is not text.
fn export_csv(schema: Schema, entries: &[(&[u8], Value)]) -> Option<Vec<u8>> {
    let mut file = Vec::new();
    let mut writer = CsvWriter::new(&mut file, schema).unwrap();
    for (gram, value) in entries {
        writer.write(gram, *value).ok()?;
    }
    writer.finish().unwrap();
    Some(file)
}

#[test]
fn an_export_is_plain_where_that_is_exact() {
    let grams: [&[u8]; 5] = [
        b"\"a",
        b"1984",
        br"C:\new",
        b"of the",
        "山\u{3000}".as_bytes(),
    ];
    let file = export(Schema::default(), &grams.map(|gram| (gram, Value::Int(7))));
    assert_eq!(
        file,
        "\"a\t7\n1984\t7\nC:\\new\t7\nof the\t7\n山\u{3000}\t7\n".as_bytes()
    );
    let entries = [
        (&br"a\b"[..], Value::Int(1)),
        (b"a\\\tb\xff", Value::Int(2)),
    ];
    assert_eq!(
        export(Schema::default(), &entries),
        b"a\\b\t1\na\\\\\\tb\\xff\t2\t#escaped\n"
    );
}

/// Pieces that mean something to the reader.
fn awkward(rng: &mut Rng) -> Vec<u8> {
    const PIECES: &[u8] = b"| | |  |\t|\n|\r|\0|\x0c|\\|\\t|\"|\"\"|,|;|#|0|1|5|1990|1990,1,1|word|count|total|[all]|=|'|-|\
        a|\xff|\xef\xbb\xbf|\xe3\x80\x80|\\data\\|#escaped|#ngram-export v1|sep=|{\"|[[\"|---|...|# |5 |rank|\x1f\x8b|PK\x03\x04|BZh91AY&SY";
    let pieces: Vec<&[u8]> = PIECES.split(|&byte| byte == b'|').collect();
    (0..rng.usize(1..4))
        .flat_map(|_| pieces[rng.usize(..pieces.len())].to_vec())
        .collect()
}

#[test]
fn any_small_table_reads_back() {
    let mut rng = Rng::with_seed(1);
    for round in 0..3000 {
        let rows: Table = (0..rng.usize(1..5))
            .map(|_| (awkward(&mut rng), awkward(&mut rng)))
            .collect();
        let entries = rows.iter().map(|(gram, bytes)| {
            let value = match round % 6 {
                0 => Value::Bytes(bytes),
                1 => Value::Float([-0.0, 1.234, 12.0, 1e300, 5e-324][rng.usize(..5)]),
                _ => Value::Int([0, 1, 1, 2, 1990, i64::MIN, i64::MAX][rng.usize(..7)]),
            };
            (&gram[..], value)
        });
        assert_round_trip(&entries.collect::<Vec<_>>());
    }
}

#[test]
fn awkward_rows_read_back_long_after_the_shape_is_settled() {
    let mut rng = Rng::with_seed(2);
    let plain = (0..40_000).map(|row| format!("plain {row}").into_bytes());
    let awkward: std::collections::BTreeSet<_> = (0..5000).map(|_| awkward(&mut rng)).collect();
    let grams: Vec<_> = plain.chain(awkward).chain([vec![0xff; 1024]]).collect();
    let mut entries: Vec<_> = grams
        .iter()
        .map(|gram| (&gram[..], Value::Int(1)))
        .collect();
    entries.push((b"Total", Value::Int(grams.len() as i64)));
    assert_round_trip(&entries);
    assert_round_trip(&[(&[0xff; 1024], Value::Bytes(&[0; 4096]))]);
}

#[test]
fn ids_are_not_hashed_again() {
    let with_ids = |digits| Schema {
        ids: Digits::new(digits).ok(),
        ..Schema::default()
    };
    let file = export(with_ids(10), &[(b"9144062440", Value::Int(5))]);
    assert_eq!(file, b"#ngram-export v1 values=int ids=10\n9144062440\t5\n");
    let load_as = |schema, files: &[&[u8]]| {
        let sorted = with_files(files, |inputs| {
            inputs.sort(schema, &ReadArgs::default(), &SORT, Watch::none())
        });
        show(sorted.and_then(crate::drain))
    };
    assert_eq!(
        load_as(with_ids(10), &[&file, "北京 2".as_bytes()]),
        "9144062440=7"
    );
    assert!(load_as(with_ids(9), &[&file]).contains("--ids 10"));
    assert!(load_as(Schema::default(), &[&file]).contains("--ids 10"));
}

#[test]
fn joined_or_edited_exports_load_or_say_why_not() {
    let ids = "#ngram-export v1 values=int ids=4\n12\t5\n";
    assert_loads(&[
        ("\t0\n", "", "=0"),
        (" \t0\n", "", " =0"),
        (&ids.repeat(2), "", "12=10"),
        (&ids.replace('\n', "\r\n"), "", "12=5"),
    ]);
    assert_refused(&[
        (&format!("a\t1\n{ids}"), "", "line 2|other ids"),
        (&format!("{ids}a\t1\n"), "", "line 3|not an id"),
        ("#ngram-export v2\na\t1\n", "", "upgrade"),
        ("a\\q\t1\t#escaped\n", "", "line 1|escape"),
    ]);
}

#[test]
fn no_cell_of_a_csv_export_is_a_formula() {
    let grams = ["'-", "'s", "+", "-5", "= the", "@a", "＝1"];
    let entries = grams.map(|gram| (gram.as_bytes(), Value::Int(-1)));
    let file = export_csv(Schema::default(), &entries).unwrap();
    let cells = ["''-", "'s", "'+", "'-5", "'= the", "'@a", "'＝1"];
    let rows = cells.map(|cell| format!("\"{cell}\",-1\n")).concat();
    assert_eq!(
        file,
        format!("\u{feff}\"gram\",\"count\"\n{rows}").as_bytes()
    );
    assert_round_trip(&entries);
    assert_round_trip(&[
        (b"gram", Value::Bytes(b"value")),
        (b"x", Value::Bytes(b"=1")),
    ]);
    assert_loads(&[("\"gram\",\"count\"\n\"'=a\",1\n", "", "'=a=1")]);
}

#[test]
fn an_empty_table_reads_back() {
    let csv = export_csv(Schema::default(), &[]).unwrap();
    for file in [export(Schema::default(), &[]), csv] {
        assert!(!file.is_empty());
        assert_eq!(show(load(file, "")), "");
    }
}

#[test]
fn a_gram_that_is_called_as_totals_are_needs_no_mark_in_its_place() {
    let rest: Vec<_> = (0..40_000).map(|row| format!("b{row:05}")).collect();
    let rest = Vec::from_iter(rest.iter().map(|gram| (gram.as_bytes(), Value::Int(1))));
    let (first, last) = (
        (&b"all"[..], Value::Int(40_000)),
        (&b"sum"[..], Value::Int(40_001)),
    );
    for entries in [
        [&[first], &rest[..]].concat(),
        [&rest[..], &[last]].concat(),
    ] {
        assert!(!export(Schema::default(), &entries).contains(&b'#'));
        assert_round_trip(&entries);
    }
}

/// A pipe's contents after each write to it.
#[derive(Default)]
struct Stages(Vec<Vec<u8>>);

impl Write for Stages {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        assert!(bytes.len() <= 64, "a longer write is not atomic");
        let before = self.0.last().map_or(&[][..], Vec::as_slice);
        self.0.push([before, bytes].concat());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn load_from_pipe(bytes: &[u8], flags: &str) -> String {
    let (reader, mut writer) = io::pipe().unwrap();
    writer.write_all(bytes).unwrap();
    drop(writer);
    let path = format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&reader));
    show(crate::load_inputs(
        Inputs::open(&[path.into()]).unwrap(),
        flags,
    ))
}

#[test]
fn whatever_an_unfinished_export_has_written_to_a_pipe_is_refused() {
    let mut rng = Rng::with_seed(3);
    for round in 0..18 {
        let mut field = || {
            let tail = "g".repeat([0, 0, 0, 30, 150][rng.usize(..5)]);
            [awkward(&mut rng), tail.into_bytes()].concat()
        };
        let mut rows: Table = (0..12).map(|_| (field(), field())).collect();
        rows.insert(Vec::new(), Vec::new());
        let is_text = |field: &[u8]| str::from_utf8(field).is_ok_and(|text| !text.contains('\0'));
        rows.retain(|gram, value| round < 6 || is_text(gram) && is_text(value));
        let values = |bytes| [Value::Int(1200), Value::Float(0.25), Value::Bytes(bytes)];
        let entries = rows
            .iter()
            .map(|(gram, bytes)| (&gram[..], values(bytes)[round % 3]));
        let entries: Vec<_> = entries.collect();
        let schema = Schema {
            values: entries[0].1.kind(),
            ..Schema::default()
        };
        let files = [Some(export(schema, &entries)), export_csv(schema, &entries)];
        for file in files.into_iter().flatten() {
            let mut stages = Stages(vec![Vec::new()]);
            let mut open = OpenRows::new(&mut stages, 64);
            open.write_all(&file).unwrap();
            open.finish().unwrap();
            assert_eq!(stages.0.pop().unwrap(), file);
            assert_eq!(load_from_pipe(&file, ""), show(load(&file, "")));
            for stage in stages.0 {
                for flags in ["", "--skip-bad-lines --default-count 1"] {
                    let (shown, stage) = (load_from_pipe(&stage, flags), stage.escape_ascii());
                    assert!(shown.starts_with("error"), "{stage} {flags} gave {shown}");
                }
            }
        }
    }
}

#[test]
fn a_pipe_that_ends_with_a_whole_row_needs_no_line_end() {
    for text in ["a 1", "a\t1", "word,count\na,1", "a\t1\n  ", "{\"a\": 1}"] {
        assert_eq!(load_from_pipe(text.as_bytes(), ""), "a=1");
    }
    assert_eq!(load_from_pipe(b"a\nb", "--default-count 1"), "a=1|b=1");
    assert!(load_from_pipe(b"a\t1\nb\t", "--default-count 1").contains("end it with a line end"));
    assert_eq!(
        load_from_pipe(b"a\t1\nb\t\n", "--default-count 1"),
        "a=1|b=1"
    );
    assert!(load_from_pipe(b"", "").contains("add a blank line"));
    assert_eq!(load_from_pipe(b"\n", ""), "");
}
