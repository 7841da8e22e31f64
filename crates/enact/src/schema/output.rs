//! What is known of an output from its type.

use schemars::generate::Contract;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::{Object, simplify};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutputForm {
    /// `()`, which is sent as `{}`.
    Nothing,
    Object,
    /// Anything else. Where a protocol needs an object, it stands under the key `result`.
    Other,
}

#[derive(Debug)]
pub(crate) struct OutputSchema {
    pub(crate) form: OutputForm,
    /// The schema with an object at its root. A recursive type has none, and neither has a
    /// struct with a flattened enum, whose root would be a union.
    pub(crate) advertised: Option<Object>,
    /// Every declared key, at every depth.
    pub(crate) keys: Vec<String>,
    /// Part of it is a `Value` or an open map, which the type no longer bounds.
    pub(crate) untyped: bool,
    /// For a table, the keys of its columns.
    pub(crate) columns: Option<Vec<String>>,
    /// What is wrong with its declaration, each with the fix.
    pub(crate) config_errors: Vec<String>,
}

impl OutputSchema {
    pub(crate) fn of<T: JsonSchema>() -> Self {
        Self::from_derived(simplify::derive::<T>(Contract::Serialize))
    }

    pub(crate) fn is_a_table(&self) -> bool {
        self.columns.is_some()
    }

    pub(crate) fn from_derived(mut derived: Schema) -> Self {
        let (mut keys, mut untyped) = (Vec::new(), false);
        RecursiveTransform(|schema: &mut Schema| {
            let fields = schema.get("properties").and_then(Value::as_object);
            keys.extend(fields.into_iter().flat_map(|fields| fields.keys().cloned()));
            untyped |= schema.as_bool() == Some(true)
                || schema.as_object().is_some_and(simplify::is_any)
                || schema.get("additionalProperties").is_some_and(|rest| *rest != false);
        })
        .transform(&mut derived);
        let form = match derived.as_object().and_then(simplify::type_of) {
            Some("null") => OutputForm::Nothing,
            Some("object") => OutputForm::Object,
            _ => OutputForm::Other,
        };
        let tidy = simplify::tidy(derived.to_value(), &Contract::Serialize, "").ok();
        let advertised = tidy
            .filter(|it| form != OutputForm::Object || !it.contains_key("anyOf"))
            .map(|schema| {
                let mut root = simplify::into_object(match form {
                    OutputForm::Nothing => json!({}),
                    OutputForm::Object => schema.into(),
                    OutputForm::Other => {
                        json!({ "properties": { "result": schema }, "required": ["result"] })
                    }
                });
                root.insert("type".into(), "object".into());
                root.entry("properties").or_insert_with(|| json!({}));
                simplify::publish(root)
            });
        Self { form, advertised, keys, untyped, columns: None, config_errors: Vec::new() }
    }
}
