//! `erlang:decode_packet/3`.

use beamc_packet::{Framing, Length, Packet, PacketType};
use beamc_term::{Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, natives};

natives! {
    "erlang" {
        "decode_packet"/3 => decode_packet,
    }
}

const TYPES: [(Term<'static>, PacketType); 16] = [
    (Term::small(0), PacketType::Raw),
    (Term::small(1), PacketType::Length1),
    (Term::small(2), PacketType::Length2),
    (Term::small(4), PacketType::Length4),
    (atom!("raw").term(), PacketType::Raw),
    (atom!("asn1").term(), PacketType::Asn1),
    (atom!("sunrm").term(), PacketType::SunRm),
    (atom!("cdr").term(), PacketType::Cdr),
    (atom!("fcgi").term(), PacketType::Fcgi),
    (atom!("line").term(), PacketType::Line),
    (atom!("tpkt").term(), PacketType::Tpkt),
    (atom!("http").term(), PacketType::Http),
    (atom!("httph").term(), PacketType::HttpHeaders),
    (atom!("http_bin").term(), PacketType::HttpBin),
    (atom!("httph_bin").term(), PacketType::HttpHeadersBin),
    (atom!("ssl_tls").term(), PacketType::SslTls),
];

fn framing(kind: PacketType, options: Term<'_>) -> Option<Framing> {
    let mut framing = Framing::new(kind);
    for option in options.try_items() {
        let [name, value] = option.ok()?.as_array()?;
        if name == atom!("packet_size") {
            framing.packet_size = value.as_int()?;
        } else if name == atom!("line_length") {
            framing.line_length = value.as_int()?;
        } else if name == atom!("line_delimiter") && kind == PacketType::Line {
            framing.line_delimiter = value.as_int()?;
        } else {
            return None;
        }
    }
    Some(framing)
}

fn decode_packet<'p>(
    cx: &Cx<'p>,
    kind: Term<'p>,
    data: Term<'p>,
    options: Term<'p>,
) -> Bif<Term<'p>> {
    let heap = cx.heap();
    let known = TYPES.iter().find(|(name, _)| *name == kind);
    let &(_, kind) = known.ok_or_else(|| cx.badarg_because(atom!("badopt")))?;
    let mut framing = framing(kind, options).or_badarg()?;
    let (bits, bytes) = data.as_bits().zip(data.as_binary()).or_badarg()?;
    let length = match framing.length(&bytes) {
        Length::Known(length) if length <= bytes.len() => length,
        Length::Known(length) => return Ok(heap.make((atom!("more"), length))),
        Length::Unknown => return Ok(heap.make((atom!("more"), atom!("undefined")))),
        Length::Invalid => return Ok(heap.make((atom!("error"), atom!("invalid")))),
    };
    let share = |part: &[u8]| {
        let offset = part.as_ptr().addr() - bytes.as_ptr().addr();
        heap.slice(bits.byte_part(offset, part.len()).expect("a part of the data"))
    };
    let packet = match framing.decode(&bytes[..length]) {
        Packet::Data(body) => share(body),
        Packet::Http(line) => line.to_term(heap, kind.has_binary_strings()),
        Packet::Tls(record) => record.to_term(heap, Term::NIL),
    };
    Ok(heap.make((atom!("ok"), packet, share(&bytes[length..]))))
}
