//! Captures what Enact logs on the current test's thread.

use std::sync::{Arc, Mutex};

use tracing::Dispatch;
use tracing::subscriber::DefaultGuard;
use tracing_subscriber::fmt::format::FmtSpan;

#[derive(Clone, Default)]
struct Buffer(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub struct Log {
    buffer: Buffer,
    _own: DefaultGuard,
    /// A second subscriber. With only one, `tracing` lets another test's thread decide which call
    /// sites are enabled.
    _second: Dispatch,
}

impl Log {
    /// Captures what is logged at this level or above, until the returned value is dropped.
    pub fn at(level: tracing::Level) -> Self {
        let (buffer, _second) = (Buffer::default(), Dispatch::new(tracing_subscriber::registry()));
        let writer = buffer.clone();
        let subscriber = tracing_subscriber::fmt().with_ansi(false).with_max_level(level);
        let subscriber =
            subscriber.with_span_events(FmtSpan::CLOSE).with_writer(move || writer.clone());
        Self { buffer, _own: tracing::subscriber::set_default(subscriber.finish()), _second }
    }

    /// Returns what has been logged since the last call to this method.
    pub fn take(&self) -> String {
        String::from_utf8(std::mem::take(&mut self.buffer.0.lock().unwrap())).unwrap()
    }

    #[track_caller]
    pub fn assert_has(&self, expected: &[&str]) {
        let log = self.take();
        let has_them = log.lines().any(|line| expected.iter().all(|it| line.contains(it)));
        assert!(has_them, "no line has all of {expected:?}:\n{log}");
    }
}
