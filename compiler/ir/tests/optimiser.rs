//! What the optimiser makes of small programs. `UPDATE_EXPECT=1` refreshes the listings.
//! `tests/programs/optimiser.erl` at the top of the repository runs the same patterns.

use std::process::Command;

use beamc_beam_file::Module;
use expect_test::{Expect, expect};

struct Alone;

impl beamc_ir::Program for Alone {
    fn release(&self) -> beamc_abi::Release {
        beamc_abi::Release::Otp28
    }

    fn binds_directly(&self, _: &str, _: &str, _: u8) -> bool {
        false
    }

    fn library(&self, _: &str) -> Option<&Module> {
        None
    }
}

/// Compiles `source`, which exports `f/1`.
fn erlc(source: &str) -> Module {
    let directory = tempfile::tempdir().unwrap();
    let text = format!("-module(m). -export([f/1]). {source}\n");
    std::fs::write(directory.path().join("m.erl"), text).unwrap();
    assert!(Command::new("erlc").arg("m.erl").current_dir(&directory).status().unwrap().success());
    Module::parse(&std::fs::read(directory.path().join("m.beam")).unwrap()).unwrap()
}

/// Compares the listing of the function `shown`.
fn check(source: &str, shown: &str, expected: Expect) {
    let module = beamc_ir::compile(&erlc(source), &Alone).unwrap();
    let function = module.functions.iter().find(|found| module.tables.show(found.name) == shown);
    expected.assert_eq(&module.tables.listing(function.expect("the function is kept")));
}

#[test]
fn a_loop_that_changes_the_stack_is_refused() {
    use beamc_beam_file::Instruction::{Jump, TryEnd};
    let mut beam = erlc("f(X) -> try X:g() of _ -> X:h() catch _:_ -> X end.");
    let function = &mut beam.functions[0];
    let end = function.code.iter().position(|instruction| matches!(instruction, TryEnd { .. }));
    function.code[end.unwrap()] = Jump(function.entry);
    let error = beamc_ir::compile(&beam, &Alone).err().unwrap().to_string();
    assert_eq!(error, "cannot compile m:f/1: its stack differs each time round a loop");
}

#[test]
fn a_result_tuple_of_an_inlined_function_is_never_built() {
    let source = "f(X) -> case g(X) of {ok, V} -> V; error -> none end.
                  g([V | _]) -> {ok, V}; g(_) -> error.";
    check(
        source,
        "m:f/1",
        expect![[r#"
        fn m:f/1
        b0(%0):
          if cons %0 -> b1, b2
        b1():
          %1 = Head %0
          return %1
        b2():
          return none
    "#]],
    );
}

#[test]
fn an_inlined_call_keeps_the_frames_that_beam_shows() {
    let source = "f(X) -> {body(X), tail(X)}.
                  body(X) -> [other:g(X)].
                  tail(X) -> other:h(X).";
    check(
        source,
        "m:f/1",
        expect![[r#"
        fn m:f/1
        b0(%0):
          call export other:g/1 [body:2, f:1] %0 -> b1
        b1(%1):
          %2 = MakeCons %1, []
          call export other:h/1 [f:1] %0 -> b2
        b2(%3):
          %4 = MakeTuple %2, %3
          return %4
    "#]],
    );
}

#[test]
fn a_higher_order_function_is_copied_for_its_fun_and_runs_as_a_loop() {
    let source = "f({F, L}) -> map(F, L); f(L) -> map(fun(X) -> {L, X} end, L).
                  map(F, [H | T]) -> [F(H) | map(F, T)]; map(_, _) -> [].";
    check(
        source,
        "m:map/2.0",
        expect![[r#"
        fn m:map/2.0
        b0(%0, %1):
          assume %0 is fun m:-f/1-fun-0-/2
          if cons %1 -> b1, b3
        b1():
          %3 = Head %1
          %4 = Tail %1
          %5 = Captured(0) %0
          %6 = MakeTuple %5, %3
          call recurse [map:2] %0, %4 -> b2
        b2(%7):
          %8 = MakeCons %6, %7
          return %8
        b3():
          return []
    "#]],
    );
}

#[test]
fn arithmetic_on_known_ranges_has_no_checks() {
    check(
        "f(<<A, B>>) -> A * 256 + B; f(_) -> 0.",
        "m:f/1",
        expect![[r#"
        fn m:f/1
        b0(%0):
          if bits %0 -> b1, b3
        b1():
          %1 = StartMatch %0
          %2 = Cursor %1
          %3 = MatchEnd %1
          %4 = Word(Subtract) %3, %2
          if WordEqual %4, #16 -> b2, b3
        b2():
          %5 = ReadInteger { bits: 8, little: false, signed: false } %2
          %6 = Word(Add) %2, #8
          %7 = ReadInteger { bits: 8, little: false, signed: false } %6
          %8 = Word(Add) %6, #8
          %9 = SetCursor %1, %8
          %10 = Small(Multiply) %5, 256
          %11 = Small(Add) %10, %7
          return %11
        b3():
          return 0
    "#]],
    );
}

#[test]
fn a_product_that_is_masked_may_wrap() {
    check(
        "f(X) -> (X * 6364136223846793) band 16#FFFFFFFF.",
        "m:f/1",
        expect![[r#"
        fn m:f/1
        b0(%0):
          check Wrapping(Multiply) %0, 6364136223846793 -> b1, b5
        b1(%1):
          check Arithmetic(And) %1, 4294967295 -> b2, b3
        b2(%2):
          return %2
        b3():
          call native erlang:band/2 [f:1] %1, 4294967295 -> b4
        b4(%3):
          unreachable
        b5():
          call native erlang:*/2 [f:1] %0, 6364136223846793 -> b6
        b6(%4):
          unreachable
    "#]],
    );
}

#[test]
fn a_private_function_returns_its_tuple_in_registers() {
    let source = "f(L) -> split(L).
                  split([A, B | T]) -> {As, Bs} = split(T), {[A | As], [B | Bs]};
                  split(L) -> {L, []}.";
    check(
        source,
        "m:split/1",
        expect![[r#"
        fn m:split/1
        b0(%0):
          if cons %0 -> b1, b4
        b1():
          %1 = Head %0
          %2 = Tail %0
          if cons %2 -> b2, b4
        b2():
          %3 = Head %2
          %4 = Tail %2
          call recurse [split:2] %4 -> b3
        b3(%5, %6):
          %7 = MakeCons %1, %5
          %8 = MakeCons %3, %6
          return %7, %8
        b4():
          return %0, []
    "#]],
    );
}

#[test]
fn a_private_function_is_spared_its_poll_unless_a_loop_would_have_none() {
    use beamc_ir::function::OnEntry::{Count, Poll};
    // Too long to be inlined.
    let work = "o:a(), o:b(), o:c(), o:d(), o:e(), o:f()";
    let source = format!(
        "f(X) -> once(X), once(X), ping(X), pong(X), spin(X).
         once(X) -> {work}, o:g(X).
         ping(0) -> 0; ping(X) -> {work}, pong(X).
         pong(X) -> {work}, o:g(X), ping(X).
         spin(X) -> {work}, spin(X)."
    );
    let module = beamc_ir::compile(&erlc(&source), &Alone).unwrap();
    let on_entry = |name: &str| {
        let found = module.functions.iter().find(|found| module.tables.show(found.name) == name);
        found.expect("the function is kept").on_entry
    };
    assert_eq!(["m:f/1", "m:once/1", "m:spin/1"].map(on_entry), [Poll, Count, Poll]);
    assert!(["m:ping/1", "m:pong/1"].map(on_entry).contains(&Poll));
}
