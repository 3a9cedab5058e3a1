//! Every function that OTP 28 implements in C, whether or not this runtime has it yet.
//!
//! Each line of `natives.txt` holds a module, a kind, and functions of that kind.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeKind {
    /// An operator or guard BIF: a leaf whose result depends on its arguments alone.
    Guard,
    /// A BIF that only returns or fails, so compiled code calls it as a plain C function.
    Leaf,
    /// A BIF that may also wait, collect or call Erlang. It is called through its export.
    Bif,
    /// Replaces the body of a function in its module. It may do all that a BIF may.
    Nif,
}

#[derive(Clone, Copy, Debug)]
pub struct NativeFunction {
    pub module: &'static str,
    pub function: &'static str,
    pub arity: u8,
    pub kind: NativeKind,
}

pub fn all() -> impl Iterator<Item = NativeFunction> {
    include_str!("natives.txt").lines().flat_map(|line| {
        let mut words = line.split(' ');
        let module = words.next().expect("a module starts the line");
        let kind = match words.next() {
            Some("guard") => NativeKind::Guard,
            Some("leaf") => NativeKind::Leaf,
            Some("bif") => NativeKind::Bif,
            Some("nif") => NativeKind::Nif,
            other => panic!("{other:?} is not a kind of native function"),
        };
        words.map(move |word| {
            let (function, arity) = word.rsplit_once('/').expect("written as name/arity");
            NativeFunction { module, function, arity: arity.parse().expect("an arity"), kind }
        })
    })
}
