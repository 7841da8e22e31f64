//! Arranges figures into the rows, pages, totals and other row of a result.

use std::cmp::{Ordering, Reverse};

use serde_json::{Map, Value, json};

use super::dimensions::Key;
use super::figures::RowSource;
use super::filters::unmatched;
use super::measures::Measure;
use super::question::{Case, FigureColumn};
use super::rows::Sale;
use super::selection::{Group, Keys, Selection};

const DEFAULT_LIMIT: usize = 50;

/// The expected result of a query.
pub struct Answer<'a> {
    pub case: &'a Case,
    pub selection: Selection<'a>,
    pub unmatched: Vec<Value>,
    columns: Vec<FigureColumn>,
    /// The groups that have a row which meets `having`, in the order in which pages take them.
    ranking: Vec<Keys>,
}

/// Identifies a row of the result.
#[derive(Clone, Copy)]
pub struct RowId<'a> {
    pub keys: &'a Keys,
    pub bucket: Option<usize>,
}

impl<'a> Answer<'a> {
    /// Returns `None` if the query has too many buckets.
    pub fn of(case: &'a Case, sales: &'a [Sale]) -> Option<Self> {
        let selection = Selection::of(case, sales);
        if selection.bucket_names.len() > case.dataset.max_rows {
            return None;
        }

        let mut answer = Self {
            case,
            selection,
            unmatched: unmatched(case, sales),
            columns: case.figure_columns(),
            ranking: Vec::new(),
        };
        answer.ranking = answer.rank_groups();

        Some(answer)
    }

    /// Returns the number of groups on all pages together.
    pub fn group_count(&self) -> usize {
        self.ranking.len()
    }

    /// Returns the number of groups on a full page.
    pub fn page_size(&self, limit: Option<usize>) -> usize {
        let limit = limit.unwrap_or(DEFAULT_LIMIT);
        if self.case.question.grain.is_none() {
            return limit;
        }

        let fitting = self.case.dataset.max_rows / self.selection.bucket_names.len();
        if self.case.question.other { fitting.min(limit) } else { fitting }
    }

    /// Returns the rows of the page that comes after `skipped` groups.
    pub fn page(&self, skipped: usize, limit: Option<usize>) -> Vec<RowId<'_>> {
        let groups = self.ranking.iter().skip(skipped).take(self.page_size(limit));
        self.sorted(groups.flat_map(|keys| self.rows_of(keys)).collect())
    }

    pub fn show(&self, rows: &[RowId]) -> Vec<Value> {
        let show = |row: &RowId| self.row(row.keys, &self.selection.groups[row.keys], row.bucket);
        rows.iter().map(show).collect()
    }

    pub fn totals(&self) -> Option<Value> {
        self.case.question.totals.then(|| self.row(&[], &self.selection.whole, None))
    }

    pub fn other(&self) -> Option<Vec<Value>> {
        if !self.case.question.other {
            return None;
        }

        let page_size = self.page_size(self.case.question.limit);
        let shown = &self.ranking[..page_size.min(self.ranking.len())];
        if shown.len() == self.selection.groups.len() {
            return Some(Vec::new());
        }

        let mut remaining = Group::default();
        for (_, group) in self.selection.groups.iter().filter(|(keys, _)| !shown.contains(keys)) {
            remaining.current.extend(&group.current);
            remaining.previous.extend(&group.previous);
        }

        Some(self.buckets().into_iter().map(|bucket| self.row(&[], &remaining, bucket)).collect())
    }

    /// Returns the rows of every page in order, and then any totals.
    pub fn export(&self) -> Vec<Value> {
        let page_starts = (0..self.group_count()).step_by(self.page_size(None));
        let rows = page_starts.flat_map(|skipped| self.show(&self.page(skipped, None)));

        // The totals are left out if there is no column for their label.
        let label_column = self.case.identifying_columns().first().copied();
        let totals = self.totals().zip(label_column).map(|(mut totals, column)| {
            totals[column] = json!("Total");
            totals
        });

        rows.chain(totals).collect()
    }

    fn rank_groups(&self) -> Vec<Keys> {
        let mut groups: Vec<&Keys> = self.selection.groups.keys().collect();
        groups.retain(|keys| self.rows_of(keys).next().is_some());

        if self.case.question.grain.is_none() {
            let rows = groups.into_iter().map(|keys| RowId { keys, bucket: None }).collect();
            return self.sorted(rows).into_iter().map(|row| row.keys.clone()).collect();
        }

        // The second sort is stable, so groups of the same size stay in the order of their keys.
        let size = Measure::named(self.case.question.measures[0]).for_size();
        groups.sort_by(|a, b| compare_keys(a, b));
        groups.sort_by_cached_key(|keys| {
            Reverse(self.source(&self.selection.groups[*keys], None).current(size))
        });

        groups.into_iter().cloned().collect()
    }

    /// Returns the rows of a group that meet `having`.
    fn rows_of<'s>(&'s self, keys: &'s Keys) -> impl Iterator<Item = RowId<'s>> {
        let group = &self.selection.groups[keys];
        let meets_having = move |bucket: &Option<usize>| {
            self.case.question.having.iter().all(|having| {
                let figure = self.source(group, *bucket).current(Measure::named(having.measure));
                figure.is_some_and(|figure| having.bounds.contain(figure))
            })
        };

        self.buckets().into_iter().filter(meets_having).map(move |bucket| RowId { keys, bucket })
    }

    fn buckets(&self) -> Vec<Option<usize>> {
        match self.case.question.grain {
            Some(_) => (0..self.selection.bucket_names.len()).map(Some).collect(),
            None => vec![None],
        }
    }

    fn sorted<'s>(&self, rows: Vec<RowId<'s>>) -> Vec<RowId<'s>> {
        let question = &self.case.question;
        let default_sort = self.case.bucket_column().unwrap_or(question.measures[0]);
        let sort = question.sort.as_deref().unwrap_or(default_sort);

        let figure_column = self.columns.iter().find(|column| column.key == sort);
        let dimension = question.by.iter().position(|name| *name == sort);
        let ascending = question.ascending.unwrap_or(figure_column.is_none());

        let with_figure = |row: RowId<'s>| {
            let source = self.source(&self.selection.groups[row.keys], row.bucket);
            (row, figure_column.and_then(|column| source.exact(column)))
        };
        let mut rows: Vec<_> = rows.into_iter().map(with_figure).collect();

        rows.sort_by(|(a, figure_of_a), (b, figure_of_b)| {
            let by_the_sort_column = match (figure_column, dimension) {
                (Some(_), _) => nulls_last(figure_of_a, figure_of_b, ascending),
                (_, Some(place)) => nulls_last(&a.keys[place], &b.keys[place], ascending),
                _ => nulls_last(&a.bucket, &b.bucket, ascending),
            };

            by_the_sort_column.then(a.bucket.cmp(&b.bucket)).then(compare_keys(a.keys, b.keys))
        });

        rows.into_iter().map(|(row, _)| row).collect()
    }

    fn source<'s>(&'s self, group: &'s Group, bucket: Option<usize>) -> RowSource<'s> {
        let bucket_of_whole = if self.case.question.by.is_empty() { None } else { bucket };
        RowSource { group, bucket, whole: &self.selection.whole, bucket_of_whole }
    }

    /// The totals and the other row have no `keys`, so their dimensions are null.
    fn row(&self, keys: &[Option<Key>], group: &Group, bucket: Option<usize>) -> Value {
        let mut cells = Map::new();

        if let Some(column) = self.case.bucket_column() {
            let name = bucket.map(|bucket| &self.selection.bucket_names[bucket]);
            cells.insert(column.to_owned(), json!(name));
        }

        for (place, dimension) in self.case.question.by.iter().enumerate() {
            let key = keys.get(place).copied().flatten();
            cells.insert((*dimension).to_owned(), json!(key.map(Key::to_json)));
        }

        let source = self.source(group, bucket);
        for column in &self.columns {
            cells.insert(column.key.clone(), json!(source.shown(column)));
        }

        cells.into()
    }
}

fn compare_keys(a: &Keys, b: &Keys) -> Ordering {
    let mut by_dimension = a.iter().zip(b).map(|(a, b)| nulls_last(a, b, true));
    by_dimension.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}

fn nulls_last<T: Ord>(a: &Option<T>, b: &Option<T>, ascending: bool) -> Ordering {
    match (a, b) {
        (Some(a), Some(b)) if ascending => a.cmp(b),
        (Some(a), Some(b)) => b.cmp(a),
        _ => a.is_none().cmp(&b.is_none()),
    }
}
