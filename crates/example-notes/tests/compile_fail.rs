//! Checks that each file in `tests/fail` fails to compile, with the error in the `.stderr` file
//! beside it.
//!
//! `trybuild` compiles every dependency of the crate that it tests again, including those for tests.
//! These tests are in this crate because it has far fewer of them than `enact` has.

#[test]
fn invalid_declarations_do_not_compile_and_the_error_says_why() {
    trybuild::TestCases::new().compile_fail("tests/fail/*.rs");
}
