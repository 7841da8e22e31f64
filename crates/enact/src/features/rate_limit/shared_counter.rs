//! Counts requests in Redis, so that all nodes share one rate limit.

use std::time::Duration;

use redis::RedisResult;
use sha2::{Digest, Sha256};

use crate::features::redis::Redis;

/// Counts one request for `name`, in a window that starts with its first request. Returns the
/// count, and the time left in the window.
pub(super) async fn count(
    redis: &Redis,
    name: &str,
    window: Duration,
) -> RedisResult<(u64, Duration)> {
    // The name is hashed because it can contain the session id of an anonymous caller.
    let key = redis.key(&format!("budget:{}", hex::encode(Sha256::digest(name))));
    let mut count = redis::pipe();
    count.atomic().cmd("SET").arg(&key).arg(0).arg("NX").arg("EX").arg(window.as_secs());
    count.ignore().incr(&key, 1).pttl(&key);

    let attempt = async || {
        let counted: RedisResult<(u64, u64)> = count.query_async(&mut redis.connection()?).await;
        counted.inspect_err(|_| redis.reconnect())
    };
    let (counted, millis) = match attempt().await {
        // After Redis restarts or fails over, the first request discovers that the old connection
        // is unusable, so it gets a second attempt on a new connection.
        Err(error) if !error.is_timeout() => attempt().await?,
        counted => counted?,
    };
    Ok((counted, Duration::from_millis(millis)))
}
