//! The `memcmp` behind every comparison of slices. The one in Rust's wasm library goes byte by byte.

/// # Safety
/// Both pointers must be readable for `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    let differ =
        |at| unsafe { left.add(at).cast::<u64>().read_unaligned() != right.add(at).cast::<u64>().read_unaligned() };
    let half_differs =
        |at| unsafe { left.add(at).cast::<u32>().read_unaligned() != right.add(at).cast::<u32>().read_unaligned() };
    let mut at = 0;
    // The last word may overlap the one before it.
    if length >= 8 {
        while at < length - 8 && !differ(at) {
            at += 8;
        }
        if at >= length - 8 && !differ(length - 8) {
            return 0;
        }
    } else if length >= 4 && !(half_differs(0) | half_differs(length - 4)) {
        return 0;
    }
    while at < length {
        // Volatile reads keep the compiler from turning this loop into a call of this function.
        let difference = unsafe { i32::from(left.add(at).read_volatile()) - i32::from(right.add(at).read_volatile()) };
        if difference != 0 {
            return difference;
        }
        at += 1;
    }
    0
}
