//! Each file in `tests/fail` is a mistake, and beside it is what the compiler says of it.

#[test]
fn mistakes_in_a_declaration_do_not_compile_and_say_why() {
    trybuild::TestCases::new().compile_fail("tests/fail/*.rs");
}
