//! [`Question`], the input type of a dataset's action.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use super::input::QueryInput;
use super::schema;
use crate::core::app::App;
use crate::features::dataset::{Dataset, Outline};

/// A query to the dataset `D`. It is the input of the dataset's action, and so is the type that
/// identifies that action.
///
/// To query a dataset from Rust, use `serde_json::from_value` to deserialize the same JSON that any
/// other caller sends. The [module documentation](crate::dataset) has an example.
#[doc(alias = "query")]
#[derive(Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Question<A, D> {
    pub(crate) input: QueryInput,
    #[serde(skip)]
    dataset: PhantomData<fn() -> (A, D)>,
}

impl<A: App, D: Dataset<A>> JsonSchema for Question<A, D> {
    fn schema_name() -> Cow<'static, str> {
        "Question".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schema::of(&Outline::of::<D>().definition)
    }
}

impl<A, D> Clone for Question<A, D> {
    fn clone(&self) -> Self {
        Self { input: self.input.clone(), dataset: PhantomData }
    }
}

impl<A, D> fmt::Debug for Question<A, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.input.fmt(f)
    }
}
