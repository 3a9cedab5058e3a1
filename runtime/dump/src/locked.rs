//! Reading what is behind a lock. The thread that crashed may hold it, and will never let go.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(1);
const THREAD_STACK: usize = 256 << 10;
const READ_AHEAD: usize = 64;

/// Each item, and what `read` says of it unless that takes too long.
pub fn read_each<Item: Clone + Send + Sync + 'static, Reading: Send + 'static>(
    items: Vec<Item>,
    read: fn(&Item) -> Reading,
) -> impl Iterator<Item = (Item, Option<Reading>)> {
    let items = Arc::new(items);
    let mut reader: Option<Receiver<Reading>> = None;
    (0..items.len()).map(move |at| {
        let readings = reader.take().unwrap_or_else(|| {
            let ((sender, readings), items) = (sync_channel(READ_AHEAD), items.clone());
            let read_on = move || items[at..].iter().all(|item| sender.send(read(item)).is_ok());
            // A thread that cannot start drops the sender, which gives no reading either.
            let _ = std::thread::Builder::new().stack_size(THREAD_STACK).spawn(read_on);
            readings
        });
        let reading = readings.recv_timeout(PATIENCE).ok();
        reader = reading.is_some().then_some(readings);
        (items[at].clone(), reading)
    })
}
