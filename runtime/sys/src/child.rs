//! Starting other programs, with no helper process and without copying this one's address space.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::{null, null_mut};

use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{WaitOptions, wait};

use crate::errno::{self, Result, check};

pub enum Program<'a> {
    Path(&'a CStr),
    /// An open file, for a program that has no name on disk.
    Open(BorrowedFd<'a>),
}

pub struct Command<'a> {
    pub program: Program<'a>,
    /// From `argv[0]` on.
    pub arguments: &'a [CString],
    /// Each as `NAME=value`.
    pub environment: &'a [CString],
    pub directory: Option<&'a CStr>,
    /// The descriptors to give it, each with its new number. Of the rest it gets only 0 to 2.
    pub descriptors: &'a [(BorrowedFd<'a>, c_int)],
}

/// What the new process needs. It shares our memory until it has called `exec`, so it must not
/// allocate or take a lock.
struct Launch<'a> {
    command: &'a Command<'a>,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    descriptors: Vec<(OwnedFd, c_int)>,
    bad_directory: Vec<u8>,
}

/// The number that [`Program::Open`] gets. A script's interpreter reads it as `/dev/fd/5`.
const PROGRAM: c_int = 5;
const STACK_BYTES: usize = 64 << 10;

/// Returns the reading and the writing end.
pub fn pipe() -> Result<(OwnedFd, OwnedFd)> {
    pipe_with(PipeFlags::CLOEXEC)
}

/// Starts the program in a session of its own and returns its process id. If it cannot be run, the
/// process exits with the error number as its status, as it does on BEAM.
pub fn spawn(command: &Command) -> Result<i32> {
    let pointers =
        |strings: &[CString]| strings.iter().map(|text| text.as_ptr()).chain([null()]).collect();
    let program = match command.program {
        Program::Open(file) => Some((file, PROGRAM)),
        Program::Path(_) => None,
    };
    // Out of the way first, so that filling one number cannot close the source of another.
    let descriptors = (command.descriptors.iter().copied().chain(program))
        .map(|(source, number)| Ok((rustix::io::fcntl_dupfd_cloexec(source, PROGRAM + 1)?, number)))
        .collect::<Result<_>>()?;
    let directory = command.directory.unwrap_or_default().to_bytes();
    let launch = Launch {
        command,
        arguments: pointers(command.arguments),
        environment: pointers(command.environment),
        descriptors,
        bad_directory: [b"spawn: Could not cd to ", directory, b"\r\n"].concat(),
    };
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    // SAFETY: CLONE_VFORK suspends this thread until the child has called exec or exited, so
    // `launch` and `stack` outlive its use of them. Signals are blocked meanwhile, so that no
    // handler runs in the child on our memory.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let pid = check(libc::clone(
            become_program,
            stack.as_mut_ptr().add(stack.capacity()).cast(),
            libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD,
            (&raw const launch).cast_mut().cast(),
        ));
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
        pid
    }
}

extern "C" fn become_program(launch: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes a live `Launch`. Only async-signal-safe calls are made, with strings
    // and arrays that end in NUL.
    unsafe {
        let launch = &*launch.cast::<Launch>();
        libc::setsid();
        if let Some(directory) = launch.command.directory
            && libc::chdir(directory.as_ptr()) < 0
        {
            let error = errno::last();
            libc::write(2, launch.bad_directory.as_ptr().cast(), launch.bad_directory.len());
            libc::_exit(error.raw_os_error());
        }
        // Ours are close-on-exec already; this is for those that we inherited.
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
        for (source, number) in &launch.descriptors {
            libc::dup2(source.as_raw_fd(), *number);
        }
        for signal in crate::signal::handled() {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, null_mut());
        let (arguments, environment) = (launch.arguments.as_ptr(), launch.environment.as_ptr());
        match launch.command.program {
            Program::Path(path) => libc::execve(path.as_ptr(), arguments, environment),
            Program::Open(_) => libc::fexecve(PROGRAM, arguments, environment),
        };
        libc::_exit(errno::last().raw_os_error())
    }
}

/// Collects one child that has ended: its id, and its status as a shell would give it. As process
/// 1 of a container, this also collects orphans.
pub fn reap() -> Option<(i32, i32)> {
    let (pid, status) = wait(WaitOptions::NOHANG).ok()??;
    let signalled = status.terminating_signal().map(|signal| 128 + signal);
    Some((pid.as_raw_nonzero().get(), signalled.or(status.exit_status())?))
}
