//! Destructors and `unload` callbacks, which wait here until it is safe to run them.
//!
//! The last reference to a resource may go in a collection, under a table's lock, or while the
//! library holds a lock that the destructor takes. The next NIF call runs what waits, which also
//! slows down a program that makes garbage faster than it is destroyed. A thread runs the rest.

use std::collections::VecDeque;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::call::ThreadType;

type Callback = Box<dyn FnOnce() + Send>;

struct Queue {
    waiting: VecDeque<Callback>,
    running: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { waiting: VecDeque::new(), running: 0 });
static HAS_WAITING: AtomicBool = AtomicBool::new(false);
static ARRIVED: Condvar = Condvar::new();
static FINISHED: Condvar = Condvar::new();

/// How long the thread leaves callbacks to NIF calls. It saves a wake-up for each of them.
const GRACE: Duration = Duration::from_millis(1);

pub fn defer(callback: impl FnOnce() + Send + 'static) {
    static THREAD: Once = Once::new();
    THREAD.call_once(|| {
        if let Err(error) = std::thread::Builder::new().name("nif callbacks".into()).spawn(serve) {
            beamc_vm::halt::crash(&format!("Cannot start the thread for NIF callbacks: {error}"));
        }
    });
    let mut queue = QUEUE.lock();
    queue.waiting.push_back(Box::new(callback));
    HAS_WAITING.store(true, Ordering::Relaxed);
    ARRIVED.notify_one();
}

fn serve() {
    loop {
        ARRIVED.wait_while(&mut QUEUE.lock(), |queue| queue.waiting.is_empty());
        std::thread::sleep(GRACE);
        run_waiting();
    }
}

#[inline]
pub fn run_waiting() {
    while HAS_WAITING.load(Ordering::Relaxed) {
        run_first();
    }
}

#[cold]
fn run_first() {
    let mut queue = QUEUE.lock();
    let Some(callback) = queue.waiting.pop_front() else { return };
    HAS_WAITING.store(!queue.waiting.is_empty(), Ordering::Relaxed);
    queue.running += 1;
    drop(queue);
    ThreadType::Normal.run(callback);
    QUEUE.lock().running -= 1;
    FINISHED.notify_all();
}

/// Returns once none waits or runs.
pub fn finish() {
    loop {
        run_waiting();
        let mut queue = QUEUE.lock();
        FINISHED.wait_while(&mut queue, |queue| queue.running > 0);
        if queue.waiting.is_empty() {
            return;
        }
    }
}
