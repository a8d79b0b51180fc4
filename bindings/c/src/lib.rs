//! The C interface. `include/laneops.h` documents it, and states the contract on every pointer.
//!
//! A nullable pointer to one value arrives as an `Option` of a reference, which has the same ABI.

#![allow(missing_docs, clippy::missing_safety_doc)]

/// Defines exported functions whose bodies return a `Result`, reported under the name after `as`.
/// The bodies may trust their pointers.
macro_rules! exports {
    ($(fn $name:ident as $operator:literal($($argument:ident: $type:ty),* $(,)?) $body:block)+) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            // SAFETY: the header requires each pointer to be null or valid for the call.
            crate::status::guard($operator, || unsafe { $body })
        }
    )+};
}

mod context;
mod operators;
mod status;
