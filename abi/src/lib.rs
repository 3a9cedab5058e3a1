//! What generated code and the runtime agree on.
