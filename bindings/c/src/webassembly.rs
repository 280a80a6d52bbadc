//! What a WebAssembly host needs besides the C ABI, since it can't point into its own memory.

use std::cell::RefCell;

thread_local! {
    static ARGUMENTS: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Gives room for the next call's strings. It lasts until this is called again.
#[unsafe(no_mangle)]
extern "C" fn kandev_arguments(length: usize) -> *mut u8 {
    ARGUMENTS.with_borrow_mut(|room| {
        room.resize(room.len().max(length), 0);
        room.as_mut_ptr()
    })
}
