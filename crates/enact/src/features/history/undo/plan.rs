//! Loads the changes of the calls to undo, and checks that the history holds all that is needed to
//! reverse them.

use std::collections::HashMap;

use enact_guard::Dialect;
use sea_query::Order;

use super::refusals::{Obstacle, RowName};
use super::table::Table;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::core::tenant::Tenant;
use crate::db::engine::Driver;
use crate::db::introspection::ForeignKey;
use crate::db::key::Sealed;
use crate::db::side_effects::Irreversible;
use crate::db::sql_text::identifier;
use crate::features::history::extension::TrackedTables;
use crate::features::history::row_image::RowImage;
use crate::features::history::store::{self, SetRow};
use crate::features::history::tracked_table::TrackedTable;

/// The most changes that one undo reverses.
const MAX_CHANGES: u32 = 10_000;

/// The most bytes of row images that one undo loads.
const MAX_BYTES: i64 = 128 << 20;

/// All that the calls have changed.
#[derive(Default)]
pub(super) struct Plan<'a> {
    tables: Vec<Table<'a>>,
    /// The changes, in the order in which they were made.
    pub(super) steps: Vec<Step>,
    pub(super) rows: Vec<Row>,
    /// The index in `rows` for each table and primary key.
    row_indexes: HashMap<(usize, Vec<String>), usize>,
    /// The rows that something else has changed between two of the calls.
    changed_in_between: Vec<RowName>,
}

/// One recorded change.
pub(super) struct Step {
    table: usize,
    entry_id: i64,
    pub(super) before: Option<RowImage>,
    pub(super) after: Option<RowImage>,
    /// The rows that the step touches. There are two if it changes a primary key.
    pub(super) rows: Vec<usize>,
    pub(super) name: RowName,
}

impl Step {
    /// Returns whether both steps insert, update or delete rows of the same table.
    pub(super) fn is_similar_to(&self, other: &Self) -> bool {
        let kind = |step: &Self| (step.table, step.before.is_some(), step.after.is_some());
        kind(self) == kind(other)
    }
}

/// One primary key that the calls have touched.
pub(super) struct Row {
    /// The first and the last step that touch it.
    first_step: usize,
    last_step: usize,
    existed_before: bool,
    exists_after: bool,
}

/// What is known about one [`Row`].
pub(super) struct RowStates<'p> {
    pub(super) table: &'p Table<'p>,
    pub(super) name: &'p RowName,
    /// An image that has the row's primary key.
    pub(super) identity: &'p RowImage,
    /// The row before the calls, if it existed.
    pub(super) original: Option<&'p RowImage>,
    /// The row as the calls left it, if it existed.
    pub(super) expected: Option<&'p RowImage>,
}

impl<'a> Plan<'a> {
    pub(super) async fn load<A: App>(cx: &'a Cx<A>, sets: &[SetRow]) -> Result<Self> {
        let tracked = TrackedTables::of(cx.runtime())?;
        let in_sets = || store::in_sets(sets.iter().map(|set| set.id.clone()));

        let outlines = store::outlines(cx.db(), in_sets(), MAX_CHANGES + 1).await?;
        let bytes: i64 =
            outlines.iter().flat_map(|it| [it.before_length, it.after_length]).flatten().sum();
        if outlines.len() > MAX_CHANGES as usize || bytes > MAX_BYTES {
            return Err(Obstacle::TooLarge.refusal(cx));
        }

        let mut plan = Self::default();
        for change in store::changes(cx.db(), in_sets(), Order::Asc, MAX_CHANGES).await? {
            let table = plan.index_of_table(cx, tracked, change.table_name).await?;
            let step = Step {
                table,
                entry_id: change.entry_id,
                before: change.before_row.as_deref().map(RowImage::parse).transpose()?,
                after: change.after_row.as_deref().map(RowImage::parse).transpose()?,
                rows: Vec::new(),
                name: RowName { table: plan.tables[table].name(), key: change.row_key },
            };

            if let Some(obstacle) =
                plan.obstacle_to(&step, change.is_lossy, A::Db::DIALECT, tracked)
            {
                return Err(obstacle.refusal(cx));
            }
            plan.add(step);
        }

        if !plan.changed_in_between.is_empty() {
            return Err(Obstacle::Conflict(plan.changed_in_between).refusal(cx));
        }
        Ok(plan)
    }

    pub(super) fn table_of(&self, step: &Step) -> &Table<'a> {
        &self.tables[step.table]
    }

    /// Returns the states of every row.
    pub(super) fn states(&self) -> impl Iterator<Item = RowStates<'_>> {
        self.rows.iter().filter_map(|row| {
            let (first, last) = (&self.steps[row.first_step], &self.steps[row.last_step]);
            Some(RowStates {
                table: self.table_of(first),
                name: &last.name,
                identity: if row.existed_before { &first.before } else { &first.after }.as_ref()?,
                original: first.before.as_ref().filter(|_| row.existed_before),
                expected: last.after.as_ref().filter(|_| row.exists_after),
            })
        })
    }

    /// Returns the index of the table `name`, and reads its definition if this is its first use.
    async fn index_of_table<A: App>(
        &mut self,
        cx: &Cx<A>,
        tracked: &'a [TrackedTable],
        name: String,
    ) -> Result<usize> {
        if let Some(index) = self.tables.iter().position(|table| table.name() == name) {
            return Ok(index);
        }

        if let Some(settings) = tracked.iter().find(|table| table.name == name)
            && let Some(definition) = cx.db().definition_of(settings.name).await?
        {
            let tenant = cx.tenant().ok().map(|tenant| tenant.key().to_value());
            self.tables.push(Table::new::<A::Db>(settings, definition, tenant));
            return Ok(self.tables.len() - 1);
        }
        Err(Obstacle::Irreversible(Irreversible::UntrackedTable(name)).refusal(cx))
    }

    /// Returns the reason why a step cannot be reversed exactly, if there is one.
    fn obstacle_to(
        &self,
        step: &Step,
        is_lossy: bool,
        dialect: Dialect,
        tracked: &[TrackedTable],
    ) -> Option<Obstacle> {
        let table = self.table_of(step);
        let images = [&step.before, &step.after];
        if is_lossy || !images.into_iter().flatten().all(|image| table.has_the_columns_of(image)) {
            return Some(Obstacle::MissingValue(step.name.clone()));
        }

        let before = step.before.as_ref()?;
        let may_have_cascaded = |key: &&ForeignKey| match &step.after {
            None => key.cascades_on_delete,
            Some(after) => key.cascades_on_update && Table::is_key_changed(key, before, after),
        };

        let mut cascades = table.references().filter(may_have_cascaded);
        let unrecorded = cascades.find(|key| !is_cascade_recorded(dialect, key, tracked))?;
        Some(Obstacle::Irreversible(Irreversible::UntrackedTable(unrecorded.child.clone())))
    }

    /// Returns whether a call has `found` a row as the previous call had left it.
    fn follows_on(&self, row: &Row, entry_id: i64, found: Option<&RowImage>) -> bool {
        let previous = self.steps.get(row.last_step).filter(|step| step.entry_id != entry_id);
        let Some(previous) = previous else { return true };

        match (previous.after.as_ref().filter(|_| row.exists_after), found) {
            (Some(left), Some(found)) => left.differences(found).next().is_none(),
            (left, found) => left.is_none() && found.is_none(),
        }
    }

    fn add(&mut self, mut step: Step) {
        let index = self.steps.len();

        for (image, is_after) in [(&step.before, false), (&step.after, true)] {
            let Some(image) = image else { continue };
            let key = (step.table, self.tables[step.table].primary_key_of(image));

            let row = *self.row_indexes.entry(key).or_insert(self.rows.len());
            if row == self.rows.len() {
                let (first_step, existed_before) = (index, !is_after);
                self.rows.push(Row {
                    first_step,
                    last_step: index,
                    existed_before,
                    exists_after: false,
                });
            }
            if !self.follows_on(&self.rows[row], step.entry_id, (!is_after).then_some(image)) {
                self.changed_in_between.push(step.name.clone());
            }
            self.rows[row].last_step = index;
            self.rows[row].exists_after = is_after;
            step.rows.push(row);
        }
        self.steps.push(step);
    }
}

/// Returns whether the history has the rows that a foreign key's cascade changes. On MySQL, a cascade
/// fires no triggers.
pub(in crate::features::history) fn is_cascade_recorded(
    dialect: Dialect,
    key: &ForeignKey,
    tracked: &[TrackedTable],
) -> bool {
    let is_its_table = |table: &TrackedTable| key.child_sql == identifier(dialect, table.name);
    dialect != Dialect::MySql && tracked.iter().any(is_its_table)
}
