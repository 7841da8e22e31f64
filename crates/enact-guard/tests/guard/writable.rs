//! Tests the tables that a Read is allowed to write. `expect` allows the table `cache`.

use enact_guard::Verdict;

use crate::*;

const PASSES: &str = "reads (and changes the listed table cache)";

fn matches(dialect: Dialect, listed: &str, written: &str) -> bool {
    Guard::new(dialect).writable(listed).check(&format!("DELETE FROM {written}")).passes()
}

#[test]
fn one_change_to_a_listed_table_passes() {
    let everywhere = [
        "INSERT INTO cache (k, v) VALUES (?, replace(?, 'a', 'b'));",
        "INSERT INTO cache SELECT id, title FROM notes JOIN tags USING (id)",
        "INSERT INTO cache VALUES (1, 2) ON CONFLICT (k) DO UPDATE SET v = excluded.v RETURNING v",
        "INSERT INTO cache VALUES (1, 2) ON DUPLICATE KEY UPDATE v = VALUES(v)",
        "UPDATE cache SET v = (SELECT max(title) FROM notes) WHERE v IS DISTINCT FROM 1",
        "UPDATE \"cache\" AS c SET v = 1",
        "DELETE FROM [cache] WHERE k IN (SELECT id FROM notes JOIN tags USING (id))",
    ];
    expect(PASSES, EVERY_DIALECT, &everywhere);
    let sqlite = ["INSERT OR REPLACE INTO cache VALUES (1)", "REPLACE INTO `cache` VALUES (1)"];
    expect(PASSES, &[Sqlite, Unknown], &sqlite);
    let postgres = [
        "UPDATE ONLY cache c SET v = n.title FROM notes n",
        "DELETE FROM cache USING notes WHERE k = id",
        "WITH a AS (SELECT 1) INSERT INTO cache SELECT * FROM a",
    ];
    expect(PASSES, &[Postgres], &postgres);
    let mysql = ["INSERT IGNORE cache SET k = 1", "DELETE LOW_PRIORITY QUICK FROM cache LIMIT 1"];
    expect(PASSES, &[MySql], &mysql);
    expect(PASSES, &[SqlServer], &["DELETE TOP (10) cache OUTPUT deleted.k"]);
}

#[test]
fn only_a_change_has_a_listed_table() {
    let guard = Guard::new(Postgres).writable("cache").writable("\"Other\".hits");
    let listed = |sql| match guard.check(sql) {
        Verdict::Reads(reads) => reads.listed_table().map(str::to_owned),
        refused => panic!("{refused}"),
    };
    assert_eq!(listed("SELECT * FROM cache FOR UPDATE"), None);
    assert_eq!(listed("DELETE FROM \"Other\".HITS").as_deref(), Some("Other.hits"));
}

#[test]
fn a_table_is_writable_only_under_the_full_name_that_was_listed() {
    for &dialect in EVERY_DIALECT {
        assert!(matches(dialect, " other.cache ", "other . \"cache\""));
        assert!(matches(dialect, "`page cache`", "\"page cache\""));
        assert!(matches(dialect, "page-cache", "\"page-cache\""));
        for (listed, written) in [
            ("cache", "other.cache"),
            ("cache", "cache.notes"),
            ("cache", "cache2"),
            ("cache", "cache$"),
            ("cache", "\"cache\"\"\""),
            ("cache", "cache..notes"),
            ("cache", "cache@remote"),
            ("u", "u&\"notes\""),
            ("other.cache", "cache"),
            ("other.cache", "\"other.cache\""),
            ("cache, notes", "cache"),
            ("", ""),
        ] {
            assert!(!matches(dialect, listed, written), "{dialect}: {listed}, {written}");
        }
    }
}

#[test]
fn case_is_ignored_only_where_the_engine_surely_ignores_it() {
    for (listed, written, dialects) in [
        ("cache", "CACHE", &[Sqlite, Postgres][..]),
        ("cache", "\"Cache\"", &[Sqlite]),
        ("Cache", "\"cache\"", &[Sqlite, Postgres]),
        ("\"Cache\"", "Cache", &[Sqlite, MySql, SqlServer]),
        ("\"é\"", "\"É\"", &[]),
    ] {
        for &dialect in EVERY_DIALECT {
            let expected = dialects.contains(&dialect);
            assert_eq!(matches(dialect, listed, written), expected, "{dialect}: {written}");
        }
    }
}

#[test]
fn a_listed_table_is_open_to_no_other_kind_of_statement() {
    let statements = [
        "DROP TABLE cache",
        "TRUNCATE cache",
        "ALTER TABLE cache RENAME TO notes",
        "CREATE TABLE cache (k int)",
        "SELECT 1 INTO cache",
        "MERGE INTO cache USING notes ON true WHEN MATCHED THEN DO NOTHING",
        "WITH a AS (DELETE FROM cache RETURNING k) SELECT * FROM a",
    ];
    expect("writes cache", EVERY_DIALECT, &statements);
    expect("writes", EVERY_DIALECT, &["DELETE FROM cache; DELETE FROM cache"]);
}

#[test]
fn a_change_that_could_also_reach_an_unlisted_table_is_refused() {
    let everywhere = [
        "WITH a AS (DELETE FROM notes RETURNING id) INSERT INTO cache SELECT * FROM a",
        "INSERT INTO cache SELECT * FROM (DELETE FROM notes OUTPUT deleted.id) a",
        "INSERT INTO cache SELECT 1 INTO OUTFILE 'file'",
        "DELETE FROM cache OUTPUT deleted.k INTO notes",
        "UPDATE cache, notes SET title = ''",
        "UPDATE cache c JOIN notes n ON true SET title = ''",
        "UPDATE notes AS cache SET title = ''",
        "DELETE cache FROM notes AS cache",
        "DELETE FROM cache, notes USING cache JOIN notes",
        "DELETE FROM cache; DELETE FROM notes",
    ];
    expect("writes", EVERY_DIALECT, &everywhere);
    expect("writes", &[MySql, Unknown], &["DELETE FROM cache USING notes AS cache"]);
    let through_a_cte = ["WITH cache AS (SELECT * FROM notes) DELETE FROM cache"];
    expect("writes", &[MySql, SqlServer, Unknown], &through_a_cte);
    let sql_server = [
        "UPDATE cache SET title = '' FROM notes AS cache",
        "DELETE FROM cache FROM notes AS cache",
        "INSERT INTO cache EXEC p",
        "INSERT INTO cache SELECT 1 do UPDATE notes SET title = ''",
    ];
    expect("writes", &[SqlServer, Unknown], &sql_server);
}

#[test]
fn one_engines_modifier_is_not_skipped_where_it_is_a_table() {
    expect("writes", &[Postgres, Unknown], &["UPDATE ignore cache SET v = 1"]);
    expect("writes", &[MySql, Unknown], &["UPDATE only cache SET v = 1"]);
    expect("writes", &[SqlServer, Unknown], &["DELETE quick FROM cache"]);
}

#[test]
fn readings_must_agree_on_whether_a_listed_table_changes() {
    let sql = "/* /* */ DELETE FROM cache -- */ SELECT 1";
    expect("unchecked", EVERY_DIALECT, &[sql]);
}

#[test]
fn a_table_that_is_named_like_a_modifier_is_not_taken_for_another() {
    expect("writes quick", &[MySql], &["UPDATE quick cache SET v = 1"]);
    assert!(
        !Guard::new(Unknown).writable("ignore").check("UPDATE ignore notes SET v = 1").passes()
    );
    assert!(!matches(Postgres, "cache '", "cache"));
}
