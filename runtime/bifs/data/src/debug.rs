//! What `erts_debug` can ask about how terms are laid out. The answers describe this runtime.

use beamc_abi::term::kind;
use beamc_term::{Atom, Bits, Term, View, atom};
use beamc_vm::{Bif, Cx, OrBadarg, natives};

natives! {
    "erts_debug" {
        "same"/2 => same,
        "flat_size"/1 => flat_size,
        "size_shared"/1 => size_shared,
        "copy_shared"/2 => copy_shared,
        "unaligned_bitstring"/2 => unaligned_bitstring,
    }
    "erts_internal" {
        "term_type"/1 => term_type,
    }
}

fn same<'p>(_: &Cx<'p>, a: Term<'p>, b: Term<'p>) -> Bif<bool> {
    Ok(a.raw() == b.raw())
}

fn flat_size<'p>(_: &Cx<'p>, term: Term<'p>) -> Bif<usize> {
    Ok(term.flat_size())
}

fn size_shared<'p>(_: &Cx<'p>, term: Term<'p>) -> Bif<usize> {
    Ok(term.shared_size())
}

fn copy_shared<'p>(cx: &Cx<'p>, term: Term<'p>, copy_literals: bool) -> Bif<Term<'p>> {
    Ok(cx.heap().copy_sharing(term, copy_literals))
}

/// The same bits, starting `offset` bits into a byte.
fn unaligned_bitstring<'p>(cx: &Cx<'p>, bits: Bits<'p>, offset: usize) -> Bif<Bits<'p>> {
    (1..8).contains(&offset).then_some(()).or_badarg()?;
    let bytes = bits.bytes();
    // Large enough for a buffer, which no collection realigns.
    let size = (bytes.len() + 1).max(beamc_abi::bits::HEAP_LIMIT_BYTES + 1);
    let shifted = cx.heap().binary_with(size, |out| {
        for (index, byte) in bytes.iter().enumerate() {
            out[index] |= byte >> offset;
            out[index + 1] = byte << (8 - offset);
        }
    });
    shifted.as_bits().and_then(|all| all.part(offset, bits.bit_len())).or_badarg()
}

fn term_type<'p>(_: &Cx<'p>, term: Term<'p>) -> Bif<Atom> {
    Ok(match term.view() {
        View::Small(_) => atom!("fixnum"),
        View::Big(_) => atom!("bignum"),
        View::Float(_) => atom!("hfloat"),
        View::Atom(_) => atom!("atom"),
        View::Reference(_) => atom!("reference"),
        View::ExternalReference(_) => atom!("external_reference"),
        View::Fun(fun) if fun.is_external() => atom!("export"),
        View::Fun(_) => atom!("fun"),
        View::Port(_) => atom!("port"),
        View::ExternalPort(_) => atom!("external_port"),
        View::Pid(_) => atom!("pid"),
        View::ExternalPid(_) => atom!("external_pid"),
        View::Tuple(_) => atom!("tuple"),
        View::Map(map) if map.as_flat().is_some() => atom!("flatmap"),
        View::Map(_) => atom!("hashmap"),
        View::Record(_) => atom!("record"),
        View::Nil => atom!("nil"),
        View::Cons(..) => atom!("list"),
        View::Bits(_) if term.kind() == Some(kind::HEAP_BITS) => atom!("heap_binary"),
        View::Bits(_) => atom!("sub_binary"),
    })
}
