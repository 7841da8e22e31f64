//! Datasets: a caller picks measures and dimensions by name, and Enact writes the SQL.
//!
//! ```
//! # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
//! use enact::dataset::{Dataset, Dimension, Measure, Outline, Question};
//! use enact::prelude::*;
//!
//! struct NoteStats;
//!
//! impl Dataset<Notes> for NoteStats {
//!     fn outline() -> Outline<Notes> {
//!         Outline::new("How many notes were written, and how long they are.", Source::shared("notes"))
//!             .dimension(Dimension::instant("written", "created_at"))
//!             .dimension(Dimension::text("author", "name").through("author_id", Source::shared("users")))
//!             .measure(Measure::count("notes"))
//!             .measure(Measure::avg("length", "characters"))
//!     }
//!
//!     fn declare(action: Declare<Notes, Question<Notes, Self>>) -> Declare<Notes, Question<Notes, Self>> {
//!         action.expose_all()
//!     }
//!
//!     async fn authorize(cx: &Cx<Notes>) -> Result<()> {
//!         allow_if(cx.user()?.verified)
//!     }
//! }
//!
//! # fn add(builder: enact::Builder<Notes>) -> enact::Builder<Notes> {
//! builder.dataset::<NoteStats>()
//! # }
//! ```
//!
//! The action `note-stats` then answers `{"measures": ["notes"], "grain": "month", "since": "-6m"}`
//! with a [table](crate::table).

// What an app declares, and the check of it.
mod dimension;
mod measure;
mod outline;
mod validation;

// From a question to its answer, in order.
mod action;
mod extension;
mod question;

mod calendar;
mod resolved_query;

mod formula;
mod select;
mod sql_dialect;
mod timeline;

mod answer;
mod caption;

pub use self::action::Answer;
pub use self::dimension::Dimension;
pub(crate) use self::extension::install;
pub use self::measure::Measure;
pub use self::outline::Outline;
pub use self::question::Question;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::core::declare::Declare;

/// A Read whose input, columns and query are made from an [`Outline`].
/// [`Builder::dataset`](crate::Builder::dataset) adds it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a dataset of `{A}`",
    note = "implement `Dataset<{A}>` for it"
)]
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Dataset<A: App>: Sized + 'static {
    /// The rows, and what can be asked of them. It must be the same every time.
    fn outline() -> Outline<A>;

    /// As [`Action::declare`](crate::Action::declare). The default name is this type's, in kebab
    /// case, less a trailing `Dataset`.
    fn declare(action: Declare<A, Question<A, Self>>) -> Declare<A, Question<A, Self>> {
        action
    }

    /// As [`Action::available`](crate::Action::available).
    fn available(cx: &Cx<A>) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(true) }
    }

    /// Whether this caller may ask.
    ///
    /// Any measure can meet any dimension, and a group can be one row. So allow only those who may
    /// know every value in the columns that the outline names.
    fn authorize(cx: &Cx<A>) -> impl Future<Output = Result<()>> + Send;
}
