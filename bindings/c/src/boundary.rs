//! Strings and panics at the edge of Rust. An `Err` here is a whole error reply.

use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use kandev_json::{ErrorCode, error_reply};

/// # Safety
/// `pointer` is NULL, or a string that ends with NUL and outlives `'a`.
pub(crate) unsafe fn text<'a>(name: &str, pointer: *const c_char) -> Result<&'a str, String> {
    let invalid =
        |why: &str| error_reply(ErrorCode::InvalidArgument, &format!("`{name}` is {why}"));
    if pointer.is_null() {
        return Err(invalid("NULL"));
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }
        .to_str()
        .map_err(|error| invalid(&format!("not UTF-8: {error}")))
}

pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic
            .downcast_ref::<&str>()
            .copied()
            .or(panic.downcast_ref::<String>().map(String::as_str));
        Err(error_reply(ErrorCode::Panic, message.unwrap_or("a panic without a message")))
    })
}

pub(crate) fn into_c(reply: Result<String, String>) -> *mut c_char {
    // JSON escapes NUL, so there is none inside.
    CString::new(reply.unwrap_or_else(|error| error)).unwrap_or_default().into_raw()
}

#[cfg(test)]
mod tests {
    use crate::{KandevOperation, with};

    // No input is known to cause a panic, so this can't be shown from outside.
    #[test]
    fn a_panic_becomes_the_operations_reply_for_good() {
        let mut handle = KandevOperation(Ok(kandev_json::JsonOperation::start("spawn", "{}")));
        let reply = with::<()>(Some(&mut handle), |_| panic!("bug {}", 1)).unwrap_err();
        assert_eq!(reply, r#"{"error":{"code":"panic","message":"bug 1"}}"#);
        assert_eq!(with(Some(&mut handle), |_| Ok(())), Err(reply));
    }
}
