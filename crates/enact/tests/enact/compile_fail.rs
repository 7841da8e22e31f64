//! Checks that each file in `tests/fail` fails to compile, with the error in the `.stderr` file
//! beside it.

#[test]
fn invalid_declarations_do_not_compile_and_the_error_says_why() {
    trybuild::TestCases::new().compile_fail("tests/fail/*.rs");
}
