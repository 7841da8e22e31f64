//! Runs each query through Enact and as hand-written SQL in turn, and checks that they agree.

use std::time::Instant;

use enact::Caller;
use enact::dataset::Question;
use enact::prelude::*;
use serde_json::json;
use sqlx::{AssertSqlSafe, Row, raw_sql};

use super::by_hand::Form;
use super::questions::{self, Benchmark};
use super::{Ledger, Orders};

const ROUNDS: usize = 5;

/// A form whose warm-up takes this many times as long as the fastest form's is not run again.
const HOPELESS_RATIO: f64 = 2.0;

/// Less than half a cent, which is the smallest real difference between two results.
const TOLERANCE: f64 = 0.001;

/// One run of a query.
struct Run {
    seconds: f64,
    /// The values of the benchmark's checked column, in ascending order.
    figures: Vec<f64>,
}

/// Prints one line of JSON for each query, with the seconds that each round took through Enact and
/// with the fastest hand-written SQL.
pub async fn time(actions: &Actions<Ledger>) -> Result<()> {
    for benchmark in questions::all()? {
        let forms = warm_up(actions, &benchmark).await?;

        let mut enact_seconds = Vec::new();
        let mut form_seconds = vec![Vec::new(); forms.len()];
        for _ in 0..ROUNDS {
            let through_enact = run_through_enact(actions, &benchmark).await?;
            enact_seconds.push(through_enact.seconds);

            for (form, seconds) in forms.iter().zip(&mut form_seconds) {
                seconds.push(time_form(actions, &benchmark, form, &through_enact).await?);
            }
        }

        let total = |seconds: &[f64]| seconds.iter().sum::<f64>();
        let (fastest, by_hand_seconds) = forms
            .iter()
            .zip(&form_seconds)
            .min_by(|(_, a), (_, b)| total(a).total_cmp(&total(b)))
            .ok_or_else(|| Error::other("a benchmark has no hand-written form"))?;

        let line = json!({
            "question": benchmark.name,
            "asked": benchmark.question,
            "enact": enact_seconds,
            "by_hand": by_hand_seconds,
            "form": fastest.name,
        });
        println!("{line}");
    }
    Ok(())
}

/// Runs everything once to warm the caches, and returns the forms that could be the fastest.
async fn warm_up<'a>(actions: &Actions<Ledger>, benchmark: &'a Benchmark) -> Result<Vec<&'a Form>> {
    let through_enact = run_through_enact(actions, benchmark).await?;

    let mut timed = Vec::new();
    for form in &benchmark.forms {
        timed.push((form, time_form(actions, benchmark, form, &through_enact).await?));
    }

    let fastest = timed.iter().map(|(_, seconds)| *seconds).fold(f64::INFINITY, f64::min);
    timed.retain(|(_, seconds)| *seconds <= HOPELESS_RATIO * fastest);

    Ok(timed.into_iter().map(|(form, _)| form).collect())
}

async fn run_through_enact(actions: &Actions<Ledger>, benchmark: &Benchmark) -> Result<Run> {
    let question: Question<Ledger, Orders> = serde_json::from_value(benchmark.question.clone())?;

    let started = Instant::now();
    let answer = actions.run(Caller::session(1).in_tenant(1), question).await?;
    let seconds = started.elapsed().as_secs_f64();

    let answer = json!(answer);
    let rows = answer["rows"].as_array().into_iter().flatten();
    let mut figures: Vec<f64> =
        rows.filter_map(|row| row[benchmark.checked_column].as_f64()).collect();
    figures.sort_by(f64::total_cmp);

    Ok(Run { seconds, figures })
}

/// Returns the seconds that the form took. Fails if its result is not the same as Enact's.
async fn time_form(
    actions: &Actions<Ledger>,
    benchmark: &Benchmark,
    form: &Form,
    through_enact: &Run,
) -> Result<f64> {
    let statement = raw_sql(AssertSqlSafe(form.sql.clone()));

    let started = Instant::now();
    let rows = statement.fetch_all(actions.database().pool()).await?;
    let seconds = started.elapsed().as_secs_f64();

    // The column's type differs between forms and engines, but each can be read as text.
    let mut figures = Vec::new();
    for row in &rows {
        let digits: String = row.try_get_unchecked(benchmark.checked_column)?;
        figures.push(digits.parse::<f64>()?);
    }
    figures.sort_by(f64::total_cmp);

    let expected = &through_enact.figures;
    let is_the_same = figures.len() == expected.len()
        && figures.iter().zip(expected).all(|(own, expected)| (own - expected).abs() < TOLERANCE);
    if figures.is_empty() || !is_the_same {
        let sql = &form.sql;
        return Err(Error::other(format!(
            "Enact gives {expected:?}, but {figures:?} is from {sql}"
        )));
    }

    Ok(seconds)
}
