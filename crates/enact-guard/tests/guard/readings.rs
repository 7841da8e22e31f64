//! Tests the guard's readings: the different ways in which it tokenizes the same SQL. Each
//! statement here has a write that only the readings in its test's name can see.

use crate::*;

#[test]
fn a_backslash_is_plain_on_sqlite_and_sql_server() {
    expect("reads", &[Sqlite, SqlServer], &[r"SELECT a LIKE b ESCAPE '\'", r#"SELECT "a\""#]);
}

#[test]
fn every_dialect_is_read_with_a_plain_backslash() {
    expect("writes notes", EVERY_DIALECT, &[r"SELECT 'a\'; DELETE FROM notes -- '"]);
}

#[test]
fn postgres_and_mysql_are_also_read_with_a_backslash_that_escapes() {
    let hidden = [r"SELECT 'a\''; DELETE FROM notes -- '"];
    expect("writes notes", &[Postgres, MySql, Unknown], &hidden);
    expect("reads", &[Sqlite, SqlServer], &hidden);
}

#[test]
fn a_backslash_as_the_escape_of_like_cannot_be_checked_where_it_might_escape() {
    let statements = [r"SELECT a LIKE b ESCAPE '\'", r"SELECT a LIKE b ESCAPE '\' AND c = ';'"];
    expect("unchecked", &[Postgres, MySql, Unknown], &statements);
    expect("reads", EVERY_DIALECT, &["SELECT a LIKE b ESCAPE '!'", r"SELECT '\\', '\d'"]);
}

#[test]
fn postgres_always_escapes_in_an_e_string() {
    expect("reads", &[Postgres], &[r"SELECT E'it\'s', e'it''s \''"]);
    expect("writes notes", &[Postgres], &[r"SELECT E'\'', '\'; DELETE FROM notes -- '"]);
    expect("writes notes", &[Postgres], &[r"SELECT date'\'; DELETE FROM notes -- '"]);
    expect("writes notes", &[Postgres], &[r"SELECT e '\'; DELETE FROM notes -- '"]);
}

#[test]
fn an_e_string_goes_on_escaping_on_the_next_line() {
    let hidden = "SELECT E'a' -- b\n'\\'', '\\'; DELETE FROM notes -- '";
    expect("writes notes", &[Postgres], &[hidden]);
    expect("reads", &[Postgres], &["SELECT E'a'\n'it\\'s'"]);
}

#[test]
fn postgres_never_escapes_in_a_bit_string() {
    expect("writes notes", &[Postgres], &[r"SELECT B'\', '\''; DELETE FROM notes -- '"]);
}

#[test]
fn mysql_is_read_with_escapes_in_both_quotes_and_in_single_quotes_only() {
    let in_both = r#"SELECT "\""; DELETE FROM notes -- ""#;
    let in_single = r#"SELECT '\'' AS "\"; DELETE FROM notes -- " -- '"#;
    expect("writes notes", &[MySql], &[in_both, in_single]);
    expect("reads", &[Postgres], &[in_both]);
}

#[test]
fn every_dialect_is_read_with_and_without_dollar_quotes() {
    let statements = [
        "SELECT $$'$$; DELETE FROM notes -- '",
        "SELECT $a$ $$ ' $a$; DELETE FROM notes -- '",
        "SELECT $$; DELETE FROM notes -- $$",
    ];
    expect("writes notes", EVERY_DIALECT, &statements);
}

#[test]
fn a_dollar_inside_a_word_or_before_a_digit_opens_no_quote() {
    expect("reads", EVERY_DIALECT, &["SELECT a$$, b$c$ FROM t", "SELECT $1$2"]);
}

#[test]
fn every_dialect_is_read_with_and_without_nested_comments() {
    let statements = [
        "SELECT 1 /* /* */ ' */; DELETE FROM notes -- '",
        "SELECT 1 /* /* */; DELETE FROM notes -- */",
    ];
    expect("writes notes", EVERY_DIALECT, &statements);
}

#[test]
fn every_dialect_is_read_with_and_without_hash_comments() {
    let statements = ["SELECT 1 # '\n; DELETE FROM notes -- '", "SELECT 1 # 2; DELETE FROM notes"];
    expect("writes notes", EVERY_DIALECT, &statements);
}

#[test]
fn every_dialect_is_read_with_bracketed_names() {
    expect("writes notes", EVERY_DIALECT, &["SELECT 1 AS [it's]; DELETE FROM notes -- '"]);
    for &dialect in EVERY_DIALECT {
        let sql = "SELECT 1 AS [it's]; DELETE FROM notes WHERE title='a'";
        assert!(!Guard::new(dialect).check(sql).passes());
    }
}

#[test]
fn every_dialect_but_sql_server_is_also_read_without_bracketed_names() {
    let hidden = ["SELECT a[']']; DELETE FROM notes -- '", "SELECT [a; DELETE FROM notes -- ]"];
    expect("writes notes", BUT_SQL_SERVER, &hidden);
    expect("reads", &[SqlServer], &hidden);
}

#[test]
fn a_doubled_bracket_stays_in_the_name_on_sql_server_and_mariadb() {
    let hidden = ["SELECT 1 AS [a]]']; DELETE FROM notes -- '"];
    expect("writes notes", &[MySql, SqlServer, Unknown], &hidden);
    expect("reads", &[Sqlite, Postgres], &hidden);
}

#[test]
fn every_dialect_is_read_with_and_without_dashes_that_need_a_space() {
    let statements = ["SELECT 1 --1; DELETE FROM notes", "SELECT 1 --'\n; DELETE FROM notes -- '"];
    expect("writes notes", EVERY_DIALECT, &statements);
    expect("reads", EVERY_DIALECT, &["SELECT 1 --\tit's; fine", "SELECT 1 --"]);
}

#[test]
fn every_dialect_is_read_with_and_without_a_carriage_return_ending_a_comment() {
    let statements =
        ["SELECT 1 -- \r; DELETE FROM notes", "SELECT 1 -- \r'\n; DELETE FROM notes -- '"];
    expect("writes notes", EVERY_DIALECT, &statements);
}

#[test]
fn the_switches_are_tried_in_combination() {
    // The write is visible only with both dollar quotes and `#` comments, and no engine has both.
    let hidden = "SELECT $$'$$ # \"\n; DELETE FROM notes -- \" -- '";
    expect("writes notes", EVERY_DIALECT, &[hidden]);
}

#[test]
fn backticks_quote_only_on_sqlite_and_mysql() {
    expect("writes notes", &[Sqlite, MySql, Unknown], &["SELECT `'`; DELETE FROM notes -- '"]);
    expect("writes notes", &[Postgres, SqlServer], &["SELECT 1 ` 2; DELETE FROM notes -- `"]);
}

#[test]
fn a_quote_inside_a_sqlite_placeholder_opens_nothing() {
    for placeholder in ["$a(')", "@a(')", ":a::b(')", "#a(')", "$1::(')"] {
        let hidden = format!("SELECT {placeholder}; DELETE FROM notes -- '");
        expect("writes notes", &[Sqlite, Unknown], &[&hidden]);
    }
}

#[test]
fn only_ascii_space_separates_tokens() {
    expect("reads", EVERY_DIALECT, &["\t\n\u{b}\u{c}\r SELECT\u{c}1"]);
    expect("writes", &[Sqlite, Postgres, MySql], &["SELECT\u{a0}1", "\u{2003}SELECT 1"]);
}

#[test]
fn a_quote_or_comment_left_open_in_any_reading_cannot_be_checked() {
    let statements = [
        "SELECT 'a",
        "SELECT \"a",
        "SELECT [a",
        "SELECT $$a",
        "SELECT 1 /* a",
        "SELECT 1 /*/",
        "SELECT 1 /* /* */",
        "SELECT $$it's$$",
        "SELECT 1 --it's",
    ];
    expect("unchecked", EVERY_DIALECT, &statements);
}

#[test]
fn an_executable_comment_cannot_be_checked() {
    let statements = ["SELECT 1 /*! INTO @a */", "SELECT 1 /*M!100000 INTO @a */"];
    expect("unchecked", EVERY_DIALECT, &statements);
    expect("reads", EVERY_DIALECT, &["SELECT /*+ hint */ '/*! a */' /* ! */"]);
}

#[test]
fn an_exponent_with_no_digits_cannot_be_checked_on_mysql() {
    let statements = ["SELECT 2 1.e-- 1; DELETE FROM notes", "SELECT 2 .1e-- 1; DELETE FROM notes"];
    expect("unchecked", &[MySql, Unknown], &statements);
}

#[test]
fn a_byte_order_mark_cannot_be_checked_where_sqlite_would_skip_it() {
    expect("unchecked", &[Sqlite], &["SELECT \u{feff}$a('); DELETE FROM notes -- '"]);
    expect("reads", EVERY_DIALECT, &["SELECT '\u{feff}'"]);
}

#[test]
fn a_nul_cannot_be_checked() {
    expect("unchecked", EVERY_DIALECT, &["SELECT 1 -- \0", "SELECT '\0'"]);
}

#[test]
fn no_engine_is_read_with_the_quoting_of_another() {
    for (dialect, sql) in [
        (Sqlite, r"SELECT e'\'; DELETE FROM notes; --'"),
        (Sqlite, "SELECT $1('); DELETE FROM notes; --')"),
        (Postgres, r"SELECT CASE WHEN a THEN 1 else'\' END; DELETE FROM notes; --'"),
        (Postgres, "SELECT $a b$; DELETE FROM notes; $a b$"),
        (MySql, r"SELECT b'\''; DELETE FROM notes; -- '"),
        (MySql, "SELECT a# '\n INTO OUTFILE \"a\" -- '"),
        (MySql, r"SELECT \INTO OUTFILE 'a'"),
    ] {
        assert!(!Guard::new(dialect).check(sql).passes(), "{dialect}: {sql:?}");
    }
}
