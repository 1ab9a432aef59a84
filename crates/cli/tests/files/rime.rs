//! Rime's dictionaries are read by Rime's grammar.

use crate::{assert_loads, assert_refused, load};

const YAML: &str = "# based on list 0.5\n#\n---\nname: 8105\nversion: 2\n...\n\n";

#[test]
fn comments_are_passed_over_until_the_file_says_it_has_none() {
    let file = format!("{YAML}獭\tta\t12\n# 狸\tli\t9\n#河\the\t4\n獭\tda\t1\n");
    assert_loads(&[
        (&file, "", "獭=13"),
        (&file, "--columns 1,3", "獭=13"),
        (&file, "--columns code,weight", "da=1|ta=12"),
        (&file.replace('\n', " \r\n"), "", "獭=13"),
        (file.trim_end(), "", "獭=13"),
        (
            &format!("{file}# no comment\n# a\tj\t2\n"),
            "",
            "# a=2|獭=13",
        ),
        (
            "# Rime table\n#@/db_name phrases\n獭\tta\t12\n",
            "",
            "獭=12",
        ),
    ]);
    let report = load(&file, "").unwrap().1.to_string();
    assert!(report.contains("2 lines of a Rime dictionary"), "{report}");
}

#[test]
fn a_row_may_have_no_weight_or_a_share_of_one() {
    for row in ["河\the", "河\the\t50%", "河", "河\t1234"] {
        let file = format!("{YAML}{row}\n獭\tta\t12\n");
        assert_refused(&[(&file, "", "line 8|--default-count")]);
        assert_loads(&[(&file, "--default-count 1", "河=1|獭=12")]);
    }
}

#[test]
fn the_yaml_names_the_columns() {
    for columns in [
        "columns:\n  - code\n  # why\n  - weight # in all\n  - text\n  - stem\nsort: original",
        "columns: [code, \"weight\", text]",
    ] {
        let file = format!("---\nname: pond\n{columns}\n...\nta\t12\t獭\tt\n");
        assert_loads(&[(&file, "", "獭=12")]);
    }
    let stems = "name: pond\ncolumns:\n- text\n- code\n- stem\n...\n獭\t1\t2\n";
    assert_loads(&[(stems, "--default-count 7", "獭=7")]);
    assert_refused(&[(stems, "--columns text,weight", "--columns")]);
}

#[test]
fn rows_whose_grams_look_like_yaml_are_rows() {
    assert_loads(&[("--- #\t1\n... #\t2\n", "", "--- #=1|... #=2")]);
}

#[test]
fn a_dictionary_may_be_longer_than_a_block() {
    let file = format!("{YAML}{}", "獭\tta\t1\n# 狸\tli\t9\n".repeat(60_000));
    assert_loads(&[(&file, "", "獭=60000")]);
    assert_refused(&[(&format!("{file}河\the\tx\n"), "", "line 120008|\"x\"")]);
}
