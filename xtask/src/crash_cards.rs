//! The part of `cargo xtask crash` that tests confirmation cards. Each user confirms one payment,
//! more than once, while the server is killed repeatedly. No user may be paid twice, and what the
//! model is told afterwards must be true.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::{self, sleep};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use crate::chat::{ChatOutcome, ChatUser};
use crate::ledger::{Engine, Ledger};
use crate::project::output;
use crate::server::Server;

const CLIENTS: usize = 8;
/// More users than the clients can get through between two kills.
const USERS_FOR_A_KILL: u32 = 200;

/// The id of the card that each user was shown, and so may have confirmed.
type Cards = BTreeMap<u32, String>;

pub fn run(program: &Path, kills: u32, engines: &[Engine]) -> Result<()> {
    println!(
        "\n| Engine | Kills | Cards | Ran | Did not run | Outcome unknown |\n|---|---|---|---|---|---|"
    );
    for engine in engines {
        let ledger = Ledger::set_up(program, *engine)?;
        ledger.add_users(kills * USERS_FOR_A_KILL)?;
        let cards = try_out(&ledger, kills)?;
        let [ran, not_run, unknown] =
            audit(&ledger, &cards).with_context(|| format!("on {}", engine.name()))?;
        println!(
            "| {} | {kills} | {} | {ran} | {not_run} | {unknown} |",
            engine.name(),
            cards.len()
        );
        ensure!(
            ran > 0 && not_run + unknown > 0,
            "no kill fell inside a confirmation, so nothing was shown"
        );
    }
    Ok(())
}

fn try_out(ledger: &Ledger, kills: u32) -> Result<Cards> {
    let (mut random, mut cards, next) =
        (fastrand::Rng::with_seed(0), Cards::new(), AtomicU32::new(1));
    for kill in 1..=kills {
        let server = Server::start(&mut ledger.command("serve"))?;
        let (url, last) = (server.url.clone(), kill * USERS_FOR_A_KILL);
        thread::scope(|scope| {
            let clients: Vec<_> =
                (0..CLIENTS).map(|_| scope.spawn(|| client(&url, &next, last))).collect();
            sleep(Duration::from_millis(random.u64(200..700)));
            // Dropping the server sends SIGKILL.
            drop(server);
            clients.into_iter().try_for_each(|client| {
                cards.extend(client.join().map_err(|_| anyhow!("a client panicked"))??);
                anyhow::Ok(())
            })
        })?;
    }
    Ok(cards)
}

/// Confirms a card for one user after another, until the server is gone.
fn client(url: &str, next: &AtomicU32, last: u32) -> Result<Cards> {
    let mut cards = Cards::new();
    while let Ok(id) =
        next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |id| (id <= last).then_some(id + 1))
    {
        let person = ChatUser { id, url };
        let ChatOutcome::Stream(asked) =
            person.say(if id % 2 == 0 { "destructive" } else { "external" })?
        else {
            break;
        };
        let card =
            cards.entry(id).or_insert(asked.waiting.context("a payment did not wait on a card")?);
        let ChatOutcome::Stream(_) = person.approve(card)? else { break };
    }
    Ok(cards)
}

/// Sends every approval again, and compares each user's next prompt with their payments.
fn audit(ledger: &Ledger, cards: &Cards) -> Result<[usize; 3]> {
    // Expire the dead node's leases now, instead of waiting 30 seconds.
    ledger.execute("update enact_conversations set held_until = 1 where held_until > 0")?;
    let (server, mut results) = (Server::start(&mut ledger.command("serve"))?, BTreeMap::new());
    for (id, card) in cards {
        let person = ChatUser { id: *id, url: &server.url };
        person.approve(card)?;
        let told = serde_json::from_str::<[String; 1]>(&person.say("results")?.whole()?.words);
        let [result] =
            told.with_context(|| format!("the one call of person {id} has not one result"))?;
        results.insert(id.to_string(), result);
    }
    let legs: Vec<(String, i64, String)> = serde_json::from_str(&output(
        &mut ledger.command("run list-legs --as 1 --tenant 1 --json"),
    )?)?;
    ensure!(
        legs.iter().all(|(person, ..)| results.contains_key(person)),
        "somebody was paid without a card"
    );
    let mut counts = [0; 3];
    for (person, result) in &results {
        let payments = legs.iter().filter(|(paid, ..)| paid == person).count();
        let (kind, possible) = match result {
            result if result == "Done." => (0, 1..=1),
            result if result.starts_with("The outcome is unknown") => (2, 0..=1),
            _ => (1, 0..=0),
        };
        ensure!(
            possible.contains(&payments),
            "person {person} was paid {payments} times, and the model read: {result}"
        );
        counts[kind] += 1;
    }
    Ok(counts)
}
