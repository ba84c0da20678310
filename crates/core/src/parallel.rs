//! Work spread over threads whose results come back in order, within bounded memory.

use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

/// Results that one task may get ahead of the consumer.
const LEAD: usize = 16;

/// Takes a lock. A panic under it is reported by the thread's owner, so poison says nothing new.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on each task and yields what it emits, task after task.
///
/// `emit` returns false once the consumer has gone; the task should then return.
pub fn in_order<T, R: Send + 'static>(
    tasks: impl Iterator<Item = T> + Send + 'static,
    threads: usize,
    work: impl Fn(T, &mut dyn FnMut(R) -> bool) + Send + Sync + 'static,
) -> impl Iterator<Item = R> + Send {
    let (announce, announced) = sync_channel::<Receiver<R>>(threads);
    let shared = Arc::new((Mutex::new((tasks.fuse(), announce)), work));
    let spawn = |_| {
        let shared = Arc::clone(&shared);
        std::thread::spawn(move || {
            let (queue, work) = &*shared;
            loop {
                let (results, receiver) = sync_channel(LEAD);
                let mut queue = lock(queue);
                let Some(task) = queue.0.next() else { return };
                if queue.1.send(receiver).is_err() {
                    return;
                }
                drop(queue);
                work(task, &mut |result| results.send(result).is_ok());
            }
        })
    };
    let mut workers: Vec<JoinHandle<()>> = (0..threads.max(1)).map(spawn).collect();
    // A worker that panicked must not look like the end of the stream.
    let rethrow = std::iter::from_fn(move || {
        let panic = workers.drain(..).find_map(|worker| worker.join().err())?;
        std::panic::resume_unwind(panic)
    });
    announced.into_iter().flatten().chain(rethrow)
}

#[cfg(test)]
mod tests {
    use super::in_order;

    #[test]
    fn results_keep_the_order_of_their_tasks() {
        let results = in_order(0..200, 4, |task, emit| {
            (0..task % 40).all(|step| emit((task, step)));
        });
        let expected = (0..200).flat_map(|task| (0..task % 40).map(move |step| (task, step)));
        assert!(results.eq(expected));
    }

    #[test]
    #[should_panic(expected = "task 3")]
    fn a_panic_reaches_the_consumer() {
        let results = in_order(0..9, 2, |task, emit| {
            assert!(task != 3, "task 3");
            emit(task);
        });
        results.for_each(drop);
    }
}
