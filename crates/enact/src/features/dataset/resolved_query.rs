//! A question that has been held against its outline: every name found, every date resolved.

use chrono::NaiveDate;

use super::calendar::{self, BadDay, Grain, Period};
use super::dimension::{Dimension, Holds};
use super::measure::{Aspect, Measure};
use super::outline::Outline;
use super::question::{Asked, AskedFilter, DEFAULT_LIMIT, DEFAULT_SINCE};
use super::timeline::Zone;
use crate::base::error::call_error::ErrorCause;
use crate::base::error::violation::FieldError;
use crate::base::error::{Error, Result};
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::features::table::column::Column;

pub(super) struct ResolvedQuery<'o> {
    pub(super) time: &'o Dimension,
    pub(super) zone: Zone,
    pub(super) period: Period,
    pub(super) previous: Option<Period>,
    pub(super) grain: Option<Grain>,
    pub(super) by: Vec<&'o Dimension>,
    pub(super) measures: Vec<&'o Measure>,
    pub(super) filters: Vec<Filter<'o>>,
    /// The answer's columns, and what fills each.
    pub(super) columns: Vec<(Field, Column)>,
    pub(super) sort: Field,
    pub(super) ascending: bool,
    pub(super) limit: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Time,
    /// By its place in `by`.
    Group(usize),
    /// By its place in `measures`.
    Figure(usize, Aspect),
}

pub(super) struct Filter<'o> {
    pub(super) dimension: &'o Dimension,
    /// As they are stored. A boolean is `true` or `false`.
    pub(super) values: Vec<String>,
    pub(super) exclude: bool,
}

#[derive(Default)]
struct FieldErrors(Vec<FieldError>);

impl<'o> ResolvedQuery<'o> {
    /// `asked` has passed the schema, which holds it to the declared names and to the caps.
    pub(super) fn new<A: App>(outline: &'o Outline<A>, asked: &Asked, cx: &Cx<A>) -> Result<Self> {
        let grouping =
            |name: &String| outline.groupings().find(|it| it.name == name).ok_or_else(changed);
        let time = outline.dimensions.iter().find(|it| it.is_the_time()).ok_or_else(changed)?;
        let by: Vec<_> = asked.by.iter().map(grouping).collect::<Result<_>>()?;
        let measures = asked.measures.iter().map(|name| outline.measure_called(name));
        let measures: Vec<_> = measures.collect::<Option<_>>().ok_or_else(changed)?;

        let mut field_errors = FieldErrors::default();
        let zone = outline.zone_for(cx)?;
        let period =
            field_errors.period(asked, zone.day_at(cx.now().timestamp())?, outline.max_rows);
        let mut filters: Vec<Filter<'o>> = Vec::new();
        for (index, filter) in asked.filters.iter().enumerate() {
            filters.push(field_errors.filter(
                index,
                filter,
                grouping(&filter.dimension)?,
                &filters,
            ));
        }
        let columns = columns(asked.grain.map(|_| time), &by, &measures, asked.compare, cx);
        let sort = field_errors.sort(asked, &columns);
        let (Some(period), Some(sort), true) = (period, sort, field_errors.0.is_empty()) else {
            field_errors.0.truncate(cx.limits().violations);
            return Err(ErrorCause::Invalid(field_errors.0).into());
        };
        let previous =
            asked.compare.then(|| period.previous(asked.grain).ok_or_else(off_the_calendar));
        Ok(Self {
            time,
            zone,
            period,
            previous: previous.transpose()?,
            grain: asked.grain,
            by,
            measures,
            filters,
            columns,
            sort,
            ascending: asked.ascending.unwrap_or(!matches!(sort, Field::Figure(..))),
            limit: if asked.grain.is_some() {
                outline.max_rows
            } else {
                asked.limit.unwrap_or(DEFAULT_LIMIT).min(outline.max_rows)
            },
        })
    }
}

fn columns<A: App>(
    time: Option<&Dimension>,
    by: &[&Dimension],
    measures: &[&Measure],
    compared: bool,
    cx: &Cx<A>,
) -> Vec<(Field, Column)> {
    let time = time.map(|time| (Field::Time, time.shown.clone()));
    let groups = by.iter().enumerate().map(|(index, it)| (Field::Group(index), it.shown.clone()));
    let figures = measures.iter().enumerate().flat_map(|(index, measure)| {
        Aspect::all_of(measure, compared).iter().map(move |aspect| {
            (Field::Figure(index, *aspect), aspect.column(measure, |label| cx.say(label)))
        })
    });
    time.into_iter().chain(groups).chain(figures).collect()
}

impl FieldErrors {
    fn period(&mut self, asked: &Asked, today: NaiveDate, max_rows: usize) -> Option<Period> {
        let mut bound = |field, line, day: Result<NaiveDate, BadDay>| match day {
            Ok(day) => Some(day),
            Err(BadDay::Unreadable) => self.add(field, "date", Sentence::built_in(line)),
            Err(BadDay::OutOfRange) => {
                self.add(field, "date-range", Sentence::built_in("enact-field-date-range"))
            }
        };
        let since = calendar::first_day(asked.since.as_deref().unwrap_or(DEFAULT_SINCE), today);
        let until = asked.until.as_deref().map_or(Ok(today), |until| calendar::day(until, today));
        let (first, last) = (
            bound("since", "enact-field-since", since),
            bound("until", "enact-field-until", until),
        );
        let period = Period { first: first?, last: last? };
        if period.first > period.last {
            let sentence = Sentence::built_in("enact-field-since-after-until");
            return self.add(
                "since",
                "since-after-until",
                sentence.with("since", period.first).with("until", period.last),
            );
        }
        match asked.grain.map(|grain| period.count(grain)) {
            Some(count) if count > max_rows as i64 => {
                let sentence = Sentence::built_in("enact-field-too-many-buckets");
                self.add(
                    "grain",
                    "too-many-buckets",
                    sentence.with("count", count).with("limit", max_rows),
                )
            }
            _ => Some(period),
        }
    }

    fn filter<'o>(
        &mut self,
        index: usize,
        asked: &AskedFilter,
        dimension: &'o Dimension,
        earlier: &[Filter<'_>],
    ) -> Filter<'o> {
        if earlier.iter().any(|filter| filter.dimension.name == dimension.name) {
            let sentence =
                Sentence::built_in("enact-field-filtered-twice").with("name", dimension.name);
            self.add::<()>(&format!("filters.{index}.dimension"), "filtered-twice", sentence);
        }
        let value = |(place, text): (usize, &String)| match stored(text, &dimension.holds) {
            Ok(value) => Some(value),
            Err(options) => {
                let sentence = Sentence::built_in("enact-field-enum").with("options", options);
                self.add(&format!("filters.{index}.values.{place}"), "enum", sentence)
            }
        };
        let values = asked.values.iter().enumerate().filter_map(value).collect();
        Filter { dimension, values, exclude: asked.exclude }
    }

    fn sort(&mut self, asked: &Asked, columns: &[(Field, Column)]) -> Option<Field> {
        let Some(name) = &asked.sort else {
            return Some(asked.grain.map_or(Field::Figure(0, Aspect::Current), |_| Field::Time));
        };
        let named = columns.iter().find(|(_, column)| column.key.eq_ignore_ascii_case(name.trim()));
        named.map(|(field, _)| *field).or_else(|| {
            let keys: Vec<_> = columns.iter().map(|(_, column)| &*column.key).collect();
            let sentence =
                Sentence::built_in("enact-field-sort-not-chosen").with("options", keys.join(", "));
            self.add("sort", "sort-not-chosen", sentence)
        })
    }

    /// Gives `None`, to stand for the value that could not be had.
    fn add<T>(&mut self, field: &str, rule: &'static str, sentence: Sentence) -> Option<T> {
        self.0.push(FieldError::new(field.split('.').map(str::to_owned).collect(), rule, sentence));
        None
    }
}

/// A filter's value as the dimension holds it, or else the values that it can hold.
fn stored(text: &str, holds: &Holds) -> Result<String, String> {
    let word = text.trim().to_lowercase();
    match holds {
        Holds::Booleans => match &*word {
            "true" | "yes" | "1" => Ok(true.to_string()),
            "false" | "no" | "0" => Ok(false.to_string()),
            _ => Err("true, false".to_owned()),
        },
        Holds::Choices(values) if !values.iter().any(|value| value == text) => {
            let mut meant = values.iter().filter(|value| value.to_lowercase() == word);
            meant
                .next()
                .filter(|_| meant.next().is_none())
                .cloned()
                .ok_or_else(|| values.join(", "))
        }
        _ => Ok(text.to_owned()),
    }
}

pub(super) fn changed() -> Error {
    Error::other("the dataset's outline is not the one that it gave at start-up")
}

/// No day from 1900 to 2999, nor the period before one, is anywhere near the calendar's ends.
pub(super) fn off_the_calendar() -> Error {
    Error::other("a day is outside the calendar")
}
