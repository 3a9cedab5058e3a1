//! Symbols that cross between generated objects and the runtime.

/// Followed by `module:function/arity`: a [`crate::context::Native`] defined by the runtime.
/// Instruction natives use [`crate::instruction::MODULE`] as their module and `/0` as their arity.
pub const NATIVE_PREFIX: &str = "beamc_native:";

/// The [`crate::image::Image`], defined by the image object.
pub const IMAGE: &str = "beamc_image";

/// Called like an Erlang function, with a [`crate::context::Request`] stored in the process.
pub const SUSPEND: &str = "beamc_suspend";

/// The code of every entry that is not compiled. Called like an Erlang function, it runs the
/// `native` of the callee's entry, and carries out whatever that asks for in place of a value.
pub const CALL_NATIVE: &str = "beamc_call_native";

/// The native of an export whose module is not loaded or lacks the function.
pub const UNDEFINED: &str = "beamc_undefined";

/// The native of an export that OTP implements in C and this runtime does not implement.
pub const UNWRITTEN: &str = "beamc_unwritten";

/// The native of an export or a fun whose machine code the build left out. It has the function
/// interpreted.
pub const TRIMMED: &str = "beamc_trimmed";

/// On x86-64, follows the name of a C function to name a stub that calls it and keeps the caller's
/// registers. There is one for each of [`GROW_HEAP`], [`COMPARE`], [`EXACTLY_EQUAL`] and
/// [`MAP_GET_HINTED`], and for the next two, which exist only in that form.
pub const KEEPING_SUFFIX: &str = "_keeping";

/// As [`GROW_HEAP`], for no more than the slack.
pub const GROW_HEAP_A_LITTLE: &str = "beamc_grow_heap_a_little";

/// Calls the guard, leaf or instruction native that it is given.
pub const ANY_NATIVE: &str = "beamc_any_native";

/// `fn(process, heap_top, words) -> heap_top`: moves to a chunk with room for `words`, at least
/// the slack, and with `top <= limit`. Never collects.
pub const GROW_HEAP: &str = "beamc_grow_heap";

/// `fn(a, b) -> i64`: the sign says how `a` compares with `b`, as `<` and `==` see it.
pub const COMPARE: &str = "beamc_compare";

/// `fn(a, b) -> u64`: 1 if `a =:= b`, else 0.
pub const EXACTLY_EQUAL: &str = "beamc_exactly_equal";

/// `fn(map, key) -> term`: the value, or `NONE`.
pub const MAP_GET: &str = "beamc_map_get";

/// `fn(map, key, hint: *const AtomicU8) -> term`: as [`MAP_GET`] for an immediate key. If a flat
/// map has the key, its index is left in `hint` for the call site to try first next time.
pub const MAP_GET_HINTED: &str = "beamc_map_get_hinted";

/// `fn(term) -> f64`: a number as a float. Infinite if it is not a number or is too large.
pub const TO_FLOAT: &str = "beamc_to_float";

/// `fn(bit_address, bit_address, bits) -> u64`: 1 if the two runs of bits are equal, else 0.
pub const BITS_EQUAL: &str = "beamc_bits_equal";

/// `fn(start, end, form, flags) -> u64`: decodes one character of UTF-`form` (8, 16 or 32) between
/// two bit addresses. Gives `character << 8 | bits used`, or 0.
pub const DECODE_UTF: &str = "beamc_decode_utf";
