//! Checks a dataset's definition at start-up, and produces its configuration errors and warnings.

use sea_query::Query;

use super::dimension::{Dimension, DimensionType};
use super::measure::{Aggregate, Calculation, Measure};
use super::outline::Outline;
use crate::core::app::App;
use crate::core::tenant;
use crate::db::engine::SqlxOperations;

/// The largest number of decimal places that a measure may have.
const MAX_PLACES: u8 = 9;

/// Returns the configuration errors in a definition. Each message includes the fix.
///
/// A name that is used twice is not reported here, because the check of the result's table columns
/// finds it.
pub(super) fn config_errors<A: App>(outline: &Outline<A>) -> Vec<String> {
    let Outline { source, dimensions, measures, .. } = outline;
    let mut errors = Vec::new();

    if dimensions.iter().filter(|dimension| dimension.is_time()).count() != 1 {
        errors.push("a dataset has exactly one time. Declare it with `Dimension::instant` or `Dimension::date`.".to_owned());
    }
    if measures.is_empty() {
        errors.push("it has no measure. Declare one, such as `Measure::count`.".to_owned());
    }

    let names = dimensions
        .iter()
        .map(|dimension| dimension.name)
        .chain(measures.iter().map(|measure| measure.name));
    errors.extend(names.filter(|name| !is_valid_name(name)).map(|name| {
        format!("a name is 1 to 48 of a-z, 0-9 and `_`, and starts with a letter. Rename {name:?}.")
    }));

    let relations = dimensions.iter().filter_map(|dimension| dimension.relation.as_ref());
    let identifiers = relations.flat_map(|relation| {
        [relation.foreign_key, relation.source.table, relation.source.key_column]
    });
    let identifiers = identifiers
        .chain([source.table])
        .chain(dimensions.iter().map(|dimension| dimension.column));
    errors.extend(identifiers.filter(|name| !is_plain_identifier(name)).map(|name| {
        format!(
            "{name:?} is not the plain name of a table or column. Reach another table with \
             `through`, and put an expression in a view."
        )
    }));

    errors.extend(dimensions.iter().filter_map(dimension_error));
    errors.extend(measures.iter().filter_map(|measure| measure_error(measure, outline)));
    errors
}

/// Returns a warning if an account-level dataset would give a misleading result in a call that has
/// no tenant. The `check` command shows the warning in an app that has tenants.
pub(super) fn account_level_warning<A: App>(outline: &Outline<A>) -> Option<String> {
    let is_per_tenant = |dimension: &&Dimension| {
        dimension.relation.as_ref().is_some_and(|relation| relation.source.is_per_tenant())
    };
    let trouble = match (&outline.source, outline.dimensions.iter().find(is_per_tenant)) {
        (source, _) if source.is_per_tenant() && !outline.crosses_tenants => {
            "it counts no rows. Give its outline a `scope_across_tenants`".to_owned()
        }
        (source, _) if !outline.has_scope() && source.is_unscoped() => {
            "it counts everyone's rows. Give its outline a `scope`".to_owned()
        }
        (_, related) => format!("`{}` is always null. Use `through_shared`", related?.name),
    };

    Some(format!("it is account-level, and outside a tenant {trouble}."))
}

/// Returns a warning if a dataset is called in a tenant, but nothing limits its rows to that
/// tenant.
pub(super) fn all_tenants_warning<A: App>(outline: &Outline<A>) -> Option<String> {
    let is_unscoped = outline.source.is_unscoped() && !outline.has_scope();
    (is_unscoped && tenant::route_parameter::<A>().is_some()).then(|| {
        format!(
            "its source is shared, so it counts every tenant's rows of `{}`. Make the source \
             `per_tenant`, or if this is meant, add `for_all_tenants` to it.",
            outline.source.table
        )
    })
}

/// Returns the SQL columns whose values a result can reveal, whatever names the result gives them.
/// Enact compares these with the forbidden output keys.
pub(super) fn columns_read<A: App>(outline: &Outline<A>) -> Vec<String> {
    let conditions = outline.measures.iter().flat_map(|measure| measure.conditions.iter().cloned());
    // A condition can contain any SQL, so every word in it is treated as a column's name.
    let sql = A::Db::build(Query::select().exprs(conditions)).sql;
    let words = sql.as_str().split(|c: char| !c.is_alphanumeric() && c != '_').skip(1);

    let measured = outline.measures.iter().filter_map(Measure::source_column);
    let declared = outline.dimensions.iter().map(|dimension| dimension.column).chain(measured);
    let declared = declared.map(|name| -> &str { name });

    declared.chain(words.filter(|word| !word.is_empty())).map(str::to_owned).collect()
}

/// Returns the configuration error in a dimension, if it has one.
fn dimension_error(dimension: &Dimension) -> Option<String> {
    let name = dimension.name;
    matches!(&dimension.value_type, DimensionType::Choices(values) if values.is_empty()).then(
        || format!("the choice `{name}` has no values. List them, or make it `Dimension::text`."),
    )
}

/// Returns the first configuration error in a measure, if it has any.
fn measure_error<A: App>(measure: &Measure, outline: &Outline<A>) -> Option<String> {
    let is_invalid_operand = |name: &&str| outline.find_measure(name).is_none_or(Measure::is_ratio);

    let problem = match measure.calculation {
        _ if let Some(column) =
            measure.source_column().filter(|column| !is_plain_identifier(column)) =>
        {
            format!(
                "reads {column:?}, which is not a plain column of `{}`. A related row's value would be \
             counted once for each row that points at it, so declare a dataset over its own table",
                outline.source.table
            )
        }
        _ if measure.places() > MAX_PLACES => {
            format!("has more than {MAX_PLACES} decimals. Say fewer")
        }
        Calculation::Aggregate(Aggregate::Rows | Aggregate::Distinct(_))
            if measure.places() > 0 || measure.in_minor_units =>
        {
            "is a count, and so neither money nor a decimal. Remove that, or make it a sum"
                .to_owned()
        }
        Calculation::Ratio(..) if !measure.conditions.is_empty() || measure.in_minor_units => {
            "is a ratio, which reads no rows. Say `when` or `minor_units` of its measures"
                .to_owned()
        }
        Calculation::Ratio(dividend, divisor) => {
            let name = [dividend, divisor].into_iter().find(is_invalid_operand)?;
            format!("divides with `{name}`. Name a measure of this dataset that is not a ratio")
        }
        _ => return None,
    };

    Some(format!("the measure `{}` {problem}.", measure.name))
}

/// Returns whether `name` is a bare SQL identifier, and not a qualified name or an expression.
fn is_plain_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// Returns whether `name` is allowed as the name of a dimension or a measure.
fn is_valid_name(name: &str) -> bool {
    name.len() <= 48
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
}
