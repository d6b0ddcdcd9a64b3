//! The two matchers against each other, and the cache's choices.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Captures, Outcome, Pattern, PatternCache, Search, UNCOMPILED_WORK, search_uncompiled};

const ELEMENTS: &[&str] = &[
    "a", "b", "ab", " ", ".", "%a", "%S", "%.", "[ab]", "[^a]", "[a-c%s]", "[]a]", "*", "+", "-",
    "?", "(", ")", "(", ")", "()", "^", "$", "%b()", "%f[a]", "%f[%A]", "%1", "%", "[",
];

fn describe(outcome: &Outcome, captures: &Captures) -> String {
    let Outcome::Found(whole) = outcome else { return format!("{outcome:?}") };
    let caught: Vec<_> = (0..captures.count()).map(|index| captures.get(index, whole)).collect();
    format!("{whole:?} {caught:?}")
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(54),
        failure_persistence: None,
        ..<_>::default()
    })]

    #[test]
    fn a_search_ends_alike_wherever_the_compiled_pattern_takes_it_over(
        elements in vec(prop::sample::select(ELEMENTS), 0..7),
        subject in vec(prop::sample::select(&b"aaabb ().*"[..]), 0..12),
        from in 0..4usize,
        mut work in prop_oneof![0..40u32, Just(UNCOMPILED_WORK)],
    ) {
        let text = elements.concat();
        let (pattern, mut captures) = (Pattern::compile(text.as_bytes()), Captures::new());
        let expected = describe(&Search::new(from).advance(&pattern, &subject, &mut captures).0, &captures);

        prop_assert!(!pattern.rules_out(&subject, from) || expected == "NotFound");

        let (mut search, mut captures) = (Search::new(from), Captures::new());
        let mut outcome = search_uncompiled(&mut search, text.as_bytes(), &subject, &mut captures, &mut work);
        if outcome == Outcome::Unfinished {
            outcome = search.advance(&pattern, &subject, &mut captures).0;
        }
        prop_assert_eq!(describe(&outcome, &captures), expected);
    }
}

/// Uses `count` patterns in turn, and returns how many were compiled in all, and how many of the
/// last round were found compiled.
fn use_in_turn(cache: &mut PatternCache, prefix: &str, count: usize) -> (usize, usize) {
    let (mut compiled, mut hits) = (0, 0);
    for _ in 0..30 {
        hits = 0;
        for n in 0..count {
            let text = format!("^/(%a+)/{prefix}{n}/(%w+)/(%d+)$");
            match cache.get(text.as_bytes()) {
                Ok(_) => hits += 1,
                Err(true) => (_, compiled) = (cache.compile(text.as_bytes()), compiled + 1),
                Err(false) => {}
            }
        }
    }
    (compiled, hits)
}

#[test]
fn the_cache_follows_the_patterns_in_use_and_compiles_none_in_vain() {
    let mut cache = PatternCache::default();
    for prefix in ["first", "second", "third"] {
        let (compiled, hits) = use_in_turn(&mut cache, prefix, 200);
        assert!(compiled <= 250 && hits >= 170, "{prefix}: {compiled} compiled, {hits} hits");
    }
    let (compiled, _) = use_in_turn(&mut cache, "many", 5000);
    assert!(compiled < 500, "{compiled}");
}

#[test]
fn patterns_that_differ_in_one_byte_are_told_apart() {
    for length in 1..50 {
        let mut cache = PatternCache::default();
        cache.compile(&vec![b'a'; length]);
        assert!(cache.get(&vec![b'a'; length]).is_ok());
        for position in 0..length {
            let mut text = vec![b'a'; length];
            text[position] = b'b';
            assert!(cache.get(&text).is_err(), "{position} of {length}");
        }
    }
}
