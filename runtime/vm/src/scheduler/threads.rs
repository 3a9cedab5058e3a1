//! The threads that serve schedulers, and the spare ones left over from hand-offs.

use std::sync::{Condvar, Mutex};

use super::{Scheduler, Worker};
use crate::machine::{stack, switch};

/// How many threads may be inside long natives before further ones hold up their schedulers.
const EXTRA_THREADS: usize = 256;

type Assignment = (&'static Scheduler, u64);

struct Pool {
    assignments: Vec<Assignment>,
    /// Threads that wait, less those that an assignment is meant for.
    spare: usize,
    started: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { assignments: Vec::new(), spare: 0, started: 1 });
static ASSIGNED: Condvar = Condvar::new();

pub fn adopt_this_thread() -> ! {
    switch::serve(Worker::new(&super::all()[0], 0))
}

pub fn can_assign() -> bool {
    let pool = POOL.lock().expect("panics abort");
    let extra = EXTRA_THREADS.min(stack::affordable_mappings());
    pool.spare > 0 || pool.started < super::all().len() + extra
}

/// Has a spare or new thread serve `scheduler` for as long as `lease` lasts.
pub fn assign(scheduler: &'static Scheduler, lease: u64) {
    let mut pool = POOL.lock().expect("panics abort");
    pool.assignments.push((scheduler, lease));
    if pool.spare > 0 {
        pool.spare -= 1;
        return ASSIGNED.notify_one();
    }
    pool.started += 1;
    drop(pool);
    let started = std::thread::Builder::new().name("scheduler".to_owned()).spawn(|| {
        let (scheduler, lease) = take_assignment();
        switch::serve(Worker::new(scheduler, lease))
    });
    if let Err(error) = started {
        crate::halt::crash(&format!("Cannot start a scheduler thread: {error}"));
    }
}

pub fn wait_as_spare() -> Assignment {
    POOL.lock().expect("panics abort").spare += 1;
    take_assignment()
}

fn take_assignment() -> Assignment {
    let mut pool = POOL.lock().expect("panics abort");
    loop {
        if let Some(assignment) = pool.assignments.pop() {
            return assignment;
        }
        pool = ASSIGNED.wait(pool).expect("panics abort");
    }
}
