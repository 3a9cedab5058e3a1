//! The operands of instructions. Every index is valid for the [`Module`](crate::Module) it came from.

/// X, Y and float register numbers are all below this.
pub const MAX_REGISTERS: u16 = 1024;

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices! {
    /// Into `Module::atoms`, from zero.
    AtomIndex,
    /// Into `Module::literals`.
    LiteralIndex,
    /// Into `Module::imports`.
    ImportIndex,
    /// Into `Module::lambdas`.
    LambdaIndex,
    /// Into `Module::functions`.
    FunctionIndex,
    /// Into `Module::records`.
    RecordIndex,
    /// Into `Module::types`.
    TypeIndex,
    /// Below `Module::label_count`, and defined in the function that uses it.
    Label,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Register {
    X(u16),
    Y(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatRegister(pub u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// With the type that the Erlang compiler proved it has at this instruction, if it recorded one.
    Register(Register, Option<TypeIndex>),
    Atom(AtomIndex),
    /// Any `i64`, so not always a small integer. Larger ones are literals.
    Integer(i64),
    Nil,
    Literal(LiteralIndex),
}

/// Heap space that the following instructions will use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HeapNeed {
    /// List cells (2 each), tuples (1 + arity) and the captured values of funs.
    pub words: u32,
    pub floats: u32,
    pub funs: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// Into `Module::files`.
    pub file: u32,
    pub line: u32,
}

/// A range of bytes of `Module::strings`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StringRef {
    pub offset: u32,
    pub len: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BitFlags {
    /// Set for `native` too: every supported target is little-endian.
    pub little: bool,
    pub signed: bool,
}
