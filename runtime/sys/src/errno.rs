//! Error numbers, and the names that Erlang knows them by.

pub use rustix::io::Errno;

pub type Result<T> = std::result::Result<T, Errno>;

/// In the order of Linux's numbers, from 0.
const NAMES: &str = "\
    unknown eperm enoent esrch eintr eio enxio e2big enoexec ebadf echild eagain enomem eacces \
    efault enotblk ebusy eexist exdev enodev enotdir eisdir einval enfile emfile enotty \
    etxtbsy efbig enospc espipe erofs emlink epipe edom erange edeadlk enametoolong enolck \
    enosys enotempty eloop unknown enomsg eidrm echrng el2nsync el3hlt el3rst elnrng eunatch \
    enocsi el2hlt ebade ebadr exfull enoano ebadrqc ebadslt unknown ebfont enostr enodata \
    etime enosr enonet enopkg eremote enolink eadv esrmnt ecomm eproto emultihop edotdot \
    ebadmsg eoverflow enotuniq ebadfd eremchg elibacc elibbad elibscn elibmax elibexec eilseq \
    erestart estrpipe eusers enotsock edestaddrreq emsgsize eprototype enoprotoopt \
    eprotonosupport esocktnosupport enotsup epfnosupport eafnosupport eaddrinuse eaddrnotavail \
    enetdown enetunreach enetreset econnaborted econnreset enobufs eisconn enotconn eshutdown \
    etoomanyrefs etimedout econnrefused ehostdown ehostunreach ealready einprogress estale \
    euclean enotnam enavail eisnam eremoteio edquot enomedium emediumtype ecanceled enokey \
    ekeyexpired ekeyrevoked ekeyrejected eownerdead enotrecoverable erfkill ehwpoison";

pub fn name(error: Errno) -> &'static str {
    NAMES.split(' ').nth(error.raw_os_error() as usize).unwrap_or("unknown")
}

/// The error of the last call into the C library on this thread.
pub fn last() -> Errno {
    of(std::io::Error::last_os_error())
}

pub fn of(error: std::io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::INVAL)
}

/// Turns the result of a C function that returns -1 on failure into a `Result`.
pub(crate) fn check<T: Default + PartialOrd>(result: T) -> Result<T> {
    if result < T::default() { Err(last()) } else { Ok(result) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_line_up_with_numbers() {
        assert_eq!(name(Errno::PERM), "eperm");
        assert_eq!(name(Errno::AGAIN), "eagain");
        assert_eq!(name(Errno::CONNREFUSED), "econnrefused");
        assert_eq!(name(Errno::from_raw_os_error(4000)), "unknown");
    }
}
