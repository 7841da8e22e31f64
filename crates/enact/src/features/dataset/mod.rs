//! Datasets, which let a caller run reports by choosing measures and dimensions by name. Enact
//! writes the SQL.
//!
//! ```
//! # use example_notes::*;
//! use enact::dataset::{Dataset, Dimension, Measure, Outline, Question};
//! use enact::{Caller, prelude::*};
//! use serde_json::json;
//!
//! struct OrderStats;
//!
//! impl Dataset<Notes> for OrderStats {
//!     fn outline() -> Outline<Notes> {
//!         Outline::new("The orders that customers have placed.", Source::shared("orders"))
//!             .dimension(Dimension::date("placed", "placed_on"))
//!             .measure(Measure::count("orders"))
//!             .measure(Measure::sum("items", "quantity"))
//!     }
//!
//!     fn declare(
//!         action: Declare<Notes, Question<Notes, Self>>,
//!     ) -> Declare<Notes, Question<Notes, Self>> {
//!         action.expose_all()
//!     }
//!
//!     async fn authorize(cx: &Cx<Notes>) -> Result<()> {
//!         allow_if(cx.user()?.verified)
//!     }
//! }
//!
//! # #[tokio::main] async fn main() -> enact::Result<()> {
//! let app = start_with(|builder| builder.dataset::<OrderStats>()).await;
//! sqlx::query("create table orders (placed_on text, quantity integer)")
//!     .execute(app.pool())
//!     .await?;
//! sqlx::query("insert into orders values ('2026-01-05', 2), ('2026-01-20', 3)")
//!     .execute(app.pool())
//!     .await?;
//!
//! let query: Question<Notes, OrderStats> = serde_json::from_value(json!({
//!     "measures": ["orders", "items"],
//!     "grain": "month",
//!     "since": "2026-01-01",
//!     "until": "2026-01-31",
//! }))?;
//! let answer = app.actions().run(Caller::session(USER), query).await?;
//!
//! assert_eq!(
//!     serde_json::to_value(answer)?["rows"],
//!     json!([{ "placed": "2026-01-01", "orders": 2, "items": 5 }]),
//! );
//! # Ok(()) }
//! ```
//!
//! An [`Outline`] is the dataset's definition, and a [`Question`] is one query to it. The dataset
//! above becomes the action `order-stats`, which takes the same JSON on every surface and returns a
//! [table](crate::table).

// What an app declares, and how it becomes an action.
mod action;
mod definition;
mod extension;
mod output_schema;

// The stages from a query to its result. `answering` leads through them.
mod answering;
mod export;
mod formula;
mod paging;
mod query;
mod result;
mod sql;
mod statements;
mod unmatched;

// Arithmetic and errors that the stages share.
mod bounds;
mod errors;
mod fraction;
mod time;

pub use self::action::Answer;
pub use self::definition::capability::Capability;
pub use self::definition::dimension::Dimension;
pub use self::definition::measure::Measure;
pub use self::definition::outline::Outline;
pub(crate) use self::extension::install;
pub use self::query::question::Question;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::core::declare::Declare;

/// A Read action for reports, whose input schema, columns and SQL are generated from a dataset
/// definition, the [`Outline`].
///
/// Add a dataset to your app with [`Builder::dataset`](crate::Builder::dataset). The [module
/// documentation](crate::dataset) shows how to query one.
///
/// ```
/// # use example_notes::*;
/// use enact::dataset::{Dataset, Dimension, Measure, Outline};
/// use enact::prelude::*;
///
/// struct OrderStats;
///
/// impl Dataset<Notes> for OrderStats {
///     fn outline() -> Outline<Notes> {
///         Outline::new("The orders that customers have placed.", Source::shared("orders"))
///             .dimension(Dimension::date("placed", "placed_on"))
///             .measure(Measure::count("orders"))
///     }
///
///     async fn authorize(cx: &Cx<Notes>) -> Result<()> {
///         allow_if(cx.user()?.verified)
///     }
/// }
///
/// # #[tokio::main] async fn main() {
/// // The app now has the Read action `order-stats`.
/// let app = start_with(|builder| builder.dataset::<OrderStats>()).await;
/// # }
/// ```
#[doc(alias = "report", alias = "analytics")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a dataset of `{A}`",
    note = "implement `Dataset<{A}>` for it"
)]
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Dataset<A: App>: Sized + 'static {
    /// Returns the dataset's definition: the rows that it covers, its dimensions and its measures.
    ///
    /// Enact calls this method at start-up and for each query, and it must return the same
    /// definition every time.
    #[doc(alias = "definition")]
    fn outline() -> Outline<A>;

    /// Configures the dataset's action, as [`Action::declare`](crate::Action::declare) does.
    ///
    /// The action's default name is this type's name in kebab case, without a trailing `Dataset`.
    fn declare(action: Declare<A, Question<A, Self>>) -> Declare<A, Question<A, Self>> {
        action
    }

    /// Returns whether the dataset is available for this call, as
    /// [`Action::available`](crate::Action::available) does for an action.
    ///
    /// # Errors
    ///
    /// If this method returns an error, Enact does not run the query, and handles the error as it
    /// would an error from `Action::available`.
    fn available(cx: &Cx<A>) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(true) }
    }

    /// Checks that the caller may query the dataset.
    ///
    /// A caller can combine any measure with any dimension, and a group can consist of a single
    /// row. Allow only callers who may know every value in the columns that the definition names.
    ///
    /// # Errors
    ///
    /// Return an error to deny the call. Enact then does not run the query, and handles the error
    /// as it would an error from [`Action::authorize`](crate::Action::authorize).
    fn authorize(cx: &Cx<A>) -> impl Future<Output = Result<()>> + Send;
}
