//! Contexts.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use laneops::{Context, Profile};
use laneops_dlpack::{Result, convert, refusal};

use crate::status::required;

/// # Safety
///
/// `text` is null or a C string.
unsafe fn text<'a>(text: *const c_char, argument: &str) -> Result<&'a str> {
    // SAFETY: the caller vouches for a pointer that is not null.
    let text = required((!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }), argument)?;
    text.to_str().map_err(|_| refusal!(InvalidArgument, "{argument}: {text:?} is not UTF-8"))
}

/// Replaces the context only if `change` succeeds.
fn update(
    context: Option<&mut Context>,
    change: impl FnOnce(Context) -> Result<Context>,
) -> Result<()> {
    let context = required(context, "context")?;
    *context = change(context.clone())?;
    Ok(())
}

exports! {
    fn laneops_context_new as "context_new"(context: Option<&mut MaybeUninit<Box<Context>>>) {
        required(context, "context")?.write(Box::new(Context::new()?));
        Ok(())
    }

    fn laneops_context_set_backend as "context_set_backend"(
        context: Option<&mut Context>,
        name: *const c_char,
    ) {
        update(context, |context| Ok(context.with_backend(text(name, "name")?.parse()?)?))
    }

    fn laneops_context_set_num_threads as "context_set_num_threads"(
        context: Option<&mut Context>,
        count: i64,
    ) {
        update(context, |context| Ok(context.with_num_threads(convert(count, "count")?)?))
    }

    fn laneops_context_load_profile as "context_load_profile"(
        context: Option<&mut Context>,
        path: *const c_char,
    ) {
        update(context, |context| Ok(context.with_profile(Profile::load(text(path, "path")?)?)))
    }

    fn laneops_context_set_allocation_limit as "context_set_allocation_limit"(
        context: Option<&mut Context>,
        bytes: i64,
    ) {
        update(context, |context| Ok(context.with_allocation_limit(convert(bytes, "bytes")?)))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn laneops_context_free(context: Option<Box<Context>>) {
    drop(context);
}

#[unsafe(no_mangle)]
pub extern "C" fn laneops_context_num_threads(context: Option<&Context>) -> i64 {
    context.map_or(0, |context| context.num_threads() as i64)
}

#[unsafe(no_mangle)]
pub extern "C" fn laneops_context_backend(context: Option<&Context>) -> *const c_char {
    let names = [c"avx2", c"neon", c"portable", c"scalar", c"hifi"];
    let name = context.and_then(|context| {
        names.into_iter().find(|name| name.to_str() == Ok(context.backend().name()))
    });
    name.map_or(std::ptr::null(), CStr::as_ptr)
}
