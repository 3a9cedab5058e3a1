//! Transformations of one function. [`crate::optimiser`] puts them in order.

mod floats;
mod fold;
mod inline;
mod polls;
mod recursion;
mod results;
mod sink;
mod thread;
mod tidy;
mod wrapping;

pub use floats::unbox_floats;
pub use fold::fold;
pub use inline::inline;
pub use polls::place_polls;
pub use recursion::{loop_recursion, recursive_calls};
pub use results::unpack_results;
pub use sink::sink_into_errors;
pub use thread::thread_jumps;
pub use tidy::tidy;
pub use wrapping::wrap_arithmetic;
