//! [`Cursor`], which is a position in a list in encrypted form.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::base::crypto::app_key::{AppKey, Signer};
use crate::base::crypto::cipher::Cipher;
use crate::base::error::Result;
use crate::base::error::call_error::ErrorCause;
use crate::base::error::setup_error::SetupError;
use crate::base::error::violation::FieldError;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::checked_app::CheckedApp;
use crate::core::extension::{Extension, RuntimeAdditions};
use crate::db::exact_value::ExactValue;
use crate::schema::{mark, paging};

/// A position in a [`List`](crate::List), from which a caller can ask for the next page.
///
/// An action takes a cursor in the input field `cursor: Option<Cursor>`, and returns one in the
/// output field `next_cursor`. Clients rely on those two names, so the app does not start if a
/// cursor is in a top-level field with another name.
///
/// ```
/// // In JSON, a cursor is a string.
/// let cursor = enact::Cursor::from("1.abc".to_owned());
/// assert_eq!(serde_json::to_string(&cursor)?, r#""1.abc""#);
/// # Ok::<(), serde_json::Error>(())
/// ```
///
/// The cursor contains the last row's values in the columns by which the list is sorted, so sorting
/// by long text gives long cursors. It is encrypted with the [app's key](crate::AppKey), so a caller
/// can neither read nor forge it. It grants no access, because every page is a new call with its own
/// checks. It does not expire.
#[doc(alias = "page_token", alias = "keyset")]
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Cursor(String);

/// The cipher for cursors, which is stored in the runtime's state.
pub(crate) struct CursorCipher {
    cipher: Cipher,
    nonces: Signer,
}

impl CursorCipher {
    /// Encrypts the values by which a row is sorted. `list` identifies the table, the tenant and the
    /// order.
    pub(crate) fn encrypt(&self, position: &[ExactValue], list: &str) -> Result<Cursor> {
        // An unchanged page has an unchanged cursor, so clients can compare and cache whole responses.
        let json = serde_json::to_vec(position)?;
        Ok(Cursor(self.cipher.encrypt_deterministically(&json, list, &self.nonces)?))
    }

    /// Returns the values in a cursor, or a validation error unless the cursor was issued for `list`.
    pub(crate) fn decrypt(
        &self,
        cursor: &Cursor,
        list: &str,
    ) -> Result<Vec<ExactValue>, ErrorCause> {
        let position = self.cipher.decrypt(cursor.0.trim(), list);

        position.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| {
            let sentence = Sentence::built_in("enact-field-cursor");
            ErrorCause::Invalid(vec![FieldError::new(
                vec![paging::CURSOR.to_owned()],
                "cursor",
                sentence,
            )])
        })
    }
}

/// Makes a new builder derive the cipher for cursors at start-up.
pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(ListExtension);
}

struct ListExtension;

impl<A: App> Extension<A> for ListExtension {
    fn prepare(
        &self,
        _: &CheckedApp<A>,
        key: &AppKey,
        additions: &mut RuntimeAdditions,
    ) -> Result<(), SetupError> {
        let (cipher, nonces) =
            (key.cipher("enact cursors 1")?, key.signer("enact cursor nonces 1")?);
        additions.state.insert(CursorCipher { cipher, nonces });
        Ok(())
    }
}

/// Wraps text that a client sent, or the cursor of an outside service whose list an action passes
/// on.
impl From<String> for Cursor {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl JsonSchema for Cursor {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Cursor".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = json_schema!({ "type": "string", mark::CURSOR: true });
        if generator.contract().is_deserialize() {
            let usage = "The `next_cursor` of the previous page. Leave it out for the first page.";
            schema.insert("description".to_owned(), usage.into());
        }
        schema
    }
}
