//! Every shape of row, and the files that could be taken for another.

use crate::{assert_loads, assert_refused, load};

pub const ENTRIES: &str = "otter=1200|河灯=9";
/// The same two entries in each shape, with the shape's name in the report.
pub const SAMPLES: [(&str, &str); 12] = [
    ("otter 1200\n河灯 9\n", "gram count"),
    ("otter\t1200\n河灯\t9\n", "gram<TAB>count"),
    ("otter 1200 n\n河灯 9 nz\n", "word count tag"),
    ("   1200 otter\n      9 河灯\n", "uniq -c"),
    ("1200 otter\n9 河灯\n", "uniq -c"),
    (
        "otter\t1990\t200\t4\notter\t1991\t1000\t7\n河灯\t2008\t9\t1\n",
        "Books v2",
    ),
    (
        "otter\t1990,200,4\t1991,1000,7\n河灯\t2008,9,1\n",
        "Books v3",
    ),
    ("otter,1200\n河灯,9\n", "comma"),
    ("otter;1200\n河灯;9\n", "semicolon"),
    (
        ",word,count\n0,otter,1200.0\n1,河灯,9.0\n",
        "gram in 2, count in 3",
    ),
    (
        "\"word\",\"n\"\n\"otter\",\"1200\"\n\"河灯\",\"9\"\n",
        "comma",
    ),
    ("1200\totter\n9\t河灯\n", "gram in 2, count in 1"),
];

#[test]
fn each_shape_is_found_and_reported() {
    for (file, shape) in SAMPLES {
        assert_loads(&[(file, "", ENTRIES)]);
        let report = load(file, "").unwrap().1;
        assert!(report.files[0].shape.contains(shape), "{report}");
    }
}

#[test]
fn grams_are_taken_as_they_are() {
    assert_loads(&[
        ("c# 3\nnull 4\nnan 5\n# 6\n", "", "#=6|c#=3|nan=5|null=4"),
        ("# of 55\n# in 7\nof the 2\n", "", "# in=7|# of=55|of the=2"),
        ("word 3\ncount 4\n", "", "count=4|word=3"),
        ("word\t3\ncount\t4\n", "", "count=4|word=3"),
        ("word count\t3\nn\t4\n", "", "n=4|word count=3"),
        (
            "of the 5\nof the 7\nzero 0\nless -2\n",
            "",
            "less=-2|of the=12|zero=0",
        ),
        ("in 1984\t5\n1984\t7\n", "", "1984=7|in 1984=5"),
        ("route 66 5\nroute 7\n", "", "route=7|route 66=5"),
        ("1984 5\notter 7\n", "", "1984=5|otter=7"),
        ("12\t34\n56\t78\n", "", "12=34|56=78"),
        ("3 little pigs\t5\n", "", "3 little pigs=5"),
        ("\" the\t5\n\"a\"\t2\n\"\t1\n", "", "\"=1|\" the=5|\"a\"=2"),
        ("\"a\"\t2\n\"b\"\t1\n", "", "\"a\"=2|\"b\"=1"),
        (",\t5\n, 1\t2\n;\t1\n", "", ",=5|, 1=2|;=1"),
        ("yes, 5\nno 2\n1,000 3\n", "", "1,000=3|no=2|yes,=5"),
        (
            "C:\\new\\table\t3\n\\x41\t1\n",
            "",
            "C:\\new\\table=3|\\x41=1",
        ),
        (
            "\u{3000} 3\n山\u{3000} 4\na\u{a0}b 5\n",
            "",
            "a\u{a0}b=5|\u{3000}=3|山\u{3000}=4",
        ),
        ("th\t5\n t\t2\nt \t1\n", "", " t=2|t =1|th=5"),
        ("t 5\n  4\n t 2\nt  1\n", "", " =4| t=2|t=5|t =1"),
        ("gram,count\nt,5\n t,2\nth,1\n", "", " t=2|t=5|th=1"),
        ("      3 1984\n     12 7\n", "", "1984=3|7=12"),
        (
            "      3 \n      2 a  b\n1234567 c\n",
            "",
            "=3|a  b=2|c=1234567",
        ),
        (
            "otter 5 n\nmink 3\nstoat 2 n\n",
            "",
            "mink=3|otter=5|stoat=2",
        ),
        ("new york 5\n\nthe 3\nof 2\n", "", "new york=5|of=2|the=3"),
        ("a 1\nb 2\ntotal 9\n", "", "a=1|b=2|total=9"),
    ]);
}

#[test]
fn tables_give_up_their_columns() {
    let both = "mink=3|otter=5";
    assert_loads(&[
        ("count,word\n5,otter\n3,mink\n", "", both),
        (",0\notter,5\nmink,3\n", "", both),
        ("word,0\notter,5\nmink,3\n", "", both),
        ("0,1\notter,5\nmink,3\n", "", both),
        (",0,1\n0,otter,5\n1,mink,3\n", "", both),
        (",a,n\n17,otter,5\n4,mink,3\n", "", both),
        ("count,word,\n5,otter,0\n3,mink,1\n", "", both),
        (
            "\"word\" \"n\"\n\"1\" \"otter\" 5\n\"2\" \"mink\" 3\n",
            "",
            both,
        ),
        ("\"x\" \"y\"\n\"of the\" 5\n\"a\" 3\n", "", "a=3|of the=5"),
        ("\"otter\" 5\n\"mink\" 3\n", "--format csv", both),
        ("word\tn\n\"a, b\"\t5\nc\t3\n", "", "a, b=5|c=3"),
        ("\"a\nb\"\t5\nc\t3\n", "--format csv", "a\nb=5|c=3"),
        ("0,otter,5\n1,mink,3\n", "", both),
        (
            "\"word\",\"n\"\n\"1\",\"otter\",5\n\"2\",\"mink\",3\n",
            "",
            both,
        ),
        ("\"word\"\t\"n\"\n\"otter\"\t5\n\"mink\"\t3\n", "", both),
        (
            "rank,word,pos,count,frequency\n1,otter,n,5,0.6\n2,mink,n,3,0.4\n",
            "",
            both,
        ),
        ("词语,词频\notter,5\nmink,3\n", "", both),
        ("sep=;\notter;5\nmink;3\n", "", both),
        ("otter, 5\nmink, 3\n", "", both),
        ("count, word\n5, \"otter\"\n3, mink\n", "", both),
        ("word,count,\n otter ,5,\nmink,3,\n,,\n", "", both),
        ("otter\t5\tn\nmink\t3\tn\n", "", both),
        (
            "word,2023,2024\notter,1,5\nmink,2,3\n",
            "--columns word,2024",
            both,
        ),
        ("otter 5 1\nmink 3 2\n", "--columns 1,2", both),
        (" 9  otter 5 \n10   mink 3\n", "--columns 2,3", both),
        ("w1,w2,n\nof,the,5\n", "--columns w1,w2,n", "of the=5"),
        (",word,count\n0,1984,5\n1,7,3\n", "", "1984=5|7=3"),
        (
            "\"a, \"\"b\"\"\",5\n\" c\nd\",3\n5\",1\n",
            "",
            " c\nd=3|5\"=1|a, \"b\"=5",
        ),
        (
            "word\tn\n\"a \"\"b\"\"\"\t5\n\"c\"\t3\n",
            "",
            "\"c\"=3|a \"b\"=5",
        ),
    ]);
}

#[test]
fn numbers_are_read_as_they_were_meant() {
    assert_loads(&[
        (
            "a\t12.0\nb\t007\nc\t+3\nd\t1.200000e+01\ne\t1e+05\n",
            "",
            "a=12|b=7|c=3|d=12|e=100000",
        ),
        (
            "a\t1,234\nb\t1\u{a0}234\u{a0}567\nc\t1'000\n",
            "",
            "a=1234|b=1234567|c=1000",
        ),
        (
            "a;1.234.567\nb;12.000\nc;3,0\n",
            "",
            "a=1234567|b=12000|c=3",
        ),
        (
            "a 9007199254740993.00\nb -9223372036854775808\n",
            "",
            "a=9007199254740993|b=-9223372036854775808",
        ),
        (
            "a 0.25\na 0.5\nb 2.31E+10\nc 1.234\n",
            "--values float",
            "a=0.75|b=23100000000|c=1.234",
        ),
        (
            "a;0,25\nb;1.234,5\nc;1,234\n",
            "--values float",
            "a=0.25|b=1234.5|c=1.234",
        ),
    ]);
    assert_refused(&[
        ("otter 0.25\n", "", "file1, line 1|--values float"),
        (
            "word,count\na,1\nb,2.31E+10\n",
            "",
            "line 3|2.31E+10|lost digits",
        ),
        ("a\t12.000\n", "", "line 1|thousands"),
        ("a 1\nb 12 040\nc 2\n", "", "line 2|spaces inside"),
        ("a 12 040\nb 1\n", "", "line 1|spaces inside"),
        ("a;1,000\n", "", "line 1|thousands"),
        ("a\t1,234\n", "--values float", "line 1|decimal comma"),
        ("a 9223372036854775808\n", "", "line 1|out of range"),
        ("a 1\nb nan\n", "--values float", "line 2|not a number"),
        ("a 1\nb 1e999\n", "--values float", "line 2|out of range"),
        ("a 9223372036854775807\na 1\n", "", "\"a\" add up"),
    ]);
}

#[test]
fn bytes_are_any_text() {
    assert_loads(&[
        (
            "a\tx, y z \nb\t\na\t007\nc\t d \n",
            "--values bytes",
            "a=007|b=|c= d ",
        ),
        ("key,value\na,\"x,y\"\n", "--values bytes", "a=x,y"),
        ("word\tn\n", "--values bytes --format tab", "word=n"),
        ("a x\nb y\n", "--values bytes", "a=x|b=y"),
        ("1\tone\n2\ttwo\n", "--values bytes", "1=one|2=two"),
    ]);
}

#[test]
fn two_readings_stop_the_load_until_one_is_chosen() {
    assert_refused(&[
        ("12 34\n56 78\n", "", "line 1|--format space|--format uniq"),
        (
            "otter 1,234\nmink 5,678\n",
            "",
            "--format space|--format csv",
        ),
        ("1. otter 5\n2. mink 3\n", "", "--format space|--columns"),
        ("0  otter 5\n1   mink 3\n", "", "--format space|--columns"),
        ("otter: 5\nmink: 3\n", "", "--format space|\":\""),
        ("otter -> 5\nmink -> 3\n", "", "--format space|\"->\""),
        ("\"a\nb\"\t5\nc\t3\n", "", "line 1|--format csv"),
        ("word\tn\n\"a\nb\"\t5\nc\t3\n", "", "line 2|--format csv"),
        ("word\tn\nc\t3\n\"a\tb\"\t5\n", "", "line 3|--format csv"),
        ("otter 5 1\nmink 3 2\n", "", "--format space|--columns"),
        ("w1,w2,n\nof,the,5\n", "", "\"w1\"|\"w2\"|--columns"),
        ("otter,5,7\nmink,3,9\n", "", "column 2 or 3|--columns"),
        ("a,1\nb,2\nTotal,3\n", "", "line 3|totals|--format csv"),
        ("word,n\na,1\n", "--columns word,count", "\"count\"|\"n\""),
        (
            "\n\\data\\\nngram 1=2\n\n\\1-grams:\n-1.5\ta\t-0.3\n",
            "",
            "line 2|ARPA|probabilities",
        ),
    ]);
    assert_loads(&[
        ("12 34\n56 78\n", "--format space", "12=34|56=78"),
        ("12 34\n56 78\n", "--format uniq", "34=12|78=56"),
        ("a: 5\nb: 3\n", "--format space", "a:=5|b:=3"),
        ("otter 1,234\n", "--format csv", "otter 1=234"),
        ("a,1\nb,2\nTotal,3\n", "--format csv", "Total=3|a=1|b=2"),
        ("word\tcount\n\"a\"\t1\n", "--format tab", "\"a\"=1"),
    ]);
}
