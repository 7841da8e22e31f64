//! Represents a simplified schema as a typed tree, which is quicker to walk than JSON.

use jsonschema::Validator;
use serde_json::Value;

use super::simplify::{self, type_of};
use super::{Object, mark, validate};
use crate::base::text::key_pattern::normalize_key;

/// One node of an input's schema, with the information that stripping and coercion need.
pub(crate) struct Shape {
    pub(super) kind: Kind,
    /// Whether the schema accepts null.
    pub(super) nullable: bool,
    /// Whether the value is a [`Clearable`](crate::Clearable).
    pub(super) clearable: bool,
    /// Whether the value is an `Id<T>`.
    pub(super) typed_id: bool,
    /// The full name of the record type, if the value is a typed id.
    record: Option<String>,
    /// Whether an unknown field in this object is an error, instead of being stripped.
    pub(super) strict: bool,
}

/// One typed id in an input.
pub(crate) struct TypedId<'s> {
    /// The keys and indexes that lead to the id.
    pub(crate) path: Vec<String>,
    /// The full name of the record type.
    pub(crate) record: &'s str,
    /// The primary key as text.
    pub(crate) key: String,
}

/// The type of value that a [`Shape`] accepts.
pub(super) enum Kind {
    /// Any JSON value, as for a `serde_json::Value` field.
    Any,
    Boolean,
    Integer,
    Number {
        /// Whether the Rust type is `f32`.
        single_precision: bool,
    },
    Text {
        /// Whether a blank string is kept as it was sent, as it is in a password.
        keeps_blank: bool,
        when_empty: EmptyText,
    },
    /// A string that must be one of these enum values.
    Enum(Vec<String>),
    File,
    List {
        /// The shapes of a tuple's items. This is empty for an ordinary list.
        leading: Vec<Shape>,
        /// The shape of every item after the leading items.
        rest: Box<Shape>,
        /// The largest number of items that the schema allows.
        max: Option<usize>,
    },
    Object {
        fields: Vec<Field>,
        /// The shape of the values under undeclared keys, if the object is a map.
        rest: Option<Box<Shape>>,
    },
    Union(Vec<Branch>),
}

/// What an empty string means in an optional text field.
#[derive(Clone, Copy)]
pub(super) enum EmptyText {
    /// The field counts as missing. Either no rule forbids an empty string, or the field contains a
    /// value that is only written as text, such as a date.
    MeansAbsent,
    /// An empty string is shorter than the minimum length, or does not match the pattern.
    FailsRule,
    /// An empty string does not have the field's format, such as an email address or a URL.
    FailsFormat,
}

/// A declared field of an object.
pub(super) struct Field {
    pub(super) name: String,
    pub(super) shape: Shape,
    pub(super) required: bool,
}

/// One alternative of a union, such as a variant of an enum.
pub(super) struct Branch {
    pub(super) shape: Shape,
    /// A validator for this branch alone, which is used to choose among the branches.
    pub(super) validator: Validator,
    pub(super) tag: Option<Tag>,
}

/// The way in which an object says which variant of an enum it is.
pub(super) enum Tag {
    /// A field with a constant value, as in `{"type": "circle", …}`.
    Field(String, Value),
    /// A single key that wraps the variant's content, as in `{"circle": …}`.
    Wrapper(String),
}

/// A key that a schema declares, at any depth.
pub(crate) struct DeclaredKey<'a> {
    pub(crate) name: &'a str,
    /// The key's path from the root, joined with dots.
    pub(crate) path: String,
    /// Whether the key's value is an `Id<T>`, or a collection of them.
    pub(crate) typed_id: bool,
    /// Whether the key's value is an `Upload`, or a collection of them.
    pub(crate) file: bool,
}

impl Shape {
    /// Builds the shape of a simplified schema node. `key` is the name of the field that contains
    /// the node, which is used to recognize a password.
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

    /// Returns whether the input has a top-level field with this name.
    pub(crate) fn declares(&self, name: &str) -> bool {
        matches!(&self.kind, Kind::Object { fields, .. } if fields.iter().any(|it| it.name == name))
    }

    /// Returns whether this top-level field is a `Clearable`, for which null differs from a missing
    /// value.
    #[cfg(feature = "agents")]
    pub(crate) fn is_clearable(&self, name: &str) -> bool {
        let Kind::Object { fields, .. } = &self.kind else { return false };
        fields.iter().any(|field| field.name == name && field.shape.clearable)
    }

    /// Returns every declared key, at every depth.
    pub(crate) fn keys(&self) -> Vec<DeclaredKey<'_>> {
        let mut keys = Vec::new();
        self.collect_keys("", &mut keys);
        keys
    }

    /// Returns every typed id in `value`, which must have passed validation.
    pub(super) fn typed_ids(&self, value: &Value) -> Vec<TypedId<'_>> {
        let mut ids = Vec::new();
        self.visit_scalars(value, &mut Vec::new(), &mut |shape, path, value| {
            let Some(record) = &shape.record else { return };
            ids.push(TypedId { path: path.to_vec(), record, key: validate::unquoted(value) });
        });
        ids
    }

    /// Returns the JSON pointer of each file in `value`, which must be valid.
    pub(crate) fn file_pointers(&self, value: &Value) -> Vec<String> {
        let step = |key: &String| format!("/{}", key.replace('~', "~0").replace('/', "~1"));

        let mut pointers = Vec::new();
        self.visit_scalars(value, &mut Vec::new(), &mut |shape, path, _| {
            if matches!(shape.kind, Kind::File) {
                pointers.push(path.iter().map(step).collect());
            }
        });
        pointers
    }

    /// Calls `found` with the shape, the path and the value of each string, number or boolean in
    /// `value`, which is at `path`.
    fn visit_scalars<'s>(
        &'s self,
        value: &Value,
        path: &mut Vec<String>,
        found: &mut impl FnMut(&'s Self, &[String], &Value),
    ) {
        let mut visit = |segment: String, value: &Value| {
            let child = self.children(&segment).pop();
            path.push(segment);
            child.into_iter().for_each(|(child, _)| child.visit_scalars(value, path, found));
            path.pop();
        };

        match (&self.kind, value) {
            (Kind::Any, _) | (_, Value::Null) => {}
            (Kind::Union(branches), _) => {
                let branch = branches.iter().find(|branch| branch.validator.is_valid(value));
                branch
                    .into_iter()
                    .for_each(|branch| branch.shape.visit_scalars(value, path, found));
            }
            (_, Value::Object(entries)) => {
                entries.iter().for_each(|(key, value)| visit(key.clone(), value));
            }
            (_, Value::Array(items)) => {
                items.iter().enumerate().for_each(|(index, item)| visit(index.to_string(), item));
            }
            _ => found(self, path, value),
        }
    }

    /// Replaces each key in `path` that the schema does not declare with `*`.
    pub(crate) fn mask(&self, path: &mut [String]) {
        let mut current = vec![self];
        for segment in path {
            let next: Vec<_> = current.iter().flat_map(|shape| shape.children(segment)).collect();
            current = next.iter().map(|(shape, _)| *shape).collect();

            if !next.iter().any(|(_, declared)| *declared) {
                "*".clone_into(segment);
            }
        }
    }

    /// Returns the name of the record type, if this top-level field is a typed id or a list of
    /// them.
    pub(crate) fn record_type_of(&self, field: &str) -> Option<&str> {
        let (shape, _) = self.children(field).pop()?;
        match &shape.kind {
            Kind::List { rest, .. } => rest.record.as_deref(),
            _ => shape.record.as_deref(),
        }
    }

    /// Returns whether this top-level field always has exactly one typed id.
    pub(crate) fn is_required_id(&self, name: &str) -> bool {
        let Kind::Object { fields, .. } = &self.kind else { return false };
        let field = fields.iter().find(|field| field.name == name);
        field.is_some_and(|field| field.required && field.shape.typed_id && !field.shape.nullable)
    }

    /// Returns whether the input has an `Upload` field at any depth.
    pub(crate) fn has_file(&self) -> bool {
        self.keys().iter().any(|key| key.file)
    }

    /// Returns whether any part of the input accepts keys that the schema does not declare.
    pub(crate) fn accepts_unknown_keys(&self) -> bool {
        match &self.kind {
            Kind::Any | Kind::Object { rest: Some(_), .. } => true,
            Kind::Object { fields, .. } => {
                fields.iter().any(|field| field.shape.accepts_unknown_keys())
            }
            // A tuple has only its leading items, so the shape in `rest` does not count.
            Kind::List { leading, .. } if !leading.is_empty() => {
                leading.iter().any(Self::accepts_unknown_keys)
            }
            _ => self.unnamed_children().into_iter().any(Self::accepts_unknown_keys),
        }
    }

    /// Returns the path of the first key in `value` that would be stripped, and the keys that the
    /// schema declares at that position.
    pub(crate) fn unknown_key(&self, value: &Value) -> Option<(String, Vec<&str>)> {
        let entries: Vec<(String, &Value)> = match value {
            Value::Object(entries) => {
                entries.iter().map(|(key, child)| (key.clone(), child)).collect()
            }
            Value::Array(items) => (0..).map(|index: usize| index.to_string()).zip(items).collect(),
            _ => return None,
        };

        entries.into_iter().find_map(|(key, value)| {
            let children = self.children(&key);
            if children.is_empty() {
                return Some((key, self.field_names()?));
            }

            // In a union, a nested key is unknown only if every branch finds an unknown key.
            let mut unknown = children.iter().map(|(shape, _)| shape.unknown_key(value));
            let (below, names) = unknown.try_fold(None, |_, found| found.map(Some))??;
            Some((format!("{key}.{below}"), names))
        })
    }

    /// Returns the shapes that a key or an index can lead to. Each comes with whether the schema
    /// declares that segment, which is false for a key of a map or of an untyped value.
    fn children(&self, segment: &str) -> Vec<(&Shape, bool)> {
        match &self.kind {
            Kind::Object { fields, rest } => {
                match fields.iter().find(|field| field.name == segment) {
                    Some(field) => vec![(&field.shape, true)],
                    None => rest.iter().map(|rest| (&**rest, false)).collect(),
                }
            }
            Kind::List { leading, rest, .. } => (segment.parse::<usize>().iter())
                .map(|index| (leading.get(*index).unwrap_or(rest), true))
                .collect(),
            Kind::Union(branches) => {
                branches.iter().flat_map(|branch| branch.shape.children(segment)).collect()
            }
            Kind::Any => vec![(self, false)],
            _ => Vec::new(),
        }
    }

    /// Returns the names of an object's fields, or of the fields in all the branches of a union.
    fn field_names(&self) -> Option<Vec<&str>> {
        match &self.kind {
            Kind::Object { fields, .. } => Some(fields.iter().map(|it| it.name.as_str()).collect()),
            Kind::Union(branches) => branches
                .iter()
                .filter_map(|branch| branch.shape.field_names())
                .reduce(|a, b| [a, b].concat()),
            _ => None,
        }
    }

    /// Returns the child shapes that are not declared fields: a list's items, a map's values and a
    /// union's branches.
    fn unnamed_children(&self) -> Vec<&Shape> {
        match &self.kind {
            Kind::List { leading, rest, .. } => leading.iter().chain([&**rest]).collect(),
            Kind::Object { rest, .. } => rest.as_deref().into_iter().collect(),
            Kind::Union(branches) => branches.iter().map(|branch| &branch.shape).collect(),
            _ => Vec::new(),
        }
    }

    /// Returns whether this shape passes `test`, or contains a shape that does. It does not look
    /// inside declared fields.
    fn contains(&self, test: fn(&Shape) -> bool) -> bool {
        test(self) || self.unnamed_children().into_iter().any(|part| part.contains(test))
    }

    /// Adds each declared key in this shape to `keys`. `above` is the prefix for their paths.
    fn collect_keys<'a>(&'a self, above: &str, keys: &mut Vec<DeclaredKey<'a>>) {
        if let Kind::Object { fields, .. } = &self.kind {
            for Field { name, shape, .. } in fields {
                let path = format!("{above}{name}");
                shape.collect_keys(&format!("{path}."), keys);

                let typed_id = shape.contains(|shape| shape.typed_id);
                let file = shape.contains(|shape| matches!(shape.kind, Kind::File));
                keys.push(DeclaredKey { name, path, typed_id, file });
            }
        }

        self.unnamed_children().into_iter().for_each(|part| part.collect_keys(above, keys));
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
            Some("string") if let Some(Value::Array(allowed)) = node.get("enum") => {
                Self::Enum(allowed.iter().filter_map(Value::as_str).map(str::to_owned).collect())
            }
            Some("string") => Self::Text {
                keeps_blank: node.contains_key(mark::KEEPS_BLANK)
                    || format == Some("password")
                    || normalize_key(key).contains("password"),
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
        const TEXT_FORMATS: [&str; 5] = ["email", "idn-email", "uri", "iri", "hostname"];

        let format = node.get("format").and_then(Value::as_str);
        let is_typed_value = format.is_some_and(|format| !TEXT_FORMATS.contains(&format));
        if is_typed_value || node.contains_key(mark::ID) {
            return Ok(Self::MeansAbsent);
        }

        let rules: Object = ["minLength", "pattern"]
            .into_iter()
            .filter_map(|keyword| Some((keyword.to_owned(), node.get(keyword)?.clone())))
            .collect();
        Ok(match format {
            _ if !rules.is_empty() && !validate::compile(&rules)?.is_valid(&"".into()) => {
                Self::FailsRule
            }
            Some(_) => Self::FailsFormat,
            None => Self::MeansAbsent,
        })
    }
}

impl Branch {
    fn of(node: &Object, key: &str) -> Result<Self, String> {
        let validator = validate::compile(&simplify::to_advertised(node.clone()))?;
        Ok(Self { shape: Shape::of(node, key)?, validator, tag: Tag::of(node) })
    }
}

impl Tag {
    /// Returns the tag that identifies a branch, if the branch has one.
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

    /// Returns whether `value` has this tag.
    pub(super) fn matches(&self, value: &Value) -> bool {
        match self {
            Self::Field(name, tag) => value.get(name) == Some(tag),
            Self::Wrapper(name) => value.get(name).is_some_and(|inner| !inner.is_null()),
        }
    }
}
