//! Compares encoding, decoding and printing with the stock VM.

use std::process::Command;

use beamc_etf::{Envelope, Error, MAX_DEPTH, Token, Value, compress, write};

const TERMS: &str = r#"[0, 255, 256, -1, 2147483647, 2147483648, -2147483649, 1 bsl 63, -(1 bsl 63), -(1 bsl 63) - 1,
    10000000000000000000000000000000000000001, 1 bsl 2100, 0.0, -0.0, 1.5, 1.0e100, a, 'A b', 'end', '', [], "text\n", [1|2],
    [256,a], {}, {a,{b}}, #{}, #{k => [v]}, <<>>, <<"bytes">>, <<1,2>>, <<1,5:3>>, fun lists:map/2,
    list_to_tuple(lists:seq(1, 256))]"#;

/// The binaries in the list that an Erlang expression gives.
fn binaries(expression: &str) -> Vec<Vec<u8>> {
    let program = format!(
        "io:setopts([{{encoding, latin1}}]), file:write(standard_io, term_to_binary({expression})), halt()."
    );
    let output =
        Command::new("erl").args(["-noshell", "-eval", &program]).output().expect("erl is on PATH");
    let list = Value::decode(&output.stdout).unwrap_or_else(|error| panic!("{error}: {output:?}"));
    list.as_list().unwrap().iter().map(|item| item.as_binary().unwrap().to_vec()).collect()
}

#[test]
fn encodes_and_prints_as_beam_does() {
    let encoded = binaries(&format!("[term_to_binary(T) || T <- {TERMS}]"));
    let printed =
        binaries(&format!("[iolist_to_binary(io_lib:format(\"~0p\", [T])) || T <- {TERMS}]"));
    for (bytes, text) in encoded.iter().zip(printed) {
        let value = Value::decode(bytes).unwrap();
        assert_eq!(&value.encode(), bytes, "{value}");
        assert_eq!(value.to_string().into_bytes(), text, "{value}");
        assert!((0..bytes.len()).all(|len| Value::decode(&bytes[..len]).is_err()), "{value}");
    }
}

#[test]
fn every_option_decodes_to_the_same_value() {
    let term = format!(
        "{{{TERMS}, list_to_atom([229]), list_to_atom(lists:duplicate(255, 955)), lists:duplicate(70000, 1)}}"
    );
    let forms = binaries(&format!(
        "[term_to_binary({term}, O) || O <- [[], [compressed], [{{minor_version, 0}}]]]"
    ));
    for form in &forms {
        assert_eq!(Value::decode(form).unwrap().encode(), forms[0]);
    }
    let mut compressed = compress(&forms[0], 6).unwrap();
    let len = compressed.len();
    compressed.extend(b"trailing");
    let envelope = Envelope::open(&compressed).unwrap();
    assert_eq!((envelope.body(), envelope.used(&envelope.reader())), (&forms[0][1..], len));
}

#[test]
fn identifiers_and_funs_are_written_as_they_were_read() {
    for bytes in binaries(
        "[term_to_binary(T) || T <- [self(), make_ref(), hd(erlang:ports()), fun() -> self() end]]",
    ) {
        let envelope = Envelope::open(&bytes).unwrap();
        let (mut reader, mut out) = (envelope.reader(), Vec::new());
        match reader.token().unwrap() {
            Token::Pid(pid) => write::pid(&mut out, &pid),
            Token::Port(port) => write::port(&mut out, &port),
            Token::Reference(reference) => write::reference(&mut out, &reference),
            Token::Fun(fun) => {
                let size_field = write::begin_fun(&mut out, &fun);
                out.extend(reader.rest());
                write::end_fun(&mut out, size_field);
            }
            other => panic!("{other:?}"),
        }
        assert_eq!(out, envelope.body());
        assert_eq!(Value::decode(&bytes).unwrap().encode(), bytes);
    }
}

#[test]
fn equality_is_exact_and_ignores_the_order_of_pairs() {
    let (a, b) = ((Value::atom("a"), Value::Int(1)), (Value::atom("b"), Value::Int(2)));
    let set = std::collections::HashSet::from([Value::Map(vec![a.clone(), b.clone()])]);
    assert!(set.contains(&Value::Map(vec![b, a.clone()])));
    assert_ne!(Value::Float(0.0), Value::Float(-0.0));
    assert!(Value::decode(&Value::Map(vec![a.clone(), a]).encode()).is_err());
}

#[test]
fn claimed_sizes_and_depth_are_bounded() {
    assert_eq!(Value::decode(&[131, 105, 255, 255, 255, 255, 106]), Err(Error::Truncated));
    let nested = |depth| [&[131][..], &[104, 1].repeat(depth), &[106]].concat();
    assert!(Value::decode(&nested(MAX_DEPTH)).is_ok());
    assert_eq!(Value::decode(&nested(MAX_DEPTH + 1)), Err(Error::TooDeep));
    let cells = [&[131][..], &[108, 0, 0, 0, 1, 97, 7].repeat(100_000), &[106]].concat();
    assert_eq!(Value::decode(&cells).unwrap().as_list().unwrap().len(), 100_000);
}
