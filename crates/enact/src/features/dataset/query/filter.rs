//! Resolves the filters of a query.

use super::field_errors::FieldErrors;
use super::input::FilterInput;
use crate::base::translations::sentence::Sentence;
use crate::features::dataset::bounds::{Bounds, Decimal};
use crate::features::dataset::definition::dimension::{Dimension, DimensionType};

/// A condition on the values of one dimension.
#[derive(Clone)]
pub(crate) struct Filter<'d> {
    pub(crate) dimension: &'d Dimension,
    pub(crate) condition: Condition,
    /// Whether a row passes if it does not meet the condition.
    pub(crate) exclude: bool,
}

/// What a filter asks of a row's value.
#[derive(Clone)]
pub(crate) enum Condition {
    OneOf(Vec<FilterValue>),
    /// The value contains this text, in any case.
    Contains(String),
    Within(Bounds),
}

/// The value of one group of a dimension.
#[derive(Clone, PartialEq)]
pub(crate) enum FilterValue {
    Null,
    /// Text, as it is stored in the column.
    Text(String),
    Boolean(bool),
    Number(Decimal),
    /// The band with this index.
    Band(usize),
}

impl<'d> Filter<'d> {
    /// Returns a filter that keeps the rows which meet `condition`.
    pub(crate) fn only(dimension: &'d Dimension, condition: Condition) -> Self {
        Self { dimension, condition, exclude: false }
    }

    /// Resolves the filter that is at `path` in the query, after the `earlier` filters.
    pub(crate) fn resolve(
        path: &str,
        input: &FilterInput,
        dimension: &'d Dimension,
        earlier: &[Self],
        errors: &mut FieldErrors,
    ) -> Option<Self> {
        let has_values = !input.values.is_empty();
        let has_bounds = !input.bounds.given().is_empty();
        let about_dimension = |id| Sentence::built_in(id).with("name", dimension.name);

        let condition = match (has_values, &input.contains, has_bounds) {
            (true, None, false) => {
                let lists_values = |filter: &Self| {
                    filter.dimension.name == dimension.name
                        && matches!(filter.condition, Condition::OneOf(_))
                };
                if earlier.iter().any(lists_values) {
                    let message = about_dimension("enact-field-filtered-twice");
                    errors.reject(&format!("{path}.dimension"), "filtered-twice", message);
                }

                let values = input.values.iter().enumerate().filter_map(|(index, text)| {
                    let field = format!("{path}.values.{index}");
                    FilterValue::resolve(&field, text.as_deref(), dimension, errors)
                });
                Condition::OneOf(values.collect())
            }
            (false, Some(text), false) if dimension.is_text() => {
                Condition::Contains(text.trim().to_owned())
            }
            (false, Some(_), false) => {
                let message = about_dimension("enact-field-not-text");
                return errors.add(&format!("{path}.contains"), "not-text", message);
            }
            (false, None, true) if dimension.is_number() => {
                Condition::Within(errors.bounds(path, &input.bounds)?)
            }
            (false, None, true) => {
                return errors.add(
                    path,
                    "not-a-number",
                    about_dimension("enact-field-not-a-number"),
                );
            }
            _ => {
                let message = Sentence::built_in("enact-field-one-condition");
                return errors.add(path, "one-condition", message);
            }
        };

        Some(Self { dimension, condition, exclude: input.exclude })
    }

    /// Returns whether a row that has no value passes the filter.
    pub(crate) fn passes_null(&self) -> bool {
        let lists_null = matches!(&self.condition, Condition::OneOf(values) if values.contains(&FilterValue::Null));
        lists_null != self.exclude
    }
}

impl FilterValue {
    /// Returns the value if it is text.
    pub(crate) fn text(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.clone()),
            _ => None,
        }
    }

    /// Converts the text in `field` to the value of `dimension` that it names.
    pub(crate) fn resolve(
        field: &str,
        text: Option<&str>,
        dimension: &Dimension,
        errors: &mut FieldErrors,
    ) -> Option<Self> {
        let Some(text) = text else { return Some(Self::Null) };
        let mut choose_from = |options: &[&str]| {
            position_of(text, options).or_else(|| errors.add(field, "enum", one_of(options)))
        };

        match &dimension.value_type {
            DimensionType::Booleans => match &*text.trim().to_lowercase() {
                "true" | "yes" | "1" => Some(Self::Boolean(true)),
                "false" | "no" | "0" => Some(Self::Boolean(false)),
                _ => errors.add(field, "enum", one_of(&["true", "false"])),
            },
            DimensionType::Choices(values) => {
                let options: Vec<&str> = values.iter().map(String::as_str).collect();
                values.get(choose_from(&options)?).cloned().map(Self::Text)
            }
            DimensionType::Numbers if dimension.bands.is_empty() => {
                errors.decimal(field, text.trim().parse().ok()).map(Self::Number)
            }
            DimensionType::Numbers => {
                let labels: Vec<&str> = dimension.bands.iter().map(|band| &*band.label).collect();
                choose_from(&labels).map(Self::Band)
            }
            _ => Some(Self::Text(text.to_owned())),
        }
    }
}

/// Finds `text` among the options. It also accepts another case and surrounding white space, if only
/// one option then matches.
fn position_of(text: &str, options: &[&str]) -> Option<usize> {
    options.iter().position(|option| *option == text).or_else(|| {
        let lowercase = text.trim().to_lowercase();
        let mut matching =
            options.iter().enumerate().filter(|(_, it)| it.to_lowercase() == lowercase);

        let (index, _) = matching.next()?;
        matching.next().is_none().then_some(index)
    })
}

fn one_of(options: &[&str]) -> Sentence {
    Sentence::built_in("enact-field-enum").with("options", options.join(", "))
}
