//! Counts requests in Redis, so that all nodes share one rate limit.

use std::time::Duration;

use redis::RedisResult;
use sha2::{Digest, Sha256};

use crate::features::redis::Redis;

/// Counts one more in a window that starts with its first. Gives the count and the time left.
pub(super) async fn count(
    redis: &Redis,
    name: &str,
    window: Duration,
) -> RedisResult<(u64, Duration)> {
    // A name can hold the id of a guest's session.
    let key = redis.key(&format!("budget:{}", hex::encode(Sha256::digest(name))));
    let mut count = redis::pipe();
    count.atomic().cmd("SET").arg(&key).arg(0).arg("NX").arg("EX").arg(window.as_secs());
    count.ignore().incr(&key, 1).pttl(&key);
    let attempt = async || {
        let counted: RedisResult<(u64, u64)> = count.query_async(&mut redis.connection()?).await;
        counted.inspect_err(|_| redis.reconnect())
    };
    let (counted, millis) = match attempt().await {
        // The first use after a restart or a failover is what finds the old connection useless.
        Err(error) if !error.is_timeout() => attempt().await?,
        counted => counted?,
    };
    Ok((counted, Duration::from_millis(millis)))
}
