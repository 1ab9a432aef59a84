//! The preparation of texts. The tests of the packed table cover counting and scoring.

use fastrand::Rng;

use super::{Markers, TextGrams, TextRules, Texts};
use crate::{ModelOrder, Preparation, Schema, Step, Tokens};

fn rules(tokens: Tokens, steps: &[Step], model: Option<i64>) -> TextRules {
    let steps = steps.iter().copied();
    let schema = Schema {
        tokens: Some(tokens),
        model: model.map(|order| ModelOrder::new(order).unwrap()),
        preparation: steps.fold(Preparation::default(), Preparation::with),
        ..Schema::default()
    };
    TextRules::of(schema).unwrap()
}

/// The sentences of a text, joined by `|`.
fn sentences(rules: TextRules, text: &[u8]) -> Vec<u8> {
    let mut all = Vec::new();
    let taken = rules.each_sentence::<()>(text, |sentence| {
        all.push(sentence.text.to_vec());
        Ok(())
    });
    taken.map(|()| all.join(&b'|')).unwrap()
}

#[track_caller]
fn assert_sentences(rules: TextRules, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let found = sentences(rules, text.as_bytes());
        assert_eq!(str::from_utf8(&found), Ok(*expected));
    }
}

#[test]
fn a_mark_inside_a_word_is_no_break() {
    let whole = "goril·la צה״ל צה\"ל ג׳ירפה וכו׳ don't l’été 1990's x-ray cafe\u{301}-bar \
                 non\u{2011}stop snake__case 3.14 1,000 12:30 ٣٫١٤ example.com EU:n ինչո՞ւ </s>";
    let rules = rules(Tokens::Words, &[Step::BreakPunctuation], None);
    assert_sentences(rules, &[(whole, whole)]);
}

#[test]
fn any_other_mark_and_a_line_end_are_breaks() {
    assert_sentences(
        rules(Tokens::Words, &[Step::BreakPunctuation], None),
        &[
            ("a,b c. «d» e", "a|b c|d|e"),
            ("'tis -so- _very_ a--b a · b", "tis|so|very|a|b a|b"),
            ("北京，上海。东·西", "北京|上海|东|西"),
            ("one\r\ntwo + $3", "one|two + $3"),
            (" ?! ", ""),
        ],
    );
    let chars = rules(Tokens::Chars, &[Step::BreakPunctuation], None);
    assert_sentences(chars, &[("水獭，don't", "水獭|don|t")]);
}

#[test]
fn texts_are_respelled_and_keep_bytes_that_are_no_text() {
    let words = rules(
        Tokens::Words,
        &[Step::Lowercase, Step::BreakPunctuation],
        None,
    );
    assert_sentences(words, &[("ÉTÉ ΟΔΟΣ.", "été οδος")]);
    assert_eq!(sentences(words, b"A\xff\xc3B, C"), b"a\xff\xc3b|c");
    assert_eq!(words.respell_prefix("ΚΟΣ".as_bytes()), "κοσ".as_bytes());
    let chars = rules(Tokens::Chars, &[Step::IgnoreSpaces], None);
    assert_sentences(chars, &[("水 獭\u{3000}游\n泳", "水獭游\n泳")]);
}

#[test]
fn markers_are_not_doubled() {
    assert_sentences(
        rules(Tokens::Words, &[Step::Markers], None),
        &[("<s> <s> a </s>", "a"), ("<s>a b</s>", "<s>a b</s>")],
    );
}

#[test]
fn a_context_is_what_follows_the_last_break() {
    let steps = [Step::Lowercase, Step::BreakPunctuation];
    let [plain, model] = [None, Some(3)].map(|model| rules(Tokens::Words, &steps, model));
    for (rules, context, expected) in [
        (plain, " Of\tThe ", "of the"),
        (plain, "Yes, Of The", "of the"),
        (plain, "Yes. ", ""),
        (model, "Yes. ", "<s>"),
        (model, "<s> The", "<s> the"),
        (model, "", ""),
        (rules(Tokens::Chars, &[], None), "北 京", "北 京"),
        (rules(Tokens::Chars, &[], Some(3)), "北 京", "北京"),
    ] {
        assert_eq!(rules.context(context.as_bytes()), Ok(expected.into()));
    }
}

#[test]
fn a_break_starts_and_ends_a_sentence_whatever_the_text_does() {
    let model = rules(Tokens::Words, &[Step::BreakPunctuation], Some(2));
    let neither = Markers {
        start: false,
        end: false,
    };
    let texts = Texts::new(model, &[b"a, b", b"c."], neither, false).unwrap();
    let tokens = (0..texts.len()).map(|index| texts.gram(index, 1));
    assert_eq!(Vec::from_iter(tokens).join(&b' '), b"a </s> <s> b c </s>");
    assert_eq!(texts.scored_tokens(), [Some(3), Some(2)]);
}

/// A replica counts the prepared sentences with fewer rules, and a shard prepares a context again.
#[test]
fn prepared_text_needs_no_more_preparing() {
    let pieces =
        "a|B|İ|Σ|7|北|א|\u{301}| | |\u{3000}|\n|\x0b|.|,|:|'|\"|-|_|·|׳|/|<s>|</s>|\x02|\x03";
    let (pieces, mut rng) = (Vec::from_iter(pieces.split('|')), Rng::with_seed(1));
    for _ in 0..20_000 {
        let tokens = [Tokens::Chars, Tokens::Words][rng.usize(..2)];
        let model = rng.bool().then_some(3);
        let steps = Step::ALL.into_iter().filter(|&step| match step {
            Step::IgnoreSpaces if tokens == Tokens::Words => false,
            Step::Markers if model.is_some() => false,
            _ => rng.bool(),
        });
        let rules = rules(tokens, &Vec::from_iter(steps), model);
        let text: String = (0..rng.usize(..9))
            .map(|_| pieces[rng.usize(..pieces.len())])
            .collect();
        let context = rules.context(text.as_bytes()).unwrap();
        assert_eq!(rules.context(&context), Ok(context), "{text:?} {rules:?}");

        let Ok(grams) = TextGrams::new(rules, 3, &[text.as_bytes()]) else {
            continue;
        };
        let expected = Vec::from_iter(grams.iter().map(Vec::from));
        assert_eq!(expected.len(), grams.len());
        let Some(prepared) = grams.into_prepared() else {
            continue;
        };
        let prepared = Vec::from_iter(prepared.iter().map(Vec::as_slice));
        let replayed = TextGrams::new(rules.without_unicode(), 3, &prepared).unwrap();
        assert!(replayed.iter().eq(&expected), "{text:?} {rules:?}");
    }
}
