//! Counts words, with a resource, a dirty function and a thread.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rustler::{Atom, Encoder, Env, NifMap, OwnedEnv, Resource, ResourceArc};

rustler::atoms! { ok, summary }

#[derive(Default)]
struct Counter(Mutex<BTreeMap<String, u64>>);

#[rustler::resource_impl]
impl Resource for Counter {}

#[derive(NifMap)]
struct Summary {
    distinct: usize,
    commonest: Option<(String, u64)>,
}

#[rustler::nif]
fn new() -> ResourceArc<Counter> {
    ResourceArc::new(Counter::default())
}

#[rustler::nif(schedule = "DirtyCpu")]
fn add(counter: ResourceArc<Counter>, text: &str) -> Atom {
    let mut counts = counter.0.lock().unwrap();
    for word in text.split_whitespace() {
        *counts.entry(word.to_lowercase()).or_default() += 1;
    }
    ok()
}

#[rustler::nif]
fn count(counter: ResourceArc<Counter>, word: &str) -> u64 {
    counter.0.lock().unwrap().get(word).copied().unwrap_or(0)
}

/// Sends `{summary, Map}` to the caller.
#[rustler::nif]
fn summarise(env: Env<'_>, counter: ResourceArc<Counter>) -> Atom {
    let caller = env.pid();
    std::thread::spawn(move || {
        let counts = counter.0.lock().unwrap();
        let commonest = counts.iter().max_by_key(|(_, count)| **count);
        let commonest = commonest.map(|(word, count)| (word.clone(), *count));
        let result = Summary { distinct: counts.len(), commonest };
        // The caller may have exited.
        let _ = OwnedEnv::new().send_and_clear(&caller, |env| (summary(), result).encode(env));
    });
    ok()
}

/// Rustler turns the panic of a division by zero into an exception.
#[rustler::nif]
fn average(total: u64, count: u64) -> u64 {
    total / count
}

rustler::init!("wordcount");
