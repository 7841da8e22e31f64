//! The ids of registered clients.
//!
//! A public client's id is a hyphenated UUID. A confidential client, which is a client with a
//! secret, has an id in a different format. Releases without client secrets recognize only the
//! first format. During a rolling deployment, an older node therefore refuses a confidential client
//! instead of treating it as a public one.

use uuid::Uuid;

/// The prefix of a confidential client's id. Together with the 32 digits of a UUID, it fits in the
/// 36 characters of the database column.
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

/// Returns whether `id` is written exactly as registration writes an id. Without this check, MySQL
/// would also match other spellings of the id.
pub(super) fn is_well_formed(id: &str) -> bool {
    match id.strip_prefix(CONFIDENTIAL_PREFIX) {
        Some(digits) => digits.parse().is_ok_and(|uuid: Uuid| uuid.simple().to_string() == digits),
        None => id.parse().is_ok_and(|uuid: Uuid| uuid.to_string() == id),
    }
}
