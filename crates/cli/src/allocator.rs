//! Both hosts allocate with mimalloc, which keeps freed memory for a second in case it is wanted again.

use libmimalloc_sys::{mi_option_set, mi_option_t};

/// `mi_option_purge_delay`, which the bindings do not name.
const PURGE_DELAY: mi_option_t = 15;

/// Has it give memory back sooner, and so work harder, where a job has little room to spare.
pub fn fit(memory: usize) {
    let milliseconds = match memory >> 20 {
        ..512 => 0,
        512..900 => 10,
        _ => return,
    };
    // SAFETY: it sets a number, which the allocator may read at any time.
    unsafe { mi_option_set(PURGE_DELAY, milliseconds) }
}
