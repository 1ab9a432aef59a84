//! The flags that a refusal or a note advises give the entries that the file means.

use crate::{load, show};

/// Checks that the message, or else the report, says `advice`, and that `flags` then work.
#[track_caller]
fn follow(file: impl AsRef<[u8]>, advice: &str, flags: &str, entries: &str) {
    let said = match load(&file, "") {
        Ok((_, report)) => report.to_string(),
        Err(error) => error.to_string(),
    };
    assert!(said.contains(advice), "{said}");
    assert_eq!(show(load(&file, flags)), entries, "{said}");
}

#[test]
fn advice_that_is_a_whole_flag_works() {
    for (file, flags, entries) in [
        ("a 0.25\n", "--values float", "a=0.25"),
        ("a\t1.234\n", "--values float", "a=1.234"),
        ("a\tx\nb\ty\n", "--values bytes", "a=x|b=y"),
        ("a\0 \x001\0\n\0", "--encoding utf-16le", "a=1"),
        ("a 1\nb 2\nc 3 n\n", "--format tagged", "a=1|b=2|c=3"),
        ("a\t1\n\"b\tc\"\t2\n", "--format csv", "a=1|b\tc=2"),
        ("a\t1\n\"b c\"\t2\n", "--format csv", "a=1|b c=2"),
        ("a\t1\nb \t2\n", "--trim", "a=1|b=2"),
        ("a,1\nb ,2\n", "--no-trim", "a=1|b =2"),
        ("a,5,7\nb,3,9\n", "--columns 1,2", "a=5|b=3"),
        ("w1,w2,n\nof,the,5\n", "--columns 1,2,3", "of the=5"),
        ("12 34\n56 78\n", "--format uniq", "34=12|78=56"),
    ] {
        follow(file, flags, flags, entries);
    }
}

#[test]
fn advice_that_takes_a_value_works() {
    let (default, skip) = ("--default-count N", "--skip-lines N");
    follow("a\nb\n", default, "--default-count 2", "a=2|b=2");
    follow("a 1\nb\n", default, "--default-count 2", "a=1|b=2");
    follow("Words\na 1\n", skip, "--skip-lines 1", "a=1");
    follow(
        "Top 5\nYear 2\nword n\na 1\n",
        skip,
        "--skip-lines 2",
        "a=1",
    );
    follow(
        "// dump\n{\n\"a\": 1,\n\"b\": 2\n}",
        skip,
        "--skip-lines 1",
        "a=1|b=2",
    );
    follow("Pond list 7\na 1\nb 2\n", skip, "--skip-lines 1", "a=1|b=2");
    follow(
        b"\xb1\xb1\xbe\xa9 2\n",
        "--encoding",
        "--encoding gbk",
        "北京=2",
    );
}

#[test]
fn advice_to_save_the_file_another_way_works() {
    for (file, advice, saved, flags, entries) in [
        (
            "a: 5\nb: 3\n",
            "put a tab in its place",
            "a\t5\nb\t3\n",
            "",
            "a=5|b=3",
        ),
        (
            "a 12 040\nb 1\n",
            "plain digits",
            "a 12040\nb 1\n",
            "",
            "a=12040|b=1",
        ),
        (
            "a,2.31E+10\n",
            "in full",
            "a,23135851162\n",
            "",
            "a=23135851162",
        ),
        (
            "a;1,234\n",
            "a decimal point",
            "a;1.234\n",
            "--values float",
            "a=1.234",
        ),
        (
            "a,1\n\"b\"c\",2\n",
            "written twice",
            "a,1\n\"b\"\"c\",2\n",
            "",
            "a=1|b\"c=2",
        ),
        (
            "a 1\nb 2\nsum 3\n",
            "remove it",
            "a 1\nb 2\n",
            "",
            "a=1|b=2",
        ),
    ] {
        assert!(show(load(file, flags)).contains(advice), "{file}");
        assert_eq!(show(load(saved, flags)), entries);
    }
}
