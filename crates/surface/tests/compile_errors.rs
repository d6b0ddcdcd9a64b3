//! A wrong signature gives an error that a person can read.

#[test]
#[ignore = "the compiler's wording differs between toolchains; .ci/public-api runs it"]
fn wrong_signatures_are_explained() {
    trybuild::TestCases::new().compile_fail("tests/compile_errors/*.rs");
}
