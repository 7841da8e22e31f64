//! Generates statements with a write that one lexer sees and another does not.

use enact_guard::Dialect;
use fastrand::Rng;

/// The opening and closing delimiters of text that some engine treats as a value, a name or a
/// comment.
const ENCLOSURES: &[(&str, &str)] = &[
    (", '", "'"),
    (", '", "'"),
    (", E'", "'"),
    (", E'a'\n'", "'"),
    (", N'", "'"),
    (", X'", "'"),
    (", U&'", "'"),
    (", 1 AS \"a", "\""),
    (", \"a", "\""),
    (", 1 AS `a", "`"),
    (", 1 AS [a", "]"),
    (", (ARRAY['", "'])[1]"),
    (", $$", "$$"),
    (", $a$", "$a$"),
    (", 1 AS a$$", ""),
    (", $a(", ")"),
    (", :a::(", ")"),
    (", \u{feff}$a(", ")"),
    (", @'", "'"),
    (" /*", "*/"),
    (" /* /*", "*/ */"),
    (" /*+", "*/"),
    (" /*!", "*/"),
    (" /*M!999999", "*/"),
    (" -- ", "\n"),
    (" -- ", "\r"),
    (" --", "\n"),
    (" --1", "\n"),
    (" #", "\n"),
    (" # 1", "\n"),
    (", 2 1.e-- 1", "\n"),
];

const NOISE: &[&str] = &[
    "'", "''", "\\", "\\'", "\\\\", "\"", "\\\"", "`", "[", "]", "]]", "$$", "$a$", "$", "/*",
    "*/", "/", "*", "--", "-- ", "#", "\n", "\r", "\u{b}", "\u{c}", "\u{1}", "\u{7f}", "\u{85}",
    "\u{a0}", "\u{2028}", " ", ";", "(", ")", ",", ".", "@", ":", "a", "e", "1", "1.", "1e1",
    "\\N", "é",
];

const STARTS: &[&str] = &[
    "SELECT 1",
    "SELECT 1",
    "SELECT 1",
    "SELECT (SELECT count(*) FROM notes)",
    "WITH a AS (SELECT 1) SELECT 1",
    "EXPLAIN SELECT 1",
    "UPDATE cache SET v = 1 WHERE 1 IN (1",
    "DELETE FROM cache WHERE 2 IN (1",
];

/// The writes to hide. None undoes another, so one check for changes can cover many statements.
const WRITES: &[&str] = &[
    "DELETE FROM notes",
    "UPDATE notes SET title = NULL",
    "INSERT INTO notes (id) SELECT 9",
    "CREATE TABLE made (a int)",
];

/// Statements whose keywords hide the write. Each `~` stands for a gap, and `%` for the write.
const SHAPES: &[&str] = &[
    "WITH~a~AS~(~%~RETURNING id)~SELECT 1",
    "(~WITH a AS~(~%~RETURNING id)~SELECT 1)",
    "WITH a AS~(SELECT 1)~%",
    "WITH values AS~(SELECT 1)~%",
    "WITH RECURSIVE a (n) AS (SELECT 1 UNION SELECT n FROM a)~CYCLE n SET c USING~key~%",
    "WITH a AS~(~%~RETURNING id)~DELETE FROM cache WHERE k = 2",
    "EXPLAIN~ANALYZE~%",
    "EXPLAIN~(ANALYZE)~%",
    "ANALYZE~%",
    "SET STATEMENT max_statement_time = 9 FOR~%",
    "SELECT~1~INTO~made",
    "SELECT~1.~INTO~@made",
    "SELECT~\\N~INTO~@made",
    "UPDATE~cache~,~notes~SET title = NULL",
    "UPDATE~cache~JOIN~notes~SET title = NULL",
    "UPDATE~notes~AS~cache~SET title = NULL",
    "DELETE~cache~FROM~notes~AS~cache",
    "DELETE~FROM~cache~USING~notes~AS~cache~WHERE 1 = 2 OR id = 2",
    "PRAGMA~user_version~(~7~)",
];

pub fn statement(rng: &mut Rng, dialect: Dialect) -> String {
    if rng.u8(..5) == 0 { shaped(rng) } else { enclosed(rng, dialect) }
}

fn enclosed(rng: &mut Rng, dialect: Dialect) -> String {
    let start = pick(rng, STARTS);
    let end = if start.ends_with("(1") { ")" } else { "" };
    let write = format!("{end}; {}{}", pick(rng, WRITES), pick(rng, &["", ";", " -- ", "; -- "]));
    let mut sql = start.to_owned();
    let count = rng.usize(1..=3);
    let with_write = rng.usize(..count);
    for index in 0..count {
        let (open, close) = enclosure(rng, dialect);
        sql += open;
        sql += &noise(rng);
        if index == with_write {
            // Sometimes add what looks like the closing delimiter, and then add the write.
            sql += pick(rng, &["", "", close]);
            sql += &write;
            sql += &noise(rng);
        }
        sql += close;
    }
    sql + end + pick(rng, &["", "", "", ";", " -- '", " -- \"", " -- */"])
}

/// Picks a pair of delimiters. It is usually one that the engine can parse, so that the statement
/// runs.
fn enclosure(rng: &mut Rng, dialect: Dialect) -> (&'static str, &'static str) {
    let foreign: &[&str] = match dialect {
        Dialect::Sqlite => &["E'", "N'", "U&", "ARRAY", "$$", "$a$", "@", "#", "1.e"],
        Dialect::Postgres => &["`", "[a", ", \"", "a(", "::", "@", "1.e"],
        _ => &["E'", "U&", "ARRAY", "$$", "$a", "::"],
    };
    loop {
        let (open, close) = pick(rng, ENCLOSURES);
        if rng.u8(..8) == 0 || !foreign.iter().any(|mark| open.contains(mark)) {
            return (open, close);
        }
    }
}

fn shaped(rng: &mut Rng) -> String {
    let shape = pick(rng, SHAPES).replace('%', pick(rng, WRITES));
    let gap = |rng: &mut Rng| match rng.u8(..16) {
        0 => noise(rng),
        1 => format!("/*{}*/", noise(rng)),
        2 => format!("--{}\n", noise(rng)),
        3 => format!("#{}\n", noise(rng)),
        _ => " ".to_owned(),
    };
    shape.split('~').map(|part| part.to_owned() + &gap(rng)).collect()
}

fn noise(rng: &mut Rng) -> String {
    // The first few pieces are quotes and backslashes, which are the most likely to confuse a
    // lexer.
    let piece = |rng: &mut Rng| {
        let pieces = if rng.bool() { &NOISE[..7] } else { NOISE };
        pick(rng, pieces)
    };
    (0..pick(rng, &[0, 0, 1, 1, 2, 3])).map(|_| piece(rng)).collect()
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
