//! What a WebAssembly host needs besides the C ABI.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering};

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

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    safe fn breathe();
}

/// Go can't interrupt compiled WebAssembly, so its collector would hold the whole server until a long
/// call returns. Work allocates, which makes this the place to return to the host for a moment.
struct Breathing(AtomicUsize);

#[global_allocator]
static ALLOCATOR: Breathing = Breathing(AtomicUsize::new(0));

// SAFETY: each call goes to the system's allocator unchanged, and `breathe` touches no memory of ours.
unsafe impl GlobalAlloc for Breathing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if self.0.fetch_add(1, Ordering::Relaxed).is_multiple_of(1024) {
            breathe();
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { System.realloc(pointer, layout, size) }
    }
}
