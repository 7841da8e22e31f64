//! Schemas in which each Rust type is defined once under its name, and is referred to with `$ref`.
//!
//! OpenAPI documents and generated TypeScript use these. Validation and the tools that models see
//! use schemas with every type inlined.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use heck::ToUpperCamelCase;
use percent_encoding::percent_decode_str;
use schemars::generate::{Contract, SchemaSettings};
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{Schema, SchemaGenerator};
use serde_json::Value;

use super::input::{InputSchema, without_fields};
use super::output::{OutputKind, OutputSchema};
use super::{Object, simplify};

/// How a reference starts in a finished schema. The definition's name follows.
pub(crate) const REFERENCE_PREFIX: &str = "#/components/schemas/";
/// How a reference starts when schemars has just derived it.
const DERIVED_PREFIX: &str = "#/x-enact-types/";

/// A function that derives the schema of one Rust type.
pub(crate) type DeriveSchema = fn(&mut SchemaGenerator) -> Schema;

/// Whether a type is being described as it is read or as it is written. The two can differ, for
/// example in which fields are required.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Direction {
    Input,
    Output,
}

/// Collects the definitions of the types that an app's inputs and outputs contain.
pub(crate) struct NamedSchemas {
    inputs: SchemaGenerator,
    outputs: SchemaGenerator,
    /// The final name for each name that schemars has given a type. It is `None` while the type's
    /// definition is being built.
    names: HashMap<(Direction, String), Option<String>>,
    /// The names that no further definition may have.
    taken: BTreeSet<String>,
    pub(crate) definitions: BTreeMap<String, Value>,
}

/// Returns whether `node` is a reference that [`NamedSchemas`] has derived.
pub(super) fn is_reference(node: &Object) -> bool {
    node.get("$ref").and_then(Value::as_str).is_some_and(|it| it.starts_with(DERIVED_PREFIX))
}

impl NamedSchemas {
    /// Creates an empty collection, whose definitions will have none of the `reserved` names.
    pub(crate) fn new(reserved: impl IntoIterator<Item = String>) -> Self {
        let generator = |direction: Direction| {
            let settings = SchemaSettings::draft2020_12().with(|settings| {
                settings.contract = direction.contract();
                settings.definitions_path = DERIVED_PREFIX.into();
            });
            settings.into_generator()
        };

        Self {
            inputs: generator(Direction::Input),
            outputs: generator(Direction::Output),
            names: HashMap::new(),
            taken: reserved.into_iter().collect(),
            definitions: BTreeMap::new(),
        }
    }

    /// Returns the schema of an input without the `fixed` fields, and defines the types of the other
    /// fields. Returns `None` if the input is not a struct with named fields.
    pub(crate) fn input(&mut self, input: &InputSchema, fixed: &[&str]) -> Option<Value> {
        let derived = (input.derive)(&mut self.inputs);
        let mut root = simplify::simplified(derived.to_value(), &Contract::Deserialize, "").ok()?;
        root.get("properties")?;
        root.retain(|keyword, _| !matches!(keyword.as_str(), "title" | "description"));

        Some(self.finish(without_fields(root, fixed), Direction::Input))
    }

    /// Returns the schema of an output, and defines the types in it. Returns `None` if the output
    /// has no type that could be named.
    pub(crate) fn output(&mut self, output: &OutputSchema) -> Option<Value> {
        let derive = output.derive.filter(|_| output.form != OutputKind::Unit)?;
        let derived = derive(&mut self.outputs);
        let root = simplify::simplified(derived.to_value(), &Contract::Serialize, "").ok()?;

        Some(self.finish(root, Direction::Output))
    }

    /// Defines each type to which a simplified schema refers, and points the references at those
    /// definitions.
    fn finish(&mut self, simplified: Object, direction: Direction) -> Value {
        let mut schema = Schema::from(simplify::to_advertised(simplified));

        RecursiveTransform(|node: &mut Schema| {
            let target = node.get("$ref").and_then(Value::as_str);
            let Some(encoded) = target.and_then(|it| it.strip_prefix(DERIVED_PREFIX)) else {
                return;
            };

            // A reference is a JSON pointer inside a URI fragment, so it has both kinds of escape.
            let derived_name = percent_decode_str(encoded).decode_utf8_lossy();
            let name = self.define(derived_name.replace("~1", "/").replace("~0", "~"), direction);
            node.insert("$ref".to_owned(), format!("{REFERENCE_PREFIX}{name}").into());
        })
        .transform(&mut schema);

        schema.to_value()
    }

    /// Defines the type that schemars knows as `derived_name`, and returns the definition's name.
    fn define(&mut self, derived_name: String, direction: Direction) -> String {
        let key = (direction, derived_name.clone());
        match self.names.get(&key) {
            Some(Some(name)) => return name.clone(),
            // The type contains itself, so it needs its name before its definition is complete.
            Some(None) => {
                let name = self.choose_name(&derived_name, direction, None);
                self.names.insert(key, Some(name.clone()));
                return name;
            }
            None => drop(self.names.insert(key.clone(), None)),
        }

        let generator = if direction == Direction::Input { &self.inputs } else { &self.outputs };
        let derived = generator.definitions().get(&derived_name).cloned().unwrap_or_default();
        let simplified = simplify::simplified(derived, &direction.contract(), "");
        let definition = self.finish(simplified.unwrap_or_default(), direction);

        let name = match self.names.remove(&key).flatten() {
            Some(name) => name,
            None => self.choose_name(&derived_name, direction, Some(&definition)),
        };
        self.names.insert(key, Some(name.clone()));
        self.definitions.insert(name.clone(), definition);
        name
    }

    /// Returns a name that is free, or that already has this same definition. The name is valid in
    /// OpenAPI and in TypeScript.
    fn choose_name(
        &mut self,
        derived_name: &str,
        direction: Direction,
        definition: Option<&Value>,
    ) -> String {
        let mut plain = derived_name.to_owned();
        if !plain.starts_with(|c: char| c.is_ascii_uppercase())
            || plain.contains(|c: char| !c.is_ascii_alphanumeric())
        {
            plain = plain.to_upper_camel_case().replace(|c: char| !c.is_ascii_alphanumeric(), "");
        }
        if !plain.starts_with(|c: char| c.is_ascii_uppercase()) {
            plain.insert_str(0, "Type");
        }

        let suffix = if direction == Direction::Input { "Input" } else { "Output" };
        let numbered = (2_u32..).map(|number| format!("{plain}{number}"));
        let mut candidates =
            [plain.clone(), format!("{plain}{suffix}")].into_iter().chain(numbered);

        let is_usable = |name: &String| {
            (definition.is_some() && self.definitions.get(name) == definition)
                || self.taken.insert(name.clone())
        };
        candidates.find(is_usable).unwrap_or_default()
    }
}

impl Direction {
    fn contract(self) -> Contract {
        match self {
            Self::Input => Contract::Deserialize,
            Self::Output => Contract::Serialize,
        }
    }
}
