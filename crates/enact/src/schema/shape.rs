//! A tidy schema as a tree that is quick to walk.

use jsonschema::Validator;
use serde_json::Value;

use super::simplify::{self, type_of};
use super::{Object, mark, validate};
use crate::base::text::key_pattern::words_of;

pub(crate) struct Shape {
    pub(super) kind: Kind,
    pub(super) nullable: bool,
    pub(super) clearable: bool,
    pub(super) typed_id: bool,
    /// For a typed id, the full name of its record type.
    record: Option<String>,
    pub(super) strict: bool,
}

pub(super) enum Kind {
    Any,
    Boolean,
    Integer,
    Number {
        single_precision: bool,
    },
    Text {
        password: bool,
        when_empty: EmptyText,
    },
    /// One of an enum's words.
    Word(Vec<String>),
    File,
    List {
        leading: Vec<Shape>,
        rest: Box<Shape>,
        max: Option<usize>,
    },
    Object {
        fields: Vec<Field>,
        rest: Option<Box<Shape>>,
    },
    Union(Vec<Branch>),
}

/// What `""` is, in an optional text field.
#[derive(Clone, Copy)]
pub(super) enum EmptyText {
    /// The field has no rule against it, or holds a value such as a date that is only written as text.
    MeansAbsent,
    /// It is too short, or does not match the pattern.
    BreaksARule,
    /// It is not an email address or a URL.
    BreaksItsFormat,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) shape: Shape,
    pub(super) required: bool,
}

pub(super) struct Branch {
    pub(super) shape: Shape,
    pub(super) validator: Validator,
    pub(super) tag: Option<Tag>,
}

/// How an object says which variant of an enum it is.
pub(super) enum Tag {
    /// `{"type": "circle", …}`
    Field(String, Value),
    /// `{"circle": …}`
    Wrapper(String),
}

/// A key that a schema declares, at any depth.
pub(crate) struct DeclaredKey<'a> {
    pub(crate) name: &'a str,
    pub(crate) path: String,
    /// It holds an `Id<T>`, or a list of them.
    pub(crate) typed_id: bool,
    pub(crate) file: bool,
}

impl Shape {
    /// The shape of the tidy `node`, which stands under the key `key`.
    pub(super) fn of(node: &Object, key: &str) -> Result<Self, String> {
        let clearable = node.contains_key(mark::CLEARABLE);
        let Some(Value::Array(options)) = node.get("anyOf") else {
            let kind = Kind::of(node, key)?;
            let nullable = matches!(kind, Kind::Any);
            let [typed_id, strict] = [mark::ID, mark::STRICT].map(|mark| node.contains_key(mark));
            let record = node.get(mark::ID).and_then(Value::as_str).map(str::to_owned);
            return Ok(Self { kind, nullable, clearable, typed_id, record, strict });
        };
        let (nulls, options): (Vec<_>, Vec<_>) = (options.iter().filter_map(Value::as_object))
            .partition(|option| type_of(option) == Some("null"));
        let nullable = !nulls.is_empty();
        if let [only] = options.as_slice() {
            return Ok(Self { nullable, clearable, ..Self::of(only, key)? });
        }
        let branches = options.iter().map(|option| Branch::of(option, key));
        let kind = Kind::Union(branches.collect::<Result<_, _>>()?);
        Ok(Self { kind, nullable, clearable, typed_id: false, record: None, strict: false })
    }

    /// Whether the input has a top-level field of this name.
    pub(crate) fn declares(&self, name: &str) -> bool {
        matches!(&self.kind, Kind::Object { fields, .. } if fields.iter().any(|it| it.name == name))
    }

    /// Whether null in this top-level field clears a value, and so differs from leaving it out.
    #[cfg(feature = "agents")]
    pub(crate) fn is_clearable(&self, name: &str) -> bool {
        let Kind::Object { fields, .. } = &self.kind else { return false };
        fields.iter().any(|field| field.name == name && field.shape.clearable)
    }

    /// Every declared key, at every depth.
    pub(crate) fn keys(&self) -> Vec<DeclaredKey<'_>> {
        let mut keys = Vec::new();
        self.gather_keys("", &mut keys);
        keys
    }

    /// Puts `*` in place of each key in `path` that the schema does not declare.
    pub(crate) fn mask(&self, path: &mut [String]) {
        let mut here = vec![self];
        for step in path {
            let next: Vec<_> = here.iter().flat_map(|shape| shape.children(step)).collect();
            here = next.iter().map(|(shape, _)| *shape).collect();
            if !next.iter().any(|(_, declared)| *declared) {
                "*".clone_into(step);
            }
        }
    }

    /// The record type that a top-level field names, if it holds one typed id or a list of them.
    pub(crate) fn record_in(&self, field: &str) -> Option<&str> {
        let (shape, _) = self.children(field).pop()?;
        match &shape.kind {
            Kind::List { rest, .. } => rest.record.as_deref(),
            _ => shape.record.as_deref(),
        }
    }

    pub(crate) fn has_a_file(&self) -> bool {
        self.keys().iter().any(|key| key.file)
    }

    /// Whether it takes keys that it does not declare, anywhere.
    pub(crate) fn is_open(&self) -> bool {
        match &self.kind {
            Kind::Any | Kind::Object { rest: Some(_), .. } => true,
            Kind::Object { fields, .. } => fields.iter().any(|field| field.shape.is_open()),
            // A tuple has no more items than it lists.
            Kind::List { leading, .. } if !leading.is_empty() => leading.iter().any(Self::is_open),
            _ => self.unnamed_parts().into_iter().any(Self::is_open),
        }
    }

    /// The first key in `value` that the cut would drop, and the keys declared in its place.
    pub(crate) fn unknown_key(&self, value: &Value) -> Option<(String, Vec<&str>)> {
        let entries: Vec<(String, &Value)> = match value {
            Value::Object(entries) => entries.iter().map(|(key, it)| (key.clone(), it)).collect(),
            Value::Array(items) => (0..).map(|index: usize| index.to_string()).zip(items).collect(),
            _ => return None,
        };
        entries.into_iter().find_map(|(key, value)| {
            let children = self.children(&key);
            if children.is_empty() {
                return Some((key, self.field_names()?));
            }
            let mut unknown = children.iter().map(|(shape, _)| shape.unknown_key(value));
            let (below, names) = unknown.try_fold(None, |_, found| found.map(Some))??;
            Some((format!("{key}.{below}"), names))
        })
    }

    /// The shapes that `step` can lead to, each with whether the schema itself names that step.
    fn children(&self, step: &str) -> Vec<(&Shape, bool)> {
        match &self.kind {
            Kind::Object { fields, rest } => match fields.iter().find(|field| field.name == step) {
                Some(field) => vec![(&field.shape, true)],
                None => rest.iter().map(|rest| (&**rest, false)).collect(),
            },
            Kind::List { leading, rest, .. } => (step.parse::<usize>().iter())
                .map(|index| (leading.get(*index).unwrap_or(rest), true))
                .collect(),
            Kind::Union(branches) => {
                branches.iter().flat_map(|it| it.shape.children(step)).collect()
            }
            Kind::Any => vec![(self, false)],
            _ => Vec::new(),
        }
    }

    fn field_names(&self) -> Option<Vec<&str>> {
        match &self.kind {
            Kind::Object { fields, .. } => Some(fields.iter().map(|it| it.name.as_str()).collect()),
            Kind::Union(branches) => branches
                .iter()
                .filter_map(|it| it.shape.field_names())
                .reduce(|a, b| [a, b].concat()),
            _ => None,
        }
    }

    /// The shapes inside this one that stand under no declared key.
    fn unnamed_parts(&self) -> Vec<&Shape> {
        match &self.kind {
            Kind::List { leading, rest, .. } => leading.iter().chain([&**rest]).collect(),
            Kind::Object { rest, .. } => rest.as_deref().into_iter().collect(),
            Kind::Union(branches) => branches.iter().map(|branch| &branch.shape).collect(),
            _ => Vec::new(),
        }
    }

    fn holds(&self, test: fn(&Shape) -> bool) -> bool {
        test(self) || self.unnamed_parts().into_iter().any(|part| part.holds(test))
    }

    fn gather_keys<'a>(&'a self, above: &str, keys: &mut Vec<DeclaredKey<'a>>) {
        if let Kind::Object { fields, .. } = &self.kind {
            for Field { name, shape, .. } in fields {
                let path = format!("{above}{name}");
                shape.gather_keys(&format!("{path}."), keys);
                let typed_id = shape.holds(|shape| shape.typed_id);
                let file = shape.holds(|shape| matches!(shape.kind, Kind::File));
                keys.push(DeclaredKey { name, path, typed_id, file });
            }
        }
        self.unnamed_parts().into_iter().for_each(|part| part.gather_keys(above, keys));
    }
}

impl Kind {
    fn of(node: &Object, key: &str) -> Result<Self, String> {
        let format = node.get("format").and_then(Value::as_str);
        let shape =
            |schema: &Value, key: &str| Shape::of(&simplify::into_object(schema.clone()), key);
        Ok(match type_of(node) {
            _ if node.contains_key(mark::FILE) => Self::File,
            Some("boolean") => Self::Boolean,
            Some("integer") => Self::Integer,
            Some("number") => Self::Number { single_precision: format == Some("float") },
            Some("string") if let Some(Value::Array(words)) = node.get("enum") => {
                Self::Word(words.iter().filter_map(Value::as_str).map(str::to_owned).collect())
            }
            Some("string") => Self::Text {
                password: format == Some("password") || words_of(key).contains("password"),
                when_empty: EmptyText::of(node)?,
            },
            Some("array") => Self::List {
                leading: (node.get("prefixItems").and_then(Value::as_array).into_iter().flatten())
                    .map(|item| shape(item, key))
                    .collect::<Result<_, _>>()?,
                rest: Box::new(shape(node.get("items").unwrap_or(&Value::Null), key)?),
                max: node
                    .get("maxItems")
                    .and_then(Value::as_u64)
                    .and_then(|max| max.try_into().ok()),
            },
            Some("object") => {
                let entries =
                    |keyword| node.get(keyword).and_then(Value::as_object).into_iter().flatten();
                let fields = entries("properties").map(|(name, field)| {
                    let required = simplify::is_required(node, name);
                    Ok(Field { name: name.clone(), shape: shape(field, name)?, required })
                });
                let rest = (node.get("additionalProperties").filter(|rest| **rest != false))
                    .or_else(|| entries("patternProperties").map(|(_, rest)| rest).next());
                Self::Object {
                    fields: fields.collect::<Result<_, String>>()?,
                    rest: rest.map(|rest| shape(rest, key)).transpose()?.map(Box::new),
                }
            }
            _ => Self::Any,
        })
    }
}

impl EmptyText {
    fn of(node: &Object) -> Result<Self, String> {
        const FORMATS_OF_TEXT: [&str; 5] = ["email", "idn-email", "uri", "iri", "hostname"];

        let format = node.get("format").and_then(Value::as_str);
        let is_a_value = format.is_some_and(|it| !FORMATS_OF_TEXT.contains(&it));
        if is_a_value || node.contains_key(mark::ID) {
            return Ok(Self::MeansAbsent);
        }
        let rules: Object = ["minLength", "pattern"]
            .into_iter()
            .filter_map(|keyword| Some((keyword.to_owned(), node.get(keyword)?.clone())))
            .collect();
        Ok(match format {
            _ if !rules.is_empty() && !validate::compile(&rules)?.is_valid(&"".into()) => {
                Self::BreaksARule
            }
            Some(_) => Self::BreaksItsFormat,
            None => Self::MeansAbsent,
        })
    }
}

impl Branch {
    fn of(node: &Object, key: &str) -> Result<Self, String> {
        let validator = validate::compile(&simplify::publish(node.clone()))?;
        Ok(Self { shape: Shape::of(node, key)?, validator, tag: Tag::of(node) })
    }
}

impl Tag {
    fn of(node: &Object) -> Option<Self> {
        let fields = node.get("properties")?.as_object()?;
        let mut required = fields.iter().filter(|(name, _)| simplify::is_required(node, name));
        let constant = (required.clone())
            .find_map(|(name, field)| Some(Self::Field(name.clone(), field.get("const")?.clone())));
        let closed = fields.len() == 1 && node.get("additionalProperties") == Some(&false.into());
        constant.or_else(|| {
            required.next().filter(|_| closed).map(|(name, _)| Self::Wrapper(name.clone()))
        })
    }

    pub(super) fn is_on(&self, value: &Value) -> bool {
        match self {
            Self::Field(name, tag) => value.get(name) == Some(tag),
            Self::Wrapper(name) => value.get(name).is_some_and(|inner| !inner.is_null()),
        }
    }
}
