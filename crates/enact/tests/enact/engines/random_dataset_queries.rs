//! Runs random dataset queries over random rows, and compares the results with those of the
//! reference implementation in `oracle/`. Set `DATASET_QUESTIONS=count:seed` to run other queries.

use enact::CallErrorKind;
use fastrand::Rng;
use serde_json::{Value, json};

use super::deals::open_deals;
use super::desk::*;
use super::random_dataset_rows::{insert_deals, insert_sales};
use super::sales::{count_days_in, open_shop};
use crate::oracle::{
    self, Answer, Case, Coverage, Dataset, DrillDown, Sale, Verdict, expect_csv, expect_same,
};
use crate::requests::post;

/// A longer result is checked only up to this page, and is not exported.
const MOST_PAGES: usize = 4;

const FAILURES_SHOWN: usize = 10;

#[tokio::test]
async fn a_dataset_with_no_capabilities_matches_the_reference_implementation() {
    let (count, mut rng) = count_and_generator(100);
    let shipments = oracle::random_shipments(&mut rng, 1);
    let sales = oracle::random_sales(&mut rng, 1500, &shipments);

    let desk = open_shop().await;
    insert_sales(&desk, &sales, &mut rng).await;

    Checker::new(desk, rng).check_random_queries(count, &oracle::FIRST_RELEASE, &sales).await;
}

#[tokio::test]
async fn a_dataset_with_every_capability_matches_the_reference_implementation() {
    let (count, mut rng) = count_and_generator(220);
    let shipments = oracle::random_shipments(&mut rng, 300);
    let sales = oracle::random_sales(&mut rng, 700, &shipments);

    let desk = open_deals().await;
    insert_deals(&desk, &sales, &shipments).await;

    let datasets = &oracle::WITH_EVERY_CAPABILITY;
    Checker::new(desk, rng).check_random_queries(count, datasets, &sales).await;
}

fn count_and_generator(default_count: usize) -> (usize, Rng) {
    let setting = std::env::var("DATASET_QUESTIONS").unwrap_or(format!("{default_count}:1"));
    let (count, seed) = setting.split_once(':').unwrap();

    (count.parse().unwrap(), Rng::with_seed(seed.parse().unwrap()))
}

struct Checker {
    desk: Running,
    rng: Rng,
    coverage: Coverage,
}

impl Checker {
    fn new(desk: Running, rng: Rng) -> Self {
        Self { desk, rng, coverage: Coverage::default() }
    }

    async fn check_random_queries(
        mut self,
        count: usize,
        datasets: &'static [Dataset],
        sales: &[Sale],
    ) {
        // The queries have their own generator, so that a failed check does not change later ones.
        let mut query_rng = self.rng.fork();

        let mut failures = Vec::new();
        for _ in 0..count {
            let case = oracle::random_case(&mut query_rng, datasets, sales);
            if let Err(difference) = self.check(&case, sales).await {
                failures.push((case.to_string(), difference));
            }
        }

        failures.sort_by_key(|(case, _)| case.len());
        for (case, difference) in failures.iter().take(FAILURES_SHOWN) {
            eprintln!("{case}\n{difference}\n");
        }
        assert!(failures.is_empty(), "{} queries failed; the shortest are above", failures.len());

        let missing = self.coverage.missing();
        assert!(missing.is_empty(), "no query covered {missing:?}: {:?}", self.coverage);
    }

    async fn check(&mut self, case: &Case, sales: &[Sale]) -> Verdict {
        count_days_in(&self.desk, case.zone.name());
        self.desk.set_time(oracle::NOW.parse().unwrap());

        let query = case.question.to_json();
        let Some(answer) = Answer::of(case, sales) else {
            let outcome = self.desk.http(EDITOR).call(case.dataset.action, query).await.outcome();
            return match outcome {
                Err(CallErrorKind::Invalid) => Ok(()),
                _ => Err(format!("a query with too many buckets ended in {outcome:?}")),
            };
        };

        let first_page = self.ask(case, &query).await?;
        expect_page(&first_page, &answer, 0, case.question.limit)?;
        self.coverage.count_answer(&answer);

        if case.dataset.has_every_capability {
            self.check_later_pages(&answer, &first_page).await?;
            self.check_export(&answer).await?;
            self.check_drill_down(&answer, &first_page).await?;
        }
        Ok(())
    }

    async fn check_later_pages(&mut self, answer: &Answer<'_>, first_page: &Value) -> Verdict {
        let question = &answer.case.question;
        let mut cursor = first_page["next_cursor"].clone();
        let mut skipped = answer.page_size(question.limit);

        // The limit may change between pages. This one reaches the end in two more, if it applies.
        let limit = answer.group_count().div_ceil(2).clamp(1, answer.case.dataset.max_rows);
        let mut query = question.to_json();
        query["limit"] = json!(limit);

        let mut pages = 1;
        while !cursor.is_null() && pages < MOST_PAGES {
            pages += 1;
            query["cursor"] = cursor;

            let page = self.ask(answer.case, &query).await?;
            expect_page(&page, answer, skipped, Some(limit)).map_err(|difference| {
                format!("page {pages} with the limit {limit}: {difference}")
            })?;

            cursor = page["next_cursor"].clone();
            skipped += answer.page_size(Some(limit));
        }

        let reached_the_end = pages > 2 && cursor.is_null();
        let has_grain = question.grain.is_some();
        self.coverage.count("last page with a grain", reached_the_end && has_grain);
        self.coverage.count("last page without a grain", reached_the_end && !has_grain);
        Ok(())
    }

    async fn check_export(&mut self, answer: &Answer<'_>) -> Verdict {
        let question = &answer.case.question;
        let pages = answer.group_count().div_ceil(answer.page_size(None));
        let is_exported = question.limit.is_none() && !question.other && pages <= MOST_PAGES;

        if is_exported {
            self.expect_export(answer, &question.to_json(), &answer.export()).await?;
        }

        self.coverage.count("export of several pages", is_exported && pages > 1);
        self.coverage.count("export with totals", is_exported && question.totals && pages > 0);
        Ok(())
    }

    async fn check_drill_down(&mut self, answer: &Answer<'_>, first_page: &Value) -> Verdict {
        let offer = &first_page["drill_down"];
        let columns: Value = DrillDown::columns(answer.case).into_iter().map(|it| it.key).collect();
        expect_same("drill_down.row", &offer["row"], &json!(answer.case.identifying_columns()))?;
        expect_same("drill_down.columns", &offer["columns"], &columns)?;

        let drill_down = DrillDown::of_a_random_cell(&mut self.rng, answer);
        let query = drill_down.query(first_page);
        let expected = &drill_down.expected;

        let as_csv = self.rng.u8(..4) == 0;
        let verdict = if as_csv {
            self.expect_export(answer, &query, expected).await
        } else {
            self.expect_listing(answer.case, query.clone(), expected).await
        };
        verdict.map_err(|difference| format!("drill-down {query}: {difference}"))?;

        self.coverage.count_drill_down(answer, &drill_down);
        self.coverage.count("export of a drill-down", as_csv && expected.len() > 1);
        self.coverage.count("drill-down of several pages", !as_csv && expected.len() > 20);
        Ok(())
    }

    /// Follows the cursors of a drill-down to its last page.
    async fn expect_listing(&self, case: &Case, mut query: Value, expected: &[Value]) -> Verdict {
        let limit = expected.len().div_ceil(2).clamp(5, case.dataset.max_rows);
        query["limit"] = json!(limit);

        let mut remaining = expected;
        loop {
            let (on_this_page, later) = remaining.split_at(limit.min(remaining.len()));

            let page = self.ask(case, &query).await?;
            expect_same("rows", &page["rows"], &json!(on_this_page))?;
            expect_continuation(&page, case, !later.is_empty())?;

            if later.is_empty() {
                return Ok(());
            }
            query["cursor"] = page["next_cursor"].clone();
            remaining = later;
        }
    }

    async fn expect_export(&self, answer: &Answer<'_>, query: &Value, rows: &[Value]) -> Verdict {
        let path = format!("/teams/acme/actions/{}", answer.case.dataset.action);
        let request = post(&path).json(query.clone()).header("accept", "text/csv");

        let response = self.desk.signed_in(EDITOR, request).to(&self.desk.router).await;
        if response.status != 200 {
            return Err(format!("the export failed with {}: {}", response.status, response.text));
        }

        let unmatched: usize = response.header("x-unmatched-filters").parse().unwrap_or(0);
        expect_same("X-Unmatched-Filters", &json!(unmatched), &json!(answer.unmatched.len()))?;
        expect_same("X-Truncated", &json!(response.header("x-truncated")), &json!(""))?;
        expect_csv(&response.text, rows)
    }

    async fn ask(&self, case: &Case, query: &Value) -> Verdict<Value> {
        let reply = self.desk.http(EDITOR).call(case.dataset.action, query.clone()).await;

        match reply.outcome() {
            Ok(()) => Ok(reply.output().clone()),
            Err(_) => Err(format!("the call failed: {:?}", reply.error())),
        }
    }
}

/// Checks the page that comes after `skipped` groups.
fn expect_page(page: &Value, answer: &Answer, skipped: usize, limit: Option<usize>) -> Verdict {
    let rows = answer.show(&answer.page(skipped, limit));
    expect_same("rows", &page["rows"], &rows.into())?;
    expect_same("totals", &page["totals"], &json!(answer.totals()))?;
    expect_same("other", &page["other"], &json!(answer.other()))?;

    let entries = page["unmatched"].as_array().into_iter().flatten();
    let without_messages = entries.map(|entry| {
        let fields = ["dimension", "value", "similar"].map(|key| (key, entry[key].clone()));
        Value::from_iter(fields)
    });
    expect_same("unmatched", &without_messages.collect(), &json!(answer.unmatched))?;

    let has_more_groups = skipped + answer.page_size(limit) < answer.group_count();
    expect_continuation(page, answer.case, has_more_groups && !answer.case.question.other)
}

fn expect_continuation(page: &Value, case: &Case, is_truncated: bool) -> Verdict {
    let has_cursor = !page["next_cursor"].is_null();
    let expects_cursor = is_truncated && case.dataset.has_every_capability;

    expect_same("truncated", &page["truncated"], &json!(is_truncated))?;
    expect_same("whether there is a cursor", &json!(has_cursor), &json!(expects_cursor))
}
