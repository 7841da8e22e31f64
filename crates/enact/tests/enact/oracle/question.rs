//! A query, and the dataset and time zone in which it is asked.

use std::fmt;

use chrono::NaiveDate;
use chrono_tz::Tz;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::calendar::{Calendar, Time, Unit};
use super::datasets::{Dataset, TimeDimension};
use super::dimensions::time_dimension;
use super::fraction::Fraction;
use super::measures::Measure;
use super::rows::Sale;

pub struct Case {
    pub dataset: &'static Dataset,
    pub zone: Tz,
    pub question: Question,
}

#[derive(Default, Serialize)]
pub struct Question {
    pub measures: Vec<&'static str>,
    pub by: Vec<&'static str>,
    pub time: Option<&'static str>,
    pub grain: Option<Unit>,
    pub since: Option<Since>,
    pub until: Option<Until>,
    pub filters: Vec<Filter>,
    pub having: Vec<Having>,
    pub compare: bool,
    pub sort: Option<String>,
    pub ascending: Option<bool>,
    pub limit: Option<usize>,
    pub totals: bool,
    pub other: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Since {
    Day(NaiveDate),
    Last(usize, Unit),
    All,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Until {
    Today,
    #[serde(untagged)]
    Day(NaiveDate),
}

#[derive(Serialize)]
pub struct Filter {
    pub dimension: &'static str,
    #[serde(flatten)]
    pub condition: Condition,
    pub exclude: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    Values(Vec<Option<String>>),
    Contains(&'static str),
    #[serde(untagged)]
    Range(Bounds),
}

#[derive(Serialize)]
pub struct Having {
    pub measure: &'static str,
    #[serde(flatten)]
    pub bounds: Bounds,
}

#[derive(Default, Serialize)]
pub struct Bounds {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Fraction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Fraction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub above: Option<Fraction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub below: Option<Fraction>,
}

/// A column of the result that holds figures.
#[derive(Clone)]
pub struct FigureColumn {
    pub key: String,
    pub measure: Measure,
    pub shows: Shows,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shows {
    Current,
    Previous,
    Change,
}

impl Case {
    pub fn calendar(&self) -> Calendar {
        Calendar { zone: self.zone, week_start: self.dataset.week_start }
    }

    pub fn time_dimension(&self) -> Option<TimeDimension> {
        let mut times = self.dataset.times.iter().copied();
        times.find(|time| self.question.time.is_none_or(|chosen| chosen == time.name))
    }

    pub fn time_of(&self, sale: &Sale) -> Option<Time> {
        let read = time_dimension(self.time_dimension()?.reads)?;
        read(sale)
    }

    /// Returns the key of the column that names the buckets, if the query has a grain.
    pub fn bucket_column(&self) -> Option<&'static str> {
        self.question.grain.and(self.time_dimension()).map(|time| time.name)
    }

    /// Returns the keys of the columns whose values identify a row of the result.
    pub fn identifying_columns(&self) -> Vec<&'static str> {
        self.bucket_column().into_iter().chain(self.question.by.iter().copied()).collect()
    }

    pub fn figure_columns(&self) -> Vec<FigureColumn> {
        let mut columns = Vec::new();

        for name in &self.question.measures {
            let measure = Measure::named(name);
            let mut add = |suffix: &str, shows| {
                columns.push(FigureColumn { key: format!("{name}{suffix}"), measure, shows });
            };

            add("", Shows::Current);
            if self.question.compare && measure.is_compared() {
                add("_previous", Shows::Previous);
                add("_change", Shows::Change);
            }
        }

        columns
    }

    pub fn column_keys(&self) -> Vec<String> {
        let identifying = self.identifying_columns().into_iter().map(str::to_owned);
        identifying.chain(self.figure_columns().into_iter().map(|column| column.key)).collect()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} in {}: {}", self.dataset.action, self.zone, self.question.to_json())
    }
}

impl Question {
    /// Leaves out the fields that are not in use, because a dataset rejects those that it does not
    /// offer.
    pub fn to_json(&self) -> Value {
        let unused = [json!(null), json!(false), json!([])];

        let mut question = json!(self);
        let fields = question.as_object_mut().unwrap();
        fields.retain(|name, value| match name.as_str() {
            "ascending" => !value.is_null(),
            _ => !unused.contains(value),
        });

        question
    }
}

impl Bounds {
    pub fn contain(&self, number: Fraction) -> bool {
        self.min.is_none_or(|min| number >= min)
            && self.max.is_none_or(|max| number <= max)
            && self.above.is_none_or(|above| number > above)
            && self.below.is_none_or(|below| number < below)
    }
}

impl Serialize for Since {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let text = match self {
            Self::Day(day) => day.to_string(),
            Self::All => "all".to_owned(),
            Self::Last(count, Unit::Hour | Unit::Day) => format!("-{count}d"),
            Self::Last(count, Unit::Week) => format!("-{count}w"),
            Self::Last(count, Unit::Month) => format!("-{count}m"),
            Self::Last(count, Unit::Quarter) => format!("-{count}q"),
            Self::Last(count, Unit::Year) => format!("-{count}y"),
        };

        serializer.serialize_str(&text)
    }
}
