//! Captures the metrics that Enact records on the current test's thread, as Prometheus would see them.

use metrics::LocalRecorderGuard;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

pub struct Metrics {
    handle: PrometheusHandle,
    _guard: LocalRecorderGuard<'static>,
}

impl Metrics {
    pub fn start() -> Self {
        let recorder = Box::leak(Box::new(PrometheusBuilder::new().build_recorder()));
        Self { handle: recorder.handle(), _guard: metrics::set_default_local_recorder(recorder) }
    }

    pub fn text(&self) -> String {
        self.handle.render()
    }

    /// Returns each series of a metric as the values of its labels and then its own value, in order.
    pub fn series(&self, name: &str) -> Vec<String> {
        let text = self.text();
        let lines = text.lines().filter_map(|line| line.strip_prefix(name));

        let mut series =
            Vec::from_iter(lines.filter(|it| it.starts_with(['{', ' '])).map(|line| {
                let (labels, value) = line.rsplit_once(' ').unwrap();
                let values = labels.split('"').skip(1).step_by(2);
                Vec::from_iter(values.chain([value])).join(" ")
            }));
        series.sort();
        series
    }
}
