//! Signals from the operating system: what `os:set_signal/2` asks for, and Ctrl-C.

use std::io::IoSlice;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use beamc_sys::descriptor::{self, Foreign};
use beamc_sys::errno::Result;
use beamc_sys::signal::{self, *};
use beamc_sys::terminal;
use beamc_term::{Atom, OwnedTerm, atom};
use beamc_vm::{Peer, names};
use parking_lot::Mutex;

/// What Ctrl-C does (`+B`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnInterrupt {
    Menu,
    Terminate,
    Ignore,
    /// The shell reads it as a key.
    InterruptShell,
}

const NAMES: [(Atom, i32); 12] = [
    (atom!("sighup"), SIGHUP),
    (atom!("sigquit"), SIGQUIT),
    (atom!("sigabrt"), SIGABRT),
    (atom!("sigalrm"), SIGALRM),
    (atom!("sigterm"), SIGTERM),
    (atom!("sigusr1"), SIGUSR1),
    (atom!("sigusr2"), SIGUSR2),
    (atom!("sigchld"), SIGCHLD),
    (atom!("sigstop"), SIGSTOP),
    (atom!("sigtstp"), SIGTSTP),
    (atom!("sigcont"), SIGCONT),
    (atom!("sigwinch"), SIGWINCH),
];

/// Ports need `SIGCHLD` whatever the program asks for, so its wish is only noted.
static REPORTS_CHILDREN: AtomicBool = AtomicBool::new(false);

type Diversion = Box<dyn Fn(Atom) + Send>;

static TERMINAL_SIGNALS: Mutex<Option<Diversion>> = Mutex::new(None);

pub fn start(on_interrupt: OnInterrupt) -> Result<()> {
    set_action(SIGPIPE, Action::Ignore)?;
    let (signals, action) = match on_interrupt {
        OnInterrupt::Menu | OnInterrupt::InterruptShell => (&[SIGINT, SIGQUIT][..], Action::Handle),
        OnInterrupt::Ignore => (&[SIGINT, SIGQUIT, SIGTSTP][..], Action::Ignore),
        OnInterrupt::Terminate => (&[][..], Action::Default),
    };
    if on_interrupt == OnInterrupt::InterruptShell {
        terminal::pass_interrupt_key();
    }
    signals.iter().try_for_each(|&signal| set_action(signal, action))?;
    [SIGTERM, SIGUSR1, SIGCHLD]
        .into_iter()
        .try_for_each(|signal| set_action(signal, Action::Handle))
}

/// False if there is no such signal.
pub fn set_signal(name: Atom, action: Action) -> bool {
    match NAMES.into_iter().find(|&(known, _)| known == name) {
        Some((_, SIGCHLD)) => REPORTS_CHILDREN.store(action == Action::Handle, Relaxed),
        // The kernel refuses only SIGSTOP, which BEAM accepts too.
        Some((_, signal)) => _ = set_action(signal, action),
        None => return false,
    }
    true
}

/// Gives `sigcont` and `sigwinch` to `handler` instead of the signal server.
pub fn divert_terminal_signals(handler: impl Fn(Atom) + Send + 'static) {
    *TERMINAL_SIGNALS.lock() = Some(Box::new(handler));
    set_signal(atom!("sigcont"), Action::Handle);
    set_signal(atom!("sigwinch"), Action::Handle);
}

pub fn dispatch(signal: i32) {
    if signal == SIGINT {
        return break_menu();
    } else if signal == SIGCHLD && (crate::pipe::reap_children() || !REPORTS_CHILDREN.load(Relaxed))
    {
        return;
    }
    let Some((name, _)) = NAMES.into_iter().find(|&(_, known)| known == signal) else { return };
    if let (SIGCONT | SIGWINCH, Some(handler)) = (signal, &*TERMINAL_SIGNALS.lock()) {
        return handler(name);
    }
    match names::whereis(atom!("erl_signal_server")) {
        Some(Peer::Process(server)) => {
            beamc_vm::send_owned(server, OwnedTerm::make((atom!("notify"), name)))
        }
        // The node is still starting, and has nothing to shut down in order.
        _ if signal == SIGTERM => beamc_vm::halt::halt(0, true),
        _ => {}
    }
}

/// It runs inside the poller, so nothing else is told of the input that it reads.
fn break_menu() {
    let raw_terminal = terminal::restore();
    let say = |text: &[u8]| {
        descriptor::write_all(Foreign::STDOUT.as_fd(), &mut [IoSlice::new(text)], None)
    };
    let mut deferred = Vec::new();
    let choice = 'menu: loop {
        if say(b"\nBREAK: (a)bort (c)ontinue\n").is_err() {
            break b'a';
        }
        while !descriptor::is_readable(Foreign::STDIN.as_fd()) {
            std::thread::sleep(Duration::from_millis(20));
            deferred.extend(signal::take_pending());
            if deferred.iter().any(|signal| [SIGINT, SIGTERM].contains(signal)) {
                break 'menu b'a';
            }
        }
        let mut line = Vec::new();
        match descriptor::read_more(Foreign::STDIN.as_fd(), &mut line, 256).map(|_| line.first()) {
            Ok(Some(b'c')) => break b'c',
            Ok(Some(b'a' | b'q') | None) | Err(_) => break b'a',
            Ok(Some(_)) => {}
        }
    };
    if choice == b'a' {
        beamc_vm::halt::halt(0, false);
    }
    // It fails only if the terminal has gone away.
    let _ = raw_terminal.map(terminal::make_raw);
    deferred.into_iter().for_each(dispatch);
}
