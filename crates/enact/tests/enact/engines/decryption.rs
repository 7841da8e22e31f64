//! Decrypts the stored conversations of a desk that has the key [`KEY`], without using Enact's own
//! code.

use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use serde_json::json;
use sqlx::Row;

use super::Engine;
use super::desk::*;

impl Running {
    /// Returns the decrypted bodies in `enact_exchanges` or `enact_views`.
    pub async fn decrypted_text(&self, table: &str) -> String {
        self.decrypted_rows(table).await.into_iter().map(|(_, body)| body).collect()
    }

    /// Stores the bodies in `enact_exchanges` or `enact_views` as the first release did, so that a
    /// test can also change them with SQL.
    pub async fn store_as_plain_text(&self, table: &str) {
        for (name, mut body) in self.decrypted_rows(table).await {
            if <Engine as sqlx::Database>::NAME == "MySQL" {
                body = body.replace('\\', r"\\");
            }
            let body = body.replace('\'', "''");
            self.execute(&format!("update {table} set body = '{body}' where name = '{name}'"))
                .await;
        }
    }

    /// Returns the name and the decrypted body of each row.
    async fn decrypted_rows(&self, table: &str) -> Vec<(String, String)> {
        let mut key = [0; 32];
        let keys = hkdf::Hkdf::<sha2::Sha256>::new(None, &BASE64_STANDARD.decode(KEY).unwrap());
        keys.expand(b"enact conversations 1", &mut key).unwrap();
        let cipher = XChaCha20Poly1305::new(&key.into());

        let select = sqlx::raw_sql(sql(&format!("select conversation, name, body from {table}")));
        let decrypt = |row: &<Engine as sqlx::Database>::Row| {
            let [conversation, name, body]: [String; 3] = [0, 1, 2].map(|column| row.get(column));
            let bytes = BASE64_URL_SAFE_NO_PAD.decode(body.strip_prefix("1.").unwrap()).unwrap();
            let (nonce, msg) = bytes.split_first_chunk::<24>().unwrap();

            let place = json!([table, conversation, name]).to_string();
            let plain = cipher.decrypt(nonce.into(), Payload { msg, aad: place.as_bytes() });
            (name, String::from_utf8(plain.unwrap()).unwrap())
        };
        select.fetch_all(self.pool()).await.unwrap().iter().map(decrypt).collect()
    }
}
