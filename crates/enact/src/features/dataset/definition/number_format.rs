//! How the numbers of a measure or a dimension are stored and shown.

use crate::features::table::column::{Column, ColumnType};

/// The currencies that have no decimal places, according to ISO 4217.
const CURRENCIES_WITHOUT_MINOR_UNITS: &str =
    "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF";

/// The unit and the precision of a column of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NumberFormat {
    /// Money, a percentage or a duration, and otherwise [`ColumnType::Number`].
    pub(crate) kind: ColumnType,
    pub(crate) currency: Option<&'static str>,
    pub(crate) decimals: Option<u8>,
    /// Whether the SQL column holds whole cents, or another minor unit.
    pub(crate) in_minor_units: bool,
}

impl NumberFormat {
    /// The format of whole numbers that have no unit.
    pub(crate) const PLAIN: Self =
        Self { kind: ColumnType::Number, currency: None, decimals: None, in_minor_units: false };

    /// Returns the number of decimal places in the result.
    pub(crate) fn places(self) -> u8 {
        let default = match self.currency {
            _ if self.kind != ColumnType::Money => 0,
            Some(code) if CURRENCIES_WITHOUT_MINOR_UNITS.contains(code) => 0,
            Some("BHD" | "IQD" | "JOD" | "KWD" | "LYD" | "OMR" | "TND") => 3,
            Some("CLF" | "UYW") => 4,
            _ => 2,
        };
        self.decimals.unwrap_or(default)
    }

    /// Returns the number of decimal places in the SQL column.
    pub(crate) fn stored_places(self) -> u8 {
        if self.in_minor_units { 0 } else { self.places() }
    }

    /// Gives `column` the type and the currency of this format. A quotient, such as an average, can
    /// have a fraction even if the stored numbers are whole.
    pub(crate) fn apply_to(self, column: &Column, is_quotient: bool) -> Column {
        let kind = match self.kind {
            ColumnType::Number if !is_quotient && self.places() == 0 => ColumnType::Integer,
            kind => kind,
        };
        Column { kind, currency: self.currency, ..column.clone() }
    }
}
