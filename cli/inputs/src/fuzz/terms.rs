//! Boot scripts, and files of terms in text.

use std::collections::HashSet;
use std::path::Component;

use anyhow::Result;
use beamc_etf::Value;

use super::{damage, fuzz, naming, with_otp};
use crate::application::Application;
use crate::boot::{BootScript, Search};
use crate::draft::Draft;
use crate::tree;

const APP: &str = r#"%% A comment, with é.
{application, 'sample', [{vsn, "1." "0"}, {applications, [kernel, stdlib]}, {licenses, ["MIT"]},
  {optional_applications, []}, {env, [{a, #{k => <<"v"/utf8, 1:3>>}}, {b, [$a, $\n, $\^a, -1.5e-3 | 16#ff]},
  {c, fun m:f/1}, {d, ~S[x\]}, {e, """
     text
     """}]}]}.
"#;

#[test]
fn text() {
    fuzz(10_000, |rng| {
        let text = damage::bytes(rng, APP.as_bytes());
        let application = naming("sample.app", Application::parse(&text, "sample.app".as_ref()))?;
        let directory = application.directory();
        let parts: Vec<_> = directory.components().collect();
        assert!(matches!(parts[..], [_, Component::Normal(_)]), "{directory:?}");
        Ok(())
    });
}

/// What is written for the executable must be a boot script again.
fn rewrite(draft: &mut Draft, bytes: &[u8]) -> Result<()> {
    let mut script = BootScript::decode(bytes)?;
    script.resolve(draft, &Search { erts: Some(u32::MAX.to_string()), ..Search::default() })?;
    BootScript::decode(&script.encode(&HashSet::new(), "index".as_ref(), &[], &[])).unwrap();
    Ok(())
}

#[test]
fn boot_scripts() {
    let paths = ["", ".", "$ROOT", "$ROOT/lib/kernel-0/ebin", "$RELEASE_LIB/../..", "a\0/ebin"];
    let atoms = ["path", "primLoad", "apply", "script", ""];
    let mut others = [paths.map(Value::string).to_vec(), atoms.map(Value::atom).to_vec()].concat();
    others.extend([
        Value::Int(-1),
        Value::binary("ebin"),
        Value::tuple([]),
        Value::tuple([Value::atom("path")]),
        Value::list([Value::Int(0xd800)]),
        Value::list_with_tail(vec![Value::Nil], Value::Int(0)),
    ]);
    with_otp(|otp| {
        let mut draft = Draft::new(otp)?;
        let file = tree::read(&otp.root.join("bin/start.boot"))?;
        fuzz(150, |rng| rewrite(&mut draft, &damage::bytes(rng, &file)));
        let script = Value::decode(&file)?;
        fuzz(150, |rng| {
            let mut script = script.clone();
            damage::term(rng, &mut script, &others);
            rewrite(&mut draft, &script.encode())
        });
        Ok(())
    });
}

#[test]
fn a_boot_script_past_a_limit_is_refused() {
    let error = |bytes: &[u8]| BootScript::decode(bytes).err().unwrap().to_string();
    let deep = [&[131][..], &[104, 1].repeat(1_000_000), &[106]].concat();
    assert!(error(&deep).contains("more than 4096 levels"));
    assert!(error(&[131, 80, 0xff, 0xff, 0xff, 0xff]).contains("over 16 MB"));
}
