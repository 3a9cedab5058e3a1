//! The shell on a pseudo-terminal. Each session also runs on the stock VM, which checks the script.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, channel};

use anyhow::{Context, Result, ensure};
use beamc_tests::build;
use libtest_mimic::Trial;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

use crate::{LIMIT, node, trial};

pub fn trials() -> Vec<Trial> {
    vec![
        on_both("terminal::edits_lines_and_recalls_them", &[], edits_lines_and_recalls_them),
        on_both("terminal::follows_the_window_size", &[], follows_the_window_size),
        on_both("terminal::ctrl_g_interrupts_a_job", &[], ctrl_g_interrupts_a_job),
        on_both("terminal::ctrl_c_offers_to_abort", &[], ctrl_c_offers_to_abort),
        on_both("terminal::ctrl_c_can_go_to_the_shell", &["+Bc"], ctrl_c_can_go_to_the_shell),
        trial("terminal::compiles_a_module", compiles_a_module),
        trial("terminal::iex", iex),
    ]
}

fn on_both(name: &str, flags: &'static [&str], script: fn(&mut Session) -> Result<()>) -> Trial {
    trial(name, move || {
        Session::run("erl".as_ref(), flags, script).context("on the stock VM")?;
        Session::run(&node::with(&[])?, flags, script)
    })
}

fn edits_lines_and_recalls_them(session: &mut Session) -> Result<()> {
    session.exchange("11 * 9x\x7f.\x01\x1b[C2\r", "1089")?;
    session.exchange("\x1b[A", "121 * 9.")?;
    session.exchange("\x01-\r", "-1089")?;
    session.exchange("lists:duplic\t", "ate(")?;
    session.exchange("2, $日).\r", "[26085,26085]")?;
    session.exchange("q().\r", "ok")
}

fn follows_the_window_size(session: &mut Session) -> Result<()> {
    session.exchange("{io:columns(), io:rows()}.\r", "{{ok,100},{ok,30}}")?;
    session.resize(61)?;
    let wait = "fun W() -> case io:columns() of {ok, 100} -> W(); New -> New end end().\r";
    session.exchange(wait, "{ok,61}")?;
    session.exchange("halt().\r", "")
}

fn ctrl_g_interrupts_a_job(session: &mut Session) -> Result<()> {
    session.exchange("io:write(6 * 7), fun L() -> L() end().\r", "42")?;
    session.exchange("\x07", "--> ")?;
    session.exchange("i\r", "--> ")?;
    session.exchange("c\r", "killed")?;
    session.exchange("\x07", "--> ")?;
    session.exchange("q\r", "")
}

fn ctrl_c_offers_to_abort(session: &mut Session) -> Result<()> {
    session.exchange("\x03", "BREAK: (a)bort")?;
    session.exchange("c\n", "c\r\n")?;
    session.await_raw_mode()?;
    session.exchange("6 * 7.\r", "42")?;
    session.exchange("\x03", "BREAK: (a)bort")?;
    session.exchange("\x03", "")
}

fn ctrl_c_can_go_to_the_shell(session: &mut Session) -> Result<()> {
    session.exchange("io:write(6 * 7), timer:sleep(infinity).\r", "42")?;
    session.exchange("\x03", "killed")?;
    session.exchange("halt().\r", "")
}

fn compiles_a_module() -> Result<()> {
    Session::run(&node::with(&["compiler".into()])?, &[], |session| {
        let write =
            r#"file:write_file("test.erl", "-module(test). -export([f/0]). f() -> 6 * 7. ")"#;
        session.exchange(&format!("{write}, c(test).\r"), "{ok,test}")?;
        session.exchange("test:f().\r", "42")?;
        session.exchange("halt().\r", "")
    })
}

fn iex() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let script = "mix new fresh && cd fresh && MIX_ENV=prod mix release && beamc build";
    build(Command::new("sh").args(["-c", script]).current_dir(&directory))?;
    Session::run(&directory.path().join("fresh/fresh"), &["start_iex"], |session| {
        session.exchange("Enum.su\t", "m")?;
        session.exchange("(1..100)\r", "5050")?;
        session.exchange("\x1b[A", "Enum.sum(1..100)")?;
        session.exchange(" * 2\r", "10100")?;
        session.exchange("\x03", "BREAK: (a)bort")?;
        session.exchange("a\n", "")
    })
}

struct Session {
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    unread: Vec<u8>,
    shell: Child,
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.shell.kill().and_then(|()| self.shell.wait());
    }
}

impl Session {
    /// The script has to end the shell, which has to leave the terminal as it found it.
    fn run(program: &Path, flags: &[&str], script: fn(&mut Session) -> Result<()>) -> Result<()> {
        let (home, mode) =
            (tempfile::tempdir()?, OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC);
        let keyboard = File::from(pty::openpt(mode)?);
        pty::unlockpt(&keyboard)?;
        let terminal = pty::ioctl_tiocgptpeer(&keyboard, mode)?;
        termios::tcsetwinsize(&keyboard, size(100))?;
        let shell = Command::new("setsid")
            .args(["--ctty".as_ref(), program])
            .args(flags)
            .current_dir(&home)
            .envs([("TERM", "xterm"), ("LC_ALL", "C.UTF-8"), ("RELEASE_DISTRIBUTION", "none")])
            .env("HOME", home.path())
            .stdin(terminal.try_clone()?)
            .stdout(terminal.try_clone()?)
            .stderr(terminal)
            .spawn()?;
        let ((sender, screen), mut output) = (channel(), keyboard.try_clone()?);
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut bytes)
                && sender.send(bytes[..count].to_vec()).is_ok()
            {}
        });
        let mut session = Session { keyboard, screen, unread: Vec::new(), shell };
        session.exchange("", "> ")?;
        script(&mut session)?;
        let status =
            session.eventually("the shell to end", |session| Ok(session.shell.try_wait()?))?;
        ensure!(status.success(), "{status}");
        ensure!(!session.is_raw()?, "the terminal was left in raw mode");
        Ok(())
    }

    /// Types the keys, and waits for the text.
    fn exchange(&mut self, keys: &str, text: &str) -> Result<()> {
        self.unread.clear();
        self.keyboard.write_all(keys.as_bytes())?;
        while !String::from_utf8_lossy(&self.unread).contains(text) {
            let more = self.screen.recv_timeout(LIMIT);
            let seen = || format!("no {text:?} in {:?}", String::from_utf8_lossy(&self.unread));
            self.unread.extend(more.with_context(seen)?);
        }
        Ok(())
    }

    fn resize(&self, columns: u16) -> Result<()> {
        Ok(termios::tcsetwinsize(&self.keyboard, size(columns))?)
    }

    fn is_raw(&self) -> Result<bool> {
        Ok(!termios::tcgetattr(&self.keyboard)?.local_modes.contains(LocalModes::ICANON))
    }

    fn await_raw_mode(&mut self) -> Result<()> {
        self.eventually("raw mode", |session| Ok(session.is_raw()?.then_some(())))
    }

    fn eventually<T>(
        &mut self,
        what: &str,
        check: fn(&mut Session) -> Result<Option<T>>,
    ) -> Result<T> {
        let start = std::time::Instant::now();
        loop {
            if let Some(result) = check(self)? {
                return Ok(result);
            }
            ensure!(start.elapsed() < LIMIT, "gave up waiting for {what}");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }
}

fn size(columns: u16) -> Winsize {
    Winsize { ws_row: 30, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}
