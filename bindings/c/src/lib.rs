//! `libkandev`: [`kandev_json`] behind a C ABI. Its header is `include/kandev.h`.
//!
//! ```
//! // SAFETY: both arguments are C strings, and the reply is freed once, after its last use.
//! unsafe {
//!     let reply = kandev::kandev_call(c"version".as_ptr(), c"{}".as_ptr());
//!     assert!(std::ffi::CStr::from_ptr(reply).to_bytes().starts_with(br#"{"ok":"#));
//!     kandev::kandev_free(reply);
//! }
//! ```

mod boundary;
/// cbindgen:ignore
#[cfg(target_family = "wasm")]
mod webassembly;

use std::ffi::{CString, c_char};

use boundary::{guarded, into_c, text};
use kandev_json::{ErrorCode, JsonOperation, error_reply};

/// A runtime operation under way. It may pass between threads, but only one may use it at a time.
#[derive(Debug)]
pub struct KandevOperation(Result<JsonOperation, String>);

/// Runs a stateless method, such as `check` with `{"document": "…"}`. Any number of threads may at once.
///
/// Returns `{"ok": …}` or `{"error": {"code", "message"}}`, never NULL. The caller owns it, and frees it
/// with `kandev_free`. The arguments are not kept.
///
/// # Safety
/// Each argument is NULL or a string that ends with NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kandev_call(
    method: *const c_char,
    request_json: *const c_char,
) -> *mut c_char {
    // SAFETY: the caller's promise.
    let (method, request) = unsafe { (text("method", method), text("request_json", request_json)) };
    into_c(guarded(|| Ok(kandev_json::call(method?, request?))))
}

/// Frees a reply, on any thread. NULL is ignored.
///
/// # Safety
/// `reply` is NULL, or came from this library, is unchanged, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kandev_free(reply: *mut c_char) {
    if !reply.is_null() {
        // SAFETY: `into_c` made it, and this is its one release.
        drop(unsafe { CString::from_raw(reply) });
    }
}

/// Starts `initialize`, `enter_step`, `record_step`, `choose`, `record_choice`, `enforce`, `end_turn` or `spawn`. Any number of
/// threads may at once.
///
/// Never returns NULL: a wrong argument shows in the reply of `kandev_next`. The caller owns the
/// operation, and ends it with `kandev_drop`. The arguments are not kept.
///
/// # Safety
/// Each argument is NULL or a string that ends with NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kandev_start(
    method: *const c_char,
    request_json: *const c_char,
) -> *mut KandevOperation {
    // SAFETY: the caller's promise.
    let (method, request) = unsafe { (text("method", method), text("request_json", request_json)) };
    Box::into_raw(Box::new(KandevOperation(guarded(|| {
        Ok(JsonOperation::start(method?, request?))
    }))))
}

/// Replies with what the operation needs from the host, or with how it ended: then the `kind` is
/// `outcome`, `spawned` or `spawn_failed`. Asking changes nothing. The caller frees the reply.
///
/// # Safety
/// `operation` is NULL or from `kandev_start`, not dropped, and not in use on another thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kandev_next(operation: *mut KandevOperation) -> *mut c_char {
    // SAFETY: the caller's promise.
    into_c(with(unsafe { operation.as_mut() }, |operation| Ok(operation.next())))
}

/// Answers the pending request with `{"kind", "ok"}` or `{"kind", "error"}`, and replies as `kandev_next`
/// then would. After an error reply the request is still pending. The caller frees the reply.
///
/// # Safety
/// `operation` is as for `kandev_next`. `answer_json` is NULL or a string that ends with NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kandev_answer(
    operation: *mut KandevOperation,
    answer_json: *const c_char,
) -> *mut c_char {
    // SAFETY: the caller's promise.
    let (operation, answer) = unsafe { (operation.as_mut(), text("answer_json", answer_json)) };
    into_c(with(operation, |operation| Ok(operation.answer(answer?))))
}

/// Lets the operation request no further agent call. Go on answering, so that what succeeded is stored.
/// NULL is ignored.
///
/// # Safety
/// `operation` is as for `kandev_next`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kandev_cancel(operation: *mut KandevOperation) {
    // SAFETY: the caller's promise.
    let _ = with(unsafe { operation.as_mut() }, |operation| {
        operation.cancel();
        Ok(())
    });
}

/// Frees an operation, ended or not, on any thread. NULL is ignored.
///
/// # Safety
/// `operation` is as for `kandev_next`, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kandev_drop(operation: *mut KandevOperation) {
    if !operation.is_null() {
        // SAFETY: `kandev_start` made it, and this is its one release.
        let operation = unsafe { Box::from_raw(operation) };
        let _ = guarded(|| {
            drop(operation);
            Ok(())
        });
    }
}

fn with<T>(
    handle: Option<&mut KandevOperation>,
    action: impl FnOnce(&mut JsonOperation) -> Result<T, String>,
) -> Result<T, String> {
    let handle =
        handle.ok_or_else(|| error_reply(ErrorCode::InvalidArgument, "`operation` is NULL"))?;
    let operation = handle.0.as_mut().map_err(|reply| reply.clone())?;
    // After a panic the operation's state is unknown, so the panic is all that remains of it.
    guarded(|| Ok(action(operation))).inspect_err(|reply| handle.0 = Err(reply.clone()))?
}
