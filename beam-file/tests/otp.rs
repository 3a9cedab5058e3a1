//! Decodes the modules of the installed OTP, and compares with what OTP itself says about them.

use std::process::Command;

use beamc_beam_file::bundle::{self, Wanted};
use beamc_beam_file::{Container, Error, Instruction, LiteralIndex, Module, Summary};
use beamc_etf::Value;
use flate2::Compression;
use flate2::read::ZlibEncoder;

/// Evaluates an Erlang expression on the stock VM.
fn erlang(expression: &str) -> Value {
    let program = format!(
        "io:setopts([{{encoding, latin1}}]), file:write(standard_io, term_to_binary(begin {expression} end)), halt()."
    );
    let output =
        Command::new("erl").args(["-noshell", "-eval", &program]).output().expect("erl is on PATH");
    Value::decode(&output.stdout).unwrap_or_else(|error| panic!("{error}: {output:?}"))
}

fn object_code(module: &str) -> Vec<u8> {
    erlang(&format!("element(2, code:get_object_code({module}))")).as_binary().unwrap().to_vec()
}

#[test]
fn every_installed_module_decodes_with_the_md5_that_beam_computes() {
    let files = erlang(
        r#"Prefix = filename:dirname(code:root_dir()),
           [begin {ok, Bytes} = file:read_file(F), {F, code:module_md5(Bytes)} end
            || F <- filelib:wildcard(Prefix ++ "/{erlang,elixir}/lib/*/ebin/*.beam")]"#,
    );
    let files = files.as_list().unwrap();
    assert!(files.len() > 200);
    for file in files {
        let [path, md5] = file.as_tuple().unwrap() else { panic!("{file}") };
        let bytes = std::fs::read(path.as_string().unwrap()).unwrap();
        let module = Module::parse(&bytes).unwrap_or_else(|error| panic!("{path}: {error}"));
        assert_eq!(md5.as_binary(), Some(&module.md5[..]), "{path}");
        let bundled = bundle::join([&bytes[..]]);
        assert_eq!(bundle::extract(&bundled, 0, Wanted::Whole).as_ref(), Some(&bytes), "{path}");
        let tables = bundle::extract(&bundled, 0, Wanted::Tables).unwrap();
        let [tables, whole] = [&tables, &bytes].map(|file| Container::open(file).unwrap());
        assert_eq!(tables.exports().unwrap(), whole.exports().unwrap(), "{path}");
        assert_eq!(tables.chunk("Attr"), whole.chunk("Attr"), "{path}");
        let summary = Summary::parse(&bytes).unwrap();
        assert_eq!(summary.has_on_load, module.on_load.is_some(), "{path}");
        assert!(summary.atoms.starts_with(&module.atoms), "{path}");
        for (index, literal) in (0..).map(LiteralIndex).zip(&module.literals) {
            assert_eq!(literal.encode(), module.encoded_literal(index), "{path}: {literal}");
        }
    }
}

#[test]
fn functions_and_instructions_agree_with_the_disassembler() {
    // A module without private appends, after which the decoder adds a move.
    let module = Module::parse(&object_code("erl_scan")).unwrap();
    let ours = module.functions.iter().map(|function| {
        let count = function
            .code
            .iter()
            .filter(|instruction| !matches!(instruction, Instruction::Line(_)))
            .count();
        let numbers = [function.arity.into(), function.entry.0.into(), count as i64];
        Value::tuple(
            [Value::atom(module.atom(function.name))].into_iter().chain(numbers.map(Value::Int)),
        )
    });
    let theirs = erlang(
        "[{Name, Arity, Entry, length([I || I <- Code, is_atom(I) orelse element(1, I) =/= line])}
          || {function, Name, Arity, Entry, Code} <- element(6, beam_disasm:file(code:which(erl_scan)))]",
    );
    assert_eq!(Value::list(ours), theirs);
}

#[test]
fn a_stripped_and_gzipped_module_is_the_same_module() {
    let stripped =
        erlang("{ok, {_, B}} = beam_lib:strip(element(2, code:get_object_code(queue))), B");
    let stripped = Module::parse(stripped.as_binary().unwrap()).unwrap();
    assert_eq!(stripped.md5, Module::parse(&object_code("queue")).unwrap().md5);
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    let original = erlang(
        "{ok, {_, B}} = beam_lib:strip(element(2, code:get_object_code(pool))), zlib:gunzip(B)",
    );
    let original = original.as_binary().unwrap();
    assert_eq!(Module::parse(b"-module(m).").unwrap_err(), Error::NotBeam);
    for position in 0..original.len() {
        assert!(Module::parse(&original[..position]).is_err());
        for change in [0x01, 0x18, 0xff] {
            let mut damaged = original.to_vec();
            damaged[position] ^= change;
            if Module::parse(&damaged).is_ok() {
                assert!(Summary::parse(&damaged).is_ok(), "byte {position}");
            }
        }
    }
}

#[test]
fn code_from_other_releases_says_so() {
    let original = object_code("queue");
    let code = original.windows(4).position(|window| window == b"Code").unwrap() + 8;
    let with_byte = |offset: usize, byte| {
        let mut changed = original.clone();
        changed[code + offset] = byte;
        Module::parse(&changed).unwrap_err()
    };
    assert_eq!(with_byte(11, 200), Error::TooNew { opcode: 200 });
    assert_eq!(with_byte(20, 103), Error::TooOld { opcode: Some(103) });
}

#[test]
fn a_bundle_gives_back_damaged_files_exactly() {
    let whole = object_code("orddict");
    let whole = Container::open(&whole).unwrap();
    let whole = Container::write(whole.chunks().filter(|(name, _)| !name.starts_with(b"D")));
    let changed = |at: usize| {
        let mut file = whole.clone();
        file[at] = file[at].wrapping_mul(31).wrapping_add(at as u8);
        file
    };
    let cut = |at: usize| whole[..at].to_vec();
    for at in 0..whole.len() {
        let files = [changed(at), cut(at), whole.clone()];
        let bundled = bundle::join(files.iter().map(Vec::as_slice));
        let extracted = (0..4).map_while(|index| bundle::extract(&bundled, index, Wanted::Whole));
        assert!(extracted.eq(files), "byte {at}");
    }
}

#[test]
fn a_bundled_module_compresses_better() {
    let compressed = |bytes: &[u8]| {
        std::io::copy(&mut ZlibEncoder::new(bytes, Compression::best()), &mut std::io::sink())
            .unwrap()
    };
    let file = object_code("erl_lint");
    let file = Container::open(&file).unwrap();
    let file = Container::write(file.chunks().filter(|(name, _)| !name.starts_with(b"D")));
    assert!(compressed(&bundle::join([&file[..]])) < compressed(&file) * 4 / 5);
}
