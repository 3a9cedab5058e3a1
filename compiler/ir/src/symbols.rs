//! The symbols by which generated objects refer to each other.

use std::fmt::Write;

use beamc_abi::symbol::NATIVE_PREFIX;

use crate::module::{FunctionName, Tables, Variant};

/// The code of a function as its module defines it.
pub fn function(module: &str, function: &str, arity: u8) -> String {
    format!("{}:{}/{arity}", escape(module), escape(function))
}

/// The code of any function that is compiled into `owner`.
pub fn variant(tables: &Tables, owner: &str, name: FunctionName) -> String {
    let (module, function_name, arity) = tables.spell(name.mfa);
    let original = function(module, function_name, arity);
    match name.variant {
        Variant::Original => original,
        Variant::Closure => format!("{original}.closure"),
        Variant::Specialised(number) => format!("{original}.{}.{number}", escape(owner)),
    }
}

/// The entry of an export. The image defines it.
pub fn export(module: &str, function_name: &str, arity: u8) -> String {
    format!("export:{}", function(module, function_name, arity))
}

/// The entries of a module's funs, as one array in the order of its fun table. The module's data
/// object defines it.
pub fn funs(module: &str) -> String {
    format!("funs:{}", escape(module))
}

/// The slots for a module's third-party NIFs. The image defines it.
pub fn nif_slots(module: &str) -> String {
    format!("nifs:{}", escape(module))
}

/// The start of a module's literals. The module's data object defines it.
pub fn literals(module: &str) -> String {
    format!("literals:{}", escape(module))
}

/// A native function. The runtime defines it. Only OTP's own names get here.
pub fn native(module: &str, function: &str, arity: u8) -> String {
    format!("{NATIVE_PREFIX}{module}:{function}/{arity}")
}

/// An atom may hold any text, but linkers read `@` as a version, and LLVM keeps names that start
/// with `.L` or `llvm.` for itself.
pub fn escape(name: &str) -> String {
    let reserved = name.starts_with('.') || name.starts_with("llvm.");
    let mut escaped = String::with_capacity(name.len());
    for (position, byte) in name.bytes().enumerate() {
        let plain = byte.is_ascii_alphanumeric() || b"_-./".contains(&byte);
        if plain && !(reserved && position == 0) {
            escaped.push(byte as char);
        } else {
            write!(escaped, "%{byte:02x}").expect("writing to a string");
        }
    }
    escaped
}
