//! Load from `wrk`, put on Enact and on its peer in turns.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::summary;
use crate::project::{output, root};
use crate::tools;

const WARM_UP_SECONDS: u32 = 6;
const ROUND_SECONDS: u32 = 4;
const ROUNDS: usize = 5;

/// A script in `benches/` that makes the requests and checks every reply, and where it sends them.
pub struct Load {
    script: &'static str,
    url: String,
    arguments: Vec<String>,
}

/// The rounds of one server.
#[derive(Default)]
pub struct Rounds {
    calls_a_second: Vec<f64>,
    p99_millis: Vec<f64>,
}

impl Load {
    pub fn new(script: &'static str, url: String, arguments: &[&str]) -> Self {
        Self { script, url, arguments: arguments.iter().map(|&it| it.to_owned()).collect() }
    }

    pub fn compare<const N: usize>(loads: [Self; N]) -> Result<[Rounds; N]> {
        tools::on_path(&["wrk"]).context("install `wrk`, which makes the load")?;
        for load in &loads {
            load.put_on(WARM_UP_SECONDS, &mut Rounds::default())?;
        }
        let mut all = std::array::from_fn(|_| Rounds::default());
        for _ in 0..ROUNDS {
            for (load, rounds) in loads.iter().zip(&mut all) {
                load.put_on(ROUND_SECONDS, rounds)?;
            }
        }
        Ok(all)
    }

    fn put_on(&self, seconds: u32, rounds: &mut Rounds) -> Result<()> {
        let url = &self.url;
        let mut wrk = Command::new("wrk");
        wrk.args(["-t1", "-c16", &format!("-d{seconds}s"), "-s", self.script, url, "--"]);
        let printed = output(wrk.args(&self.arguments).current_dir(root()?.join("benches")))?;
        let report: Value = serde_json::from_str(printed.lines().last().unwrap_or(""))?;
        let figure =
            |name: &str| report[name].as_f64().with_context(|| format!("wrk gave no `{name}`"));
        ensure!(figure("right")? > 0.0 && figure("wrong")? == 0.0, "{url} went wrong: {report}");
        rounds.calls_a_second.push(figure("right")? / figure("seconds")?);
        rounds.p99_millis.push(figure("p99_millis")?);
        Ok(())
    }
}

impl Rounds {
    pub fn rate(&self) -> String {
        summary(self.calls_a_second.iter().copied(), 0)
    }

    pub fn p99(&self) -> String {
        summary(self.p99_millis.iter().copied(), 1)
    }

    /// This server's rate over the peer's, round by round.
    pub fn over(&self, peer: &Self) -> String {
        let rates = self.calls_a_second.iter().zip(&peer.calls_a_second);
        summary(rates.map(|(own, peer)| own / peer), 2)
    }
}
