//! The records that a call's input names, together with the field in which each id was sent.

use super::app::App;
use super::cx::Cx;
use super::id::RecordIds;
use crate::base::error::violation::FieldError;
use crate::base::translations::sentence::Sentence;
use crate::schema::shape::TypedId;

/// The typed ids of one input, both by record type and by their place in the input.
#[derive(Clone, Copy)]
pub(crate) struct NamedRecords<'a> {
    pub(crate) by_type: &'a [RecordIds],
    pub(crate) by_place: &'a [TypedId<'a>],
}

impl NamedRecords<'_> {
    /// Returns the record that a top-level field names, if the field has a typed id.
    pub(crate) fn in_field(&self, field: &str) -> Option<RecordIds> {
        self.record_ids_of(&[self.by_place.iter().find(|id| id.path == [field])?])
    }

    /// Returns an error for each top-level field that has an id which is not in scope. In a field
    /// with several ids of one record type, only the first such id is reported.
    pub(crate) async fn missing<A: App>(&self, cx: &Cx<A>) -> sqlx::Result<Vec<FieldError>> {
        let mut groups: Vec<Vec<&TypedId<'_>>> = Vec::new();
        for id in self.by_place {
            let is_alike = |other: &&TypedId<'_>| {
                (other.path.first(), other.record) == (id.path.first(), id.record)
            };
            match groups.iter_mut().rev().find(|group| group.first().is_some_and(is_alike)) {
                Some(group) => group.push(id),
                None => groups.push(vec![id]),
            }
        }

        let mut field_errors = Vec::new();
        for group in groups.iter().take(cx.limits().violations) {
            if let Some(id) = self.first_missing(group, cx).await? {
                let sentence = Sentence::built_in("enact-field-exists");
                field_errors.push(FieldError::new(id.path.clone(), "exists", sentence));
            }
        }
        Ok(field_errors)
    }

    /// Finds the first of `ids` that is not in scope. This is a binary search, so a long list takes
    /// only a few queries.
    async fn first_missing<'i, A: App>(
        &self,
        mut ids: &[&'i TypedId<'i>],
        cx: &Cx<A>,
    ) -> sqlx::Result<Option<&'i TypedId<'i>>> {
        if self.are_in_scope(ids, cx).await? {
            return Ok(None);
        }

        while ids.len() > 1 {
            let (first_half, second_half) = ids.split_at(ids.len() / 2);
            ids = if self.are_in_scope(first_half, cx).await? { second_half } else { first_half };
        }
        Ok(ids.first().copied())
    }

    async fn are_in_scope<A: App>(&self, ids: &[&TypedId<'_>], cx: &Cx<A>) -> sqlx::Result<bool> {
        match self.record_ids_of(ids) {
            Some(record_ids) => record_ids.are_all_in_scope(cx).await,
            None => Ok(false),
        }
    }

    /// Converts ids that all have the same record type.
    fn record_ids_of(&self, ids: &[&TypedId<'_>]) -> Option<RecordIds> {
        let (first, others) = ids.split_first()?;
        let parse = self.by_type.iter().find(|ids| ids.type_name == first.record)?.parse;

        let mut record_ids = parse(&first.key)?;
        for id in others {
            record_ids.keys.extend(parse(&id.key)?.keys);
        }
        Some(record_ids)
    }
}
