//! Files that look like another kind: each loads rightly, or is refused with flags that work.

use crate::{assert_loads, assert_refused, load, load_all, show};

/// Follows the first advice in the refusal.
#[track_caller]
fn assert_advice_gives(file: &str, entries: &str) {
    let refusal = show(load(file, ""));
    let (_, advice) = refusal.split_once("pass ").expect(&refusal);
    let flags: Vec<_> = advice.split(' ').take(2).collect();
    assert_eq!(show(load(file, &flags.join(" "))), entries, "{refusal}");
}

fn filler(rows: usize, separator: &str) -> String {
    (0..rows)
        .map(|row| format!("w{row}{separator}7\n"))
        .collect()
}

#[test]
fn hanlp_counts_add_up_over_the_tags() {
    let entries = "水獭=12|河流=7|游泳=38";
    for separator in [" ", "\t", ","] {
        let file = "水獭 n 12\n游泳 v 30 vn 8\n河流 n 7\n".replace(' ', separator);
        assert_loads(&[(&file, "--format hanlp", entries)]);
        assert_advice_gives(&file, entries);
    }
    assert_advice_gives("水獭 n 12\n河流 n 7\n", "水獭=12|河流=7");
    assert_advice_gives("otter n 12\nswim v 30 n 8\n", "otter=12|swim=38");
    assert_loads(&[
        ("Blue Otter\tnz\t2\t\t\n", "--format hanlp", "Blue Otter=2"),
        (
            "水獭 n 12\n河灯\n游泳 v\n",
            "--format hanlp --default-count 1",
            "水獭=12|河灯=1|游泳=1",
        ),
        (
            "\"a\";\"n\";\"12.0\";\"v\";\"3\"\n",
            "--format hanlp",
            "a=15",
        ),
        ("卡拉 OK\t5\n", "", "卡拉 OK=5"),
        ("of the 5\nin a 7\n", "", "in a=7|of the=5"),
        ("水獭 游泳 5\n河流 的 7\n", "", "水獭 游泳=5|河流 的=7"),
        ("word\tpos\tcount\n水獭\tn\t12\n", "", "水獭=12"),
    ]);
    assert_refused(&[(
        "水獭 n 12\n游泳 v 30 vn\n",
        "--format hanlp",
        "line 2|HanLP",
    )]);
}

#[test]
fn ranks_are_not_counts() {
    let entries = "otter=950|river=88|swims=410";
    assert_advice_gives("1 950 otter n\n2 410 swims v\n3 88 river n\n", entries);
    assert_advice_gives(
        "   1 950 otter n\n   2 410 swims v\n   3  88 river n\n",
        entries,
    );
    assert_advice_gives("1 otter 950\n2 swims 410\n3 river 88\n", entries);
    assert_advice_gives("1\t!\t4\n2\t\"\t9\n4\totter\t12\n", "!=4|\"=9|otter=12");
    assert_loads(&[(
        "rank count word pos\n1 950 otter n\n2 410 swims v\n3 88 river n\n",
        "",
        entries,
    )]);
    for separator in [",", ";", "\t", " "] {
        let file = "Word,Rank\notter,1\nriver,2\nreed,3\n".replace(',', separator);
        assert_refused(&[(&file, "", "line 1|\"Rank\"|--columns 1,2")]);
        assert_loads(&[(&file, "--columns word,rank", "otter=1|reed=3|river=2")]);
    }
    assert_refused(&[
        ("word,rank\notter,9\nmink,4\n", "--format csv", "\"rank\""),
        (
            "word\trank\notter\t9\nmink\t4\n",
            "--format tab",
            "\"rank\"",
        ),
        ("rank word\n1 otter\n2 mink\n", "", "\"rank\"|--columns 2,1"),
    ]);
    let ranked: String = (1..=10).map(|rank| format!("{rank} w{rank}\n")).collect();
    assert!(load(ranked, "").unwrap().1.to_string().contains("as ranks"));
}

#[test]
fn fractions_beside_counts_that_fall_are_scores() {
    let discovered = "水獭\t366\t5.123456\t4.100000\n河流\t12\t7.000000\t3.000000\n";
    assert_loads(&[(discovered, "", "水獭=366|河流=12")]);
    assert_refused(&[
        (discovered, "--values float", "--columns"),
        ("otter\t1\t0.62\nmink\t2\t0.38\n", "", "--columns"),
    ]);
}

#[test]
fn a_header_decides() {
    assert_loads(&[
        (
            "word\tcount\tdocs\trank\notter\t1500\t40\t1\nmink\t1200\t30\t2\n",
            "",
            "mink=1200|otter=1500",
        ),
        (
            "word count docs rank\notter 1500 40 1\nmink 1200 30 2\n",
            "",
            "mink=1200|otter=1500",
        ),
        (
            "term\tyear\ttf\tdf\notter\t1990\t4\t1\notter\t1991\t3\t2\n",
            "",
            "otter=7",
        ),
        (
            "word pos count\notter n 5\nmink n 3\n",
            "",
            "mink=3|otter=5",
        ),
        (
            "\"word\"\t\"2024\"\n\"otter\"\t5\n",
            "--columns word,2024",
            "otter=5",
        ),
        ("n gram count\nof the 5\nin a 3\n", "", "in a=3|of the=5"),
    ]);
    assert_refused(&[(
        "word\ttf\tdf\trank\notter\t1500\t40\t1\n",
        "",
        "\"tf\"|--columns 1,2",
    )]);
}

#[test]
fn jieba_words_may_be_phrases_and_lack_a_tag_or_a_count() {
    let some_lack_counts = "云朵 5\n水獭 2 nr\n河灯\n芦苇 nz\nBlue Otter 20 nz\n";
    assert_loads(&[
        (
            "sea otter 12 n\nriver bank 20 n\nred fox 3\nold mill 4\n",
            "",
            "old mill=4|red fox=3|river bank=20|sea otter=12",
        ),
        (
            "水獭 12 n\nBlue Otter 20 nz\nRed Otter 3 nz\nSea Otter 4 nz\n",
            "",
            "Blue Otter=20|Red Otter=3|Sea Otter=4|水獭=12",
        ),
        (
            some_lack_counts,
            "--default-count 9",
            "Blue Otter=20|云朵=5|水獭=2|河灯=9|芦苇=9",
        ),
        ("河灯\n芦苇 nz\n", "--default-count 9", "河灯=9|芦苇=9"),
    ]);
    assert_refused(&[
        (some_lack_counts, "", "line 3|--default-count"),
        (
            "sea otter 12 n\nred fox 3\nold mill 4\n",
            "",
            "line 1|--format tagged",
        ),
    ]);
}

#[test]
fn a_default_count_fills_in_only_what_is_missing() {
    let flags = "--default-count 9";
    assert_loads(&[
        (
            "# animals\nsea otter\n#mink\n1,000\n",
            flags,
            "#mink=9|1,000=9|sea otter=9",
        ),
        ("word,count\na,\nb,2\nc\nword,count\n", flags, "a=9|b=2|c=9"),
        ("word,pos\notter,n\nswim,v\n", flags, "otter=9|swim=9"),
        ("a\nb\t2\n", flags, "a=9|b=2"),
        (
            "a\nb 2\n",
            "--default-count 0.5 --values float",
            "a=0.5|b=2",
        ),
    ]);
    assert_refused(&[
        ("a 1\nb 12x\nc 2\n", flags, "line 2|12x"),
        ("a,1\nb,many\nc,2\n", flags, "line 2|many"),
        ("a\n", "--default-count x", "whole number"),
    ]);
    assert_eq!(load("a\nb 2\nc\n", flags).unwrap().1.defaulted, 2);
}

#[test]
fn a_header_counts_only_if_it_plainly_names_a_count() {
    for separator in [",", ";", "\t", " "] {
        for name in ["freq_rank", "strokes", "Length", "docs_count"] {
            let file = format!("word,{name}\notter,4\nreed,3\n").replace(',', separator);
            assert_refused(&[(&file, "", &format!("line 1|{name:?}|--columns 1,2"))]);
            assert_advice_gives(&file, "otter=4|reed=3");
        }
        for name in ["Count", "freq", "word_count", "total", "字频"] {
            let file = format!("word,{name}\notter,4\nreed,3\n").replace(',', separator);
            assert_loads(&[(&file, "", "otter=4|reed=3")]);
        }
    }
    let strokes = "frequency_rank,character,stroke_count\n1,水,4\n2,河,8\n";
    assert_advice_gives(strokes, "水=4|河=8");
    assert_refused(&[
        (strokes, "", "line 1|stroke_count|--columns 2,3"),
        (strokes, "--values float", "stroke_count"),
        ("word,frequency rank\na,1\nb,2\n", "", "frequency rank"),
        ("phrase,word_count\nof the,2\n", "", "word_count"),
        ("# word\tlength\notter\t5\n", "", "length"),
        ("name,age\n\notter,5\n", "", "age"),
        ("name,age\notter,5\n", "--default-count 1", "age"),
        ("word,age\n1,otter,5\n2,mink,3\n", "", "age|--columns 2,3"),
    ]);
    assert_loads(&[
        ("word,idf\notter,0.5\n", "--values float", "otter=0.5"),
        (
            "word,pos\notter,n\n",
            "--values bytes --skip-lines 1",
            "otter=n",
        ),
    ]);
}

#[test]
fn a_total_is_refused_wherever_it_stands() {
    let last = "word\tcount\notter\t5\nheron\t3\nreed\t2\n[TOTAL]\t10\n";
    let first = "char,count\nall,10\n水,5\n河,3\n獭,2\n";
    let far = format!("{}*total* 210630\n", filler(30_000, " "));
    let export = "\u{feff}\"gram\",\"count\"\n";
    let sorted = String::from_iter((0..30_000).map(|row| format!("b{row:05}\t1\n")));
    assert_refused(&[
        (last, "", "line 5|[TOTAL]|totals"),
        (first, "", "line 2|\"all\"|totals"),
        (first, "--columns char,count", "line 2|totals"),
        ("a 600\nTotal: 1003\nb 400\n", "", "line 2|totals"),
        (&far, "", "line 30001|totals"),
        (
            &format!("{export}\"b\",2\n\"c\",3\n\"Total\",5\n"),
            "",
            "line 4|totals",
        ),
        ("a\t2\nb\t3\ntotal\t5\n", "", "line 3|totals"),
        ("a\t2\nb\t3\n[TOTAL]\t6\n", "", "line 3|totals"),
        (&(sorted + "[TOTAL]\t30100\n"), "", "line 30001|totals"),
    ]);
    assert_advice_gives(last, "[TOTAL]=10|heron=3|otter=5|reed=2");
    assert_advice_gives(first, "all=10|水=5|河=3|獭=2");
    assert_loads(&[
        ("all 6\nof 5\nthe 4\n", "", "all=6|of=5|the=4"),
        ("the 10\nof 5\nto 5\n", "", "of=5|the=10|to=5"),
        ("all\t5\ncat\t2\nthe\t3\n", "", "all=5|cat=2|the=3"),
        (
            &format!("{export}\"b\",2\n\"c\",3\n\"total\",5\n"),
            "",
            "b=2|c=3|total=5",
        ),
        ("sum\t5\nx\t2\ny\t3\n", "", "sum=5|x=2|y=3"),
        (
            "\"gram\",\"count\"\n\"all\",5\n\"b\",2\n\"c\",3\n",
            "",
            "all=5|b=2|c=3",
        ),
        ("     10 \n      5 a\n      5 b\n", "", "=10|a=5|b=5"),
    ]);
}

#[test]
fn a_word_lists_comments_are_no_grams() {
    let flags = "--default-count 1";
    let both = "heron=1|otter=1";
    assert_loads(&[
        ("# pond words\n#\n# one a line\notter\nheron\n", flags, both),
        ("#\n## version 2\n\notter\n#\n# birds\nheron\n", flags, both),
        ("otter\n# the birds\nheron\n", flags, both),
        ("!\n#\n#otter\n", flags, "!=1|#=1|#otter=1"),
    ]);
}

#[test]
fn first_rows_that_lack_a_count_are_no_heading() {
    let tagged = "河灯\nBlue Otter\n芦苇 nz\n\n水獭 2 nr\n";
    let advice = "line 1|--default-count";
    assert_refused(&[
        (tagged, "--format tagged", advice),
        ("Blue Otter\n水獭 2 nr\n", "--format tagged", advice),
        ("芦苇 nz\n水獭 2 nr\n云朵 5 n\n", "", advice),
        ("heron\notter 5\nmink 3\n", "", advice),
        ("heron\notter\t5\nmink\t3\n", "", advice),
        ("heron\notter,5\nmink,3\n", "", advice),
    ]);
    let entries = "Blue Otter=9|水獭=2|河灯=9|芦苇=9";
    assert_loads(&[
        (tagged, "--format tagged --default-count 9", entries),
        ("Words\notter 5\n", "--skip-lines 1", "otter=5"),
    ]);
}

#[test]
fn a_first_row_is_not_a_title() {
    let file = format!("new york 2000\n{}", "a 1\n".repeat(30));
    let entries = "a=30|new york=2000";
    assert_loads(&[
        (&file, "", entries),
        (&file, "--format space", entries),
        (&file.replace('\n', "\n\n"), "", entries),
        (&file, "--skip-lines 1", "a=30"),
    ]);
    let report = load(&file, "").unwrap().1.to_string();
    assert!(report.contains("if that is a title, pass --skip-lines"));
}

#[test]
fn skip_lines_says_what_the_heading_is() {
    let titled = "Words of 2024\n\na 1\nb 2\n";
    assert_loads(&[
        (titled, "--skip-lines 0", "Words of=2024|a=1|b=2"),
        (titled, "--skip-lines 1 --format space", "a=1|b=2"),
        ("Rows,2\nYear,2031\nn,word\n5,a\n", "--skip-lines 2", "a=5"),
        ("word,0\na,1\n", "--skip-lines 0", "a=1|word=0"),
        (
            &format!("{}a 1\n", "x 1\r\n".repeat(200_000)),
            "--skip-lines 200000",
            "a=1",
        ),
        (
            &format!("{}\na 1\n", "x".repeat(900_000)),
            "--skip-lines 1",
            "a=1",
        ),
        ("a 1\n", "--skip-lines 5", ""),
    ]);
    assert_refused(&[
        ("a,1\nb,2\nword,n\nc,3\n", "", "line 1|--skip-lines"),
        ("Title\nRiver words\na 1\n", "--skip-lines 1", "line 2"),
    ]);
    let passed_over = |file, flags| load(file, flags).unwrap().1.heading_lines;
    assert_eq!(
        passed_over("Title\n\n# remark\nword,n\na,1\nword,n\n", ""),
        4
    );
    assert_eq!(passed_over("x\ny\nword,n\na,1\n", "--skip-lines 2"), 3);
}

#[test]
fn spaces_around_grams_mean_the_same_wherever_they_stand() {
    let others = filler(30_000, ",");
    let cases = [
        ("t,5\n t,2\nt ,1\n", "", " t=2|t=5|t =1"),
        ("t,5\n t,2\nt ,1\n", "--format csv", " t=2|t=5|t =1"),
        (" t,2\nt ,1\nu,1\n", "", " t=2|t =1|u=1"),
        (" ,2\nt ,1\nu,1\n", "", " =2|t =1|u=1"),
        ("t ,5\nu,1\n", "", "t=5|u=1"),
        ("t,5\n t,2\nt ,1\n\"t \",4\n", "--trim", "t=8|t =4"),
        ("t ,5\nu,1\n", "--no-trim", "t =5|u=1"),
    ];
    for (rows, flags, entries) in cases {
        for file in [
            rows.to_owned(),
            [rows, &others].concat(),
            [&others, rows].concat(),
        ] {
            let loaded = load(file, flags).map(|(mut table, report)| {
                table.retain(|gram, _| !gram.starts_with(b"w"));
                (table, report)
            });
            assert_eq!(show(loaded), entries, "{rows:?} {flags}");
        }
    }
    let (table, _) = load(format!("t,5\n{others} t,2\n"), "").unwrap();
    assert_eq!(table.len(), 30_002);
    assert_eq!(load("a ,1\nb,1\n c,1\n", "").unwrap().1.trimmed, 2);
}

#[test]
fn a_file_laid_out_in_columns_is_trimmed() {
    let aligned = "a    1\nb   20\na  300\n";
    assert_loads(&[
        (aligned, "", "a=301|b=20"),
        ("a \t1\nb \t2\n", "", "a=1|b=2"),
    ]);
    let files = [aligned.as_bytes(), b"a 1\nb 1\nc 1\n"];
    assert_eq!(show(load_all(&files, "")), "a=302|b=21|c=1");
}

#[test]
fn spaces_between_characters_are_reported_or_removed() {
    for file in ["水 獭\t3\n水獭\t1\n", "{\"水 獭\": 3, \"水獭\": 1}"] {
        let loaded = load(file, "--tokens chars");
        let report = loaded.as_ref().unwrap().1.to_string();
        assert!(report.contains("--ignore-spaces"), "{report}");
        assert_eq!(show(loaded), "水 獭=3|水獭=1");
        assert_loads(&[(file, "--tokens chars --ignore-spaces", "水獭=4")]);
        assert_refused(&[(file, "--ignore-spaces", "--tokens chars")]);
    }
}
