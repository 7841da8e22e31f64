//! Checks a dataset's definition at start-up, and produces its configuration errors and warnings.

use std::collections::BTreeSet;

use sea_query::{Query, SelectStatement};

use super::dimension::{Dimension, DimensionType};
use super::measure::{Aggregate, Calculation, Measure};
use super::number_format::NumberFormat;
use super::{ComputedColumn, Definition};
use crate::features::dataset::bounds::{Decimal, MAX_DIGITS, MAX_PLACES};
use crate::features::table::column::ColumnType;

/// The largest number of decimal places in a percentile's fraction. Each place takes a digit from the
/// 64-bit integers in which SQLite computes the percentile.
const MAX_PERCENTILE_PLACES: u8 = 4;

/// Returns the configuration errors in a definition. Each message includes the fix.
///
/// A name that is used twice is not reported here, because the check of the result's table columns
/// finds it.
pub(crate) fn config_errors(definition: &Definition) -> Vec<String> {
    let Definition { source, dimensions, measures, computed_columns, .. } = definition;
    let mut errors = Vec::new();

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
        .chain(dimensions.iter().map(|dimension| dimension.column))
        .chain(computed_columns.iter().map(|(name, _)| *name))
        .chain(timestamp_columns(definition));
    errors.extend(identifiers.filter(|name| !is_plain_identifier(name)).map(|name| {
        format!(
            "{name:?} is not the plain name of a table or column. Reach another table with \
             `through`, and name an expression with `Outline::expression`."
        )
    }));

    if let Some(name) = first_repeated(computed_columns.iter().map(|(name, _)| *name)) {
        errors.push(format!("two computed columns are called `{name}`. Rename one."));
    }

    let relations = dimensions.iter().filter_map(|dimension| dimension.relation.as_ref());
    let real_columns = relations.map(|it| it.foreign_key).chain(timestamp_columns(definition));
    errors
        .extend(real_columns.filter(|it| definition.find_computed_column(it).is_some()).map(|name| {
        format!(
            "`{name}` is a computed column, which `through` and `time_between` cannot read. Name a \
             column of the table."
        )
    }));

    errors.extend(dimensions.iter().filter_map(dimension_error));
    errors.extend(dimensions.iter().filter_map(band_error));
    errors.extend(measures.iter().filter_map(|measure| measure_error(measure, definition)));
    errors.extend(drill_down_error(definition));
    errors
}

/// Returns a warning if an account-level dataset would give a misleading result in a call that has
/// no tenant. The `check` command shows the warning in an app that has tenants.
pub(crate) fn account_level_warning(definition: &Definition) -> Option<String> {
    let is_per_tenant = |dimension: &&Dimension| {
        dimension.relation.as_ref().is_some_and(|relation| relation.source.is_per_tenant())
    };
    let trouble = match (&definition.source, definition.dimensions.iter().find(is_per_tenant)) {
        (source, _) if source.is_per_tenant() && !definition.crosses_tenants => {
            "it counts no rows. Give its outline a `scope_across_tenants`".to_owned()
        }
        (source, _) if !definition.has_scope && source.is_unscoped() => {
            "it counts everyone's rows. Give its outline a `scope`".to_owned()
        }
        (_, related) => format!("`{}` is always null. Use `through_shared`", related?.name),
    };

    Some(format!("it is account-level, and outside a tenant {trouble}."))
}

/// Returns a warning if a dataset is called in a tenant, but nothing limits its rows to that
/// tenant. It applies only to an app that has tenants.
pub(crate) fn all_tenants_warning(definition: &Definition) -> Option<String> {
    let is_unscoped = definition.source.is_unscoped() && !definition.has_scope;
    is_unscoped.then(|| {
        format!(
            "its source is shared, so it counts every tenant's rows of `{}`. Make the source \
             `per_tenant`, or if this is meant, add `for_all_tenants` to it.",
            definition.source.table
        )
    })
}

/// Returns the SQL columns whose values a result can reveal, whatever names the result gives them.
/// Enact compares these with the forbidden output keys. `render` writes a statement as SQL.
pub(crate) fn columns_read(
    definition: &Definition,
    render: fn(&SelectStatement) -> String,
) -> Vec<String> {
    let conditions = definition.measures.iter().flat_map(|measure| &measure.conditions);
    let expressions = definition.computed_columns.iter().filter_map(|(_, column)| match column {
        ComputedColumn::Expression(expression) => Some(expression),
        ComputedColumn::TimeBetween(..) => None,
    });

    // A condition or an expression can contain any SQL, so every word in it is treated as a column's
    // name.
    let sql = render(Query::select().exprs(conditions.chain(expressions).cloned()));
    let words = sql.split(|c: char| !c.is_alphanumeric() && c != '_').skip(1);

    let measured = definition.measures.iter().filter_map(Measure::source_column);
    let declared = definition.dimensions.iter().map(|dimension| dimension.column).chain(measured);
    let declared = declared.chain(timestamp_columns(definition)).map(|name| -> &str { name });

    declared.chain(words.filter(|word| !word.is_empty())).map(str::to_owned).collect()
}

/// Returns the columns that the definition's `time_between` declarations read.
fn timestamp_columns(definition: &Definition) -> impl Iterator<Item = &'static str> {
    definition.computed_columns.iter().flat_map(|(_, column)| match *column {
        ComputedColumn::TimeBetween(from, to) => vec![from, to],
        ComputedColumn::Expression(_) => Vec::new(),
    })
}

/// Returns the first configuration error in a dimension, apart from those in its bands.
fn dimension_error(dimension: &Dimension) -> Option<String> {
    let name = dimension.name;
    let has_number_settings =
        dimension.format != NumberFormat::PLAIN || !dimension.bands.is_empty();

    match &dimension.value_type {
        DimensionType::Choices(values) if values.is_empty() => Some(format!(
            "the choice `{name}` has no values. List them, or make it `Dimension::text`."
        )),
        _ if has_number_settings && !dimension.is_number() => Some(format!(
            "the dimension `{name}` has bands, decimals or a currency. Make it `Dimension::number`."
        )),
        _ if dimension.format.places() > MAX_PLACES => {
            Some(format!("the dimension `{name}` has more than {MAX_PLACES} decimals. Say fewer."))
        }
        _ => None,
    }
}

/// Returns the first configuration error in a dimension's bands, if they have any.
fn band_error(dimension: &Dimension) -> Option<String> {
    let Dimension { name, bands, .. } = dimension;

    bands.iter().enumerate().find_map(|(index, band)| {
        let earlier = &bands[..index];
        let overlapping = earlier.iter().find(|other| {
            band.bounds.as_ref().zip(other.bounds.as_ref()).is_some_and(|(a, b)| a.overlaps(b))
        });

        let problem = match &band.bounds {
            None => format!(
                "has a bound with too many digits. Use at most {MAX_DIGITS}, and at most {MAX_PLACES} \
                 after the point"
            ),
            Some(bounds) if bounds.0.is_empty() => "has no bounds. Give it one".to_owned(),
            Some(bounds) if bounds.is_impossible() => {
                "contains no number. Put its lower bound first".to_owned()
            }
            _ if earlier.iter().any(|other| other.label == band.label) => {
                "is declared twice. Rename one".to_owned()
            }
            _ => format!("overlaps {:?}. Let each number be in one band", overlapping?.label),
        };
        Some(format!("the band {:?} of `{name}` {problem}.", band.label))
    })
}

/// Returns the first configuration error in a measure, if it has any.
fn measure_error(measure: &Measure, definition: &Definition) -> Option<String> {
    let format = measure.format;

    let problem = match measure.calculation {
        _ if let Some(column) =
            measure.source_column().filter(|column| !is_plain_identifier(column)) =>
        {
            format!(
                "reads {column:?}, which is not a plain column of `{}`. Name an expression with \
                 `Outline::expression`. A related row's value would be counted once for each row that \
                 points at it, so declare a dataset over its own table",
                definition.source.table
            )
        }
        _ if format.places() > MAX_PLACES => {
            format!("has more than {MAX_PLACES} decimals. Say fewer")
        }
        Calculation::Aggregate(Aggregate::Rows | Aggregate::Distinct(_))
            if format.places() > 0 || format.in_minor_units =>
        {
            "is a count, and so neither money nor a decimal. Remove that, or make it a sum"
                .to_owned()
        }
        Calculation::Percentile(_, fraction) if !is_valid_percentile(fraction) => format!(
            "is the percentile {fraction}. Give a fraction from 0 to 1 with at most \
             {MAX_PERCENTILE_PLACES} decimals, such as 0.9"
        ),
        Calculation::Ratio(..) if !measure.conditions.is_empty() || format.in_minor_units => {
            "is a ratio, which reads no rows. Say `when` or `minor_units` of its measures"
                .to_owned()
        }
        Calculation::Ratio(dividend, divisor) => {
            let is_invalid =
                |name: &&str| definition.find_measure(name).is_none_or(Measure::is_derived);
            let name = [dividend, divisor].into_iter().find(is_invalid)?;
            format!(
                "divides with `{name}`. Name a measure of this dataset that is not a ratio, a share \
                 or a running total"
            )
        }
        Calculation::RunningTotal(name) | Calculation::Share(name) => {
            running_total_or_share_problem(measure, name, definition)?
        }
        _ => return None,
    };

    Some(format!("the measure `{}` {problem}.", measure.name))
}

/// Returns what is wrong with a running total or a share of the measure that is called `name`.
fn running_total_or_share_problem(
    measure: &Measure,
    name: &str,
    definition: &Definition,
) -> Option<String> {
    let Some(operand) = definition.find_measure(name).filter(|operand| operand.adds_up()) else {
        return Some(format!("is computed from `{name}`. Name a count or a sum of this dataset"));
    };

    let expected_format = match measure.is_running_total() {
        true => operand.format,
        false => NumberFormat { kind: ColumnType::Percent, ..NumberFormat::PLAIN },
    };
    if !measure.conditions.is_empty() || measure.format != expected_format {
        return Some(format!("has a condition or a format of its own. Declare those on `{name}`"));
    }

    (measure.is_running_total() && !definition.has_time()).then(|| {
        "is a running total, and the dataset has no time. Declare one with `Dimension::instant` or \
         `Dimension::date`"
            .to_owned()
    })
}

/// Returns the first configuration error in the columns of the drill-down, if they have any.
fn drill_down_error(definition: &Definition) -> Option<String> {
    let listed = &definition.drill_down;

    if let Some(name) = listed.iter().find(|name| definition.find_dimension(name).is_none()) {
        return Some(format!("its drill-down lists `{name}`. Declare a dimension of that name."));
    }
    if let Some(name) = first_repeated(listed.iter().copied()) {
        return Some(format!("its drill-down lists `{name}` twice. Remove one."));
    }

    let is_unused = |it: &&Dimension| it.is_only_for_drill_down && !listed.contains(&it.name);
    let name = definition.dimensions.iter().find(is_unused)?.name;
    Some(format!("`{name}` is only for the drill-down. List it in `Outline::drill_down`."))
}

fn first_repeated(mut names: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    let mut seen = BTreeSet::new();
    names.find(|name| !seen.insert(*name))
}

fn is_valid_percentile(fraction: f64) -> bool {
    (0.0..=1.0).contains(&fraction)
        && Decimal::from_f64(fraction).is_some_and(|it| it.places <= MAX_PERCENTILE_PLACES)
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
