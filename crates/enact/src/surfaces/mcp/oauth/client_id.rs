//! The ids of registered clients.
//!
//! A public client's id is a UUID. That of a confidential client, which is one with a secret, has another
//! form. Releases without client secrets know only the first form, so during a rolling deployment an
//! older node refuses a confidential client instead of treating it as a public one.

use uuid::Uuid;

/// With the 32 digits of a UUID, this fits the 36 characters of the column.
const CONFIDENTIAL_PREFIX: &str = "cc_";

pub(super) fn new_public() -> String {
    Uuid::now_v7().to_string()
}

pub(super) fn new_confidential() -> String {
    format!("{CONFIDENTIAL_PREFIX}{}", Uuid::now_v7().simple())
}

pub(super) fn is_confidential(id: &str) -> bool {
    id.starts_with(CONFIDENTIAL_PREFIX)
}

/// Whether `id` is spelled exactly as registration spells one. MySQL would also find other spellings.
pub(super) fn is_well_formed(id: &str) -> bool {
    match id.strip_prefix(CONFIDENTIAL_PREFIX) {
        Some(digits) => digits.parse().is_ok_and(|uuid: Uuid| uuid.simple().to_string() == digits),
        None => id.parse().is_ok_and(|uuid: Uuid| uuid.to_string() == id),
    }
}
