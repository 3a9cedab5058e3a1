//! Instruction natives: the parts of BEAM instructions that compiled code leaves to the runtime.
//!
//! Each has the signature of any [`crate::context::Native`]. It returns a value or fails, and never
//! asks for anything else. Counts, bit addresses and flags are passed as small integers.

pub const MODULE: &str = "$instruction";

macro_rules! instruction_natives {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum InstructionNative {
            $($(#[$doc])* $variant,)*
        }

        impl InstructionNative {
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

instruction_natives! {
    /// `(map, count, key, value, ...)`: `Map#{Key => Value, ...}`. Keys come in any order and may
    /// repeat; the last wins. `map` is a map.
    MapAssociate = "map_associate",
    /// `(map, count, key, value, ...)`: `Map#{Key := Value, ...}`. Fails with `{badkey, Key}`.
    MapUpdate = "map_update",
    /// `(bit_address, bits, flags)`: the integer there.
    BitsInteger = "bits_integer",
    /// `(bit_address, bits, flags)`: the float there. Fails if there is none.
    BitsFloat = "bits_float",
    /// `(count, segment, value, size, ...)`: see [`crate::bits::Segment`]. Fails with BEAM's reason
    /// and `error_info`.
    BitsBuild = "bits_build",
    /// `(bytes)`: an empty appendable binary. `bytes` is a hint and may be any term.
    BitsWritable = "bits_writable",
    /// `(raw_trace)`: the stack trace as a list.
    BuildStacktrace = "build_stacktrace",
    /// `(class, reason, raw_trace)`: the value of a `catch` expression that caught this.
    CaughtValue = "caught_value",
    /// `(module, function, arity)`: the fun inside that export, or one that handles its absence.
    /// Fails if a name is not an atom, and for the BIFs that only raise, whose caller keeps its frame.
    Resolve = "resolve",
    /// `(module, function, arguments)`: fails unless `apply/3` would call a BIF that only raises.
    ApplyRaises = "apply_raises",
    /// `()`: the message under the receive cursor. Fails if there is none.
    ReceivePeek = "receive_peek",
    /// `()`: moves the cursor to the next message.
    ReceiveNext = "receive_next",
    /// `()`: takes the message under the cursor, rewinds the cursor and cancels the timer.
    ReceiveRemove = "receive_remove",
    /// `(timeout)`: starts the timer unless it runs. `true` if the time is up, `false` if the
    /// process should wait. Fails with `timeout_value`.
    ReceiveTimer = "receive_timer",
    /// `()`: the receive timed out. Rewinds the cursor and clears the timer.
    ReceiveTimeout = "receive_timeout",
    /// `()`: an immediate that marks the present end of the mailbox.
    MarkerReserve = "marker_reserve",
    /// `(marker, reference)`: no message before the marker can hold the reference.
    MarkerBind = "marker_bind",
    /// `(reference)`: forgets the reference's marker, if it has one.
    MarkerClear = "marker_clear",
    /// `(reference)`: moves the cursor to the reference's marker, if it has one.
    MarkerUse = "marker_use",
    /// `(declaration, count, field, value, ...)`: a record of the calling module. Fails with
    /// `badfield` or `novalue`.
    RecordCreate = "record_create",
    /// `({Module, Name}, count, field, value, ...)`: as `RecordCreate`, for a record that the
    /// loaded version of a module exports. Fails with `badrecord` if there is none.
    RecordCreateExported = "record_create_exported",
    /// `(record, count, field, value, ...)`. Fails with `badfield`.
    RecordUpdate = "record_update",
    /// `(term, id, field)`: `Term#Id.field`. The id is a name, `{Module, Name}`, or for any record
    /// `'_'` or `[]`. Fails with `badrecord` or `badfield`.
    RecordField = "record_field",
    /// `(record, module, name)`: fails unless the record is `#Module:Name{}`.
    RecordIsNamed = "record_is_named",
    /// `(record, module)`: fails unless the record is exported or belongs to the module, which
    /// may be `[]` for none.
    RecordIsAccessible = "record_is_accessible",
}
