//! A network namespace with only loopback, since tests start servers and may dial any host.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;

use rustix::process::{getegid, geteuid};

/// Moves this process, which must still have a single thread, and so all that it starts.
pub fn keep_to_loopback() -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    let for_privileges = if user.is_root() { 0 } else { libc::CLONE_NEWUSER };
    // SAFETY: these namespaces change nothing about the process's memory or descriptors.
    check(unsafe { libc::unshare(libc::CLONE_NEWNET | for_privileges) })?;
    if !user.is_root() {
        std::fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
        std::fs::write("/proc/self/setgroups", "deny")?;
        std::fs::write("/proc/self/gid_map", format!("{0} {0} 1", group.as_raw()))?;
    }

    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    let ifr_ifru = libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short };
    let socket = UnixDatagram::unbound()?;
    // SAFETY: the request reads one `ifreq`, which outlives the call.
    check(unsafe {
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS, &libc::ifreq { ifr_name, ifr_ifru })
    })
}

fn check(status: libc::c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
