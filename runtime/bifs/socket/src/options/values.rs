//! The values of options, between terms and the kernel's bytes.

use beamc_term::{Heap, Term, atom, iolist};

use crate::address::{decode_ipv4, decode_ipv6, encode_ipv4};
use crate::names::{Names, field, integer_at, record, text};
use crate::{control, service_type};

#[derive(Clone, Copy)]
pub enum Value {
    Boolean,
    Integer,
    Unsigned,
    /// An integer, of which some have names.
    Named(Names),
    TypeOfService,
    Protocol,
    /// An integer up to 255, or `default`.
    Hops,
    /// The name of an interface.
    Device,
    /// The name of a congestion control algorithm.
    Algorithm,
    Linger,
    Ipv4,
    /// A map with these keys, each an IPv4 address.
    Ipv4Fields(&'static [&'static str]),
    SourceFilter,
    Ipv6Membership,
    ControlMessages,
}

const FILTER_MODES: Names = Names(&[("exclude", 0), ("include", 1)]);

/// Iodata as it is, and an integer or boolean as an `int`.
pub fn decode_native(term: Term<'_>) -> Option<Vec<u8>> {
    let other = || Value::Integer.decode(term).or_else(|| Value::Boolean.decode(term));
    iolist::bytes(term).map(Into::into).or_else(other)
}

impl Value {
    pub fn decode(self, term: Term<'_>) -> Option<Vec<u8>> {
        let integer = |number: i32| number.to_ne_bytes().to_vec();
        Some(match self {
            Value::Boolean => integer(term.as_bool()?.into()),
            Value::Integer | Value::Protocol => integer(term.as_int()?),
            Value::Unsigned => term.as_int::<u32>()?.to_ne_bytes().into(),
            Value::Named(names) => integer(names.decode(term)?),
            Value::TypeOfService => integer(service_type::decode(term)?),
            Value::Hops if term == atom!("default") => integer(-1),
            Value::Hops => integer(term.as_int::<u8>()?.into()),
            Value::Device | Value::Algorithm => {
                let name = text(term).or_else(|| Some(term.as_binary()?.into()))?;
                (name.len() < self.size()?).then_some(name)?
            }
            Value::Linger if term == atom!("abort") => [integer(1), integer(0)].concat(),
            Value::Linger => {
                let seconds = field(term, "linger")?.as_int().filter(|&seconds| seconds >= 0)?;
                [Value::Boolean.decode(field(term, "onoff")?)?, integer(seconds)].concat()
            }
            Value::Ipv4 => decode_ipv4(term)?.into(),
            Value::Ipv4Fields(keys) => addresses(keys.iter().map(|key| field(term, key)))?,
            Value::SourceFilter if term == atom!("null") => Vec::new(),
            Value::SourceFilter => {
                let group = Value::Ipv4Fields(&["multiaddr", "interface"]).decode(term)?;
                let mode = FILTER_MODES.number(field(term, "mode")?.as_atom()?.name())?;
                let sources = addresses(field(term, "slist")?.try_items().map(Result::ok))?;
                [group, integer(mode), integer((sources.len() / 4).try_into().ok()?), sources]
                    .concat()
            }
            Value::Ipv6Membership => {
                let interface = Value::Unsigned.decode(field(term, "interface")?)?;
                [&decode_ipv6(field(term, "multiaddr")?)?[..], &interface].concat()
            }
            Value::ControlMessages => return None,
        })
    }

    /// How much room the kernel needs for it, if that is fixed.
    pub fn size(self) -> Option<usize> {
        match self {
            Value::ControlMessages => None,
            Value::Device => Some(libc::IFNAMSIZ),
            Value::Algorithm => Some(256),
            Value::Linger => Some(8),
            _ => Some(4),
        }
    }

    pub fn encode<'h>(self, heap: &'h Heap, bytes: &[u8]) -> Option<Term<'h>> {
        // The kernel gives nothing for some options that are not set.
        let integer = || if bytes.is_empty() { Some(0) } else { integer_at(bytes, 0) };
        Some(match self {
            Value::Boolean => heap.make(integer()? != 0),
            Value::Integer | Value::Protocol | Value::Hops => heap.make(integer()?),
            Value::Unsigned => heap.make(integer()? as u32),
            Value::Named(names) => names.encode(integer()?),
            Value::TypeOfService => service_type::encode(heap, integer()?),
            // OTP leaves the kernel's zeros after these names, less one.
            Value::Device => heap.byte_list(bytes, Term::NIL),
            Value::Algorithm => {
                heap.byte_list(bytes.strip_suffix(&[0]).unwrap_or(bytes), Term::NIL)
            }
            Value::Linger => {
                let (on, seconds) = (heap.make(integer()? != 0), heap.make(integer_at(bytes, 4)?));
                record(heap, [("onoff", on), ("linger", seconds)])
            }
            Value::Ipv4 => encode_ipv4(heap, bytes)?,
            Value::ControlMessages => control::encode_all(heap, bytes),
            Value::Ipv4Fields(_) | Value::SourceFilter | Value::Ipv6Membership => return None,
        })
    }
}

fn addresses<'h>(terms: impl Iterator<Item = Option<Term<'h>>>) -> Option<Vec<u8>> {
    Some(terms.map(|term| decode_ipv4(term?)).collect::<Option<Vec<_>>>()?.into_flattened())
}
