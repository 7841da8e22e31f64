//! Generates the rows that the datasets read.

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use fastrand::Rng;

use super::random::{self, one_in, pick};

/// The team that asks every query.
const OWN_TEAM: i64 = 1;

/// Texts that a collation, a `LIKE` pattern or a check for null could confuse.
pub const REGIONS: [&str; 11] = [
    "north",
    "North",
    "NORTH",
    "nörth",
    "north ",
    "north-east",
    "Zürich",
    "東京",
    "it's 😀",
    "5%_\\!",
    "",
];

pub const STATUSES: [&str; 3] = ["open", "won", "lost"];

pub struct Sale {
    pub id: i64,
    pub team: i64,
    pub sold_at: Option<DateTime<Utc>>,
    pub closed_at: Option<DateTime<Utc>>,
    pub due: Option<NaiveDate>,
    pub region: Option<&'static str>,
    pub status: Option<&'static str>,
    pub paid: Option<bool>,
    pub project: Option<i64>,
    pub shipment: Option<Shipment>,
    pub units: Option<i64>,
    pub cents: Option<i64>,
    pub grams: Option<i64>,
    pub deleted: bool,
}

#[derive(Clone, Copy)]
pub struct Shipment {
    pub id: i64,
    pub team: i64,
    pub shipped_at: Option<DateTime<Utc>>,
    pub fee_cents: Option<i64>,
    pub deleted: bool,
}

impl Sale {
    pub fn is_in_scope(&self) -> bool {
        self.team == OWN_TEAM && !self.deleted
    }

    pub fn visible_shipment(&self) -> Option<Shipment> {
        self.shipment.filter(|shipment| shipment.team == OWN_TEAM && !shipment.deleted)
    }

    /// Project 12 is deleted, 15 has no name, 30 is another team's, and 99 does not exist.
    pub fn project_name(&self) -> Option<&'static str> {
        match self.project? {
            10 | 14 => Some("site"),
            11 => Some("app"),
            13 => Some("Site"),
            _ => None,
        }
    }

    /// The datasets read the owner of any team's project, so project 30 has one.
    pub fn project_owner(&self) -> Option<&'static str> {
        match self.project? {
            10 | 13 | 30 => Some("1"),
            11 | 14 => Some("2"),
            _ => None,
        }
    }
}

pub fn random_shipments(rng: &mut Rng, count: i64) -> Vec<Shipment> {
    let shipment = |id| Shipment {
        id,
        team: team(rng),
        shipped_at: nullable(rng, random::instant),
        fee_cents: nullable(rng, |rng| pick(rng, &[0, 5, 250, 499, 1000, -250])),
        deleted: one_in(rng, 10),
    };

    (1..=count).map(shipment).collect()
}

pub fn random_sales(rng: &mut Rng, count: i64, shipments: &[Shipment]) -> Vec<Sale> {
    (1..=count).map(|id| sale(rng, id, shipments)).collect()
}

fn sale(rng: &mut Rng, id: i64, shipments: &[Shipment]) -> Sale {
    let sold_at = random::instant(rng);
    let closed_at = sold_at + time_to_close(rng);

    Sale {
        id,
        team: team(rng),
        sold_at: nullable(rng, |_| sold_at),
        closed_at: nullable(rng, |_| closed_at),
        due: nullable(rng, random::day),
        region: nullable(rng, |rng| pick(rng, &REGIONS)),
        status: nullable(rng, |rng| pick(rng, &STATUSES)),
        paid: nullable(rng, Rng::bool),
        project: nullable(rng, |rng| pick(rng, &[10, 11, 12, 13, 14, 15, 30, 99])),
        shipment: nullable(rng, |rng| pick(rng, shipments)),
        units: nullable(rng, |rng| rng.i64(-2..6)),
        cents: nullable(rng, cents),
        // None of these is halfway between two hundredths of a kilogram, which SQLite could not
        // store exactly.
        grams: nullable(rng, |rng| pick(rng, &[4, 96, 100, 104, 1_246, 1_254, 9_999, 12_000])),
        deleted: one_in(rng, 10),
    }
}

fn nullable<T>(rng: &mut Rng, generate: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    if one_in(rng, 8) { None } else { Some(generate(rng)) }
}

fn team(rng: &mut Rng) -> i64 {
    if one_in(rng, 4) { rng.i64(2..=3) } else { OWN_TEAM }
}

fn cents(rng: &mut Rng) -> i64 {
    if rng.bool() { pick(rng, &[10, 20, 30, 0, -10, 25_050]) } else { rng.i64(-500..99_999) }
}

fn time_to_close(rng: &mut Rng) -> TimeDelta {
    let day = 86_400_000;
    let milliseconds = if rng.bool() {
        pick(rng, &[0, 1, -1, 600, 999, day - 1, day])
    } else {
        rng.i64(-day..40 * day)
    };

    TimeDelta::milliseconds(milliseconds)
}
