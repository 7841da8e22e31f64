//! The optional parts of a query, which a dataset offers only if its definition enables them.

/// An optional part of a query, which you turn on with [`Outline::enable`](super::outline::Outline::enable).
///
/// ```
/// # use example_notes::*;
/// use enact::Source;
/// use enact::dataset::{Capability, Measure, Outline};
///
/// # fn main() {
/// let definition = Outline::<Notes>::new("The orders.", Source::shared("orders"))
///     .measure(Measure::count("orders"))
///     .enable([Capability::Totals, Capability::Having]);
/// # }
/// ```
///
/// A model reads a dataset's whole input schema in every request, so a dataset's schema has only the
/// capabilities that you enable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Capability {
    /// A query can cover all time, with `"since": "all"`.
    AllTime,
    /// A query can have `"grain": "hour"`.
    Hours,
    /// A filter can have null among its `values`, to match the rows that have no value.
    NullFilters,
    /// A filter can match text that `contains` a word. The result also reports any text in a filter
    /// that no row has, together with similar values. That check reads the rows of all time.
    TextSearch,
    /// A query can keep only the groups whose measures are within bounds, with `having`.
    Having,
    /// A query can ask for a row of `totals`.
    Totals,
    /// A query can ask for its top groups, and one `other` row for all the rest.
    Other,
    /// A truncated result has a `next_cursor`, with which a caller can read the next page.
    Paging,
    /// A caller who asks for CSV gets the whole result, and not only its first page.
    CsvExport,
}

impl Capability {
    /// Returns the capability's name in the exposure snapshot.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::AllTime => "all_time",
            Self::Hours => "hours",
            Self::NullFilters => "null_filters",
            Self::TextSearch => "text_search",
            Self::Having => "having",
            Self::Totals => "totals",
            Self::Other => "other",
            Self::Paging => "paging",
            Self::CsvExport => "csv_export",
        }
    }
}
