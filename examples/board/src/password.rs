//! Hashes and verifies passwords with Argon2.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use enact::Result;
use tokio::sync::Semaphore;

/// Limits how many hashes run at once. Each hash needs 19 MiB, so a flood of sign-ins could
/// otherwise use up the server's memory.
static HASH_PERMITS: Semaphore = Semaphore::const_new(2);

/// Returns the hash to store for a password.
pub async fn hash(password: String) -> Result<String> {
    run_blocking(move || Ok(Argon2::default().hash_password(password.as_bytes())?.to_string()))
        .await
}

/// Returns whether `password` matches the hash in `stored`.
pub async fn verify(password: String, stored: String) -> Result<bool> {
    match PasswordHash::new(&stored) {
        Ok(stored) => {
            run_blocking(move || {
                Ok(Argon2::default().verify_password(password.as_bytes(), &stored).is_ok())
            })
            .await
        }
        // An unknown account has no hash. Hash the password anyway, so that the response takes as
        // long as for a wrong password and does not reveal which accounts exist.
        Err(_) => hash(password).await.map(|_| false),
    }
}

/// Runs `work` on a blocking thread, after waiting for one of the [`HASH_PERMITS`].
async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let permit = HASH_PERMITS.acquire().await?;
    let work = move || {
        let _held_even_if_the_client_disconnects = permit;
        work()
    };
    tokio::task::spawn_blocking(work).await?
}
