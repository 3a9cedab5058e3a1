//! Transformations of one function. [`crate::optimiser`] puts them in order.

mod floats;
mod fold;
mod inline;
mod recursion;
mod thread;
mod tidy;

pub use floats::unbox_floats;
pub use fold::fold;
pub use inline::inline;
pub use recursion::loop_recursion;
pub use thread::thread_jumps;
pub use tidy::tidy;
