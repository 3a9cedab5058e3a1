//! The projects in examples/, and the commands of their start scripts.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use beamc_tests::target::Target;
use beamc_tests::{beamc_build, build, in_repository, run, succeed};
use libtest_mimic::Trial;
use rustix::process::{Pid, Signal, kill_process};

use crate::chroot::Chroot;
use crate::{LIMIT, Shared, artifact, expect_failure, expect_output, trial};

pub struct Sample {
    name: &'static str,
    project: &'static str,
    /// A shell command, run in a copy of the project.
    make: &'static str,
    input: &'static str,
    arguments: &'static [&'static str],
    expected: &'static str,
    executable: Shared<PathBuf>,
}

const fn sample(
    name: &'static str,
    project: &'static str,
    make: &'static str,
    input: &'static str,
) -> Sample {
    Sample {
        name,
        project,
        make,
        input,
        arguments: &[],
        expected: "expected.txt",
        executable: Shared::new(),
    }
}

impl Sample {
    const fn with_arguments(mut self) -> Self {
        self.arguments = &["a", "--help"];
        self
    }

    const fn expecting(mut self, file: &'static str) -> Self {
        self.expected = file;
        self
    }

    pub fn executable(&self) -> Result<&PathBuf> {
        self.executable.get(|| {
            let project = fresh_copy(&format!("examples/{}", self.project), self.name)?;
            build(
                Command::new("sh")
                    .args(["-c", self.make])
                    .env("MIX_ENV", "prod")
                    .current_dir(&project),
            )?;
            let executable = project.join("executable");
            let mut beamc = beamc_build(&executable, &[]);
            build(beamc.arg(project.join(self.input)).args(["--target", &crate::target().name()]))?;
            Ok(executable)
        })
    }

    fn command(&self) -> Result<Command> {
        Ok(Command::new(self.executable()?))
    }

    fn prints_its_output_in_a_chroot(&self) -> Result<()> {
        let chroot = Chroot::with(self.executable()?)?;
        self.expect_its_output(&mut chroot.command())?;
        chroot.expect_untouched()
    }

    /// qemu needs its libraries, so there is no chroot.
    fn prints_its_output_on(&self, target: Target) -> Result<()> {
        let home = tempfile::tempdir()?;
        self.expect_its_output(
            target.command(self.executable()?).env("HOME", home.path()).current_dir(&home),
        )
    }

    fn expect_its_output(&self, command: &mut Command) -> Result<()> {
        let expected = in_repository("examples").join(self.project).join(self.expected);
        expect_output(command.args(self.arguments), &fs::read_to_string(expected)?)
    }
}

static SHOP: Sample = sample("shop", "mix_release", "mix release", "_build/prod/rel/shop");
static SHOP_REBOOT: Sample = sample("shop_reboot", "mix_release", "mix release shop_reboot", ".")
    .expecting("expected_reboot.txt");
static TALLY: Sample =
    sample("tally", "mix_escript", "mix escript.build", "tally").with_arguments();
pub static DEPOT: Sample = sample("depot", "rebar_release", "escript assemble.escript", ".");
static DEPOT_ESCRIPT: Sample = sample(
    "depot_escript",
    "rebar_release",
    "escript assemble.escript",
    "_build/default/bin/depot",
)
.with_arguments()
.expecting("expected_escript.txt");
static DEPOT_BY_REBAR3: Sample = sample("depot_by_rebar3", "rebar_release", "rebar3 release", ".");
static DEPOT_ESCRIPT_BY_REBAR3: Sample = sample(
    "depot_escript_by_rebar3",
    "rebar_release",
    "rebar3 escriptize",
    "_build/default/bin/depot",
)
.with_arguments()
.expecting("expected_escript.txt");
static GLEAM: Sample =
    sample("gleam", "gleam_cli", "gleam export erlang-shipment", ".").with_arguments();

pub fn samples() -> Vec<Trial> {
    let samples = [&SHOP, &SHOP_REBOOT, &TALLY, &DEPOT, &DEPOT_ESCRIPT, &GLEAM];
    let check = |sample: &'static Sample| {
        trial(format!("releases::{}", sample.name), || match crate::target() {
            Target::Host => sample.prints_its_output_in_a_chroot(),
            other => sample.prints_its_output_on(other),
        })
    };
    // The toolchain has no rebar3.
    let by_rebar3 = [&DEPOT_BY_REBAR3, &DEPOT_ESCRIPT_BY_REBAR3]
        .map(|sample| check(sample).with_ignored_flag(true));
    samples.map(check).into_iter().chain(by_rebar3).collect()
}

pub fn trials() -> Vec<Trial> {
    vec![
        trial("releases::configuration_is_read_at_each_start", configuration_is_read_at_each_start),
        trial("releases::exit_statuses", exit_statuses),
        trial("releases::new_mix_project", new_mix_project),
        trial("releases::env_sh_that_needs_a_shell", env_sh_that_needs_a_shell),
        trial(
            "releases::stock_script_and_executable_reach_each_other",
            stock_script_and_executable_reach_each_other,
        ),
        trial("releases::stops_in_order_as_pid_1", stops_in_order_as_pid_1),
        trial("releases::tarball_without_erts", tarball_without_erts),
        trial("releases::erts_as_an_application", erts_as_an_application),
        trial("releases::relx_commands", relx_commands),
        trial("releases::inspect", inspect),
    ]
}

/// Copies a directory of the checkout to where a test may build in it.
pub fn fresh_copy(source: &str, name: &str) -> Result<PathBuf> {
    let copy = empty_directory(name)?;
    build(Command::new("cp").arg("-r").arg(in_repository(source).join(".")).arg(&copy))?;
    Ok(copy)
}

fn empty_directory(name: &str) -> Result<PathBuf> {
    let directory = artifact("releases").join(name);
    if directory.exists() {
        fs::remove_dir_all(&directory)?;
    }
    fs::create_dir_all(&directory)?;
    Ok(directory)
}

fn expect_line(command: &mut Command, line: &str) -> Result<()> {
    let output = succeed(command, LIMIT)?.stdout;
    ensure!(
        output.lines().any(|own| own == line),
        "{command:?}\ndid not print {line:?}:\n{output}"
    );
    Ok(())
}

fn configuration_is_read_at_each_start() -> Result<()> {
    expect_line(SHOP.command()?.env("SHOP_GREETING", "new"), "runtime.exs: new")?;
    expect_line(TALLY.command()?.env("TALLY_GREETING", "new"), "runtime.exs: new")?;
    expect_line(
        DEPOT.command()?.env("DEPOT_PROCS", "4096").env("ERL_DIST_PORT", "14001"),
        "vm.args: 4096",
    )?;
    let currency = "IO.puts(Application.fetch_env!(:shop, :currency) <> hd(System.argv()))";
    expect_output(SHOP.command()?.args(["eval", currency, "--x"]), "EUR--x\n")?;

    let priv_directory = tempfile::tempdir()?;
    fs::write(priv_directory.path().join("banner.txt"), "from outside")?;
    expect_line(
        GLEAM.command()?.env("BEAMC_PRIV_gleam_cli", priv_directory.path()),
        "priv: from outside",
    )
}

fn exit_statuses() -> Result<()> {
    for (sample, argument, status) in
        [(&TALLY, "--fail", 3), (&TALLY, "--raise", 1), (&GLEAM, "--panic", 1), (&SHOP, "bogus", 1)]
    {
        let finished = run(sample.command()?.arg(argument), LIMIT)?;
        ensure!(
            finished.status.code() == Some(status),
            "{argument}: {}\n{}",
            finished.status,
            finished.stderr
        );
    }
    expect_failure(DEPOT.command()?.args(["upgrade", "2"]), "replace the file")
}

/// A node that is killed if the test ends before it does.
struct Running(Child);

impl Running {
    fn start(command: &mut Command) -> Result<Running> {
        Ok(Running(command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?))
    }

    fn expect_clean_exit(mut self) -> Result<()> {
        eventually(|| {
            let status = self.0.try_wait()?;
            ensure!(
                status.is_some_and(|status| status.success()),
                "the node's status is {status:?}"
            );
            Ok(())
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn eventually(mut attempt: impl FnMut() -> Result<()>) -> Result<()> {
    let deadline = Instant::now() + LIMIT;
    loop {
        match attempt() {
            Err(_) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(100)),
            result => return result,
        }
    }
}

/// An untouched project starts with `-sname`, though it has no home, cookie or epmd.
fn new_mix_project() -> Result<()> {
    let directory = empty_directory("new")?;
    let script = "mix new --sup fresh && cd fresh && MIX_ENV=prod mix release && beamc build";
    build(Command::new("sh").args(["-c", script]).current_dir(&directory))?;
    // Its supervisor could word an error with Elixir's compiler, which must not keep that.
    let mut trimmed = Command::new("beamc");
    trimmed.args(["build", "--trim", "--emit", "kept"]).current_dir(directory.join("fresh"));
    expect_line(&mut trimmed, "elixir_compiler:file/2\tleft out")?;
    let chroot = Chroot::with(&directory.join("fresh/fresh"))?;
    let command = |cookie: &str, arguments: &[&str]| {
        let mut command = chroot.command();
        command.env("ERL_EPMD_PORT", "14002").env("RELEASE_COOKIE", cookie).args(arguments);
        command
    };

    let node = Running::start(&mut command("", &[]))?;
    eventually(|| Ok(std::net::TcpStream::connect("127.0.0.1:14002").map(drop)?))?;
    expect_failure(&mut command("", &["pid"]), "Set RELEASE_COOKIE")?;
    drop(node);

    let node = Running::start(&mut command("secret", &["start"]))?;
    let started =
        "IO.inspect({elem(:init.get_status(), 1), Process.whereis(Fresh.Supervisor) != nil})";
    eventually(|| expect_output(&mut command("secret", &["rpc", started]), "{:started, true}\n"))?;
    expect_output(&mut command("secret", &["pid"]), &format!("{}\n", node.0.id()))?;
    expect_failure(&mut command("wrong", &["pid"]), "noconnection")?;
    expect_output(&mut command("secret", &["stop"]), "")?;
    node.expect_clean_exit()?;

    let node = Running::start(&mut command("secret", &[]))?;
    eventually(|| expect_output(&mut command("secret", &["rpc", started]), "{:started, true}\n"))?;
    kill_process(Pid::from_child(&node.0), Signal::TERM)?;
    node.expect_clean_exit()?;
    chroot.expect_untouched()
}

fn env_sh_that_needs_a_shell() -> Result<()> {
    let directory = empty_directory("env_sh")?;
    let original = SHOP.executable()?.with_file_name(SHOP.input);
    build(Command::new("cp").arg("-r").arg(original).arg(directory.join("release")))?;
    let env_sh = "if [ \"$1\" = eval ]; then export FROM=\"$(echo \"it's $RELEASE_NAME\")\"; fi\nreturn\nexit 9\n";
    fs::write(directory.join("release/releases/0.1.0/env.sh"), env_sh)?;
    let executable = directory.join("shop");
    let report =
        succeed(beamc_build(&executable, &[]).arg(directory.join("release")), 10 * LIMIT)?.stderr;
    ensure!(report.contains("env.sh:1") && report.contains("/bin/sh"), "{report}");

    expect_output(
        Command::new(&executable).args(["eval", "IO.puts System.get_env(\"FROM\")"]),
        "it's shop\n",
    )?;
    expect_failure(&mut Chroot::with(&executable)?.command(), "needs /bin/sh")
}

fn stock_script_and_executable_reach_each_other() -> Result<()> {
    let ours = SHOP.executable()?;
    let stock = &ours.with_file_name(SHOP.input).join("bin/shop");
    let command = |program: &Path, node: &str| {
        let mut command = Command::new(program);
        command.envs([
            ("SHOP_STAY", "1"),
            ("RELEASE_DISTRIBUTION", "sname"),
            ("RELEASE_COOKIE", "secret"),
        ]);
        command.env("ERL_EPMD_PORT", "14004").env("RELEASE_NODE", format!("{node}@localhost"));
        command
    };
    let ask = ["rpc", "IO.puts(node())"];
    // Ours starts first and stops last, so that it is the epmd and none is left running.
    let our_node = Running::start(&mut command(ours, "ours"))?;
    eventually(|| Ok(std::net::TcpStream::connect("127.0.0.1:14004").map(drop)?))?;
    let stock_node = Running::start(command(stock, "stock").arg("start"))?;
    eventually(|| expect_output(command(stock, "ours").args(ask), "ours@localhost\n"))?;
    eventually(|| expect_output(command(ours, "stock").args(ask), "stock@localhost\n"))?;
    expect_output(command(ours, "stock").arg("stop"), "")?;
    stock_node.expect_clean_exit()?;
    expect_output(command(stock, "ours").arg("stop"), "")?;
    our_node.expect_clean_exit()
}

/// The kernel drops a signal to process 1 unless it has a handler.
fn stops_in_order_as_pid_1() -> Result<()> {
    let terminate = r#"-eval '"1" = os:getpid(), os:cmd("kill -TERM 1")'"#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--pid", "--kill-child"]).arg(SHOP.executable()?);
    expect_line(command.env("SHOP_STAY", "1").env("ERL_ZFLAGS", terminate), "stopped cleanly")
}

/// OTP's applications then come from the installation. Its env.sh was saved on Windows.
fn tarball_without_erts() -> Result<()> {
    let directory = empty_directory("tarball")?;
    let script = r#"cp -r "$0" shop && cd shop && rm -r erts-* lib/kernel-* lib/stdlib-* lib/sasl-* &&
        sed -i 's/$/\r/' releases/*/env.sh && tar -czf ../shop.tar.gz . && cd .. &&
        beamc build shop.tar.gz --embed-cookie -o executable"#;
    let original = SHOP.executable()?.with_file_name(SHOP.input);
    build(Command::new("sh").args(["-c", script]).arg(&original).current_dir(&directory))?;
    let command = || Command::new(directory.join("executable"));
    expect_output(
        &mut command(),
        &fs::read_to_string(in_repository("examples/mix_release/expected.txt"))?,
    )?;
    let cookie = fs::read_to_string(original.join("releases/COOKIE"))?;
    expect_line(
        command().args(["eval", "IO.puts(System.get_env(\"RELEASE_COOKIE\"))"]),
        cookie.trim(),
    )
}

/// systools then packs some of the preloaded modules, but not all.
fn erts_as_an_application() -> Result<()> {
    let directory = fresh_copy("examples/warehouse", "erts_application")?;
    let script = r"sed -i 's/\[kernel, /&erts, /' release.escript && ./build.sh . &&
        tar -tzf release/warehouse.tar.gz | grep '/erts.app$' && ./warehouse";
    build(Command::new("sh").args(["-c", script]).current_dir(directory))
}

fn relx_commands() -> Result<()> {
    let executable = DEPOT.executable()?;
    let command = |arguments: &[&str]| {
        let mut command = Command::new(executable);
        command.env("ERL_EPMD_PORT", "14003").env("DEPOT_STAY", "1").args(arguments);
        command
    };
    expect_failure(&mut command(&["ping"]), "is not running")?;
    // The daemon is no child of this test, so it ends itself if `stop` does not work.
    let time_limit = "-eval timer:apply_after(120000,erlang,halt,[])";
    succeed(command(&["daemon"]).env("ERL_ZFLAGS", time_limit), LIMIT)?;
    let talk = || {
        expect_output(&mut command(&["ping"]), "pong\n")?;
        expect_output(&mut command(&["rpc", "lists", "seq", "[1, 3]"]), "[1,2,3]\n")?;
        expect_output(
            &mut command(&["eval", "application:get_env(depot, site)."]),
            "{ok,north}\n",
        )?;
        expect_failure(&mut command(&["eval", "1 +"]), "cannot parse")
    };
    let talked = talk();
    expect_output(&mut command(&["stop"]), "")?;
    talked.and_then(|()| expect_failure(&mut command(&["ping"]), "is not running"))
}

fn inspect() -> Result<()> {
    let executable = SHOP.executable()?;
    let report =
        |path: &Path| succeed(Command::new("beamc").args(["inspect", "--json"]).arg(path), LIMIT);
    let text = report(executable)?.stdout;
    ensure!(
        text.contains("\"kind\": \"mix release\"") && text.contains("\"name\": \"elixir\""),
        "{text}"
    );

    let cookie = fs::read_to_string(executable.with_file_name(SHOP.input).join("releases/COOKIE"))?;
    let listing =
        "IO.inspect(File.exists?(System.get_env(\"RELEASE_ROOT\") <> \"/releases/COOKIE\"))";
    expect_output(SHOP.command()?.args(["eval", listing]), "false\n")?;
    ensure!(
        !String::from_utf8_lossy(&fs::read(executable)?).contains(cookie.trim()),
        "the cookie is embedded"
    );
    Ok(())
}
