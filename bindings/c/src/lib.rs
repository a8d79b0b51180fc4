//! The C interface. The doc comments here become those of `include/laneops.h`, whose opening states
//! the contract on every pointer.
//!
//! A nullable pointer to one value arrives as an `Option` of a reference, which has the same ABI.

#![allow(missing_docs, clippy::missing_safety_doc, clippy::too_many_arguments)]

/// Evaluates `body`, which gives a `Result` and may trust its pointers, as the function `name`.
macro_rules! guarded {
    ($name:literal, $body:expr) => {{
        #[allow(unused_unsafe)]
        // SAFETY: the header requires each pointer to be null or valid for the call.
        crate::status::guard($name, || unsafe { $body })
    }};
}

/// Like [`guarded!`] for an operator. `call` sees the context, the inputs and the output as Rust's.
macro_rules! operator {
    ($name:literal, |$context:ident, $($input:ident),*; $out:ident| $call:expr) => {
        guarded!($name, {
            let $context = crate::status::required($context, "context")?;
            $(let $input = &crate::arguments::view($input, stringify!($input))?;)*
            crate::arguments::write($out, "out", |$out| Ok($call?))
        })
    };
}

mod arguments;
mod casts;
mod context;
mod makers;
mod masks;
mod moves;
mod status;

pub use context::{laneops_context_num_threads, with_foreign_threads};
