//! What runs generated code: its stacks, the switch between processes, and the walk over frames.

pub(crate) mod sites;
pub(crate) mod stack;
pub(crate) mod switch;
pub(crate) mod walk;
