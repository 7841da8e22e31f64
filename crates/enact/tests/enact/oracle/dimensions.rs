//! What each dimension of the test datasets reads from a sale.

use serde_json::{Value, json};

use super::calendar::Time;
use super::fraction::Fraction;
use super::measures::{self, Column};
use super::rows::Sale;

/// A dimension's value for a group. Values of the same dimension sort as the result sorts them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Text(&'static str),
    Boolean(bool),
    Number(Fraction),
    Band { position: usize, label: &'static str },
}

pub struct Band {
    pub label: &'static str,
    /// Takes the number in the column's smallest unit, such as cents.
    contains: fn(i64) -> bool,
}

pub enum Dimension {
    Text(fn(&Sale) -> Option<&'static str>),
    Choice(fn(&Sale) -> Option<&'static str>),
    Boolean(fn(&Sale) -> Option<bool>),
    Number(Column),
    Bands(Column, &'static [Band]),
}

/// These bands are not in numeric order, and leave out 0 and 3.
const SIZES: [Band; 3] = [
    Band { label: "large", contains: |units| units >= 4 },
    Band { label: "Refund", contains: |units| units < 0 },
    Band { label: "small", contains: |units| units == 1 || units == 2 },
];

const PRICE_BANDS: [Band; 3] = [
    Band { label: "cheap", contains: |cents| (10..30).contains(&cents) },
    Band { label: "fair", contains: |cents| (30..=25_050).contains(&cents) },
    Band { label: "dear", contains: |cents| cents >= 50_000 },
];

const SPEEDS: [Band; 3] = [
    Band { label: "early", contains: |seconds| seconds < 0 },
    Band { label: "within a day", contains: |seconds| (0..86_400).contains(&seconds) },
    Band { label: "slow", contains: |seconds| seconds >= 86_400 },
];

impl Dimension {
    pub fn named(name: &str) -> Self {
        match name {
            "region" => Self::Text(|sale| sale.region),
            "status" => Self::Choice(|sale| sale.status),
            "paid" => Self::Boolean(|sale| sale.paid),
            "project" => Self::Text(Sale::project_name),
            "owner" => Self::Text(Sale::project_owner),
            "quantity" => Self::Number(measures::UNITS),
            "weight" => Self::Number(measures::WEIGHT),
            "fee" => Self::Number(measures::FEE),
            "size" => Self::Bands(measures::UNITS, &SIZES),
            "price_band" => Self::Bands(measures::PRICE, &PRICE_BANDS),
            "speed" => Self::Bands(measures::TIME_TO_CLOSE, &SPEEDS),
            "deal" => Self::Number(measures::ID),
            "amount" => Self::Number(measures::LINE_TOTAL),
            "wait" => Self::Number(measures::TIME_TO_CLOSE),
            _ => panic!("there is no dimension `{name}`"),
        }
    }

    pub fn key(&self, sale: &Sale) -> Option<Key> {
        match self {
            Self::Text(read) | Self::Choice(read) => read(sale).map(Key::Text),
            Self::Boolean(read) => read(sale).map(Key::Boolean),
            Self::Number(column) => column.value(sale).map(Key::Number),
            Self::Bands(column, bands) => {
                let number = (column.read)(sale)?;
                let position = bands.iter().position(|band| (band.contains)(number))?;

                Some(Key::Band { position, label: bands[position].label })
            }
        }
    }

    /// Returns the column to which a filter's bounds apply.
    pub fn number_column(&self) -> Option<Column> {
        match self {
            Self::Number(column) | Self::Bands(column, _) => Some(*column),
            _ => None,
        }
    }
}

impl Key {
    pub fn to_json(self) -> Value {
        match self {
            Self::Text(text) | Self::Band { label: text, .. } => json!(text),
            Self::Boolean(value) => json!(value),
            Self::Number(number) => json!(number),
        }
    }
}

/// Returns how to read a time dimension, or `None` if `name` is another kind of dimension.
pub fn time_dimension(name: &str) -> Option<fn(&Sale) -> Option<Time>> {
    match name {
        "sold" => Some(|sale| sale.sold_at.map(Time::Instant)),
        "closed" => Some(|sale| sale.closed_at.map(Time::Instant)),
        "due" => Some(|sale| sale.due.map(Time::Date)),
        "shipped" => Some(|sale| sale.visible_shipment()?.shipped_at.map(Time::Instant)),
        _ => None,
    }
}
