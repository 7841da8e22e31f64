//! The rules for an outline.

use sea_query::Query;

use super::dimension::{Dimension, Holds};
use super::measure::{Aggregate, Measure, Method};
use super::outline::Outline;
use crate::core::app::App;
use crate::core::tenant;
use crate::db::engine::Calls;

const MOST_PLACES: u8 = 9;

/// What is wrong with it, each with the fix. Its table finds a name that is used twice.
pub(super) fn config_errors<A: App>(outline: &Outline<A>) -> Vec<String> {
    let Outline { source, dimensions, measures, .. } = outline;
    let mut found = Vec::new();
    if dimensions.iter().filter(|dimension| dimension.is_the_time()).count() != 1 {
        found.push("a dataset has exactly one time. Declare it with `Dimension::instant` or `Dimension::date`.".to_owned());
    }
    if measures.is_empty() {
        found.push("it has no measure. Declare one, such as `Measure::count`.".to_owned());
    }
    let names = dimensions.iter().map(|it| it.name).chain(measures.iter().map(|it| it.name));
    found.extend(names.filter(|name| !is_a_name(name)).map(|name| {
        format!("a name is 1 to 48 of a-z, 0-9 and `_`, and starts with a letter. Rename {name:?}.")
    }));
    let relations = dimensions.iter().filter_map(|dimension| dimension.relation.as_ref());
    let identifiers =
        relations.flat_map(|it| [it.foreign_key, it.source.table, it.source.key_column]);
    let identifiers =
        identifiers.chain([source.table]).chain(dimensions.iter().map(|it| it.column));
    found.extend(identifiers.filter(|name| !is_plain(name)).map(|name| {
        format!(
            "{name:?} is not the plain name of a table or column. Reach another table with \
             `through`, and put an expression in a view."
        )
    }));
    found.extend(dimensions.iter().filter_map(of_a_dimension));
    found.extend(measures.iter().filter_map(|measure| of_a_measure(measure, outline)));
    found
}

/// What `check` says of an account-level dataset, in an app with tenants.
pub(super) fn without_a_tenant<A: App>(outline: &Outline<A>) -> Option<String> {
    let is_per_tenant =
        |it: &&Dimension| it.relation.as_ref().is_some_and(|it| it.source.is_per_tenant());
    let trouble = match (&outline.source, outline.dimensions.iter().find(is_per_tenant)) {
        (source, _) if source.is_per_tenant() && !outline.crosses_tenants => {
            "it counts no rows. Give its outline a `scope_across_tenants`".to_owned()
        }
        (source, _) if !outline.has_a_scope() && source.is_unscoped() => {
            "it counts everyone's rows. Give its outline a `scope`".to_owned()
        }
        (_, related) => format!("`{}` is always null. Use `through_shared`", related?.name),
    };
    Some(format!("it is account-level, and outside a tenant {trouble}."))
}

/// What `check` says of a tenant-scoped dataset whose rows nothing ties to the tenant.
pub(super) fn over_all_tenants<A: App>(outline: &Outline<A>) -> Option<String> {
    let is_unscoped = outline.source.is_unscoped() && !outline.has_a_scope();
    (is_unscoped && tenant::parameter::<A>().is_some()).then(|| {
        format!(
            "its source is shared, so it counts every tenant's rows of `{}`. Make the source \
             `per_tenant`, or if this is meant, add `for_all_tenants` to it.",
            outline.source.table
        )
    })
}

/// The columns whose values an answer can reveal, whatever it calls them.
pub(super) fn columns_read<A: App>(outline: &Outline<A>) -> Vec<String> {
    let conditions = outline.measures.iter().flat_map(|measure| measure.conditions.iter().cloned());
    // A condition can hold any SQL, so each of its words is taken for a column.
    let sql = A::Db::build(Query::select().exprs(conditions)).sql;
    let words = sql.as_str().split(|c: char| !c.is_alphanumeric() && c != '_').skip(1);
    let measured = outline.measures.iter().filter_map(Measure::reads);
    let declared = outline.dimensions.iter().map(|dimension| dimension.column).chain(measured);
    let declared = declared.map(|name| -> &str { name });
    declared.chain(words.filter(|word| !word.is_empty())).map(str::to_owned).collect()
}

fn of_a_dimension(dimension: &Dimension) -> Option<String> {
    let name = dimension.name;
    matches!(&dimension.holds, Holds::Choices(values) if values.is_empty()).then(|| {
        format!("the choice `{name}` has no values. List them, or make it `Dimension::text`.")
    })
}

fn of_a_measure<A: App>(measure: &Measure, outline: &Outline<A>) -> Option<String> {
    let cannot_be_divided =
        |name: &&str| outline.measure_called(name).is_none_or(Measure::is_a_ratio);
    let mistake = match measure.method {
        _ if let Some(column) = measure.reads().filter(|column| !is_plain(column)) => format!(
            "reads {column:?}, which is not a plain column of `{}`. A related row's value would be \
             counted once for each row that points at it, so declare a dataset over its own table",
            outline.source.table
        ),
        _ if measure.places() > MOST_PLACES => {
            format!("has more than {MOST_PLACES} decimals. Say fewer")
        }
        Method::One(Aggregate::Rows | Aggregate::Distinct(_))
            if measure.places() > 0 || measure.in_minor_units =>
        {
            "is a count, and so neither money nor a decimal. Remove that, or make it a sum"
                .to_owned()
        }
        Method::Ratio(..) if !measure.conditions.is_empty() || measure.in_minor_units => {
            "is a ratio, which reads no rows. Say `when` or `minor_units` of its measures"
                .to_owned()
        }
        Method::Ratio(dividend, divisor) => {
            let name = [dividend, divisor].into_iter().find(cannot_be_divided)?;
            format!("divides with `{name}`. Name a measure of this dataset that is not a ratio")
        }
        _ => return None,
    };
    Some(format!("the measure `{}` {mistake}.", measure.name))
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn is_a_name(name: &str) -> bool {
    name.len() <= 48
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
}
