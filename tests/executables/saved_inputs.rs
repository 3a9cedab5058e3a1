//! Inputs as editors save them, in places with awkward names.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use beamc_tests::{beamc_build, build, run, succeed};
use libtest_mimic::Trial;

use crate::releases::DEPOT;
use crate::{LIMIT, expect_agreement, expect_failure, expect_output, trial};

const AWKWARD: &str = "-a b'c\"d%s$HOME é日#[x]*;\\n";
const BOM: &str = "\u{feff}";
const MAIN: &str = "main(_) -> io:write({\"é\", init:get_argument(flag)}).";

pub fn trials() -> Vec<Trial> {
    vec![
        trial("saved_inputs::escripts", escripts),
        trial("saved_inputs::configuration", configuration),
        trial("saved_inputs::awkward_paths", awkward_paths),
    ]
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}

fn utf16(text: &str) -> Vec<u8> {
    BOM.encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

fn escripts() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let (script, executable) = (directory.path().join("script"), directory.path().join("out"));
    let start = "#!/usr/bin/env escript\n";
    let saved = [
        format!("{BOM}{start}%%! -flag a -last\n{MAIN}\n").replace('\n', "\r\n").into(),
        format!("{start}\n%%! -flag a\n{MAIN}").into(),
        latin1(&format!("{start}%% coding: latin-1\n%%! -flag a\n{MAIN} % é")),
    ];
    for bytes in saved {
        fs::write(&script, &bytes)?;
        build(beamc_build(&executable, &[]).arg(&script))?;
        let stock = succeed(Command::new("escript").arg(&script), LIMIT)?;
        expect_agreement(&stock, &run(&mut Command::new(&executable), LIMIT)?)
            .with_context(|| bytes.escape_ascii().to_string())?;
    }
    let text = format!("{start}{MAIN}\n");
    for (bytes, message) in [(utf16(&text), "script is in UTF-16"), (latin1(&text), "UTF-8")] {
        fs::write(&script, bytes)?;
        expect_failure(beamc_build(&executable, &[]).arg(&script), message)?;
    }
    Ok(())
}

fn configuration() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let start = |config: &[u8], arguments: &[u8]| -> Result<Command> {
        let mut command = Command::new(DEPOT.executable()?);
        for (variable, name, bytes) in
            [("RELX_CONFIG_PATH", "sys.config", config), ("VMARGS_PATH", "vm.args", arguments)]
        {
            let path = directory.path().join(format!("{AWKWARD}{name}"));
            fs::write(&path, bytes)?;
            command.env(variable, path);
        }
        let show = "io:write({application:get_env(kernel, a), init:get_argument(flag)}), halt().";
        command.env("LC_ALL", "C.UTF-8").env("ERL_CRASH_DUMP_SECONDS", "0");
        command.args(["console_clean", "-noshell", "-eval", show]);
        Ok(command)
    };
    let (config, arguments) = ("%% é\n[{kernel, [{a, \"é\"}]}].\n", "-flag é # it's é\n");
    let expected = "{{ok,[233]},{ok,[[[233]]]}}";
    let windows = |text: &str| text.replace('\n', "\r\n").into_bytes();
    let saved = [
        (windows(config), windows(&format!("{BOM}{arguments}"))),
        (config.trim_end().into(), "-flag é".into()),
        (
            latin1(&format!("%% coding: latin-1\n{config}")),
            [&latin1("# é\n"), arguments.as_bytes()].concat(),
        ),
    ];
    for (config, arguments) in saved {
        expect_output(&mut start(&config, &arguments)?, expected)?;
    }
    expect_failure(&mut start(config.as_bytes(), &utf16(arguments))?, "vm.args is not text")
}

fn awkward_paths() -> Result<()> {
    let parent = tempfile::tempdir()?;
    let place = Path::new(AWKWARD);
    let inside = parent.path().join(place);
    fs::create_dir(&inside)?;
    let script = format!("{AWKWARD}.escript");
    fs::write(inside.join(&script), format!("#!/usr/bin/env escript\n{MAIN}"))?;
    fs::write(inside.join("m.erl"), format!("-module(m). -export([main/1]). {MAIN}"))?;
    let beamc = |arguments: &[&str], input: &Path| {
        let mut command = Command::new("beamc");
        command.current_dir(&parent).arg("build").args(arguments).arg("--").arg(input);
        command
    };
    let output = inside.join(place);
    for input in ["m.erl", &script] {
        build(&mut beamc(&[&format!("--output={AWKWARD}/{AWKWARD}")], &place.join(input)))?;
        expect_output(Command::new(&output).current_dir(&inside), "{[233],error}")?;
    }
    // Listing the code uses the cache, and needs no compiled OTP in it.
    build(beamc(&["--emit", "ir"], &place.join(&script)).env("BEAMC_CACHE_DIR", place))?;

    // The stock VM hangs in such a directory.
    let not_utf8 = parent.path().join(OsStr::from_bytes(b"caf\xe9"));
    fs::rename(&inside, &not_utf8)?;
    expect_failure(&mut beamc(&[], &not_utf8.join("m.erl")), "is not UTF-8")?;
    expect_failure(beamc(&[], script.as_ref()).current_dir(&not_utf8), "is not UTF-8")
}
