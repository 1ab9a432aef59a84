//! Whatever is exported reads back exactly.

use fastrand::Rng;
use ngram_cli::Watch;
use ngram_cli::export::TabWriter;
use ngram_cli::input::ReadArgs;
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
    let file = export(schema, entries);
    let expected: Table = entries
        .iter()
        .map(|(gram, value)| (gram.to_vec(), text(*value)))
        .collect();
    let loaded = load(&file, "").map(|loaded| loaded.0);
    let file = file.escape_ascii().to_string();
    assert!(
        loaded.as_ref().is_ok_and(|table| *table == expected),
        "{file:.300} gave {loaded:?}"
    );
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
    const PIECES: &[u8] = b"| | |  |\t|\n|\r|\0|\x0c|\\|\\t|\"|\"\"|,|;|#|0|1|5|1990|1990,1,1|word|count|total|\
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
