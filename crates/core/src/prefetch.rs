//! A random access to a large table waits for memory. Announced early, many wait together.

/// Asks for the cache line that holds `value`.
#[inline]
pub fn prefetch<T>(value: &T) {
    prefetch_past(value, 0);
}

/// Asks for the one that is this many `bytes` further on, whatever is there.
#[inline(always)]
pub fn prefetch_past<T: ?Sized>(value: &T, bytes: usize) {
    let _place = std::ptr::from_ref(value).cast::<i8>().wrapping_add(bytes);
    // SAFETY: every x86-64 processor has SSE, and a prefetch reads nothing, at whatever address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_place)
    }
}
