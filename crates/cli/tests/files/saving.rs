//! However a file was saved, it gives the same entries.

use std::io::Write;

use crate::shapes::{ENTRIES, SAMPLES};
use crate::{assert_loads, load, load_all, show};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn line_ends_marks_and_titles_change_nothing() {
    for (file, _) in SAMPLES {
        for saved in [
            file.replace('\n', "\r\n"),
            file.replace('\n', "\r"),
            file.replace('\n', "\r\r\n"),
            file.replacen('\n', "\r\n", 1),
            file.replace('\n', " \n"),
            file.replace('\n', "\n\n  \n"),
            file.trim_end().to_owned(),
            format!("\u{feff}{file}"),
            format!("\n\n{file}\n\n"),
            format!("River words\n{file}"),
            format!("River words, by count\n\n{file}"),
            format!("# Exported: 2031-04-05 10:00\n# Source: the weir\n{file}"),
        ] {
            assert_loads(&[(&saved, "", ENTRIES)]);
        }
    }
}

#[test]
fn compression_and_encoding_change_nothing() {
    let json = "{\r\n \"otter\": 1200,\r\n \"河灯\": 9\r\n}";
    for (file, _) in SAMPLES.into_iter().chain([(json, "")]) {
        let marked = format!("\u{feff}{file}");
        for (bytes, flags) in [
            (gzip(file.as_bytes()), ""),
            (zstd(marked.as_bytes()), ""),
            (utf16(&marked, u16::to_le_bytes), ""),
            (gzip(&utf16(&marked, u16::to_be_bytes)), ""),
            (utf16(file, u16::to_le_bytes), "--encoding utf-16le"),
            (encoding_rs::GBK.encode(file).0.into(), "--encoding GBK"),
            (marked.clone().into(), "--encoding gbk"),
        ] {
            assert_eq!(show(load(bytes, flags)), ENTRIES, "{file:?} {flags}");
        }
    }
}

#[test]
fn a_heading_is_passed_over_and_reported() {
    let both = "mink=3|otter=5";
    assert_loads(&[
        ("word count\notter 5\nmink 3\n", "", both),
        ("Words of 2024\n\notter 5\nmink 3\n", "", both),
        ("Top 100\nword count\notter 5\nmink 3\n", "", both),
        ("Rows,2\nword,count\notter,5\nmink,3\n", "", both),
        ("new york 2024\na 1\nb 1\n", "", "a=1|b=1|new york=2024"),
        ("# rows 2\n      5 otter\n      3 mink\n", "", both),
        ("Top 100 words\n\n      5 otter\n      3 mink\n", "", both),
        ("Words\n\"word\",\"0\"\n\"otter\",5\n\"mink\",3\n", "", both),
        (
            "Words, by kind\nkey\tvalue\notter\t5\nmink\t3\n",
            "--values bytes",
            both,
        ),
        ("# rows 2\notter 5\nmink 3\n", "", both),
        ("Words of 2024\notter\t5\nmink\t3\n", "", both),
        ("Words,\n,\nword,count\notter,5\nmink,3\n", "", both),
        ("2\notter\t5\nmink\t3\n", "", both),
    ]);
    let report = |file| load(file, "").unwrap().1.to_string();
    assert!(report("\nword count\na 1\n").contains("took line 2 for a heading: \"word count\""));
    let cut_short = show(load("3\na\t1\n", ""));
    assert!(cut_short.contains("announces 3 rows, but the file has 1; pass --skip-lines 1"));
    assert_loads(&[("3\na\t1\n", "--skip-lines 1", "a=1")]);
}

#[test]
fn what_is_kept_but_may_not_be_meant_is_reported() {
    for (file, note) in [
        ("a\t1\nb \t1\n", "kept 1 gram with spaces at either end"),
        (
            "a\t1\n\"b, c\"\t1\n",
            "with quotes as written (if they are CSV's, pass --format csv), first on line 2",
        ),
        ("a 1\n\"b\" 1\n", "kept 1 gram with quotes"),
        (
            "\nword n\na 1\nb\u{a0}c 1\n",
            "no-break spaces, first on line 4",
        ),
    ] {
        let report = load(file, "").unwrap().1.to_string();
        assert!(report.contains(note), "{report}");
    }
}

#[test]
fn joined_files_load_whole() {
    assert_loads(&[("\u{feff}word,n\na,1\n\u{feff}word,n\na,2\n", "", "a=3")]);
    assert_loads(&[(
        "\u{feff}a 1\n\u{feff}a 2\n\u{feff} 4\n",
        "",
        "a=3|\u{feff}=4",
    )]);
    for pack in [gzip, zstd] {
        assert_eq!(
            show(load([pack(b"a 1\n"), pack(b"b 2\n")].concat(), "")),
            "a=1|b=2"
        );
    }
    let files: [&[u8]; 3] = [b"a 1", b"", b"word,n\na,2\nb,4"];
    assert_eq!(show(load_all(&files, "")), "a=3|b=4");
}

#[test]
fn a_truncated_archive_fails_even_when_bad_lines_are_skipped() {
    let rows: String = (0..3000).map(|row| format!("gram{row} {row}\n")).collect();
    for archive in [gzip(rows.as_bytes()), zstd(rows.as_bytes())] {
        for len in [10, archive.len() / 2, archive.len() - 1] {
            let shown = show(load(&archive[..len], "--skip-bad-lines"));
            assert!(
                shown.contains("file1: the") && shown.contains("truncated"),
                "{shown:.200}"
            );
        }
    }
}

#[test]
fn zeros_may_pad_the_end_of_a_gzip_file() {
    for zeros in [1, 9, 500_000] {
        let padded = [gzip(b"a 1\n"), gzip(b"b 2\n"), vec![0; zeros]].concat();
        assert_eq!(show(load(&padded, "")), "a=1|b=2");
        let followed = [padded, gzip(b"c 3\n")].concat();
        assert!(show(load(followed, "")).contains("follows the zeros"));
    }
}

#[test]
fn bytes_that_do_not_decode_name_the_line_and_the_flag() {
    let cases: [(&[u8], _, _); 5] = [
        (
            b"a 1\n\xb1\xb1\xbe\xa9 2\n",
            "",
            "line 2: this is not valid UTF-8",
        ),
        (b"\xb4\xca,n\na,1\n", "", "line 1: this is not valid UTF-8"),
        (
            b"a 1\nb 2\n\x81 3\n",
            "--encoding gbk",
            "line 3: this is not valid GBK",
        ),
        (
            b"\xff\xfea\0 \x001\0\n\0\0\xd8 \x002\0",
            "",
            "line 2: this is not valid UTF-16LE",
        ),
        (b"a\0 \x001\0\n\0", "", "utf-16le"),
    ];
    for (file, flags, cause) in cases {
        let shown = show(load(file, flags));
        assert!(
            shown.contains(cause) && shown.contains("--encoding"),
            "{shown}"
        );
    }
    assert!(show(load(b"PAR1\x15\x04\x15\xff", "")).contains("Parquet file; pipe it in"));
    assert!(show(load("mmap lm http://", "")).contains("a KenLM model"));
    assert!(show(load(b"PK\x03\x04", "")).contains("save the sheet as CSV"));
}

#[test]
fn rows_are_whole_wherever_blocks_end() {
    for line_end in ["\n", "\r\n", "\r"] {
        let row = |row| format!("\"河{line_end}{line_end}{}\",1{line_end}", row % 1000);
        let file: String = (0..90_000).map(row).collect();
        let (table, report) = load(encoding_rs::GBK.encode(&file).0, "--encoding gbk").unwrap();
        assert_eq!((table.len(), report.rows), (1000, 90_000));
        assert!(table.values().all(|count| count == b"90"));
        assert!(show(load(file + "a,b", "")).contains("line 270001:"));
    }
}
