//! Describes an action's output, using the schema that is derived from the output's type.

use schemars::generate::Contract;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::named::DeriveSchema;
use super::{Object, paging, simplify};

/// The kind of JSON value that an output serializes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutputKind {
    /// The unit type `()`, which Enact sends as `{}`.
    Unit,
    /// A JSON object.
    Object,
    /// Any other value. Where a protocol requires an object, Enact puts the value under the key
    /// `result`.
    Other,
}

/// What Enact knows about an action's output at start-up.
#[derive(Debug)]
pub(crate) struct OutputSchema {
    pub(crate) form: OutputKind,
    /// The schema that clients are shown, which always has an object at its root. This is `None`
    /// for a recursive type, and for a struct with a flattened enum, whose root would be a union.
    pub(crate) advertised: Option<Object>,
    /// Every key that the output's type declares, at every depth.
    pub(crate) keys: Vec<String>,
    /// Whether the output contains a `Value` or a map with arbitrary keys. The type then does not
    /// limit what the output can contain.
    pub(crate) untyped: bool,
    /// The keys of the columns, if the output is a table.
    pub(crate) columns: Option<Vec<String>>,
    /// Whether the output is a file. Its JSON then only describes the file.
    pub(crate) is_file: bool,
    /// Whether the action can write all the pages of its table to one CSV file.
    pub(crate) exports_csv: bool,
    /// The top-level fields that are cursors.
    pub(crate) cursor_fields: Vec<String>,
    /// Derives the schema again, as a reference to the output's type. This is `None` if the schema
    /// does not come from a Rust type, as for a table.
    pub(crate) derive: Option<DeriveSchema>,
    /// The configuration errors in the output's declaration. Each message includes the fix.
    pub(crate) config_errors: Vec<String>,
}

impl OutputSchema {
    /// Describes the output type `T`.
    pub(crate) fn of<T: JsonSchema>() -> Self {
        let derived = Self::from_derived(simplify::derive::<T>(Contract::Serialize));
        Self { derive: Some(SchemaGenerator::subschema_for::<T>), ..derived }
    }

    pub(crate) fn is_table(&self) -> bool {
        self.columns.is_some()
    }

    /// Describes an output from a schema that has not been simplified yet.
    pub(crate) fn from_derived(mut derived: Schema) -> Self {
        let mut keys = Vec::new();
        let mut untyped = false;
        RecursiveTransform(|schema: &mut Schema| {
            let fields = schema.get("properties").and_then(Value::as_object);
            keys.extend(fields.into_iter().flat_map(|fields| fields.keys().cloned()));
            untyped |= schema.as_bool() == Some(true)
                || schema.as_object().is_some_and(simplify::is_any)
                || schema.get("additionalProperties").is_some_and(|rest| *rest != false);
        })
        .transform(&mut derived);

        let form = match derived.as_object().and_then(simplify::type_of) {
            Some("null") => OutputKind::Unit,
            Some("object") => OutputKind::Object,
            _ => OutputKind::Other,
        };

        let cursor_fields = derived.as_object().map(paging::cursor_fields).unwrap_or_default();
        let simplified = simplify::simplified(derived.to_value(), &Contract::Serialize, "").ok();
        let advertised = simplified
            .filter(|schema| form != OutputKind::Object || !schema.contains_key("anyOf"))
            .map(|schema| {
                let mut root = simplify::into_object(match form {
                    OutputKind::Unit => json!({}),
                    OutputKind::Object => schema.into(),
                    OutputKind::Other => {
                        json!({ "properties": { "result": schema }, "required": ["result"] })
                    }
                });
                root.insert("type".into(), "object".into());
                root.entry("properties").or_insert_with(|| json!({}));
                simplify::to_advertised(root)
            });

        Self {
            form,
            advertised,
            keys,
            untyped,
            columns: None,
            is_file: false,
            exports_csv: false,
            cursor_fields,
            derive: None,
            config_errors: Vec::new(),
        }
    }
}
