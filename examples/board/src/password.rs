//! Passwords, as Argon2 hashes.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use enact::Result;
use tokio::sync::Semaphore;

/// A hash takes 19 MiB while it runs, so a flood of sign-ins must wait its turn.
static TURNS: Semaphore = Semaphore::const_new(2);

/// The hash to store for a password.
pub async fn hash(password: String) -> Result<String> {
    slowly(move || Ok(Argon2::default().hash_password(password.as_bytes())?.to_string())).await
}

/// Whether `password` is the one that `stored` was made from.
pub async fn verify(password: String, stored: String) -> Result<bool> {
    match PasswordHash::new(&stored) {
        Ok(stored) => {
            slowly(move || {
                Ok(Argon2::default().verify_password(password.as_bytes(), &stored).is_ok())
            })
            .await
        }
        // An unknown account takes as long as a wrong password.
        Err(_) => hash(password).await.map(|_| false),
    }
}

async fn slowly<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let turn = TURNS.acquire().await?;
    let work = move || {
        let _held_even_if_the_client_hangs_up = turn;
        work()
    };
    tokio::task::spawn_blocking(work).await?
}
