//! Decodes the modules of the installed OTP, and compares with what OTP itself says about them.

use std::process::Command;

use beamc_beam_file::{Error, Instruction, LiteralIndex, Module, Summary};
use beamc_etf::Value;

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
