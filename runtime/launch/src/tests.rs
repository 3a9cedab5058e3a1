//! Plans for command lines, variables and files.

use std::os::unix::ffi::OsStrExt;

use crate::manifest::{Manifest, Release};
use crate::*;

type Pairs<'a> = &'a [(&'a str, &'a str)];

/// Files are in the release's directory.
fn plan_of(program: Program, arguments: &[&str], variables: Pairs, files: Pairs) -> Result<Plan> {
    let manifest = Manifest {
        beamc_version: String::new(),
        target: String::new(),
        otp_version: "28.5".into(),
        erts_version: "16.4".into(),
        applications: Vec::new(),
        program,
    };
    let find = |pairs: Pairs, key: &[u8]| {
        pairs.iter().find(|(name, _)| name.as_bytes() == key).map(|(_, value)| value.to_string())
    };
    let cx = Context {
        manifest: &manifest,
        embedded: &|path| find(files, path.strip_prefix(b"/$beamc/releases/1/")?).map(Into::into),
        invoked_as: "./app".into(),
        executable: "/app".into(),
        inherited: &|name| find(variables, name.as_bytes()).map(Into::into),
        changed: Default::default(),
        scratch_files: Vec::new(),
    };
    plan(cx, &arguments.iter().map(OsString::from).collect::<Vec<_>>())
}

fn start(plan: Result<Plan>) -> Start {
    match plan {
        Ok(Plan::Run(start)) => start,
        other => panic!("{other:?}"),
    }
}

impl Start {
    /// The arguments after those that describe the installation, joined by `|`.
    fn line(&self) -> String {
        String::from_utf8(self.boot.init_arguments[8..].join(&b'|')).unwrap()
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().find(|(key, _)| key == name)?.1.as_ref()?.to_str()
    }
}

fn release() -> Release {
    Release { name: "app".into(), version: "1".into() }
}

fn mix(arguments: &[&str], variables: Pairs, env_sh: &str, vm_args: &str) -> Result<Plan> {
    let files =
        [("env.sh", env_sh), ("vm.args", vm_args), ("remote.vm.args", ""), ("sys.config", "[].")];
    plan_of(Program::Mix(release()), arguments, variables, &files)
}

#[test]
fn sources_of_flags_keep_their_order_and_pool_their_extra_arguments() {
    let variables =
        [("ERL_AFLAGS", "-a 'x y' -extra first"), ("ERL_FLAGS", "-f +S 3:2"), ("ERL_ZFLAGS", "-z")];
    let arguments = ["-args_file", "/$beamc/releases/1/args", "-noinput", "-extra", "+P", ""];
    let files = [("args", "\u{feff}+P1500 # comment\r-env A \"b c\"\r\n+sbwt none +MBas aobf")];
    let start = start(plan_of(Program::Erl, &arguments, &variables, &files));
    assert_eq!(start.line(), "-a|x y|--|--|-noshell|-noinput|--|-f|--|-z|--|-extra|first|+P|");
    assert_eq!(start.boot.emulator.process_limit, Some(2048));
    assert_eq!(start.boot.emulator.schedulers.resolve(8), (3, 2));
    assert_eq!(start.variable("A"), Some("b c"));
}

#[test]
fn the_port_mapper_is_served_for_a_named_node_or_on_request() {
    let serves = |arguments| start(plan_of(Program::Erl, arguments, &[], &[])).boot.epmd;
    assert!(serves(&["-sname", "a"]) && serves(&["-start_epmd", "true"]));
    assert!(!serves(&[]) && !serves(&["-sname", "a", "-start_epmd", "false"]));
}

#[test]
fn a_command_for_a_running_node_never_serves_the_port_mapper() {
    let serves = |command| start(mix(&[command], &[("RELEASE_COOKIE", "c")], "", "")).boot.epmd;
    assert!(serves("start") && !serves("pid") && !serves("remote"));
}

#[test]
fn bad_flags_are_named() {
    let error = |arguments| {
        plan_of(Program::Erl, arguments, &[], &[("a", "-args_file /$beamc/releases/1/a")])
            .unwrap_err()
    };
    assert_eq!(error(&["+P", "1"]), "+P takes a number from 1024 to 134217727, not \"1\"");
    assert_eq!(error(&["+S"]), "+S needs a value");
    assert!(error(&["+é"]).starts_with("unknown emulator flag +é"));
    assert!(error(&["-args_file", "/$beamc/releases/1/a"]).contains("includes itself"));
}

#[test]
fn a_main_function_gets_every_argument() {
    let program = Program::Main { module: "m".into(), function: "main".into(), flags: Vec::new() };
    let start =
        start(plan_of(program, &["-args_file", "--", "-extra", "+P", "", "-detached"], &[], &[]));
    assert!(start.line().ends_with("|-extra|./app|-args_file|--|-extra|+P||-detached"));
}

#[test]
fn plain_env_sh_means_what_it_does_to_a_shell() {
    let script = r##"
        LOCAL='a $b' # not exported
        export ONE="$LOCAL ${UNSET:-"x y"} ${EMPTY-z}${EMPTY:-${SET}} \$ \n"#tail
        export TWO
        TWO=$SET\ two
        SET=changed
    "##;
    let start = start(mix(&[], &[("SET", "set"), ("EMPTY", "")], script, ""));
    let mine = ["ONE", "TWO", "SET", "LOCAL"].map(|name| start.variable(name).unwrap_or("unset"));
    let shell = std::process::Command::new("sh")
        .args([
            "-c",
            &format!("{script}\nfor v in ONE TWO SET LOCAL; do printenv $v || echo unset; done"),
        ])
        .envs([("SET", "set"), ("EMPTY", "")])
        .output();
    assert_eq!(mine.join("\n") + "\n", String::from_utf8(shell.unwrap().stdout).unwrap());
}

#[test]
fn any_other_env_sh_goes_to_the_shell() {
    for line in
        ["A=$(id)", "A=`id`", "A=1 id", "A=~", "A=1; B=2", "A=${B:?}", "A=$1", "A='", "ulimit -n 9"]
    {
        let script = format!("# first\n{line}\n");
        assert_eq!(env_sh::Script::parse(script.as_bytes()).err(), Some(2), "{line}");
        assert!(matches!(mix(&[], &[], &script, ""), Ok(Plan::Shell { .. })));
    }
}

#[test]
fn a_node_without_a_cookie_gets_a_random_one_and_clients_say_what_to_set() {
    let cookie = || {
        start(mix(&["start"], &[], "", "")).line().split("-setcookie|").nth(1).map(str::to_owned)
    };
    assert_ne!(cookie().unwrap(), cookie().unwrap());
    assert!(mix(&["stop"], &[], "", "").unwrap_err().contains("Set RELEASE_COOKIE"));
    assert!(start(mix(&["stop"], &[], "", "-setcookie abc")).line().contains("-setcookie|abc"));
}

#[test]
fn relx_templates_are_filled_in_memory() {
    let files =
        [("vm.args.src", "+P ${PROCS:-4096}"), ("sys.config.src", "[${A}, ${B:-b}, ${C}, ${\n}].")];
    let start = start(plan_of(Program::Relx(release()), &[], &[("A", "${B}")], &files));
    assert_eq!(start.boot.emulator.process_limit, Some(4096));
    assert_eq!(
        start.boot.scratch_files[1],
        ("/$beamc/tmp/sys.config".into(), b"[${B}, b, , ${\n}].".into())
    );
}

#[test]
fn jumbled_configuration_is_planned_or_explained() {
    let pieces: Vec<&str> =
        "export |unset |A|RELEASE_NODE|=|$|${|:-|}|\"|'|\\|#|\n|\r\n| |\t|å|\0|-|+|+S|+P|-env|-extra|\
         -args_file|-sname|-setcookie|-config|--|:|0|99999999999999999999"
            .split('|')
            .collect();
    let mut state = 1u64;
    let mut text = |length| -> String {
        let piece = |_| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            pieces[(state >> 33) as usize % pieces.len()]
        };
        (0..length).map(piece).collect()
    };
    for round in 0..20_000 {
        let (env_sh, vm_args) = (text(round % 2 * (round % 12)), text(round % 14));
        let files = [("env.sh", &*env_sh), ("vm.args.src", &vm_args), ("sys.config", "[].")];
        let relx = plan_of(Program::Relx(release()), &["foreground"], &[], &files);
        for error in [mix(&["start"], &[], &env_sh, &vm_args).err(), relx.err()].iter().flatten() {
            assert!(!error.to_string().is_empty(), "{env_sh:?} {vm_args:?}");
        }
    }
}
