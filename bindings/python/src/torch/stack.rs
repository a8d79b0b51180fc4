//! Arguments and results, as PyTorch's dispatcher and its C++ kernels each hold them.
//!
//! The dispatcher passes a stack of 64-bit words. A stock kernel is a C++ function, so each
//! argument that is handed back is first given the layout of its C++ type.

use std::ffi::c_void;

use smallvec::SmallVec;

use super::native::{Handle, Native, Tensor, fetch};

pub trait Argument {
    type Cpp;

    /// # Safety
    ///
    /// `word` is an owned value of this type, from the dispatcher.
    unsafe fn take(word: u64) -> Self;

    /// The result may point into `self`.
    fn to_cpp(&self) -> Self::Cpp;
}

macro_rules! numbers {
    ($($type:ty: $from:expr),+) => {$(
        impl Argument for $type {
            type Cpp = Self;

            unsafe fn take(word: u64) -> Self {
                $from(word)
            }

            fn to_cpp(&self) -> Self {
                *self
            }
        }
    )+};
}

numbers!(bool: |word| word as u8 != 0, i64: u64::cast_signed, f64: f64::from_bits);

impl Argument for Tensor {
    type Cpp = Handle;

    unsafe fn take(word: u64) -> Self {
        // SAFETY: the word is an owned handle.
        unsafe { Self::new(std::ptr::with_exposed_provenance_mut(word as usize)) }
    }

    fn to_cpp(&self) -> Handle {
        self.handle()
    }
}

/// `std::optional`.
#[repr(C)]
pub struct Optional<T>(T, bool);

impl<T: Argument + Copy + Default> Argument for Option<T> {
    type Cpp = Optional<T>;

    unsafe fn take(word: u64) -> Self {
        let boxed = std::ptr::with_exposed_provenance_mut::<u64>(word as usize);
        // SAFETY: the word is null, or owns another that holds the value.
        (!boxed.is_null())
            .then(|| unsafe { (T::take(*boxed), (Native::get().call.delete_optional)(boxed)).0 })
    }

    fn to_cpp(&self) -> Optional<T> {
        Optional(self.unwrap_or_default(), self.is_some())
    }
}

/// `c10::ArrayRef`.
#[repr(C)]
pub struct ArrayRef(*const c_void, usize);

pub type Ints = SmallVec<[i64; 4]>;

/// # Safety
///
/// `list` is an owned list of such values.
unsafe fn take_list<T: Argument>(list: u64) -> SmallVec<[T; 4]> {
    let call = &Native::get().call;
    // SAFETY: the caller vouches for the list, whose items are taken once.
    unsafe {
        let items = (0..fetch!(call.list_len, list).unwrap_or(0))
            .filter_map(|index| Some(T::take(fetch!(call.list_item, list, index)?)))
            .collect();
        (call.delete_list)(list);
        items
    }
}

impl Argument for Ints {
    type Cpp = ArrayRef;

    unsafe fn take(word: u64) -> Self {
        // SAFETY: the word is an owned list.
        unsafe { take_list(word) }
    }

    fn to_cpp(&self) -> ArrayRef {
        ArrayRef(self.as_ptr().cast(), self.len())
    }
}

/// `c10::IListRef`, whose tag is zero when it is an array.
#[repr(C)]
pub struct ListRef(ArrayRef, i32);

pub struct Tensors {
    tensors: SmallVec<[Tensor; 4]>,
    /// The array of `at::Tensor` that C++ borrows, and the reference to it.
    for_cpp: std::cell::OnceCell<(Vec<*mut c_void>, ListRef)>,
}

impl Tensors {
    pub fn iter(&self) -> impl Iterator<Item = &Tensor> {
        self.tensors.iter()
    }
}

impl Argument for Tensors {
    type Cpp = *const ListRef;

    unsafe fn take(word: u64) -> Self {
        // SAFETY: the word is an owned list.
        Self { tensors: unsafe { take_list(word) }, for_cpp: Default::default() }
    }

    fn to_cpp(&self) -> *const ListRef {
        let list = || {
            // SAFETY: the handles are valid.
            let array: Vec<_> = self.iter().map(|tensor| unsafe { *tensor.handle() }).collect();
            let list = ListRef(ArrayRef(array.as_ptr().cast(), array.len()), 0);
            (array, list)
        };
        &self.for_cpp.get_or_init(list).1
    }
}

/// C++ returns tensors through memory, as C does a struct of this size. It fills only as many as it
/// has.
#[repr(C)]
pub struct Returned([std::mem::MaybeUninit<*mut c_void>; 3]);

impl Returned {
    /// # Safety
    ///
    /// There is a tensor at `index`, which is taken once.
    unsafe fn tensor(&self, index: usize) -> Tensor {
        // SAFETY: a handle is an `at::Tensor` made by `new`, and this moves one there.
        unsafe {
            let handle = (Native::get().call.operator_new)(size_of::<*mut c_void>());
            handle.write(self.0[index].assume_init());
            Tensor::new(handle)
        }
    }
}

pub trait Outcome {
    type Cpp;

    /// # Safety
    ///
    /// A stock kernel has just returned this.
    unsafe fn adopt(returned: Self::Cpp) -> Self;

    /// # Safety
    ///
    /// The stack has room for the results. `first` is the first argument.
    unsafe fn put<A: Argument>(self, stack: *mut u64, first: A);
}

/// An operator that works in place returns its first argument, a tensor.
impl Outcome for () {
    type Cpp = Handle;

    unsafe fn adopt(_: Handle) {}

    unsafe fn put<A: Argument>(self, _: *mut u64, first: A) {
        // Its handle is still the first word, which the dispatcher now takes back.
        std::mem::forget(first);
    }
}

impl Outcome for Tensor {
    type Cpp = Returned;

    unsafe fn adopt(returned: Returned) -> Self {
        // SAFETY: the kernel returns a tensor.
        unsafe { returned.tensor(0) }
    }

    unsafe fn put<A: Argument>(self, stack: *mut u64, _: A) {
        // SAFETY: the caller vouches for the room.
        unsafe { *stack = std::mem::ManuallyDrop::new(self).handle().expose_provenance() as u64 };
    }
}

impl Outcome for [Tensor; 2] {
    type Cpp = Returned;

    unsafe fn adopt(returned: Returned) -> Self {
        // GNU's `std::tuple` holds its members last first.
        let order = if cfg!(target_env = "gnu") { [1, 0] } else { [0, 1] };
        // SAFETY: the kernel returns two tensors.
        order.map(|index| unsafe { returned.tensor(index) })
    }

    unsafe fn put<A: Argument>(self, stack: *mut u64, _: A) {
        // SAFETY: the caller vouches for the room.
        self.into_iter()
            .enumerate()
            .for_each(|(index, tensor)| unsafe { tensor.put(stack.add(index), false) });
    }
}
