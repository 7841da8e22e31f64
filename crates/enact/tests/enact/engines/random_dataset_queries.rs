//! Runs random dataset queries over random rows, and compares the results with `oracle.rs`. Set
//! `DATASET_QUESTIONS=count:seed` to run different queries.

use enact::CallErrorKind;
use fastrand::Rng;

use super::desk::*;
use super::sales::*;
use crate::oracle::{self, Sale};

fn literal(value: Option<impl ToString>) -> String {
    value.map_or("null".to_owned(), |value| value.to_string())
}

fn quoted(text: Option<impl ToString>) -> String {
    literal(text.map(|text| format!("'{}'", text.to_string().replace('\'', "''"))))
}

fn values(sale: &Sale, rng: &mut Rng) -> String {
    let formats = ["%F %T%.f", "%FT%T%.fZ", "%FT%T%.f+00:00"];
    let format = formats[if ENGINE == "SQLite" { rng.usize(..3) } else { 0 }];
    let cells = [
        sale.team.to_string(),
        quoted(sale.sold_at.map(|at| at.format(format))),
        quoted(sale.due),
        quoted(sale.region),
        quoted(sale.status),
        literal(sale.paid),
        literal(sale.project),
        literal(sale.units),
        literal(sale.cents.map(|cents| cents as f64 / 100.0)),
        literal(sale.deleted.then_some(1)),
    ];
    format!("({})", cells.join(", "))
}

#[tokio::test]
async fn every_result_matches_the_reference_implementation() {
    let setting = std::env::var("DATASET_QUESTIONS").unwrap_or("300:1".to_owned());
    let (count, seed) = setting.split_once(':').unwrap();
    let (count, mut rng) = (count.parse().unwrap(), Rng::with_seed(seed.parse().unwrap()));
    let (desk, sales) = (open_shop().await, oracle::sales(&mut rng, 1500));
    let rows: Vec<_> = sales.iter().map(|sale| values(sale, &mut rng)).collect();
    desk.execute(&format!("insert into sales values {}", rows.join(", "))).await;

    let (mut with_rows, mut cut) = (0, 0);
    for _ in 0..count {
        let (question, zone) =
            (oracle::question(&mut rng), oracle::ZONES[rng.usize(..oracle::ZONES.len())]);
        let name = if rng.u8(..4) == 0 { "due" } else { "sales" };
        count_days_in(&desk, zone);
        desk.set_time(oracle::NOW.parse().unwrap());
        let reply = desk.http(EDITOR).call(name, question.clone()).await;
        let asked = format!("{name} in {zone}: {question}");
        let Some((expected, truncated)) =
            oracle::answer(&sales, &question, zone.parse().unwrap(), name == "due")
        else {
            assert_eq!(reply.outcome(), Err(CallErrorKind::Invalid), "{asked}");
            continue;
        };
        assert_eq!(reply.outcome(), Ok(()), "{asked}: {:?}", reply.error());
        let rows = oracle::with_floats(&reply.output()["rows"]);
        for (place, (row, expected)) in rows.iter().zip(&expected).enumerate() {
            assert_eq!(row, expected, "row {place} of {asked}");
        }
        assert_eq!(
            (rows.len(), &reply.output()["truncated"]),
            (expected.len(), &truncated.into()),
            "{asked}"
        );
        with_rows += usize::from(rows.len() > 1);
        cut += usize::from(truncated);
    }
    assert!(with_rows > count / 2 && cut > count / 20, "{with_rows} with rows, {cut} cut");
}
